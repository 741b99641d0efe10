"""What a column's cells look like. Surveys of its pieces merge, so the whole column decides."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct, field, structs

from unbend.options import Kind
from unbend.passes.blocks import Floats, Ints, Labels, Mask
from unbend.record import Record
from unbend.tables.cells.markers import is_level_marker

FEW = 12  # Distinct values. A survey counts no further than is needed to tell few from many.
MOST_KEPT = 40
MOST_WORDS = 1000
SPELL_DAYS = 30
SHOWN = 5  # Cells of each trouble that a note quotes.


class MinMax(Record):
    """How many values there are, and the least and greatest."""

    count: int = 0
    low: float = inf
    high: float = -inf

    def __add__(self, other: "MinMax") -> "MinMax":
        low = min(self.low, other.low)
        return MinMax(self.count + other.count, low, max(self.high, other.high))

    @property
    def span(self) -> float:
        return self.high - self.low


def min_max(values: Floats | Ints, count: int) -> MinMax:
    return MinMax(count, values.min(), values.max()) if count else MinMax()


class Survey(Struct):
    declared: Kind | None = None  # By a table that has types.
    levels: tuple[str, ...] = ()  # Likewise.
    zone: str = ""  # Likewise.
    filled: int = 0  # Cells that are neither blank nor a missing marker.
    blanks: int = 0
    markers: set[str] = set()
    words: Counter[str] = field(default_factory=Counter)  # Of ordinary text; up to MOST_WORDS.

    # Numbers.
    units: Counter[str] = field(default_factory=Counter)  # "" for none.
    first_unit: str = ""  # Of the first cell.
    # Their `Numeral.evidence`; also "!" and the mark, for those that `Numeral.explains`.
    marks: Counter[str] = field(default_factory=Counter)
    numbers: set[Any] = set()  # Some of them.
    open_ended: int = 0  # With a minus sign after them.
    bounds: int = 0  # Such as 55+.
    clocks: dict[str, MinMax] = field(default_factory=partial(defaultdict, MinMax))  # By unit.

    # Whole numbers that may be labels: as floats, 0117 would be 117, and long ones be rounded.
    codes: int = 0  # Nothing but digits, stored as text.
    long: int = 0  # That would lose digits.
    tied: int = 0  # Of those, how many would equal another.
    widths: MinMax = MinMax()  # In digits.
    padded: MinMax = MinMax()  # The widths of those with leading zeros.

    # Dates.
    dates: MinMax = MinMax()  # That need no order.
    swapped: MinMax = MinMax()  # The same, with day and month changed over.
    seasons: int = 0  # Such as 2011-12, in which the second part is the next year.
    unordered: int = 0  # That need an order.
    possible: int = 0  # Of those, how many are real in some order.
    dotted: bool = False  # Whether any is written as 01.02.2024.
    calendars: dict[str, MinMax] = field(default_factory=partial(defaultdict, MinMax))  # By order.
    mid_month: set[str] = set()  # The orders in which some date is not the first of its month.
    short_years: set[tuple[str, int]] = set()  # Of two digits, each with its order or "".
    zones: set[int | str] = set()  # Minutes ahead of UTC, or names such as EST.
    # By offset and stretch of SPELL_DAYS, the times in UTC. They show when the clocks changed.
    spells: dict[tuple[int, int], MinMax] = field(default_factory=partial(defaultdict, MinMax))

    @property
    def texts(self) -> int:
        """Cells that are neither numbers nor dates."""
        return self.filled - self.units.total() - self.dates.count - self.unordered

    @property
    def is_empty(self) -> bool:
        """A marker such as "none" may be a level."""
        return not (self.filled or self.declared) and all(map(is_level_marker, self.markers))

    def merge(self, later: "Survey") -> "Survey":
        merged = Survey(*map(_combined, structs.astuple(self), structs.astuple(later)))
        merged.levels = tuple(dict.fromkeys(merged.levels))
        merged.first_unit = self.first_unit
        # These three would otherwise grow with the table.
        if len(merged.units) > MOST_KEPT:
            merged.units = Counter(dict(merged.units.most_common(MOST_KEPT)))
        if len(self.numbers) > FEW:
            merged.numbers = self.numbers
        if len(self.words) >= MOST_WORDS:
            merged.words = self.words
        return merged


def _combined(first: Any, second: Any) -> Any:
    """Counts and ranges add, also by key, and sets unite. Of two names, the first holds."""
    if not (first and second) or isinstance(first, str):
        return first or second
    if isinstance(first, set | bool):
        return first | second
    if not isinstance(first, dict):
        return first + second
    total = first.copy()
    for key, value in second.items():
        total[key] += value
    return total


Trouble = Literal["marker", "unreadable", "mark", "bound", "range", "century", "total"]


class Sightings(NamedTuple):
    """Cells that a note will mention."""

    cells: int
    first: list[tuple[int, str]]  # The row and text of the first few.
    codes: set[str]  # Those among them that --missing declared.


Findings = dict[Trouble, Sightings]
Converted = tuple[Floats | Labels, Findings]


def sight(
    trouble: Trouble, where: Mask, text: Callable[[int], str], codes: Iterable[str] = ()
) -> Findings:
    rows = np.flatnonzero(where)
    first = [(row, text(row)) for row in rows[:SHOWN].tolist()]
    return {trouble: Sightings(len(rows), first, set(codes))} if first else {}
