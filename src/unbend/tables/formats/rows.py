"""What one cell or row looks like, what a table's data rows look like, and how the two compare."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, pairwise, zip_longest
from statistics import median_high

from unbend.tables.cells.dates import DateForm
from unbend.tables.cells.durations import Duration
from unbend.tables.cells.markers import ZERO, is_marker
from unbend.tables.cells.numerals import Numeral
from unbend.tables.cells.shapes import has_digit, plain
from unbend.tables.cells.text import parse_cell
from unbend.tables.cells.units import (
    FLAG,
    IN_PARTS,
    MULTIPLIERS,
    SECONDS,
    is_currency,
    is_known_unit,
)
from unbend.tables.sheet import POINTED, is_grouped

_DECIMAL_COMMA = re.compile(r"-?[0-9.]+,([0-9]{1,2}|[0-9]{4,})")
_SAMPLE_ROWS = 12
_SAMPLE_COLUMNS = 200
_LONGEST_WORD = 12
_TYPE = re.compile(r"(?i)(int|integer|float|double|real|numeric|number|date|continuous)(32|64)?")
_CENSORED = re.compile(r"[<>≤≥~]=? ?[0-9.,]+")
_RULE = re.compile(r"[-=:+]{3,}")


def plain_number(cell: str) -> float | None:
    try:
        return float(cell) if cell[-1:].isdigit() and "_" not in cell else None
    except ValueError:
        return None


def value_kind(cell: str) -> str | None:
    """None for text. Otherwise "date", "number", or the unit of a measure."""
    if plain_number(cell) is not None or ZERO.fullmatch(cell):
        return "number"
    match parse_cell(plain(cell.strip())):
        case DateForm():
            return "date"
        case Duration():
            return IN_PARTS
        case Numeral(unit=unit, bound=False):  # 65+ may name a column.
            return "number" if unit in ("", FLAG) or is_currency(unit) else unit
    return None


def is_value(cell: str) -> bool:
    """Whether it belongs in a column of numbers or dates."""
    return is_marker(cell) or value_kind(cell) is not None


def is_filled(cell: str) -> bool:
    return bool(cell) and not is_marker(cell)


def _fits_kind(cell: str, kind: str) -> bool:
    """A plain number fits any column. 407k and 29M may share one, and so may 2h and 2h 50m."""
    own = value_kind(cell)
    pair = {own, kind}
    return own in ("number", kind) or pair <= MULTIPLIERS.keys() or pair <= {IN_PARTS, *SECONDS}


def doubts_points(rows: Sequence[Sequence[str]], semicolons: bool = False) -> bool:
    """Whether these rows suggest a country where 1.234 is over a thousand."""
    cells = [cell for row in rows[:30] for cell in row[:200]]
    pointed = [cell for cell in cells if "." in cell and plain_number(cell) is not None]
    grouped = semicolons and bool(pointed) and all(re.match(POINTED, c) for c in pointed)
    columns = islice(zip_longest(*rows, fillvalue=""), 200)
    return grouped or any(map(_DECIMAL_COMMA.fullmatch, cells)) or any(map(is_grouped, columns))


def proves_commas(column: Sequence[str]) -> bool:
    """Whether these are bare numerals, and most could have no other decimal mark than a comma."""
    cells = set(column)
    bare = all(re.fullmatch(r"-?[0-9]+(,[0-9]+)?", cell) for cell in cells)
    return bare and 2 * len(list(filter(_DECIMAL_COMMA.fullmatch, cells))) > len(cells) > 9


class Row(list[str]):
    """Trimmed cells, and what they alone say of the row's role."""

    def __init__(self, cells: Iterable[object] = ()) -> None:
        super().__init__("" if cell is None else str(cell).strip() for cell in cells)
        self.texts = list(filter(None, self))
        self.filled = len(self.texts)
        self.first = self[0] if self else ""
        self.is_distinct = len(set(self.texts)) == self.filled
        self.is_rule = all(map(_RULE.fullmatch, self.texts))
        # A column may be called "#" or "# of rooms", but only in a row that looks like a header.
        self.is_comment = self.first.startswith(("#", "```", "//")) and not is_marker(self.first)

    @cached_property
    def has_values(self) -> bool:
        return any(map(value_kind, self.texts))

    @cached_property
    def numbers(self) -> list[float]:
        return [number for number in map(plain_number, self.texts) if number is not None]

    def is_units(self) -> bool:
        units = all(len(cell) > 1 and is_unit(cell) for cell in self.texts)
        return units and self.filled > 1 and not self.has_values

    def is_names(self) -> bool:
        return self.is_distinct and not (self.is_rule or self.is_units() or self.has_values)

    def is_measures(self) -> bool:
        """Several numbers in no order, which names would have."""
        ordered = sorted(self.numbers)
        return self.numbers not in (ordered, ordered[::-1])

    def is_series(self) -> bool:
        """Years, or numbers that count or that run one way."""
        numbers = self.numbers
        steps = {b - a for a, b in pairwise(numbers)}
        if numbers and all(number % 1 == 0 and 1800 <= number <= 2100 for number in numbers):
            return 0 not in steps
        counts = steps == {1} and (numbers[0] == 0 or (numbers[0] == 1 and len(numbers) > 3))
        return counts or (len(numbers) >= 8 and (min(steps) > 0 or max(steps) < 0))


def is_unit(cell: str) -> bool:
    return is_known_unit(cell) or (cell[0] in "([" and cell[-1] in ")]")


def column_of(rows: Iterable[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row)]


class Body:
    """What the data rows look like, judged from the last of `rows` that have cells."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = [row for row in rows if row.filled]
        sample = self._rows[len(self._rows) // 2 :][-_SAMPLE_ROWS:]
        self.filled = median_high(row.filled for row in sample)
        self.width = median_high(map(len, sample))
        self.kinds: dict[int, str] = {}  # Of the columns that hold values.
        for at in range(min(self.width, _SAMPLE_COLUMNS)):
            kinds = Counter(value_kind(cell) for cell in column_of(sample, at) if is_filled(cell))
            kinds[None] -= 1  # In a tie, the values win.
            if kind := kinds.most_common(1)[0][0]:
                self.kinds[at] = kind

    def misfits(self, row: Row) -> list[str]:
        """The cells that stand above numbers or dates and are something else."""
        cells = ((row[at], kind) for at, kind in self.kinds.items() if at < len(row))
        return [cell for cell, kind in cells if is_filled(cell) and not _fits_kind(cell, kind)]

    def is_substantial(self, row: Row) -> bool:
        if row.first.startswith("```") or (row.is_comment and len(row) < self.width):
            return False
        unnamed_first = row.filled == self.width - 1 and not (len(row) == self.width and row.first)
        return 2 * row.filled > self.filled or unnamed_first

    def resembles(self, row: Row) -> bool:
        values = any(value_kind(row[at]) for at in self.kinds if at < len(row))
        misfits = self.misfits(row)
        # Such as the model number 32/60, above others that are all digits.
        excused = len(misfits) == 1 and has_digit(misfits[0]) and row.is_measures()
        return values and len(row) >= self.width and (excused or not misfits)

    def is_named_by(self, row: Row) -> bool:
        """For a header in which many names are empty."""
        if len(row) != self.width or not row[-1] or row.has_values or row.is_comment:
            return False
        return row.filled > 1 and bool(self.misfits(row))

    def is_described_by(self, row: Row, surely: bool) -> bool:
        """Whether `row` has words over the values, and nothing else in common with the data."""
        misfits = self.misfits(row)
        if len(misfits) < 2 or row.has_values or any(map(_CENSORED.fullmatch, misfits)):
            return False
        if all(map(_TYPE.fullmatch, misfits)):
            return True
        phrases = any(" " in cell or len(cell) > _LONGEST_WORD for cell in misfits)
        labelled = row.filled > len(misfits)
        if len(set(misfits)) == 1 or ((surely or labelled) and not phrases):
            return False  # As in "Chad, No data, No data" or "Oslo, ask, soon".
        others = [other for other in self._rows if other is not row][1:]
        return not any(
            is_filled(cell) and _outline(cell) in map(_outline, column_of(others, at))
            for at, cell in enumerate(row[:_SAMPLE_COLUMNS])
        )


def _outline(cell: str) -> str:
    return re.sub(r"[0-9]+", "0", cell)
