"""`--where`: a table of only the rows that pass a test."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Mask
from unbend.passes.derived import Subset, in_steady_order
from unbend.tables.table import Note, Table
from unbend.terms.compiler import compile_term, is_logical, require_levels
from unbend.terms.formula import parse_term
from unbend.terms.learning import learn
from unbend.terms.syntax import shorten

_BARE_WORD = re.compile(r"[=!]=\s*[^\W\d]")
_EXAMPLE = "as in \"age > 25 & sex == 'F'\""


def select_rows(table: Table, where: str | None) -> Table:
    """Rows where the test has no value are left out, as by R's `subset`.

    Messages still place a row by its line in the whole table.
    """
    if where is None:
        return table
    if not isinstance(where, str) or not where.strip():
        raise UnbendError(f"--where needs a test, as text, {_EXAMPLE}.")
    try:
        node = parse_term(where, table)
        if not is_logical(node) and node.unwrapped.kind != "category":
            raise UnbendError(f'"{shorten(where)}" is not a test; write one, {_EXAMPLE}.')
        learn(require_levels, node, table.source)
        test = learn(compile_term, node, table.source)
    except UnbendError as error:
        bare = f" Text goes in quotes, {_EXAMPLE}." if _BARE_WORD.search(where) else ""
        raise UnbendError(f"--where: {error}{bare}") from None

    def passes(block: Block) -> Mask:
        return test.evaluate(block) == 1

    table = with_fixed_order(table, test.columns)
    kept = Subset.of(table.source, passes, test.columns)
    rows = table.source.rows
    if not len(kept):
        raise UnbendError(
            f'--where "{shorten(where)}" holds in none of the {rows:,} rows of {table.name}.'
            " Loosen it; unbend profile shows each column's values."
        )
    where = " ".join(where.split())
    note = f"Kept {len(kept):,} of {rows:,} rows, where {where}."
    return replace(only_rows(table, kept, note), where=where)


def with_fixed_order(table: Table, names: Sequence[str]) -> Table:
    """Only rows that are neither in memory nor in files can change places."""
    if table.source.local or table.paths:
        return table
    return replace(table, source=in_steady_order(table.source, names))


def only_rows(table: Table, kept: Subset, note: str) -> Table:
    return replace(
        table,
        source=kept.rows_of(table.source),
        notes=(*table.notes, Note(None, note)),
        locate=lambda place: table.locate(kept.position(place)),
        cells=lambda typed: _kept_cells(table.cells(typed), kept),
        native=None,
    )


def _kept_cells(frames: Iterable[pl.DataFrame], kept: Subset) -> Iterator[pl.DataFrame]:
    start = 0
    for frame in frames:
        yield frame.filter(kept.mask(start, start + len(frame)))
        start += len(frame)
