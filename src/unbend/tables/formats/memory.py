"""The caller's own table: polars, pandas, Arrow, NumPy, a dict of columns or a list of records."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError, missing_extra
from unbend.tables.formats.arrow import arrow_columns, declared, from_arrow
from unbend.tables.formats.extensions import from_polars
from unbend.tables.limits import require_extent
from unbend.tables.names import name_columns
from unbend.tables.sheet import POINTED, Cells, Rows, Sheet, Style, is_grouped

KEYS_ADVICE = "Give every record the same fields."


class _WithNumbers(pl.Series):
    """Text, of which some cells such as 1.234 were given as numbers."""


def is_from(library: str, kind: str, data: Any) -> bool:
    """`isinstance`, without importing the library: if it is not loaded, `data` is not its own."""
    return isinstance(data, getattr(sys.modules.get(library), kind, ()))


def is_arrow(data: Any) -> bool:
    return is_from("pyarrow", "Table", data) or is_from("pyarrow", "RecordBatch", data)


def open_memory(data: Any, name: str = "the table", place: str = "row") -> Sheet:
    pairs = list(_titled_columns(data))
    if not pairs:
        raise UnbendError("The table has no columns.")
    columns = [_cells(values) for _, values in pairs]
    names, notes = name_columns([str(title) for title, _ in pairs])
    height = len(columns[0])
    exact = set()
    doubt_points = False
    for at, (column, cells) in enumerate(zip(names, columns, strict=True)):
        if len(cells) != height:
            raise UnbendError(
                f'Column "{column}" has {len(cells)} values, but the first has {height}.'
            )
        if isinstance(cells, _WithNumbers):
            exact.add(at)
        if isinstance(cells.dtype, pl.String):
            doubt_points |= is_grouped(list(filter(None, cells[:100])))
    rows = Rows(columns, range(1, height + 1), exact=exact, place=place)
    return Sheet(name, names, [rows.as_piece], notes, Style(doubt_points=doubt_points))


def open_dask(frame: Any) -> Sheet:
    pieces = [
        part.pipe(lambda rows: open_memory(rows, place="").pieces[0]) for part in frame.to_delayed()
    ]
    return open_memory(frame._meta)._replace(pieces=pieces, portable=True)


def _titled_columns(data: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return data.to_dict().items()
    if is_from("pandas", "DataFrame", data):
        return ((".".join(map(str, n)) if isinstance(n, tuple) else n, c) for n, c in data.items())
    if isinstance(data, Mapping):
        return _aligned(data).items()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return ((name, data[name]) for name in data.dtype.names)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        matrix = data if np.ma.isMaskedArray(data) else np.asarray(data)
        return ((f"x{at}", column) for at, column in enumerate(matrix.T))
    if is_arrow(data):
        return arrow_columns(data)
    if hasattr(data, "__arrow_c_stream__") and not _is_one_column(data):
        return _titled_columns(_streamed(data))
    if isinstance(data, list) and all(isinstance(record, Mapping) for record in data):
        names = dict.fromkeys(name for record in data for name in record)
        require_extent("The table", len(data), len(names), sum(map(len, data)), KEYS_ADVICE)
        return ((name, [record.get(name) for record in data]) for name in names)
    raise UnbendError(
        f"Cannot read a table from this {type(data).__name__}. Give a path, a polars, pandas, Arrow"
        " or Dask table, a 2-D NumPy array, or a dict of columns."
    )


def _is_one_column(data: Any) -> bool:
    series = isinstance(data, pl.Series) or is_from("pandas", "Series", data)
    return series or is_from("pyarrow", "ChunkedArray", data)


def _streamed(data: Any) -> Any:
    """A DuckDB relation, say. Arrow takes in every type, where polars refuses a few."""
    if find_spec("pyarrow"):
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(data).read_all()
    try:
        return pl.DataFrame(data)
    except (pl.exceptions.ComputeError, pl.exceptions.PanicException):
        raise missing_extra("A table with intervals or other rare types", "arrow") from None


def _aligned(data: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Columns paired by their rows' keys if they have any, from each form of pandas' `to_dict`."""
    match data:
        case {"schema": {"fields": list()}, "data": list(records)}:
            return dict(_titled_columns(records))
        case {"columns": list(names), "data": list(rows), **rest} if rest.keys() <= {"index"}:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return {name: [row[at] for row in rows] for at, name in enumerate(names)}
    if data and all(isinstance(values, Mapping) for values in data.values()):
        keys = dict.fromkeys(key for values in data.values() for key in values)
        outer, inner = (all(str(key).isdecimal() for key in each) for each in (data, keys))
        if not inner and (outer or len(data) > len(keys)):  # One entry for each row.
            return dict(_titled_columns(list(data.values())))
    keyed = {
        n: v for n, v in data.items() if isinstance(v, Mapping) or is_from("pandas", "Series", v)
    }
    first: Any = next(iter(keyed.values()), {}).keys()
    if all(not isinstance(v, Mapping) and v.keys().equals(first) for v in keyed.values()):
        return data
    keys = dict.fromkeys(key for values in keyed.values() for key in values.keys())  # noqa: SIM118
    if any(len(set(values.keys())) < len(values) for values in keyed.values()):
        raise UnbendError(
            "The Series have different indexes, with repeats, so their rows cannot be paired."
            " Give a DataFrame."
        )
    require_extent("The table", len(keys), len(keyed), sum(map(len, keyed.values())), KEYS_ADVICE)
    return {**data} | {
        name: list(map(values.get, keys)) if isinstance(values, Mapping) else values.reindex(keys)
        for name, values in keyed.items()
    }


def _cells(values: Any) -> Cells:
    if isinstance(values, pl.Series):
        return _from_objects(values.to_list()) if values.dtype == pl.Object else from_polars(values)
    if is_from("pandas", "Series", values):
        return _from_pandas(values)
    if is_from("pyarrow", "Array", values) or is_from("pyarrow", "ChunkedArray", values):
        return from_arrow(values)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return from_polars(pl.Series(values))
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(values.tolist())
    if not isinstance(values, np.ndarray):
        single = isinstance(values, str) or not hasattr(values, "__len__")
        return _from_objects([values] if single else list(values))
    if values.ndim != 1:
        raise UnbendError(f"A column has the shape {values.shape}; give one value for each row.")
    kind = values.dtype.kind
    # A float32's 0.3 is not a float64's, as a level or a missing code.
    if kind in "iub" or values.dtype == np.float32:
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    if kind == "f":
        return values.astype(float, copy=False)
    if kind in "mM":
        return pl.Series(values.astype(f"{kind}8[us]"))
    return _from_objects(values.tolist())


def _from_pandas(values: Any) -> Cells:
    """Through NumPy where it can, since pandas may be installed without Arrow."""
    dtype = values.dtype
    if dtype.name == "category":
        categories = pl.Series(_cells(dtype.categories.to_series())).cast(pl.String)
        if dtype.categories.dtype.kind == "f":
            categories = categories.str.strip_suffix(".0")
        elif dtype.categories.dtype.kind == "b":
            categories = categories.str.to_uppercase()
        codes = pl.Series(values.cat.codes.to_numpy(np.int64))
        return declared(categories, codes.replace(-1, None))
    if zone := getattr(dtype, "tz", None):
        # Polars needs a zone's name, and a fixed offset or one of dateutil's has none.
        name = str(zone)
        if name not in (getattr(zone, "key", None), getattr(zone, "zone", None), "UTC"):
            return _cells(values.dt.tz_localize(None))
        instants = pl.Series(_cells(values.dt.tz_convert("UTC").dt.tz_localize(None)))
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _cells(values.to_numpy())
    if dtype.name.startswith("period"):
        return _cells(values.dt.to_timestamp())
    in_arrow = hasattr(values.array, "__arrow_array__") and "pyarrow" in sys.modules
    if in_arrow and not dtype.name.startswith("interval"):
        return from_arrow(values.array.__arrow_array__())
    return _from_objects(values.astype(object).where(values.notna(), None).tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    if Decimal in set(map(type, values)):  # Polars holds no NaN or infinity among them.
        values = [_from_decimal(value) if isinstance(value, Decimal) else value for value in values]
    with suppress(TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
        if (cells := pl.Series(values)).dtype != pl.Object:
            return cells
    # Mixed types, such as 1, 2.5 and "n/a", are read as a file's text would be.
    text = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    pointed = text.str.contains(POINTED).arg_true()
    return text if all(isinstance(values[at], str) for at in pointed) else _WithNumbers(text)


def _from_decimal(value: Decimal) -> int | float | None:
    if value.is_nan():
        return None
    return int(value) if abs(value) < 10**38 and value == value.to_integral() else float(value)
