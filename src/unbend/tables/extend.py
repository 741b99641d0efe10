"""Tables that go out: every input row with new columns beside it, or the cleaned table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unbend.errors import NameTaken, UnbendError
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.progress import progress
from unbend.passes.source import Names
from unbend.passes.threads import ordered_map
from unbend.tables.formats.memory import is_arrow, is_from
from unbend.tables.inputs import FilePath, Input
from unbend.tables.open import open_table
from unbend.tables.table import ColumnReading, Table
from unbend.tables.writers import SEPARATORS, check_table_output, write_table

NewColumns = Mapping[str, NDArray[Any] | Labels]
Compute = Callable[[Block], NewColumns]


def extend(
    table: Table,
    compute: Compute,
    names: Names = None,
    *,
    output: FilePath | None = None,
    protect: Sequence[Input] = (),
    clash_advice: str = "Choose another name.",
) -> Any:
    """Add the columns that `compute` makes from each block of the columns `names`.

    With no `output`, returns the caller's kind of table (polars, for a file or an array).
    Otherwise writes that file, or CSV to standard output for "-". NaN is written as an empty cell.
    Text is an array of strings or, faster, `Labels`. `compute` may run on any thread; for a Dask
    dataframe it runs later, on the workers.
    """
    protect = [*table.inputs, *protect]
    typed = (
        output is None or check_table_output(output, protect, table.source.rows) not in SEPARATORS
    )
    native = table.native
    readings = tuple(table.columns.values())
    on_dask = is_from("dask.dataframe", "DataFrame", native)
    derived = [name for name in table.columns if name not in table.titles]
    by_partition = on_dask and not derived
    sample = open_table(native._meta, {}, readings) if by_partition else table
    parts = _computed(sample, compute, names)
    first = next(parts)
    for name in first.columns:
        if name in table.columns or name in table.titles.values():
            raise NameTaken(f'{table.name} already has a column "{name}". {clash_advice}')
    texts = {cells.name: "string" for cells in first if cells.dtype == pl.String}

    def from_own_cells(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """After a shuffle, Dask may give a partition's rows in a new order at each fetch."""
        start = 0

        def in_place(block: Block) -> NewColumns:
            return compute(Block(block.columns, block.positions + start))

        for frame in frames:
            yield extend(open_table(frame, {}, readings), in_place, names)
            start += len(frame)

    def extend_partition(frame: Any) -> Any:
        """`texts` are given their type, which pandas would guess anew in each partition."""
        with np.errstate(all="ignore"):
            return extend(open_table(frame, {}, readings), compute, names).astype(texts)

    if output is not None:
        frames = table.cells(typed)
        frames = from_own_cells(frames) if by_partition else _beside(frames, chain([first], parts))
        write_table(output, _watched(frames, table), protect, table.titles, table.paths)
        return None
    if on_dask:
        if derived:
            raise UnbendError(f"A Dask dataframe cannot gain {derived[0]} lazily; give output=.")
        meta = _attach(native._meta, first).astype(texts)
        return native.map_partitions(extend_partition, meta=meta)
    added = pl.concat([first, *parts], rechunk=False)
    if (attached := _attach(native, added)) is not None:
        return attached
    whole = pl.concat(table.cells(True)).hstack(added)
    return whole.lazy() if isinstance(native, pl.LazyFrame) else whole


def write_cleaned(table: Table, output: FilePath, compute: Compute | None = None) -> None:
    """Write the values as they were read, with any columns that `compute` makes from them."""
    check_table_output(output, table.inputs, table.source.rows)
    numeric = [name for name, reading in table.columns.items() if reading.kind != "category"]

    def whole_in(block: Block) -> set[str]:
        return {name for name in numeric if are_whole(block.numbers(name))}

    whole = table.source.map_merge(whole_in, set.intersection, numeric)

    def cleaned(block: Block) -> NewColumns:
        own = {name: _shown(block, r, name in whole) for name, r in table.columns.items()}
        return {**own, **(compute(block) if compute else {})}

    frames = _watched(_computed(table, cleaned, None), table)
    write_table(output, frames, table.inputs)


def are_whole(values: Floats) -> bool:
    return not ((np.abs(values) > 2**53) | (values % 1 > 0)).any()


def _shown(block: Block, reading: ColumnReading, whole: bool) -> Any:
    if reading.kind == "category":
        return block.labels(reading.name)
    return as_cells(block.numbers(reading.name), reading.kind == "date", whole)


def as_cells(numbers: Floats, dated: bool, whole: bool) -> pl.Series:
    """As dates, times, integers or floats."""
    values = pl.Series(numbers, nan_to_null=True)
    if not dated:
        return values.cast(pl.Int64) if whole else values
    if whole:
        return values.cast(pl.Int32).cast(pl.Date)
    return (values * 86_400_000).round().cast(pl.Int64).cast(pl.Datetime("ms"))


def _computed(table: Table, compute: Compute, names: Names) -> Iterator[pl.DataFrame]:
    def work(load: Callable[[], Block]) -> pl.DataFrame:
        return pl.DataFrame([_series(name, new) for name, new in compute(load()).items()])

    return ordered_map(work, table.source.partitions(names))


def _series(name: str, values: NDArray[Any] | Labels | pl.Series) -> pl.Series:
    if isinstance(values, Labels):
        return pl.Series(name, [*values.levels, None], pl.String).gather(values.codes)
    if isinstance(values, np.ndarray) and values.dtype.kind in "OUT":
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values, nan_to_null=True)


def _beside(
    frames: Iterable[pl.DataFrame], added: Iterator[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """The two run over the same rows, but are cut in different places."""
    waiting = next(added)
    for frame in frames:
        while len(waiting) < len(frame):
            waiting = waiting.vstack(next(added))
        yield frame.hstack(waiting.head(len(frame)))
        waiting = waiting.slice(len(frame))


def _watched(frames: Iterable[pl.DataFrame], table: Table) -> Iterator[pl.DataFrame]:
    with progress(table.source.rows, "Writing") as advance:
        for frame in frames:
            yield frame
            advance(len(frame))


def _attach(native: Any, added: pl.DataFrame) -> Any:
    """A new table of the caller's kind; None if it has to be built from its cells."""
    if isinstance(native, pl.DataFrame):
        return native.hstack(added)
    arrays = ((cells.name, cells.to_numpy()) for cells in added)
    if is_from("pandas", "DataFrame", native):
        import pandas

        return pandas.concat([native, pandas.DataFrame(dict(arrays), native.index)], axis=1)
    if isinstance(native, Mapping):
        return dict([*native.items(), *arrays])
    if is_arrow(native):
        for cells in added:
            native = native.append_column(cells.name, cells.to_arrow())
        return native
    return None
