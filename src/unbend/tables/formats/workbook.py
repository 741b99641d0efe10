"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.tables.formats.header import HEAD_ROWS, Head, find_header
from unbend.tables.formats.spans import Content
from unbend.tables.formats.trim import trim
from unbend.tables.formats.values import doubts_points
from unbend.tables.names import match, name_columns
from unbend.tables.sheet import POINTED, Loaded, Purpose, Sheet, nameless, narrowest_type
from unbend.tables.wording import listed, quoted

_ERROR = re.compile(rb'(<c [^<>]*\bt=)"e"')


def open_workbook(content: Content, options: ReadOptions, purpose: Purpose) -> Sheet:
    chosen, frame, others, find_numbers = _load(content, options.get("sheet"))
    top = frame.head(HEAD_ROWS + (options.get("header") or 0)).rows()
    rows = [[(cell or "").strip() for cell in row] for row in top]
    head = Head(content.name, rows, range(1, len(rows) + 1), "row")
    header = find_header(head, options.get("header"), purpose)
    names, renamed = name_columns(header.titles or [""] * frame.width)
    body = frame.slice(header.start).rename(dict(zip(frame.columns, names, strict=True)))
    lines = range(header.start + 1, len(frame) + 1)
    data, _ = trim(body, lines, names, content.name, every_row=purpose.every_row)
    # Numbers pasted as text, with decimal commas, may have points between thousands too.
    commas = options.get("decimal") in ("comma", ",")
    commas |= doubts_points(rows[header.start :], semicolons=False)
    exact = set()
    for at, cells in enumerate(data.frame()):
        kind = narrowest_type(cells)
        if (commas or kind == pl.String) and (
            pointed := nameless(cells).str.contains(POINTED)
        ).any():
            stored = find_numbers().to_series(at).gather(np.asarray(data.lines) - 1)
            if not (pointed & stored.is_not_null()).any():
                continue
            exact.add(cells.name)
        data.columns[cells.name] = cells.cast(kind)
    data = replace(data, exact=frozenset(exact))
    notes = [*header.notes, *renamed]
    if others:
        notes.insert(0, f"Read the sheet {quoted(chosen)}; --sheet chooses {listed(others)}.")
    return Sheet(content.name, names, [Loaded(data)], tuple(notes), typed=False)


def _load(
    content: Content, wanted: str | None
) -> tuple[str, pl.DataFrame, list[str], Callable[[], pl.DataFrame]]:
    """The sheet's name, its cells as text, and the sheets that the user may have meant instead.

    Last comes a function that reads the sheet again, with null wherever a cell holds text.
    """
    import fastexcel

    try:
        book = fastexcel.read_excel(_with_errors_shown(content.read(0, content.size)))
        names = book.sheet_names
        chosen, text = "", pl.DataFrame()
        for name in names if wanted is None else [_find(wanted, names, content.name)]:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            # A cover sheet of notes has one column, and gives way to a table.
            if sheet.width > text.width and (wanted is not None or sheet.visible == "visible"):
                chosen, text = name, pl.DataFrame(sheet)
            if text.width > 1:
                break
        if chosen:
            exact = book.load_sheet(chosen, header_row=None, skip_rows=0, dtypes="float")
            text = pl.DataFrame(list(map(_restored, text, pl.DataFrame(exact))))
    except fastexcel.FastExcelError:
        raise UnbendError(
            f"{content.name} is not a workbook that can be opened: it is damaged, has a password,"
            " or is another kind of archive. Unpack it, or save it again as .xlsx."
        ) from None

    @cache
    def find_numbers() -> pl.DataFrame:  # Text is parsed for a float, but never for a boolean.
        return pl.DataFrame(book.load_sheet(chosen, header_row=None, skip_rows=0, dtypes="boolean"))

    others = [quoted(name) for name in names if name != chosen and wanted is None]
    return chosen, text, others, find_numbers


def _with_errors_shown(data: bytes) -> bytes:
    """An .xlsx file with cells such as #DIV/0! marked as text, or the library would drop them."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            sheets = [name for name in book.namelist() if name.startswith("xl/worksheets/")]
            if not any(b' t="e"' in book.read(name) for name in sheets):
                return data
            with zipfile.ZipFile(copy := io.BytesIO(), "w") as shown:
                for name in book.namelist():
                    part = book.read(name)
                    shown.writestr(name, _ERROR.sub(rb'\1"str"', part) if name in sheets else part)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        return data  # It is an .xls file, or the library will refuse it.
    return copy.getvalue()


def _find(wanted: str, names: list[str], file: str) -> str:
    wanted = str(wanted)
    if found := match(wanted, names):
        return found
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise UnbendError(f'{file} has no sheet "{wanted}"; it has {listed(list(map(quoted, names)))}.')


def _restored(text: pl.Series, exact: pl.Series) -> pl.Series:
    """The library's text has only nine decimals, and a day or a time for every date."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    if rounded.any():
        text = exact.cast(pl.String).zip_with(rounded, text)
    text = _long_durations(text).str.replace(r"^1899-12-3[01] ([0-9:]{8})$", "$1")
    text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    return text.replace({"true": "TRUE", "false": "FALSE"})


def _long_durations(text: pl.Series) -> pl.Series:
    """A duration of 39 hours arrives as a time on 1 January 1900."""
    long = text.str.contains(r"^1900-01-[0-9]{2} [0-9:]{8}$")
    if not long.any() or text.str.contains(r"^(19[0-9][1-9]|19[1-9]0|2[0-9]{3})-").any():
        return text
    day, hour = (text.str.slice(at, 2).cast(pl.Int64, strict=False) for at in (8, 11))
    spelled = (24 * day + hour).cast(pl.String) + text.str.slice(13)
    return spelled.zip_with(long.fill_null(False), text)
