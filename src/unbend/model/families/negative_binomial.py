"""Counts that vary more than Poisson's: the variance is mean + mean² / theta."""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln, zeta

from unbend.model.likelihood import FAMILIES, Derivatives, FamilyRules, Likelihood, OwnDerivatives
from unbend.passes.blocks import Floats, Ints

# Counts that vary no more than Poisson's have an infinite theta. Beyond this, digits are lost.
MOST_THETA = 1e6
_LEAST_THETA = 1e-6
_RULES = FAMILIES["poisson"]._replace(loss_name="log loss")


class NegativeBinomial(Likelihood, tag="negbin"):
    theta: float = 1.0

    names = ("negbin",)

    @property
    def rules(self) -> FamilyRules:
        return _RULES._replace(density=self._density)

    @property
    def parameters(self) -> Floats:
        return np.log([self.theta])

    def with_parameters(self, values: Floats) -> Self:
        return self.replace(theta=float(np.exp(values[0]).clip(_LEAST_THETA, MOST_THETA)))

    def variance(self, mean: Floats) -> Floats:
        return mean + mean * mean / self.theta

    def loss(self, y: Floats, mean: Floats) -> Floats:
        """The unit deviance at this theta."""
        return 2 * (self.held_out_loss(y, np.maximum(mean, 0)) - self.held_out_loss(y, y))

    def held_out_loss(self, y: Floats, mean: Floats) -> Floats:
        """Minus the log of each count's chance."""
        return self._surprise(y, mean, np.log1p(mean / self.theta), _by_count(y))

    def derivatives(self, y: Floats, eta: Floats, weights: Floats | None) -> Derivatives:
        """As in MASS::glm.nb, the expected curvature by theta and eta together is used: it is 0."""
        theta = self.theta
        mean = self.mean(eta)
        of_counts = _by_count(y)
        log_ratio = np.log1p(mean / theta)
        found = self.scoring(
            y, eta, mean, 2 * self._surprise(y, mean, log_ratio, of_counts), weights
        )
        if self.settled:
            return found
        total = mean + theta
        shortfall = (mean - y) / total
        first = of_counts(lambda k: digamma(k + theta) - digamma(theta)) - log_ratio + shortfall
        second = of_counts(lambda k: zeta(2, theta) - zeta(2, k + theta))
        second += (shortfall - mean / theta) / total
        prior = 1.0 if weights is None else weights
        gradients = (prior * theta * first)[None]
        curvature = theta**2 * np.sum(prior * second) - gradients.sum()
        own = OwnDerivatives(gradients, np.zeros_like(gradients), np.array([[curvature]]))
        return found._replace(own=own)

    def _surprise(self, y: Floats, mean: Floats, log_ratio: Floats, of_counts: "_Lookup") -> Floats:
        theta = self.theta
        ways = of_counts(lambda k: gammaln(k + theta) - gammaln(theta) - gammaln(k + 1))
        return (y + theta) * log_ratio - y * (np.log(mean + 1e-300) - math.log(theta)) - ways

    def _density(self, y: Floats, mean: Floats, weights: Floats, _: Floats, __: float) -> Floats:
        return -weights * self.held_out_loss(y, mean)


_Lookup = Callable[[Callable[[Floats], Floats]], Floats]


def _by_count(y: Floats) -> _Lookup:
    """Applies a slow function to each count that could occur, where those are fewer than rows."""
    whole = y.astype(np.intp)
    if (whole == y).all() and 0 <= whole.min(initial=0) <= whole.max(initial=0) < len(y):
        return partial(_looked_up, np.arange(whole.max() + 1.0), whole)
    return lambda function: function(y)


def _looked_up(counts: Floats, places: Ints, function: Callable[[Floats], Floats]) -> Floats:
    return function(counts).take(places)
