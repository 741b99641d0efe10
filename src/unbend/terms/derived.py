"""A table made from another: only the rows that pass `--where`, and the columns that a model needs.

Those columns are lags, and weights written as a term. Each one's reading says how it is made, so
that a saved model can make it for new rows.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.options import FoldOptions, ReadOptions
from unbend.passes.blocks import Block, Mask
from unbend.passes.derived import Subset, in_steady_order, with_column
from unbend.tables.coded_time import with_dated_time
from unbend.tables.formats.memory import is_from
from unbend.tables.inputs import inputs_of
from unbend.tables.open import open_table
from unbend.tables.table import ColumnReading, Note, Origin, Table, relocated
from unbend.tables.wording import counted, listed
from unbend.terms.compiler import compile_term, compile_vector, gives, is_logical, require_levels
from unbend.terms.formula import lags_in, parse_target, parse_term
from unbend.terms.functions import learns
from unbend.terms.lags import lag_readings, with_lags
from unbend.terms.learning import distinct, learn
from unbend.terms.syntax import Syntax, shorten

_BARE_WORD = re.compile(r"[=!]=\s*[^\W\d]")
_EXAMPLE = "as in \"age > 25 & sex == 'F'\""


def prepare_table(
    table: Table,
    formulas: Sequence[str],
    where: str | None,
    weights: str | None,
    by: FoldOptions,
    ordered: bool = False,
    coded_time: bool = False,
) -> tuple[Table, str | None]:
    """The rows that pass `where`, with the columns that the formulas and weights call for.

    Also returns the name of the weights' column. `ordered` says that, even with no lag, the rows
    are a series in each group. With `coded_time`, times such as 202312 become dates.
    """
    table, kept = _passing(table, where)
    if not isinstance(weights, str | None):
        raise UnbendError("--weights needs a column's name or a term, as text.")
    term = None if weights is None or table.find(weights) else weights
    lags: dict[str, tuple[str, int]] = {}
    for text in formulas:
        if isinstance(text, str) and "~" in text and text not in table.columns:
            lags |= lags_in(text, table)
    if term is not None:
        lags |= lags_in(term, table)
    if not (lags or ordered) and by.group is not None and by.time is not None:
        raise UnbendError("--group and --time split the rows in different ways; give one.")
    time, group = (None if name is None else table.resolve(name) for name in (by.time, by.group))
    new = {name: lag for name, lag in lags.items() if name not in table.columns}
    if coded_time and time is not None:
        lagged = {name: table.columns[original] for name, (original, _) in new.items()}
        whole = replace(table, columns=table.columns | lagged)
        table = with_dated_time(table, time, time in _computed_with(whole, formulas, term))
    if new:  # Before any row is left out, so that it leaves a gap.
        mask = None if kept is None else kept.mask(0, table.source.rows)
        table = _with_lags(table, lag_readings(table, new, time, group), mask)
    table = _only_passing(table, kept)
    for name in new:
        _require_earlier_rows(table, name, time)
    if term is None:
        return table, weights
    reading = _weights_reading(table, term)
    return _with_term(table, reading) if reading.origin else table, reading.name


def _computed_with(table: Table, formulas: Sequence[str], weights: str | None) -> set[str]:
    """The columns in terms such as I(month > 202003), which need their numbers as they are."""
    terms = []
    with suppress(UnbendError):  # A bad term is refused later, in its turn.
        for text in formulas:
            if isinstance(text, str) and "~" in text:
                formula = parse_target(text, table)
                terms += [formula.response, *formula.variables, *formula.offsets]
        terms += [parse_term(weights, table)] if weights else []
    return {name for term in terms if not term.bare for name in term.columns}


def select_rows(table: Table, where: str | None) -> Table:
    """Rows where the test has no value are left out, as by R's `subset`.

    Messages still place a row by its line in the whole table.
    """
    return _only_passing(*_passing(table, where))


def _passing(table: Table, where: str | None) -> tuple[Table, Subset | None]:
    """The table still has every row."""
    if where is None:
        return table, None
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

    table = _with_fixed_order(table, test.columns)
    kept = Subset.of(table.source, passes, test.columns)
    rows = table.source.rows
    if not len(kept):
        raise UnbendError(
            f'--where "{shorten(where)}" holds in none of the {rows:,} rows of {table.name}.'
            " Loosen it; unbend profile shows each column's values."
        )
    return replace(table, where=" ".join(where.split())), kept


def _only_passing(table: Table, kept: Subset | None) -> Table:
    if kept is None:
        return table
    note = f"Kept {len(kept):,} of {table.source.rows:,} rows, where {table.where}."
    return _only_rows(table, kept, note)


def _with_lags(table: Table, readings: Sequence[ColumnReading], kept: Mask | None = None) -> Table:
    names = distinct([each.name for each in r.origin.readings] for r in readings if r.origin)
    return with_lags(_with_fixed_order(table, names), readings, kept) if names else table


def _require_earlier_rows(table: Table, name: str, time: str | None) -> None:
    if not table.source.map_merge(lambda block: int((~block.missing(name)).sum()), add, [name]):
        way = "give --time or --group, if several series are mixed"
        if time is not None:
            way = f'sort the rows by "{time}" and leave out --time, to count rows and not periods'
        raise UnbendError(
            f"No row has a value for {name}: each earlier period is missing, empty or removed by"
            f" --where. Use a shorter lag, or {way}."
        )


def _with_fixed_order(table: Table, names: Sequence[str]) -> Table:
    """Only rows that are neither in memory nor in files can change places."""
    if table.source.local or table.paths:
        return table
    return replace(table, source=in_steady_order(table.source, names))


def _only_rows(table: Table, kept: Subset, note: str) -> Table:
    return replace(
        table,
        source=kept.rows_of(table.source),
        notes=(*table.notes, Note(None, note)),
        locate=relocated(table, kept.position),
        cells=lambda typed: _kept_cells(table.cells(typed), kept),
        native=None,
    )


def _kept_cells(frames: Iterable[pl.DataFrame], kept: Subset) -> Iterator[pl.DataFrame]:
    start = 0
    for frame in frames:
        yield frame.filter(kept.mask(start, start + len(frame)))
        start += len(frame)


def with_history(table: Table) -> Table:
    """For `fit`, which would fill in a lag that has no value, and so misplace a series' start."""
    names = [name for name, each in table.columns.items() if each.origin and each.origin.steps]
    if not names:
        return table

    def known(block: Block) -> Mask:
        return ~np.logical_or.reduce([block.missing(name) for name in names])

    kept = Subset.of(table.source, known, names)
    if not len(kept):
        raise UnbendError(f"No row has a value for {listed(names)}; use a shorter lag.")
    lost = counted(table.source.rows - len(kept), "row")
    return _only_rows(table, kept, f"Left out {lost} with no earlier value to lag.")


def open_new_rows(
    data: Any, options: ReadOptions, readings: Sequence[ColumnReading], needed: Sequence[str]
) -> Table:
    """Every row, read as a model's were, with each derived column that can be made from them."""
    every = {reading.name: reading for reading in _with_sources(readings)}
    # A derived column goes by position, and after a shuffle Dask's rows keep theirs only if held.
    hold = is_from("dask.dataframe", "DataFrame", data) and any(r.origin for r in every.values())
    table = open_table(data.persist() if hold else data, options, [*every.values()], every_row=True)
    table = replace(table, inputs=inputs_of(data)) if hold else table
    origins = {n: r.origin for n, r in every.items() if r.origin and n not in table.columns}
    lags = [
        every[n] for n, origin in origins.items() if origin.steps and not _lacking(table, origin)
    ]
    table = _with_lags(table, lags)
    for name, origin in origins.items():
        lacking = _lacking(table, origin)
        if lacking and name in needed:
            raise UnbendError(
                f'{table.name} has no column "{lacking[0]}", from which the model makes'
                f' {name}. Add it, with the earlier rows, or a column "{name}".'
            )
        if not lacking and not origin.steps:
            table = _with_term(table, every[name])
    return table


def _lacking(table: Table, origin: Origin) -> list[str]:
    return [each.name for each in origin.readings if each.name not in table.columns]


def _with_sources(readings: Sequence[ColumnReading]) -> Iterator[ColumnReading]:
    for reading in readings:
        yield from _with_sources(reading.origin.readings if reading.origin else ())
        yield reading


def _weights_reading(table: Table, text: str) -> ColumnReading:
    def as_number(node: Syntax) -> Syntax | None:
        """A statistic such as mean(w) is saved as its value, so that new rows don't change it."""
        if not learns(node):
            return None
        if gives(node) != "statistic":
            raise UnbendError(f"{node} learns from the rows; write it with mean, sd, min or max.")
        (number,) = learn(compile_vector, node, table.source)
        return Syntax("number", number, written=f"({number!r})")

    term = parse_term(text, table)
    if term.bare:
        return table.columns[term.bare].replace(origin=None)
    learn(compile_term, term, table.source)  # To refuse a bad term as it was written.
    readings = tuple(table.columns[name] for name in term.columns)
    origin = Origin(term.substitute(as_number).label, readings)
    return ColumnReading(term.label, "number", origin=origin)


def _with_term(table: Table, reading: ColumnReading) -> Table:
    assert reading.origin
    term = learn(compile_term, parse_term(reading.origin.term, table), table.source)
    source = with_column(table.source, reading.name, term.evaluate, term.columns)
    return replace(table, source=source, columns=table.columns | {reading.name: reading})
