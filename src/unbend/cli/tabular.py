"""What the commands that apply a saved file, or write a table, have in common."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from unbend.cli.shared import option
from unbend.render.terminal import printable

SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --model wrote.")]
TableFile = Annotated[
    str, option("--output", "FILE", "Write this file in place of CSV on standard output.", "-o")
]


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)
