"""The user's reading options and a model's readings, checked and put in the table's own names."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

from unbend.errors import UnbendError, did_you_mean
from unbend.options import Kind, ReadOptions, require_choice
from unbend.tables.cells.dates import ORDERS
from unbend.tables.names import match, tidy
from unbend.tables.sheet import Sheet, Style
from unbend.tables.table import ColumnReading

_MARKS = {None: "", "point": ".", ".": ".", "comma": ",", ",": ","}


class ReadContext(NamedTuple):
    """What is known of the columns, apart from their cells."""

    kinds: Mapping[str, Kind] = {}
    missing: Mapping[str, tuple[str, ...]] = {}
    saved: Mapping[str, ColumnReading] = {}  # By a model.
    declared: Sequence[tuple[str | None, str]] = ()  # The user's missing codes, with any column.
    decimal: str = ""
    date_order: str = ""
    as_written: bool = False  # Whether levels stay as R would read them.
    style: Style = Style()
    time: str | None = None  # The column by which a forecast runs.


def check_options(options: ReadOptions) -> None:
    known = ReadOptions.__annotations__
    for name in options:
        if name not in known:
            raise UnbendError(f'There is no option "{name}".{did_you_mean(name, known)}')
    if (decimal := options.get("decimal")) not in _MARKS:
        raise UnbendError(f"--decimal is {decimal!r}; use point or comma.")
    if (order := options.get("date_order")) not in (None, *ORDERS):
        raise UnbendError(f"--date-order is {order!r}; use one of {', '.join(ORDERS)}.")
    line = options.get("header")
    if line is not None and not (isinstance(line, Integral) and line >= 0):
        raise UnbendError(f"--header is {line!r}; use a line's number, or 0 for no header.")
    kinds = options.get("kinds") or {}
    if not isinstance(kinds, Mapping):
        raise UnbendError('kinds should be a dict, such as {"zip": "category"}.')
    for name, kind in kinds.items():
        require_choice(f"--as {name}", kind, Kind)


def gather_context(
    sheet: Sheet, options: ReadOptions, readings: Sequence[ColumnReading], as_written: bool
) -> ReadContext:
    names = sheet.titles
    saved = {reading.name: reading for reading in readings if reading.name in names}
    kinds = {}
    for wanted, kind in (options.get("kinds") or {}).items():
        if (name := match(str(wanted), names, are_names=True)) is None:
            hint = did_you_mean(str(wanted), names)
            raise UnbendError(f'--as names "{wanted}", but {sheet.name} has no such column.{hint}')
        kinds[name] = kind
    missing = {name: reading.missing for name, reading in saved.items()}
    given = options.get("missing")
    declared = []
    for code in map(str, [given] if isinstance(given, str | int | float) else given or ()):
        column, _, own = code.rpartition("=")
        only = match(column, names, are_names=True) if column else None
        if column and only is None and (hint := did_you_mean(column, names)):
            raise UnbendError(f'--missing names "{column}", but there is no such column.{hint}')
        if word := tidy(own if only else code):
            declared.append((only, word))
            for name in [only] if only else names:
                missing[name] = tuple(dict.fromkeys([*missing.get(name, ()), word]))
    decimal = _MARKS[options.get("decimal")]
    order = options.get("date_order") or ""
    return ReadContext(kinds, missing, saved, declared, decimal, order, as_written, sheet.style)
