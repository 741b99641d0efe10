"""Ranking written models by held-out error, with ties called ties; and testing nested ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import Literal

import msgspec
import numpy as np
from scipy.special import chdtrc

from unbend.engine.estimate import Estimate, estimate
from unbend.engine.losses import PairedLosses
from unbend.engine.observations import RowRule
from unbend.engine.request import Request
from unbend.engine.spec import LinearPredictor
from unbend.engine.written import WrittenFit, fit_formula
from unbend.errors import UnbendError
from unbend.inference.family_checks import OVERDISPERSED
from unbend.inference.hypotheses import JointTest, joint_test
from unbend.inference.likelihood_ratio import ratio_dispersion
from unbend.model.families import Tweedie
from unbend.model.likelihood import GAUSSIAN
from unbend.passes.derived import with_column
from unbend.record import Record
from unbend.tables.table import Table
from unbend.terms.expressions import Column
from unbend.terms.formula import Formula
from unbend.terms.learning import distinct

_PROBE = "\0probe"
_ROUNDING = 1e-11  # The share of a sum of squares that may be left of an exact fit.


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
    rule = RowRule(tuple(fit.observations.rule.frames[0] for fit in fits), request.weights)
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


class NestedTest(JointTest):
    """Models are numbered from 1, in the order given."""

    smaller: int
    larger: int
    overdispersion: float | None  # The larger's, where it is enough to make the test too bold.


def nested_tests(fits: Sequence[WrittenFit]) -> Iterator[NestedTest]:
    """Each model against the largest of those within it. All have the same rows and family."""
    rules = fits[0].spec.likelihood.rules
    by_size = sorted(range(len(fits)), key=lambda k: -fits[k].estimate.rank)
    for larger, fit in enumerate(fits):
        large = fit.estimate
        if rules.robust or fit.uncorrected or not (large.df_residual > 0 and large.dispersion > 0):
            continue
        smaller = next((k for k in by_size if _within(fits[k], fit)), None)
        if smaller is not None:
            small = fits[smaller].estimate
            test = joint_test(
                max(small.deviance - large.deviance, 0) / ratio_dispersion(fit),
                round(large.rank - small.rank),
                large.df_residual if rules.dispersed else np.inf,
            )
            yield NestedTest(
                **msgspec.structs.asdict(test),
                smaller=smaller + 1,
                larger=larger + 1,
                overdispersion=_overdispersion(large),
            )


def _overdispersion(found: Estimate) -> float | None:
    likelihood = found.spec.likelihood
    ratio = found.pearson / found.df_residual
    counts = likelihood.fixes_variance and not (likelihood.of_shares and found.spec.weights is None)
    clear = ratio >= OVERDISPERSED and chdtrc(found.df_residual, found.pearson) < 0.05
    return ratio if counts and clear else None


def _within(small: WrittenFit, large: WrittenFit) -> bool:
    """By the columns' values, not their names: x lies within poly(x, 2), and within factor(x)."""
    inner = small.spec
    outer = large.spec
    if (
        small.estimate.rank >= large.estimate.rank
        or (inner.response, inner.weights) != (outer.response, outer.weights)
        or small.estimate.deviance < large.estimate.deviance - 1e-6 * abs(large.estimate.deviance)
    ):
        return False
    size = small.estimate.moments.sd[-1]  # Any offset is in these units.
    probe = partial(_at_random(small.estimate, size).of, inner)
    names = distinct([outer.columns, inner.columns])
    spec = replace(outer, response=Column(_PROBE), likelihood=GAUSSIAN)
    found = estimate(spec, with_column(large.observations.source, _PROBE, probe, names))
    return bool(found.deviance <= _ROUNDING * found.moments.weight * size**2)


def _at_random(found: Estimate, size: float) -> LinearPredictor:
    """A mix of all the model's directions. What can fit it exactly can fit each of them."""
    random = np.random.default_rng(0)
    solution = found.solution
    slopes = np.zeros(len(solution.slopes))
    slopes[solution.kept] = solution.root @ random.uniform(1, 2, len(solution.kept))
    slopes *= size * found.moments.weight**0.5
    effects = tuple(random.normal(0, size, len(each)) for each in found.predictor.effects)
    intercept = size * found.spec.design.intercept - float(solution.centre @ slopes)
    return LinearPredictor(intercept, slopes, effects)
