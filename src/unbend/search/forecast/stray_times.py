"""A mistyped year puts a row long after the others. A forecast must not start from there."""

from dataclasses import replace
from functools import partial

import numpy as np

from unbend.findings.decisions import StrayTimes
from unbend.passes.blocks import Block, Mask
from unbend.passes.sample import draw_sample
from unbend.search.inputs.problem import Problem, usable_rows
from unbend.search.inputs.training import Training
from unbend.tables.table import Table

_MOST_ROWS = 3
_LEAST_TIMES = 12  # Before them.
_FAR = 10.0  # Times the longest earlier gap.
_MOST_ALONE = 4.0  # A row counts so much farther, at most, where periods usually have many.


def without_stray_times(
    problem: Problem, given: Training, table: Table
) -> tuple[Table, StrayTimes | None]:
    column = problem.options.folds.time
    if column not in problem.predictors or column not in given.survey.ranges:
        return table, None
    times = given.sample.numbers(column)
    times, counts = np.unique(times[np.isfinite(times)], return_counts=True)
    if problem.options.keep_rows or len(times) < _LEAST_TIMES + _MOST_ROWS:
        return table, None
    # A sample may lack the very row.
    gaps = np.diff(np.unique(np.append(times, given.survey.ranges[column][1])))
    for k in range(len(gaps) - _MOST_ROWS, len(gaps)):
        reach = _FAR * gaps[:k].max() / min(np.median(counts), _MOST_ALONE)
        if gaps[k] > reach:
            limit = times[k] + reach
            usable = usable_rows(problem, table.source)
            late = usable.where(partial(_after, column, limit), [column])
            rows = draw_sample(late, late.rows, [column]).positions.tolist()
            if len(rows) <= _MOST_ROWS:
                source = table.source.where(partial(_not_after, column, limit), [column])
                found = StrayTimes(column, tuple(map(problem.locate, rows)))
                return replace(table, source=source), found
    return table, None


def _after(column: str, limit: float, block: Block) -> Mask:
    return block.numbers(column) > limit


def _not_after(column: str, limit: float, block: Block) -> Mask:
    return ~_after(column, limit, block)
