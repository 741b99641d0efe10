"""`unbend lm`."""

from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.shared import Data, Keywords, ModelFile, Output, Weights, Where, option
from unbend.options import ErrorKind


@shared.with_groups(
    penalty=shared.penalty_options,
    folds=shared.fold_options,
    effects=shared.effect_options,
    reading=shared.reading_options,
    output=shared.output_options,
)
def command(
    context: typer.Context,
    data: Data,
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help='As in R, in quotes: "y ~ x + log(z)".')
    ],
    where: Where = None,
    weights: Weights = None,
    family: shared.FamilyName = "gaussian",
    link: shared.LinkName = None,
    se: Annotated[
        ErrorKind | None,
        option("--se", "classical|hc0|hc1|hc2|hc3|hac", "The kind of standard errors: classical."),
    ] = None,
    cluster: Annotated[
        list[str] | None, option("--cluster", "COL", "Cluster the errors (hc1). Repeatable.")
    ] = None,
    lags: Annotated[
        int | None, option("--lags", "N", "For hac: how many rows apart errors may be linked.")
    ] = None,
    test: Annotated[
        list[str] | None, option("--test", '"a = b, c = 0"', "Test a hypothesis. Repeatable.")
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Build the MSE step by step.")] = False,
    anova: Annotated[bool, typer.Option("--anova", help="Sequential and type II ANOVA.")] = False,
    confint: Annotated[
        bool, typer.Option("--confint", help="Confidence intervals and standardized coefficients.")
    ] = False,
    level: Annotated[float, option("--level", "X", "Of confidence intervals: 0.95.")] = 0.95,
    model: ModelFile = None,
    *,
    penalty: Keywords,
    folds: Keywords,
    effects: Keywords,
    reading: Keywords,
    output: Output,
) -> None:
    """Fit exactly this model; print R's summary, then MSE, RMSE, effects and checks.

    \b
    Example:
      unbend lm examples/mtcars.csv "mpg ~ wt + log(hp)" --se hc3
    """
    origin = context.get_parameter_source("folds")
    if origin is None or origin.name == "DEFAULT":  # Only --folds itself asks for held-out error.
        del folds["folds"]
    result = unbend.lm(
        data,
        formula,
        where=where,
        weights=weights,
        family=family,
        link=link,
        se=se,
        cluster=cluster,
        lags=lags,
        test=test,
        level=level,
        steps=steps,
        anova=anova,
        confint=confint,
        **penalty,
        **folds,
        **effects,
        **reading,
    )
    output.deliver(result)
    if model is not None:
        result.save(model)
