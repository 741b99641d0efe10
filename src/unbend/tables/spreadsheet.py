"""Writing an Excel workbook in which text stays text."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from unbend.errors import UnbendError
from unbend.tables.wording import quoted

SHEET_ROWS = 2**20
_SHEET_COLUMNS = 2**14
_CELL_CHARACTERS = 32_767
_DIGITS = 15  # That Excel shows of a number, and keeps once the cell is edited.
_SIZES = 2.3e-308, 9.9e307
# Excel's calendar begins in 1900, with a 29 February that other spreadsheets do not have.
_DAYS = date(1900, 3, 1), date(9999, 12, 31)


def write_workbook(path: Path, frames: Iterable[pl.DataFrame], titles: Mapping[str, str]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="unbend-") as folder:
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        row = 0
        try:
            for frame in frames:
                if frame.width > _SHEET_COLUMNS:
                    raise UnbendError(
                        f"Excel holds {_SHEET_COLUMNS:,} columns. Write Parquet or CSV."
                    )
                if row == 0:
                    for column, name in enumerate(frame.columns):
                        write_text(sheet, 0, column, titles.get(name, name))
                writers = [_cell_writer(book, sheet, cells) for cells in frame]
                for cells in frame.iter_rows():
                    row += 1
                    for column, (write, cell) in enumerate(zip(writers, cells, strict=True)):
                        if cell is not None:
                            write(row, column, cell)
        finally:
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None


def _cell_writer(book: Any, sheet: Any, cells: pl.Series) -> Callable[[int, int, Any], object]:
    """A number or a date that a cell cannot hold is written as text, which loses nothing."""
    kind = cells.dtype

    def number(row: int, column: int, value: Any) -> None:
        if _is_held(value):
            sheet.write_number(row, column, value)
        elif value == value:
            sheet.write_string(row, column, str(value))

    def moment(row: int, column: int, value: Any) -> None:
        if isinstance(value, datetime):
            value = value.replace(tzinfo=None)
        if kind == pl.Time or _is_in_calendar(value):
            sheet.write_datetime(row, column, value, style)
        else:
            sheet.write_string(row, column, str(value))

    if kind.is_temporal():
        patterns = {"Date": "yyyy-mm-dd", "Time": "hh:mm:ss"}
        style = book.add_format({"num_format": patterns.get(str(kind), "yyyy-mm-dd hh:mm:ss")})
        return moment
    if kind == pl.Boolean:
        return sheet.write_boolean
    return number if kind.is_numeric() else partial(write_text, sheet)


def _is_held(number: float | Decimal) -> bool:
    if isinstance(number, float):
        return number == 0 or _SIZES[0] < abs(number) < _SIZES[1]
    return Decimal(f"{number:.{_DIGITS}g}") == number


def _is_in_calendar(moment: date) -> bool:
    """Late on the last day, a time would round up to the year 10000."""
    if isinstance(moment, datetime):
        return _DAYS[0] <= moment.date() < _DAYS[1]
    return _DAYS[0] <= moment <= _DAYS[1]


def write_text(sheet: Any, row: int, column: int, text: str) -> None:
    """Not the library's own `write`, which takes some text for a formula or a link."""
    if len(text) > _CELL_CHARACTERS:
        raise UnbendError(f"The text {quoted(text)} is too long for Excel. Write Parquet or CSV.")
    if text.startswith("<r>") and text.endswith("</r>"):  # `write_string` would pass it as XML.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
