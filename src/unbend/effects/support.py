"""How far the training rows bear out a contrast, and the groups for `--by`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from unbend.effects.contrasts import CalendarMove, Contrast, constants
from unbend.effects.levels import add_each
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Labels, Mask
from unbend.passes.source import Source
from unbend.terms.design import Factor
from unbend.terms.expressions import Column, Cut
from unbend.terms.learning import distinct
from unbend.terms.names import name_number, order_levels
from unbend.terms.variables import Levelled

_MOST_GROUPS = 40
_FEW_VALUES = 12


def level_counts(source: Source, names: Sequence[str]) -> dict[str, Counter[str]]:
    def count(block: Block) -> dict[str, Counter[str]]:
        return {name: block.labels(name).counts() for name in names}

    return source.map_merge(count, add_each, names) if names else {}


def fewer_rows(source: Source, contrasts: Sequence[Contrast], as_levels: set[str]) -> list[float]:
    """Of the rows already at or beyond each side's values, the fewer; inf where none is fixed."""

    def count(block: Block) -> Floats:
        return np.array([_rows_by_side(each, as_levels, block) for each in contrasts])

    if not (names := distinct(each.needs for each in contrasts if _is_fixed(each))):
        return [np.inf] * len(contrasts)
    return source.map_merge(count, add, names).min(axis=1).tolist()


def _is_fixed(contrast: Contrast) -> bool:
    changes = contrast.change, contrast.against
    return any(constants(each) or isinstance(each, CalendarMove) for each in changes)


def _rows_by_side(contrast: Contrast, as_levels: set[str], block: Block) -> list[float]:
    changes, counts = (contrast.change, contrast.against), []
    if not _is_fixed(contrast):
        return [np.inf, np.inf]
    group = np.ones(len(block), dtype=bool)
    if contrast.by is not None and contrast.group is not None:
        group = contrast.by.codes(block) == contrast.group
    first = block.take(slice(1))
    for change, other in changes, changes[::-1]:
        rows = group.copy()
        if isinstance(change, CalendarMove):
            rows &= change.part(block) == change.value
        for name in constants(change) if change and len(block) else ():
            own, value = block.columns[name], change(first).columns[name]  # type: ignore[misc]
            if isinstance(own, Labels) and isinstance(value, Labels):
                rows &= own.recode({value.levels[value.codes[0]]: 1}, unknown=0) == 1
            elif name in as_levels:
                rows &= own == value
            elif other and name in constants(other):
                rows &= (own - value) * (value - other(first).columns[name]) >= 0  # type: ignore[operator]
        counts.append(float(np.count_nonzero(rows)))
    return counts


class Excursion(NamedTuple):
    """A what-if takes `column` outside its training range, in so many rows."""

    column: str
    rows: int
    low: float
    high: float


def excursions(source: Source, contrast: Contrast, numbers: Sequence[str]) -> list[Excursion]:
    if isinstance(contrast.change, CalendarMove) or not numbers:
        return []

    def extremes(block: Block) -> Floats:
        columns = map(block.numbers, numbers)
        return np.array([np.fmin.reduce([x, -x], axis=1, initial=np.inf) for x in columns])

    ends = (source.map_merge(extremes, lambda a, b: np.minimum(a, b), numbers) * [1, -1]).tolist()
    ranges = dict(zip(numbers, ends, strict=True))
    counts = source.map_merge(partial(_outside, contrast, ranges), add, contrast.needs).tolist()
    return [Excursion(n, k, *ranges[n]) for n, k in zip(numbers, counts, strict=True) if k]


def _outside(contrast: Contrast, ranges: Mapping[str, list[float]], block: Block) -> Floats:
    (first, second), _ = contrast.sides(block)

    def beyond(x: Floats, low: float, high: float) -> Mask:
        return (x < low) | (x > high)

    return np.array(
        [
            np.sum(beyond(first.block.numbers(n), *ends) | beyond(second.block.numbers(n), *ends))
            for n, ends in ranges.items()
        ]
    )


def require_known_levels(source: Source, contrast: Contrast, known: Sequence[Levelled]) -> None:
    """A level that was never fitted would silently count as an average one."""

    def strangers(block: Block) -> dict[str, str]:
        found = {}
        for side in contrast.sides(block)[0]:
            for variable in known:
                if (new := variable.unseen(side.block) & ~variable.unseen(block)).any():
                    labels = variable.labels(side.block)
                    found[variable.label] = labels.levels[labels.codes[new.argmax()]]
        return found

    names = distinct([contrast.needs, *(variable.columns for variable in known)])
    for label, level in (
        source.map_merge(strangers, lambda a, b: b | a, names) if known else {}
    ).items():
        raise UnbendError(
            f'The what-if needs the level "{level}" of {label}, which has too few of the fitted'
            " rows to tell anything, or none. Choose a commoner one."
        )


def grouping(source: Source, sample: Block, column: str) -> tuple[Factor, list[float]]:
    """A category's levels, a few numbers, or else quarters; and for those, their breaks."""
    values, breaks = sample.columns[column], list[float]()
    basis: str | Column | Cut = column
    if isinstance(values, Labels):
        levels = order_levels(level_counts(source, [column])[column])
    elif len(seen := np.unique(values[np.isfinite(values)])) <= _FEW_VALUES:
        basis, levels = Column(column), list(map(name_number, seen.tolist()))
    else:
        quartiles = np.unique(np.nanquantile(values, [0.25, 0.5, 0.75], method="nearest"))
        breaks = quartiles[quartiles < seen[-1]].tolist() or [float(seen[-2])]
        basis = Cut(Column(column), tuple(breaks), -np.inf, np.inf, True, True)
        levels = [str(k + 1) for k in range(len(breaks) + 1)]
    if not 0 < len(levels) <= _MOST_GROUPS:
        raise UnbendError(
            f'--by column "{column}" has {len(levels):,} levels; it needs 1 to {_MOST_GROUPS}.'
            " Choose another, or narrow the rows with --where."
        )
    shares = (1 / len(levels),) * len(levels)
    return Factor(f"by({column})", basis, tuple(levels), shares, (), len(levels)), breaks
