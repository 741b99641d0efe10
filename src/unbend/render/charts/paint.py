"""Marks become matplotlib artists. Nothing here uses pyplot, or leaves a setting changed.

Margins are worked out from the text's length, since an automatic layout draws everything twice.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import RLock
from typing import Any

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from unbend.render.charts import axes
from unbend.render.charts.marks import (
    GREY,
    HIDDEN,
    INK,
    PALE,
    WHITE,
    Area,
    Bars,
    Chart,
    Dots,
    Line,
    Mark,
    Note,
    Panel,
    Rule,
)

WIDTH, CELL = 300.0, 130.0
_PLOT_HEIGHT, _ROW_NAME, _KEY_ROW, _TITLE, _GUTTER = 165, 12, 15, 28, 14
_FONT, _CHARACTER = 10.5, 6.0
_MUTED = "#55616f"
# One path has one opacity, so dots are dealt among several, and darken where they pile up.
_LAYERS = 6
# DejaVu comes with matplotlib, but has no Chinese, Japanese, Korean, Thai or Indian letters.
_MORE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
_STYLE: dict[str, Any] = {
    "font.size": _FONT,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "grid.color": "#e8ecf0",
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
    "path.simplify": False,
    "svg.fonttype": "none",  # Live text, which the reader's own fonts will show.
    "svg.hashsalt": "unbend",
}
_settings = RLock()


class ChartFigure(Figure):
    """Shows itself in a notebook, which a bare figure does only once pyplot has made one."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


@dataclass(frozen=True)
class Frame:
    """A panel's size, and the margins around its axes."""

    width: float
    height: float
    left: float = 0
    bottom: float = 0
    right: float = 0
    top: float = 0


@contextmanager
def house_style() -> Iterator[None]:
    """matplotlib's settings are global: one thread has them at a time, and puts them back."""
    installed = font_manager.fontManager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _MORE_FONTS if name in installed)]
    with _settings, style.context(["default", _STYLE | {"font.family": fonts}]):
        yield


def figure(charts: Sequence[Chart]) -> Figure:
    """Each chart starts on a line of its own."""
    with house_style():
        return _matrix(charts[0]) if charts[0].matrix else _grid(charts)


def _grid(charts: Sequence[Chart]) -> Figure:
    lines = [
        c.panels[k : k + c.columns] for c in charts for k in range(0, len(c.panels), c.columns)
    ]
    across = max(map(len, lines))
    heights = [_TITLE + max(frame_of(panel).height for panel in line) for line in lines]
    made = blank(across * (WIDTH + _GUTTER) + _GUTTER, top := sum(heights) + _GUTTER / 2)
    for line, height in zip(lines, heights, strict=True):
        for k, panel in enumerate(line):
            frame, left = frame_of(panel), _GUTTER + k * (WIDTH + _GUTTER)
            ax = add_axes(made, frame, left, top - _TITLE - frame.height)
            paint(ax, panel, frame)
            title = axes.fitted(panel.title, int((WIDTH - frame.left) / 7.2))
            ax.set_title(title, loc="left", size=_FONT, weight="bold", y=1, pad=frame.top + 4)
        top -= height
    return made


def _matrix(chart: Chart) -> Figure:
    count, margin = chart.columns, 60
    made = blank(side := count * CELL + margin + _GUTTER, side)
    frame = Frame(CELL, CELL, 4, 4, 4, 4)
    for k, panel in enumerate(chart.panels):
        row, column = divmod(k, count)
        ax = add_axes(made, frame, margin + column * CELL, margin + (count - 1 - row) * CELL)
        x = panel.x if row == count - 1 else HIDDEN
        y = panel.y if row and not column else HIDDEN
        paint(ax, replace(panel, x=x, y=y), frame)
        if column > row:
            ax.text(
                0.5, 0.5, panel.title, ha="center", va="center", size=17, transform=ax.transAxes
            )
        elif column == row:
            ax.set_title(axes.fitted(panel.title, 17), size=_FONT, weight="bold", y=1, pad=-8)
    return made


def blank(width: float, height: float) -> Figure:
    return ChartFigure((width / 72, height / 72), facecolor=WHITE)


def add_axes(made: Figure, frame: Frame, left: float = 0, bottom: float = 0) -> Axes:
    width, height = made.get_size_inches() * 72
    across, up = frame.width - frame.left - frame.right, frame.height - frame.bottom - frame.top
    x, y = left + frame.left, bottom + frame.bottom
    return made.add_axes((x / width, y / height, across / width, up / height))


def frame_of(panel: Panel) -> Frame:
    bottom = 2 if panel.x.kind == "hidden" else 36 if panel.x.label else 20
    top = _KEY_ROW * -(-len(_keyed(panel)) // 2) + 6
    if panel.rows:
        side = 1 if panel.x.kind == "hidden" else 10
        height = top + panel.row_height * len(panel.rows) + bottom
        return Frame(WIDTH, height, side, bottom, side, top)
    left = 10.0
    if panel.y.kind != "hidden":
        left = 24 + 6.5 * max(3, *map(len, axes.tick_labels(axes.limits(panel, "y"))))
    return Frame(WIDTH, top + _PLOT_HEIGHT + bottom, left, bottom, 12, top)


def _keyed(panel: Panel) -> list[Line]:
    return [mark for mark in panel.marks if isinstance(mark, Line) and mark.label]


def paint(ax: Axes, panel: Panel, frame: Frame, strokes: bool = False) -> None:
    """With `strokes`, a dot is a line of no length, which is a tenth of a marker's size in SVG."""
    across, up = frame.width - frame.left - frame.right, frame.height - frame.top - frame.bottom
    x, y = panel.x, HIDDEN if panel.rows else panel.y
    if x.kind == "log":
        ax.set_xscale("log")
        ax.minorticks_off()
    ax.set_xlim(axes.limits(panel, "x"))
    top = -(1 + _ROW_NAME / panel.row_height) / 2  # A row's marks are centred below its name.
    ax.set_ylim((len(panel.rows) + top, top) if panel.rows else axes.limits(panel, "y"))
    if x.kind == y.kind == "hidden":
        ax.set_axis_off()
    else:
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.spines["bottom"].set_visible(x.kind != "hidden")
        ax.tick_params(length=0, pad=4, labelsize=_FONT - 0.5, labelcolor=_MUTED)
        ax.yaxis.grid(True)
        for side, axis, room in (ax.xaxis, x, across / _CHARACTER), (ax.yaxis, y, up):
            locator, formatter = axes.ticks(axis, tuple(side.get_view_interval()), int(room))
            side.set_major_locator(locator)
            side.set_major_formatter(formatter)
        ax.set_xlabel(axes.fitted(x.label, int(across / _CHARACTER)))
        ax.set_ylabel(axes.fitted(y.label, int(up / _CHARACTER)))
        ax.xaxis.set_label_coords(0.5, -21 / up)
        ax.yaxis.set_label_coords((13 - max(frame.left, 50 * (frame.width == CELL))) / across, 0.5)
    for order, mark in enumerate(panel.marks):
        _mark(ax, mark, 2 + order / 1000, strokes, frame.width == CELL)
    for k, (name, said) in enumerate(panel.rows):
        room = int(across / _CHARACTER) - len(said) - 2
        baseline, place = k + top + (_ROW_NAME - 1) / panel.row_height, ax.get_yaxis_transform()
        ax.text(0, baseline, axes.fitted(name, room), transform=place)
        ax.text(1, baseline, said, ha="right", color=_MUTED, transform=place)
    if keyed := _keyed(panel):
        _key(ax, keyed, across, up)


def _key(ax: Axes, keyed: list[Line], across: float, up: float) -> None:
    for k, line in enumerate(keyed):
        row, column = divmod(k, 2)
        x, y = column / 2, 1 + (_KEY_ROW * ((len(keyed) - 1) // 2 - row) + 8) / up
        sample = _line(replace(line, x=[x, x + 18 / across], y=[y + 3.5 / up] * 2))
        sample.set(transform=ax.transAxes, clip_on=False)
        ax.add_line(sample)
        name = axes.fitted(line.label, int((across / min(len(keyed), 2) - 24) / _CHARACTER))
        ax.text(x + 22 / across, y, name, transform=ax.transAxes, size=_FONT - 0.5)


def _line(line: Line) -> Line2D:
    x, y = np.asarray(line.x), np.asarray(line.y)
    return Line2D(x, y, lw=line.width, ls=line.dashes, color=line.colour, solid_capstyle="butt")


def _mark(ax: Axes, mark: Mark, order: float, strokes: bool, small: bool) -> None:
    match mark:
        case Dots():
            for dots in _dots(mark, strokes, small):
                ax.add_artist(dots).set_zorder(order)
        case Line():
            ax.add_line(_line(mark)).set(zorder=order, label=mark.label)
        case Area():
            known = np.isfinite(mark.lower) & np.isfinite(mark.upper)
            x, y = mark.x[known], np.append(mark.lower[known], mark.upper[known][::-1])
            outline = np.column_stack([np.append(x, x[::-1]), y])
            ax.add_artist(Polygon(outline, color=mark.colour, alpha=mark.opacity, lw=0))
        case Bars():
            x = np.repeat(mark.edges, 4)[2:-2]
            y = np.outer(mark.heights, [0, 1, 1, 0]).ravel()
            ax.add_artist(Polygon(np.column_stack([x, y]), fc=PALE, ec=WHITE, lw=0.5))
        case Rule():
            draw = ax.axvline if mark.axis == "x" else ax.axhline
            draw(mark.at, color=_MUTED, linewidth=0.8, linestyle="dashed", zorder=order)
        case Note():
            _note(ax, mark)


def _dots(dots: Dots, strokes: bool, small: bool) -> Iterator[Line2D]:
    count = max(len(dots.x), 1)
    size = dots.size or float(np.clip(12 * count**-0.2, 2.8, 5.2))
    opacity = float(np.clip(2.2 * count**-0.28, 0.28, 0.8))
    shared: dict[str, Any] = {"color": dots.colour, "alpha": opacity}
    size *= 1.15 if small and strokes else 1
    if not strokes:
        yield Line2D(dots.x, dots.y, ls="none", marker="o", ms=size, mew=0, **shared)
        return
    known = np.isfinite(dots.x) & np.isfinite(dots.y)
    layers = min(_LAYERS, int(known.sum()))
    for k in range(layers):
        x, y = (np.outer(v[known][k::layers], [1, 1, np.nan]).ravel() for v in (dots.x, dots.y))
        yield Line2D(x, y, lw=size, solid_capstyle="round", snap=False, **shared)


def _note(ax: Axes, note: Note) -> None:
    x, y = (ax.transScale + ax.transLimits).transform((note.x, note.y))
    side, step = ("center", 0) if note.centred else ("left", 0.02) if x < 0.5 else ("right", -0.02)
    place = x + step, min(max(y, 0.04), 0.96)
    text = axes.fitted(note.text, 26)
    ax.text(*place, text, ha=side, va="center", size=_FONT - 1, transform=ax.transAxes)
