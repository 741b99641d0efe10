"""From a table to the training rows: the checks and passes that come before any search."""

from dataclasses import replace

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block
from unbend.passes.hashing import row_keys, scramble
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.search.problem import Problem, usable_rows
from unbend.search.survey import require_moderate_sizes, survey
from unbend.search.targets import require_variation
from unbend.search.training import Training
from unbend.tables.table import Table

LEAST_ROWS = 5
SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 20_000_000


def gather(problem: Problem, table: Table) -> tuple[Problem, Training]:
    source = usable_rows(problem, table.source)
    found = survey(problem, source)
    if found.rows < LEAST_ROWS:
        target = ", ".join(f'"{name}"' for name in problem.required)
        raise UnbendError(
            f"{table.name} has too few rows: {found.rows} with a value for {target}, and fit needs"
            f" {LEAST_ROWS} to test anything. For a written formula on fewer, use lm."
        )
    require_variation(problem, found)
    require_moderate_sizes(found)
    size = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // len(problem.names), 1000))
    sample = draw_sample(source, -(-size * source.rows // found.rows), problem.names)
    if len(sample) == found.rows:
        source = MemorySource(sample)
    return _with_repeats(problem, sample), Training(source, found, sample)


def _with_repeats(problem: Problem, sample: Block) -> Problem:
    """Copies of a row would vouch for one another across folds; chance repeats are real signal."""
    names = tuple(dict.fromkeys([*problem.formula.response.columns, *problem.predictors]))
    rows, enough = len(sample), max(len(sample) // 20, 3)
    if len(names) < 2 or rows - len(np.unique(row_keys(sample, names[:3]))) < enough:
        return problem
    repeats = rows - len(np.unique(row_keys(sample, names)))
    if repeats < enough:
        return problem
    keys = np.zeros(rows, dtype=np.uint64)
    for k, name in enumerate(names):
        order = scramble(np.arange(rows, dtype=np.uint64), k).argsort()
        keys = scramble(keys ^ np.sort(row_keys(sample, [name]))[order])
    if repeats < 10 * (rows - len(np.unique(keys))):
        return problem
    return replace(problem, repeated=names, distinct_share=1 - repeats / rows)
