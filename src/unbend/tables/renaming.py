"""A table with some columns under other names, for new columns to take their place."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Block
from unbend.tables.formats.memory import is_arrow, is_from
from unbend.tables.table import Table


def renamed(table: Table, names: Mapping[str, str]) -> Table:
    """`names` are new ones, by the table's own. The caller's table is left as it is."""
    if not names:
        return table
    for taken in table.columns.keys() & {*names.values()}:
        raise UnbendError(
            f'{table.name} already has a column "{taken}". Give the new ones a --prefix.'
        )
    by_title = {table.titles.get(old, old): new for old, new in names.items()}
    readings = {names.get(n, n): r.replace(name=names.get(n, n)) for n, r in table.columns.items()}
    return replace(
        table,
        source=table.source.mapped(partial(_with_new_names, names), [*names], [*names.values()]),
        columns=readings,
        cells=lambda typed: (frame.rename(names, strict=False) for frame in table.cells(typed)),
        titles={
            names.get(name, name): names.get(name, title) for name, title in table.titles.items()
        },
        native=_native(table.native, by_title),
    )


def _with_new_names(names: Mapping[str, str], block: Block) -> Block:
    added = {new: block.columns[old] for old, new in names.items()}
    return Block({**block.columns, **added}, block.positions)


def _native(table: Any, names: Mapping[str, str]) -> Any:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.rename(names, strict=False)
    if is_from("pandas", "DataFrame", table) or is_from("dask.dataframe", "DataFrame", table):
        return table.rename(columns=lambda title: names.get(str(title), title))
    if isinstance(table, Mapping):
        return {names.get(str(title), title): cells for title, cells in table.items()}
    if is_arrow(table):
        return table.rename_columns([names.get(title, title) for title in table.column_names])
    return table
