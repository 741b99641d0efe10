"""Numbers that are the same for every row: a column's statistics, and sequences.

A statistic is learned once, from the training rows. It skips missing values whatever `na.rm` says.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.terms.learning import Values

_MOST_STEPS = 10_000


def _statistic(find: Callable[[Values], Any]) -> Callable[..., list[float]]:
    def statistic(x: Values, *, na_rm: bool = True) -> list[float]:
        return np.ravel(find(x)).tolist()

    return statistic


def _quantile(x: Values, probs: list[float] | None = None, *, na_rm: bool = True) -> list[float]:
    probs = [0, 0.25, 0.5, 0.75, 1] if probs is None else probs
    if not probs or not all(0 <= p <= 1 for p in probs):
        raise UnbendError(f"The probs of quantile({x.label}) must be from 0 to 1.")
    return x.quantiles(*probs)


STATISTICS = {
    "mean": _statistic(lambda x: x.extent().mean),
    "sum": _statistic(lambda x: x.summarize(np.sum, np.add)),
    "sd": _statistic(lambda x: x.extent().sd()),
    "std": _statistic(lambda x: x.extent().sd(ddof=0)),  # NumPy's.
    "var": _statistic(lambda x: x.extent().sd() ** 2),
    "min": _statistic(lambda x: x.extent().low),
    "max": _statistic(lambda x: x.extent().high),
    "range": _statistic(lambda x: x.extent()[1:]),
    "median": _statistic(lambda x: x.quantiles(0.5)),
    "IQR": _statistic(lambda x: np.diff(x.quantiles(0.25, 0.75))),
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
