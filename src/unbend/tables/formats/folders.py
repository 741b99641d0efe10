"""The files that a name, a pattern or a folder stands for, and the columns that their paths add."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from unbend.errors import UnbendError, did_you_mean
from unbend.tables.sheet import Piece, Rows, Sheet, narrowest_type

# Each keeps deleted rows in files beside the live ones, and only its log tells which are which.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(data: str | os.PathLike[str]) -> list[Path]:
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
    try:
        with file.open("rb") as stream:
            return stream.read(5) == b"PAR1\x15"
    except OSError as error:
        raise UnbendError(f"Cannot read {file}: {error.strerror}.") from None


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


@dataclass(frozen=True)
class _Keyed(Piece):
    piece: Piece
    keys: dict[str, pl.Series]  # Of one cell each.

    def read(self, as_text: Collection[str]) -> Rows:
        rows = self.piece.read(as_text)
        added = {name: key.new_from_index(0, len(rows.lines)) for name, key in self.keys.items()}
        return replace(rows, columns=rows.columns | added)


def with_keys(
    sheets: Sequence[Sheet], paths: Sequence[Path], data: str | os.PathLike[str]
) -> list[Sheet]:
    """A folder named COLUMN=VALUE adds that column, unless `data` spells the folder out."""
    given = Path(data).expanduser()
    fixed = given.parts if given.exists() else takewhile(_is_literal, given.parts)
    depth = len(list(fixed))
    found = [_keys(path.parts[depth:-1]) for path in paths]
    columns = {}
    for name in dict.fromkeys(name for keys in found for name in keys):
        text = pl.Series([keys.get(name) for keys in found], dtype=pl.String)
        text = text.replace("__HIVE_DEFAULT_PARTITION__", None)
        columns[name] = text.cast(narrowest_type(text))
    keyed = []
    for at, sheet in enumerate(sheets):
        if keys := {n: cells[at : at + 1] for n, cells in columns.items() if n not in sheet.titles}:
            pieces = [_Keyed(piece, keys) for piece in sheet.pieces]
            sheet = replace(sheet, titles=sheet.titles | {n: n for n in keys}, pieces=pieces)
        keyed.append(sheet)
    return keyed


def _keys(folders: Sequence[str]) -> dict[str, str]:
    parts = (folder.partition("=") for folder in folders)
    return {unquote(name): unquote(value) for name, sign, value in parts if name and sign}


def _is_literal(part: str) -> bool:
    return glob.escape(part) == part
