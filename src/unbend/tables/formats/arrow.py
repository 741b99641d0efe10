"""Arrow's columns as polars' own, with the types that polars lacks read for what they mean."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from unbend.passes.blocks import Ints
from unbend.tables.formats.extensions import from_extension
from unbend.tables.sheet import narrowest_type

FIXED_ZONE = re.compile(r"[-+][0-9]{2}:(?!00)[0-9]{2}")  # Polars knows only whole hours.
_MICROSECONDS_A_DAY = 86_400_000_000
_INTERVAL = np.dtype("i4, i4, i8")  # Months, days and nanoseconds.
_PARQUET_INTERVAL = np.dtype("<u4, <u4, <u4")  # Months, days and milliseconds.


def arrow_columns(table: Any) -> Iterator[tuple[str, pl.Series]]:
    """An extension that no imported library has registered is named only in its field."""
    for field, values in zip(table.schema, table.columns, strict=True):
        about = field.metadata or {}
        name = about.get(b"ARROW:extension:name", b"").decode()
        settings = about.get(b"ARROW:extension:metadata", b"").decode(errors="replace")
        yield field.name, from_extension(from_arrow(values), name, settings)


def from_arrow(values: Any) -> pl.Series:
    import pyarrow as pa
    from pyarrow import compute

    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        stored = from_arrow(_whole(values).storage)
        return from_extension(stored, kind.extension_name, settings.decode(errors="replace"))
    if pa.types.is_run_end_encoded(kind):
        return from_arrow(compute.run_end_decode(values))
    if pa.types.is_dictionary(kind):
        whole = _whole(values)
        levels = from_arrow(whole.dictionary)
        codes = pl.Series(whole.indices)
        if kind.ordered:
            return declared(levels, codes)
        return (levels.cast(pl.Categorical) if levels.dtype == pl.String else levels).gather(codes)
    if pa.types.is_decimal256(kind):  # Through text, which loses no digit of a label.
        text = pl.Series(values.cast(pa.string()))
        return text.cast(narrowest_type(text) if kind.scale == 0 else pl.Float64)
    if kind == pa.month_day_nano_interval():
        months, days, nanoseconds = _parts(values, _INTERVAL)
        return _durations(values, months, days, nanoseconds // 1000)
    if pa.types.is_time32(kind):  # Older versions of polars empty these.
        return pl.Series(values.cast(pa.time64("ns")))
    if FIXED_ZONE.fullmatch(getattr(kind, "tz", None) or ""):
        return pl.Series(compute.local_timestamp(values))
    if _is_foreign(kind):  # Kept as text in a record, so that it can be written out again.
        text = pl.Series("", [v if v is None else str(v) for v in values.to_pylist()], pl.String)
        return pl.select(pl.when(text.is_not_null()).then(pl.struct(text=text))).to_series()
    return pl.Series(values)


def _is_foreign(kind: Any) -> bool:
    """Whether polars would refuse this type, or one inside it."""
    inner = (kind.field(at).type for at in range(kind.num_fields))
    own = re.match(r"\w*(union|interval|run_end|list_view|decimal256)", str(kind))
    zoned = FIXED_ZONE.search(getattr(kind, "tz", None) or "")
    return bool(own or zoned) or any(map(_is_foreign, inner))


def declared(levels: pl.Series, codes: pl.Series) -> pl.Series:
    """A category whose levels have this order."""
    text = levels.cast(pl.String)
    return text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True))).gather(codes)


def from_parquet_intervals(values: Any) -> pl.Series:
    """Arrow gives these as bare bytes."""
    months, days, milliseconds = _parts(values, _PARQUET_INTERVAL)
    return _durations(values, months, days, 1000 * milliseconds)


def _whole(values: Any) -> Any:
    return values.combine_chunks() if hasattr(values, "chunks") else values


def _parts(values: Any, layout: np.dtype[np.void]) -> list[Ints]:
    whole = _whole(values)
    rows = np.frombuffer(whole.buffers()[1] or b"", layout, whole.offset + len(whole))
    return [rows[name][whole.offset :].astype(np.int64) for name in layout.names or ()]


def _durations(values: Any, months: Ints, days: Ints, microseconds: Ints) -> pl.Series:
    """As PostgreSQL and DuckDB measure an interval: a year is 365.25 days, and a month is 30."""
    rest = np.fmod(months, 12)
    quarter_days = 1461 * ((months - rest) // 12) + 4 * (30 * rest + days)
    total = pl.Series(quarter_days * (_MICROSECONDS_A_DAY // 4) + microseconds)
    return total.set(pl.Series(values.is_null()), None).cast(pl.Duration("us"))
