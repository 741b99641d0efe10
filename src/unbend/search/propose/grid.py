"""One table's cells: smoothing sums over them, and what a step of boosting would gain."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbend.passes.blocks import Floats
from unbend.search.propose.axes import Binned
from unbend.search.settings import CellSettings
from unbend.solvers.evidence import sums as add_up

# For one, two and three axes: which of the bandwidths each axis gets, in each smoothing tried.
_SMOOTHINGS = {1: [[0, 1, 2]], 2: [[0, 1, 2, 0, 2], [0, 1, 2, 2, 0]], 3: [[0, 1]] * 3}


class CellGrid:
    def __init__(
        self, axes: Sequence[Binned], weights: Floats, gradient: Floats, rules: CellSettings
    ) -> None:
        """`gradient` shows how the noise is spread over the cells, which steps hardly change."""
        depth = len(axes) - 1
        self._rules = rules
        self._shape = [axis.sizes[depth] for axis in axes]
        self.size = math.prod(self._shape)
        cells = axes[0].bins[depth]
        for axis, size in zip(axes[1:], self._shape[1:], strict=True):
            cells = cells * size + axis.bins[depth]
        self.cells = cells.astype(np.intp)
        self._widths = []
        for size, places in zip(self._shape, _SMOOTHINGS[len(axes)], strict=True):
            stretch = (size / rules.bins[1]) ** 0.5
            self._widths.append(tuple(rules.bandwidths[k] * (stretch if k else 1) for k in places))
        self._totals = self._by_cell(weights)
        own = self._totals / np.maximum(np.bincount(self.cells, minlength=self.size), 1)
        self._inverse = 1 / (self._smooth(self._totals[None]) - own + rules.prior_rows)
        # The share of the squared gradient that each row's own part in its cell would seem to gain.
        squares = self._by_cell(gradient * gradient)
        self._chance = self._inverse @ squares / (squares.sum() + 1e-300)
        self._weight = self._totals.sum()

    def bar(self, smoothing: int) -> None:
        self._chance[smoothing] = np.inf

    def gains(self, gradient: Floats, squares: float) -> Floats:
        """For each smoothing, in deviance, had each row been left out of its own step."""
        rate = self._rules.rate
        sums = self._by_cell(gradient)
        means = self._smooth(sums[None]) * self._inverse
        gains = 2 * rate * (means @ sums - self._chance * squares) - rate**2 * (
            means**2 @ self._totals
        )
        return gains * self._weight / (squares + 1e-300)

    def steps(
        self, gradients: Sequence[Floats], weights: Sequence[Floats], smoothing: int
    ) -> Floats:
        """(fits, cells): what each fit, with its own gradient and weights, adds to the table."""
        sums = np.array(list(map(self._by_cell, [*gradients, *weights])))
        sums, totals = np.split(self._smooth(sums, slice(smoothing, smoothing + 1)), 2)
        return self._rules.rate * sums / (totals + self._rules.prior_rows)

    def _by_cell(self, values: Floats) -> Floats:
        return add_up(self.cells, values, self.size)

    def _smooth(self, sums: Floats, which: slice = slice(None)) -> Floats:
        """One row of sums under several smoothings, or several rows under one."""
        if len(self._shape) == 1:  # One axis has too many bins for a matrix.
            every = list(map(_taps, self._widths[0][which]))
            return np.array(
                [
                    np.convolve(row, taps)[len(taps) // 2 :][: self.size]
                    for row in sums
                    for taps in every
                ]
            )
        for size, widths in zip(self._shape, self._widths, strict=True):
            # Each product also turns the axes round by one.
            sums = (
                sums.reshape(len(sums), size, -1).transpose(0, 2, 1) @ _kernels(size, widths)[which]
            )
        return sums.reshape(len(sums), -1)


@lru_cache(maxsize=512)
def _kernels(size: int, bandwidths: tuple[float, ...]) -> Floats:
    """(bandwidths, size, size)."""
    taps = [
        np.pad(each, size)[len(each) // 2 + 1 :][: 2 * size - 1] for each in map(_taps, bandwidths)
    ]
    return np.ascontiguousarray(sliding_window_view(np.array(taps), size, axis=1)[:, ::-1])


@lru_cache(maxsize=256)
def _taps(bandwidth: float) -> Floats:
    reach = math.ceil(4 * bandwidth)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / bandwidth) ** 2)
