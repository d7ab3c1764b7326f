"""Tables in each form that Excel saves."""

import csv

import openpyxl

# The encoding, the separator and the file's suffix.
TEXT_FORMS = {
    "CSV UTF-8": ("utf-8-sig", ",", ".csv"),
    "CSV": ("cp1252", ",", ".csv"),
    "CSV in Europe": ("cp1252", ";", ".csv"),
    "Unicode text": ("utf-16", "\t", ".txt"),
}
FORMS = (*TEXT_FORMS, "xlsx")


def workbook(path, merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def save_as(form, path, rows):
    if form == "xlsx":
        return workbook(path.with_suffix(".xlsx"), Sheet1=rows)
    encoding, separator, suffix = TEXT_FORMS[form]
    with path.with_suffix(suffix).open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    return path.with_suffix(suffix)
