"""Excel and OpenDocument workbooks."""

from collections.abc import Collection

import polars as pl

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.tables.formats.header import HEAD_ROWS, Head, find_header
from unbend.tables.formats.spans import Content
from unbend.tables.formats.trim import trim
from unbend.tables.formats.values import doubts_points
from unbend.tables.names import match, name_columns
from unbend.tables.sheet import Loaded, Sheet, nameless, narrowest_type
from unbend.tables.wording import listed, quoted


def open_workbook(content: Content, options: ReadOptions, known: Collection[str]) -> Sheet:
    chosen, frame, others = _load(content, options.get("sheet"))
    top = frame.head(HEAD_ROWS + (options.get("header") or 0)).rows()
    rows = [[(cell or "").strip() for cell in row] for row in top]
    head = Head(content.name, rows, range(1, len(rows) + 1), "row")
    header = find_header(head, options.get("header"), known)
    names, renamed = name_columns(header.titles or [""] * frame.width)
    body = frame.slice(header.start).rename(dict(zip(frame.columns, names, strict=True)))
    data, _ = trim(body, range(header.start + 1, len(frame) + 1), names, content.name)
    # Numbers pasted as text, with decimal commas, may have points between thousands too.
    pasted = doubts_points(rows[header.start :][:30], semicolons=False)
    for cells in data.frame():
        if not (pasted and nameless(cells).str.contains(r"^-?[0-9]{1,3}(\.[0-9]{3})?$").all()):
            data.columns[cells.name] = cells.cast(narrowest_type(cells))
    notes = [*header.notes, *renamed]
    if others:
        notes.insert(0, f"Read the sheet {quoted(chosen)}; --sheet chooses {listed(others)}.")
    return Sheet(content.name, names, [Loaded(data)], tuple(notes), typed=False)


def _load(content: Content, wanted: str | None) -> tuple[str, pl.DataFrame, list[str]]:
    """The sheet's name, its cells as text, and the sheets that the user may have meant instead."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content.read(0, content.size))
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
    return chosen, text, [quoted(name) for name in names if name != chosen and wanted is None]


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
    text = text.str.replace(r"^1899-12-3[01] ([0-9:]{8})$", "$1")
    text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    return text.replace({"true": "TRUE", "false": "FALSE"})
