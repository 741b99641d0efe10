"""`unbend explain`."""

from typing import Annotated

import unbend
from unbend.cli import shared
from unbend.cli.shared import Data, Keywords, option
from unbend.cli.streams import show, tell
from unbend.cli.tabular import Prefix, SavedModel, TableFile


@shared.with_groups(reading=shared.reading_options)
def command(
    model: SavedModel,
    data: Data,
    row: Annotated[
        int | None, option("--row", "N", "Print one row's account in words; the first is 1.")
    ] = None,
    prefix: Prefix = "",
    output: TableFile = "-",
    *,
    reading: Keywords,
) -> None:
    """Write the table with each prediction, a typical one, and each column's share of the gap.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt + hp" --model cars.json
      unbend explain cars.json examples/mtcars.csv --row 3
    """
    file = None if row is not None and output == "-" else output
    account = unbend.load(model).explain(
        data, row=row, prefix=prefix, output=file, notify=tell, **reading
    )
    if row is not None:
        show(account)
