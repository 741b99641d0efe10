"""Opening whatever the user calls data."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl
from msgspec.structs import replace

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.passes.source import Workers
from unbend.passes.threads import ordered_map
from unbend.tables.context import check_options, gather_context
from unbend.tables.formats.memory import is_from, open_dask, open_memory
from unbend.tables.inputs import inputs_of
from unbend.tables.names import match, match_all
from unbend.tables.notes import Locator, write_notes
from unbend.tables.reading import read_pieces
from unbend.tables.sheet import Piece, Purpose, Sheet, narrowest_type
from unbend.tables.spelling import respell
from unbend.tables.table import ColumnReading, Table

_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")


def open_table(
    data: Any,
    options: ReadOptions,
    readings: Sequence[ColumnReading] = (),
    *,
    every_row: bool = False,
    as_written: bool = False,
    time: str | None = None,
) -> Table:
    """Read and clean `data`. Columns that `readings` names are read that way, under that name.

    `every_row` keeps rows of empty cells, for results that go beside the rows. With `as_written`,
    as in R, no level joins another and none is taken for stray text. A forecast's `time`
    stays on the local clock, whatever its offsets.
    """
    check_options(options)
    if isinstance(data, Table):  # The app reads a file once, for its profile and its fits.
        return data
    wanted = {reading.name for reading in readings}
    in_files = isinstance(data, str | os.PathLike)
    on_dask = is_from("dask.dataframe", "DataFrame", data)
    paths = []
    if in_files:
        from unbend.tables.formats.files import open_files
        from unbend.tables.formats.folders import find_files, join_sheets

        paths = [] if data == "-" else find_files(data)
        sheet = join_sheets(open_files(paths, options, Purpose(wanted, every_row)), paths, data)
    else:
        sheet = open_dask(data) if on_dask else open_memory(data)
    sheet = _renamed(sheet, wanted)
    context = gather_context(sheet, options, readings, as_written)
    if isinstance(time, str):
        context = context._replace(time=match(time, sheet.titles, are_names=True))

    scheduler = options.get("scheduler")
    cluster = None
    if on_dask or (scheduler and sheet.portable):
        from unbend.passes.cluster import Cluster

        cluster = Cluster(scheduler)
    elif scheduler:
        local = "Worked on this machine: Dask's workers can read only UTF-8 text and Parquet files."
        sheet = sheet._replace(notes=[*sheet.notes, local])
    commas = context.decimal == "," or any(reading.decimal == "," for reading in readings)
    typed = read_pieces(sheet, context, cluster, sheet.style.doubt_points or commas)
    if not typed.source.rows and not readings:
        raise UnbendError(f"There are column names in {sheet.name}, but no rows.")

    titles = {}
    for name, title in sheet.titles.items():
        survey = typed.surveys[name]
        # As in memory, pandas' row numbers are no column.
        is_index = (
            not every_row and typed.readings[name].kind == "number" and _INDEX.fullmatch(name)
        )
        if (title or name in wanted or survey.filled or survey.markers) and not is_index:
            titles[name] = title
    columns = {name: typed.readings[name] for name in titles}
    repeats = Counter(titles.values())
    for name, title in titles.items():
        if title != name and repeats[title] == 1:  # A repeated heading names no one column.
            columns[name] = replace(columns[name], heading=title)
    source, spelling_notes = respell(typed, context)
    locate = Locator(typed.accounts)
    return Table(
        name=sheet.name,
        source=source,
        columns=columns,
        notes=(*write_notes(sheet, titles, typed, context, locate), *spelling_notes),
        locate=locate,
        paths=tuple(path.absolute() for path in paths),
        inputs=inputs_of(data, paths),
        cells=partial(_original_cells, sheet, titles, cluster or Workers()),
        titles=titles,
        native=None if in_files else data,
        empty=frozenset(name for name in titles if typed.surveys[name].is_empty),
    )


def _renamed(sheet: Sheet, wanted: set[str]) -> Sheet:
    """Under a model's names, where they differ in case, spaces or accents."""
    free = [name for name in sheet.titles if name not in wanted]
    places = match_all(sorted(wanted.difference(sheet.titles)), free, are_names=True)
    new = {free[at]: name for name, at in places.items()}
    return sheet._replace(titles={new.get(name, name): t for name, t in sheet.titles.items()})


def _original_cells(
    sheet: Sheet, names: Collection[str], workers: Workers, typed: bool
) -> Iterator[pl.DataFrame]:
    """If `typed`, every frame has the same types, and a column of plain numerals is numbers."""

    def read(piece: Piece) -> pl.DataFrame:
        rows = workers.fetch(piece)(range(len(sheet.titles)))
        named = zip(sheet.titles, rows.columns, strict=True)
        return pl.DataFrame({n: cells for n, cells in named if n in names}, nan_to_null=True)

    def types(piece: Piece) -> pl.DataFrame:
        frame = read(piece)
        texts = [cells for cells in frame if cells.dtype == pl.String and not sheet.style.typed]
        return pl.DataFrame(schema=dict(frame.schema) | {c.name: narrowest_type(c) for c in texts})

    if not typed or (sheet.style.typed and len(sheet.pieces) == 1):
        return ordered_map(read, sheet.pieces)
    widest = pl.concat(ordered_map(types, sheet.pieces), how="vertical_relaxed").dtypes
    return ordered_map(
        lambda p: pl.DataFrame([*map(pl.Series.cast, read(p), widest)]), sheet.pieces
    )
