"""A quick look at single cells, for finding where a table begins and ends."""

import re
from collections.abc import Sequence
from itertools import islice, zip_longest

from unbend.tables.cells.dates import parse_date
from unbend.tables.cells.durations import parse_duration
from unbend.tables.cells.markers import ZEROS, is_marker
from unbend.tables.cells.numerals import parse_numeral
from unbend.tables.cells.shapes import has_digit, plain
from unbend.tables.cells.units import FLAG, IN_PARTS, MULTIPLIERS, SECONDS, is_currency
from unbend.tables.sheet import POINTED, is_grouped

_DECIMAL_COMMA = re.compile(r"-?[0-9.]+,([0-9]{1,2}|[0-9]{4,})")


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
    if parse_duration(word):
        return IN_PARTS
    if (numeral := parse_numeral(word)) is None or numeral.bound:  # 65+ may name a column.
        return None
    return "number" if numeral.unit in ("", FLAG) or is_currency(numeral.unit) else numeral.unit


def is_value(cell: str) -> bool:
    """Whether it belongs in a column of numbers or dates."""
    return is_marker(cell) or value_kind(cell) is not None


def is_filled(cell: str) -> bool:
    return bool(cell) and not is_marker(cell)


def fits_kind(cell: str, kind: str) -> bool:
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
