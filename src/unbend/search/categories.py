"""Categories and the calendar, as variables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from unbend.passes.blocks import Block
from unbend.search.numbers import SEASON_DAYS
from unbend.search.parts import Part
from unbend.terms.design import Factor, Lookup
from unbend.terms.expressions import Column, DatePart
from unbend.terms.names import order_levels, quote

# With more levels than these, a category becomes one column of effects.
MOST_LEVELS = 80
MOST_INDICATORS = 300  # Of all categories together; the widest give way first.
RARE = 3  # Levels with fewer rows may be pooled.
_FEW_LEVELS = 10
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def too_wide(levels: Mapping[str, Counter[str]]) -> set[str]:
    names = sorted(levels, key=lambda name: len(levels[name]))
    totals = accumulate(len(levels[name]) for name in names)
    return {
        name
        for name, total in zip(names, totals, strict=True)
        if len(levels[name]) > (MOST_LEVELS if total <= MOST_INDICATORS else _FEW_LEVELS)
    }


def effects_column(column: str, counts: Counter[str]) -> Lookup:
    return Lookup(quote(column), column, tuple(order_levels(counts)), (0.0,) * len(counts), 0.0)


def category(
    column: str, counts: Counter[str], rows: int, declared: Sequence[str], pool: bool = False
) -> Factor:
    """Empty cells are a level of their own, if there are enough of them to learn from."""
    ordered = list(dict.fromkeys([*(k for k in declared if k in counts), *order_levels(counts)]))
    rare = [level for level in ordered if counts[level] < RARE]
    if not pool or len(rare) < 2 or len(rare) == len(ordered):
        rare = []
    sizes = {level: counts[level] for level in ordered if not rare or counts[level] >= RARE}
    missing, missing_level = rows - counts.total(), None
    if missing >= RARE:
        missing_level = len(sizes)
        sizes[_unused("(missing)", counts)] = missing
    if rare:
        sizes[_unused("(other)", counts)] = sum(counts[level] for level in rare)
    total = sum(sizes.values())
    shares = tuple(size / total for size in sizes.values())
    missing_level = len(sizes) if missing_level is None else missing_level
    return Factor(quote(column), column, tuple(sizes), shares, tuple(rare), missing_level)


def levels_part(factor: Factor) -> Part:
    """Every level keeps a column, so that all shrink toward their average and none to the first."""
    if factor.width < 3:
        return Part("line", (factor,))
    return Part("levels", (factor,), (0,), np.ones(factor.width))


def calendar(column: str, sample: Block, span: float) -> Iterator[Factor]:
    """The month, weekday and hour, where the dates go round them more than once."""
    hours = tuple(f"{hour:02}" for hour in range(24))
    cycles = (
        ("month", SEASON_DAYS, _MONTHS, 1),
        ("weekday", 14, _WEEKDAYS, 1),
        ("hour", 2, hours, 0),
    )
    for name, least_span, names, first in cycles:
        part = DatePart(Column(column), name)  # type: ignore[arg-type]
        found = part.evaluate(sample)
        values, counts = np.unique(found[np.isfinite(found)], return_counts=True)
        if span >= least_span and len(values) > 1:
            yield Factor(
                label=f"{name}({quote(column)})",
                source=part,
                levels=tuple(names[int(value) - first] for value in values),
                shares=tuple((counts / counts.sum()).tolist()),
                missing_level=len(values),
                values=tuple(values.tolist()),
            )


def _unused(name: str, taken: Counter[str]) -> str:
    while name in taken:
        name = f"({name})"
    return name
