"""A quick look at single cells, for finding where a table begins and ends."""

import re
from collections.abc import Sequence

from unbend.tables.cells.dates import parse_date
from unbend.tables.cells.markers import ZEROS
from unbend.tables.cells.numerals import parse_numeral
from unbend.tables.cells.shapes import has_digit, plain
from unbend.tables.cells.units import FLAG, is_currency

_DECIMAL_COMMA = re.compile(r"-?[0-9.]+,([0-9]{1,2}|[0-9]{4,})")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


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
        return "number" if cell in ZEROS else None
    word = plain(cell.strip())
    if parse_date(word):
        return "date"
    if (numeral := parse_numeral(word)) is None:
        return None
    return "number" if numeral.unit in ("", FLAG) or is_currency(numeral.unit) else numeral.unit


def doubts_points(rows: Sequence[Sequence[str]], *, semicolons: bool) -> bool:
    """Whether these rows suggest a country where 1.234 is over a thousand."""
    cells = [cell for row in rows for cell in row[:200]]
    pointed = [cell for cell in cells if "." in cell and plain_number(cell) is not None]
    grouped = semicolons and bool(pointed) and all(map(_GROUPED.fullmatch, pointed))
    return grouped or any(map(_DECIMAL_COMMA.fullmatch, cells))
