"""The winner's terms fitted to every training row, and how that moves its errors on the sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.engine.estimate import Estimate, Point, Separated, Solve, as_far_as_it_goes
from unbend.engine.parts import Part, with_reference_levels
from unbend.engine.penalized import estimate_penalized
from unbend.engine.spec import Spec
from unbend.passes.blocks import Floats
from unbend.passes.capacity import make_room
from unbend.passes.source import Source
from unbend.search.candidate import Candidate
from unbend.search.forecast.condense import condensed
from unbend.search.penalties import held
from unbend.search.procedure import Selected
from unbend.search.propose.flexible import needed
from unbend.search.sample import inner_folds


@dataclass(frozen=True)
class Refit:
    parts: tuple[Part, ...]  # Those that are left.
    estimate: Estimate  # Any tables of cells are in its offset.
    solve: Solve | None  # Its penalty; None where cross-validation has set one that was asked for.


def refit(selected: Selected, chosen: Candidate, tolerance: float) -> Refit:
    """The search's penalties stay, unless the user asked for one."""
    problem = selected.problem
    training = selected.training
    asked = problem.options.penalty
    kind = chosen.solution.kind
    if asked.given and kind != "none" and not chosen.screened:
        parts = with_reference_levels(chosen.parts)
        spec, source = _posed(selected, chosen, parts)
        wanted = replace(asked, kind=asked.kind or kind)
        try:
            found = estimate_penalized(spec, source, wanted, inner_folds(problem, source))
        except Separated as error:  # By what has no penalty. The fitted values have settled.
            found = error.last
        return Refit(tuple(parts), found, None)

    compact = condensed(chosen)
    parts = needed(compact, training.sampled)
    spec, source = _posed(selected, chosen, parts)
    remaining = set(parts)
    columns = compact.matrix.by_column([part in remaining for part in compact.parts]).astype(bool)
    solve = held(compact.estimate, columns=columns, l1_share=asked.l1_share(kind))
    start: Point = replace(compact.estimate.predictor, slopes=compact.solution.slopes[columns])
    if training.sampled and spec.absorbed:
        start = partial(compact.estimate.predictor.of, compact.estimate.spec)
        if spec.fixed_effects:  # Unshrunk, the sample's effects can be wild on the other rows.
            start = None
    # The cache has only the sample, no fixed effects, and not the exact curvature that errors need.
    streamed = training.sampled or spec.fixed_effects or (chosen.form.linked and kind == "none")
    gram = replace(chosen.scorer.gram(parts), offset=spec.offset_of(training.sample))
    found = as_far_as_it_goes(spec, source if streamed else gram, tolerance, solve, start)
    return Refit(tuple(parts), found, solve)


def _posed(selected: Selected, chosen: Candidate, parts: Sequence[Part]) -> tuple[Spec, Source]:
    spec = replace(chosen.scorer.spec(parts), known=chosen.tables)
    if spec.absorbed:  # The sample may lack some levels.
        spec = replace(spec, absorbed=tuple(selected.predictors.absorbed))
    if all(map(selected.problem.unshrunk, spec.absorbed)):
        spec = replace(spec, level_penalties=())
    advice = "Leave some columns out with --drop."
    return spec, make_room(selected.training.source, spec.design.width + 1, advice)


def level_variances(found: Estimate) -> list[Floats]:
    """For each absorbed category, by code: the variance of its effect over σ²."""
    penalties = found.spec.level_penalties or [1e-300] * len(found.spec.absorbed)
    pairs = zip(found.level_weights, penalties, strict=True)
    return [np.append(1 / (weights + penalty), [0, 0]) for weights, penalty in pairs]


def on_sample(selected: Selected, chosen: Candidate, found: Refit) -> tuple[Floats, Floats, Floats]:
    """The fitted and held-out linear predictors, and the leverage of a new such row."""
    training = selected.training
    estimate = found.estimate
    validation = chosen.validation
    if found.solve and not training.sampled:
        return chosen.fitted, chosen.held_out, validation.leverage
    fitted = estimate.fitted(training.sample)
    # Leaving rows out one by one would understate the errors of groups, times and screened columns.
    if validation.splits.folds or chosen.screened:
        return fitted, chosen.held_out, validation.leverage
    weights = chosen.scorer.weights
    leverage = validation.leverage
    if training.sampled:  # Among all the rows, each has less say than it had in the sample.
        leverage = np.full(len(fitted), estimate.solution.rank * estimate.solution.base)
        for variable, variances in zip(estimate.lookups, level_variances(estimate), strict=True):
            own = variances[variable.codes(training.sample)]
            leverage += own / np.maximum(1 - own * weights, 1e-3)
    # The smooth terms' held-out error is worked out anew, and what the cells add to it stays.
    by_cells = (chosen.held_out - chosen.fitted) - (validation.predictions[0] - validation.fitted)
    return (
        fitted,
        fitted + by_cells - (chosen.scorer.response - fitted) * leverage * weights,
        leverage,
    )
