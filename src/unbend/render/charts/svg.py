"""Panels as SVG that can stand inside a page."""

import io
import re
import warnings

from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from unbend.render.charts import paint
from unbend.render.charts.marks import HIDDEN, Panel
from unbend.terminal import printable

_CELL = 130
_PICTURE = Markup(
    '<svg viewBox="0 0 {:g} {:g}" preserveAspectRatio="none" role="img" aria-label="{}">{}</svg>'
)
_TAG = re.compile(r"<[^>]+>")  # Text has its brackets escaped, so a name is never touched.
_DOT = re.compile(r"M (\S+) (\S+) \nL \1 \2 \n")
_DIGITS = re.compile(r"(?<=\.\d)\d+")
_NUMBERS = re.compile(r' (?:d|x|y)="[^"]*"')
_IDLE = re.compile(
    r' id="(?:[\w.]+_\d+|image\w+)"| transform="rotate\(-0 [^"]*"|font-family: [^;"]*;? ?'
)
_CLIP = re.compile(r'(id="|#)p[0-9a-f]{10}')


class SvgWriter:
    """Draws every panel on the same axes, since making new ones would double the time.

    Make and use it in the house style.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._drawn = 0
        self._figure = Figure(frameon=False)
        self._axes = paint.style_axes(self._figure.add_axes((0, 0, 1, 1)))
        self._axes.patch.set_visible(False)

    def draw(self, panel: Panel, cell: bool = False) -> Markup:
        """A `cell` of a matrix has its marks alone."""
        described = printable(panel.alternative)
        if cell:
            panel = Panel("", "", panel.marks, HIDDEN, HIDDEN)
        self._clear()
        margins = paint.paint(self._axes, panel, strokes=True)
        width, height = self._lay_out(panel, margins, cell)
        with warnings.catch_warnings():
            # The letters are drawn by the browser, so it does not matter which fonts are here.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            FigureCanvasSVG(self._figure).print_svg(out := io.StringIO())  # type: ignore[no-untyped-call]
        text = out.getvalue()
        self._drawn += 1
        body = _TAG.sub(self._tidy, text[text.index('<g id="figure_1"') : text.rindex("</svg>")])
        return _PICTURE.format(width, height, described, Markup(re.sub(r">\n *<", "><", body)))

    def _clear(self) -> None:
        ax = self._axes
        for artist in (*ax.lines, *ax.patches, *ax.texts, *ax.images):
            artist.remove()
        ax.legend_ = None
        ax.relim()
        ax.set_xlim(1, 10)  # Fit for either scale.
        ax.set_ylim(0, 1)  # Upright.
        if ax.get_xscale() == "log":
            ax.set_xscale("linear")

    def _lay_out(self, panel: Panel, margins: paint.Margins, cell: bool) -> tuple[float, float]:
        """Margins come from the text's length, since an automatic layout draws everything twice."""
        bare = panel.x.kind == "hidden"
        right = 1 if bare else 12
        left = margins.left or right
        bottom = margins.bottom or 1
        width = _CELL if cell else paint.WIDTH
        up = _CELL if cell else paint.axes_height(panel)
        across = width - left - right
        height = bottom + up + paint.key_height(panel)
        self._figure.set_size_inches(width / 72, height / 72)
        ax = self._axes
        ax.set_position((left / width, bottom / height, across / width, up / height))
        # Each axis's name stands at the panel's edge, and its further lines run inward.
        below, beside = (paint.LEADING * n.count("\n") for n in (ax.get_xlabel(), ax.get_ylabel()))
        ax.xaxis.set_label_coords(0.5, (15 + below - bottom) / up)
        ax.yaxis.set_label_coords((13 + beside - left) / across, 0.5)
        return width, height

    def _tidy(self, found: re.Match[str]) -> str:
        tag = _NUMBERS.sub(lambda numbers: _DIGITS.sub("", numbers[0]), found[0])
        tag = _DOT.sub(r"M\1 \2h0", tag)
        return _CLIP.sub(rf"\g<1>{self._prefix}-{self._drawn}", _IDLE.sub("", tag))
