"""A panel as SVG that can stand inside a page."""

import io
import re
import warnings

from matplotlib.backends.backend_svg import FigureCanvasSVG

from unbend.render.charts.marks import HIDDEN, Panel
from unbend.render.charts.paint import CELL, Frame, add_axes, blank, frame_of, paint

_TAG = re.compile(r"<[^>]+>")  # Text has its brackets escaped, so a name is never touched.
_DOT = re.compile(r"M (\S+) (\S+) \nL \1 \2 \n")
_DIGITS = re.compile(r"(?<=\.\d)\d+")
_NUMBERS = re.compile(r' (?:d|x|y)="[^"]*"')
_IDLE = re.compile(
    r' id="(?:figure|axes|patch|line2d|text|[xy]tick|matplotlib\.axis)_\d+"'
    r'| transform="rotate\(-0 [^"]*"|font-family: [^;"]*;? ?'
)
_CLIP = re.compile(r'(id="|#)p[0-9a-f]{10}')


def svg(panel: Panel, key: str, cell: bool = False) -> tuple[Frame, str]:
    """What goes between the svg tags, with `key` as its one id. Call it in the house style."""
    if cell:
        panel = Panel("", "", panel.marks, HIDDEN, HIDDEN)
    frame = Frame(CELL, CELL, 1, 1, 1, 1) if cell else frame_of(panel)
    made, out = blank(frame.width, frame.height), io.StringIO()
    made.patch.set_visible(False)
    paint(add_axes(made, frame), panel, frame, strokes=True)
    with warnings.catch_warnings():
        # The letters are drawn by the browser, so it does not matter which fonts are here.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        FigureCanvasSVG(made).print_svg(out)
    text = out.getvalue()
    body = text[text.index('<g id="figure_1"') : text.rindex("</svg>")]
    return frame, re.sub(r">\n *<", "><", _TAG.sub(lambda tag: _tidy(tag[0], key), body))


def _tidy(tag: str, key: str) -> str:
    tag = _NUMBERS.sub(lambda numbers: _DOT.sub(r"M\1 \2h0", _DIGITS.sub("", numbers[0])), tag)
    return _CLIP.sub(rf"\g<1>{key}", _IDLE.sub("", tag))
