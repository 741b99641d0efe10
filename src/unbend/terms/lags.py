"""Lagged columns. A row's lag is the value of its series so many periods earlier, or else empty.

Any row may follow any other, so the few columns that this needs are held in memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Ints, Labels, Mask, concatenate
from unbend.passes.derived import with_column
from unbend.passes.folds import times_of
from unbend.tables.cells.zones import comes_twice, is_named
from unbend.tables.table import ColumnReading, Note, Origin, Table
from unbend.tables.wording import counted
from unbend.terms.compiler import compile_term
from unbend.terms.formula import parse_term
from unbend.terms.learning import learn
from unbend.terms.matching import numbered
from unbend.terms.names import quote
from unbend.terms.periods import period_term

_DECIMALS = 6  # To which periods must agree. Quarters counted from February are thirds.


def lag_readings(
    table: Table, lags: Mapping[str, tuple[str, int]], time: str | None, group: str | None
) -> list[ColumnReading]:
    """`lags` has each new column's original, and the periods back."""

    def reading(name: str, column: str, steps: int) -> ColumnReading:
        readings = tuple(table.columns[each] for each in (column, time, group) if each is not None)
        origin = Origin(column, readings, steps, time, group)
        return table.columns[column].replace(name=name, heading="", origin=origin)

    return [reading(name, *each) for name, each in lags.items()]


def with_lags(table: Table, readings: Sequence[ColumnReading], kept: Mask | None = None) -> Table:
    """Rows that are not `kept` leave gaps.

    An origin's `time` that is a bare column, as in a model of release 0.2, is replaced by the term
    that numbers this table's periods; or by its rank, if the times have no period.
    """
    origins = {reading.name: reading.origin for reading in readings if reading.origin}
    names = list({each.name: None for origin in origins.values() for each in origin.readings})
    rows = concatenate(table.source.map_merge(lambda block: [block.select(names)], add, names))
    first = next(iter(origins.values()))
    time = None if first.time is None else first.readings[1].name
    times, groups = _times_and_groups(rows, time, first.group)
    term = first.time
    if time is not None and term == time:
        term = _learn_periods(table, time, times, groups)
    if time is None or term is None or term == _rank(time):
        periods = _ranks(times, groups)
    else:
        periods = _evaluated(table, time, times, term)
    periods = periods if kept is None else np.where(kept, periods, np.nan)
    order = _order(table, rows, periods, groups, time, first.group)
    source = table.source
    columns = dict(table.columns)
    for reading, origin in zip(readings, origins.values(), strict=True):
        earlier = _earlier(order, periods, groups, origin.steps)
        lagged = _taken(rows.columns[origin.term], earlier)
        source = with_column(source, reading.name, partial(_rows_of, lagged), ())
        columns[reading.name] = reading.replace(origin=origin.replace(time=term))
    steps = np.diff(periods[order])[np.diff(groups[order]) == 0].round(_DECIMALS)
    notes = [Note(None, text) for text in _remarks(steps, time, term)]
    return replace(table, source=source, columns=columns, notes=(*table.notes, *notes))


def _remarks(steps: Floats, time: str | None, term: str | None) -> list[str]:
    remarks = []
    if time is not None and term == _rank(time) and len(steps):
        remarks.append(f'"{time}" has no regular period, so a lag counts rows in its order.')
    if gaps := int(np.count_nonzero(steps > 1)):
        subject = "The rows that were kept have" if time is None else f'"{time}" has'
        remarks.append(f"{subject} {counted(gaps, 'gap')}; a lag that falls in one has no value.")
    return remarks


def series_order(
    table: Table, rows: Block, time: str | None, group: str | None
) -> tuple[Ints, Floats]:
    """The rows that have a time and a group, sorted by group and then time; and their groups."""
    times, groups = _times_and_groups(rows, time, group)
    order = _order(table, rows, times, groups, time, group)
    return order, groups[order]


def _times_and_groups(rows: Block, time: str | None, group: str | None) -> tuple[Floats, Floats]:
    times = rows.positions.astype(float) if time is None else times_of(rows, time)
    groups = np.zeros(len(rows)) if group is None else rows.columns[group]
    if isinstance(groups, Labels):
        codes = groups.recode(numbered(groups.levels), unknown=-1)
        groups = np.where(codes < 0, np.nan, codes)
    return times, groups


def _keys(times: Floats, groups: Floats) -> np.ndarray:
    """NumPy sorts complex numbers by their real part, and then by the imaginary one."""
    return groups + 1j * times


def _order(
    table: Table, rows: Block, times: Floats, groups: Floats, time: str | None, group: str | None
) -> Ints:
    order = np.lexsort((times, groups))
    order = order[np.isfinite(times + groups)[order]]
    ties = np.flatnonzero(np.diff(_keys(times, groups)[order]) == 0)
    if len(ties) and time is not None and is_named(zone := table.columns[time].zone):
        ties = ties[~comes_twice(rows.numbers(time)[order[ties]], zone)]
    for at in ties:
        one, other = (table.locate(int(row)) for row in rows.positions[order[at : at + 2]])
        way = f' and "{group}"; keep one' if group else "; give --group if these are several series"
        raise UnbendError(
            f'A lag needs an order, but {one} and {other} have the same "{time}"{way}.'
        )
    return order


def _learn_periods(table: Table, time: str, times: Floats, groups: Floats) -> str:
    keys = np.unique(_keys(times, groups)[np.isfinite(times + groups)])
    dated = table.columns[time].kind == "date"
    evaluate = partial(_evaluated, table, time, keys.imag)
    return period_term(quote(time), dated, keys.imag, keys.real, evaluate) or _rank(time)


def _rank(time: str) -> str:
    return f"rank({quote(time)})"


def _ranks(times: Floats, groups: Floats) -> Floats:
    ranks = np.unique(_keys(times, groups), return_inverse=True)[1]
    return np.where(np.isnan(times), np.nan, ranks)


def _evaluated(table: Table, time: str, times: Floats, term: str) -> Floats:
    expression = learn(compile_term, parse_term(term, table), table.source)
    return expression.evaluate(Block({time: times}, np.arange(len(times))))


def _earlier(order: Ints, periods: Floats, groups: Floats, steps: int) -> Ints:
    """For each row, the row of its group so many periods before; or -1."""
    keys = _keys(periods.round(_DECIMALS), groups)[order]
    wanted = _keys((periods - float(steps)).round(_DECIMALS), groups)[order]
    at = np.searchsorted(keys, wanted)
    earlier = np.full(len(periods), -1)
    earlier[order] = np.where(keys[at] == wanted, order[at], -1)
    return earlier


def _taken(column: Floats | Labels, rows: Ints) -> Floats | Labels:
    """Missing where `rows` is -1."""
    if isinstance(column, Labels):
        return Labels(np.append(column.codes, -1)[rows], column.levels)
    return np.append(column, np.nan)[rows]


def _rows_of(column: Floats | Labels, block: Block) -> Floats | Labels:
    return column[block.positions]
