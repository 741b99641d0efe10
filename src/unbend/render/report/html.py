"""A report as HTML: a whole page, or its first section for a notebook."""

import re
import secrets
from collections.abc import Sequence
from functools import cache
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from unbend.render.charts.marks import Panel
from unbend.render.charts.paint import house_style
from unbend.render.charts.svg import svg
from unbend.render.report.blocks import MOST_TABLE_ROWS, Report, Section
from unbend.render.terminal import printable

_BADGE = re.compile(r"(.*?)(?: \[(\d+/\d+ folds)\])?", re.DOTALL)
_PICTURE = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">{}</svg>')


def page(report: Report) -> str:
    return _render("page.html", report, list(report.sections), "clip")


def fragment(report: Report) -> str:
    """Several of these may share a notebook's page, so each has ids of its own."""
    return _render("fragment.html", report, [next(report.sections)], f"u{secrets.token_hex(4)}")


def _render(template: str, report: Report, sections: Sequence[Section], prefix: str) -> str:
    numbers = count()

    def picture(panel: Panel, cell: bool = False) -> Markup:
        frame, body = svg(panel, f"{prefix}-{next(numbers)}", cell)
        return _PICTURE.format(frame.width, frame.height, _shown(panel.description), Markup(body))

    with house_style():
        found = _environment().get_template(template)
        return found.render(report=report, sections=sections, picture=picture)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("unbend.render.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["badged"] = _badged
    environment.globals["most_rows"] = MOST_TABLE_ROWS
    return environment


def _shown(value: object) -> object:
    """A name's control characters are spelled out, as they are on the terminal."""
    return printable(value) if type(value) is str else value


def _badged(sentence: str) -> tuple[str, str | None]:
    found = _BADGE.fullmatch(sentence)
    assert found is not None
    return found[1].replace(" -> ", " → "), found[2]
