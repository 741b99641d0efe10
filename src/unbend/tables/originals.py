"""A table's rows as they came, for writing out again beside new columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from unbend.passes.pieces import Workers
from unbend.passes.threads import ordered_map
from unbend.tables.sheet import Sheet, narrowest_type
from unbend.tables.table import ColumnReading


def with_headings(
    readings: Mapping[str, ColumnReading], titles: Mapping[str, str]
) -> dict[str, ColumnReading]:
    """A heading that is repeated names no one column, and so is not kept."""
    counts = Counter(titles.values())
    return {
        name: msgspec.structs.replace(readings[name], heading=title)
        if title != name and counts[title] == 1
        else readings[name]
        for name, title in titles.items()
    }


def original_cells(
    sheet: Sheet, names: Sequence[str], workers: Workers, typed: bool
) -> Iterator[pl.DataFrame]:
    """If `typed`, every frame has the same types, and a column of plain numerals is numbers."""

    def read(piece: Any) -> pl.DataFrame:
        rows = workers.fetch(piece).read(sheet.titles)
        return replace(rows, columns={name: rows.columns[name] for name in names}).frame()

    def types(frame: pl.DataFrame) -> pl.DataFrame:
        if sheet.typed:
            return frame.clear()
        kinds = {c.name: narrowest_type(c) if c.dtype == pl.String else c.dtype for c in frame}
        return pl.DataFrame(schema=kinds)

    if not typed:
        return ordered_map(read, sheet.pieces)
    if len(sheet.pieces) == 1:
        frame = read(sheet.pieces[0])
        return iter([frame if sheet.typed else _cast(frame, types(frame))])
    empties = ordered_map(lambda piece: types(read(piece)), sheet.pieces)
    widest = pl.concat(empties, how="vertical_relaxed")
    return ordered_map(lambda piece: _cast(read(piece), widest), sheet.pieces)


def _cast(frame: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([cells.cast(kind) for cells, kind in zip(frame, like.dtypes, strict=True)])
