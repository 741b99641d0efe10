"""Training rows: all of them as a source, their survey, and the sample on which to search."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from unbend.errors import UnbendError
from unbend.passes.blocks import Block
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource, Source
from unbend.search.inputs.problem import Problem, usable_rows
from unbend.search.inputs.repeats import copies
from unbend.search.inputs.survey import ColumnSurvey, require_moderate_sizes, survey_columns
from unbend.search.inputs.target import settle_target
from unbend.tables.table import Table
from unbend.terms.groupings import learn_groupings
from unbend.terms.learning import distinct

LEAST_ROWS = 5
_LEAST_TRIALS = 10
_FEW_LEVELS = 5
HELD_CELLS = 2**23  # A table in memory with fewer is copied, so that it can be sent to helpers.


@dataclass(frozen=True)
class Training:
    source: Source
    survey: ColumnSurvey
    sample: Block

    @classmethod
    def of(cls, problem: Problem, sample: Block) -> "Training":
        """These rows and no others."""
        source = MemorySource(sample)
        return cls(source, survey_columns(problem, source), sample)

    @property
    def sampled(self) -> bool:
        return len(self.sample) < self.survey.rows

    def unit_weight(self, problem: Problem) -> float:
        """Weights are divided by this, to add up to the number of independent rows."""
        return self.survey.weight / self.survey.rows / problem.distinct_share

    def mapped(self, problem: Problem, change: Callable[[Block], Block]) -> "Training":
        sample = change(self.sample)
        if not self.sampled:
            return Training.of(problem, sample)
        source = self.source.mapped(change, problem.names)
        return Training(source, survey_columns(problem, source), sample)


def search_bytes(problem: Problem, training: Training) -> int:
    """About the most memory that one search holds."""
    widths = [
        min(len(own), problem.settings.columns.most_levels)
        for own in training.survey.levels.values()
    ]
    numbers = len(training.survey.numbers)
    columns = (
        4 * (sum(widths) + numbers)
        + 30 * min(numbers, problem.settings.transforms.most_columns)
        + 300
    )
    return 8 * len(training.sample) * columns


def gather(problem: Problem, table: Table) -> tuple[Problem, Training]:
    """The checks and passes that come before any search."""
    source = usable_rows(problem, table.source)
    settings = problem.settings
    found = survey_columns(problem, source)
    if found.rows < LEAST_ROWS:
        target = ", ".join(f'"{name}"' for name in problem.required)
        raise UnbendError(
            f"{table.name} has too few rows: {found.rows} with a value for {target}, and fit needs"
            f" {LEAST_ROWS} to test anything. For a written formula on fewer, use lm."
        )
    require_moderate_sizes(found)
    size = min(settings.sample_rows, max(settings.sample_cells // len(problem.names), 1000))
    sample = draw_sample(source, -(-size * source.rows // found.rows), problem.names)
    if len(sample) == found.rows:
        source = MemorySource(sample)
    elif source.local and found.rows * len(problem.names) < HELD_CELLS:
        source = MemorySource(draw_sample(source, source.rows, problem.names))
    problem = replace(problem, level_order={name: list(own) for name, own in found.levels.items()})
    problem = settle_target(problem, table, source, found, sample)
    _require_long_panels(problem, source, found.rows)
    names = distinct([problem.formula.response.columns, problem.predictors])
    if repeats := copies(sample, names):
        problem = replace(problem, repeated=names, distinct_share=1 - repeats / len(sample))
    return problem, Training(source, found, sample)


def _require_long_panels(problem: Problem, source: Source, rows: int) -> None:
    """With two yes/no rows for each fixed effect, the slopes come out twice too large."""
    if problem.event is None:
        return
    for grouping in learn_groupings(problem.formula.absorbed, source):
        if len(grouping.levels) > _FEW_LEVELS and rows < _LEAST_TRIALS * len(grouping.levels):
            raise UnbendError(
                f"With under {_LEAST_TRIALS} yes/no rows for each level of {grouping.label}, fixed"
                " effects would overstate every slope. Use lm with --family binomial, which"
                " corrects that; or write + in place of |, and fit will shrink the levels."
            )
