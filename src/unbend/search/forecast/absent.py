"""A log of sales has no row for a period with none. Such rows are added, with a target of 0.

A price or a temperature that is absent is only unknown, so the table must show which kind it is.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from unbend.findings.decisions import AbsentPeriods
from unbend.passes.blocks import Block, Floats, Ints, Labels, concatenate
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.search.forecast.gaps import Gaps
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.repeats import distinct_rows
from unbend.search.inputs.training import Training
from unbend.tables.roles import name_words
from unbend.tables.table import Table

_AMOUNT = re.compile(
    r"\b(sales?|sold|units|qty|quantity|orders|demand|revenue|turnover|amount|count|purchases"
    r"|bookings|visits|calls|cases|claims|transactions|shipments|donations|spend)\b"
)
_MEASUREMENT = re.compile(
    r"\b(price|close|rate|ratio|index|temp|temperature|pressure|humidity|speed|wind|level|weight"
    r"|height|depth|score|rating|balance|stock|mean|avg|average|median|concentration)\b"
)
_NEAR_ZERO = 1 / 3  # A series' least value, over its mean.
_PERSISTENT = 0.6  # A level's correlation with the one before it. Sales have less.
_MOST_CELLS = 2**27  # With the rows added, since the table is then held in memory.
_FAMILIES = (None, "gaussian", "poisson", "quasipoisson")  # That allow a 0.


def with_absent_zeros(
    problem: Problem, given: Training, table: Table
) -> tuple[Table, AbsentPeriods | None]:
    """The table with any rows added; and what to say, if many periods have no row."""
    time = problem.options.folds.time
    target = problem.formula.response.columns[0]
    if not _may_omit_zeros(problem, given, time, target):
        return table, None
    timeline = Timeline.of(problem, given)
    latest = timeline.latest
    full = distinct_rows(latest, [timeline.column]) * distinct_rows(latest, timeline.series)
    # Among many series, the last rows settle it with no pass over the rest.
    if timeline.repeated or (timeline.series and given.sampled and len(latest) > 0.95 * full):
        return table, None
    # A row with an empty target is there, and stays unknown.
    rows = draw_sample(table.source, table.source.rows, [timeline.column, target, *timeline.series])
    gaps = Gaps.of(rows, timeline)
    if gaps is None or not gaps.are_scattered:
        return table, None
    y = rows.numbers(target)[gaps.rows]
    named = bool(_AMOUNT.search(name_words(target)))
    near_zero = _comes_near_zero(y, gaps)
    persistent = _persistence(y, gaps.series) > _PERSISTENT
    if persistent and not (named or near_zero):
        return table, None

    count = int(gaps.absent.sum())
    found = AbsentPeriods(timeline.column, target, count, count + len(y))
    if not near_zero or persistent or not (named or not (y % 1 > 0).any()):
        return table, found
    if not _may_add(problem, table) or found.periods * len(table.columns) > _MOST_CELLS:
        return table, found
    rows = draw_sample(table.source, table.source.rows, list(table.columns))
    fixed = _fixed_in_series(rows, timeline)
    if unknown := [name for name in problem.predictors if name not in (time, *fixed)]:
        return table, found.replace(unknown=tuple(unknown))
    before, times = gaps.absent_periods()
    columns = {name: _empty(column, count) for name, column in rows.columns.items()}
    columns |= rows.select(fixed).take(before).columns
    columns |= {timeline.column: times, target: np.zeros(count)}
    added = Block(columns, table.source.rows + np.arange(count))
    source = MemorySource(concatenate([rows, added]))
    locate = partial(_locate, table.locate, table.source.rows)
    return replace(table, source=source, locate=locate), found.replace(added=True)


def _may_omit_zeros(problem: Problem, given: Training, time: str | None, target: str) -> bool:
    """Whether this is a forecast of something that is above 0 in every row."""
    ranges = given.survey.ranges
    if time not in problem.predictors or time not in ranges or target not in ranges:
        return False
    if given.sample.missing(time).any() or not np.ptp(given.sample.numbers(time)) > 0:
        return False  # The folds will say what is wrong.
    return ranges[target][0] > 0 and not _MEASUREMENT.search(name_words(target))


def _may_add(problem: Problem, table: Table) -> bool:
    """Not if the rows are wanted as they are, some were left out, or the model has no 0."""
    options = problem.options
    as_given = options.keep_rows or options.weights or options.positive or table.where
    return (
        not as_given
        and bool(problem.formula.response.bare)
        and options.family.name in _FAMILIES
        and not problem.likelihood
    )


def _comes_near_zero(y: Floats, gaps: Gaps) -> bool:
    """In the series that have most of the absent periods."""
    least = np.fmin.reduceat(y, np.flatnonzero(np.diff(gaps.series, prepend=-1)))
    near = np.isin(least, (1, 2)) | (least <= _NEAR_ZERO * _series_means(y, gaps.series))
    return bool(np.average(near[gaps.series], weights=gaps.absent) > 0.5)


def _persistence(y: Floats, series: Ints) -> float:
    """The correlation of each row with the next in its series. Large series count no more."""
    left = np.nan_to_num(y / _series_means(y, series)[series] - 1)
    return float((left[1:] * left[:-1]) @ (np.diff(series) == 0) / (left @ left + 1e-300))


def _series_means(y: Floats, series: Ints) -> Floats:
    known = np.isfinite(y)
    sums = np.bincount(series, np.where(known, y, 0))
    return np.where(sums > 0, sums, np.nan) / np.maximum(np.bincount(series, known), 1)


def _fixed_in_series(rows: Block, timeline: Timeline) -> list[str]:
    """The columns that are known for an absent period, such as a product's name and brand."""
    count = distinct_rows(rows, timeline.series)
    return [n for n in rows.columns if distinct_rows(rows, [*timeline.series, n]) == count]


def _empty(column: Floats | Labels, count: int) -> Floats | Labels:
    return Labels(np.full(count, -1), ()) if isinstance(column, Labels) else np.full(count, np.nan)


def _locate(locate: Callable[[int], str], rows: int, position: int) -> str:
    return locate(position) if position < rows else f"added row {position - rows + 1:,}"
