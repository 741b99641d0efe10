"""What a table's data rows look like, and how another row compares with them."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_high

from unbend.tables.cells.markers import is_marker
from unbend.tables.cells.shapes import has_digit
from unbend.tables.formats.values import plain_number, same_kind, value_kind

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 12, 200
_LONGEST_WORD = 12
_TYPE = re.compile(r"(?i)(int|integer|float|double|real|numeric|number|date|continuous)(32|64)?")
_CENSORED = re.compile(r"[<>≤≥~]=? ?[0-9.,]+")
Row = Sequence[str]


def is_comment(row: Row) -> bool:
    """A column may be called "#" or "# of rooms", but only in a row that looks like a header."""
    return bool(row) and row[0].startswith(("#", "```", "//")) and not is_marker(row[0])


def count_filled(row: Row) -> int:
    return sum(map(bool, row))


def are_measures(row: Row) -> bool:
    """Several numbers in no order, which names would have."""
    numbers = [number for cell in row if (number := plain_number(cell)) is not None]
    return numbers not in (sorted(numbers), sorted(numbers, reverse=True))


class Body:
    """What the data rows look like, judged from the last rows of the head."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        sample = rows[len(rows) // 2 :][-_SAMPLE_ROWS:]
        self.filled = median_high(map(count_filled, sample))
        self.width = median_high(map(len, sample))
        self.kinds: dict[int, str] = {}
        for column in range(min(self.width, _SAMPLE_COLUMNS)):
            cells = [row[column] for row in sample if column < len(row) and row[column]]
            kinds = Counter(value_kind(cell) for cell in cells if not is_marker(cell))
            kinds[None] -= 1  # In a tie, the values win.
            if (kind := kinds.most_common(1)[0][0]) is not None:
                self.kinds[column] = kind

    def misfits(self, row: Row) -> list[str]:
        """The cells that stand above numbers or dates and are something else."""
        cells = ((row[column], kind) for column, kind in self.kinds.items() if column < len(row))
        return [
            c
            for c, kind in cells
            if c
            and not is_marker(c)
            and value_kind(c) != "number"
            and not same_kind(value_kind(c), kind)
        ]

    def is_substantial(self, row: Row) -> bool:
        if row[0].startswith("```") or (is_comment(row) and len(row) < self.width):
            return False
        filled = count_filled(row)
        unnamed_first = filled == self.width - 1 and not (len(row) == self.width and row[0])
        return 2 * filled > self.filled or unnamed_first

    def resembles(self, row: Row) -> bool:
        values = any(value_kind(row[column]) for column in self.kinds if column < len(row))
        misfits = self.misfits(row)
        if len(misfits) == 1 and has_digit(misfits[0]) and are_measures(row):
            misfits = []  # A model number such as 32/60, above others that are all digits.
        return values and len(row) >= self.width and not misfits

    def is_named_by(self, row: Row) -> bool:
        """For a header in which many names are empty."""
        return (
            len(row) == self.width
            and bool(row[-1])
            and bool(self.misfits(row))
            and (count_filled(row) > 1 and not any(map(value_kind, row)) and not is_comment(row))
        )

    def is_described_by(self, row: Row, *, surely: bool) -> bool:
        """Whether `row` has words over the values, and nothing else in common with the data."""
        misfits = self.misfits(row)
        if len(misfits) < 2 or any(map(value_kind, row)) or any(map(_CENSORED.fullmatch, misfits)):
            return False
        if all(map(_TYPE.fullmatch, misfits)):
            return True
        phrases = any(" " in cell or len(cell) > _LONGEST_WORD for cell in misfits)
        labelled = count_filled(row) > len(misfits)
        if len(set(misfits)) == 1 or ((surely or labelled) and not phrases):
            return False  # As in "Chad, No data, No data" or "Oslo, ask, soon".
        others = [other for other in self._rows if other is not row]
        for column, cell in enumerate(row[:_SAMPLE_COLUMNS]):
            alike = (_outline(o[column]) == _outline(cell) for o in others[1:] if column < len(o))
            if cell and not is_marker(cell) and any(alike):
                return False
        return True


def _outline(cell: str) -> str:
    return re.sub(r"[0-9]+", "0", cell)
