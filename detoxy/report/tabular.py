"""A table of metrics, and its forms in Markdown and LaTeX. The page has a third."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

# Only what would be markup where it stands, since the text is also read in a terminal: a tag, a link's
# target, an entity, and an underscore that is not inside a word.
_MARKUP = re.compile(r"[\\`*|~$]|<(?! )|(?<=\])[(:]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
STAR = "A star marks a metric that is on fewer rows than the set has."
# The groups of lines that have a heading, in their order.
KINDS = {
    "gold": "Text models on the reference transcript",
    "cascade": "Cascades: a recogniser, then a text model",
    "end_to_end": "End-to-end systems",
    "fusion": "Fusions of an end-to-end system and a cascade",
    "references": "References",
}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    interval: list[float] | None = None
    # The standard deviation over seeds.
    spread: float | None = None
    # Whether the metric is on fewer rows than the set has.
    short: bool = False
    # For the page: how strongly to tint the cell, from -1 to 1, and what hovering over it shows.
    tint: float = 0.0
    hint: str = ""
    # 1 for the best of its column, and 2 for the best speech system where a text model is above it.
    rank: int = 0


@dataclass(frozen=True)
class TableLine:
    name: str
    cells: list[Cell]
    # A rule is drawn where it changes.
    group: str = ""
    # What the name stands for. The page shows both, LaTeX this alone and Markdown the name.
    title: str = ""


@dataclass(frozen=True)
class Table:
    corner: str
    headings: list[str]
    lines: list[TableLine]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # A table may be copied out of the report, so each explains its own stars.
        starred = any(cell.short for line in self.lines for cell in line.cells)
        if starred and not any(note.startswith("A star") for note in self.notes):
            self.notes.append(STAR)

    def without_empty_columns(self) -> "Table":
        kept = [at for at in range(len(self.headings)) if any(line.cells[at].text for line in self.lines)]
        lines = [replace(line, cells=[line.cells[at] for at in kept]) for line in self.lines]
        return replace(self, headings=[self.headings[at] for at in kept], lines=lines)


def _brief(cell: Cell) -> str:
    """Two decimals are all that an interval's ends deserve, and a terminal is narrow."""
    if cell.interval:
        low, high = (f"{end:.2f}".removeprefix("0").replace("1.00", "1.0") for end in cell.interval)
        return f"[{low}, {high}]"
    return "" if cell.spread is None else f"± {cell.spread:.3f}"


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: Table) -> Iterator[str]:
    """It also lines up in a terminal."""
    columns = [[table.corner, *(escape_markdown(line.name) for line in table.lines)]]
    for at, heading in enumerate(table.headings):
        cells = [line.cells[at] for line in table.lines]
        tails = [("*" * cell.short + " " + _brief(cell)).rstrip() for cell in cells]
        width = max(map(len, tails), default=0)
        texts = (cell.text + tail.ljust(width) for cell, tail in zip(cells, tails, strict=True))
        columns.append([escape_markdown(heading), *texts])
    widths = [max(3, *map(len, column)) for column in columns]
    rows = [list(row) for row in zip(*columns, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for name, *rest in rows:
        right = (text.rjust(width) for text, width in zip(rest, widths[1:], strict=True))
        yield f"| {' | '.join([name.ljust(widths[0]), *right])} |"
    if table.notes:
        yield ""
        yield from (f"- {escape_markdown(note)}" for note in table.notes)


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX).replace("--", "-{}-")


def _latex_cell(cell: Cell) -> str:
    text = ("{}", r"\textbf{{{}}}", r"\underline{{{}}}")[cell.rank].format(_latex(cell.text))
    return text + "$^*$" * cell.short + (_brief(cell) and rf" {{\scriptsize {_latex(_brief(cell))}}}")


def as_latex(table: Table, caption: str, label: str) -> Iterator[str]:
    ranks, columns = {cell.rank for line in table.lines for cell in line.cells}, 1 + len(table.headings)
    caption += " The best of each column is in bold." * (1 in ranks)
    caption += " Where that reads the reference transcript, the best speech system is underlined." * (
        2 in ranks
    )
    yield from (r"\begin{table*}[t]", rf"\caption{{{_latex(caption)}}}", rf"\label{{{label}}}")
    yield from (
        r"\smallskip\centering\small\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        # Every metric has as many digits, so they line up on the left whatever follows them.
        rf"\begin{{tabular}}{{@{{}}{'l' * columns}@{{}}}}",
        r"\toprule",
    )
    yield " & ".join(map(_latex_heading, [table.corner, *table.headings])) + r" \\"
    for group, lines in groupby(table.lines, lambda line: line.group):
        yield r"\midrule"
        if group in KINDS:
            yield rf"\multicolumn{{{columns}}}{{@{{}}l}}{{\textit{{{KINDS[group]}}}}} \\"
        for line in lines:
            name = r"\quad " * (group in KINDS) + _latex(line.title or line.name)
            yield " & ".join([name, *map(_latex_cell, line.cells)]) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\scriptsize\raggedright")
    yield from (*map(_latex, table.notes), r"\end{table*}")


def _latex_heading(text: str) -> str:
    """A heading of two parts takes two lines, since the width of a page is what shrinks a table."""
    parts = [_latex(part) for part in re.split(r"(?<=[,:]) ", text)]
    return parts[0] if len(parts) == 1 else r"\shortstack[l]{" + r"\strut\\".join(parts) + r"\strut}"
