"""Excel and OpenDocument workbooks."""

import io
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.passes.blocks import Ints, Mask
from unbend.tables.formats.header import HEAD_ROWS, Head, Heading, find_header
from unbend.tables.formats.rows import Row, doubts_points
from unbend.tables.formats.sheet_xml import (
    UNCALCULATED,
    Merge,
    dated_columns,
    inspect_ods,
    inspect_sheet,
)
from unbend.tables.formats.spans import ZIP, Content
from unbend.tables.formats.trim import trim
from unbend.tables.names import match, name_columns
from unbend.tables.sheet import POINTED, Purpose, Sheet, Style, matching, narrowest_type
from unbend.tables.wording import listed, quoted

_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, ParseError
_DAY = 86_400_000  # In milliseconds.
_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]+$"


class _SheetGrid(NamedTuple):
    name: str
    text: pl.DataFrame
    merges: list[Merge]  # By the columns of `text`.
    others: list[str]  # The sheets that the user may have meant instead.
    read_as: Callable[[str], pl.DataFrame]  # The sheet again, with null where a cell is not that.


def open_workbook(content: Content, options: ReadOptions, purpose: Purpose) -> Sheet:
    grid = _load(content, options.get("sheet"))
    given = options.get("header")
    top = list(map(Row, grid.text.head(HEAD_ROWS + (given or 0)).rows()))
    header = find_header(Head(content.name, top, range(1, len(top) + 1), "row"), given, purpose)
    start = header.start
    names, renamed = name_columns(header.titles or [""] * grid.text.width)
    frame, merged = _unmerged(grid.text, [merge for merge in grid.merges if merge.start >= start])
    body, uncalculated = _calculated(frame[start:], names, content.name)
    lines = range(start + 1, len(frame) + 1)
    short = np.zeros(len(body), bool)
    heading = Heading.of(names, top[:start], range(1, start + 1), given)
    rows = trim(body, lines, short, heading, content.name, purpose.every_row)
    kept = np.asarray(rows.lines, np.int64)
    remarks = {
        **rows.remarks,
        "Repeated a merged cell's value in {}": kept[merged[kept - 1]].tolist(),
        "Read a formula with no saved value as missing in {}": (
            kept[uncalculated[kept - 1 - start]].tolist()
        ),
    }
    # Numbers pasted as text, with decimal commas, may have points between thousands too.
    commas = options.get("decimal") in ("comma", ",") or doubts_points(top[start:])
    exact = set()
    for at, cells in enumerate(map(pl.Series, rows.columns)):
        kind = narrowest_type(cells)
        if (commas or kind == pl.String) and (pointed := matching(cells, POINTED)).any():
            # Text is parsed for a float, but never for a truth value.
            if not grid.read_as("boolean").to_series(at).gather(kept[pointed] - 1).count():
                continue
            exact.add(at)
        rows.columns[at] = cells.cast(kind)
    notes = [*header.notes, *renamed]
    if others := list(map(quoted, grid.others)):
        notes.insert(0, f"Read the sheet {quoted(grid.name)}; --sheet chooses {listed(others)}.")
    piece = rows._replace(remarks=remarks, exact=exact).as_piece
    return Sheet(content.name, names, [piece], notes, Style(typed=False))


def _load(content: Content, wanted: str | None) -> _SheetGrid:
    import fastexcel

    data = content.read(0, content.size)
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).namelist() if data.startswith(ZIP) else []
        data, merges = inspect_ods(data, content.name) if "content.xml" in parts else (data, {})
        names = fastexcel.read_excel(data).sheet_names if not merges else list(merges)
        widest = 0
        for name in names if wanted is None else [_find(str(wanted), names, content.name)]:
            own = data
            if "xl/workbook.xml" in parts:
                own, merges[name] = inspect_sheet(data, name, content.name)
            sheet = _sheet(opened := fastexcel.read_excel(own), name, "string")
            # A cover sheet of notes has one column, and gives way to a table.
            if sheet.width > widest and (wanted is not None or sheet.visible == "visible"):
                chosen = name
                book = opened
                widest = sheet.width
                text = pl.DataFrame(sheet)
                left = sheet.selected_columns[0].absolute_index
            if widest > 1:
                break
    except (fastexcel.FastExcelError, *_DAMAGE):
        raise UnbendError(
            f"{content.name} is not a workbook that can be opened: it is damaged, has a password,"
            " or is another kind of archive. Unpack it, or save it again as .xlsx."
        ) from None
    if not widest:
        raise UnbendError(f"{content.name} is empty.")

    @cache
    def read_as(kind: str) -> pl.DataFrame:
        return pl.DataFrame(_sheet(book, chosen, kind))

    @cache
    def dated() -> set[int]:
        if "xl/styles.xml" not in parts:
            return set()
        return {column - left for column in dated_columns(data, chosen)}

    text = pl.DataFrame([_restored(cells, at, read_as, dated) for at, cells in enumerate(text)])
    inside = [m._replace(column=m.column - left) for m in merges.get(chosen, ())]
    others = [name for name in names if name != chosen and wanted is None]
    return _SheetGrid(chosen, text, [m for m in inside if 0 <= m.column < widest], others, read_as)


def _sheet(book: Any, name: str, kind: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _unmerged(frame: pl.DataFrame, merges: list[Merge]) -> tuple[pl.DataFrame, Mask]:
    """A cell that is merged down a column belongs to each of its rows. Also those rows."""
    own = np.arange(len(frame))
    sources: dict[int, Ints] = defaultdict(own.copy)
    for column, start, stop in merges:
        sources[column][start:stop] = start
    filled = np.zeros(len(frame), bool)
    columns = frame.get_columns()
    for at, rows in sources.items():
        columns[at] = columns[at].gather(rows)
        filled |= (rows != own) & columns[at].is_not_null().to_numpy()
    return pl.DataFrame(columns), filled


def _calculated(frame: pl.DataFrame, names: Iterable[str], file: str) -> tuple[pl.DataFrame, Mask]:
    """With empty cells for the formulas that have no value, and their rows."""
    marks = frame.select(pl.all().eq_missing(UNCALCULATED))
    for name, cells, marked in zip(names, frame, marks, strict=True):
        if marked.sum() > max(cells.count() / 2, 1):
            raise UnbendError(
                f"The formulas in {quoted(name)} of {file} were saved without their values. Open"
                " the workbook in a spreadsheet, recalculate it, and save it."
            )
    return frame.select(pl.all().replace(UNCALCULATED, None)), marks.max_horizontal().to_numpy()


def _find(wanted: str, names: list[str], file: str) -> str:
    if found := match(wanted, names):
        return found
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise UnbendError(f'{file} has no sheet "{wanted}"; it has {listed(list(map(quoted, names)))}.')


def _restored(
    text: pl.Series, at: int, read_as: Callable[[str], pl.DataFrame], dated: Callable[[], set[int]]
) -> pl.Series:
    """The library's text has only nine decimals, and a day and a time for every date."""
    if (numbers := text.cast(pl.Float64, strict=False)).count():
        exact = read_as("float").to_series(at)
        text = exact.cast(pl.String).zip_with((numbers != exact).fill_null(False), text)
    if (dates := text.str.contains(_DATE)).any():
        if text.filter(dates).str.starts_with("1").any():
            serials = read_as("duration").to_series(at)
            text = _with_durations(text, serials, lambda: at in dated())
        text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    return text.replace({"true": "TRUE", "false": "FALSE"})


def _with_durations(text: pl.Series, serials: pl.Series, is_dated: Callable[[], bool]) -> pl.Series:
    """A workbook keeps a duration as a date near the start of its calendar, in 1900 or 1904."""
    ticks = serials.dt.total_milliseconds()
    present = ticks.drop_nulls().to_numpy()
    if not len(present):
        return text
    limit = _DAY * (3650 if (present % _DAY).any() else 366)
    are_durations = np.quantile(present, 0.9) < limit and not is_dated()
    chosen = ticks < (3650 * _DAY if are_durations else _DAY)
    size = ticks.abs()
    hours = size // 3_600_000
    rest = (size % 3_600_000 * 1_000_000).cast(pl.Time)
    spelled = hours.cast(pl.String).str.zfill(2) + rest.dt.to_string(":%M:%S%.f")
    signed = spelled.zip_with(ticks >= 0, "-" + spelled)
    return signed.zip_with(chosen.fill_null(False), text)
