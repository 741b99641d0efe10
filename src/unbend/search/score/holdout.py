"""The inner cross-validation: each row's residual, had it or its fold been left out."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrmm

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.folds import Folds, Shuffled, group_folds, plan_folds
from unbend.passes.hashing import Keys, row_keys
from unbend.passes.source import MemorySource, Source
from unbend.search.inputs.problem import Problem
from unbend.search.score.gram import GramCache

Split = tuple[Ints, Ints]  # The rows tested, and all rows that may not train for them.
_MOST_INNER_FOLDS = 10
_MOST_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True)
class Holdout:
    """With no `splits`, each row is left out alone."""

    splits: tuple[Split, ...] = ()
    groups: Keys | None = None

    def residuals(
        self, gram: GramCache, places: Ints, root: Floats, left: Floats, rest: float = 0.0
    ) -> tuple[Floats, Floats]:
        """Held-out residuals, NaN where untested; and the leverage that a new such row would have.

        `left` is the residual as a column of `gram`, and `rest` the degrees of freedom of any
        columns besides `places`. The penalties stay as they are, so no refit is needed.
        """
        rows, shrinker, whitened = len(gram.weights), gram.shrinker, gram.columns(places)
        if len(places):
            whitened = dtrmm(1.0, root, whitened.T, side=1, overwrite_b=True).T
        whitened, intercept, residual = whitened[:, :rows], gram.intercept[:rows], left[:rows]
        own = np.einsum("ij,ij->j", whitened, whitened) + intercept**2 * (1 + rest)
        of_levels = 0.0 if shrinker is None else shrinker.leverage
        own = np.minimum(own + of_levels, _MOST_LEVERAGE)
        leverage = own / (1 - own) / gram.weights
        if not self.splits:
            return residual / (1 - own) / gram.root_weights, leverage
        whitened, errors = np.vstack([whitened, intercept]), np.full(rows, np.nan)
        for tested, removed in self.splits:
            gone = whitened.take(removed, axis=1)
            kept = np.eye(len(whitened)) / _MOST_LEVERAGE - gone @ gone.T
            moved = residual + np.linalg.solve(kept, gone @ residual[removed]) @ whitened
            moved /= gram.root_weights
            if shrinker is not None:
                partial = moved + shrinker.spread(left[rows:] / shrinker.by_level**0.5)
                weights = gram.weights.copy()
                weights[removed] = 0
                moved = partial - shrinker.reweighted(weights).split(partial[None])[0][0]
            errors[tested] = moved[tested]
        return errors, leverage


def plan_holdout(problem: Problem, sample: Block) -> Holdout:
    folds = inner_folds(problem, MemorySource(sample))
    if isinstance(folds, Shuffled):
        return Holdout()
    fold = folds.assign(sample)
    splits = [
        (np.flatnonzero(fold == k), np.flatnonzero(~np.isin(fold, folds.training(k))))
        for k in folds.tested
    ]
    usable = tuple(split for split in splits if len(split[0]) and len(split[1]) < len(sample))
    return Holdout(usable, row_keys(sample, folds.needs) if problem.options.folds.group else None)


def inner_folds(problem: Problem, source: Source) -> Folds:
    """They follow the outer scheme, unless only one group or one time is left to split."""
    given = problem.options.folds
    count = _MOST_INNER_FOLDS if given.folds == "loo" else min(given.folds, _MOST_INNER_FOLDS)
    if given.group or given.time:
        count, late = (count, None) if given.group else problem.settings.origins
        with suppress(UnbendError):
            return plan_folds(source, replace(given, folds=count), late)
    elif problem.repeated:
        return group_folds(source, problem.repeated, count, given.seed + 1)
    return Shuffled(count, given.seed + 1)
