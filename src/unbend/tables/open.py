"""Opening whatever the user calls data."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.source import MemorySource
from unbend.tables.names import match, tidy
from unbend.tables.table import ColumnReading, Table


def open_table(data: Any, options: ReadOptions, readings: Sequence[ColumnReading] = ()) -> Table:
    """Read and clean `data`. Columns that `readings` names are read that way, under that name."""
    paths: tuple[Path, ...] = ()
    frame = data
    if isinstance(data, str | os.PathLike):
        paths = (Path(data),)
        if not paths[0].is_file():
            raise UnbendError(f"{data} does not exist.")
        if paths[0].suffix == ".parquet":
            frame = pl.read_parquet(data)
        else:
            frame = pl.read_csv(data, infer_schema_length=None, null_values="NA")
    elif not isinstance(data, pl.DataFrame):
        frame = pl.DataFrame(data)
    known = {match(r.name, frame.columns): r for r in readings}
    values: dict[str, Floats | Labels] = {}
    columns = {}
    for cells in frame:
        guess = ColumnReading(
            tidy(cells.name), "number" if cells.dtype.is_numeric() else "category"
        )
        reading = known.get(cells.name, guess)
        columns[reading.name] = reading
        if reading.kind == "number":
            values[reading.name] = cells.cast(pl.Float64, strict=False).to_numpy()
        else:
            text = cells.cast(pl.String)
            levels = text.drop_nulls().unique().sort()
            codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1)
            values[reading.name] = Labels(codes.to_numpy(), tuple(levels))
    return Table(
        name=paths[0].name if paths else "the table",
        source=MemorySource(Block(values, np.arange(len(frame)))),
        columns=columns,
        notes=(),
        locate=lambda at: f"line {at + 2}" if paths else f"row {at + 1}",
        paths=paths,
        cells=lambda typed: iter([frame]),
        native=None if paths else data,
    )
