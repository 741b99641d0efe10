"""`unbend fit`."""

from typing import Annotated

import typer

import unbend
from unbend.cli import shared
from unbend.cli.shared import Data, Keywords, ModelFile, Output, Weights, Where, option
from unbend.options import Shape


@shared.with_groups(
    penalty=shared.penalty_options,
    folds=shared.fold_options,
    effects=shared.effect_options,
    reading=shared.reading_options,
    output=shared.output_options,
)
def command(
    data: Data,
    target: Annotated[
        str,
        typer.Argument(metavar="TARGET", help="A column, or a formula that names the predictors."),
    ],
    shape: Annotated[
        Shape,
        option("--shape", "auto|linear|simple|flexible", "How far the equation may bend: auto."),
    ] = "auto",
    max_terms: Annotated[
        int | None, option("--max-terms", "N", "One equation of at most N terms.")
    ] = None,
    no_assess: Annotated[
        bool, typer.Option("--no-assess", help="Skip the outer cross-validation.")
    ] = False,
    keep: Annotated[
        list[str] | None, option("--keep", "COL", "Never leave out. Repeatable.")
    ] = None,
    drop: Annotated[list[str] | None, option("--drop", "COL", "Leave out. Repeatable.")] = None,
    where: Where = None,
    weights: Weights = None,
    family: Annotated[
        str | None, option("--family", "NAME", "Such as poisson; the search decides unless given.")
    ] = None,
    link: Annotated[
        str | None, option("--link", "NAME", "Such as log; the family's default unless given.")
    ] = None,
    positive: Annotated[
        str | None, option("--positive", "LEVEL", "Of a target's two values, the one to predict.")
    ] = None,
    keep_rows: Annotated[
        bool, typer.Option("--keep-rows", help="Keep rows whose target looks mistyped.")
    ] = False,
    model: ModelFile = None,
    *,
    penalty: Keywords,
    folds: Keywords,
    effects: Keywords,
    reading: Keywords,
    output: Output,
) -> None:
    """Decide on cleaning, scaling, transforms and a penalty; fit; explain.

    \b
    Example:
      unbend fit examples/concrete.csv compressive_strength --model concrete.json
    """
    result = unbend.fit(
        data,
        target,
        shape=shape,
        max_terms=max_terms,
        assess=not no_assess,
        keep=keep,
        drop=drop,
        where=where,
        weights=weights,
        family=family,
        link=link,
        positive=positive,
        keep_rows=keep_rows,
        **penalty,
        **folds,
        **effects,
        **reading,
    )
    output.deliver(result)
    if model is not None:
        result.save(model)
