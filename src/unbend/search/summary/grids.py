"""The parts that no one column's curve shows: pairs, triples and calendar cycles, each on a grid.

A cell holds the mean, over the rows in it, of what the part adds to the fitted value. So products,
surfaces and tables of cells on the same columns make one picture, which is blank where no row lies.
"""

import math
from collections.abc import Sequence

import numpy as np

from unbend.findings.evidence import GridSide, PartGrid
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.search.finish import Finished
from unbend.search.summary.parts import Dimension, additions

_MOST_PANELS = 150
_MOST_BINS = 53, 12, 8  # Along one side, in a grid of one, two and three.
_MOST_STEPS = 24  # With ample rows, so many values are each shown by themselves.
_MOST_LEVELS = 12
_MOST_ACROSS = 6
_PANELS = 3
_CELL_ROWS = 5


def part_grids(finished: Finished, sample: Block) -> tuple[tuple[PartGrid, ...], int]:
    """The largest, in order, and how many there are in all."""
    dates = {reading.name for reading in finished.model.readings if reading.kind == "date"}
    parts = [
        (part, added)
        for part, added in additions(finished, sample).items()
        if 1 < len(part) <= 3 or (len(part) == 1 and part[0].cycle)
    ]
    panels = np.cumsum([_PANELS if len(part) == 3 else 1 for part, _ in parts])
    drawn = parts[: np.count_nonzero(panels <= _MOST_PANELS)]
    return tuple(_grid(*each, sample, dates) for each in drawn), len(parts)


def _grid(sides: Sequence[Dimension], added: Floats, sample: Block, dates: set[str]) -> PartGrid:
    """Categories run upward, where their names have room. The coarsest of three makes panels."""
    columns = [(each.column, each.cycle, each.values(sample)) for each in sides]
    columns.sort(key=lambda each: -_distinct(each[2]))
    columns[:2] = sorted(columns[:2], key=lambda each: _distinct(each[2]) * _named(each[2]))
    cells = len(sample) / _CELL_ROWS / (_PANELS if len(sides) == 3 else 1)
    bins = int(np.clip(cells ** (1 / min(len(sides), 2)), 3, _MOST_BINS[len(sides) - 1]))
    found = []
    codes = []
    for k, (name, part, values) in enumerate(columns):
        if isinstance(values, Labels):
            side, code = _by_level(name, values, (_MOST_ACROSS, _MOST_LEVELS, _PANELS)[k])
        else:
            kind = part or ("date" if name in dates else "number")
            whole = _PANELS if k == 2 else max(min(2 * bins, _MOST_STEPS), bins, _MOST_LEVELS)
            side, code = _by_value(name, kind, values, _PANELS if k == 2 else bins, whole)
        found.append(side)
        codes.append(code)
    shape = [side.size for side in found]
    inside = np.min(codes, axis=0) >= 0
    cell = np.ravel_multi_index([code[inside] for code in codes], shape)
    rows, sums = (np.bincount(cell, w, math.prod(shape)) for w in (None, added[inside]))
    means = np.where(rows > 0, sums / np.maximum(rows, 1) - added.mean(), np.nan)
    return PartGrid(tuple(found), means.reshape(shape))


def _named(values: Floats | Labels) -> bool:
    return isinstance(values, Labels)


def _distinct(values: Floats | Labels) -> int:
    return len(np.unique(values.codes if isinstance(values, Labels) else values))


def _by_level(name: str, values: Labels, most: int) -> tuple[GridSide, Ints]:
    counts = values.counts()
    shown = sorted(level for level, _ in counts.most_common(most)) or [""]
    codes = values.recode({level: k for k, level in enumerate(shown)}, unknown=-1)
    return GridSide(name, "category", tuple(shown), partial=len(counts) > most), codes


def _by_value(name: str, kind: str, values: Floats, bins: int, whole: int) -> tuple[GridSide, Ints]:
    """Each of up to `whole` values by itself; or bins with about as many rows each."""
    known = np.isfinite(values)
    edges = np.unique(values[known])
    if len(edges) <= whole:
        side = GridSide(name, kind, values=tuple(edges.tolist()) or (0.0,))
        return side, np.where(known, np.searchsorted(edges, values), -1)
    # Partly by distinct values, so that one common value leaves bins for the others.
    mixed = np.append(values[known], np.repeat(edges, len(values) // (4 * len(edges))))
    edges = np.unique(np.quantile(mixed, np.linspace(0, 1, bins + 1), method="nearest"))
    codes = np.searchsorted(edges[1:-1], values, side="right")
    return GridSide(name, kind, edges=tuple(edges.tolist())), np.where(known, codes, -1)
