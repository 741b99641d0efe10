"""The rows on which candidates are fitted and compared, and how they are held out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from unbend.engine.columns import ColumnCache, Matrix
from unbend.engine.held_out import Splits
from unbend.engine.parts import Part
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds, Shuffled, group_folds, plan_folds
from unbend.passes.hashing import Keys, row_keys
from unbend.passes.source import MemorySource, Source
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem
from unbend.terms.expressions import Expression


@dataclass(frozen=True, eq=False)
class Sample:
    """What every candidate shares."""

    problem: Problem
    block: Block
    cache: ColumnCache
    weights: Floats
    unit_weight: float  # What counts as one independent row.
    offset: Expression | None
    offsets: Floats | float
    splits: Splits
    groups: Keys | None
    scale: float  # Of the target, in which its losses are measured.
    traits: Mapping[str, str]
    _matrices: dict[tuple[Part, ...], Matrix] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, inputs: Inputs) -> "Sample":
        block = inputs.training.sample
        offset = inputs.predictors.offset
        folds = inner_folds(problem, MemorySource(block))
        return cls(
            problem,
            block,
            ColumnCache(block),
            weights=problem.weights_of(block),
            unit_weight=inputs.training.unit_weight(problem),
            offset=offset,
            offsets=offset.evaluate(block) if offset else 0.0,
            splits=Splits(len(block)) if isinstance(folds, Shuffled) else Splits.of(folds, block),
            groups=row_keys(block, folds.needs) if problem.options.folds.group else None,
            scale=problem.metric.scale(inputs.forms[0].y),
            traits=inputs.predictors.traits,
        )

    def matrix(self, parts: Sequence[Part]) -> Matrix:
        if (key := tuple(parts)) not in self._matrices:
            self._matrices[key] = self.cache.matrix(parts)
        return self._matrices[key]


def inner_folds(problem: Problem, source: Source) -> Folds:
    """They follow the outer scheme, unless only one group or one time is left to split."""
    given = problem.options.folds
    most = problem.settings.inner_folds
    count = most if given.folds == "loo" else min(given.folds, most)
    if given.group or given.time:
        count, late = (count, None) if given.group else problem.settings.forecast.origins
        with suppress(UnbendError):
            return plan_folds(source, replace(given, folds=count), late)
    elif problem.repeated:
        return group_folds(source, problem.repeated, count, given.seed + 1)
    return Shuffled(count, given.seed + 1)
