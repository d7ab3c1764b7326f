"""A step's summary as text, with its lists as Markdown tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_MOST_ROWS = 60


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
    return "".join(character if character.isprintable() else " " for character in str(value))


def _words(key: str) -> str:
    return key.replace("non_", "non-").replace("_", " ")


def markdown(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    columns = []
    for key, first in rows[0].items():
        cells = [
            _words(key).capitalize(),
            *(re.sub(r"[\\|<*`\[&~]|\b_|_\b", r"\\\g<0>", _cell(row[key])) for row in rows),
        ]
        width, left = max(3, *map(len, cells)), isinstance(first, str)
        cells.insert(1, "-" * width if left else "-" * (width - 1) + ":")
        columns.append([cell.ljust(width) if left else cell.rjust(width) for cell in cells])
    return (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def summary_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    after_text = False
    for key, value in summary.items():
        if value is None or value in ([], {}):
            continue
        if isinstance(value, list) and after_text:
            yield ""
        after_text = not isinstance(value, list)
        if isinstance(value, list):
            yield from markdown(value[:_MOST_ROWS])
            yield (
                f"and {len(value) - _MOST_ROWS} more, which --json lists\n" if len(value) > _MOST_ROWS else ""
            )
        elif not isinstance(value, dict):
            yield f"{_words(key)}: {_cell(value)}"
        elif any(isinstance(each, list) for each in value.values()):
            yield from (_cell(key), "", *summary_lines(value))
        else:
            yield f"{_words(key)}: " + ", ".join(f"{_words(name)} {_cell(value[name])}" for name in value)
