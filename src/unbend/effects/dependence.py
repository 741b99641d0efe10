"""Whether neighbouring rows have like errors, and into how many periods to cut them if so."""

import numpy as np

from unbend.inference.contrast_variance import Clusters
from unbend.passes.blocks import Block, Floats

_PERIODS = 8, 40  # Between these, as many as hold three independent rows' worth each.
_CHANCE = 2.5  # In standard errors.
_LEAST_CORRELATION = 0.1  # With less, the limits are at most a tenth too narrow.
_LEAST_ROWS = 24
_RESTARTS = 0.03  # The share of the rows at which a sorted column may start again.


def neighbours_alike(sample: Block, column: str | None, residuals: Floats) -> float:
    """The correlation of each residual's rank with the next one's; 0 unless it is clear.

    The order is that of `column`, or else of the rows.
    """
    times = Clusters(column).times(sample)
    known = np.isfinite(residuals + times)
    if (rows := np.count_nonzero(known)) < _LEAST_ROWS:
        return 0.0
    _, places, counts = np.unique(residuals[known], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[places] - rows / 2
    ranks = ranks[np.argsort(times[known], kind="stable")]
    correlation = float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1))
    return correlation if correlation > max(_CHANCE / rows**0.5, _LEAST_CORRELATION) else 0.0


def periods(sample: Block, column: str | None, correlation: float) -> Clusters:
    """Long enough for one period's errors to say little of the next one's."""
    independent = len(sample) * (1 - correlation) / (1 + correlation)
    count = int(np.clip(independent / 3, *_PERIODS))
    times = Clusters(column).times(sample)
    starts = np.nanquantile(times, np.arange(1, count) / count, method="higher")
    return Clusters(column, tuple(np.unique(starts).tolist()))


def is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def is_nearly_sorted(values: Floats) -> bool:
    """As a table is that was sorted within a few groups."""
    steps = np.diff(values)
    restarts = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    return bool(restarts <= _RESTARTS * len(values))
