"""A quantile of the target, by the pinball loss. The "mean" is that quantile.

Reweighting needs a curvature, so the loss's corner is rounded over `scale`, as by Fasiolo and
others (2021). Every row has the same expected curvature, so a search goes as it does for least
squares. `engine/quantile.py` takes the rounding's bias out again.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from unbend.model.families.distribution import Distribution
from unbend.model.likelihood import FAMILIES, Derivatives, FamilyRules
from unbend.passes.blocks import Floats

_RULES = FAMILIES["gaussian"]._replace(loss_name="pinball loss")
_STALE = 1.15  # The factor by which the scale or the flatness may be off, so that fits settle.
_FLATTEST = 4.0  # Where errors are smaller than most, a longer step would overshoot.
_LEAST_SHRINKAGE = 1e-3  # Of the scale. Where most rows tie, it would fall for ever.


def pinball(share: float, actual: Floats, predicted: Floats) -> Floats:
    miss = actual - predicted
    return miss * (share - (miss < 0))


class Quantile(Distribution, tag="quantile"):
    share: float = 0.5  # Of the rows, that should lie below the prediction.
    smoothing: float = 0.4  # The scale, in standard deviations of the errors.
    least_scale: float = 0.0
    flatness: float = 1.0  # The most curvature that the rounding allows, over the rows' own.
    sparsity: float | None = None  # One over the errors' density at the quantile, once fitted.

    names = ("quantile",)
    rough_curvature = True
    least_tolerance = 1e-5  # Far within what the rounding moves.

    @property
    def rules(self) -> FamilyRules:
        return _RULES

    @property
    def unit(self) -> float:
        return np.inf

    @property
    def dispersion(self) -> float:
        """The variance of a working residual, once the sparsity is measured."""
        return self.share * (1 - self.share) * (self.sparsity or np.nan) ** 2

    def updated(self, residual_size: Callable[[float], float]) -> Self:
        if self.settled:
            return self
        # The median size of normal errors about this quantile is near this, in their sd.
        typical = np.hypot(ndtri(0.75), 0.9 * ndtri(self.share))
        size = residual_size(0.5) or residual_size(0.999) or 1e-150
        scale = max(float(self.smoothing * size / typical), self.least_scale)
        if self.scale is None:
            return self.replace(scale=scale, least_scale=_LEAST_SHRINKAGE * scale)
        return self.replace(scale=scale) if scale * _STALE < self.scale else self

    def measured(self, y: Floats, eta: Floats, weights: Floats) -> Self:
        """With too much curvature, a term's gain by chance would pass for a real one."""
        assert self.scale is not None
        below = expit((eta - y) / self.scale)
        curvature = np.average(below * (1 - below), weights=weights)
        flatness = 1 / max(curvature / (self.share * (1 - self.share)), 1 / _FLATTEST)
        return self.replace(flatness=float(flatness)) if flatness > _STALE * self.flatness else self

    def eta_at(self, share: float, eta: Floats, variance: Floats) -> Floats:
        """The model tells of no other quantile, so this is a limit on its own estimate."""
        return eta + ndtri(share) * np.sqrt(variance)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        return pinball(self.share, y, mean)

    @property
    def _sparsity(self) -> float:
        assert self.scale is not None
        return self.sparsity or self.flatness * self.scale / (self.share * (1 - self.share))

    def residual(self, miss: Floats) -> Floats:
        """The working one: the loss's slope times the sparsity, in the response's units."""
        assert self.scale is not None
        return self._sparsity * (self.share - expit(-miss / self.scale))

    def derivatives(self, y: Floats, eta: Floats, weights: Floats | None) -> Derivatives:
        prior = np.ones(len(y)) if weights is None else weights
        miss = y - eta
        if self.scale is None:  # The first step is least squares.
            return Derivatives(prior * miss, prior, float(prior @ miss**2))
        rounding = self.scale * np.log1p(np.exp(-np.abs(miss) / self.scale))
        deviance = 2 * self._sparsity * prior @ (self.loss(y, eta) + rounding)
        return Derivatives(prior * self.residual(miss), prior, float(deviance))
