"""What a chart is made of. Sizes are in points."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unbend.passes.blocks import Floats
from unbend.render.wording import joined

# The hues are Okabe and Ito's, which colour-blind readers can tell apart.
BLUE, RED, GREEN, AMBER = "#0072b2", "#d55e00", "#009e73", "#e69f00"
PALE, GREY, MUTED, INK, WHITE = "#a9cde6", "#b4bcc6", "#55616f", "#1d2733", "#ffffff"

Dashes = Literal["solid", "dashed", "dotted", "dashdot"]


class Dots(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    size: float | None = None  # By their number, unless given.


class Line(NamedTuple):
    """NaN makes a gap."""

    x: ArrayLike
    y: ArrayLike
    colour: str = RED
    width: float = 1.6
    dashes: Dashes = "solid"
    label: str = ""
    guide: bool = False  # A guide may run off the panel; it does not widen the axes.

    @property
    def transposed(self) -> "Line":
        return self._replace(x=self.y, y=self.x)


class Area(NamedTuple):
    outline: Floats  # A row for each corner.
    colour: str
    opacity: float = 1
    guide: bool = False


class Heat(NamedTuple):
    """Cell (i, j) is the unit square from x = i, y = j. From -1, blue, to 1, red; NaN is bare."""

    values: Floats


class Rule(NamedTuple):
    """Right across the panel, at one value of `axis`."""

    axis: Literal["x", "y"]
    at: float


class Callout(NamedTuple):
    """Beside a point, on the side that has more room."""

    x: float
    y: float
    text: str


Mark = Dots | Line | Area | Heat | Rule | Callout


class Axis(NamedTuple):
    label: str = ""
    kind: Literal["number", "log", "date", "named", "hidden"] = "number"
    limits: tuple[float, float] | None = None  # Around the marks, unless given.
    names: Sequence[tuple[float, str]] = ()  # The ticks of a "named" axis; those that fit are used.
    every_name: bool = False  # An upright axis grows until they all fit.


HIDDEN = Axis(kind="hidden")


class Panel(NamedTuple):
    title: str
    description: str  # What kind of picture it is, and of what.
    marks: Sequence[Mark]
    x: Axis = Axis()
    y: Axis = Axis()
    caption: str = ""
    # In place of a y axis: a name and a figure, written above y = 0, 1, 2... from the top down.
    rows: Sequence[tuple[str, str]] = ()
    flagged: bool = False

    @property
    def keyed(self) -> list[Line]:
        return [mark for mark in self.marks if isinstance(mark, Line) and mark.label]

    @property
    def alternative(self) -> str:
        """For a reader who cannot see it."""
        rows = "; ".join(f"{name}: {figure}" for name, figure in self.rows)
        return joined(self.description, rows and f"{rows}.", self.caption)


class Chart(NamedTuple):
    name: str  # For `result.plot`. Charts of one name make one figure.
    panels: Sequence[Panel]
    columns: int = 3
    matrix: bool = False  # Square. A panel with no marks shows its title.


def band(x: Floats, lower: Floats, upper: Floats, guide: bool = False) -> Area:
    outline = np.vstack([np.c_[x, lower], np.c_[x, upper][::-1]])
    return Area(outline[np.isfinite(outline).all(axis=1)], RED, 0.22, guide)


def bars(edges: ArrayLike, heights: ArrayLike, colour: str = PALE, opacity: float = 1) -> Area:
    outline = np.c_[np.repeat(edges, 4)[2:-2], np.kron(heights, [0, 1, 1, 0])]
    return Area(outline, colour, opacity)


def spans(y: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, width: float) -> Line:
    """A level bar at each y."""
    y, low, high, gap = np.broadcast_arrays(y, low, high, np.nan)
    return Line(np.c_[low, high, gap].ravel(), np.c_[y, y, gap].ravel(), colour, width)


def uprights(x: ArrayLike, y: ArrayLike, colour: str, reach: float) -> Line:
    """A short upright stroke at each point."""
    return spans(x, np.subtract(y, reach), np.add(y, reach), colour, 2).transposed


def gains_and_losses(
    title: str, rows: Sequence[tuple[str, str]], changes: Sequence[float], caption: str = ""
) -> Panel:
    """Bars from zero: gains in blue to the right, and losses in red to the left."""
    gains = np.maximum(changes, 0)
    losses = np.minimum(changes, 0)
    y = np.arange(len(changes))
    marks = spans(y, 0, gains, BLUE, 9), spans(y, 0, losses, RED, 9), uprights(0, y, INK, 0.2)
    x = Axis(kind="hidden", limits=(losses.min(), gains.max()) if np.any(changes) else None)
    described = "Bars: gains to the right, and losses to the left."
    return Panel(title, described, marks, x, caption=caption, rows=rows)


def ranking(
    title: str,
    rows: Sequence[tuple[str, str]],
    sizes: Sequence[float],
    caption: str = "",
    marked: Sequence[bool] | bool = True,
) -> Panel:
    """Bars from zero, with their figures written out. One far beyond the marked ones is cut off."""
    chosen = np.full(len(sizes), marked)
    lengths = np.nan_to_num(sizes)
    lengths = np.minimum(lengths, 4 * lengths[chosen].max(initial=0) or 1)
    y = np.arange(len(sizes))
    marks = (
        spans(y, 0, np.where(chosen, lengths, 0), BLUE, 9),
        spans(y, 0, np.where(chosen, 0, lengths), GREY, 9),
    )
    x = Axis(kind="hidden", limits=(0, lengths.max() or 1))
    return Panel(title, "Bars.", marks, x, caption=caption, rows=rows)
