"""What a column's cells look like. Surveys of its pieces merge, so the whole column decides."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from unbend.options import Kind
from unbend.tables.cells.codes import Spelling
from unbend.tables.cells.markers import is_level_marker

FEW = 12  # Distinct values. A survey counts no further than is needed to tell few from many.
MOST_KEPT = 40
MOST_WORDS = 1000
_Value = TypeVar("_Value")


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
    bounds: int = 0  # Numbers such as 55+.
    first_unit: str = ""  # Of the first cell.
    spelling: Spelling = field(default_factory=Spelling)
    clocks: dict[str, tuple[float, float]] = field(default_factory=dict)  # Ends, by unit.
    dates: int = 0  # That need no order.
    unordered: int = 0  # Dates that need one.
    possible: int = 0  # Of those, how many are real in some order.
    calendars: dict[str, Calendar] = field(default_factory=dict)  # Of those, by order.
    # Of the dates that need no order: as they are, and with day and month changed over.
    stored: dict[str, Calendar] = field(default_factory=dict)
    dotted: bool = False
    short_years: dict[str, frozenset[int]] = field(default_factory=dict)  # By order, or "".
    zones: frozenset[int | str] = frozenset()  # Minutes ahead of UTC, or names such as EST.
    zone: str = ""  # That the column's type declares.
    texts: int = 0  # Cells that are none of the above.
    words: Counter[str] = field(default_factory=Counter)  # Those, up to MOST_WORDS of them.
    seasons: int = 0  # Cells such as 2011-12, in which the second part is the next year.

    @property
    def filled(self) -> int:
        return self.units.total() + self.dates + self.unordered + self.texts

    @property
    def is_empty(self) -> bool:
        """A marker such as "none" may be a level."""
        return not (self.filled or self.declared) and all(map(is_level_marker, self.markers))

    def merge(self, other: "Survey") -> "Survey":
        units = _sum(self.units, other.units)
        commonest = (
            units if len(units) <= MOST_KEPT else Counter(dict(units.most_common(MOST_KEPT)))
        )
        return Survey(
            declared=self.declared or other.declared,
            levels=tuple(dict.fromkeys(self.levels + other.levels)),
            blanks=self.blanks + other.blanks,
            markers=_sum(self.markers, other.markers),
            units=commonest,
            marks=_sum(self.marks, other.marks),
            numbers=self.numbers if len(self.numbers) > FEW else self.numbers | other.numbers,
            open_ended=self.open_ended + other.open_ended,
            codes=self.codes + other.codes,
            bounds=self.bounds + other.bounds,
            first_unit=self.first_unit,
            spelling=self.spelling.merge(other.spelling),
            clocks=united(self.clocks, other.clocks, widest),
            dates=self.dates + other.dates,
            unordered=self.unordered + other.unordered,
            possible=self.possible + other.possible,
            calendars=united(self.calendars, other.calendars, Calendar.merge),
            stored=united(self.stored, other.stored, Calendar.merge),
            dotted=self.dotted or other.dotted,
            short_years=united(self.short_years, other.short_years, frozenset.union),
            zones=self.zones | other.zones,
            zone=self.zone or other.zone,
            texts=self.texts + other.texts + units.total() - commonest.total(),
            words=self.words if len(self.words) >= MOST_WORDS else _sum(self.words, other.words),
            seasons=self.seasons + other.seasons,
        )


def united(
    first: Mapping[str, _Value],
    second: Mapping[str, _Value],
    merge: Callable[[_Value, _Value], _Value],
) -> dict[str, _Value]:
    return {**first, **second, **{k: merge(first[k], second[k]) for k in first if k in second}}


def widest(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return min(first[0], second[0]), max(first[1], second[1])


def _sum(first: Counter[str], second: Counter[str]) -> Counter[str]:
    return first + second if first and second else first or second
