"""From a path, a glob, a folder or standard input to sheets, by what the bytes are."""

import glob
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from unbend.errors import UnbendError, did_you_mean
from unbend.options import ReadOptions
from unbend.tables.formats.delimited import open_delimited
from unbend.tables.formats.labelled import open_labelled
from unbend.tables.formats.packed import ZIP, unpacked
from unbend.tables.formats.parquet import open_parquet
from unbend.tables.formats.records import looks_like_json, open_records
from unbend.tables.formats.spans import Content, copied, split_text
from unbend.tables.formats.workbook import open_workbook
from unbend.tables.sheet import Purpose, Sheet

_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")


def find_files(data: str | os.PathLike[str]) -> list[Path]:
    """A name that exists is never taken for a pattern, whatever brackets it has."""
    path = Path(os.path.expanduser(data))  # noqa: PTH111  (Path's raises for an unknown user)
    if not os.fspath(data):
        raise UnbendError("The file's name is empty.")
    if os.path.isdir(path):  # noqa: PTH112  (Path's raises for an impossible name)
        files = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in (".parquet", ".pq")
            and file.is_file()
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
        if not files:
            raise UnbendError(
                f"{data} is a folder with no Parquet files. Name a file, or a pattern such as "
                f'"{path}/*.csv".'
            )
    elif os.path.exists(path):  # noqa: PTH110
        return [path]
    else:
        found = glob.glob(str(path), recursive=True)  # noqa: PTH207
        files = [file for file in map(Path, found) if file.is_file()]
    if not files:
        if "://" in str(data):
            raise UnbendError(f"{data} is an address. Download the file first.")
        beside = glob.glob("*", root_dir=path.parent)  # noqa: PTH207
        raise UnbendError(f"{data} does not exist.{did_you_mean(path.name, beside)}")
    return sorted(files, key=_counting_order)


def _counting_order(path: Path) -> str:
    """So that part-10 follows part-9."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))


def open_files(
    paths: list[Path], options: ReadOptions, purpose: Purpose, folder: Path | None
) -> list[Sheet]:
    """With no paths, standard input."""
    if not paths:
        if sys.stdin is None or sys.stdin.isatty():
            raise UnbendError('"-" reads standard input, but nothing is piped in. Name a file.')
        return [_open(copied("standard input", sys.stdin.buffer), options, purpose, {})]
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
        sheets.append(_open(content, options, purpose, _constants(path, folder)))
    return sheets


def _constants(path: Path, folder: Path | None) -> dict[str, str | None]:
    parts = path.relative_to(folder).parts[:-1] if folder else ()
    pairs = (unquote(part).split("=", 1) for part in parts if "=" in part)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def _open(
    content: Content,
    options: ReadOptions,
    purpose: Purpose,
    constants: Mapping[str, str | None],
) -> Sheet:
    content = unpacked(content)
    head, encoding = content.read(0, 16), options.get("encoding")
    if head.startswith(_WORKBOOKS):
        return open_workbook(content, options, purpose)
    if options.get("sheet") is not None:
        raise UnbendError(f"--sheet is for workbooks, and {content.name} is not one.")
    if head.startswith(b"PAR1\x15") or (head[:4] == b"PAR1" and content.name.endswith(".parquet")):
        return open_parquet(content, constants)
    if head.startswith((b"$FL2", b"$FL3")):
        return open_labelled(content, "SPSS", encoding)
    if head.startswith(b"<stata_dta>") or re.match(rb"[h-s][\x01\x02]\x01", head):
        return open_labelled(content, "Stata", encoding)
    spans = split_text(content, encoding)
    content = spans[0].content
    is_json = looks_like_json(content.read(spans[0].start, 1000))
    sheet = open_records(spans) if is_json else open_delimited(spans, options, purpose)
    if encoding is None and content.decoded_from == "cp1252":
        note = "Read the text as Western Windows text; if letters look wrong, give --encoding."
        return replace(sheet, notes=(note, *sheet.notes))
    return sheet
