"""Parameters of the commands that apply a saved file, or write a table."""

from pathlib import Path
from typing import Annotated

import typer

from unbend.cli.destinations import Use
from unbend.cli.shared import option

SavedModel = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file that --model wrote."), Use.READ
]
TableFile = Annotated[
    str,
    option("--output", "FILE", "Write this file in place of CSV on standard output.", "-o"),
    Use.WRITE_OR_PRINT,
]
Prefix = Annotated[str, option("--prefix", "TEXT", "Starts each new column's name.")]
