"""From a table to the training rows: the checks and passes that come before any search."""

from dataclasses import replace

from unbend.errors import UnbendError
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.search.problem import Problem, usable_rows
from unbend.search.repeats import copies
from unbend.search.survey import require_moderate_sizes, survey
from unbend.search.targets import require_variation
from unbend.search.training import Training
from unbend.tables.table import Table
from unbend.terms.learning import distinct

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
    names = distinct([problem.formula.response.columns, problem.predictors])
    if repeats := copies(sample, names):
        problem = replace(problem, repeated=names, distinct_share=1 - repeats / len(sample))
    return problem, Training(source, found, sample)
