"""`unbend export`."""

import sys
from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.destinations import Use
from unbend.cli.shared import option
from unbend.cli.streams import show
from unbend.cli.tabular import SavedModel
from unbend.export import Target
from unbend.terminal import printable


@shared.with_groups()
def command(
    model: SavedModel,
    to: Annotated[
        Target,
        typer.Option(
            "--to", metavar="r|python|sql|excel", help="What to write.", case_sensitive=False
        ),
    ],
    table: Annotated[str, option("--table", "NAME", "The table that SQL reads: data.")] = "data",
    output: Annotated[
        str,
        option("--output", "FILE", "Write this file in place of standard output.", "-o"),
        Use.WRITE_OR_PRINT,
    ] = "-",
) -> None:
    """Write a model's prediction as code, or as a workbook, that runs without unbend.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt" --model cars.json
      unbend export cars.json --to sql --table cars
      unbend export cars.json --to excel -o cars.xlsx
    """
    code = unbend.load(model).export(to, None if output == "-" else output, table=table)
    if code is not None:
        lines = code.removesuffix("\n").split("\n")
        # SQL has no escapes, so a level's control characters are spelled out only on a screen.
        show("\n".join(map(printable, lines) if sys.stdout.isatty() else lines))
