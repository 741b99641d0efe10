"""`unbend compare`."""

from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.shared import Data, Keywords, Output, Weights


@shared.with_groups(
    folds=shared.fold_options, reading=shared.reading_options, output=shared.output_options
)
def command(
    data: Data,
    formulas: Annotated[
        list[str], typer.Argument(metavar="FORMULA FORMULA...", help="With one target, in quotes.")
    ],
    weights: Weights = None,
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
    output.deliver(unbend.compare(data, *formulas, weights=weights, **folds, **reading))
