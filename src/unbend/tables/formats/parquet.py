"""Parquet files. Polars reads them, and Arrow those few types that polars does not."""

import base64
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from unbend.errors import missing_extra
from unbend.tables.formats.memory import FIXED_ZONE, open_memory
from unbend.tables.formats.spans import Content, damaged
from unbend.tables.names import name_columns
from unbend.tables.sheet import Piece, Rows, Sheet

PIECE_CELLS = 2**21
BAND_BYTES = 64 * 2**20
_MOST_BANDS = 24  # Each is a query of its own.


@dataclass(frozen=True)
class _Slice(Piece):
    name: str
    file: Path | bytes
    rows: range
    names: list[str]
    bands: list[list[int]]  # The stored columns, in groups that are read together.
    orders: Mapping[str, pl.Enum]

    def read(self, as_text: Collection[str]) -> Rows:
        with _refusing(self.name):
            scan = _scan(self.file).slice(self.rows.start, len(self.rows))
            stored = [cells for band in self.bands for cells in scan.select(pl.nth(band)).collect()]
        ordered = (c.cast(self.orders[c.name]) if c.name in self.orders else c for c in stored)
        columns = zip(self.names, ordered, strict=True)
        return Rows(dict(columns), range(self.rows.start + 1, self.rows.stop + 1))


def open_parquet(content: Content) -> Sheet:
    file = content.holder if isinstance(content.holder, Path) else content.read(0, content.size)
    with _refusing(content.name):
        declared = base64.b64decode(
            pl.read_parquet_metadata(content.whole()).get("ARROW:schema", "")
        )
        if re.search(b"\0" + FIXED_ZONE.pattern.encode() + b"\0", declared):
            return _through_arrow(content, "A Parquet file with a zone such as +05:30")
        stored = _scan(file).collect_schema()
        if any(isinstance(k, pl.Decimal) and (k.precision or 0) > 38 for k in stored.values()):
            return _through_arrow(content, "A Parquet file with decimals of over 38 digits")
        height = _scan(file).select(pl.len()).collect().item()
        orders = _orders(content, [name for name, kind in stored.items() if kind == pl.Categorical])
    names, notes = name_columns(stored.names())
    step = max(PIECE_CELLS // max(len(names), 1), 1)
    runs = (range(start, min(start + step, height)) for start in range(0, max(height, 1), step))
    order, bands = list(names), _bands(len(stored), content.size)
    pieces = [_Slice(content.name, file, rows, order, bands, orders) for rows in runs]
    return Sheet(content.name, names, pieces, notes, portable=isinstance(file, Path))


def _through_arrow(content: Content, what: str) -> Sheet:
    if not find_spec("pyarrow"):
        raise missing_extra(what, "arrow")
    from pyarrow.parquet import ParquetFile

    return replace(open_memory(ParquetFile(content.whole()).read()), name=content.name)


def _orders(content: Content, categories: list[str]) -> dict[str, pl.Enum]:
    """The levels of the ordered categories. Whoever wrote one from Python has Arrow."""
    if not categories or not find_spec("pyarrow"):
        return {}
    from pyarrow.parquet import ParquetFile

    file, orders = ParquetFile(content.whole()), {}
    for name in categories:
        if getattr(file.schema_arrow.field(name).type, "ordered", False):
            groups = (file.read_row_group(at, [name]) for at in range(file.num_row_groups))
            lists = (part.dictionary.to_pylist() for group in groups for part in group[0].chunks)
            orders[name] = pl.Enum(list(dict.fromkeys(level for some in lists for level in some)))
    return orders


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
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        raise damaged(name, "Parquet") from None
