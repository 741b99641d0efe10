"""Times to an event, some of them cut off: the accelerated failure time model, and Tobit's.

The link of the time is eta plus `scale` times an error, which is extreme-value for Weibull and
otherwise normal. `y` has the times, and then each row's side: 0 where the time is exact, 1 where
the event came later, and -1 where it came earlier. The "mean" is the median time.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from unbend.model.families.distribution import LEAST_CHANCE, Distribution
from unbend.model.likelihood import FAMILIES, Derivatives, FamilyRules, OwnDerivatives
from unbend.passes.blocks import Floats

_NORMAL = FAMILIES["gaussian"]._replace(
    loss_name="log loss", dispersed=False, at_end="no event, only values that are cut off"
)
_OF_LOGS = _NORMAL._replace(allows=lambda time: time > 0, needs="times above 0")
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_EXTREME_VARIANCE = math.pi**2 / 6
_WINDOW = 0.2  # In standard deviations of the linked times.
_LEAST_SCALE = 1e-6  # In windows. An exact fit would have none.
_PRIOR_ERROR = 2.5  # In windows: the prior is an event with an error of this size.
_MOST_LOSS = -math.log(LEAST_CHANCE)


class _ByError(NamedTuple):
    """Each row's log-likelihood, with its slope and its curvature by the standardized error."""

    value: Floats
    slope: Floats
    curvature: Floats


def _normal(z: Floats, side: Floats) -> _ByError:
    found = _ByError(-z * z / 2 - _LOG_ROOT_2PI, -z, np.ones(len(z)))
    rows = np.flatnonzero(side)
    beyond = z[rows] * side[rows]
    tail = log_ndtr(-beyond)
    hazard = np.exp(found.value[rows] - tail)
    found.value[rows] = tail
    found.slope[rows] = -side[rows] * hazard
    found.curvature[rows] = hazard * (hazard - beyond)
    return found


def _extreme_value(z: Floats, side: Floats) -> _ByError:
    hazard = np.exp(z)  # The cumulative one.
    exact = side == 0
    found = _ByError(exact * z - hazard, exact - hazard, hazard)
    rows = np.flatnonzero(side < 0)
    early = hazard[rows]
    ratio = early / np.expm1(early)
    found.value[rows] = np.log(-np.expm1(-early))
    found.slope[rows] = ratio
    found.curvature[rows] = ratio * (ratio + early - 1)
    return found


class Censored(Distribution, tag="censored"):
    # A density depends on the time's unit. Times this width, on the link's scale, it is a chance.
    window: float = 1.0
    # In a search eta is the link of the median, and not R's linear predictor.
    searched: bool = False

    names = ("weibull", "lognormal", "gaussian")

    @property
    def rules(self) -> FamilyRules:
        return _NORMAL if self.name == "gaussian" else _OF_LOGS

    @property
    def unit(self) -> float:
        return self.scale or 1.0

    @property
    def parameters(self) -> Floats:
        return np.log([self.unit])

    def with_parameters(self, values: Floats) -> Self:
        return self.replace(scale=max(float(np.exp(values[0])), _LEAST_SCALE * self.window))

    @property
    def ready(self) -> bool:
        return self.scale is not None

    def restarted(self) -> Self:
        return self.replace(scale=None)

    def guessed(self, y: Floats, weights: Floats) -> Self:
        spread = float(self.link.apply(y[0]).std()) or 1.0
        return self.replace(scale=spread, window=_WINDOW * spread)

    def _error_at(self, share: float) -> float:
        return math.log(-math.log1p(-share)) if self.name == "weibull" else float(ndtri(share))

    @property
    def _origin(self) -> float:
        """The standardized error of a time whose link is eta."""
        return self._error_at(0.5) if self.searched else 0.0

    @property
    def shifts(self) -> Floats:
        return np.array([self.unit * (self._error_at(0.5) - self._origin)])

    def start(self, y: Floats, weights: Floats | float = 1.0) -> Floats:
        return self.link.apply(y[0])

    def mean(self, eta: Floats) -> Floats:
        return self.link.invert(eta + self.shifts[0])

    def eta_at(self, share: float, eta: Floats, variance: Floats) -> Floats:
        noise = _EXTREME_VARIANCE if self.name == "weibull" else 1.0
        gap = self._error_at(share) - self._error_at(0.5)
        return eta + gap * np.sqrt(self.unit**2 + variance / noise)

    def survival(self, time: Floats | float, median: Floats) -> Floats:
        """The chance of lasting past `time`."""
        z = self._standardized(np.asarray(time), median)
        return np.exp(-np.exp(z)) if self.name == "weibull" else ndtr(-z)

    def _standardized(self, time: Floats, median: Floats) -> Floats:
        return (self.link.apply(time) - self.link.apply(median)) / self.unit + self._error_at(0.5)

    def _errors(self, z: Floats, side: Floats) -> _ByError:
        return (_extreme_value if self.name == "weibull" else _normal)(z, side)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        return 2 * self.held_out_loss(y, mean)

    def held_out_loss(self, y: Floats, mean: Floats) -> Floats:
        """Minus the log of the chance of being cut off so, or of ending within the window."""
        time, side = y
        value = self._errors(self._standardized(time, mean), side).value
        return np.clip((side == 0) * math.log(self.unit / self.window) - value, 0, _MOST_LOSS)

    def derivatives(self, y: Floats, eta: Floats, weights: Floats | None) -> Derivatives:
        time, side = y
        scale = self.unit
        exact = side == 0
        linked = self.link.apply(time)
        error = (linked - eta) / scale
        value, slope, curvature = self._errors(error + self._origin, side)
        value -= exact * (math.log(scale) + (linked if self.link.name == "log" else 0))
        by_scale = -slope * error - exact
        cross = curvature * error - slope
        if self.searched and self.name == "weibull":
            # An early event has next to no curvature, and so a huge working residual. On average
            # the events equal the curvatures, so the mean of the two serves as well.
            curvature = (curvature + exact) / 2
        curvature = np.maximum(curvature, 1e-9 * np.abs(slope) + 1e-30)
        weights = np.ones(len(time)) if weights is None else weights
        deviance = -2 * float(weights @ value)
        bend = weights @ (cross * error)
        if self.prior:
            square = (_PRIOR_ERROR * self.window / scale) ** 2
            deviance += self.prior * weights.sum() * (square + 2 * math.log(scale))
            by_scale += self.prior * (square - 1)
            bend += self.prior * weights.sum() * 2 * square
        per_eta = weights / scale
        own = OwnDerivatives(
            (weights * by_scale)[None], (per_eta * cross)[None], np.array([[bend]])
        )
        return Derivatives(-per_eta * slope, per_eta * curvature / scale, deviance, own)
