"""What fastexcel does not tell of a workbook: a sheet's extent, merged cells and formulas."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

from unbend.passes.memory import require_memory
from unbend.tables.limits import require_extent

UNCALCULATED = "#UNCALCULATED"
_ADVICE = "Delete any stray cell, or save the table as CSV."
_CELL_BYTES = 80  # The library's grid, and two copies.
_ERROR = re.compile(rb'(<(?:\w+:)?c [^<>]*\bt=)"e"')
_FILLED = r"""<(?:\w+:)?c (?:[^<>]* )?r=["'][A-Z]+[0-9]+["'](?:[^<>]*[^/<>])?>\s*<[^/]"""
_FORMULA = re.compile(rb"<c ([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>([^<]*)</v>)?</c>")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')
_BUILT_IN_DATES = {"14", "15", "16", "17", "22"}  # Of the number formats, which a file omits.
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """The first column of a merged range. Places count from 0, and `stop` is past its last row."""

    column: int
    start: int
    stop: int


def inspect_sheet(data: bytes, sheet: str, file: str) -> tuple[bytes, list[Merge]]:
    """An .xlsx file with the cells that the library would drop marked as text, and the merges."""
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        path = _path_of(book, sheet)
        xml = _part(book, path, file)
        _require_compact(xml, f'The sheet "{sheet}" of {file}')
        shown = _ERROR.sub(rb'\1"str"', xml) if b' t="e"' in xml else xml
        if b"<f" in xml:
            shown = _uncalculated_shown(
                shown, b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
            )
        if shown != xml:
            data = _with_part(book, path, shown)
    found = _MERGED.findall(xml, max(xml.rfind(b"sheetData>"), 0))
    return data, [Merge(_column(c.decode()), int(top) - 1, int(end)) for c, top, end in found]


def dated_columns(data: bytes, sheet: str) -> set[int]:
    """Of an .xlsx file: those with a cell that is shown with its year, as no duration is."""
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        styles = ElementTree.fromstring(book.read("xl/styles.xml"))
        xml = book.read(_path_of(book, sheet))
    dated = _BUILT_IN_DATES | {
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
        if "yy" in each.get("formatCode", "").lower()
    }
    formats = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    wanted = {b"%d" % at for at, each in formats if each.get("numFmtId") in dated}
    cells = set(re.findall(rb'c r="([A-Z]+)[0-9]+" s="([0-9]+)"[^<>/]*>', xml))
    return {_column(letters.decode()) for letters, style in cells if style in wanted}


def _part(book: zipfile.ZipFile, path: str, file: str) -> bytes:
    require_memory(3 * book.getinfo(path).file_size, f"Reading {file}", _ADVICE)
    return book.read(path)


def _with_part(book: zipfile.ZipFile, path: str, part: bytes) -> bytes:
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for name in book.namelist():
            changed.writestr(name, part if name == path else book.read(name))
    return copy.getvalue()


def _path_of(book: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {each.get("name"): each.attrib for each in sheets}[sheet]
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    link = {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]
    path = posixpath.normpath(posixpath.join("/xl", targets[link].removeprefix("xl/")))[1:]
    return {name.lower(): name for name in book.namelist()}[path.lower()]


def _column(letters: str) -> int:
    return sum(26**at * (ord(letter) - 64) for at, letter in enumerate(reversed(letters))) - 1


def _require_compact(xml: bytes, name: str) -> None:
    tags = pl.Series([xml.decode(errors="replace")]).str.extract_all(_FILLED)[0]
    if len(tags):
        places = tags.str.extract_groups(r""" r=.([A-Z]+)([0-9]+)""").struct.unnest()
        columns = sorted(map(_column, places.to_series(0).unique()))
        rows = int(places.to_series(1).cast(pl.Float64).to_numpy().max())
        width = columns[-1] - columns[0] + 1
        require_extent(name, rows, width, len(tags), _ADVICE, _CELL_BYTES)


def _uncalculated_shown(xml: bytes, stale: bool) -> bytes:
    """A program that writes formulas leaves their values out or, if the book is `stale`, as 0."""
    zeros = stale and all(value in (b"", b"0") for _, value in _FORMULA.findall(xml))

    def shown(cell: re.Match[bytes]) -> bytes:
        if not zeros and (cell[2] or b't="str"' in cell[1]):
            return cell[0]
        attributes = re.sub(rb' ?\bt="\w+"', b"", cell[1])
        return b'<c %b t="str"><v>%b</v></c>' % (attributes, UNCALCULATED.encode())

    return _FORMULA.sub(shown, xml)


def inspect_ods(data: bytes, file: str) -> tuple[bytes, dict[str, list[Merge]]]:
    """The file with its times as text, which the library would drop, and each sheet's merges.

    Every sheet is measured, since the library lays all out at once.
    """
    merges: dict[str, list[Merge]] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        xml = _part(book, "content.xml", file)
        if (shown := xml.replace(b' office:time-value="', b' office:string-value="')) != xml:
            data = _with_part(book, "content.xml", shown)
        own: list[Merge] = []
        at = rows = columns = filled = 0
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            if element.tag == f"{_ODS}table-row":
                repeats = _count(element, "rows-repeated")
                for start, stop, span in _filled_cells(element):
                    rows = at + repeats
                    columns = max(columns, stop)
                    filled += 1
                    if span > 1:
                        own.append(Merge(start, at, at + span))
                at += repeats
                element.clear()
            elif element.tag == f"{_ODS}table":
                name = element.get(f"{_ODS}name", "")
                whose = f'The sheet "{name}" of {file}'
                require_extent(whose, rows, columns, filled, _ADVICE, _CELL_BYTES)
                merges[name] = own
                own = []
                at = rows = columns = filled = 0
    return data, merges


def _filled_cells(row: ElementTree.Element) -> Iterator[tuple[int, int, int]]:
    stop = 0
    for cell in row:
        start = stop
        stop = stop + _count(cell, "columns-repeated")
        if any(name.endswith(("value", "value-type")) for name in cell.attrib):
            yield start, stop, _count(cell, "rows-spanned")


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))
