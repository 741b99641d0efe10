"""A model as a sum of parts. Terms on the same columns, or parts of a calendar, make one.

The parts that no one column's curve shows, such as pairs and calendar cycles, are drawn on grids.
A cell holds the mean, over its rows, of the prediction less what it would be with the part at its
average. So products, surfaces and tables of cells on the same columns make one picture, and it is
in the target's own units.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from unbend.effects.changes import scattered
from unbend.findings.evidence import GridSide, PartGrid
from unbend.findings.summary import PartSize
from unbend.model.explain import term_contributions
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.passes.moments import Moments
from unbend.search.finish import Finished
from unbend.search.picks import curved_columns
from unbend.solvers.evidence import ridge
from unbend.terms.expressions import Column, DatePart, Expression
from unbend.terms.variables import Basis, Cells, Levelled, Numeric, Variable

_MEASURED_ROWS = 3000
_BINS = 32
_BIN_ROWS = 20
_MOST_PANELS = 150
_PANELS = 3  # Of a triple.
_MOST_BINS = 53, 12, 8  # Along one side, in a grid of one, two and three.
_MOST_LEVELS = 6, 12, _PANELS  # Across, upward, and as panels.
_CELL_ROWS = 5


@dataclass(frozen=True, order=True)
class Dimension:
    column: str
    cycle: str = ""  # Such as "weekday".
    expression: Expression | None = field(default=None, compare=False)

    @property
    def label(self) -> str:
        return f"{self.cycle}({self.column})" if self.cycle else self.column

    def values(self, rows: Block) -> Floats | Labels:
        return self.expression.evaluate(rows) if self.expression else rows.columns[self.column]

    def binned(self, rows: Block, bins: int, whole: int) -> tuple[GridSide, Ints]:
        """Up to `whole` values or levels by themselves; or bins with about as many rows each.

        An empty cell, or a rarer level, gets the code -1.
        """
        values = self.values(rows)
        if isinstance(values, Labels):
            counts = values.counts()
            shown = sorted(level for level, _ in counts.most_common(whole)) or [""]
            side = GridSide(self.column, "category", tuple(shown), partial=len(counts) > whole)
            return side, values.recode({level: k for k, level in enumerate(shown)}, unknown=-1)
        kind = self.cycle or "number"
        known = np.isfinite(values)
        edges = np.unique(values[known])
        if len(edges) <= whole:
            side = GridSide(self.column, kind, values=tuple(edges.tolist()) or (0.0,))
        else:
            # Partly by distinct values, so that one common value leaves bins for the others.
            mixed = np.append(values[known], np.repeat(edges, len(values) // (4 * len(edges))))
            edges = np.unique(np.quantile(mixed, np.linspace(0, 1, bins + 1), method="nearest"))
            side = GridSide(self.column, kind, edges=tuple(edges.tolist()))
        codes = np.searchsorted(edges[1 : side.size], values, side="right")
        return side, np.where(known, codes, -1)


def additions(finished: Finished, rows: Block) -> dict[tuple[Dimension, ...], Floats]:
    """What each part adds to the fitted values; the part that varies most comes first."""
    model = finished.model
    cycles = {k: part.cycles for k, part in enumerate(finished.parts)}
    design = model.design
    totals = dict[tuple[Dimension, ...], Floats]()
    for k, values in term_contributions(model, design.evaluate(rows)):
        variables = (design.variables[i] for i in design.terms[k].variables)
        sides = zip_longest(variables, cycles.get(k, ()))
        key = tuple(sorted({each for side in sides for each in _dimensions(*side)}))
        totals[key] = totals.get(key, 0) + values
    most = min(max(len(rows) // _BIN_ROWS, 4), _BINS - 1)
    paired = {each for key in totals if key[1:] for each in key}
    bins = {each: each.binned(rows, most, max(most, 12))[1] + 1 for each in paired}
    # A product with an indicator repeats much of a column's own effect, which is no pair's doing.
    for key in [key for key in totals if key[1:]]:
        for each, own in zip(key, _alone(totals[key], [bins[d] for d in key]), strict=True):
            totals[key] = totals[key] - own
            totals[each,] = totals.get((each,), 0) + own
    return dict(sorted(totals.items(), key=lambda item: -item[1].std()))


def _alone(added: Floats, bins: Sequence[Ints]) -> list[Floats]:
    """The least-squares fit of one effect for each bin of each column."""
    codes = [own + k * _BINS for k, own in enumerate(bins)]
    size = _BINS * len(bins) + 1
    pairs = np.concatenate([a * size + b for a in codes for b in codes])
    scatter = np.bincount(pairs, minlength=size**2).reshape(size, size).astype(float)
    scatter[-1] = sum(np.bincount(own, added - added.mean(), size) for own in codes)
    effects = ridge(
        Moments(len(added), len(added), np.zeros(size), scatter), np.full(size - 1, 1e6)
    ).slopes
    return [effects[own] for own in codes]


def _dimensions(variable: Variable, cycle: Any = None) -> Iterator[Dimension]:
    """`cycle` is the one that its part says it follows."""
    if isinstance(variable, Cells):
        yield from (each for axis in variable.axes for each in _dimensions(axis.variable))
        return
    source = variable.expression if isinstance(variable, Numeric | Basis) else None
    inner = variable.source if isinstance(variable, Levelled) else source
    for name in variable.columns:
        if isinstance(inner, DatePart):
            yield Dimension(name, inner.part, inner)
        elif cycle == "season" and not isinstance(inner, str):
            yield Dimension(name, cycle, inner)
        elif cycle:
            yield Dimension(name, cycle, DatePart(Column(name), cycle))
        else:
            yield Dimension(name)


def part_sizes(finished: Finished) -> tuple[PartSize, ...]:
    rows = scattered(finished.selected.training.sample, _MEASURED_ROWS)
    curved = set(curved_columns(finished))
    curved |= {table.columns[0] for table in finished.candidate.tables if len(table.axes) == 1}
    return tuple(
        PartSize(
            tuple(each.label for each in part),
            float(added.std()),
            len(part) == 1 and part[0].label in curved,
        )
        for part, added in additions(finished, rows).items()
        if part
    )


def part_grids(finished: Finished) -> tuple[tuple[PartGrid, ...], int]:
    """The largest, in order, and how many there are in all."""
    sample = finished.selected.training.sample
    dates = {reading.name for reading in finished.model.readings if reading.kind == "date"}
    parts = [
        (part, added)
        for part, added in additions(finished, sample).items()
        if 1 < len(part) <= 3 or (len(part) == 1 and part[0].cycle)
    ]
    panels = np.cumsum([_PANELS if len(part) == 3 else 1 for part, _ in parts])
    drawn = parts[: np.count_nonzero(panels <= _MOST_PANELS)]
    fitted = finished.model.fitted(sample)
    mean = finished.model.outcome.mean
    predicted = mean(fitted)
    grids = (
        _grid(part, predicted - mean(fitted - added + added.mean()), sample, dates)
        for part, added in drawn
    )
    return tuple(sorted(grids, key=lambda grid: -grid.size)), len(parts)


def _grid(part: Sequence[Dimension], added: Floats, sample: Block, dates: set[str]) -> PartGrid:
    """Categories run upward, where their names have room. The coarsest of three makes panels."""
    finest = {each: each.binned(sample, _BINS, _BINS)[0] for each in part}
    order = sorted(part, key=lambda each: -finest[each].size)
    order[:2] = sorted(order[:2], key=lambda each: len(finest[each].levels))
    cells = len(sample) / _CELL_ROWS / (_PANELS if len(part) == 3 else 1)
    bins = int(np.clip(cells ** (1 / min(len(part), 2)), 3, _MOST_BINS[len(part) - 1]))
    sides = []
    codes = []
    for k, each in enumerate(order):
        whole = _MOST_LEVELS[k] if k == 2 or finest[each].levels else max(2 * bins, 12)
        side, code = each.binned(sample, min(bins, whole), whole)
        sides.append(side._replace(kind="date") if each.label in dates else side)
        codes.append(code)
    shape = [side.size for side in sides]
    inside = (np.min(codes, axis=0) >= 0) & np.isfinite(added)
    cell = np.ravel_multi_index([code[inside] for code in codes], shape)
    rows = np.bincount(cell, minlength=math.prod(shape))
    sums = np.bincount(cell, added[inside], len(rows))
    return PartGrid(tuple(sides), (sums / rows).reshape(shape), rows.reshape(shape))
