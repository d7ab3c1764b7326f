"""The geometry of a chart. templates/parts.html draws it as SVG, and the style sheet colours it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    # Each tick's value and label.
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def axis(title: str, values: Iterable[float], steps: int = 5, whole: bool = False) -> Axis:
    """An axis with round ends that holds `values`, in at most about `steps` steps."""
    values = list(values)
    low, high = min(values), max(values)
    rough = max((high - low) / steps, 1 if whole else 0.01)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    ticks = [(at * step, f"{at * step:.6g}") for at in range(first, last + 1)]
    return Axis(title, first * step, last * step, ticks)


def unit_axis(title: str) -> Axis:
    return axis(title, (0, 1), steps=2)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    # An interval along y, or along x in a chart that lies on its side.
    interval: Sequence[float] | None = None
    hint: str = ""
    label: str = ""
    radius: float = 3.5


@dataclass(frozen=True)
class Series:
    # For the legend, which leaves out a series that has none.
    name: str
    # Classes of the style sheet.
    style: str
    points: Sequence[Point]
    line: bool = True
    # "dot", "square", "cross" or none, so that series differ in more than colour.
    marker: str = ""


@dataclass(frozen=True)
class Chart:
    # For those who cannot see it.
    description: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    width: int = 230
    height: int = 190
    left: int = 46
    right: int = 12
    sideways: bool = False
    # Upright lines, each at a value of x and with a label.
    rules: Sequence[tuple[float, str]] = field(default_factory=list)

    top = 16
    bottom = 36

    def across(self, value: float) -> float:
        return round(self.left + self.x.share(value) * (self.width - self.left - self.right), 1)

    def down(self, value: float) -> float:
        return round(self.top + (1 - self.y.share(value)) * (self.height - self.top - self.bottom), 1)

    def path(self, points: Sequence[Point]) -> str:
        """Of the points in one column of pixels, only the first and last are drawn, which bounds the size."""
        placed = [(self.across(point.x), self.down(point.y)) for point in points]
        columns = [None, *(int(x) for x, _ in placed), None]
        kept = (
            each for at, each in enumerate(placed) if not columns[at] == columns[at + 1] == columns[at + 2]
        )
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in dict.fromkeys(kept))
