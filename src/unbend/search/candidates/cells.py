"""Tables of cells over one to three columns, boosted onto an equation's residuals.

Each column is binned by rank. A step smooths the residuals' sums over one table's cells with a
Gaussian kernel, shrinks them, and adds a share of that to the table. The step taken is the one with
the greatest leave-one-out gain, which has a closed form. Gains only fall, so they wait in a heap
and are refreshed when they reach its top.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbend.passes.blocks import Floats, Ints
from unbend.search.candidates.axes import Binned, axes_of
from unbend.search.inputs.predictors import Predictors
from unbend.search.score.candidate import Candidate
from unbend.search.score.holdout import Split
from unbend.search.settings import Settings
from unbend.solvers.evidence import sums as add_up
from unbend.terms.variables import Cells

Key = tuple[int, ...]  # Places among the axes.
_FOLDS = 5
_TESTED_ROWS = 4000  # Enough to set intervals by.
_STEPS_IN_AN_SD = 400  # Values are stored as whole multiples of so small a share of the residuals'.
_WILD = 5.0  # In standard deviations: how far one residual may pull.
# For one, two and three axes: which of the bandwidths each axis gets, in each smoothing tried.
_SMOOTHINGS = {1: [[0, 1, 2]], 2: [[0, 1, 2, 0, 2], [0, 1, 2, 2, 0]], 3: [[0, 1]] * 3}


@lru_cache(maxsize=512)
def _kernels(size: int, bandwidths: tuple[float, ...]) -> Floats:
    """(bandwidths, size, size)."""
    taps = np.array(
        [
            np.pad(_taps(each), size)[len(_taps(each)) // 2 + 1 :][: 2 * size - 1]
            for each in bandwidths
        ]
    )
    return np.ascontiguousarray(sliding_window_view(taps, size, axis=1)[:, ::-1])


@lru_cache(maxsize=256)
def _taps(bandwidth: float) -> Floats:
    reach = math.ceil(4 * bandwidth)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / bandwidth) ** 2)


class _Grid:
    """The rows' cells in one table, and what every step on it shares."""

    def __init__(self, axes: Sequence[Binned], weights: Floats, settings: Settings) -> None:
        depth, self._prior = len(axes) - 1, settings.cell_prior_rows
        self.shape = tuple(axis.sizes[depth] for axis in axes)
        self.size, self._bins = math.prod(self.shape), [axis.bins[depth] for axis in axes]
        self._widths = []
        for size, places in zip(self.shape, _SMOOTHINGS[len(axes)], strict=True):
            stretch = (size / settings.cell_bins[1]) ** 0.5
            widths = (settings.cell_bandwidths[k] * (stretch if k else 1) for k in places)
            self._widths.append(tuple(widths))
        cells = self.cells()
        self._totals = self.by_cell(cells, weights)
        self._own = self._totals / np.maximum(np.bincount(cells, minlength=self.size), 1)
        self._inverse = 1 / (self.smooth(self._totals) - self._own + self._prior)

    def cells(self) -> Ints:
        cells = self._bins[0]
        for bins, size in zip(self._bins[1:], self.shape[1:], strict=True):
            cells = cells * size + bins
        return cells.astype(np.intp)

    def by_cell(self, cells: Ints, values: Floats) -> Floats:
        return add_up(cells, values, self.size)

    def smooth(self, sums: Floats, which: slice = slice(None)) -> Floats:
        """(smoothings, cells). Each product also turns the axes round by one."""
        if len(self.shape) == 1:  # One axis has too many bins for a matrix.
            every = map(_taps, self._widths[0][which])
            return np.array(
                [np.convolve(sums, taps)[len(taps) // 2 :][: self.size] for taps in every]
            )
        sums = sums[None]
        for size, widths in zip(self.shape, self._widths, strict=True):
            sums = (
                sums.reshape(len(sums), size, -1).transpose(0, 2, 1) @ _kernels(size, widths)[which]
            )
        return sums.reshape(len(sums), -1)

    def gains(self, pulls: Floats, squares: Floats, rate: float) -> Floats:
        """For each smoothing, in weighted squared error, had each row been left out of its step."""
        cells = self.cells()
        sums, own = self.by_cell(cells, pulls), self.by_cell(cells, squares)
        means = self.smooth(sums) * self._inverse
        cross = means @ sums - self._inverse @ own
        return 2 * rate * cross - rate**2 * (means**2 @ self._totals)

    def step(self, cells: Ints, pulls: Floats, weights: Floats, smoothing: int) -> Floats:
        which = slice(smoothing, smoothing + 1)
        sums, totals = (
            self.smooth(self.by_cell(cells, each), which)[0] for each in (pulls, weights)
        )
        return sums / (totals + self._prior)


@dataclass
class _Fit:
    """The steps so far, fitted to all rows or without one fold's."""

    residual: Floats
    weights: Floats
    reach: Floats
    tested: Ints

    @property
    def pulls(self) -> Floats:
        return np.minimum(np.maximum(self.residual, -self.reach), self.reach) * self.weights


def with_cells(base: Candidate, predictors: Predictors, time: str | None) -> Iterator[Candidate]:
    scorer = base.scorer
    settings, weights, residual = (
        scorer.rows.settings,
        scorer.gram.weights,
        scorer.response - base.fitted,
    )
    variance = weights @ residual**2 / weights.sum()
    if len(residual) < settings.cell_rows or base.loss < 1e-12 or not variance:
        return
    axes = axes_of(base, predictors, time)
    reach = _WILD * np.sqrt(variance * weights.mean() / weights if base.form.linked else variance)
    whole = _Fit(residual, weights, reach * np.ones(len(weights)), np.zeros(0, dtype=np.int64))
    folds = [_without(whole, base, split) for split in _splits(base)]
    tables, steps = _boost(axes, whole, folds, bool(scorer.rows.holdout.splits), settings)
    if tables:
        held_out = np.full(len(residual), np.nan)
        for fold in folds:
            held_out[fold.tested] = (scorer.response - fold.residual)[fold.tested]
        unit = float(variance**0.5 / _STEPS_IN_AN_SD)
        yield replace(
            base,
            fitted=scorer.response - whole.residual,
            held_out=held_out,
            tables=tuple(
                _cells([axes[k] for k in key], table, unit) for key, table in tables.items()
            ),
            picked=base.picked + steps * settings.cell_optimism,
        )


def _splits(base: Candidate) -> Sequence[Split]:
    if splits := base.scorer.rows.holdout.splits:
        return splits
    # Dealt by the size of the residuals, so that neither row order nor units matter.
    order = np.argsort(base.scorer.response - base.fitted, kind="stable")
    count = min(math.ceil(_TESTED_ROWS * _FOLDS / len(order)), _FOLDS)
    return [(order[(k + 2) % _FOLDS :: _FOLDS],) * 2 for k in range(count)]


def _without(whole: _Fit, base: Candidate, split: Split) -> _Fit:
    (tested, removed), residual, weights = split, whole.residual.copy(), whole.weights.copy()
    residual[tested], weights[removed] = (base.scorer.response - base.held_out)[tested], 0
    return _Fit(residual, weights, whole.reach, tested)


def _boost(
    axes: Sequence[Binned], whole: _Fit, folds: Sequence[_Fit], strict: bool, settings: Settings
) -> tuple[dict[Key, Floats], int]:
    """With `strict` folds, of groups or times, a step must gain on them too: cells can learn units
    and dates by heart, and leaving rows out one by one would reward that."""
    singles, paired, tripled = (range(min(most, len(axes))) for most in settings.cell_columns)
    keys: list[Key] = [(k,) for k in singles if axes[k].alone]
    keys += [(j, k) for k in paired for j in range(k)]
    heap, grids = [(-np.inf, key) for key in keys], dict[Key, _Grid]()
    offered, tables, steps, rate = set(keys), dict[Key, Floats](), 0, settings.cell_rate
    barred: dict[Key, list[int]] = {}
    pulls, room = whole.pulls, settings.most_cells
    squares = pulls**2
    while heap:
        key = heapq.heappop(heap)[1]
        if key not in grids:
            grids[key] = _Grid([axes[k] for k in key], whole.weights, settings)
        grid, new = grids[key], key not in tables
        if new and grid.size > room:
            continue
        gains = grid.gains(pulls, squares, rate) * whole.weights.sum() / (squares.sum() + 1e-300)
        gains[barred.get(key, [])] = -np.inf
        smoothing = int(gains.argmax())
        gain = gains[smoothing] - settings.cell_charge - new * settings.table_charge
        if not gain > 0:
            del grids[key]
            continue
        # A step near the best is as good, and saves refreshing the rest.
        if not heap or gain >= -heap[0][0] * settings.cell_haste:
            cells = grid.cells()
            moves = [rate * grid.step(cells, f.pulls, f.weights, smoothing)[cells] for f in folds]
            if strict and _gain(whole.weights, folds, moves) <= 0:
                barred.setdefault(key, []).append(smoothing)
            else:
                for fold, move in zip(folds, moves, strict=True):
                    fold.residual -= move
                step = rate * grid.step(cells, pulls, whole.weights, smoothing)
                whole.residual = whole.residual - step[cells]
                tables[key] = tables.get(key, 0) + step.reshape(grid.shape)
                pulls, steps, room = whole.pulls, steps + 1, room - new * grid.size
                squares = pulls**2
                if len(key) == 2 and key[1] in tripled:
                    triples = {tuple(sorted((*key, k))) for k in tripled if k not in key} - offered
                    offered |= triples
                    for triple in triples:
                        heapq.heappush(heap, (-gain, triple))
        heapq.heappush(heap, (-gain, key))
    return tables, steps


def _gain(weights: Floats, folds: Sequence[_Fit], moves: Sequence[Floats]) -> float:
    pairs = zip(folds, moves, strict=True)
    return sum((weights * move * (2 * f.residual - move))[f.tested].sum() for f, move in pairs)


def _cells(axes: Sequence[Binned], table: Floats, unit: float) -> Cells:
    own = tuple(axis.axes[len(axes) - 1] for axis in axes)
    label = f"cells({', '.join(axis.variable.label for axis in own)})"
    return Cells(label, own, tuple(np.rint(table / unit).astype(int).ravel().tolist()), unit)
