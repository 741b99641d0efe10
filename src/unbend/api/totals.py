"""The table that `predict --total` gives: one row, or one for each group."""

from collections.abc import Sequence
from operator import or_

import polars as pl

from unbend.errors import UnbendError
from unbend.inference.total import GroupFlags, Totals
from unbend.options import Names, as_names
from unbend.passes.blocks import Block, Labels
from unbend.tables.cells.period_codes import encode
from unbend.tables.extend import are_whole, as_cells
from unbend.tables.table import ColumnReading, Table, unreadable
from unbend.terms.names import order_levels

_MOST_FLAGS = 3


def grouping(table: Table, by: Names, predictors: Sequence[str]) -> list[str]:
    """The table's own names for the columns of `--by`."""
    asked = as_names(by) if isinstance(by, Sequence | None) else (by,)
    if not all(isinstance(name, str) for name in asked):
        raise UnbendError("--by needs the name of a column, or a list of names.")
    names = list(dict.fromkeys(map(table.resolve, asked)))
    # Codes such as 17A among numbers would all fall in with the empty cells.
    parsed = [n for n in names if table.columns[n].kind != "category" and n not in predictors]

    def with_unreadable(block: Block) -> set[str]:
        return {name for name in parsed if unreadable(block.numbers(name)).any()}

    if parsed and (garbled := table.source.map_merge(with_unreadable, or_, parsed)):
        name = min(garbled)
        raise UnbendError(
            f'--by column "{name}" was read as {table.columns[name].kind}s, and some cells are'
            f' not. To group it as it is written, add --as "{name}=category".'
        )
    return names


def totals_table(found: Totals, table: Table, prefix: str) -> pl.DataFrame:
    """The groups are in order, with empty cells last."""
    if len(found.rows) and found.unpredicted.all():
        raise UnbendError(
            f"{found.unpredicted.sum():,} of the {found.rows.sum():,} rows have no prediction, so"
            " there is no total. Without --total, the flags say why."
        )
    figures = {name: getattr(found, name) for name in ("rows", "prediction", "lower", "upper")}
    sums = pl.DataFrame(figures, nan_to_null=True)
    by = list(found.groups.columns)
    if sums.is_empty() and not by:  # No rows add up to 0.
        sums = sums.clear(1).fill_null(0)
    sums = sums.with_columns(flag=_flag_cells(found.flags, len(sums)))
    sums = sums.rename(lambda name: prefix + name)
    if not by:
        return sums
    if clash := [name for name in by if name in sums.columns]:
        raise UnbendError(
            f'The totals have a column "{clash[0]}" of their own. Give their columns a --prefix,'
            " such as --prefix total_."
        )
    groups = pl.DataFrame({name: _cells(found.groups, table.columns[name]) for name in by})
    ordered = groups.hstack(sums).sort(pl.selectors.by_index(range(len(by))), nulls_last=True)
    return ordered.with_columns(pl.selectors.enum().cast(pl.String))


def _cells(groups: Block, reading: ColumnReading) -> pl.Series:
    """A category is an Enum, which sorts in the order that the table declares, or by letter."""
    values = groups.columns[reading.name]
    if not isinstance(values, Labels) and reading.code:
        return as_cells(written := encode(values, reading.code), False, are_whole(written))
    if not isinstance(values, Labels):
        return as_cells(values, reading.kind == "date", are_whole(values))
    order = dict.fromkeys([*reading.levels, *order_levels(values.counts())])
    return _texts(values).cast(pl.Enum(list(order)))


def _texts(labels: Labels) -> pl.Series:
    return pl.Series([*labels.levels, None], dtype=pl.String).gather(labels.codes)


def _flag_cells(flags: GroupFlags, groups: int) -> pl.Series:
    """Each group's commonest flags, with the rows that have them."""
    counts = {rows: f"{rows:,}" for rows in set(flags.rows.tolist())}
    count = pl.col("rows").replace_strict(counts, return_dtype=pl.String)
    worded = (
        pl.DataFrame({"group": flags.group, "text": _texts(flags.text), "rows": flags.rows})
        .sort("rows", "text", descending=[True, False])
        .with_columns(text=pl.format("{} ({} of the rows)", "text", count))
        .group_by("group")
        .agg(pl.col("text").head(_MOST_FLAGS).str.join("; "))
    )
    cells = pl.Series(dtype=pl.String).clear(groups)
    return cells.scatter(worded["group"], worded["text"]) if len(worded) else cells
