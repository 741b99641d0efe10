"""Categories and the calendar, as variables."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from unbend.engine.parts import Part
from unbend.passes.blocks import Block, Floats
from unbend.search.inputs.numbers import Number
from unbend.search.settings import ColumnSettings
from unbend.terms.design import Factor, Lookup, Variable
from unbend.terms.expressions import Column, DatePart, Expression
from unbend.terms.names import name_number, quote

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_LEAST_MISSING = 3


def effects_column(column: str, counts: Counter[str], least_rows: int = 1) -> Lookup:
    """The counts' levels are in order, as a survey's are."""
    levels = tuple(level for level, count in counts.items() if count >= least_rows)
    return Lookup(quote(column), column, levels, (0.0,) * len(levels), 0.0)


def category(
    column: str, counts: Counter[str], rows: int, declared: Sequence[str], least_rows: int = 1
) -> Factor:
    """Empty cells are a level of their own, if there are enough of them to learn from."""
    ordered = dict.fromkeys([*(k for k in declared if k in counts), *counts])
    sizes = {level: counts[level] for level in ordered if counts[level] >= least_rows}
    missing_level = len(sizes)
    if (missing := rows - counts.total()) >= _LEAST_MISSING:
        sizes[_unused("(missing)", counts)] = missing
    total = sum(sizes.values())
    shares = tuple(size / total for size in sizes.values())
    return Factor(quote(column), column, tuple(sizes), shares, (), missing_level)


def levels_part(factor: Factor) -> Part:
    """Every level keeps a column, so that all shrink toward their average and none to the first."""
    if factor.width < 3:
        return Part("line", (factor,))
    return Part("levels", (factor,), (0,), np.ones(factor.width))


def level_means(
    variable: Factor | Lookup,
    numbers: Sequence[Number],
    sample: Block,
    y: Floats,
    rules: ColumnSettings,
) -> Iterator[Part]:
    """Mundlak's (1978) columns: levels shrink toward what these predict, and not toward 0.

    Otherwise a slope would take up what the penalty keeps from the levels.
    """
    size = len(variable.levels)
    if not numbers or size < 2 * rules.levels_per_mean or not isinstance(variable.source, str):
        return
    codes = np.minimum(variable.codes(sample), size)
    rows = np.bincount(codes, minlength=size + 1)[:size]
    means = np.array([np.bincount(codes, n.deskewed, size + 1)[:size] for n in numbers])
    means = means / np.maximum(rows, 1)
    between = means**2 @ rows / len(codes)
    excess = np.where(between < 0.999, between - 2 * size / len(codes), 0)
    strength = np.abs(means @ np.bincount(codes, y - y.mean(), size + 1)[:size])
    strength[excess <= rules.least_between] = 0
    count = min(size // rules.levels_per_mean, rules.most_means, np.count_nonzero(strength))
    for k in np.argsort(-strength, kind="stable")[:count]:
        values = means[k] - means[k] @ rows / rows.sum()
        levels = variable.levels
        if isinstance(variable, Factor) and variable.missing_level != size:
            values[-1] = 0
        yield Part(
            "means", (Lookup(variable.label, variable.source, levels, tuple(values.tolist()), 0.0),)
        )


def calendar(column: str, sample: Block, span: float, rules: ColumnSettings) -> Iterator[Factor]:
    """The month, weekday and time of day, where the dates go round them more than once."""
    date = Column(column)
    name = quote(column)
    if span >= rules.season_days:
        yield from cycle(
            f"month({name})", DatePart(date, "month"), sample, lambda k: MONTHS[int(k) - 1]
        )
    if span >= 14:
        yield from cycle(
            f"weekday({name})", DatePart(date, "weekday"), sample, lambda k: WEEKDAYS[int(k) - 1]
        )
    if span >= 2:
        clocks = cycle(f"clock({name})", DatePart(date, "clock"), sample, _clock_time)
        fine = [
            f for f in clocks if f.width <= rules.most_clock_times and any(k % 1 for k in f.values)
        ]
        yield from fine or cycle(f"hour({name})", DatePart(date, "hour"), sample, "{:02.0f}".format)


def cycle(
    label: str, part: Expression, sample: Block, name: Callable[[float], str] = name_number
) -> Iterator[Factor]:
    """A level for each value that occurs; nothing, if only one does."""
    found = part.evaluate(sample)
    values, counts = np.unique(found[np.isfinite(found)], return_counts=True)
    if len(values) > 1:
        yield Factor(
            label=label,
            source=part,
            levels=tuple(map(name, values.tolist())),
            shares=tuple((counts / counts.sum()).tolist()),
            missing_level=len(values),
            values=tuple(values.tolist()),
        )


def date_part(variable: Variable) -> str:
    """As in "month", for a factor of the calendar; empty for any other variable."""
    if isinstance(variable, Factor) and isinstance(variable.source, DatePart):
        return variable.source.part
    return ""


def _clock_time(hours: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(hours * 60), 60))


def _unused(name: str, taken: Counter[str]) -> str:
    while name in taken:
        name = f"({name})"
    return name
