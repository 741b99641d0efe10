"""`unbend transform`."""

from pathlib import Path
from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.destinations import Use
from unbend.cli.shared import Data, Keywords, option
from unbend.cli.streams import tell
from unbend.cli.tabular import Prefix, TableFile


@shared.with_groups(reading=shared.reading_options)
def command(
    data: Data,
    terms: Annotated[
        list[str] | None,
        typer.Argument(metavar='"NAME = TERM"...', help="A . stands for each numeric column."),
    ] = None,
    columns: Annotated[
        list[str] | None, option("--column", "COL", "What . stands for. Repeatable.")
    ] = None,
    save: Annotated[
        Path | None, option("--save", "FILE", "Keep what was learned."), Use.WRITE
    ] = None,
    load: Annotated[
        Path | None,
        option("--load", "FILE", "Apply what --save kept, in place of terms."),
        Use.READ,
    ] = None,
    invert: Annotated[
        bool, typer.Option("--invert", help="With --load: recover the original columns.")
    ] = False,
    prefix: Prefix = "",
    output: TableFile = "-",
    *,
    reading: Keywords,
) -> None:
    """Write the table with new columns: scaled, transformed or computed.

    \b
    Scalers:     zscore, minmax, robust, scale
    Transforms:  log, log2, log10, log1p, sqrt, exp, asinh, boxcox, yeojohnson

    \b
    Example:
      unbend transform examples/mtcars.csv "z = zscore(wt)" "power = boxcox(hp)"
      unbend transform examples/mtcars.csv "unit = minmax(.)" --save scaling.json
    """
    unbend.transform(
        data,
        *terms or (),
        columns=columns or (),
        save=save,
        load=load,
        invert=invert,
        prefix=prefix,
        output=output,
        notify=tell,
        **reading,
    )
