"""What a scatter plot draws besides its points, and which points it can bear."""

import numpy as np
from scipy.special import ndtri

from unbend.passes.blocks import Floats
from unbend.passes.sample import thin
from unbend.profiling.shapes import complete

_SPAN = 2 / 3
_NODES = 30
_TAIL = 100


def thin_pairs(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The complete pairs, thinned; but the extremes of each stay, as they set the scale."""
    x, y = complete(x, y)
    ends = [x.argmin(), x.argmax(), y.argmin(), y.argmax()] if len(x) else []
    shown = np.union1d(thin(len(x)), np.array(ends, dtype=int))
    return x[shown], y[shown]


def scatter_evenly(count: int) -> Floats:
    """Offsets from -0.5 to 0.5 that keep equal values from hiding one another."""
    return (np.arange(count) * (5**0.5 - 1) / 2 + 0.5) % 1 - 0.5


def straight_line(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The two ends of the least-squares line; no points if x does not vary."""
    x, y = complete(x, y)
    if not (len(x) and np.ptp(x)):
        return x[:0], y[:0]
    return np.polynomial.Polynomial.fit(x, y, 1).linspace(2)  # type: ignore[return-value]


def local_trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Local lines with tricube weights over two thirds of the points (Cleveland, 1979)."""
    x, y = complete(x, y)
    if len(x) < 5 or np.ptp(x) <= 1e-12 * np.abs(x).max():
        return x[:0], y[:0]
    nodes = np.unique(np.quantile(x, np.linspace(0, 1, _NODES), method="nearest"))
    gaps = (x - nodes[:, None]) / np.ptp(x)
    reach = np.quantile(np.abs(gaps), _SPAN, axis=1, keepdims=True) + 1e-9
    weights = np.maximum(1 - np.abs(gaps / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * gaps).sum(axis=1)
    gaps -= centres[:, None]
    slopes = (weights * gaps) @ y / ((weights * gaps**2).sum(axis=1) + 1e-12)
    return nodes, weights @ y - slopes * centres


def normal_quantiles(values: Floats) -> tuple[Floats, Floats]:
    """Normal scores, and the values in order. Of many, the tails whole and the middle thinned."""
    ordered = np.sort(values[np.isfinite(values)])
    count = len(ordered)
    places = np.arange(count)
    shown = (np.minimum(places, places[::-1]) < _TAIL) | (places % (count // 1000 + 1) == 0)
    return ndtri((places[shown] + 0.5) / count), ordered[shown]


def cooks_contour(distance: float, rank: float, leverage: Floats) -> Floats:
    """The standardized residual at which a row of each leverage has this Cook's distance."""
    return np.sqrt(distance * rank * (1 - leverage) / leverage)
