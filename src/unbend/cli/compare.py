"""`unbend compare`."""

from pathlib import Path
from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.destinations import Use
from unbend.cli.shared import Data, Keywords, Output, Weights, Where, option


@shared.with_groups(
    folds=shared.fold_options, reading=shared.reading_options, output=shared.output_options
)
def command(
    data: Data,
    formulas: Annotated[
        list[str], typer.Argument(metavar="FORMULA FORMULA...", help="With one target, in quotes.")
    ],
    where: Where = None,
    weights: Weights = None,
    family: shared.FamilyName = "gaussian",
    link: shared.LinkName = None,
    table: Annotated[
        Path | None,
        option("--table", "FILE", "Write the coefficients side by side: .md, .tex or .xlsx."),
        Use.WRITE,
    ] = None,
    *,
    folds: Keywords,
    reading: Keywords,
    output: Output,
) -> None:
    """Rank formulas by held-out error: same rows, same folds, in the target's own units.

    \b
    Example:
      unbend compare examples/mtcars.csv "mpg ~ wt" "log(mpg) ~ log(wt)" "mpg ~ wt * hp"
    """
    result = unbend.compare(
        data,
        *formulas,
        where=where,
        weights=weights,
        family=family,
        link=link,
        table=table,
        **folds,
        **reading,
    )
    output.deliver(result)
