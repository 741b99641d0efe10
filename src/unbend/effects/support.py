"""How far the training rows bear out a contrast, and the groups for `--by`."""

from collections.abc import Sequence
from itertools import product
from operator import add
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import finite_values, nearest
from unbend.effects.contrasts import Change, Contrast, constants, even_factor
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Labels
from unbend.passes.source import Source
from unbend.terms.expressions import Column, Cut
from unbend.terms.learning import distinct, learn, levels_of
from unbend.terms.names import name_number, order_levels
from unbend.terms.variables import Factor, Levelled, Variable

_MOST_GROUPS = 40
_FEW_VALUES = 12


def fewer_rows(
    source: Source, contrasts: Sequence[Contrast], as_levels: set[str]
) -> dict[Contrast, int]:
    """Of the rows already at or beyond each side's values, the fewer; if a side fixes any."""

    def on_side(contrast: Contrast, change: Change, block: Block) -> int:
        rows = contrast.in_group(block)
        for move in change.calendar:
            rows &= move.part(block) == move.value
        other = constants(contrast.against if change is contrast.change else contrast.change)
        for name, value in constants(change).items():
            if isinstance(value, Labels):
                rows &= block.labels(name).recode({value.levels[value.codes[0]]: 1}, unknown=0) == 1
            elif name in as_levels:
                rows &= block.numbers(name) == value
            elif isinstance(start := other.get(name), np.ndarray):
                rows &= (block.numbers(name) - value) * (value - start) >= 0
        return int(rows.sum())

    def count(block: Block) -> np.ndarray:
        return np.array([[on_side(c, c.changes[k], block) for k in (0, -1)] for c in fixed])

    fixed = [
        contrast
        for contrast in contrasts
        if any(constants(each) or each.calendar for each in contrast.changes)
    ]
    if not fixed:
        return {}
    counts = source.map_merge(count, add, distinct(each.needs for each in fixed))
    return dict(zip(fixed, counts.min(axis=1).tolist(), strict=True))


class Excursion(NamedTuple):
    """A what-if takes `column` outside its training range, in so many rows."""

    column: str
    rows: int
    low: float
    high: float


def excursion(
    source: Source, contrast: Contrast, column: str, low: float, high: float
) -> Excursion:
    def outside(block: Block) -> int:
        x = np.array([change(block).numbers(column) for change in contrast.changes])
        return int(((x < low) | (x > high)).any(axis=0).sum())

    return Excursion(column, source.map_merge(outside, add, contrast.needs), low, high)


def require_known_levels(source: Source, contrast: Contrast, variables: Sequence[Variable]) -> None:
    """A level that was never fitted would silently count as an average one."""
    known = [v for v in variables if isinstance(v, Levelled) and contrast.columns & {*v.columns}]

    def check(block: Block) -> None:
        for change, variable in product(contrast.changes, known):
            if (new := variable.unseen(moved := change(block)) & ~variable.unseen(block)).any():
                labels = variable.labels(moved)
                raise UnbendError(
                    f'The what-if needs the level "{labels.levels[labels.codes[new.argmax()]]}" of'
                    f" {variable.label}, which has too few of the fitted rows to tell anything, or"
                    " none. Choose a commoner one."
                )

    if known:
        names = distinct([contrast.needs, *(variable.columns for variable in known)])
        source.map_merge(check, lambda *_: None, names)


def grouping(source: Source, sample: Block, column: str) -> tuple[Factor, list[float]]:
    """A category's levels, a few numbers, or else quarters; and for those, their breaks."""
    values = sample.columns[column]
    breaks: list[float] = []
    basis: str | Column | Cut = column
    if isinstance(values, Labels):
        levels = order_levels(learn(levels_of, column, source))
    elif len(seen := np.unique(values := finite_values(sample, column))) <= _FEW_VALUES:
        basis = Column(column)
        levels = list(map(name_number, seen.tolist()))
    else:
        quartiles = np.unique(nearest(values, [0.25, 0.5, 0.75]))
        breaks = quartiles[quartiles < seen[-1]].tolist() or [float(seen[-2])]
        basis = Cut(Column(column), tuple(breaks), -np.inf, np.inf, True, True)
        levels = [str(k + 1) for k in range(len(breaks) + 1)]
    if not 0 < len(levels) <= _MOST_GROUPS:
        raise UnbendError(
            f'--by column "{column}" has {len(levels):,} levels; it needs 1 to {_MOST_GROUPS}.'
            " Choose another, or narrow the rows with --where."
        )
    return even_factor(column, basis, levels, len(levels)), breaks
