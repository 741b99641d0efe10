"""What a column's cells look like. Surveys of its pieces merge, so the whole column decides."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from unbend.options import Kind

FEW = 12  # Distinct values. A survey counts no further than is needed to tell few from many.
MOST_KEPT = 40
MOST_WORDS = 1000


@dataclass(frozen=True)
class Calendar:
    """The dates that one order of day, month and year gives."""

    valid: int
    first: float
    last: float
    monthly: bool  # Whether every date is the first of its month.

    def merge(self, other: "Calendar") -> "Calendar":
        return Calendar(
            self.valid + other.valid,
            min(self.first, other.first),
            max(self.last, other.last),
            self.monthly and other.monthly,
        )


@dataclass
class Survey:
    declared: Kind | None = None  # By a table that has types.
    levels: tuple[str, ...] = ()  # Likewise.
    blanks: int = 0
    markers: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)  # Of the numbers; "" for none.
    # Their `Numeral.evidence`; also "!" and the mark, for those that `Numeral.explains`.
    marks: Counter[str] = field(default_factory=Counter)
    numbers: set[Any] = field(default_factory=set)  # Some of them.
    open_ended: int = 0  # Numbers with a minus sign after them.
    codes: int = 0  # Numbers that are nothing but digits, stored as text by a table with types.
    padded: bool = False  # Whether one of the first numbers is like 007.
    dates: int = 0  # That need no order.
    unordered: int = 0  # Dates that need one.
    possible: int = 0  # Of those, how many are real in some order.
    calendars: dict[str, Calendar] = field(default_factory=dict)  # Of those, by order.
    dotted: bool = False
    texts: int = 0  # Cells that are none of the above.
    words: Counter[str] = field(default_factory=Counter)  # Those, up to MOST_WORDS of them.
    seasons: int = 0  # Cells such as 2011-12, in which the second part is the next year.

    @property
    def filled(self) -> int:
        return self.units.total() + self.dates + self.unordered + self.texts

    def add_calendar(self, order: str, calendar: Calendar) -> None:
        known = self.calendars.get(order)
        self.calendars[order] = known.merge(calendar) if known else calendar

    def merge(self, other: "Survey") -> "Survey":
        units = _sum(self.units, other.units)
        commonest = (
            units if len(units) <= MOST_KEPT else Counter(dict(units.most_common(MOST_KEPT)))
        )
        merged = Survey(
            self.declared or other.declared,
            tuple(dict.fromkeys(self.levels + other.levels)),
            self.blanks + other.blanks,
            _sum(self.markers, other.markers),
            commonest,
            _sum(self.marks, other.marks),
            self.numbers if len(self.numbers) > FEW else self.numbers | other.numbers,
            self.open_ended + other.open_ended,
            self.codes + other.codes,
            self.padded or other.padded,
            self.dates + other.dates,
            self.unordered + other.unordered,
            self.possible + other.possible,
            dict(self.calendars),
            self.dotted or other.dotted,
            self.texts + other.texts + units.total() - commonest.total(),
            self.words if len(self.words) >= MOST_WORDS else _sum(self.words, other.words),
            self.seasons + other.seasons,
        )
        for order, calendar in other.calendars.items():
            merged.add_calendar(order, calendar)
        return merged


def _sum(first: Counter[str], second: Counter[str]) -> Counter[str]:
    return first + second if first and second else first or second
