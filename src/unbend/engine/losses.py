"""Several models' held-out losses on the same rows, and the uncertainty of their ratios."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from unbend.passes.blocks import Floats
from unbend.passes.hashing import Keys
from unbend.record import Record

# Groups are hashed into this many units. Two that collide count as one, which is still valid.
_UNITS = 2**14
_ROUNDING = 1e-9  # Errors this close belong to one model written in two ways.


Loss = Callable[[Floats, Floats], Floats]  # By row, from the actual and the predicted.


def squared(actual: Floats, predicted: Floats) -> Floats:
    return (actual - predicted) ** 2


def given(actual: Floats, losses: Floats) -> Floats:
    """For predictors that work out their own losses."""
    return losses


def log_loss(actual: Floats, predicted: Floats) -> Floats:
    """Of zeros and ones."""
    return -np.log(np.abs(1 - actual - predicted))


@dataclass(frozen=True)
class Metric:
    """How predictions of one kind of target are judged, whichever likelihood made them."""

    loss: Loss  # With `given`, each fit's likelihood gives its own.
    power: float  # The error that is reported is the mean loss to this power.
    dispersion: float | None = None  # Where the likelihood settles the target's variance.

    @property
    def squares(self) -> bool:
        return self.loss is squared

    def scale(self, y: Floats) -> float:
        """By which the target is divided before a loss is taken. A fixed dispersion allows none."""
        return (float(y.std()) or 1.0) if self.squares else 1.0

    @property
    def _of_logs(self) -> bool:
        """Whether a loss is minus a log-likelihood, give or take a constant that must not count."""
        return self.loss is given and self.dispersion is not None

    def misfit(self, mean_loss: float) -> float:
        """On the scale of a deviance per row."""
        return 2 * mean_loss if self._of_logs else math.log(mean_loss)

    def inflated(self, losses: Floats, factor: float) -> Floats:
        """As if the squared errors were so many times as large."""
        return losses + math.log(factor) / 2 if self._of_logs else losses * factor


SQUARED_ERROR = Metric(squared, 0.5)
LOG_LOSS = Metric(log_loss, 1.0, dispersion=1.0)


class Ratio(Record):
    """One model's score over another's, with its interval."""

    ratio: float
    lower: float
    upper: float
    std_error: float  # Of log(ratio).

    @property
    def tie(self) -> bool:
        return self.lower <= 1 <= self.upper


@dataclass(frozen=True)
class PairedLosses:
    """A mergeable summary. The independent units are rows, or groups where keys are given."""

    rows: int
    weight: float
    totals: Floats  # (m,): each model's weighted sum of losses.
    products: Floats  # (m, m): over rows, the products of those losses.
    by_group: Floats | None  # (units, m + 1): the totals, and last the weight.
    squares: bool = True  # Whether the losses are squared errors, whose score is the RMSE.

    @classmethod
    def of(
        cls,
        losses: Floats,
        weights: Floats | None = None,
        groups: Keys | None = None,
        squares: bool = True,
    ) -> "PairedLosses":
        """`losses` is (rows, models); `groups` come from `row_keys`."""
        weights = np.ones(len(losses)) if weights is None else weights
        losses = losses * weights[:, None]
        by_group = None
        if groups is not None:
            units = (groups % np.uint64(_UNITS)).astype(int)
            sums = [np.bincount(units, values, _UNITS) for values in (*losses.T, weights)]
            by_group = np.column_stack(sums).astype(float)
        rows = int(np.count_nonzero(weights))
        weight = float(weights.sum())
        return cls(rows, weight, losses.sum(axis=0), losses.T @ losses, by_group, squares)

    def merge(self, other: "PairedLosses") -> "PairedLosses":
        mine = self.by_group
        theirs = other.by_group
        return PairedLosses(
            self.rows + other.rows,
            self.weight + other.weight,
            self.totals + other.totals,
            self.products + other.products,
            None if mine is None or theirs is None else mine + theirs,
            self.squares,
        )

    @property
    def rmse(self) -> Floats:
        return np.sqrt(self.totals / self.weight)

    @property
    def scores(self) -> Floats:
        """By model: the RMSE of squared errors, and the mean of any other loss."""
        return self.rmse if self.squares else self.totals / self.weight

    def ratio(self, model: int, reference: int, level: float = 0.95) -> Ratio:
        """By the delta method on the log of the ratio, with Student's t on the number of units."""
        a = float(self.totals[model])
        b = float(self.totals[reference])
        power = 0.5 if self.squares else 1.0
        if math.isclose(a, b, rel_tol=_ROUNDING):
            return Ratio(1.0, 1.0, 1.0, 0.0)
        if not (0 < a < math.inf and 0 < b < math.inf):
            ratio = abs(a / b) ** power if b else math.inf
            return Ratio(ratio, ratio, ratio, 0.0)
        units = self.rows
        products = self.products
        if self.by_group is not None:
            units = int(np.count_nonzero(self.by_group[:, -1]))
            products = self.by_group.T @ self.by_group
        ratio = (a / b) ** power
        if units < 2:
            return Ratio(ratio, 0.0, math.inf, math.inf)
        contrast = np.array([1 / a, -1 / b])
        pair = [model, reference]
        spread = contrast @ products[np.ix_(pair, pair)] @ contrast
        error = math.sqrt(max(spread, 0) * units / (units - 1)) * power
        reach = math.exp(stdtrit(units - 1, (1 + level) / 2) * error)
        return Ratio(ratio, ratio / reach, ratio * reach, error)


def area_under_curve(actual: Floats, predicted: Floats) -> float | None:
    """The chance that a yes is ranked above a no. None unless there are both."""
    places = np.unique(predicted, return_inverse=True)[1]
    yes = np.bincount(places, actual).astype(float)
    return area_from_counts(yes, np.bincount(places) - yes)


def area_from_counts(yes: Floats, no: Floats) -> float | None:
    """The same from the counts at each rank, the lowest first. A tie counts as half."""
    pairs = yes.sum() * no.sum()
    return float(yes @ (np.cumsum(no) - no / 2) / pairs) if pairs else None
