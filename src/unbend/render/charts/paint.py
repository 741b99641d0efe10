"""A panel is drawn on matplotlib axes. Nothing here uses pyplot, or leaves a setting changed."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from unbend.render.charts import marks
from unbend.render.charts.labels import LEVEL, wrapped
from unbend.render.charts.marks import Panel
from unbend.render.charts.ticks import ticks
from unbend.terminal import width

WIDTH = 300
_HEIGHT = 165
_ROW = 33
_TALLEST_ROW = 80
_ROW_NAME = 0.27  # How far a row's name stands above its marks, in rows.
_KEY_ROW = 15
LEADING = 14  # From one line of a name to the next,
_SPACING = 1.4  # and the same as matplotlib counts it.
_MOST_LINES = 3
_LINE = 46  # The characters that fit across a panel,
_UPRIGHT_LINE = 28  # up its side,
_KEY_LINE = 30  # and in a key.
_HALF_KEY_LINE = 11
_LETTER = 6.5
_LAYERS = 6  # One path has one opacity, so dots are dealt among several, to darken in a pile.
_BLUE_TO_RED = LinearSegmentedColormap.from_list("", [marks.BLUE, "#ebebeb", marks.RED])
# DejaVu comes with matplotlib, but has no Chinese, Japanese, Korean, Thai or Indian letters.
_MORE_FONTS = (
    "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS",
    "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI",
)  # fmt: skip
_STYLE: dict[str, Any] = {
    "text.color": marks.INK,
    "text.parse_math": False,
    "axes.edgecolor": marks.GREY,
    "axes.labelcolor": marks.INK,
    "axes.axisbelow": True,
    "figure.constrained_layout.w_pad": 0.1,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
    "legend.borderpad": 0,
    "lines.solid_capstyle": "butt",
    "path.simplify": False,
    "svg.fonttype": "none",  # Live text, which the reader's own fonts will show.
    "svg.hashsalt": "unbend",
}
_settings = RLock()


class Margins(NamedTuple):
    """What the axes' ticks and names take."""

    left: float  # 0 with no y axis.
    bottom: float


@contextmanager
def house_style() -> Iterator[None]:
    """matplotlib's settings are global: one thread has them at a time, and puts them back."""
    installed = font_manager.fontManager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _MORE_FONTS if name in installed)]
    with _settings, style.context(["default", _STYLE | {"font.family": fonts}]):
        yield


def style_axes(ax: Axes) -> Axes:
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(bottom=False, left=False, pad=2.5, labelcolor=marks.MUTED)
    return ax


def axes_height(panel: Panel) -> float:
    """Rows share the usual height if they have an axis, and can."""
    if rows := len(panel.rows):
        row = _ROW + 1.5 * LEADING * (max(len(_row_name(*each)) for each in panel.rows) - 1)
        tallest = row if panel.x.kind == "hidden" else max(row, _TALLEST_ROW)
        return np.clip(_HEIGHT, row * rows, tallest * rows)
    if any(width(name) > LEVEL for _, name in panel.y.names):
        return max(_HEIGHT, (2 * LEADING + 2) * len(panel.y.names))
    return max(_HEIGHT, (LEADING + 1) * len(panel.y.names) * panel.y.every_name)


def _row_name(name: str, said: str) -> list[str]:
    return wrapped(name, _LINE - len(said), 2)


def _key(panel: Panel) -> tuple[list[str], int]:
    """The names of the lines, and in how many columns they stand."""
    names = ["\n".join(wrapped(line.label, _KEY_LINE, 2)) for line in panel.keyed]
    return names, 2 if _widest(names) <= _HALF_KEY_LINE else 1


def key_height(panel: Panel) -> float:
    """Of the key to the lines, which stands above the axes."""
    names, columns = _key(panel)
    return _KEY_ROW * math.ceil(sum(map(_lines, names)) / columns) + 6 + 3 * bool(names)


def _widest(texts: Iterable[str]) -> int:
    return max((width(line) for text in texts for line in text.split("\n")), default=0)


def _lines(text: str) -> int:
    return text.count("\n") + 1


def paint(ax: Axes, panel: Panel, strokes: bool = False) -> Margins:
    """With `strokes`, a dot is a line of no length, which is a tenth of a marker's size in SVG."""
    x = panel.x
    y = panel.y
    if panel.rows:
        y = marks.Axis(kind="hidden", limits=(len(panel.rows) - 0.6, -0.6))
    if x.kind == "log":
        ax.set_xscale("log")
        ax.minorticks_off()
    for mark in panel.marks:
        _add(ax, mark, strokes)
    ax.autoscale()
    margins = _name_axes(ax, x, y)
    along = ax.get_yaxis_transform()
    above = min(_ROW_NAME, 20 * len(panel.rows) / axes_height(panel))
    for k, (name, said) in enumerate(panel.rows):
        lines = "\n".join(_row_name(name, said))
        ax.text(0, k - above, lines, linespacing=_SPACING, transform=along)
        ax.text(1, k - above, said, ha="right", color=marks.MUTED, transform=along)
    if keyed := panel.keyed:
        names, columns = _key(panel)
        # Long names need the room above the y axis too.
        start = -margins.left / (WIDTH - margins.left) if columns == 1 else 0
        ax.legend(map(_line, keyed), names, loc=(start, 1.035), ncols=columns, columnspacing=1)
    return margins


def _name_axes(ax: Axes, x: marks.Axis, y: marks.Axis) -> Margins:
    upright = ticks(y, *ax.set_ylim(y.limits or ax.get_ylim()))
    y_name = wrapped(y.label, _UPRIGHT_LINE, _MOST_LINES)
    indent = _widest(upright.values())
    room = _LINE - indent - 2 * len(y_name) - 2
    across = ticks(x, *ax.set_xlim(x.limits or ax.get_xlim()), room)
    x_name = wrapped(x.label, room, _MOST_LINES)
    ax.axison = x.kind != "hidden"
    if not ax.axison:
        return Margins(0, 0)
    widest = _widest(across.values())
    turned = x.kind == "named" and len(across) * (widest + 1) > room
    ax.set_xticks([*across], across.values(), rotation=90 * turned, linespacing=_SPACING)
    ax.set_yticks([*upright], upright.values(), linespacing=_SPACING)
    ax.set_xlabel("\n".join(x_name), linespacing=_SPACING)
    ax.set_ylabel("\n".join(y_name), linespacing=_SPACING)
    ax.yaxis.grid(y.kind != "named")
    below = _LETTER * widest if turned else LEADING * max(map(_lines, across.values()), default=1)
    left = 13 + LEADING * len(y_name) + _LETTER * max(indent, 3) if indent else 0
    return Margins(left, 11 + below + LEADING * len(x_name))


def _add(ax: Axes, mark: marks.Mark, strokes: bool) -> None:
    match mark:
        case marks.Dots(x, y):
            ax.update_datalim(np.column_stack([x, y]))
            for dots in _dots(mark, strokes):
                ax.add_artist(dots)
        case marks.Line():
            add = ax.add_artist if mark.guide else ax.add_line
            add(_line(mark))
        case marks.Area(outline, colour, opacity, guide):
            area = Polygon(outline, fc=colour, ec=marks.WHITE, alpha=opacity, lw=0.5)
            ax.add_artist(area).sticky_edges.y.append(0)
            if not guide:
                ax.update_datalim(outline)
        case marks.Heat(values):
            extent = 0, len(values), 0, len(values.T)
            ax.imshow(
                values.T, _BLUE_TO_RED, vmin=-1, vmax=1, origin="lower", extent=extent,
                aspect="auto", interpolation="none",
            )  # fmt: skip
        case marks.Rule(axis, at):
            draw = ax.axvline if axis == "x" else ax.axhline
            draw(at, color=marks.MUTED, linewidth=0.8, linestyle="dashed")
        case marks.Callout(x, y, text):
            side = "left" if x < ax.dataLim.intervalx.mean() else "right"
            ax.text(x, y, f"\xa0\xa0{text}\xa0\xa0", ha=side, va="center")


def _line(line: marks.Line) -> Line2D:
    return Line2D(line.x, line.y, lw=line.width, ls=line.dashes, color=line.colour)


def _dots(dots: marks.Dots, strokes: bool) -> Iterator[Line2D]:
    count = max(np.size(dots.x), 1)
    size = dots.size or np.clip(12 * count**-0.2, 2.8, 5.2)
    shared = {"color": dots.colour, "alpha": np.clip(2.2 * count**-0.28, 0.28, 0.8)}
    if not strokes:
        yield Line2D(dots.x, dots.y, ls="none", marker="o", ms=size, mew=0, **shared)
        return
    points = np.array([dots.x, dots.y])
    layers = min(_LAYERS, math.ceil(count / 20))
    for k in range(layers):
        x, y = np.kron(points[:, k::layers], [1, 1, np.nan])
        yield Line2D(x, y, lw=size, solid_capstyle="round", snap=False, **shared)
