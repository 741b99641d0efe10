"""From files or standard input to sheets, by what the bytes are."""

import re
import sys
from pathlib import Path

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.tables.formats.decoding import as_utf8
from unbend.tables.formats.delimited import open_delimited
from unbend.tables.formats.labelled import open_labelled
from unbend.tables.formats.packed import ZIP, unpacked
from unbend.tables.formats.parquet import open_parquet
from unbend.tables.formats.records import looks_like_json, open_records
from unbend.tables.formats.spans import Content, copied, split_text
from unbend.tables.formats.workbook import open_workbook
from unbend.tables.sheet import Purpose, Sheet

_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")


def open_files(paths: list[Path], options: ReadOptions, purpose: Purpose) -> list[Sheet]:
    """With no paths, standard input."""
    if not paths:
        if sys.stdin is None or sys.stdin.isatty():
            raise UnbendError('"-" reads standard input, but nothing is piped in. Name a file.')
        return [_open(copied("standard input", sys.stdin.buffer), options, purpose)]
    sheets = []
    for path in paths:
        name = path.name if len(paths) == 1 else str(path)
        try:
            if path.is_file():
                content = Content(name, path.resolve(), path.stat().st_size)
            else:  # A pipe can be read only once.
                with path.open("rb") as stream:
                    content = copied(name, stream)
        except OSError as error:
            raise UnbendError(f"Cannot read {path}: {error.strerror}.") from None
        sheets.append(_open(content, options, purpose))
    return sheets


def _open(content: Content, options: ReadOptions, purpose: Purpose) -> Sheet:
    content = unpacked(content)
    head = content.read(0, 16)
    encoding = options.get("encoding")
    if head.startswith(_WORKBOOKS):
        return open_workbook(content, options, purpose)
    if options.get("sheet") is not None:
        raise UnbendError(f"--sheet is for workbooks, and {content.name} is not one.")
    if head.startswith(b"PAR1\x15") or (head[:4] == b"PAR1" and content.name.endswith(".parquet")):
        return open_parquet(content)
    if head.startswith((b"$FL2", b"$FL3")):
        return open_labelled(content, "sav", encoding)
    if head.startswith(b"<stata_dta>") or re.match(rb"[h-s][\x01\x02]\x01", head):
        return open_labelled(content, "dta", encoding)
    content, scans = as_utf8(content, encoding)
    spans = split_text(content, scans)
    is_json = looks_like_json(content.read(spans[0].start, 1000))
    sheet = open_records(spans) if is_json else open_delimited(spans, options, purpose)
    if encoding is None and content.decoded_from == "cp1252":
        note = "Read the text as Western Windows text; if letters look wrong, give --encoding."
        return sheet._replace(notes=[note, *sheet.notes])
    return sheet
