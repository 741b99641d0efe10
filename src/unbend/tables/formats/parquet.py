"""Parquet files, alone or in a folder whose subfolders are named COLUMN=VALUE."""

import io
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from unbend.tables.formats.spans import Content, damaged
from unbend.tables.names import name_columns
from unbend.tables.sheet import Piece, Rows, Sheet

PIECE_CELLS = 2**21
BAND_BYTES = 64 * 2**20
_MOST_BANDS = 24  # Each is a query of its own.
_PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class _Slice(Piece):
    name: str
    file: Path | bytes
    rows: range
    names: list[str]
    bands: list[list[int]]  # The stored columns, in groups that are read together.
    constants: Mapping[str, str | None]

    def read(self, as_text: Collection[str]) -> Rows:
        with _refusing(self.name):
            scan = _scan(self.file).slice(self.rows.start, len(self.rows))
            stored = [cells for band in self.bands for cells in scan.select(pl.nth(band)).collect()]
        height = len(self.rows)
        added = [pl.repeat(v, height, dtype=pl.String, eager=True) for v in self.constants.values()]
        columns = dict(zip(self.names, [*stored, *added], strict=True))
        return Rows(dict(columns), range(self.rows.start + 1, self.rows.stop + 1))


def open_parquet(content: Content, constants: Mapping[str, str | None]) -> Sheet:
    file = content.holder if isinstance(content.holder, Path) else content.read(0, content.size)
    with _refusing(content.name):
        stored = _scan(file).collect_schema().names()
        height = _scan(file).select(pl.len()).collect().item()
    constants = {name: value for name, value in constants.items() if name not in stored}
    names, notes = name_columns([*("" if n == _PANDAS_INDEX else n for n in stored), *constants])
    step = max(PIECE_CELLS // max(len(names), 1), 1)
    runs = (range(start, min(start + step, height)) for start in range(0, max(height, 1), step))
    order, bands = list(names), _bands(len(stored), content.size)
    pieces = [_Slice(content.name, file, rows, order, bands, constants) for rows in runs]
    return Sheet(content.name, names, pieces, notes, portable=isinstance(file, Path))


def _bands(columns: int, file_bytes: int) -> list[list[int]]:
    """Polars holds a whole row group of the columns that it reads, and a file may be one group."""
    count = min(file_bytes // BAND_BYTES + 1, _MOST_BANDS)
    return [band.tolist() for band in np.array_split(np.arange(columns), count) if len(band)]


def _scan(file: Path | bytes) -> pl.LazyFrame:
    source = io.BytesIO(file) if isinstance(file, bytes) else file
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise damaged(name, "Parquet") from None
