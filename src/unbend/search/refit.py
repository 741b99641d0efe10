"""A candidate's terms fitted to every training row, and how that moves its errors on the sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.engine.estimate import Estimate, as_far_as_it_goes
from unbend.engine.penalized import estimate_penalized
from unbend.engine.spec import LinearPredictor, Spec
from unbend.passes.blocks import Floats
from unbend.passes.capacity import make_room
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.search.candidates.flexible import needed
from unbend.search.candidates.penalties import held_at
from unbend.search.learn import Learned
from unbend.search.parts import Part, assemble, with_reference_levels
from unbend.search.score.candidate import Candidate
from unbend.search.score.holdout import inner_folds
from unbend.search.score.scorer import Solver
from unbend.solvers.least_squares import Solution
from unbend.terms.expressions import Column

_TOLERANCE = 1e-6
_TOO_WIDE = "Leave some columns out with --drop."


@dataclass(frozen=True)
class Refit:
    parts: tuple[Part, ...]  # Those that are left.
    estimate: Estimate
    moved: bool  # Whether it differs from the candidate's own fit.


def unit_weight(learned: Learned, candidate: Candidate) -> float:
    """The weight that the search counted as 1."""
    return learned.training.unit_weight(learned.problem) * candidate.scorer.unit_weight


def refit(learned: Learned, smooth: Candidate) -> Refit:
    """The search's penalties stay, unless the user asked for one."""
    problem, training, scorer = learned.problem, learned.training, smooth.scorer
    penalty, unit, solution = problem.options.penalty, unit_weight(learned, smooth), smooth.solution
    if penalty.given and solution.kind != "none" and not smooth.screened:
        parts = tuple(with_reference_levels(smooth.parts))
        spec, source = _posed(learned, smooth, parts)
        wanted = replace(penalty, kind=penalty.kind or solution.kind)
        return Refit(
            parts, estimate_penalized(spec, source, wanted, inner_folds(problem, source)), True
        )
    parts = tuple(needed(smooth, problem.kept, training.sampled))
    spec, source = _posed(learned, smooth, parts)
    columns = np.isin(scorer.gram.places(smooth.parts), scorer.gram.places(parts))
    if solution.penalties is not None:
        solution = replace(solution, penalties=solution.penalties[columns])
    solver = held_at(solution, unit, penalty.l1_share(solution.kind))
    if smooth.blended:
        solver = partial(_with_slopes, solver, solution.slopes[columns])
    if training.sampled or spec.absorbed or (smooth.form.linked and solution.kind == "none"):
        start = partial(LinearPredictor(solution.intercept, solution.slopes[columns]).of, spec)
        return Refit(
            parts, as_far_as_it_goes(spec, source, _TOLERANCE, solver, start), training.sampled
        )
    # The sample is the whole table, so the search already has its cross-products.
    own = scorer.moments(parts)
    moments = Moments(own.rows, own.weight * unit, own.mean, own.scatter * unit)
    solution = solver(moments)
    return Refit(parts, Estimate(spec, solution, moments, None, solution.rss, solution.rss), False)


def _posed(learned: Learned, smooth: Candidate, parts: Sequence[Part]) -> tuple[Spec, Source]:
    problem, shrinker = learned.problem, smooth.scorer.gram.shrinker
    lookups, weights = learned.predictors.absorbed if shrinker else [], problem.options.weights
    penalties: Iterable[float] = ()
    if shrinker and not all(map(problem.unshrunk, lookups)):
        penalties = (shrinker.penalties * unit_weight(learned, smooth)).tolist()
    spec = Spec(
        assemble(parts, learned.predictors.offset),
        smooth.form.response,
        smooth.scorer.weighing(None if weights is None else Column(weights)),
        smooth.form.family,
        tuple(lookups),
        tuple(penalties),
    )
    return spec, make_room(learned.training.source, spec.design.width + 1, _TOO_WIDE)


def _with_slopes(solver: Solver, slopes: Floats, moments: Moments) -> Solution:
    found = solver(moments)
    return Solution.of(
        moments, slopes, found.kept, found.root, found.df, "ridge", None, found.penalties
    )


def level_variances(found: Estimate) -> list[Floats]:
    """For each absorbed category, by code: the variance of its effect over σ²."""
    penalties = found.spec.level_penalties or [1e-300] * len(found.spec.absorbed)
    pairs = zip(found.level_weights, penalties, strict=True)
    return [np.append(1 / (weights + penalty), [0, 0]) for weights, penalty in pairs]


def on_sample(
    learned: Learned, chosen: Candidate, smooth: Candidate, found: Refit
) -> tuple[Floats, Floats, Floats]:
    """The fitted and held-out linear predictors, and the leverage of a new such row."""
    training, scorer, estimate = learned.training, smooth.scorer, found.estimate
    unit, sample = unit_weight(learned, smooth), training.sample
    leverage, weights = smooth.leverage / unit, scorer.gram.weights * unit
    if not found.moved:
        return chosen.fitted, chosen.held_out, leverage
    moved = estimate.fitted(sample) - smooth.fitted
    # Leaving rows out one by one would flatter groups, times and screened columns.
    if scorer.rows.holdout.splits or smooth.screened:
        return chosen.fitted + moved, chosen.held_out, leverage
    if training.sampled:  # Among all the rows, each has less say than it had in the sample.
        leverage = np.full(len(sample), estimate.solution.rank * estimate.solution.base)
        for variable, variances in zip(estimate.lookups, level_variances(estimate), strict=True):
            own = variances[variable.codes(sample)]
            leverage += own / np.maximum(1 - own * weights, 1e-3)
    shift = (scorer.response - smooth.fitted - moved) * leverage * weights
    return (
        chosen.fitted + moved,
        chosen.held_out + (smooth.fitted - smooth.held_out) + moved - shift,
        leverage,
    )
