"""A contrast: the same rows under two what-ifs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from unbend.errors import UnbendError
from unbend.options import as_names
from unbend.passes.blocks import Block, Floats, Labels, Mask
from unbend.tables.table import Table
from unbend.terms.assignments import Assignment, WhatIf, compile_what_if
from unbend.terms.design import Factor, Variable
from unbend.terms.expressions import Column, Constant, DatePart, Expression
from unbend.terms.learning import distinct
from unbend.terms.names import enclose, quote

Value = float | str
Cycle = Literal["month", "weekday", "hour"]
CYCLES: dict[Cycle, range] = {"month": range(1, 13), "weekday": range(1, 8), "hour": range(24)}
Period = Cycle | Literal["year"]
PERIODS: dict[Period, range] = {"year": range(1, 10_000)}
PERIODS.update(CYCLES.items())
_CALENDAR = re.compile(
    r"(?:^|,)\s*(year|month|weekday|hour)\(\s*(`[^`]+`|[^()`]+?)\s*\)\s*=(?!=)\s*([^,]*?)\s*(?=,|$)"
)
YEAR = 365.25
_NOTHING = WhatIf("", ())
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
    read = ("hour" if part == "clock" else part for part in parts(tuple(variables)))
    found = {part if part in PERIODS else "month" for part in read}
    return [cycle for cycle in CYCLES if cycle in found]


class CalendarMove(NamedTuple):
    """Each date goes to the nearest such month, weekday or hour, so that a trend cancels out; or
    to the same season and weekday of such a year."""

    column: str
    cycle: Period
    value: int

    @property
    def text(self) -> str:
        return f"{self.cycle}({quote(self.column)}) = {self.value}"

    def part(self, block: Block) -> Floats:
        return DatePart(Column(self.column), self.cycle).evaluate(block)

    def __call__(self, block: Block) -> Block:
        moved = moved_dates(block, self.column, self.cycle, self.value)
        return Block({**block.columns, self.column: moved}, block.positions)


def moved_dates(block: Block, column: str, cycle: Period, value: Floats | float) -> Floats:
    days = block.numbers(column)
    steps = value - DatePart(Column(column), cycle).evaluate(block)
    if cycle == "year":
        return days + 7 * np.round(steps * YEAR / 7)
    if cycle == "month":
        return days + _months_on(np.nan_to_num(days), np.nan_to_num(steps))
    return days + (steps / 24 if cycle == "hour" else (steps + 3) % 7 - 3)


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


@dataclass(frozen=True)
class Change:
    """Assignments and moves in the calendar, all made at once and each to a column of its own."""

    what_if: WhatIf = _NOTHING
    calendar: tuple[CalendarMove, ...] = ()
    held_lags: tuple[str, ...] = ()  # The text names them, since a what-if would move them too.

    @classmethod
    def to_value(cls, column: str, value: Value, dated: bool = False) -> "Change":
        if isinstance(value, str):
            text = enclose(value, "'")
            assignment = Assignment(column, Constant(1.0), (value,))
        else:
            text = repr(value + 0.0).removesuffix(".0")
            if dated and value % 1 == 0:
                text = f"'{np.datetime64(int(value), 'D')}'"
            assignment = Assignment(column, Constant(value))
        return cls(WhatIf(f"{quote(column)} = {text}", (assignment,)))

    def __add__(self, other: "Change") -> "Change":
        text = ", ".join(filter(None, [self.what_if.text, other.what_if.text]))
        assignments = self.what_if.assignments + other.what_if.assignments
        held_lags = self.held_lags + other.held_lags
        return Change(WhatIf(text, assignments), self.calendar + other.calendar, held_lags)

    @property
    def text(self) -> str:
        held = (f"{lag} = {lag}" for lag in self.held_lags if lag not in self.columns)
        texts = *(each.text for each in self.calendar), self.what_if.text, *held
        return ", ".join(filter(None, texts))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(each.column for each in self.calendar), *self.what_if.columns)

    @property
    def needs(self) -> tuple[str, ...]:
        return self.columns + self.what_if.needs

    def __call__(self, block: Block) -> Block:
        block = self.what_if(block)
        for move in self.calendar:
            block = move(block)
        return block


def parse_change(given: str | Sequence[str], table: Table) -> Change:
    calendar: list[CalendarMove] = []
    rest = []
    for text in as_names(given):
        if isinstance(text, str) and (found := _CALENDAR.findall(text)):
            calendar += (_calendar_move(table, *each) for each in found)
            if not (text := _CALENDAR.sub("", text).removeprefix(",").strip()):
                continue
        rest.append(text)
    change = Change(compile_what_if(rest, table), tuple(calendar))
    if not change.columns:
        raise UnbendError('A what-if needs a change, such as "tv = tv * 1.1".')
    if twice := [name for name in change.columns if change.columns.count(name) > 1]:
        raise UnbendError(f'"{twice[0]}" is assigned twice; give each column one value.')
    return change


def _calendar_move(table: Table, cycle: Period, name: str, value: str) -> CalendarMove:
    column = table.resolve(name.strip("`"))
    values = PERIODS[cycle]
    if table.columns[column].kind != "date":
        raise UnbendError(f"{cycle}() needs a column of dates; see --as COL=date.")
    if not (value.isdecimal() and int(value) in values):
        raise UnbendError(f"Set {cycle}() to a number from {values[0]} to {values[-1]}.")
    return CalendarMove(column, cycle, int(value))


def constants(change: Change | None) -> dict[str, Floats | Labels]:
    """The columns that it sets to one value for all rows, each as a single row."""
    assignments = change.what_if.assignments if change else ()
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
        read = (each.needs for each in self.changes)
        return distinct([*read, self.by.columns if self.by else ()])

    def in_group(self, block: Block) -> Mask:
        return self.by.codes(block) == self.group if self.by else np.ones(len(block), dtype=bool)
