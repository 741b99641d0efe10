"""Stray values: a few that lie so far from all the rest that they may be mistyped, or codes.

One such value flattens a column's slope. The held-out error decides between them and the median in
their place. Only training rows are mended: in a new row, a far value may be real.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Block, Floats, Mask
from unbend.search.inputs.numbers import Number


@dataclass(frozen=True)
class Strays:
    column: str
    low: float  # A value outside these two is one.
    high: float
    median: float

    def among(self, block: Block) -> Mask:
        x = block.numbers(self.column)
        return (x < self.low) | (x > self.high)


def mended(strays: Sequence[Strays], block: Block) -> Block:
    own = (each for each in strays if each.column in block.columns)
    changed = {s.column: np.where(s.among(block), s.median, block.numbers(s.column)) for s in own}
    return Block({**block.columns, **changed}, block.positions)


def strays_of(number: Number) -> Strays | None:
    rules = number.settings.typos
    ordered = number.ordered
    gap = rules.stray_gap
    most = max(int(rules.stray_share * len(ordered)), 2)
    if len(ordered) < rules.least_rows or not ordered[most] < ordered[-1 - most]:
        return None
    # A long tail is no stray, so a gap must be wide after a log, too.
    positive = ordered[(ordered > 0) & (ordered[most] >= 0)]
    least_ratio = ordered[-1 - most] / positive[len(positive) // 10] if len(positive) else 0
    low = -_edge(-ordered[::-1], most, gap, 0)
    high = _edge(ordered, most, gap, least_ratio)
    if (low, high) == number.extremes:
        return None
    # Rows outside the sample may lie a little farther out, and be none.
    reach = gap / 2 * (high - low)
    return Strays(number.column, low - reach, high + reach, number.fill)


def _edge(ordered: Floats, most: int, gap: float, least_ratio: float) -> float:
    """The greatest value below the first wide gap among the top few."""
    below = ordered[-1 - most : -1]
    above = ordered[-most:]
    wide = above - below > gap * (below - ordered[most])
    if least_ratio:
        wide &= above > least_ratio * below
    return float(below[wide.argmax()] if wide.any() else ordered[-1])
