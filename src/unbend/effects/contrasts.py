"""A contrast: the same rows under two what-ifs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Labels, Mask
from unbend.tables.table import Table
from unbend.terms.assignments import WhatIf, compile_what_if
from unbend.terms.design import Factor, Variable
from unbend.terms.expressions import Column, Constant, DatePart, Expression
from unbend.terms.learning import distinct
from unbend.terms.names import quote

Cycle = Literal["month", "weekday", "hour"]
CYCLES: dict[Cycle, range] = {"month": range(1, 13), "weekday": range(1, 8), "hour": range(24)}
_CALENDAR = re.compile(r"\s*(month|weekday|hour)\(\s*`?(.+?)`?\s*\)\s*=(?!=)\s*(.*?)\s*")
_ONE_ROW = Block({}, np.arange(1))


def cycles_of(variables: Sequence[Variable], column: str) -> list[Cycle]:
    """The parts of the calendar that these read from a column of dates."""

    def parts(node: Any) -> Iterator[str]:
        if isinstance(node, DatePart) and column in node.columns:
            yield node.part
        elif isinstance(node, msgspec.Struct):
            for member in msgspec.structs.astuple(node):
                yield from parts(member)
        elif isinstance(node, tuple) and node and isinstance(node[0], msgspec.Struct):
            for item in node:
                yield from parts(item)

    # Any other part is a place in the year, such as its day, and is shown by month.
    found = {p if p in (*CYCLES, "year") else "month" for p in parts(tuple(variables))}
    return [cycle for cycle in CYCLES if cycle in found]


@dataclass(frozen=True)
class CalendarMove:
    """Each date goes to the nearest such month, weekday or hour, so that a trend cancels out."""

    column: str
    cycle: Cycle
    value: int

    @property
    def text(self) -> str:
        return f"{self.cycle}({quote(self.column)}) = {self.value}"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    needs = columns

    def part(self, block: Block) -> Floats:
        return DatePart(Column(self.column), self.cycle).evaluate(block)

    def __call__(self, block: Block) -> Block:
        days = block.numbers(self.column)
        steps = self.value - self.part(block)
        if self.cycle == "month":
            moved = days + _months_on(np.nan_to_num(days), np.nan_to_num(steps))
        else:
            moved = days + (steps / 24 if self.cycle == "hour" else (steps + 3) % 7 - 3)
        return Block({**block.columns, self.column: moved}, block.positions)


def _months_on(days: Floats, steps: Floats) -> Floats:
    """In whole weeks, so that the weekday stays. Half a year goes either way, by turns."""
    day = np.floor(days).astype(int)
    month = day.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    ahead = (steps.astype(int) + 6) % 12 - 6
    ahead[(ahead == -6) & ((day + month // 12) % 2 == 1)] = 6
    own, other = np.array([month, month + ahead], "datetime64[M]").astype("datetime64[D]")
    # Rounding to weeks moves a day by up to three, and it must stay within the month.
    wanted = other.astype(int) + np.clip(day - own.astype(int), 3, 24)
    return np.where(ahead == 0, 0, 7 * np.round((wanted - day) / 7))


Change = WhatIf | CalendarMove


def parse_change(given: str | Sequence[str], table: Table) -> Change:
    found = _CALENDAR.fullmatch(given) if isinstance(given, str) else None
    if not found:
        if not (change := compile_what_if(given, table)).columns:
            raise UnbendError('A what-if needs a change, such as "tv = tv * 1.1".')
        return change
    cycle = next(each for each in CYCLES if each == found[1])
    column = table.resolve(found[2])
    values = CYCLES[cycle]
    if table.columns[column].kind != "date":
        raise UnbendError(f"{cycle}() needs a column of dates; see --as COL=date.")
    if not (found[3].isdecimal() and int(found[3]) in values):
        raise UnbendError(f"Set {cycle}() alone, to a number from {values[0]} to {values[-1]}.")
    return CalendarMove(column, cycle, int(found[3]))


def constants(change: Change | None) -> dict[str, Floats | Labels]:
    """The columns that it sets to one value for all rows, each as a single row."""
    assignments = change.assignments if isinstance(change, WhatIf) else ()
    fixed = (each for each in assignments if isinstance(each.value, Constant))
    return {each.column: each.evaluate(_ONE_ROW) for each in fixed}


def even_factor(
    label: str, source: str | Expression, levels: Sequence[str], missing_level: int
) -> Factor:
    """An unseen level counts as an equal share of each."""
    shares = (1 / len(levels),) * len(levels)
    return Factor(label, source, tuple(levels), shares, missing_level=missing_level)


@dataclass(frozen=True)
class Contrast:
    change: Change
    against: Change | None = None  # None for the rows as they are.
    by: Factor | None = None
    group: int = 0  # The level of `by` whose rows are averaged.
    uniform: bool = False  # Whether the figure that is wanted is the same in every row.

    @property
    def changes(self) -> list[Change]:
        return [self.change, self.against] if self.against else [self.change]

    @cached_property
    def columns(self) -> frozenset[str]:
        """Those that either side changes."""
        return frozenset(name for change in self.changes for name in change.columns)

    @property
    def needs(self) -> tuple[str, ...]:
        read = (each.columns + each.needs for each in self.changes)
        return distinct([*read, self.by.columns if self.by else ()])

    def in_group(self, block: Block) -> Mask:
        return self.by.codes(block) == self.group if self.by else np.ones(len(block), dtype=bool)
