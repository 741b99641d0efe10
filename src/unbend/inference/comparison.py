"""Ranking written models by held-out error, with ties called ties."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import add
from typing import Literal

import numpy as np

from unbend.engine.losses import PairedLosses
from unbend.engine.observations import RowRule
from unbend.engine.request import Request
from unbend.engine.written import WrittenFit, fit_formula
from unbend.errors import UnbendError
from unbend.model.families import Tweedie
from unbend.record import Record
from unbend.tables.table import Table
from unbend.terms.formula import Formula


class Standing(Record):
    """A model's held-out RMSE, or loss, against the lowest, on the same rows, with 95% limits."""

    rank: int
    outcome: Literal["best", "tie", "worse", "failed"]
    ratio: float | None = None
    lower: float | None = None
    upper: float | None = None
    difference: float | None = None  # In the units of that score.


def fit_on_common_rows(
    formulas: Sequence[Formula], table: Table, request: Request
) -> list[WrittenFit]:
    first = fit_formula(formulas[0], table, request)
    if isinstance(chosen := first.spec.likelihood, Tweedie):  # Deviances compare at one power.
        request = replace(request, family=replace(request.family, power=chosen.power))
    fits = [first, *(fit_formula(formula, table, request) for formula in formulas[1:])]
    if all(fit.rows == table.source.rows for fit in fits):
        return fits
    frames = tuple(fit.observations.rule.frames[0] for fit in fits)
    rule = RowRule(frames, request.weights, request.cluster)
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


def standings(losses: PairedLosses) -> tuple[Standing, ...]:
    scores = np.nan_to_num(losses.scores, nan=math.inf, posinf=math.inf).tolist()
    # One model written in two ways differs only by rounding, and shares its rank.
    ranks = [1 + sum(other < own * (1 - 1e-9) for other in scores) for own in scores]
    best = ranks.index(1)

    def standing(model: int) -> Standing:
        if scores[model] == math.inf:
            return Standing(ranks[model], "failed")
        found = losses.ratio(model, best)
        outcome: Literal["best", "tie", "worse"]
        outcome = "best" if model == best else "tie" if found.tie else "worse"
        gap = scores[model] - scores[best]
        return Standing(ranks[model], outcome, found.ratio, found.lower, found.upper, gap)

    return tuple(map(standing, range(len(scores))))
