"""Choosing a penalty by cross-validation, from each fold's cross-products."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from unbend.errors import UnbendError
from unbend.options import PenaltyRule, Scaling
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds
from unbend.passes.moments import Moments, merge_all
from unbend.passes.source import Source
from unbend.solvers.least_squares import Solution
from unbend.solvers.paths import Path, Penalty, at_penalty, fit_path, lambda_grid

# The columns' scales without each tested fold, and under None on all rows. Where one is absent,
# the standard deviations are used, which the cross-products already hold.
Scales = Mapping[int | None, Floats]


@dataclass(frozen=True)
class Tuning:
    """Mean losses along a path: squared errors of the response, or a family's deviance."""

    path: Path  # Fitted to all rows.
    training_error: Floats
    held_out_error: Floats  # Pooled over the tested folds.
    standard_error: Floats  # Of `held_out_error`, from its spread between folds.
    fold_paths: Mapping[int, Path]  # Each fitted without that fold.

    @classmethod
    def of(
        cls,
        path: Path,
        training: Floats,
        paths: Mapping[int, Path],
        losses: Floats,
        weights: Floats,
    ) -> "Tuning":
        """`losses` has the totals of each tested fold at each λ, and `weights` their weights."""
        if not paths:
            raise UnbendError("The usable rows all fall in one fold, so no penalty can be tested.")
        errors = losses / weights[:, None]
        pooled = np.average(errors, axis=0, weights=weights)
        spread = np.average(((errors - pooled) / (pooled + 1e-300)) ** 2, axis=0, weights=weights)
        return cls(path, training, pooled, pooled * np.sqrt(spread / max(len(paths) - 1, 1)), paths)

    def choose(self, rule: PenaltyRule = "min") -> int:
        """The place on the path of the least error, or of the largest penalty within one SE."""
        best = int(np.argmin(self.held_out_error))
        if rule == "min":
            return best
        limit = self.held_out_error[best] + self.standard_error[best]
        return int(np.argmax(self.held_out_error <= limit))


def training_sets(parts: Sequence[Moments], folds: Folds) -> Iterator[tuple[int, Moments]]:
    """Each tested fold that has rows, with the moments of the rows that may train for it."""
    nothing = Moments(0, 0.0, parts[0].mean, parts[0].scatter)
    after = list(accumulate(reversed(parts[1:]), Moments.merge, initial=nothing))
    for fold, before in enumerate(accumulate(parts[:-1], Moments.merge, initial=nothing)):
        later = after.pop()
        if fold in folds.tested and parts[fold].rows:
            training = before.merge(later) if fold + 1 in folds.training(fold) else before
            if training.rows:
                yield fold, training


def tune(
    parts: Sequence[Moments],
    folds: Folds,
    penalty: Penalty,
    scales: Scales | None = None,
    lambdas: Floats | None = None,
) -> Tuning:
    """Cross-validate a path. `parts` are the folds' moments, with the response last."""
    whole = merge_all(parts)
    scales = scales or {}
    if lambdas is None:
        lambdas = lambda_grid(whole, penalty, scales.get(None))
    paths = {
        fold: fit_path(training, penalty, lambdas, scales.get(fold))
        for fold, training in training_sets(parts, folds)
    }
    weights = np.array([parts[fold].weight for fold in paths])
    losses = np.array([path.squared_error(parts[fold]) for fold, path in paths.items()])
    path = fit_path(whole, penalty, lambdas, scales.get(None))
    return Tuning.of(path, path.squared_error(whole) / whole.weight, paths, losses, weights)


def lasso_by_gcv(rows: float, df_cost: float, count: int, moments: Moments) -> Solution:
    """At the best of `count` penalties by generalized cross-validation, which needs no folds."""
    penalty = Penalty(1.0)
    path = fit_path(moments, penalty, lambda_grid(moments, penalty, count=count))
    free = np.maximum(rows - 1 - df_cost * np.count_nonzero(path.slopes, axis=1), 1e-9)
    best = int(np.argmin(path.squared_error(moments) / free**2))
    return at_penalty(moments, penalty, float(path.lambdas[best]), path.slopes[best])


def learn_scales(
    scaling: Scaling,
    source: Source,
    matrix: Callable[[Block], Floats],
    width: int,
    names: Sequence[str],
    folds: Folds | None = None,
) -> Scales:
    """Scales of the `width` columns that `matrix` builds from the table's columns `names`.

    Min-max takes one pass, and robust scaling the passes of one set of quantiles for each fold.
    """
    sets: dict[int | None, list[int]] = {None: list(range(folds.count if folds else 1))}
    if folds:
        sets |= {fold: folds.training(fold) for fold in folds.tested}
        names = list(dict.fromkeys([*names, *folds.needs]))
    if scaling == "zscore" or not width:
        return {}
    if scaling == "none":
        return dict.fromkeys(sets, np.ones(width))
    if scaling == "robust":
        return {key: _iqr(source, matrix, names, folds, members) for key, members in sets.items()}

    def extremes(block: Block) -> Floats:
        x = matrix(block)
        fold = folds.assign(block) if folds else np.zeros(len(block))
        parts = (x[fold == k] for k in sets[None])
        return np.array([[p.max(0, initial=-np.inf), -p.min(0, initial=np.inf)] for p in parts])

    ends = source.map_merge(extremes, lambda a, b: np.maximum(a, b), names)
    return {key: ends[members].max(axis=0).sum(axis=0) for key, members in sets.items()}


def _iqr(
    source: Source,
    matrix: Callable[[Block], Floats],
    names: Sequence[str],
    folds: Folds | None,
    members: list[int],
) -> Floats:
    from unbend.passes.quantiles import quantiles

    if folds:
        source = folds.rows_in(source, members)
    low, high = quantiles(source, matrix, [0.25, 0.75], names)
    return high - low
