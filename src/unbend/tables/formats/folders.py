"""The files that a name, a pattern or a folder stands for, and the one table that they make."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from unbend.errors import UnbendError, did_you_mean
from unbend.tables.formats.spans import open_content
from unbend.tables.inputs import FilePath
from unbend.tables.names import match_all
from unbend.tables.sheet import Piece, Rows, Sheet, Style, narrowest_type

# Each keeps deleted rows in files beside the live ones, and only its log tells which are which.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(data: FilePath) -> list[Path]:
    """A name that exists is never taken for a pattern, whatever brackets it has."""
    path = Path(os.path.expanduser(data))  # noqa: PTH111  (Path's raises for an unknown user)
    if not os.fspath(data):
        raise UnbendError("The file's name is empty.")
    if os.path.isdir(path):  # noqa: PTH112  (Path's raises for an impossible name)
        files = [
            file
            for file in path.rglob("*")
            if not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
            and _is_parquet(file)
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
    _refuse_logged_tables(files)
    return sorted(files, key=_counting_order)


def _is_parquet(file: Path) -> bool:
    """Hive and Athena give their parts no suffix."""
    if not file.is_file():
        return False
    if file.suffix.lower() in (".parquet", ".pq"):
        return True
    return open_content(file, file.name).read(0, 5) == b"PAR1\x15"


def _refuse_logged_tables(files: Sequence[Path]) -> None:
    own = {file.absolute().parent for file in files}
    for folder in own.union(*(folder.parents for folder in own)):
        for log, kind in _LOGS.items():
            if glob.glob(log, root_dir=folder):  # noqa: PTH207
                raise UnbendError(
                    f"{folder} is a table of {kind}, whose files include deleted rows. Read it"
                    " with that format's own library, and pass the data frame or save it as"
                    " Parquet."
                )


def _counting_order(path: Path) -> str:
    """So that part-10 follows part-9."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))


def join_sheets(sheets: Sequence[Sheet], paths: Sequence[Path], data: FilePath) -> Sheet:
    """The columns may come in any order, but every file must have the same ones."""
    first = sheets[0]
    keys = _folder_keys(paths, data)
    titles = first.titles | {name: name for name in keys if name not in first.titles}
    names = list(titles)
    pieces: list[Piece] = []
    for index, sheet in enumerate(sheets):
        added = {name: cells[index : index + 1] for name, cells in keys.items()}
        own = list(sheet.titles | added)
        places = match_all(own, names, are_names=True)
        sources = {places.get(name): at for at, name in enumerate(own)}
        extra = [(sheet, first, name) for name in own if name not in places]
        absent = [(first, sheet, name) for at, name in enumerate(names) if at not in sources]
        for holder, other, column in extra + absent:
            raise UnbendError(
                f'{holder.name} has a column "{column}" that {other.name} lacks. Read together'
                " only files with the same columns."
            )
        constants = [added[name] for name in own[len(sheet.titles) :]]
        order = [sources[at] for at in range(len(names))]
        file = f" of {sheet.name}" if len(sheets) > 1 else ""
        pieces += [partial(_arranged, piece, file, constants, order) for piece in sheet.pieces]
    if len(sheets) == 1:
        return first._replace(titles=titles, pieces=pieces)
    notes = [f"Read {len(sheets):,} files as one table."]
    notes += [f"{sheet.name}: {note}" for sheet in sheets for note in sheet.notes]
    typed, doubt_points, semicolons, na, _ = zip(*(sheet.style for sheet in sheets), strict=True)
    style = Style(all(typed), any(doubt_points), semicolons[0], na[0] if len(set(na)) == 1 else "")
    portable = all(sheet.portable for sheet in sheets)
    return Sheet(os.fspath(data), titles, pieces, notes[:10], style, portable)


def _arranged(
    piece: Piece, file: str, constants: list[pl.Series], order: list[int], as_text: Collection[int]
) -> Rows:
    """The piece's columns, and one for each constant, taken in this order."""
    rows = piece({order[at] for at in as_text})
    columns = rows.columns + [cell.new_from_index(0, len(rows.lines)) for cell in constants]
    exact = set(map(order.index, rows.exact))
    return rows._replace(columns=[columns[at] for at in order], exact=exact, file=file)


def _folder_keys(paths: Sequence[Path], data: FilePath) -> dict[str, pl.Series]:
    """A folder named COLUMN=VALUE gives its files that cell, unless `data` spells it out."""
    given = Path(data).expanduser()
    fixed = takewhile(lambda part: given.exists() or glob.escape(part) == part, given.parts)
    depth = len(list(fixed))
    found = []
    for path in paths:
        parts = (folder.partition("=") for folder in path.parts[depth:-1])
        found.append(
            {unquote(name): unquote(value) for name, sign, value in parts if name and sign}
        )
    columns = {}
    for name in dict.fromkeys(name for keys in found for name in keys):
        text = pl.Series([keys.get(name) for keys in found], dtype=pl.String)
        text = text.replace("__HIVE_DEFAULT_PARTITION__", None)
        columns[name] = text.cast(narrowest_type(text))
    return columns
