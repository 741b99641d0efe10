"""Records as a table whose columns and types never depend on the values."""

from collections.abc import Sequence

import msgspec
import polars as pl

_TYPES = {str: pl.String, int: pl.Int64}


def records_table(kind: type[msgspec.Struct], records: Sequence[msgspec.Struct]) -> pl.DataFrame:
    schema = {f.name: _TYPES.get(f.type, pl.Float64) for f in msgspec.structs.fields(kind)}
    return pl.DataFrame([msgspec.structs.astuple(r) for r in records], schema, orient="row")
