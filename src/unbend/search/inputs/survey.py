"""What one pass over the training rows tells: ranges, gaps and levels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Ints, named_counts
from unbend.passes.cached import cached_property
from unbend.passes.folds import Folds
from unbend.passes.source import Source
from unbend.search.inputs.problem import Problem
from unbend.terms.names import order_levels

MOST_LEVELS = 200_000
_LARGEST, _SMALLEST = 1e140, 1e-140  # Sums of squares must stay within a float's range.


@dataclass(frozen=True)
class ColumnSurvey:
    rows: int
    weight: float
    numbers: tuple[str, ...]
    table: Floats  # (4, numbers): over the finite values, the least, the greatest, count and sum.
    levels: dict[str, Counter[str]]

    def merge(self, other: "ColumnSurvey") -> "ColumnSurvey":
        table = self.table + other.table
        table[0] = np.minimum(self.table[0], other.table[0])
        table[1] = np.maximum(self.table[1], other.table[1])
        levels = {
            name: _added(name, mine, other.levels[name]) for name, mine in self.levels.items()
        }
        return ColumnSurvey(
            self.rows + other.rows, self.weight + other.weight, self.numbers, table, levels
        )

    def in_order(self, problem: Problem) -> "ColumnSurvey":
        """With each category's levels sorted. The whole table's order serves all its folds."""
        levels = {}
        for name, counts in self.levels.items():
            order = problem.level_order.get(name) or order_levels(counts)
            levels[name] = Counter({level: counts[level] for level in order if level in counts})
        return replace(self, levels=levels)

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of the columns that have any value."""
        lows, highs, counts, _ = self.table.tolist()
        found = zip(self.numbers, lows, highs, counts, strict=True)
        return {name: (low, high) for name, low, high, count in found if count}


def survey_columns(problem: Problem, source: Source) -> ColumnSurvey:
    found = source.map_merge(_surveyor(problem), _LevelTally.merge, problem.names)
    return found.named().in_order(problem)


def survey_folds(problem: Problem, source: Source, folds: Folds) -> list[ColumnSurvey]:
    summarize = _surveyor(problem)

    def by_fold(block: Block) -> list[_LevelTally]:
        fold = folds.assign(block)
        return [summarize(block.where(fold == k)) for k in range(folds.count)]

    found = source.map_merge(
        by_fold, lambda a, b: list(map(_LevelTally.merge, a, b)), problem.names
    )
    return [each.named() for each in found]


@dataclass(frozen=True)
class _LevelTally:
    """The blocks of a partition share their levels, so their counts are added before they are
    named. Naming each block's would take a step in Python for every level in every block."""

    survey: ColumnSurvey  # Its levels lack the rows that are in `counts`.
    counts: dict[str, tuple[tuple[str, ...], Ints]]

    def merge(self, other: "_LevelTally") -> "_LevelTally":
        pairs = {name: (own, other.counts[name]) for name, own in self.counts.items()}
        if not all(own[0] is more[0] for own, more in pairs.values()):
            return _LevelTally(self.named().merge(other.survey), other.counts)
        counts = {name: (own[0], own[1] + more[1]) for name, (own, more) in pairs.items()}
        for name, (_, sizes) in counts.items():
            _require_few(name, int(np.count_nonzero(sizes)))
        return _LevelTally(self.survey.merge(other.survey), counts)

    def named(self) -> ColumnSurvey:
        levels = {
            name: _added(name, self.survey.levels[name], named_counts(*counts))
            for name, counts in self.counts.items()
        }
        return replace(self.survey, levels=levels)


def require_moderate_sizes(found: ColumnSurvey) -> None:
    for name, (low, high) in found.ranges.items():
        size = max(-low, high)
        if size > _LARGEST or 0 < size < _SMALLEST:
            raise UnbendError(
                f'Column "{name}" reaches {size:.3g}, and fit takes sizes from {_SMALLEST:g} to'
                f" {_LARGEST:g}. Correct that value, or change the column's units."
            )


def _surveyor(problem: Problem) -> Callable[[Block], _LevelTally]:
    read = dict.fromkeys([*problem.formula.response.columns, *problem.predictors])
    categories = [name for name in read if problem.readings[name].kind == "category"]
    numbers = tuple(name for name in read if problem.readings[name].kind != "category")
    return partial(_survey_block, numbers, categories, problem.options.weights)


def _survey_block(
    numbers: tuple[str, ...], categories: Sequence[str], weights: str | None, block: Block
) -> _LevelTally:
    table = np.array([_extent(block.numbers(name)) for name in numbers]).reshape(-1, 4).T
    counts = {name: (block.labels(name).levels, block.labels(name).sizes()) for name in categories}
    levels = {name: Counter[str]() for name in categories}
    weight = len(block) if weights is None else block.numbers(weights).sum()
    return _LevelTally(ColumnSurvey(len(block), float(weight), numbers, table, levels), counts)


def _extent(x: Floats) -> tuple[float, float, int, float]:
    if not np.isfinite(total := x.sum()):
        x = x[np.isfinite(x)]
        total = x.sum()
    return x.min(initial=np.inf), x.max(initial=-np.inf), len(x), total


def _added(name: str, many: Counter[str], few: Counter[str]) -> Counter[str]:
    if not few:
        return many
    levels = many.copy()  # Unlike `+`, this loops over only the few.
    levels.update(few)
    _require_few(name, len(levels))
    return levels


def _require_few(name: str, levels: int) -> None:
    if levels > MOST_LEVELS:
        raise UnbendError(
            f'Column "{name}" has more than {MOST_LEVELS:,} levels, which is the limit.'
            f' Leave it out with --drop "{name}".'
        )
