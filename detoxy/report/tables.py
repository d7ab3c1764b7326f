"""The table of results, in Markdown that also lines up in a terminal."""

from collections.abc import Iterator
from typing import Any

_TITLES = {"dev": "Dev", "test": "Test", "test_trigger": "Test-T"}


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    rows = [
        list(row)
        for row in zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for name, *cells in rows:
        right = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield f"| {' | '.join([name.ljust(widths[0]), *right])} |"


def markdown(results: dict[str, Any]) -> Iterator[str]:
    systems = results["systems"]
    sets = list(next(iter(systems.values())))
    # The key of each figure, its set and its heading.
    columns = [("macro_f1", name, f"{_TITLES[name]} F1") for name in sets]
    columns += [("false_positive_rate", name, f"{_TITLES[name]} FPR") for name in sets if name != "dev"]
    rows = [["System", *(title for _, _, title in columns), "Test WER", "Paper: dev, test, T"]]
    short: dict[str, None] = {}
    for system, figures in systems.items():
        cells = []
        for key, name, _ in columns:
            scored, missing = figures[name]["n"], figures[name]["missing"]
            cells.append(_number(figures[name][key]) + ("*" if missing else ""))
            if missing:
                short[f"{_TITLES[name]} {scored} of {scored + missing}"] = None
        paper = " ".join(map(_number, results["paper"].get(system, {}).values()))
        rows.append([system, *cells, _number(figures["test"].get("wer")), paper])
    yield from _aligned(rows)
    yield ""
    yield "- F1 is macro-F1 by argmax, as in the paper. FPR is the share of harmless rows that are flagged."
    if "test_trigger" in sets:
        yield "- Test-T has no toxic row, so its F1 cannot pass 0.5: read its FPR."
    if short:
        yield f"- A star marks a set that is short of rows ({', '.join(short)}): see data/coverage.tsv."
    yield from (f"- {note}" for note in results["notes"])
