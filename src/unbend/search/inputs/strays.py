"""Stray values: a few that lie so far from all the rest that they may be mistyped, or codes.

One such value flattens a column's slope. The held-out error decides between them and the median in
their place.
"""

import numpy as np

from unbend.passes.blocks import Floats
from unbend.search.inputs.numbers import Number

_MOST_SHARE = 0.02


def without_strays(number: Number) -> Number:
    """The same object if it has none."""
    ordered, gap = number.ordered, number.settings.stray_gap
    most = max(int(_MOST_SHARE * len(ordered)), 2)
    if len(ordered) < 20 or not ordered[most] < ordered[-1 - most]:
        return number
    # A long tail is no stray, so a gap must be wide after a log, too.
    positive = ordered[(ordered > 0) & (ordered[most] >= 0)]
    least_ratio = ordered[-1 - most] / positive[len(positive) // 10] if len(positive) else 0
    low, high = -_edge(-ordered[::-1], most, gap, 0), _edge(ordered, most, gap, least_ratio)
    if (low, high) == number.extremes:
        return number
    reach = gap / 2 * (high - low)
    believed = low - reach, high + reach
    stray = (number.values < believed[0]) | (number.values > believed[1])
    values = np.where(stray, number.fill, number.values)
    return Number(
        number.column, number.fill, values, (low, high), number.is_date, number.settings, believed
    )


def _edge(ordered: Floats, most: int, gap: float, least_ratio: float) -> float:
    """The greatest value below the first wide gap among the top few."""
    below, above = ordered[-1 - most : -1], ordered[-most:]
    wide = above - below > gap * (below - ordered[most])
    if least_ratio:
        wide &= above > least_ratio * below
    return float(below[wide.argmax()] if wide.any() else ordered[-1])
