"""From files or standard input to sheets, by what the bytes are."""

import bz2
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.tables.formats.decoding import as_utf8
from unbend.tables.formats.delimited import open_delimited
from unbend.tables.formats.feather import FEATHER, open_feather
from unbend.tables.formats.labelled import open_labelled
from unbend.tables.formats.parquet import open_parquet
from unbend.tables.formats.records import open_records
from unbend.tables.formats.spans import ZIP, Content, copied, damaged, open_content, staged
from unbend.tables.formats.workbook import open_workbook
from unbend.tables.limits import require_growth
from unbend.tables.sheet import Purpose, Sheet
from unbend.tables.wording import listed, quoted

_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def open_files(paths: list[Path], options: ReadOptions, purpose: Purpose) -> list[Sheet]:
    """With no paths, standard input."""
    if not paths:
        if sys.stdin is None or sys.stdin.isatty():
            raise UnbendError('"-" reads standard input, but nothing is piped in. Name a file.')
        return [_open(copied("standard input", sys.stdin.buffer), options, purpose)]
    contents = (open_content(path, path.name if len(paths) == 1 else str(path)) for path in paths)
    return [_open(content, options, purpose) for content in contents]


def _open(content: Content, options: ReadOptions, purpose: Purpose) -> Sheet:
    content = _unpacked(content)
    head = content.read(0, 16)
    encoding = options.get("encoding")
    if head.startswith(_WORKBOOKS):
        return open_workbook(content, options, purpose)
    if options.get("sheet") is not None:
        raise UnbendError(f"--sheet is for workbooks, and {content.name} is not one.")
    if head.startswith(b"PAR1\x15") or (head[:4] == b"PAR1" and content.name.endswith(".parquet")):
        return open_parquet(content)
    if head.startswith(FEATHER):
        return open_feather(content)
    if head.startswith((b"$FL2", b"$FL3")):
        return open_labelled(content, "sav", encoding)
    if head.startswith(b"<stata_dta>") or re.match(rb"[h-s][\x01\x02]\x01", head):
        return open_labelled(content, "dta", encoding)
    spans, found = as_utf8(content, encoding)
    sheet = open_records(spans) or open_delimited(spans, options, purpose)
    if encoding is None and found == "cp1252":
        note = "Read the text as Western Windows text; if letters look wrong, give --encoding."
        return sheet._replace(notes=[note, *sheet.notes])
    return sheet


def _unpacked(content: Content) -> Content:
    head = content.read(0, 8)
    try:
        if head.startswith(ZIP):
            return _unzipped(content)
        for magic, opener in _OPENERS.items():
            if head.startswith(magic):
                with content.open() as packed:
                    return staged(content.name, _blocks(content.name, packed, opener(packed)))
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise damaged(
            content.name, "Excel or zip" if head.startswith(ZIP) else "compressed"
        ) from None
    return content


def _blocks(name: str, packed: IO[bytes], stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(2**20):
        require_growth(name, packed.tell(), stream.tell())
        yield block


def _unzipped(content: Content) -> Content:
    with zipfile.ZipFile(content.whole()) as archive:
        parts = archive.infolist()  # No part is read past the size that it declares here.
        require_growth(content.name, content.size, sum(part.file_size for part in parts))
        if _WORKBOOK_PARTS.intersection(names := archive.namelist()):
            return content
        names = [name for name in names if not (name.endswith("/") or name.startswith("__MACOSX"))]
        if len(names) != 1:
            held = listed(list(map(quoted, names))) if names else "no file"
            raise UnbendError(f"{content.name} holds {held}. Unpack it, and name one table.")
        with archive.open(names[0]) as stream:
            return copied(content.name, stream)
