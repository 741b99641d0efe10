"""A candidate with one thing changed: its penalty, or a transform."""

from collections.abc import Collection
from functools import partial

import numpy as np

from unbend.engine.estimate import Solve
from unbend.engine.parts import with_reference_levels
from unbend.errors import NotConverged
from unbend.passes.blocks import Floats
from unbend.search.candidate import Candidate
from unbend.search.inputs.numbers import Number, OptionalTransform
from unbend.search.penalties import held
from unbend.search.select import criterion
from unbend.solvers.tuning import lasso_by_gcv


def rival_penalties(ridge: Candidate, kept: Collection[str] = ()) -> dict[str, Candidate | None]:
    """No penalty, and the lasso. Where other columns determine some levels, neither is a rival:
    both would split the credit between them at will, and new levels would pay for that."""
    if ridge.sample.traits:
        return {}
    if (free := unpenalized(ridge)) is not None:
        least = ridge.settings.columns.least_units
        of_units = free.matrix.by_column([part.variables[0].width >= least for part in free.parts])
        if (free.solution.aliased & ~free.estimate.moments.constant[:-1])[of_units == 1].any():
            return {}
    return {"none": free, "lasso": lasso(ridge, kept)}


def unpenalized(ridge: Candidate) -> Candidate | None:
    return _solved_by(ridge, None)


def lasso(ridge: Candidate, kept: Collection[str] = ()) -> Candidate | None:
    """None if it would drop a predictor that the user named."""
    rules = ridge.settings.penalties
    solve = partial(lasso_by_gcv, ridge.scorer.rows, rules.lasso_df_cost, rules.path_length)
    if len(ridge.solution.slopes) <= 2 or (found := _solved_by(ridge, solve)) is None:
        return None
    dropped = (part for part, size in zip(found.parts, found.sizes, strict=True) if not size)
    return None if any(name in kept for part in dropped for name in part.columns) else found


def _solved_by(ridge: Candidate, solve: Solve | None) -> Candidate | None:
    """None where the target is separated, or nearly, and so has no such fit."""
    try:
        found = ridge.scorer.fit(with_reference_levels(ridge.parts), solve, ridge.transforms)
    except NotConverged:
        return None
    if not found.form.linked:
        return found
    dispersion = found.scorer.dispersion or found.solution.rss / len(found.fitted)
    variance = found.validation.leverage.max() * dispersion / found.scorer.likelihood.unit**2
    return found if variance < found.settings.penalties.separated_variance else None


def with_stronger_penalty(best: Candidate, factor: Floats | float, least_gain: float) -> Candidate:
    """Times `factor`, for as long as that wins. It ends, as a part that is gone gives no more."""
    while best.solution.kind == "ridge":
        rival = best.scorer.fit(best.parts, held(best.estimate, factor), best.transforms)
        if not beats(rival, best, least_gain):
            break
        best = rival
    return best


def beats(rival: Candidate, best: Candidate, least_gain: float) -> bool:
    """By more than so many rows' worth of loss."""
    return criterion(rival) + least_gain / rival.scorer.rows < criterion(best)


def with_transform(candidate: Candidate, number: Number, transform: OptionalTransform) -> Candidate:
    """With one column's transform changed, and all else as it is."""
    scorer = candidate.scorer
    parts = candidate.parts_with({number: transform})
    solve = candidate.solve
    if candidate.solution.kind == "ridge":
        # The penalty is on z-scores, so it follows the column's spread.
        sd = scorer.products.sd(scorer.sample.matrix(parts))
        ratios = np.nan_to_num(sd / scorer.products.sd(candidate.matrix), nan=1)
        solve = held(candidate.estimate, ratios**2)
    return scorer.draft(parts, solve, {**candidate.transforms, number: transform})


def without_idle_transforms(candidate: Candidate) -> Candidate:
    """A simple equation, less each transform that does not earn its place."""
    least_gain = candidate.settings.choice.least_gain
    before = None
    while candidate is not before:
        before = candidate
        for number in before.transformed:
            without = with_transform(candidate, number, None)
            candidate = candidate if beats(candidate, without, least_gain) else without
    return candidate
