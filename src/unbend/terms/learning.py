"""How terms learn from rows, many at a time.

A learner is a generator: it yields what it wants to know and is sent the answer. `learn_together`
answers all waiting learners in one pass, so fifty z-scores cost what one does.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from itertools import chain
from operator import call
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.passes.moments import Moments
from unbend.passes.quantiles import quantiles
from unbend.passes.source import Source

MOST_COUNTED = 100_000

Learned = TypeVar("Learned")
Summary = TypeVar("Summary")


class Summarize(NamedTuple):
    columns: tuple[str, ...]
    summarize: Callable[[Block], Any]
    merge: Callable[[Any, Any], Any]


class _Quantiles(NamedTuple):
    columns: tuple[str, ...]
    evaluate: Callable[[Block], Floats]
    probabilities: tuple[float, ...]


Learner = Generator[Summarize | _Quantiles, Any, Learned]


class Extent(NamedTuple):
    moments: Moments
    low: float
    high: float

    @classmethod
    def of(cls, x: Floats) -> "Extent":
        low = float(x.min(initial=np.inf))
        high = float(x.max(initial=-np.inf))
        return cls(Moments.of(x[:, None].copy()), low, high)

    def merge(self, other: "Extent") -> "Extent":
        moments = self.moments.merge(other.moments)
        return Extent(moments, min(self.low, other.low), max(self.high, other.high))

    @property
    def mean(self) -> float:
        return float(self.moments.mean[0])

    @property
    def constant(self) -> bool:
        return bool(self.moments.constant[0])

    def sd(self, ddof: float = 1) -> float:
        if self.constant:
            return 0.0
        return float(np.sqrt(self.moments.scatter[0, 0] / (self.moments.rows - ddof)))


@dataclass(frozen=True)
class Values:
    """The numbers that a term learns from. Those that are missing or infinite are skipped."""

    label: str
    evaluate: Callable[[Block], Floats]
    columns: tuple[str, ...]

    def map(self, function: Callable[[Floats], Floats]) -> "Values":
        return Values(self.label, lambda block: function(self.evaluate(block)), self.columns)

    def summarize(
        self, summarize: Callable[[Floats], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Learner[Summary]:
        def of_finite(block: Block) -> Summary:
            x = self.evaluate(block)
            return summarize(x[np.isfinite(x)])

        return (yield Summarize(self.columns, of_finite, merge))

    def extent(self) -> Learner[Extent]:
        extent = yield from self.summarize(Extent.of, Extent.merge)
        self._require(extent.moments.rows > 0)
        return extent

    def quantiles(self, *probabilities: float) -> Learner[list[float]]:
        found = yield _Quantiles(self.columns, self.evaluate, probabilities)
        self._require(not np.isnan(found).any())
        return found

    def _require(self, any_values: bool) -> None:
        if not any_values:
            raise UnbendError(f"{self.label} has no usable value in any row; leave that term out.")


def levels_of(column: str) -> Learner[Counter[str]]:
    """The rows of each level. With more than `MOST_COUNTED` levels, some are left out."""

    def merge(first: Counter[str], second: Counter[str]) -> Counter[str]:
        if len(first) <= MOST_COUNTED:
            first.update(second)
        return first

    return (yield Summarize((column,), lambda block: block.labels(column).counts(), merge))


def learn(learner: Learner[Learned], source: Source) -> Learned:
    return learn_together([learner], source)[0]


def learn_together(learners: Iterable[Learner[Learned]], source: Source) -> list[Learned]:
    waiting = dict(enumerate(learners))
    learned = {}
    answers: dict[int, Any] = {}
    while waiting:
        asked = defaultdict[type, dict[int, Any]](dict)
        for i, learner in list(waiting.items()):
            try:
                question = learner.send(answers.get(i))
                asked[type(question)][i] = question
            except StopIteration as finished:
                learned[i] = finished.value
                del waiting[i]
        for kind, questions in asked.items():
            answer: Any = _summaries if kind is Summarize else _quantiles
            answers |= zip(questions, answer(list(questions.values()), source), strict=True)
    return [learned[i] for i in sorted(learned)]


def distinct(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """Each name once, in order of first appearance."""
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _summaries(asked: list[Summarize], source: Source) -> list[Any]:
    merges = [each.merge for each in asked]
    return source.map_merge(
        lambda block: [each.summarize(block) for each in asked],
        lambda first, second: list(map(call, merges, first, second)),
        distinct(each.columns for each in asked),
    )


def _quantiles(asked: list[_Quantiles], source: Source) -> list[Any]:
    def values(block: Block) -> Floats:
        x = np.array([each.evaluate(block) for each in asked]).T
        return np.where(np.isfinite(x), x, np.nan)

    wanted = sorted({p for each in asked for p in each.probabilities})
    found = quantiles(source, values, wanted, distinct(each.columns for each in asked))
    return [
        found[np.searchsorted(wanted, each.probabilities), k].tolist()
        for k, each in enumerate(asked)
    ]
