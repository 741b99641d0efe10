"""A sample that depends on row positions alone, so memory, files and Dask draw the same one."""

from operator import add

import numpy as np

from unbend.passes.blocks import Block, Ints, Mask, concatenate
from unbend.passes.hashing import scramble
from unbend.passes.source import Names, Source

MOST_POINTS = 1500  # In a scatter plot.


def in_sample(positions: Ints, share: float) -> Mask:
    if share >= 1:
        return np.ones(len(positions), dtype=bool)
    return scramble(positions.astype(np.uint64), seed=1) < np.uint64(share * 2.0**64)


def draw_sample(source: Source, size: int, names: Names = None) -> Block:
    """About `size` rows in table order; every row, if the table has no more than that."""
    share = size / max(source.rows, 1)
    parts = source.map_merge(lambda b: [b.where(in_sample(b.positions, share))], add, names)
    return concatenate(parts)


def thin(count: int, most: int = MOST_POINTS) -> Ints:
    """Places in order, chosen as if at random: every k-th row could fall in step with a season."""
    return np.sort(scramble(np.arange(count, dtype=np.uint64), 0).argsort()[:most])
