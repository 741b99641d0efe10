"""The inner cross-validation: each row's fitted value, had it or its fold been left out."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrmm

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.folds import Folds, Shuffled, group_folds, plan_folds
from unbend.passes.hashing import Keys, row_keys
from unbend.passes.source import MemorySource, Source
from unbend.search.problem import Problem
from unbend.search.shrinkage import Fit

_MOST_INNER_FOLDS = 10
_MOST_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True)
class Holdout:
    """With no `splits`, each row is left out alone."""

    splits: tuple[tuple[Ints, Ints], ...] = ()  # The rows tested, and all rows that may not train.
    groups: Keys | None = None

    def errors(
        self, columns: Floats, root_weights: Floats, residual: Floats, fit: Fit
    ) -> tuple[Floats, Floats]:
        """Held-out residuals, NaN where untested; and the leverage that a new such row would have.

        `columns` are those that `fit` uses, as rows, centred and weighed; they are overwritten.
        The penalties stay as they are, so removing rows is a closed form and needs no refit.
        """
        weights = root_weights**2
        whitened = (
            dtrmm(1.0, fit.root, columns.T, side=1, overwrite_b=True).T if len(columns) else columns
        )
        own = np.minimum(
            np.einsum("ij,ij->j", whitened, whitened) + weights * fit.base, _MOST_LEVERAGE
        )
        leverage = own / (1 - own) / weights
        if not self.splits:
            return residual / (1 - own), leverage
        whitened = np.vstack([whitened, root_weights * np.sqrt(fit.base)])
        errors = np.full(len(residual), np.nan)
        for tested, removed in self.splits:
            gone = whitened.take(removed, axis=1)
            rest = np.eye(len(whitened)) / _MOST_LEVERAGE - gone @ gone.T
            shift = np.linalg.solve(rest, gone @ (residual * root_weights)[removed])
            errors[tested] = residual[tested] + shift @ whitened[:, tested] / root_weights[tested]
        return errors, leverage

    def tested(self, rows: int) -> Mask:
        tested = np.full(rows, not self.splits)
        for members, _ in self.splits:
            tested[members] = True
        return tested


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
        with suppress(UnbendError):
            return plan_folds(source, replace(given, folds=count))
    elif problem.repeated:
        return group_folds(source, problem.repeated, count, given.seed + 1)
    return Shuffled(count, given.seed + 1)
