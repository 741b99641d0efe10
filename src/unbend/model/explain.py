"""A prediction as a typical one, plus a share for each column.

On the scale of the response, a term's share is its distance from its training average. In a
product, each factor gets what it adds while the others are at their averages, and what is left is
split evenly; for two factors these are Shapley's values, which don't depend on where 0 lies. All of
a row's shares are then stretched alike, so that they add up in the target's units.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.model.model import Model, finite
from unbend.model.training import Averages, TrainingSummary
from unbend.passes.blocks import Block, Floats
from unbend.terms.design import Design, Evaluated


def training_of(model: Model, job: str) -> TrainingSummary:
    if model.training is None:
        raise UnbendError(
            f"This model was saved by unbend 0.1, and lacks the summary of its training rows that"
            f" {job} needs. Refit it, and save it again; it still predicts as it is."
        )
    return model.training


def averages_of(model: Model, sample: Block) -> Averages:
    design, evaluated = model.design, model.design.evaluate(sample)
    terms = np.zeros(len(design.terms))
    for k, part in term_contributions(model, evaluated):
        terms[k] = _mean(part)
    factors = {i: tuple(map(_mean, evaluated[i])) for i in design.crossed}
    offset = _mean(design.offset.evaluate(sample)) if design.offset else 0.0
    return Averages(tuple(terms.tolist()), offset, factors)


def explain_block(model: Model, averages: Averages, block: Block) -> dict[str, Floats]:
    """prediction, typical, and share_<column> for each predictor."""
    with np.errstate(all="ignore"):
        prediction, typical, shares = column_shares(model, averages, block)
    named = {f"share_{name}": share for name, share in shares.items()}
    return {"prediction": prediction, "typical": np.full(len(block), typical), **named}


def column_shares(
    model: Model, averages: Averages, block: Block
) -> tuple[Floats, float, dict[str, Floats]]:
    """The prediction, the typical one, and the shares that lead from that to it."""
    design, mean, evaluated = model.design, model.outcome.mean, model.design.evaluate(block)
    shares = {name: np.zeros(len(block)) for name in design.columns}
    fitted = np.full(len(block), model.intercept)

    def credit(columns: Sequence[str], part: Floats) -> None:
        for name in columns:
            shares[name] += part / len(columns)

    for k, part in term_contributions(model, evaluated):
        fitted += part
        rest, members = part - averages.terms[k], design.terms[k].variables
        if len(members) > 1:
            for i, alone in _each_alone(model, averages, k, evaluated):
                credit(design.variables[i].columns, alone)
                rest -= alone
        credit(design.columns_of(k), rest)
    if design.offset:
        fitted += (offset := design.offset.evaluate(block))
        credit(design.offset.columns, offset - averages.offset)
    centre = model.intercept + sum(averages.terms) + averages.offset
    fitted, typical = finite(fitted), float(mean(np.array([centre]))[0])
    prediction = np.where(np.isnan(fitted), np.nan, finite(mean(fitted)))
    # Where the shares cancel, the secant becomes a tangent.
    near = np.abs(fitted - centre) <= _step(centre)
    stretch = (prediction - typical) / (fitted - centre)
    stretch[near] = slope_of(mean, np.array([centre]))[0]
    return prediction, typical, {name: share * stretch for name, share in shares.items()}


def slope_of(function: Callable[[Floats], Floats], fitted: Floats) -> Floats:
    """Of an outcome's mean or median, against the fitted value."""
    step = _step(fitted)
    above, below = fitted + step, fitted - step
    return (function(above) - function(below)) / (above - below)


def _step(fitted: Any) -> Any:
    return 1e-6 * np.where(fitted == 0, 1, np.abs(fitted)) + 1e-10


def term_contributions(model: Model, evaluated: Evaluated) -> Iterator[tuple[int, Floats]]:
    """Of each term that has a coefficient, with its index."""
    spans, slopes = model.design.spans, model.slopes
    live = (k for k, span in enumerate(spans) if slopes[span.start : span.stop].any())
    return zip(live, model.design.contributions(evaluated, slopes), strict=True)


def _each_alone(
    model: Model, averages: Averages, k: int, evaluated: Evaluated
) -> Iterator[tuple[int, Floats]]:
    """What each factor of a product adds, while the others are at their averages."""
    term, span = model.design.terms[k], model.design.spans[k]
    product, slopes = Design(False, model.design.variables, (term,)), model.slopes[span]
    usual: Any = {i: np.array(averages.factors[i]) for i in term.variables}
    base = reduce(np.add, product.contributions(usual, slopes))
    for i in term.variables:
        yield i, reduce(np.add, product.contributions(usual | {i: evaluated[i]}, slopes)) - base


def _mean(values: Floats) -> float:
    known = np.isfinite(values)
    return float(values.sum(where=known) / max(known.sum(), 1))
