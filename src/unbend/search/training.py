"""Training rows: all of them as a source, their survey, and the sample on which to search."""

from dataclasses import dataclass

from unbend.passes.blocks import Block
from unbend.passes.source import Source
from unbend.search.problem import Problem
from unbend.search.survey import Survey


@dataclass(frozen=True)
class Training:
    source: Source
    survey: Survey
    sample: Block

    @property
    def sampled(self) -> bool:
        return len(self.sample) < self.survey.rows

    def unit_weight(self, problem: Problem) -> float:
        """Weights are divided by this, to add up to the number of independent rows."""
        return self.survey.weight / self.survey.rows / problem.distinct_share
