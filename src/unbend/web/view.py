"""The workspace as HTML: the whole page, or the regions of it that a request has changed."""

from collections.abc import Iterable
from functools import cache
from typing import get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from unbend.api.functions import EXAMPLES
from unbend.options import Kind
from unbend.render.html import part
from unbend.terminal import printable
from unbend.web.workspace import Workspace

MOST_BYTES = 10**9  # Of an upload.
TOO_LARGE = "The page takes files of up to 1 GB. The commands have no such limit."
# Each is a macro in regions.html, and the id of the element that it fills.
READ = "read_message", "reading", "profile", "choices"
FITTED = (
    "progress",
    "fit_message",
    "verdict",
    "inputs",
    "tried",
    "solution",
    "use",
    "use_message",
    "predictions",
)


def regions(workspace: Workspace, names: Iterable[str]) -> dict[str, str]:
    macros = _environment().get_template("regions.html").module
    return {name: getattr(macros, name)(workspace) for name in names}


def page(workspace: Workspace) -> str:
    filled = regions(workspace, [*READ, "kinds", *FITTED])
    return _environment().get_template("page.html").render(region=filled)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("unbend.web", "files"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"blocks": part, "shown": printable}
    environment.globals |= {
        "examples": sorted(path.stem for path in EXAMPLES.glob("*.csv")),
        "kinds_of_column": get_args(Kind),
        "most_bytes": MOST_BYTES,
        "too_large": TOO_LARGE,
    }
    return environment
