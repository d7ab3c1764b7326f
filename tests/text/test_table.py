import csv
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.errors import UserError
from detoxy.text.table import parse_label, parse_seconds, read_rows, unguarded, write_rows


def rows(tmp_path, content, **how):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(row.line, row.cells) for row in read_rows(path, ["Audio", "label"], ["text"], **how)]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('audio,label,text\na.wav,1,"né, no"\n', 2),
        ("\ufeffAUDIO; Label ;Text\r\na.wav;1;né, no\r\n", 2),
        ("text\tnote\tlabel\taudio\t\nné, no\tx\t1\ta.wav\t\n", 2),
        ('My "audio" labels\n\nsep=,\naudio,label,text\n,,\n\na.wav, 1, "né, no"\naudio,label,text\n', 7),
        ('"Audio\n",label,text,"a\nnote"\na.wav,1,"né, no"', 4),
        ('"An open title\naudio,label,text\na.wav,1,"né, no"', 3),
        ("audio|label|text\ra.wav|1|né, no", 2),
    ],
)
def test_tables_as_people_save_them(tmp_path, content, line):
    assert rows(tmp_path, content) == [(line, {"audio": "a.wav", "label": "1", "text": "né, no"})]


def test_lines_are_counted_through_a_cell_of_several(tmp_path):
    assert [line for line, _ in rows(tmp_path, 'audio,label,text\na,1,"x\ny"\nb,0,z\n')] == [2, 4]


def test_an_alias_yields_to_the_name_itself(tmp_path):
    unused = []
    how = {"aliases": {"file name": "audio", "target": "label"}, "on_unused": unused.extend}
    assert rows(tmp_path, "File_Name,target,label\na,0,1\n", **how) == [(2, {"audio": "a", "label": "1"})]
    assert unused == ["target"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("audio,text\na,b\n", "has no column label;"),
        ("audio,label,Label\na,1,0\n", "line 1: there are two columns for label"),
        ("audio,label,text\na,1,one, two\n", "line 2: there are 4 cells under 3 headings"),
        ('audio,label,text\na,1,"open\nb,0,fine\n', "line 2: a quotation mark is not closed"),
        ('audio\tlabel\ttext\na\t1\t"open\nb\t0\tshut"\n', "line 2: a quotation mark is not closed"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        rows(tmp_path, content)


@given(st.lists(st.text("ab é,;|\"'\n"), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("table") / "t"
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert [row["text"] for row in read_rows(path, ["id", "text"])] == [text.strip() for text in texts]


@given(
    st.permutations(["audio", "label", "text", "speaker"]),
    st.sampled_from([",", ", ", ";", "|", "\t"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from([("0", "1"), ("no", "toxic"), ("", "")]),
    st.lists(st.sampled_from(["go away", "no", "well, no", "5"]), min_size=5, max_size=5),
    st.lists(st.integers(0, 4), min_size=2, max_size=2, unique=True).map(sorted),
)
def test_stray_quotes_swallow_no_rows(tmp_path_factory, header, separator, newline, labels, texts, marks):
    texts[marks[0]], texts[marks[1]] = f'"{texts[marks[0]]}', f'{texts[marks[1]]}"'
    table = [
        {"audio": f"{at}.wav", "label": labels[at % 2], "text": text, "speaker": "ann"}
        for at, text in enumerate(texts)
    ]
    # Elsewhere a bare comma is a fault of its own.
    table[: marks[0]] = [{**row, "text": "hi"} for row in table[: marks[0]]]
    lines = [header, *([row[name] for name in header] for row in table)]
    line = 1 + (marks[0] + 1) * (2 if newline == "\n\n" else 1)
    with pytest.raises(UserError, match=f"line {line}: a quotation mark is not closed"):
        rows(tmp_path_factory.getbasetemp(), newline.join(map(separator.join, lines)))


@pytest.mark.parametrize("header", list(permutations(["audio", "label", "text"])))
def test_prose_of_several_lines_is_one_cell(tmp_path, header):
    texts = [
        "Well, no, I won't.\nYes, you, there",
        "It cost 1,000\n\n2, maybe 3, in all",
        "See a.wav, 1\nthanks",
    ]
    table = [{"audio": f"{at}.wav", "label": "no", "text": text} for at, text in enumerate(texts)]
    with (tmp_path / "t").open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *([row[name] for name in header] for row in table)])
    assert [row.cells for row in read_rows(tmp_path / "t", header)] == table


def test_labels():
    assert {parse_label(cell) for cell in ("1", "1.0", "TRUE", " Toxic", "yes")} == {1}
    assert {parse_label(cell) for cell in ("0", "0,0", "False", "non-toxic", "Non Toxic", "not_toxic")} == {0}
    for cell in ("", "2", "-1", "0.5", "10", "1.5", "maybe"):
        with pytest.raises(ValueError, match="is not a label"):
            parse_label(cell)


def test_times():
    cells = {"0": 0, "83.5": 83.5, "83,5": 83.5, "1e-05": 1e-5, "1:02:03": 3723, "00:14:38,125": 878.125}
    assert {cell: parse_seconds(cell) for cell in cells} == cells
    assert {parse_seconds(cell) for cell in ("1,200.5", "1.200,5", "1\xa0200,50")} == {1200.5}
    assert parse_seconds("1:23.5") == 83.5
    assert parse_seconds("1,125", decimal_comma=True) == 1.125
    for cell in ("", "-1", "nan", "inf", "1:23", "1,125", "0:61:00", "1e99", "1,200,5"):
        with pytest.raises(ValueError):
            parse_seconds(cell)


@given(st.text("'=+-@1e./ a\"", min_size=1).map(str.strip).filter(bool))
def test_a_written_cell_is_no_formula_or_number_and_reads_back(tmp_path_factory, text):
    write_rows(path := tmp_path_factory.getbasetemp() / "written.csv", ["text", "count"], [(text, -1)])
    [row] = read_rows(path, ["text", "count"])
    assert row["text"][0] not in "=+-@" and not row["text"].replace(".", "").isdigit()
    assert (unguarded(row["text"]), row["count"]) == (text, "-1")
