"""The user's reading options and a model's readings, checked and put in the table's own names."""

from collections.abc import Mapping, Sequence
from numbers import Integral

from unbend.errors import UnbendError, did_you_mean
from unbend.options import Kind, ReadOptions, require_choice
from unbend.tables.cells.dates import ORDERS
from unbend.tables.cells.decide import Wishes
from unbend.tables.names import match, match_all, tidy
from unbend.tables.sheet import Sheet
from unbend.tables.table import ColumnReading

_MARKS = {None: "", "point": ".", ".": ".", "comma": ",", ",": ","}
_OPTIONS = (*ReadOptions.__annotations__,)


def check_options(options: ReadOptions) -> None:
    for name in options:
        if name not in _OPTIONS:
            raise UnbendError(f'There is no option "{name}".{did_you_mean(name, _OPTIONS)}')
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


def match_readings(sheet: Sheet, readings: Sequence[ColumnReading]) -> dict[str, str]:
    """From the sheet's name to the model's, where they differ in case, spaces or accents."""
    wanted = {reading.name for reading in readings}
    free = [name for name in sheet.titles if name not in wanted]
    places = match_all(sorted(wanted.difference(sheet.titles)), free)
    return {free[at]: name for name, at in places.items()}


def gather_wishes(
    sheet: Sheet, options: ReadOptions, readings: Sequence[ColumnReading], *, as_written: bool
) -> Wishes:
    names = list(sheet.titles)
    saved = {reading.name: reading for reading in readings if reading.name in sheet.titles}
    kinds = {}
    for wanted, kind in (options.get("kinds") or {}).items():
        if (name := match(str(wanted), names)) is None:
            hint = did_you_mean(str(wanted), names)
            raise UnbendError(f'--as names "{wanted}", but {sheet.name} has no such column.{hint}')
        kinds[name] = kind

    missing = {name: reading.missing for name, reading in saved.items() if reading.missing}
    given, declared = options.get("missing"), []
    for code in [given] if isinstance(given, str | int | float) else given or ():
        column, _, own = str(code).rpartition("=")
        only = match(column, names) if column else None
        if column and only is None and (hint := did_you_mean(column, names)):
            raise UnbendError(f'--missing names "{column}", but there is no such column.{hint}')
        if word := tidy(own if only else str(code)):
            declared.append((only, word))
        for name in [only] if only else names:
            codes = (*missing.get(name, ()), word)
            missing[name] = tuple(dict.fromkeys(filter(None, codes)))
    decimal, order = _MARKS[options.get("decimal")], options.get("date_order") or ""
    return Wishes(
        kinds,
        missing,
        saved,
        decimal,
        order,
        sheet.semicolons,
        sheet.na,
        as_written,
        tuple(declared),
    )
