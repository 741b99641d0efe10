"""Ordered levels, by proportional odds. The response numbers them from 0.

A row is at or below level j with the chance 1 / (1 + exp(eta - cut j)). The last cut is fixed at 0,
so that eta is the log-odds of the top level, and the "mean" is that level's chance.
"""

from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import expit, logit

from unbend.model.families.distribution import LEAST_CHANCE, Distribution
from unbend.model.likelihood import FAMILIES, Derivatives, FamilyRules, OwnDerivatives
from unbend.passes.blocks import Floats, Ints

_RULES = FAMILIES["gaussian"]._replace(
    loss_name="log loss", dispersed=False, at_end="only the top level, or only the lowest"
)
_GAPS = 1e-7, 60.0  # Between two cuts.
_LOGISTIC_VARIANCE = np.pi**2 / 3


class Ordinal(Distribution, tag="ordinal"):
    levels: tuple[str, ...] = ()  # The lowest first.
    cuts: tuple[float, ...] = ()  # One fewer than the levels.

    names = ("ordinal",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cuts and len(self.cuts) != len(self.levels) - 1:
            raise ValueError("an ordinal model needs a cut between each two levels")

    @property
    def rules(self) -> FamilyRules:
        return _RULES

    @property
    def parameters(self) -> Floats:
        return np.array(self.cuts[:-1])

    def with_parameters(self, values: Floats) -> Self:
        gaps = np.diff(values, append=0).clip(*_GAPS)
        return self.replace(cuts=(*(-np.cumsum(gaps[::-1])[::-1]).tolist(), 0.0))

    @property
    def ready(self) -> bool:
        return bool(self.cuts)

    def guessed(self, y: Floats, weights: Floats) -> Self:
        sizes = np.bincount(y.astype(int), weights, len(self.levels)) + weights.mean() / 2
        cuts = logit(np.cumsum(sizes)[:-1] / sizes.sum())
        return self.with_parameters(cuts[:-1] - cuts[-1])

    def eta_near(self, y: Floats) -> Floats:
        ends = np.array([self.cuts[0] - 2, *self.cuts, 2])
        return np.interp(y, np.arange(len(self.levels)), (ends[:-1] + ends[1:]) / 2)

    def start(self, y: Floats, weights: Floats | float = 1.0) -> Floats:
        return self.eta_near(y)

    def mean(self, eta: Floats) -> Floats:
        # Far below the top level the lower cuts still matter, so eta is held there only for range.
        return 1 / (1 + np.exp(-np.clip(eta, -700.0, 30.0)))

    def chances(self, eta: Floats) -> list[Floats]:
        """Of each level. Runs on symbols too."""
        above = [self.mean(eta - cut) for cut in self.cuts]
        return [1 - above[0], *(more - fewer for more, fewer in pairwise(above)), above[-1]]

    def median_level(self, eta: Floats) -> Ints:
        return np.searchsorted(self.cuts, eta, side="right")

    def eta_at(self, share: float, eta: Floats, variance: Floats) -> Floats:
        return eta + logit(share) * np.sqrt(1 + variance / _LOGISTIC_VARIANCE)

    def _sides(self, level: Ints, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The chances of this level or a lower one, of it or a higher one, and of the level."""
        ends = np.array([-np.inf, *self.cuts, np.inf])
        at_most = expit(ends[1:].take(level) - eta)
        at_least = expit(eta - ends.take(level))
        return at_most, at_least, at_most * at_least * -np.expm1(-np.diff(ends)).take(level)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        return 2 * self.held_out_loss(y, mean)

    def held_out_loss(self, y: Floats, mean: Floats) -> Floats:
        return -np.log(np.maximum(self._sides(y.astype(np.intp), logit(mean))[2], LEAST_CHANCE))

    def derivatives(self, y: Floats, eta: Floats, weights: Floats | None) -> Derivatives:
        level = y.astype(np.intp)
        weights = np.ones(len(y)) if weights is None else weights
        at_most, at_least, chance = self._sides(level, eta)
        above = weights * (1 - at_most)
        below = weights * (1 - at_least)
        upper_density = above * at_most
        lower_density = below * at_least
        curvature = np.maximum(upper_density + lower_density, 1e-13 * weights)

        # By each cut, with the two infinite ones: a row's level lies between two neighbours.
        count = len(self.levels)
        closeness = 1 / np.expm1(np.diff([-np.inf, *self.cuts, np.inf]))
        pushed = weights * closeness.take(level)
        lower = level * len(y) + np.arange(len(y))
        upper = lower + len(y)
        gradients, cross = np.zeros((2, count + 1, len(y)))
        gradients.ravel()[upper] = above + pushed
        gradients.ravel()[lower] = -below - pushed
        cross.ravel()[upper] = -upper_density
        cross.ravel()[lower] = -lower_density
        gaps = np.diff(np.eye(count + 1), axis=0)
        # The prior is part of a row between each two cuts, which keeps their gap finite and open.
        spare = self.prior * weights.sum() / count
        sizes = np.bincount(level, weights, count) + spare
        sizes += 1e-9 * weights.sum()  # So that the cuts around an absent level stay together.
        stiffness = sizes * closeness * (1 + closeness)
        by_cuts = gaps.T * stiffness @ gaps - np.diag(cross.sum(axis=1))
        free = slice(1, count - 1)
        deviance = -2 * float(weights @ np.log(chance))
        if spare:
            inner = np.diff(self.cuts)
            deviance += 2 * spare * float(np.sum(inner - np.log(-np.expm1(-inner))))
            gradients += np.outer((closeness - 1)[1:-1] @ gaps[1:-1], weights * self.prior / count)
        own = OwnDerivatives(gradients[free], cross[free], by_cuts[free, free])
        return Derivatives(below - above, curvature, deviance, own if count > 2 else None)
