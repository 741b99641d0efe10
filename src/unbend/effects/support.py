"""How far the training rows bear out a contrast, and the groups for `--by`."""

from collections import Counter
from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import in_order, nearest
from unbend.effects.contrasts import CalendarMove, Change, Contrast, constants, even_factor
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.source import Source
from unbend.terms.design import Factor, Variable
from unbend.terms.expressions import Column, Cut
from unbend.terms.learning import distinct
from unbend.terms.names import name_number, order_levels
from unbend.terms.variables import Levelled

_MOST_GROUPS = 40
_FEW_VALUES = 12


def level_counts(source: Source, names: Sequence[str]) -> dict[str, Counter[str]]:
    def count(block: Block) -> np.ndarray:
        return np.array([block.labels(name).counts() for name in names])

    return dict(zip(names, source.map_merge(count, add, names), strict=True)) if names else {}


def fewer_rows(
    source: Source, contrasts: Sequence[Contrast], as_levels: set[str]
) -> dict[Contrast, int]:
    """Of the rows already at or beyond each side's values, the fewer; if a side fixes any."""

    def on_side(contrast: Contrast, change: Change, block: Block) -> int:
        rows = contrast.in_group(block)
        if isinstance(change, CalendarMove):
            rows &= change.part(block) == change.value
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
        if any(constants(each) or isinstance(each, CalendarMove) for each in contrast.changes)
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


def excursion(source: Source, contrast: Contrast, column: str) -> Excursion:
    def ends(block: Block) -> Floats:
        x = block.numbers(column)
        return np.fmin.reduce([x, -x], axis=1, initial=np.inf)

    def outside(block: Block) -> int:
        x = np.array([change(block).numbers(column) for change in contrast.changes])
        return int(((x < low) | (x > high)).any(axis=0).sum())

    low, high = (source.map_merge(ends, lambda a, b: np.minimum(a, b), [column]) * [1, -1]).tolist()
    return Excursion(column, source.map_merge(outside, add, contrast.needs), low, high)


def require_known_levels(source: Source, contrast: Contrast, variables: Sequence[Variable]) -> None:
    """A level that was never fitted would silently count as an average one."""
    known = [v for v in variables if isinstance(v, Levelled) and contrast.columns & {*v.columns}]

    def refusal(block: Block) -> str:
        for moved in (change(block) for change in contrast.changes):
            for variable in known:
                if (new := variable.unseen(moved) & ~variable.unseen(block)).any():
                    labels = variable.labels(moved)
                    return (
                        f'The what-if needs the level "{labels.levels[labels.codes[new.argmax()]]}"'
                        f" of {variable.label}, which has too few of the fitted rows to tell"
                        " anything, or none. Choose a commoner one."
                    )
        return ""

    names = distinct([contrast.needs, *(variable.columns for variable in known)])
    if known and (message := source.map_merge(refusal, lambda a, b: a or b, names)):
        raise UnbendError(message)


def grouping(source: Source, sample: Block, column: str) -> tuple[Factor, list[float]]:
    """A category's levels, a few numbers, or else quarters; and for those, their breaks."""
    values = sample.columns[column]
    breaks: list[float] = []
    basis: str | Column | Cut = column
    if isinstance(values, Labels):
        levels = order_levels(level_counts(source, [column])[column])
    elif len(seen := np.unique(values := in_order(values))) <= _FEW_VALUES:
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
