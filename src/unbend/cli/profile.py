"""`unbend profile`."""

from pathlib import Path
from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.destinations import Use
from unbend.cli.shared import Data, Keywords, Output, Where, option


@shared.with_groups(reading=shared.reading_options, output=shared.output_options)
def command(
    data: Data,
    terms: Annotated[
        list[str] | None,
        typer.Argument(metavar='["NAME = TERM"...]', help="New columns to summarize as well."),
    ] = None,
    where: Where = None,
    cleaned: Annotated[
        Path | None, option("--output", "FILE", "Write the cleaned table.", "-o"), Use.WRITE
    ] = None,
    *,
    reading: Keywords,
    output: Output,
) -> None:
    """Show what was read and cleaned, each column's summary, and advice on scaling and transforms.

    \b
    Example:
      unbend profile examples/mtcars.csv "z = scale(wt)"
    """
    output.deliver(unbend.profile(data, *terms or (), where=where, output=cleaned, **reading))
