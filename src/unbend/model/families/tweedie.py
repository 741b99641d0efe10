"""Amounts that may be exactly 0, as claims are: the variance grows as a power of the mean.

With a power between 1 and 2, an amount is the sum of a Poisson number of gamma parts.
"""

import numpy as np
from scipy.special import gammaincinv, gammaln, logsumexp

from unbend.model.likelihood import FAMILIES, FamilyRules, Likelihood
from unbend.passes.blocks import Floats

_AT_WHOLE_POWERS = {1.0: FAMILIES["quasipoisson"], 2.0: FAMILIES["gamma"]._replace(density=None)}
_TERMS = 25  # Of the density's series, around the largest.


class Tweedie(Likelihood, tag="tweedie"):
    power: float = 1.5

    names = ("tweedie",)

    @property
    def rules(self) -> FamilyRules:
        if whole := _AT_WHOLE_POWERS.get(self.power):
            return whole
        if self.power > 2:
            return _AT_WHOLE_POWERS[2]._replace(loss=self._loss, variance=self._variance)
        return _AT_WHOLE_POWERS[1]._replace(
            loss=self._loss,
            variance=self._variance,
            quantile=self._quantile,
            needs="amounts from 0 up",
        )

    def _variance(self, mean: Floats) -> Floats:
        return mean * mean ** (self.power - 1)

    def _loss(self, y: Floats, mean: Floats) -> Floats:
        below = 1 - self.power
        above = 2 - self.power
        saturated = y**above / (below * above)
        return 2 * (saturated + (mean / above - y / below) / mean**-below)

    def _quantile(self, share: float, mean: Floats, variance: Floats) -> Floats:
        """With the exact chance of 0, and a gamma distribution for the other amounts."""
        some = -np.expm1(-(mean**2) / variance / (2 - self.power))
        size = mean / some
        spread = (variance + mean**2) / some - size**2
        rank = np.maximum(share - 1 + some, 0) / some
        return gammaincinv(size**2 / spread, rank) * spread / size

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats) -> Floats:
        """For a power between 1 and 2, by the series of Dunn and Smyth (2005)."""
        above = 2 - self.power
        shape = above / (self.power - 1)  # Of one part.
        rate = mean**above / (dispersion * above)  # Of the parts.
        size = mean / (rate * shape)
        found = -rate - y / size
        some = y > 0
        likeliest = (y**above / (dispersion * above))[some, None]
        # Many terms lie on a smooth bell, so every few of them stand for the rest.
        stride = np.maximum(np.floor(np.sqrt(likeliest / (1 + shape))), 1)
        first = np.maximum(np.rint(likeliest) - stride * (_TERMS // 2), 1)
        parts = first + stride * np.arange(_TERMS)
        each = np.log(rate[some]) + shape * np.log(y[some] / size[some])
        terms = parts * each[:, None] - gammaln(parts + 1) - gammaln(parts * shape)
        found[some] += logsumexp(terms, axis=1) + np.log(stride[:, 0] / y[some])
        return found
