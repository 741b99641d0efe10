"""`unbend predict`."""

from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.destinations import Use
from unbend.cli.shared import Keywords, option
from unbend.cli.streams import tell
from unbend.cli.tabular import Prefix, SavedModel, TableFile
from unbend.options import Interval


@shared.with_groups(reading=shared.reading_options)
def command(
    model: SavedModel,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="The rows to predict."), Use.READ
    ] = None,
    ahead: Annotated[
        int | None, option("--ahead", "N", "In place of DATA: a forecast's next N periods.")
    ] = None,
    total: Annotated[bool, option("--total", "", "One row: the sum, with its interval.")] = False,
    level: Annotated[float, option("--level", "X", "The intervals' coverage: 0.95.")] = 0.95,
    interval: Annotated[
        Interval,
        option("--interval", "prediction|confidence", "For a new row (default), or for the line."),
    ] = "prediction",
    prefix: Prefix = "",
    output: TableFile = "-",
    *,
    reading: Keywords,
) -> None:
    """Write the table with predictions, intervals, and a flag on each doubtful row.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt" --model cars.json
      unbend predict cars.json examples/mtcars.csv -o predicted.csv
    """
    unbend.load(model).predict(
        data,
        ahead=ahead,
        total=total,
        level=level,
        interval=interval,
        prefix=prefix,
        output=output,
        notify=tell,
        **reading,
    )
