"""Slopes of a yes/no model whose absorbed levels have few trials each.

Each level's effect is then fitted to noise, which inflates the slopes by about 1 / trials, and
doubles them in pairs (Neyman and Scott, 1948). A logit is conditioned on each level's total, which
is exact. Otherwise the leading bias is subtracted (Fernández-Val and Weidner, 2016).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from unbend.engine.absorb import fitted_by_levels
from unbend.engine.estimate import Estimate, estimate
from unbend.engine.newton import bend
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.sums import ScoringStep
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Ints, concatenate
from unbend.passes.memory import require_memory
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.solvers.conditional import conditional_logit
from unbend.solvers.least_squares import Solution, solve
from unbend.tables.wording import listed
from unbend.terms.variables import Lookup

# In trials for each absorbed effect. From the first the bias is about 5% or less; below the second,
# subtracting its leading term leaves too much.
_AMPLE = 20
_LEAST_TO_SUBTRACT = 3.5
# The other categories are indicators in a conditional logit, so they must be few, and not short.
_MOST_INDICATORS = 300
_LEAST_FOR_INDICATORS = 10
_MOST_BIAS = 0.6  # As a share of the slopes.
_ROUNDED_SHARE = 0.005
_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Conditioning:
    variable: Lookup
    chances: Callable[[Block], Floats]  # Of each row, given its level's total.


@dataclass(frozen=True)
class Unbiased:
    estimate: Estimate
    conditioning: Conditioning | None = None


def without_bias(found: Estimate, source: Source, with_cbind: bool) -> Unbiased | None:
    """None if there is none to speak of. `source` has no row that its level fits exactly."""
    spec = found.spec
    link = spec.likelihood.link.name
    if not (
        spec.absorbed and spec.likelihood.of_shares and link != "log" and len(found.solution.kept)
    ):
        return None
    assert found.absorption
    weight, shares, fractions = source.map_merge(partial(_count, spec), add, spec.columns)
    grouped = with_cbind or shares > 0
    counted = not (fractions or (grouped and spec.likelihood.rules.dispersed))
    # A share that varies less than its trials would is worth more of them.
    noise = 1.0 if counted else found.dispersion
    trials = np.float64(weight if grouped else found.rows) / noise
    effects = found.absorption.solver.rank
    if not trials < _AMPLE * effects:
        return None
    names = listed([variable.label for variable in spec.absorbed])
    cause = f"Few rows for each level of {names} would inflate the slopes"
    if not grouped and weight != found.rows:
        raise UnbendError(
            f"{cause}, and the cure depends on what the weights mean. If they count trials, write"
            " the response as cbind(w * y, w * (1 - y)). Either way, leave out --weights."
        )
    largest, *others = sorted(spec.absorbed, key=lambda variable: -len(variable.levels))
    indicators = effects - len(largest.levels)
    few = indicators <= min(_MOST_INDICATORS, trials / _LEAST_FOR_INDICATORS)
    if link == "logit" and counted and few:
        return _conditioned(found, source, largest, others if indicators else [])
    slopes = found.solution.slopes
    bias = noise * _bias(found, source)
    # Near separation the expansion fails, and its leading term comes out as large as the slopes.
    information = found.moments.scatter[:-1, :-1] / noise
    failed = bias @ information @ bias > _MOST_BIAS**2 * (slopes @ information @ slopes + 1)
    if failed or trials < _LEAST_TO_SUBTRACT * effects:
        way = f"absorb only {largest.label}" if link == "logit" else "use --link logit"
        way = f"{way}, which is exact; or " if counted else ""
        raise UnbendError(
            f"{cause}, by more than can be corrected in this model. Instead, {way}leave out"
            " --family, for a linear model of the chance."
        )
    return Unbiased(with_slopes(found, source, slopes - bias))


def _count(spec: Spec, block: Block) -> Floats:
    """The total weight; the rows between 0 and 1; and those that are no whole count of trials."""
    y = spec.response.evaluate(block)
    trials = spec.weights_or_ones(block)
    hits = y * trials
    whole = (trials % 1 == 0) & (np.abs(hits - hits.round()) <= _ROUNDED_SHARE * trials)
    return np.array([trials.sum(), np.count_nonzero(y % 1), np.count_nonzero(~whole)])


def with_slopes(found: Estimate, source: Source, slopes: Floats) -> Estimate:
    """The levels' effects are fitted anew, with the slopes held at these."""

    def held(moments: Moments) -> Solution:
        own = solve(moments)
        return Solution.of(moments, slopes, own.kept, own.root, found.solution.df)

    assert found.absorption
    change = slopes - found.solution.slopes
    effects = tuple(-table[:, :-1] @ change for table in found.absorption.tables)
    step = LinearPredictor(-float(found.solution.centre @ change), change, effects)
    refitted = estimate(found.spec, source, held, found.predictor.blend(1, step, 1), _TOLERANCE)
    return replace(refitted, iterations=found.iterations, pearson=found.pearson)


def _bias(found: Estimate, source: Source) -> Floats:
    """A level's effect errs with the variance that its leverage shows, and the link bends that."""
    assert found.absorption
    spec = found.spec
    link = spec.likelihood.link
    predictor = found.predictor
    tables = found.absorption.tables
    leverage = found.absorption.leverage
    centre = found.solution.centre

    def summarize(block: Block) -> Floats:
        weighed = ScoringStep(spec, predictor).weigh(block)
        within = (weighed.matrix - fitted_by_levels(tables, weighed.codes))[:, :-1] - centre
        eta = predictor.of(spec, block)
        return (leverage.of(weighed.codes) * bend(link, eta) * np.asarray(weighed.weights)) @ within

    kept = found.solution.kept
    root = found.solution.root
    bias = np.zeros(len(centre))
    bias[kept] = -root @ (source.map_merge(summarize, add, spec.columns)[kept] @ root) / 2
    return bias


def _conditioned(
    found: Estimate, source: Source, variable: Lookup, others: list[Lookup]
) -> Unbiased:
    """A level's rows may lie anywhere in the table, so all are held in memory."""
    spec = found.spec
    kept = found.solution.kept
    width = len(kept) + sum(len(each.levels) for each in others)
    advice = "Use fewer terms, or leave out --family."
    require_memory(64 * found.rows * (width + 3), "A conditional logit", advice)
    rows = concatenate(source.map_merge(lambda b: [b.select(spec.columns)], add, spec.columns))
    indicators = (each.codes(rows)[:, None] == np.arange(len(each.levels)) for each in others)
    trials = spec.weights_or_ones(rows)
    fit = conditional_logit(
        np.column_stack([spec.design.matrix(rows)[:, kept], *indicators]),
        spec.offset_of(rows) + np.zeros(len(rows)),
        (trials * spec.response.evaluate(rows)).round(),
        trials,
        variable.codes(rows),
    )
    slopes = np.zeros(spec.design.width)
    slopes[kept] = fit.slopes[: len(kept)]
    # Cholesky's factor of the reversed matrix is the upper triangular root, reversed.
    root = np.linalg.cholesky(fit.covariance[: len(kept), : len(kept)][::-1, ::-1])[::-1, ::-1]
    refitted = with_slopes(found, source, slopes)
    solution = replace(refitted.solution, root=root.astype(float))
    chances = partial(_by_position, rows.positions, fit.chances)
    # Single trials cannot vary more than their chances allow, so the dispersion is 1.
    refitted = replace(refitted, solution=solution, pearson=refitted.df_residual)
    return Unbiased(refitted, Conditioning(variable, chances))


def _by_position(positions: Ints, values: Floats, block: Block) -> Floats:
    return values[np.searchsorted(positions, block.positions)]
