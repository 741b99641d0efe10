"""Panels are laid out on matplotlib figures.

Nothing here uses pyplot, or leaves a setting changed. Margins are worked out from the text's
length, since an automatic layout draws everything twice.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unbend.render.charts import axes
from unbend.render.charts.artists import add_mark, line_artist
from unbend.render.charts.marks import (
    GREY,
    HIDDEN,
    INK,
    MUTED,
    WHITE,
    Chart,
    Line,
    Panel,
)
from unbend.terminal import width as cells

WIDTH = 300.0
CELL = 130.0
_PLOT_HEIGHT = 165
_ROW_NAME = 12
_KEY_ROW = 15
_TITLE = 28
_GUTTER = 14
_FONT = 10.5
_CHARACTER = 6.0
_LEAST_LEFT = 44
# DejaVu comes with matplotlib, but has no Chinese, Japanese, Korean, Thai or Indian letters.
_MORE_FONTS = (
    "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS",
    "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI",
)  # fmt: skip
_STYLE: dict[str, Any] = {
    "font.size": _FONT,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "grid.color": "#e8ecf0",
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


class PanelFrame(NamedTuple):
    """A panel's size, and the margins around its axes."""

    width: float
    height: float
    left: float = 0
    bottom: float = 0
    right: float = 0
    top: float = 0

    @property
    def across(self) -> float:
        return self.width - self.left - self.right

    @property
    def up(self) -> float:
        return self.height - self.bottom - self.top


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
    top = sum(heights) + _GUTTER / 2
    made = blank(across * (WIDTH + _GUTTER) + _GUTTER, top)
    for line, height in zip(lines, heights, strict=True):
        for k, panel in enumerate(line):
            frame = frame_of(panel)
            left = _GUTTER + k * (WIDTH + _GUTTER)
            ax = place(add_axes(made), frame, left, top - _TITLE - frame.height)
            paint(ax, panel, frame)
            title = axes.fitted(panel.title, int((WIDTH - frame.left) / 7.2))
            ax.set_title(title, loc="left", size=_FONT, weight="bold", y=1, pad=frame.top + 4)
        top -= height
    return made


def _matrix(chart: Chart) -> Figure:
    count = chart.columns
    margin = 60
    side = count * CELL + margin + _GUTTER
    made = blank(side, side)
    frame = PanelFrame(CELL, CELL, 6, 6, 6, 6)
    for k, panel in enumerate(chart.panels):
        row, column = divmod(k, count)
        ax = place(add_axes(made), frame, margin + column * CELL, margin + (count - 1 - row) * CELL)
        x = panel.x if row == count - 1 else panel.x.hidden
        y = panel.y if row and not column else panel.y.hidden
        paint(ax, panel._replace(x=x, y=y), frame)
        if column > row:
            ax.text(
                0.5, 0.5, panel.title, ha="center", va="center", size=17, transform=ax.transAxes
            )
        elif column == row:
            ax.set_ylim(top=1.2 * ax.get_ylim()[1])
            ax.set_title(axes.fitted(panel.title, 15), size=_FONT, weight="bold", y=1, pad=-8)
    return made


def blank(width: float, height: float) -> Figure:
    return ChartFigure((width / 72, height / 72), facecolor=WHITE)


def add_axes(made: Figure) -> Axes:
    ax = made.add_axes((0, 0, 1, 1))
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(length=0, pad=4, labelsize=_FONT - 0.5, labelcolor=MUTED)
    ax.tick_params("x", pad=7)  # Clear of the lowest figure on the other axis.
    return ax


def place(ax: Axes, frame: PanelFrame, left: float = 0, bottom: float = 0) -> Axes:
    """With the frame's lower left corner at this point of the figure."""
    width, height = np.multiply(ax.figure.bbox.size, 72 / ax.figure.dpi)
    x = left + frame.left
    y = bottom + frame.bottom
    ax.set_position((x / width, y / height, frame.across / width, frame.up / height))
    return ax


def frame_of(panel: Panel) -> PanelFrame:
    bottom = 39 if panel.x.label else 23
    if panel.x.kind == "hidden":
        bottom = 2
    top = _KEY_ROW * -(-len(_keyed(panel)) // 2) + 6
    if panel.rows:
        side = 1 if panel.x.kind == "hidden" else 10
        height = top + panel.row_height * len(panel.rows) + bottom
        return PanelFrame(WIDTH, height, side, bottom, side, top)
    left = 10.0
    if panel.y.kind == "named":
        left = 26 + 6.5 * max(3, *(cells(name) for _, name in axes.named_ticks(panel.y, None)))
    elif panel.y.kind != "hidden":
        left = 24 + 6.5 * max(3, *map(len, axes.tick_labels(axes.limits(panel, "y"))))
    return PanelFrame(WIDTH, top + _PLOT_HEIGHT + bottom, left, bottom, 12, top)


def _keyed(panel: Panel) -> list[Line]:
    return [mark for mark in panel.marks if isinstance(mark, Line) and mark.label]


def paint(ax: Axes, panel: Panel, frame: PanelFrame, strokes: bool = False) -> None:
    """With `strokes`, a dot is a line of no length, which is a tenth of a marker's size in SVG."""
    x = panel.x
    y = HIDDEN if panel.rows else panel.y
    across = frame.across
    if (scale := "log" if x.kind == "log" else "linear") != ax.get_xscale():
        ax.set_xlim(1, 10)  # Limits that suit either scale.
        ax.set_xscale(scale)
        ax.minorticks_off()
    ax.set_xlim(axes.limits(panel, "x"))
    top = -(1 + _ROW_NAME / panel.row_height) / 2  # A row's marks are centred below its name.
    ax.set_ylim((len(panel.rows) + top, top) if panel.rows else axes.limits(panel, "y"))
    ax.yaxis.grid(y.kind != "named")
    ax.axison = not x.kind == y.kind == "hidden"
    ax.spines["bottom"].set_visible(x.kind != "hidden")
    for side, axis, length in (ax.xaxis, x, across), (ax.yaxis, y, frame.up):
        room = int(length / _CHARACTER)
        low, high = side.get_view_interval()
        locator, formatter = axes.ticks(axis, (low, high), room if side is ax.xaxis else None)
        side.set_major_locator(locator)
        side.set_major_formatter(formatter)
        side.set_label_text(axes.fitted(axis.label, room))
    ax.xaxis.set_label_coords(0.5, -24 / frame.up)
    ax.yaxis.set_label_coords((13 - max(frame.left, _LEAST_LEFT)) / across, 0.5)
    for order, mark in enumerate(panel.marks):
        add_mark(ax, mark, 2 + order / 1000, strokes)
    for k, (name, said) in enumerate(panel.rows):
        room = int(across / _CHARACTER) - len(said) - 2
        baseline = k + top + (_ROW_NAME - 1) / panel.row_height
        along = ax.get_yaxis_transform()
        ax.text(0, baseline, axes.fitted(name, room), transform=along)
        ax.text(1, baseline, said, ha="right", color=MUTED, transform=along)
    if keyed := _keyed(panel):
        _key(ax, keyed, across, frame.up)


def _key(ax: Axes, keyed: list[Line], across: float, up: float) -> None:
    for k, line in enumerate(keyed):
        row, column = divmod(k, 2)
        x = column / 2
        y = 1 + (_KEY_ROW * ((len(keyed) - 1) // 2 - row) + 8) / up
        sample = line_artist(line._replace(x=[x, x + 18 / across], y=[y + 3.5 / up] * 2))
        sample.set(transform=ax.transAxes, clip_on=False)
        ax.add_line(sample)
        name = axes.fitted(line.label, int((across / min(len(keyed), 2) - 24) / _CHARACTER))
        ax.text(x + 22 / across, y, name, transform=ax.transAxes, size=_FONT - 0.5)
