"""Panels as SVG that can stand inside a page."""

import io
import re
import warnings

from matplotlib.backends.backend_svg import FigureCanvasSVG

from unbend.render.charts.marks import Panel
from unbend.render.charts.paint import CELL, PanelFrame, add_axes, blank, frame_of, paint, place

_TAG = re.compile(r"<[^>]+>")  # Text has its brackets escaped, so a name is never touched.
_DOT = re.compile(r"M (\S+) (\S+) \nL \1 \2 \n")
_BOX = re.compile(r"M (\S+) (\S+) \nL (\S+) \2 \nL \3 (\S+) \nL \1 \4 \nz\n")
_DIGITS = re.compile(r"(?<=\.\d)\d+")
_NUMBERS = re.compile(r' (?:d|x|y)="[^"]*"')
_IDLE = re.compile(
    r' id="(?:figure|axes|patch|line2d|text|[xy]tick|matplotlib\.axis)_\d+"'
    r'| transform="rotate\(-0 [^"]*"|font-family: [^;"]*;? ?'
)
_CLIP = re.compile(r'(id="|#)p[0-9a-f]{10}')


class SvgWriter:
    """Draws every panel on the same axes, since making new ones would double the time.

    Make and use it in the house style.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._drawn = 0
        self._figure = blank(CELL, CELL)
        self._figure.patch.set_visible(False)
        self._axes = add_axes(self._figure)

    def draw(self, panel: Panel, cell: bool = False) -> tuple[PanelFrame, str]:
        """What goes between the svg tags. A `cell` of a matrix has its marks alone."""
        if cell:
            panel = Panel("", "", panel.marks, panel.x.hidden, panel.y.hidden)
        frame = PanelFrame(CELL, CELL, 1, 1, 1, 1) if cell else frame_of(panel)
        ax = self._axes
        for artist in (*ax.lines, *ax.patches, *ax.texts):
            artist.remove()
        self._figure.set_size_inches(frame.width / 72, frame.height / 72)
        place(ax, frame)
        paint(ax, panel, frame, strokes=True)
        with warnings.catch_warnings():
            # The letters are drawn by the browser, so it does not matter which fonts are here.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            FigureCanvasSVG(self._figure).print_svg(out := io.StringIO())  # type: ignore[no-untyped-call]
        text = out.getvalue()
        self._drawn = self._drawn + 1
        body = text[text.index('<g id="figure_1"') : text.rindex("</svg>")]
        return frame, re.sub(r">\n *<", "><", _TAG.sub(self._tidy, body))

    def _tidy(self, found: re.Match[str]) -> str:
        tag = _NUMBERS.sub(_shortened, found[0])
        return _CLIP.sub(rf"\g<1>{self._prefix}-{self._drawn}", _IDLE.sub("", tag))


def _shortened(numbers: re.Match[str]) -> str:
    path = _DOT.sub(r"M\1 \2h0", _DIGITS.sub("", numbers[0]))
    return _BOX.sub(r"M\1 \2H\3V\4H\1z", path)
