"""Blocks as HTML: a whole page, or one section for a notebook."""

import re
import secrets
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from unbend.render.charts.paint import house_style
from unbend.render.charts.svg import SvgWriter
from unbend.render.document import SHORT_TABLE, Block, Section, charts_in
from unbend.render.wording import at_most
from unbend.terminal import printable

_OPEN_ITEMS = 8
_MOST_ROWS = 300  # Of a table or a list.
_LEFTWARD = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+"  # Hebrew, Arabic and their neighbours.
_LEFTWARD_WORDS = re.compile(f"{_LEFTWARD}(?:[ _]{_LEFTWARD})*")
_OPTION = re.compile(r"(?<=[ (])--[a-z][a-z-]{1,12}")


def page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    return _render("page.html", "clip", title=title, subtitle=subtitle, sections=sections)


def fragment(title: str, subtitle: str, section: Section) -> str:
    """Several of these may share a notebook's page, so each has ids of its own."""
    prefix = f"u{secrets.token_hex(4)}"
    return _render("fragment.html", prefix, title=title, subtitle=subtitle, section=section)


def part(blocks: Sequence[Block]) -> Markup:
    """For a page that has `style_sheet`. With no chart, it leaves matplotlib's settings alone."""
    if not any(charts_in(blocks)):
        return Markup(_environment().get_template("part.html").render(blocks=blocks))
    return Markup(_render("part.html", f"u{secrets.token_hex(4)}", blocks=blocks))


def style_sheet() -> str:
    return _environment().get_template("style.css").render()


def _render(name: str, prefix: str, **content: object) -> str:
    template = _environment().get_template(name)
    with house_style():
        return template.render(content, picture=SvgWriter(prefix).draw)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("unbend.render"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "prose": _prose,
        "isolated": _isolated,
        "open_and_folded": _open_and_folded,
    }
    environment.globals |= {"short_table": SHORT_TABLE, "most_rows": _MOST_ROWS}
    return environment


def _open_and_folded(items: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """A long list has its end folded away."""
    if len(items) <= _OPEN_ITEMS + 2:
        return items, ()
    return items[:_OPEN_ITEMS], at_most(items[_OPEN_ITEMS:], _MOST_ROWS, "And {} more, in --json.")


def _prose(text: str) -> Markup:
    """A line would otherwise break inside an option, at its hyphens."""
    return Markup(_OPTION.sub(r'<span class="option">\g<0></span>', str(_isolated(text))))


def _isolated(text: str) -> Markup:
    """A name written right to left would otherwise swap places with the figure after it."""
    return Markup(_LEFTWARD_WORDS.sub(r"<bdi>\g<0></bdi>", str(escape(printable(text)))))
