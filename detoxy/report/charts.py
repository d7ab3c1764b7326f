"""How every plot looks, and its three forms: PDF and PNG for a paper, and SVG for the page."""

import io
import logging
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

log = logging.getLogger(__name__)

# Of a column of a two-column paper, in inches. Type is set for this size, so a plot is not to be scaled.
WIDTH = 3.25
# Each is a variable of the page's style sheet too, which has another value in the dark.
COLOURS = {
    "paper": "#ffffff",
    "ink": "#1a1f27",
    "soft": "#535c69",
    "rule": "#dde1e7",
    "first": "#1763b8",
    "second": "#c2530a",
    "third": "#0b7d62",
    "fourth": "#b0429a",
    "fifth": "#a07c00",
    "sixth": "#2a9fd0",
}
MARKERS = "os^Dv<>PXph*"
# Seven colours and four dashes, so that lines differ in print and to colour-blind readers.
_HUES = ("first", "second", "third", "fourth", "fifth", "sixth", "ink")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
# Of a line of a legend or a label, in inches.
LINE_HEIGHT = 0.14
# Within a label, in sizes of its type. The font's own would set its lines further apart than two labels.
LINE_SPACING = 1.0
_STYLE = {
    # Both come with matplotlib. The first is like the Times of most papers, and the second has more scripts.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.linewidth": 0.5,
    "grid.color": COLOURS["rule"],
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), COLOURS["ink"]
    ),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), COLOURS["soft"]),
    # Names are the user's, and a pair of dollar signs in one is no formula.
    "text.parse_math": False,
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}


@dataclass(frozen=True)
class Plot:
    # Of its files, and of the page's section that shows it.
    name: str
    section: str
    caption: str
    figure: Figure


@contextmanager
def styled() -> Iterator[None]:
    """Around both making and saving plots. The user's matplotlibrc has no say."""
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    # Such as a letter that the font lacks, of which every form of every plot would tell again.
    for message in dict.fromkeys(str(each.message) for each in caught):
        log.warning("in the plots: %s", message)


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[_HUES[number % len(_HUES)]], "linestyle": _DASHES[number % len(_DASHES)]}


def wrapped(text: str, width: int) -> str:
    """A cascade that needs two lines has one for each of its models."""
    parts = text.replace(" + ", "\n+ ", len(text) > width).split("\n", 1)
    return "\n".join(
        textwrap.fill(part, width, max_lines=3, placeholder="…", break_on_hyphens=False) for part in parts
    )


def new_axes(height: float, x: str, *ys: str) -> list[Axes]:
    """A figure with a panel for each of `ys`, one above the other."""
    figure = Figure((WIDTH, height), layout="constrained")
    panels = list(figure.subplots(len(ys), sharex=True, squeeze=False)[:, 0])
    for axes, title in zip(panels, ys, strict=True):
        axes.set_ylabel(title)
        axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    panels[-1].set_xlabel(x)
    return panels


def finished(axes: Axes, legend: Sequence[tuple[Artist, str]] = ()) -> Figure:
    """The figure, made taller by a legend. It is below the axes, where it can hide nothing."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    if legend:
        labels = [wrapped(label, 56) for _, label in legend]
        columns = max(min(56 // (5 + max(map(len, labels))), len(labels)), 1)
        lines = -(-sum(1 + label.count("\n") for label in labels) // columns)
        figure.set_figheight(figure.get_figheight() + LINE_HEIGHT * lines)
        shown = figure.legend(
            [handle for handle, _ in legend], labels, loc="outside lower left", ncols=columns
        )
        for text in shown.get_texts():
            text.set_linespacing(LINE_SPACING)
    # Laid out once, and not again for each form.
    engine = figure.get_layout_engine()
    assert engine is not None
    engine.execute(figure)
    figure.set_layout_engine(None)
    return figure


def save(plot: Plot, folder: Path) -> None:
    # With no date, the same results give the same files.
    plot.figure.savefig(folder / f"{plot.name}.pdf", metadata={"CreationDate": None})
    plot.figure.savefig(folder / f"{plot.name}.png", dpi=300)


def as_svg(plot: Plot) -> str:
    """An element for the page, in the page's colours. matplotlib has escaped its text."""
    variables = {colour: f"var(--{name})" for name, colour in COLOURS.items()}
    with matplotlib.rc_context({"svg.hashsalt": plot.name}):
        plot.figure.savefig(written := io.StringIO(), format="svg", transparent=True)
    svg = written.getvalue()
    # Every plot has the same ids on its groups, and a style for all elements, which is in report.css.
    svg = re.sub(
        r"(?s)<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id=\"[^\"]*\"", "", svg[svg.index("<svg") :]
    )
    return re.sub(r"(?<=: )#[0-9a-f]{6}(?=[^<>]*>)", lambda found: variables.get(found[0], found[0]), svg)
