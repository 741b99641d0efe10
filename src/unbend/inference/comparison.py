"""Ranking written models by held-out error, with ties called ties."""

import math
from collections.abc import Sequence
from operator import add
from typing import Literal

import msgspec
import numpy as np

from unbend.errors import UnbendError
from unbend.inference.finding import listed, rounded
from unbend.inference.held_out import HeldOut
from unbend.inference.linear_fit import LinearFit, fit_formula
from unbend.inference.observations import RowRule
from unbend.inference.request import Request
from unbend.tables.table import Table
from unbend.terms.formula import Formula


class Standing(msgspec.Struct, frozen=True):
    """A model's held-out RMSE against the lowest, on the same rows, with a 95% interval."""

    rank: int
    outcome: Literal["best", "tie", "worse", "failed"]
    ratio: float | None = None
    lower: float | None = None
    upper: float | None = None
    difference: float | None = None  # In the target's units.


def fit_on_common_rows(
    formulas: Sequence[Formula], table: Table, request: Request
) -> list[LinearFit]:
    fits = [fit_formula(formula, table, request) for formula in formulas]
    if all(fit.rows == table.source.rows for fit in fits):
        return fits
    rule = RowRule(tuple(fit.observations.layout.frame for fit in fits), request.weights)
    common = table.source.map_merge(lambda block: int(rule.usable(block).sum()), add, rule.columns)
    if common < 2:
        raise UnbendError(
            f"{table.name} has too few rows that every formula can use ({common}). Leave out the "
            "emptiest column."
        )
    return [
        fit if fit.rows == common else fit_formula(fit.formula, table, request, rule.frames)
        for fit in fits
    ]


def standings(held_out: HeldOut) -> tuple[Standing, ...]:
    rmse = [math.inf if cv.rmse is None else cv.rmse for cv in held_out.by_model]
    # One model written in two ways differs only by rounding, and shares its rank.
    ranks = [1 + sum(other < own * (1 - 1e-9) for other in rmse) for own in rmse]
    best = ranks.index(1)

    def standing(model: int) -> Standing:
        if rmse[model] == math.inf:
            return Standing(ranks[model], "failed")
        found = held_out.errors.ratio(model, best)
        outcome: Literal["best", "tie", "worse"]
        outcome = "best" if model == best else "tie" if found.tie else "worse"
        gap = rmse[model] - rmse[best]
        return Standing(ranks[model], outcome, found.ratio, found.lower, found.upper, gap)

    return tuple(map(standing, range(len(rmse))))


def verdict(fits: Sequence[LinearFit], found: Sequence[Standing]) -> str:
    """Models are numbered from 1, in the order given."""
    leaders = [k for k, standing in enumerate(found) if standing.outcome in ("best", "tie")]
    if not leaders:
        return "No model could predict every held-out row, so none can be ranked."
    if len(leaders) == 1:
        ratios = [s.ratio for s in found if s.outcome == "worse" and s.ratio is not None]
        if not ratios:
            return f"Only model {leaders[0] + 1} could predict every held-out row."
        lower = rounded(100 * (1 - 1 / min(ratios)), 2)
        return (
            f"Model {leaders[0] + 1} is best: its held-out error is {lower}% lower than the next."
        )
    tie = f"Models {listed([str(k + 1) for k in leaders])} tie"
    if all(found[k].ratio == 1 for k in leaders):
        return f"{tie}: their held-out errors are the same."
    sizes = [fits[k].rank for k in leaders]
    sentence = f"{tie}: the difference in held-out error is within noise."
    if sizes.count(min(sizes)) == 1:
        sentence += f" Model {leaders[int(np.argmin(sizes))] + 1} is the simplest of them."
    return sentence
