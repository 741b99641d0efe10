"""Histograms. A pass counts narrow cells, and bins are made from them once the column is known."""

import math

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.profiling.records import Histogram

_CELLS = 720  # Most bin counts divide it.


def count_cells(x: Floats, low: float, high: float) -> Ints:
    return np.bincount(_cell(x, low, high), minlength=_CELLS)


def _cell(x: Floats, low: float, high: float) -> Ints:
    # Halved, because the range of two finite numbers can overflow.
    share = (x / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
    return np.minimum((share * _CELLS).astype(np.int64), _CELLS - 1)


def make_histogram(cells: Ints, low: float, high: float, whole: bool, bins: int) -> Histogram:
    """Up to `bins` equal bins. Of `whole` numbers each takes as many, or they would form a comb."""
    if low == high or (whole and high - low < _CELLS and abs(high) < 2**52):
        each = cells[_cell(low + np.arange(int(high - low) + 1, dtype=np.float64), low, high)]
        width = math.ceil(len(each) / bins)
        counts = np.add.reduceat(each, np.arange(0, len(each), width))
        edges = low - 0.5 + width * np.arange(len(counts) + 1)
    else:
        counts = cells.reshape(bins, -1).sum(axis=1)
        edges = 2 * np.linspace(low / 2, high / 2, bins + 1)
    return Histogram(tuple(edges.tolist()), tuple(counts.tolist()))
