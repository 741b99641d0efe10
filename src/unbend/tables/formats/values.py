"""A quick look at single cells, for finding where a table begins and ends."""

from unbend.tables.cells.dates import parse_date
from unbend.tables.cells.numerals import parse_numeral
from unbend.tables.cells.shapes import has_digit, plain
from unbend.tables.cells.units import is_currency


def plain_number(cell: str) -> float | None:
    try:
        return float(cell) if cell[-1:].isdigit() and "_" not in cell else None
    except ValueError:
        return None


def value_kind(cell: str) -> str | None:
    """None for text. Otherwise "date", "number", or the unit of a measure."""
    if plain_number(cell) is not None:
        return "number"
    if not has_digit(cell):
        return None
    word = plain(cell.strip())
    if parse_date(word):
        return "date"
    if (numeral := parse_numeral(word)) is None:
        return None
    return numeral.unit if numeral.unit and not is_currency(numeral.unit) else "number"
