"""Each kind of mark, as matplotlib artists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path

from unbend.render.charts.axes import fitted
from unbend.render.charts.marks import (
    BLUE,
    MUTED,
    PALE,
    RED,
    WHITE,
    Area,
    Bars,
    Callout,
    Dots,
    Heat,
    Line,
    Mark,
    Rule,
)

# One path has one opacity, so dots are dealt among several, and darken where they pile up.
_LAYERS = 6
_SHADES = 8  # On each side of 0.
_NUDGES = {"left": 0.02, "center": 0, "right": -0.02}  # Of a callout, clear of its point.
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_BLUE_TO_RED = LinearSegmentedColormap.from_list("", [BLUE, "#ebebeb", RED])


def line_artist(line: Line) -> Line2D:
    return Line2D(
        line.x, line.y, lw=line.width, ls=line.dashes, color=line.colour, solid_capstyle="butt"
    )


def add_mark(ax: Axes, mark: Mark, order: float, strokes: bool) -> None:
    match mark:
        case Dots():
            for dots in _dots(mark, strokes):
                ax.add_artist(dots).set_zorder(order)
        case Line():
            ax.add_line(line_artist(mark)).set(zorder=order, label=mark.label)
        case Area():
            known = np.isfinite(mark.lower) & np.isfinite(mark.upper)
            x = mark.x[known]
            y = np.append(mark.lower[known], mark.upper[known][::-1])
            outline = np.column_stack([np.append(x, x[::-1]), y])
            ax.add_artist(Polygon(outline, color=mark.colour, alpha=mark.opacity, lw=0))
        case Bars():
            x = np.repeat(mark.edges, 4)[2:-2]
            y = np.outer(mark.heights, [0, 1, 1, 0]).ravel()
            ax.add_artist(Polygon(np.column_stack([x, y]), fc=PALE, ec=WHITE, lw=0.5))
        case Heat():
            for patch in _shades(mark):
                ax.add_artist(patch).set_zorder(order)
        case Rule():
            draw = ax.axvline if mark.axis == "x" else ax.axhline
            draw(mark.at, color=MUTED, linewidth=0.8, linestyle="dashed", zorder=order)
        case Callout():
            _note(ax, mark)


def _shades(heat: Heat) -> Iterator[PathPatch]:
    """One path for each shade, which keeps the page small."""
    shades = np.round(heat.values * _SHADES)
    for shade in np.unique(shades[np.isfinite(shades)]):
        corners = np.argwhere(shades == shade)[:, None] + _SQUARE
        path = Path.make_compound_path_from_polys(corners)
        yield PathPatch(path, fc=_BLUE_TO_RED((shade / _SHADES + 1) / 2), lw=0)


def _dots(dots: Dots, strokes: bool) -> Iterator[Line2D]:
    count = max(np.size(dots.x), 1)
    size = dots.size or float(np.clip(12 * count**-0.2, 2.8, 5.2))
    opacity = float(np.clip(2.2 * count**-0.28, 0.28, 0.8))
    shared: dict[str, Any] = {"color": dots.colour, "alpha": opacity}
    if not strokes:
        yield Line2D(dots.x, dots.y, ls="none", marker="o", ms=size, mew=0, **shared)
        return
    points = np.column_stack([dots.x, dots.y])
    points = points[np.isfinite(points).all(axis=1)]
    layers = min(_LAYERS, len(points))
    for k in range(layers):
        x, y = (np.outer(values, [1, 1, np.nan]).ravel() for values in points[k::layers].T)
        yield Line2D(x, y, lw=size, solid_capstyle="round", snap=False, **shared)


def _note(ax: Axes, note: Callout) -> None:
    x, y = (ax.transScale + ax.transLimits).transform((note.x, note.y))
    side = "left" if x < 0.5 else "right"
    if note.centred:
        side = "center"
    place = x + _NUDGES[side], min(max(y, 0.04), 0.96)
    text = fitted(note.text, 26)
    ax.text(*place, text, ha=side, va="center", size=9.5, transform=ax.transAxes)
