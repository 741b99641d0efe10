"""The held-out error of what was not chosen, measured on the search's sample and inner folds."""

from typing import get_args

import msgspec
import numpy as np

from unbend.inference.paired import Ratio
from unbend.options import Scaling
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments, fold_moments, merge_all
from unbend.passes.source import MemorySource
from unbend.search.holdout import inner_folds
from unbend.search.learn import Learned
from unbend.search.numbers import Number
from unbend.search.picks import bend_name
from unbend.search.regression import Regression
from unbend.search.trials import Trial
from unbend.solvers.least_squares import solve
from unbend.solvers.paths import Penalty, lambda_grid
from unbend.solvers.tuning import Tuning, learn_scales, training_sets, tune

_PATH_LENGTH = 40


class Alternative(msgspec.Struct, frozen=True):
    choice: str
    term: str | None
    rmse: float  # In the target's own units.
    against_chosen: Ratio
    chosen: bool
    skewness: float | None = None


class ScalingError(msgspec.Struct, frozen=True):
    """Held-out RMSE, in the target's own units."""

    scaling: Scaling
    without_penalty: float
    with_ridge: float


def for_column(learned: Learned, number: Number) -> tuple[Alternative, ...]:
    """Each transform of this column in the simple equation, with the others as they were chosen."""
    base = learned.choice.simples[learned.choice.chosen.goal.target]
    found = []
    for bend, skew in zip(number.bends, number.skews.tolist(), strict=True):
        same = bend == base.bends[number]
        trial = base if same else learned.search.simple(base.goal, base.bends | {number: bend})
        found.append(_beside(learned, trial, base, bend_name(bend), number.label(bend), skew))
    return tuple(found)


def for_target(learned: Learned) -> tuple[Alternative, ...]:
    trials = learned.choice.by_target
    base = trials[learned.choice.chosen.goal.target]
    return tuple(
        _beside(learned, trial, base, bend_name(target.bend), target.label, _skewness(target.z))
        for target, trial in trials.items()
    )


def for_penalty(learned: Learned) -> tuple[Alternative, ...]:
    """Of the simple equation; and the mean alone."""
    choice = learned.choice
    base = choice.mean if choice.chosen is choice.mean else choice.simple
    trials = [*choice.by_penalty.items(), ("mean", choice.mean)]
    return tuple(_beside(learned, trial, base, name, None) for name, trial in trials)


def _beside(
    learned: Learned,
    trial: Trial,
    base: Trial,
    name: str,
    term: str | None,
    skew: float | None = None,
) -> Alternative:
    judge = learned.search.judge
    return Alternative(
        name, term, judge.rmse(trial), judge.compare(trial, base), trial is base, skew
    )


def _skewness(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))


class Paths:
    """The simple equation's columns, cross-validated under any scaling and along any penalty."""

    def __init__(self, learned: Learned) -> None:
        self._judge, self._trial = learned.search.judge, learned.choice.simple
        parts = tuple(part.with_reference_level() for part in self._trial.parts)
        self._regression: Regression = learned.finisher.regression(self._trial, parts)
        sample = learned.training.sample
        self._source = MemorySource(sample)
        self._folds = inner_folds(learned.problem, self._source)
        self._fold = self._folds.assign(sample)
        self._matrix, weights = self._regression.matrix(sample)
        self._matrix[:, -1] = self._trial.goal.response
        self._parts = fold_moments(self._matrix, weights, self._fold, self._folds.count)

    @property
    def names(self) -> tuple[str, ...]:
        return self._regression.design.names

    def along(self, l1_share: float) -> Tuning:
        """On z-scores, and on the scale of the response."""
        return self._tune(Penalty(l1_share), {})

    def by_scaling(self) -> tuple[ScalingError, ...]:
        return tuple(map(self._scaled, get_args(Scaling))) if self.names else ()

    def _scaled(self, scaling: Scaling) -> ScalingError:
        design, folds = self._regression.design, self._folds
        scales = learn_scales(
            scaling, self._source, design.matrix, design.width, design.columns, folds
        )
        tuning = self._tune(Penalty(0.0), dict(scales))
        best, held_out = tuning.choose(), np.full((2, len(self._fold)), np.nan)
        for fold, moments in training_sets(self._parts, folds):
            by = np.append(scales.get(fold, moments.sd[:-1]), 1)
            by = np.where(by > 0, by, 1)
            scaled = Moments(
                moments.rows, moments.weight, moments.mean / by, moments.scatter / np.outer(by, by)
            )
            plain, path = solve(scaled), tuning.fold_paths[fold]
            rows = self._matrix[self._fold == fold]
            fitted = [
                plain.intercept + (rows / by)[:, :-1] @ plain.slopes,
                path.intercepts[best] + rows[:, :-1] @ path.slopes[best],
            ]
            held_out[:, self._fold == fold] = rows[:, -1] - np.array(fitted)
        return ScalingError(
            scaling, *(self._judge.rmse_of(self._trial, errors) for errors in held_out)
        )

    def _tune(self, penalty: Penalty, scales: dict[int | None, Floats]) -> Tuning:
        lambdas = lambda_grid(merge_all(self._parts), penalty, scales.get(None), _PATH_LENGTH)
        return tune(self._parts, self._folds, penalty, scales, lambdas)
