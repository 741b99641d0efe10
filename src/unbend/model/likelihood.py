"""A family and a link: how a response varies about its mean, and on what scale that is linear.

Fitting, choosing, assessing and predicting all ask a `Likelihood`. Those with parameters of their
own, such as a scale or thresholds, are subclasses in `families/`.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaincinv, gammaln, nbdtrik, ndtr, ndtri, xlogy

from unbend.errors import NotConverged, UnbendError
from unbend.passes.blocks import Floats, Mask
from unbend.record import Record

HUBER_K = 1.345  # In robust standard deviations: 95% efficient on normal errors.
_NORMAL_MAD = 0.6745
_TINY = 1e-300
_ANY = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
_SHARE = (0.0, 1.0)


class _LinkRules(NamedTuple):
    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]
    slope: Callable[[Floats, Floats], Floats]  # Of the mean by eta, given both.
    means: tuple[float, float]  # Those that `invert` can give.
    etas: tuple[float, float] = _ANY  # Held within these, a mean stays off the ends of its range.


_LINKS = {
    "identity": _LinkRules(lambda m: m, lambda e: e, lambda e, m: np.ones_like(e), _ANY),
    "log": _LinkRules(np.log, np.exp, lambda e, m: m, POSITIVE, (-300.0, np.inf)),
    "inverse": _LinkRules(lambda m: 1 / m, lambda e: 1 / e, lambda e, m: -m * m, _ANY),
    "sqrt": _LinkRules(np.sqrt, np.square, lambda e, m: 2 * e, POSITIVE, POSITIVE),
    "logit": _LinkRules(
        lambda m: np.log(m / (1 - m)),
        lambda e: 1 / (1 + np.exp(-e)),
        lambda e, m: m * (1 - m),
        _SHARE,
        (-30.0, 30.0),
    ),
    "probit": _LinkRules(
        ndtri, ndtr, lambda e, m: np.exp(-e * e / 2) / np.sqrt(2 * np.pi), _SHARE, (-7.4, 7.4)
    ),
    "cloglog": _LinkRules(
        lambda m: np.log(-np.log1p(-m)),
        lambda e: -np.expm1(-np.exp(e)),
        lambda e, m: np.exp(e - np.exp(e)),
        _SHARE,
        (-30.0, 3.4),
    ),
}


class Link(Record):
    name: str

    def __post_init__(self) -> None:
        if self.name not in _LINKS:
            raise ValueError(f"{self.name!r} is no known link")

    def apply(self, mean: Floats) -> Floats:
        return _LINKS[self.name].apply(mean)

    def invert(self, eta: Floats) -> Floats:
        return _LINKS[self.name].invert(self._held(eta))

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        """The mean's derivative by eta."""
        return _LINKS[self.name].slope(self._held(eta), mean)

    def loss_beyond(self, eta: Floats, gradient: Floats) -> float:
        """Where a mean is held, a miss runs on along its tangent; or no step could mend it."""
        low, high = _LINKS[self.name].etas
        if low <= eta.min(initial=0) and eta.max(initial=0) <= high:
            return 0.0
        return float(np.maximum(gradient * (self._held(eta) - eta), 0).sum())

    def _held(self, eta: Floats) -> Floats:
        limits = _LINKS[self.name].etas
        return eta if limits == _ANY else np.clip(eta, *limits)


def _y_log_ratio(y: Floats, mean: Floats) -> Floats:
    return y * np.log(np.maximum(y, _TINY) / mean)


def _binomial_loss(y: Floats, mean: Floats) -> Floats:
    misses = 1 - y
    if not np.vdot(y, misses):  # Only 0 and 1, which need one log and no division.
        return -2 * np.log(np.abs(misses - mean))
    return 2 * (_y_log_ratio(y, mean) + _y_log_ratio(misses, 1 - mean))


def _binomial_density(y: Floats, mean: Floats, weights: Floats, trials: Floats, _: float) -> Floats:
    """As in R, weights count as trials unless cbind gave those."""
    hits = np.round(trials * y)
    misses = np.round(trials * (1 - y))
    ways = gammaln(hits + misses + 1) - gammaln(hits + 1) - gammaln(misses + 1)
    return weights / trials * (ways + xlogy(hits, mean) + xlogy(misses, 1 - mean))


def _poisson_density(y: Floats, mean: Floats, weights: Floats, _: Floats, __: float) -> Floats:
    return np.where(y % 1, -np.inf, weights * (xlogy(y, mean) - mean - gammaln(y + 1)))


def _gamma_density(y: Floats, mean: Floats, weights: Floats, _: Floats, spread: float) -> Floats:
    ratio = y / (mean * spread)
    return weights * (np.log(ratio) / spread - ratio - np.log(y) - gammaln(1 / spread))


def count_quantile(share: float, mean: Floats, variance: Floats) -> Floats:
    """Of a negative binomial; with less variance than a count has, of a count of smaller units."""
    unit = np.minimum(variance / mean, 1)
    mean = mean / unit
    variance = variance / unit**2
    size = mean**2 / np.maximum(variance - mean, 1e-7 * mean)
    return unit * np.ceil(nbdtrik(share, size, size / (size + mean)) - 1e-9).clip(0)


class FamilyRules(NamedTuple):
    links: tuple[str, ...]  # The first is the default.
    variance: Callable[[Floats], Floats]
    loss: Callable[[Floats, Floats], Floats]
    loss_name: str = "mean deviance"
    means: tuple[float, float] = _ANY
    allows: Callable[[Floats], Mask] = np.isfinite
    needs: str = "numbers"  # What `allows` asks of the response, in words.
    start: Callable[[Floats, Floats | float], Floats] = lambda y, w: y
    dispersed: bool = True  # Whether the dispersion is estimated; otherwise it is 1.
    # Each row's log-likelihood, from y, mean, weights, trials and the mean deviance.
    density: Callable[[Floats, Floats, Floats, Floats, float], Floats] | None = None
    # Of a new row, from its mean and variance. With none, intervals bound the mean.
    quantile: Callable[[float, Floats, Floats], Floats] | None = None
    robust: bool = False
    at_end: str = "only zeros"  # What the rows have that only an infinite estimate fits.


_GAUSSIAN = FamilyRules(
    ("identity", "log", "inverse"),
    np.ones_like,
    lambda y, m: (y - m) ** 2,
    quantile=lambda share, m, v: m + ndtri(share) * np.sqrt(v),
)
_BINOMIAL = FamilyRules(
    ("logit", "probit", "cloglog", "log"),
    lambda m: m * (1 - m),
    _binomial_loss,
    means=_SHARE,
    allows=lambda y: (y >= 0) & (y <= 1),
    needs="two labels, numbers from 0 to 1, or cbind(successes, failures)",
    start=lambda y, w: (w * y + 0.5) / (w + 1),
    at_end="one outcome",
)
_POISSON = FamilyRules(
    ("log", "identity", "sqrt"),
    lambda m: m,
    lambda y, m: 2 * (_y_log_ratio(y, m) - (y - m)),
    means=POSITIVE,
    allows=lambda y: y >= 0,
    needs="counts from 0 up",
    start=lambda y, w: y + 0.1,
    quantile=count_quantile,
)
FAMILIES = {
    "gaussian": _GAUSSIAN,
    "binomial": _BINOMIAL._replace(dispersed=False, density=_binomial_density),
    "poisson": _POISSON._replace(dispersed=False, density=_poisson_density),
    "gamma": FamilyRules(
        ("inverse", "log", "identity"),
        np.square,
        lambda y, m: 2 * ((y - m) / m - np.log(y / m)),
        means=POSITIVE,
        allows=lambda y: y > 0,
        needs="amounts above 0",
        density=_gamma_density,
        quantile=lambda share, m, v: gammaincinv(m * m / v, share) * v / m,
    ),
    "quasibinomial": _BINOMIAL,
    "quasipoisson": _POISSON,
    "huber": _GAUSSIAN._replace(links=("identity",), loss_name="Huber loss", robust=True),
}


class OwnDerivatives(NamedTuple):
    """Of the weighted rows' log-likelihood, by the likelihood's k own parameters."""

    gradients: Floats  # (k, rows)
    cross: Floats  # (k, rows): the curvature by each of them and the linear predictor.
    curvature: Floats  # (k, k), of all the rows.


class Derivatives(NamedTuple):
    """Of the weighted rows' log-likelihood, by the linear predictor."""

    gradient: Floats
    curvature: Floats  # Each row's working weight.
    deviance: float  # Minus twice the log-likelihood, less a part that no parameter changes.
    own: OwnDerivatives | None = None


class Likelihood(Record, omit_defaults=True, tag="glm"):
    """Each `y` is what the response's `observe` gives."""

    name: str
    link: Link
    scale: float | None = None  # Of the errors, where the loss needs one; None until it is learned.
    settled: bool = False  # Whether `updated` leaves it as it is.

    def __post_init__(self) -> None:
        if self.name not in self.names:
            raise ValueError(f"{self.name!r} is no known family")

    names = tuple(FAMILIES)
    of_mean = True  # Whether the link gives the mean, which settles the variance.
    rough_curvature = False  # Whether the true one may be far above or below it.
    least_tolerance = 0.0  # That a fit need reach.

    @property
    def rules(self) -> FamilyRules:
        return FAMILIES[self.name]

    @property
    def parameters(self) -> Floats:
        """Its own, which are fitted together with the coefficients."""
        return np.zeros(0)

    def with_parameters(self, values: Floats) -> Self:
        """Or with the nearest that it allows."""
        return self

    @property
    def ready(self) -> bool:
        """If not, it must first be `guessed`."""
        return True

    def restarted(self) -> Self:
        """For a model with fewer terms: without any own parameters that would be a wild start."""
        return self

    def guessed(self, y: Floats, weights: Floats) -> Self:
        """With first values of its own parameters, from a sample."""
        return self

    @property
    def shifts(self) -> Floats:
        """How far a unit of each own parameter moves the prediction, in units of eta."""
        return np.zeros(len(self.parameters))

    @property
    def unit(self) -> float:
        """Of eta: about how far it may move before the working weights are much changed."""
        return 1.0

    @property
    def linear(self) -> bool:
        """Whether the response is the linear predictor plus errors of one size."""
        return self.of_mean and self.link.name == "identity" and self.rules.means == _ANY

    @property
    def constant_curvature(self) -> bool:
        """Least squares, which needs one pass."""
        return self.linear and not self.rules.robust

    @property
    def fixes_variance(self) -> bool:
        """Whether the mean alone settles it, so that the rows may vary more than it allows."""
        return self.of_mean and not (self.rules.dispersed or len(self.parameters))

    @property
    def of_shares(self) -> bool:
        return self.rules.means == _SHARE

    @property
    def may_leave_range(self) -> bool:
        """Whether some linear predictors have no mean."""
        low, high = self.rules.means
        least, most = _LINKS[self.link.name].means
        return least < low or most > high

    def start(self, y: Floats, weights: Floats | float = 1.0) -> Floats:
        """A first eta. It is NaN where the link has no value for y, as a log has none for 0."""
        return self.link.apply(self.rules.start(y, weights))

    def eta_near(self, y: Floats) -> Floats:
        """At which the response is typically `y`."""
        return self.link.apply(y)

    def mean(self, eta: Floats) -> Floats:
        """Runs on symbols too. NaN where the link leads out of the family's range."""
        mean = self.link.invert(eta)
        low, high = self.rules.means
        least, most = _LINKS[self.link.name].means
        if least < low:
            mean = np.where(mean > low, mean, np.nan)
        return np.where(mean < high, mean, np.nan) if most > high else mean

    def variance(self, mean: Floats) -> Floats:
        return self.rules.variance(mean)

    def working(self, y: Floats, eta: Floats, mean: Floats | None = None) -> tuple[Floats, Floats]:
        """The response and weights of the next least-squares step."""
        mean = self.mean(eta) if mean is None else mean
        slope = self.link.slope(eta, mean)
        return eta + (y - mean) / slope, slope / self.variance(mean) * slope

    def derivatives(self, y: Floats, eta: Floats, weights: Floats | None) -> Derivatives:
        if self.linear:
            prior = 1.0 if weights is None else weights
            curvature = prior * self.trust((y - eta) * np.sqrt(prior))
            deviance = self.weighted_loss(y, eta, prior).sum()
            return Derivatives(curvature * (y - eta), curvature, float(deviance))
        mean = self.mean(eta)
        return self.scoring(y, eta, mean, self.loss(y, mean), weights)

    def scoring(
        self, y: Floats, eta: Floats, mean: Floats, losses: Floats, weights: Floats | None
    ) -> Derivatives:
        """With the expected curvature. `losses` are overwritten."""
        slope = self.link.slope(eta, mean)
        factor = slope / self.variance(mean)
        if weights is not None:
            factor *= weights
            losses *= weights
        gradient = factor * (y - mean)
        deviance = losses.sum() + 2 * self.link.loss_beyond(eta, gradient)
        return Derivatives(gradient, factor * slope, float(deviance))

    def updated(self, residual_size: Callable[[float], float]) -> Self:
        """With its scale set anew, if that follows from a quantile of the residuals' sizes."""
        if self.settled or not self.rules.robust:
            return self
        if not (median := residual_size(0.5)):
            raise NotConverged(
                f"Half of the rows or more are fitted exactly, so --family {self.name} has no "
                "scale to judge the others by. Leave out --family."
            )
        return self.replace(scale=median / _NORMAL_MAD)

    def measured(self, y: Floats, eta: Floats, weights: Floats) -> Self:
        """With the curvature that these rows show, where the likelihood does not know its own."""
        return self

    def trust(self, residual: Floats) -> Floats:
        """The share of each residual that counts: all, except in a robust family's tails."""
        if self.scale is None:
            return np.ones(len(residual))
        return HUBER_K * self.scale / np.maximum(np.abs(residual), HUBER_K * self.scale)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        """Each row's unit deviance. Huber's is a square in the middle, and straight beyond."""
        loss = self.rules.loss(y, mean)
        if self.scale is None:
            return loss
        trust = self.trust(y - mean)
        return loss * trust * (2 - trust)

    def weighted_loss(self, y: Floats, mean: Floats, weights: Floats | float) -> Floats:
        """A weight narrows a row's error, so it also moves where Huber's loss turns straight."""
        if not self.rules.robust:
            return weights * self.loss(y, mean)
        return self.loss(y * np.sqrt(weights), mean * np.sqrt(weights))

    def held_out_loss(self, y: Floats, mean: Floats) -> Floats:
        """Each row's. It compares fits whose own parameters differ, and is never below 0."""
        return self.loss(y, mean)


def likelihood_of(name: str, link: str | None = None) -> Likelihood:
    return Likelihood(name, link_among(FAMILIES[name].links, link, f"--family {name}"))


def link_among(links: tuple[str, ...], asked: str | None, option: str) -> Link:
    if asked is not None and asked not in links:
        raise UnbendError(f"--link is {asked!r}; with {option}, use {' or '.join(links)}.")
    return Link(asked or links[0])


GAUSSIAN = likelihood_of("gaussian")


class Cauchy(Likelihood):
    """Errors so long-tailed that a wild row has next to no say. Only `fit`'s cleaning uses it."""

    share: float = 0.5  # Of the residuals, that the scale covers.
    least_scale: float = 0.0

    @classmethod
    def of(cls, scale: float, share: float, least_scale: float) -> Self:
        return cls("huber", GAUSSIAN.link, scale, share=share, least_scale=least_scale)

    def trust(self, residual: Floats) -> Floats:
        assert self.scale is not None
        return 1 / (1 + (residual / self.scale) ** 2)

    def loss(self, y: Floats, mean: Floats) -> Floats:
        assert self.scale is not None
        return self.scale**2 * np.log1p(((y - mean) / self.scale) ** 2)

    def updated(self, residual_size: Callable[[float], float]) -> Self:
        """The scale only falls, so reweighting cannot cycle."""
        assert self.scale is not None
        scale = min(self.scale, residual_size(self.share) + self.least_scale)
        return self.replace(scale=scale)
