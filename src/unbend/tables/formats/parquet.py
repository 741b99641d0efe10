"""Parquet files. Polars reads them, and Arrow those few types that polars does not."""

import base64
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from importlib.util import find_spec

import numpy as np
import polars as pl

from unbend.errors import missing_extra
from unbend.tables.formats.arrow import FIXED_ZONE, arrow_columns, from_parquet_intervals
from unbend.tables.formats.extensions import from_polars
from unbend.tables.formats.spans import Content, damaged
from unbend.tables.names import name_columns
from unbend.tables.sheet import Cells, Rows, Sheet

PIECE_CELLS = 2**21
BAND_BYTES = 64 * 2**20
_MOST_BANDS = 24  # Each is a query of its own.
# In a footer's Thrift: a column of 12 bytes, its name, and the converted type INTERVAL.
_INTERVAL = re.compile(rb"(?s)\x15\x0e\x15\x18\x15.\x18.{2,300}?\x25\x2a")


def open_parquet(content: Content) -> Sheet:
    file = content.whole()
    name = content.name

    def scan() -> pl.LazyFrame:
        """Each scan of bytes in memory has a position of its own in them."""
        return pl.scan_parquet(copy(file), glob=False, hive_partitioning=False)

    with _refusing(name):
        if _INTERVAL.search(_footer(content)):  # Polars cannot even list such a file's columns.
            return _through_arrow(content, "A Parquet file with intervals")
        declared = base64.b64decode(pl.read_parquet_metadata(copy(file)).get("ARROW:schema", ""))
        if re.search(b"\0" + FIXED_ZONE.pattern.encode() + b"\0", declared):
            return _through_arrow(content, "A Parquet file with a zone such as +05:30")
        # Older versions of polars would give a period's bare number.
        if b"ARROW:extension:name" in declared and find_spec("pyarrow"):
            return _through_arrow(content, "A Parquet file with extension types")
        stored = scan().collect_schema()
        if any(isinstance(k, pl.Decimal) and (k.precision or 0) > 38 for k in stored.values()):
            return _through_arrow(content, "A Parquet file with decimals of over 38 digits")
        height = scan().select(pl.len()).collect().item()
        orders = _orders(content, [n for n, kind in stored.items() if kind == pl.Categorical])
    # Polars holds a whole row group of the columns that it reads, and a file may be one group.
    count = min(content.size // BAND_BYTES + 1, _MOST_BANDS)
    bands = [band.tolist() for band in np.array_split(np.arange(len(stored)), count) if len(band)]
    step = max(PIECE_CELLS // max(len(stored), 1), 1)

    def read(start: int, as_text: Collection[int]) -> Rows:
        with _refusing(name):
            rows = scan().slice(start, step)
            columns = [cells for band in bands for cells in rows.select(pl.nth(band)).collect()]
        lines = range(start + 1, min(start + step, height) + 1)
        ordered = (c.cast(orders[c.name]) if c.name in orders else c for c in columns)
        return Rows(list(map(from_polars, ordered)), lines)

    names, notes = name_columns(stored.names())
    pieces = [partial(read, start) for start in range(0, max(height, 1), step)]
    return Sheet(name, names, pieces, notes, portable=content.is_file)


def _footer(content: Content) -> bytes:
    """A file ends with its footer, the footer's size, and PAR1."""
    end = max(content.size - 8, 0)
    size = min(int.from_bytes(content.read(end, 4), "little"), end)
    return content.read(end - size, size)


def _through_arrow(content: Content, what: str) -> Sheet:
    """Each row group is a piece."""
    if not find_spec("pyarrow"):
        raise missing_extra(what, "arrow")
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(content.whole())
    intervals = {column.path for column in file.schema if column.converted_type == "INTERVAL"}
    orders = _orders(content, file.schema_arrow.names)
    sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]

    def read(group: int, as_text: Collection[int]) -> Rows:
        with _refusing(content.name):
            own = ParquetFile(content.whole())
            table = own.read_row_group(group) if sizes else own.read()
        columns: list[Cells] = []
        for name, cells in arrow_columns(table):
            if name in intervals:
                cells = from_parquet_intervals(table[name])
            columns.append(cells.cast(pl.String).cast(orders[name]) if name in orders else cells)
        start = sum(sizes[:group]) + 1
        return Rows(columns, range(start, start + len(table)))

    names, notes = name_columns(file.schema_arrow.names)
    pieces = [partial(read, group) for group in range(max(len(sizes), 1))]
    return Sheet(content.name, names, pieces, notes, portable=content.is_file)


def _orders(content: Content, categories: list[str]) -> dict[str, pl.Enum]:
    """The levels of the ordered categories. Whoever wrote one from Python has Arrow."""
    if not categories or not find_spec("pyarrow"):
        return {}
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(content.whole())
    orders = {}
    for field in file.schema_arrow:
        name = field.name
        if name in categories and getattr(field.type, "ordered", False):
            groups = (file.read_row_group(at, [name]) for at in range(file.num_row_groups))
            lists = (part.dictionary.to_pylist() for group in groups for part in group[0].chunks)
            orders[name] = pl.Enum(list(dict.fromkeys(level for some in lists for level in some)))
    return orders


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        raise damaged(name, "Parquet") from None
