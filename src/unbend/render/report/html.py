"""A report as HTML: a whole page, or its first section for a notebook."""

import re
import secrets
from collections.abc import Sequence
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from unbend.render.charts.marks import Panel
from unbend.render.charts.paint import house_style
from unbend.render.charts.svg import Easel
from unbend.render.report.blocks import MOST_TABLE_ROWS, SHORT_TABLE, Report, Section
from unbend.terminal import printable

_LEFTWARD = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+"  # Hebrew, Arabic and their neighbours.
_LEFTWARD_WORDS = re.compile(f"{_LEFTWARD}(?:[ _]{_LEFTWARD})*")
_OPTION = re.compile(r"(?<=[ (])--[a-z][a-z-]{1,12}")
_PICTURE = Markup(
    '<svg viewBox="0 0 {:g} {:g}" preserveAspectRatio="none" role="img" aria-label="{}">{}</svg>'
)


def page(report: Report) -> str:
    return _render("page.html", report, list(report.sections), "clip")


def fragment(report: Report) -> str:
    """Several of these may share a notebook's page, so each has ids of its own."""
    return _render("fragment.html", report, [next(report.sections)], f"u{secrets.token_hex(4)}")


def _render(name: str, report: Report, sections: Sequence[Section], prefix: str) -> str:
    template = _environment().get_template(name)
    with house_style():
        picture = partial(_picture, Easel(prefix))
        return template.render(report=report, sections=sections, picture=picture)


def _picture(easel: Easel, panel: Panel, cell: bool = False) -> Markup:
    frame, body = easel.draw(panel, cell)
    return _PICTURE.format(frame.width, frame.height, printable(panel.description), Markup(body))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("unbend.render.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda b: type(b).__name__,
        "prose": _prose,
        "isolated": _isolated,
    }
    environment.globals |= {"short_table": SHORT_TABLE, "most_rows": MOST_TABLE_ROWS}
    return environment


def _prose(text: str) -> Markup:
    """A line would otherwise break inside an option, at its hyphens."""
    return Markup(_OPTION.sub(r'<span class="option">\g<0></span>', str(_isolated(text))))


def _isolated(text: str) -> Markup:
    """A name written right to left would otherwise swap places with the figure after it."""
    return Markup(_LEFTWARD_WORDS.sub(r"<bdi>\g<0></bdi>", str(escape(printable(text)))))
