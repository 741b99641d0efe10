"""Numbers that are the same for every row: a column's statistics, and sequences.

A statistic is learned once, from the training rows. It skips missing values whatever `na.rm` says.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.terms.learning import Extent, Values

_MOST_STEPS = 10_000


def _of_extent(read: Callable[[Extent], Any]) -> Callable[..., list[float]]:
    def statistic(x: Values, *, na_rm: bool = True) -> list[float]:
        return np.ravel(read(x.extent())).tolist()

    return statistic


def _median(x: Values, *, na_rm: bool = True) -> list[float]:
    return x.quantiles(0.5)


def _iqr(x: Values, *, na_rm: bool = True) -> list[float]:
    lower, upper = x.quantiles(0.25, 0.75)
    return [upper - lower]


def _quantile(x: Values, probs: list[float] | None = None, *, na_rm: bool = True) -> list[float]:
    probs = [0, 0.25, 0.5, 0.75, 1] if probs is None else probs
    if not probs or not all(0 <= p <= 1 for p in probs):
        raise UnbendError(f"The probs of quantile({x.label}) must be from 0 to 1.")
    return x.quantiles(*probs)


STATISTICS = {
    "mean": _of_extent(lambda extent: extent.mean),
    "sum": _of_extent(lambda extent: extent.mean * extent.moments.rows),
    "sd": _of_extent(Extent.sd),
    "std": _of_extent(lambda extent: extent.sd(ddof=0)),  # NumPy's.
    "var": _of_extent(lambda extent: extent.sd() ** 2),
    "min": _of_extent(lambda extent: extent.low),
    "max": _of_extent(lambda extent: extent.high),
    "range": _of_extent(lambda extent: [extent.low, extent.high]),
    "median": _median,
    "IQR": _iqr,
    "quantile": _quantile,
}


def sequence(
    from_: float, to: float, by: float | None = None, length_out: int | None = None
) -> list[float]:
    """R's `seq`."""
    by = math.copysign(1, to - from_) if by is None else by
    steps = length_out - 1 if length_out is not None else (to - from_) / by if by else -1
    if not 0 <= steps <= _MOST_STEPS:
        raise UnbendError(
            f"A sequence must get from {from_:g} to {to:g} in {_MOST_STEPS:,} steps or fewer."
        )
    if length_out is not None:
        return np.linspace(from_, to, length_out).tolist()
    values = from_ + by * np.arange(int(steps + 1e-10) + 1)
    return values.clip(min(from_, to), max(from_, to)).tolist()
