"""A prediction as a typical one, plus a share for each column.

On the scale of the response, a term's share is its distance from its training average. In a
product, each factor gets what it adds while the others are at their averages, and what is left is
split evenly; for two factors these are Shapley's values, which don't depend on where 0 lies. All of
a row's shares are then stretched alike, so that they add up in the target's units.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.model.distributed import Distributed
from unbend.model.dual import slope_of
from unbend.model.model import Model, finite
from unbend.model.training import Averages, TrainingSummary
from unbend.passes.blocks import Block, Floats
from unbend.terms.design import Evaluated
from unbend.terms.variables import SeriesCurves

_ROUNDING = 8 * np.finfo(float).eps  # What a few operations lose, as a share of their numbers.


def training_of(model: Model, job: str) -> TrainingSummary:
    if model.training is None:
        raise UnbendError(
            f"This model was saved by unbend 0.1, and lacks the summary of its training rows that"
            f" {job} needs. Refit it, and save it again; it still predicts as it is."
        )
    return model.training


def typical_fitted(model: Model) -> float:
    """With each term at its training average."""
    averages = training_of(model, "explain").averages
    return model.intercept + sum(averages.terms) + averages.offset


def mean_name(model: Model) -> str:
    """The column of `predict` that is explained."""
    return model.outcome.mean_name if isinstance(model.outcome, Distributed) else "prediction"


def explain_block(model: Model, block: Block) -> dict[str, Floats]:
    """prediction, typical, and share_<column> for each predictor."""
    design = model.design
    averages = training_of(model, "explain").averages
    evaluated = design.evaluate(block)
    shares = {name: np.zeros(len(block)) for name in design.columns}
    fitted = np.full(len(block), model.intercept)

    def credit(columns: Sequence[str], part: Floats) -> None:
        for name in columns:
            shares[name] += part / len(columns)

    for k, part in term_contributions(model, evaluated):
        fitted += part
        rest = part - averages.terms[k]
        if len(design.terms[k].variables) > 1:
            for i, alone in _each_alone(model, averages, k, evaluated):
                credit(design.variables[i].columns, alone)
                rest -= alone
        # A series' trend and seasons are the time's doing.
        own = design.alone.get(k)
        credit(own.place.columns if isinstance(own, SeriesCurves) else design.columns_of(k), rest)
    if design.offset:
        fitted += (offset := design.offset.evaluate(block))
        credit(design.offset.columns, offset - averages.offset)
    mean = model.outcome.mean
    centre = np.array([typical_fitted(model)])
    typical = np.full(len(block), mean(centre))
    prediction = np.where(np.isfinite(fitted), finite(mean(fitted)), np.nan)
    rise = prediction - typical
    run = fitted - centre
    # Where the shares cancel, the secant is lost in rounding. So the tangent serves wherever it
    # adds up as well as rounding allows.
    tangent = slope_of(mean, centre)
    size = np.abs(centre) + sum(map(np.abs, shares.values()))
    rounding = _ROUNDING * (np.abs(typical) + np.abs(tangent) * size)
    stretch = np.where(np.abs(rise - tangent * run) <= rounding, tangent, rise / run)
    named = {f"share_{name}": share * stretch for name, share in shares.items()}
    return {mean_name(model): prediction, "typical": typical, **named}


def term_contributions(model: Model, evaluated: Evaluated) -> Iterator[tuple[int, Floats]]:
    """Of each term that has a coefficient, with its index."""
    slopes = model.slopes
    live = (k for k, span in enumerate(model.design.spans) if slopes[span.start : span.stop].any())
    return zip(live, model.design.contributions(evaluated, slopes), strict=True)


def _each_alone(
    model: Model, averages: Averages, k: int, evaluated: Evaluated
) -> Iterator[tuple[int, Floats]]:
    """What each factor of a product adds, while the others are at their averages."""
    product, places = model.design.only([k])
    slopes = model.slopes[places]
    usual: Any = {i: np.array(averages.factors[i]) for i in product.used}
    (base,) = product.contributions(usual, slopes)
    for i in usual:
        (alone,) = product.contributions(usual | {i: evaluated[i]}, slopes)
        yield i, alone - base
