"""Tables of cells over one to three columns, boosted onto an equation's residuals.

Each column is binned by rank. A step smooths the residuals' sums over one table's cells with a
Gaussian kernel, shrinks them, and adds a share of that to the table. The step taken is the one with
the greatest leave-one-out gain, which has a closed form. Gains only fall, so they wait in a heap
and are refreshed when they reach its top.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from unbend.engine.held_out import Splits
from unbend.model.families import Quantile
from unbend.passes.blocks import Floats, Ints
from unbend.search.candidate import Candidate
from unbend.search.inputs.predictors import Predictors
from unbend.search.propose.axes import Binned, axes_of
from unbend.search.propose.grid import CellGrid
from unbend.terms.variables import Cells

Key = tuple[int, ...]  # Places among the axes.

_FOLDS = 5
_STEPS_IN_AN_SD = 400  # Values are stored as whole multiples of so small a share of the residuals'.


def with_cells(base: Candidate, predictors: Predictors) -> Candidate | None:
    rules = base.settings.cells
    if len(base.fitted) < rules.least_rows or base.constant or base.screened or base.loss < 1e-12:
        return None
    booster = _Booster(base, axes_of(base, predictors))
    booster.run()
    if not booster.tables:
        return None
    held_out = np.full(len(base.fitted), np.nan)
    for residual, rows in zip(booster.residuals[1:], booster.splits.folds, strict=True):
        held_out[rows] = (base.scorer.response - residual)[rows]
    return replace(
        base,
        fitted=base.scorer.response - booster.residuals[0],
        own_predictions=base.predictions + (held_out - base.held_out),
        tables=tuple(map(booster.cells, booster.tables)),
        table_gains=tuple(booster.gains.values()),
    )


class _Booster:
    """Takes each step on all the rows and, to test it, without each fold.

    With folds of groups or times, a step must gain on them too: cells can learn units and dates by
    heart, and leaving rows out one by one would reward that.
    """

    def __init__(self, base: Candidate, axes: Sequence[Binned]) -> None:
        self._axes = axes
        self._scorer = base.scorer
        self._rules = base.settings.cells
        self._strict = bool(base.sample.splits.folds)
        self.splits = base.sample.splits if self._strict else self._dealt(base.residual)
        self.tables: dict[Key, Floats] = {}
        self.gains: dict[Key, float] = {}
        weights = base.scorer.weights / base.scorer.unit_weight
        self._sd = math.sqrt(weights @ base.residual**2 / weights.sum())
        self._reach = self._rules.clip * self._sd
        if base.form.linked:
            self._reach = self._reach * np.sqrt(weights.mean() / weights)
        # Of the fit to all the rows, and then of each fold's.
        self._weights = [weights]
        self.residuals = [base.residual]
        for fold, rows in enumerate(self.splits.folds):
            self._weights.append(weights * self.splits.training(fold))
            self.residuals.append(base.residual)
            self.residuals[-1][rows] = (base.scorer.response - base.held_out)[rows]

    def _dealt(self, residual: Floats) -> Splits:
        """By the size of the residuals, so that neither row order nor units matter."""
        order = np.argsort(residual)
        count = min(math.ceil(self._rules.tested_rows * _FOLDS / len(order)), _FOLDS)
        return Splits(len(order), tuple(order[(k + 2) % _FOLDS :: _FOLDS] for k in range(count)))

    def _gradient(self, fit: int) -> Floats:
        residual = self.residuals[fit]
        if isinstance(self._scorer.likelihood, Quantile):
            # Its working residuals are bounded, so a large miss stays after a step has been taken.
            eta = self._scorer.response - residual
            return self._scorer.likelihood.residual(self._scorer.form.z - eta) * self._weights[fit]
        return residual.clip(-self._reach, self._reach) * self._weights[fit]

    def run(self) -> None:
        rules = self._rules
        singles, paired, tripled = (range(min(most, len(self._axes))) for most in rules.columns)
        keys: list[Key] = [(k,) for k in singles if self._axes[k].alone]
        keys += [(j, k) for k in paired for j in range(k)]
        heap = [(-np.inf, key) for key in keys]
        offered = set(keys)
        grids: dict[Key, CellGrid] = {}
        room = rules.most_cells
        gradient = self._gradient(0)
        squares = float(gradient @ gradient)
        while heap:
            key = heapq.heappop(heap)[1]
            if key not in grids:
                grids[key] = CellGrid(
                    [self._axes[k] for k in key], self._weights[0], gradient, rules
                )
            grid = grids[key]
            new = key not in self.tables
            gains = grid.gains(gradient, squares)
            smoothing = int(gains.argmax())
            gain = gains[smoothing] - rules.step_charge
            if not gain > 0 or (new and grid.size > room):
                del grids[key]
                continue
            # A step near the best is as good, and saves refreshing the rest.
            if (not heap or gain >= -heap[0][0] * rules.haste) and self._take(key, grid, smoothing):
                room -= grid.size if new else 0
                self.gains[key] = self.gains.get(key, 0) + gain
                gradient = self._gradient(0)
                squares = float(gradient @ gradient)
                if len(key) == 2 and key[1] in tripled:
                    triples = {tuple(sorted((*key, k))) for k in tripled if k not in key} - offered
                    offered |= triples
                    for triple in triples:
                        heapq.heappush(heap, (-gain, triple))
            heapq.heappush(heap, (-gain, key))

    def _take(self, key: Key, grid: CellGrid, smoothing: int) -> bool:
        """Whether the step stands. If not, that smoothing is not tried again."""
        gradients = list(map(self._gradient, range(len(self.residuals))))
        steps = grid.steps(gradients, self._weights, smoothing)
        moves = [step.take(grid.cells) for step in steps]
        if self._overshoots(moves[0]) or (
            self._strict
            and sum(map(self._gain, self.splits.folds, self.residuals[1:], moves[1:])) <= 0
        ):
            grid.bar(smoothing)
            return False
        for residual, move in zip(self.residuals, moves, strict=True):
            residual -= move
        self.tables[key] = self.tables.get(key, 0) + steps[0]
        return True

    def _overshoots(self, move: Floats) -> bool:
        """Steps on a rounded loss could swing back and forth for ever."""
        scorer = self._scorer
        if not scorer.likelihood.rough_curvature:
            return False
        eta = scorer.response - self.residuals[0]
        at = partial(scorer.likelihood.derivatives, scorer.form.z, weights=scorer.sample.weights)
        return at(eta).deviance - at(eta + move).deviance < self._sd**2 * scorer.unit_weight

    def _gain(self, rows: Ints, residual: Floats, move: Floats) -> float:
        return float(self._weights[0][rows] @ (move[rows] * (2 * residual[rows] - move[rows])))

    def cells(self, key: Key) -> Cells:
        axes = tuple(self._axes[k].axes[len(key) - 1] for k in key)
        label = f"cells({', '.join(axis.variable.label for axis in axes)})"
        unit = self._sd / _STEPS_IN_AN_SD
        return Cells(
            label, axes, tuple(np.rint(self.tables[key] / unit).astype(int).tolist()), unit
        )
