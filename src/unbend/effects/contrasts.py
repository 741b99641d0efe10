"""A contrast: the same rows under two what-ifs. Only the terms that they touch are redone."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Mask
from unbend.tables.table import Table
from unbend.terms.assignments import WhatIf, compile_what_if
from unbend.terms.design import Design, Evaluated, Factor
from unbend.terms.expressions import Column, Constant, DatePart
from unbend.terms.learning import distinct
from unbend.terms.names import quote

Cycle = Literal["month", "weekday", "hour"]
CYCLES: dict[Cycle, range] = {"month": range(1, 13), "weekday": range(1, 8), "hour": range(24)}
_CALENDAR = re.compile(r"\s*(month|weekday|hour)\(\s*`?(.+?)`?\s*\)\s*=(?!=)\s*(.*?)\s*")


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
        days, steps = block.numbers(self.column), self.value - self.part(block)
        if self.cycle == "month":
            moved = days + _months_on(np.nan_to_num(days), np.nan_to_num(steps))
        else:
            moved = days + (steps / 24 if self.cycle == "hour" else (steps + 3) % 7 - 3)
        return Block({**block.columns, self.column: moved}, block.positions)


def _months_on(days: Floats, steps: Floats) -> Floats:
    """In whole weeks, so that the weekday stays. Half a year goes either way, by turns."""
    day = np.floor(days).astype(np.int64)
    month = day.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    ahead = (steps.astype(np.int64) + 6) % 12 - 6
    ahead[(ahead == -6) & ((day + month // 12) % 2 == 1)] = 6
    own, other = np.array([month, month + ahead], "datetime64[M]").astype("datetime64[D]")
    shift, into = (other - own).astype(np.int64), day - own.astype(np.int64)
    weeks = np.clip(np.round(shift / 7), np.ceil((shift - into) / 7), (shift - into + 27) // 7)
    return np.where(ahead == 0, 0, 7 * weeks)


Change = WhatIf | CalendarMove


def parse_change(given: str | Sequence[str], table: Table) -> Change:
    found = _CALENDAR.fullmatch(given) if isinstance(given, str) else None
    if not found:
        if not (change := compile_what_if(given, table)).columns:
            raise UnbendError('A what-if needs a change, such as "tv = tv * 1.1".')
        return change
    cycle = next(each for each in CYCLES if each == found[1])
    column, values = table.resolve(found[2]), CYCLES[cycle]
    if table.columns[column].kind != "date":
        raise UnbendError(f"{cycle}() needs a column of dates; see --as COL=date.")
    if not (found[3].isdecimal() and int(found[3]) in values):
        raise UnbendError(f"Set {cycle}() alone, to a number from {values[0]} to {values[-1]}.")
    return CalendarMove(column, cycle, int(found[3]))


def constants(change: Change | None) -> frozenset[str]:
    """The columns that it sets to one value for all rows."""
    assignments = change.assignments if isinstance(change, WhatIf) else ()
    return frozenset(each.column for each in assignments if isinstance(each.value, Constant))


class Side(NamedTuple):
    block: Block
    changed: frozenset[str]
    constant: frozenset[str]


@dataclass(frozen=True)
class Contrast:
    change: Change
    against: Change | None = None  # None for the rows as they are.
    by: Factor | None = None
    group: int | None = None  # The level of `by` whose rows are averaged; None for all rows.

    @property
    def _changes(self) -> list[Change]:
        return [self.change, *([self.against] if self.against else [])]

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(name for change in self._changes for name in change.columns)

    @property
    def needs(self) -> tuple[str, ...]:
        read = (names for each in self._changes for names in (each.columns, each.needs))
        return distinct([*read, self.by.columns if self.by else ()])

    def sides(self, block: Block) -> tuple[list[Side], Mask]:
        """With the change and against it; and the rows on which both have their values."""
        sides = [
            Side(each(block), frozenset(each.columns), constants(each))
            if each
            else Side(block, frozenset(), frozenset())
            for each in (self.change, self.against)
        ]
        rows = np.ones(len(block), dtype=bool)
        for side in sides:
            for key, value in list(block.known.items()) if side.changed else ():
                if side.changed.isdisjoint(key.columns):
                    side.block.known[key] = value
            for name in self.columns - side.constant:
                rows &= ~side.block.missing(name)
        if self.by is not None and self.group is not None:
            rows &= self.by.codes(block) == self.group
        return sides, rows


class Touched:
    """The terms of a design that read any of some columns."""

    def __init__(self, design: Design, columns: Collection[str]) -> None:
        self._width, self._parts = design.width, []
        terms = sorted({k for name in columns for k in design.terms_with.get(name, ())})
        own = [k for k in terms if all(name in columns for name in design.columns_of(k))]
        for chosen in filter(None, (own, sorted({*terms} - {*own}))):
            part = Design(False, design.variables, tuple(design.terms[k] for k in chosen))
            self._parts.append((part, [j for k in chosen for j in design.spans[k]]))
        self.terms, self.places = terms, [j for _, places in self._parts for j in places]
        self.variables = {i: v for part, _ in self._parts for i, v in part.used.items()}
        reads = design.offset and any(name in columns for name in design.offset.columns)
        self.offset = design.offset if reads else None

    def on(self, side: Side, evaluated: Evaluated) -> "TouchedValues":
        """`evaluated` has the variables on the rows as they are."""
        found = []
        for part, places in self._parts:
            # Terms whose columns are all set to constants are the same in every row.
            alike = side.constant.issuperset(part.columns)
            block = side.block.select(part.columns).take(slice(1)) if alike else side.block
            values = {
                i: evaluated[i] if side.changed.isdisjoint(v.columns) else v.evaluate(block)
                for i, v in part.used.items()
            }
            found.append((part, places, block, values))
        offset = self.offset.evaluate(side.block) if self.offset else 0.0
        return TouchedValues(self._width, len(side.block), found, offset)


@dataclass(frozen=True)
class TouchedValues:
    width: int
    rows: int
    parts: list[tuple[Design, list[int], Block, Evaluated]]
    offset: Floats | float

    def fitted(self, slopes: Floats) -> Floats:
        """What these terms add to each row's fitted value."""
        total = np.zeros(self.rows) + self.offset
        for part, places, _, values in self.parts:
            for each in part.contributions(values, slopes[places]):
                total += each
        return total

    def sums(self, weights: Floats) -> Floats:
        """Of each of the design's columns, 0 if untouched. Rows of weight 0 may lack a value."""
        sums = np.zeros(self.width)
        for part, places, block, values in self.parts:
            matrix = part.matrix(block, evaluated=values)
            own = weights if len(block) == self.rows else weights.sum(keepdims=True)
            found = own @ matrix
            sums[places] = found if np.isfinite(found).all() else own[own != 0] @ matrix[own != 0]
        return sums


class Difference(NamedTuple):
    """Between the two sides' mean targets, averaged over `rows`. NaN where there is none."""

    rows: int
    estimate: float = np.nan  # NaN if the other columns determine the changed ones.
    base: float = np.nan  # The mean on the side that it is measured against.
    reach: float = np.nan  # From the estimate to either limit.
    log_reach: float = np.nan  # Likewise, for the log of the ratio of the two means.
