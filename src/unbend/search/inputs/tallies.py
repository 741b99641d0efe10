"""A table of counts: each row stands for as many cases as its weight says.

Holding out such a row takes away every case with that outcome, so nothing would seem to predict.
"""

from dataclasses import replace

import numpy as np

from unbend.findings.decisions import Tallied
from unbend.model.families import Ordinal
from unbend.passes.blocks import Block
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.repeats import distinct_rows
from unbend.search.inputs.training import Training
from unbend.tables.table import Table, relocated

_MOST_CELLS = 50_000_000
_RECURRING = 0.75  # The most distinct settings of the predictors, for each row.


def with_a_row_for_each_case(
    problem: Problem, given: Training, table: Table
) -> tuple[Table, Tallied | None]:
    """Where the target is a class, and each setting of the predictors lists its classes once."""
    name = problem.options.weights
    classes = problem.event or isinstance(problem.likelihood, Ordinal)
    if name is None or not classes or given.sampled or not problem.predictors:
        return table, None
    sample = given.sample
    counts = sample.numbers(name)
    cases = counts.sum()
    if (counts % 1).any() or not len(sample) < cases <= _MOST_CELLS / len(table.columns):
        return table, None
    settings = [each for each in problem.names if each not in problem.required]
    if distinct_rows(sample, [*settings, *problem.formula.response.columns]) < len(sample):
        return table, None
    if distinct_rows(sample, settings) > _RECURRING * len(sample):
        return table, None
    rows = draw_sample(table.source, table.source.rows, list(table.columns))
    counts = rows.numbers(name)
    origins = np.repeat(np.arange(len(rows)), np.nan_to_num(counts, nan=1).astype(int))
    np.random.default_rng(0).shuffle(origins)  # Or neighbours would seem to have like errors.
    columns = {**rows.take(origins).columns, name: np.sign(counts[origins])}
    source = MemorySource(Block(columns, np.arange(len(origins))))
    locate = relocated(table, rows.positions[origins].item)
    return replace(table, source=source, locate=locate), Tallied(name, len(sample), int(cases))
