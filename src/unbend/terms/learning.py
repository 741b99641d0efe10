"""How terms learn from rows, many at a time.

A learner is a plain function that asks its questions through `Values` or `summarize_rows`. At one
that has no answer yet it is stopped. `learn_each` answers the questions of all its learners in one
pass, and runs them again from the start, so fifty z-scores cost what one does. A learner must
therefore change nothing, and ask the same questions each time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import chain
from operator import call
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.passes.moments import Moments
from unbend.passes.quantiles import quantiles
from unbend.passes.source import Merge, Source, Summarize, Summary

if TYPE_CHECKING:
    from unbend.terms.expressions import Expression

MOST_COUNTED = 100_000

Item = TypeVar("Item")
Learned = TypeVar("Learned")
_answers: ContextVar[Iterator[Any]] = ContextVar("answers")  # To the running learner, in order.


class _Unanswered(Exception):
    """Holds the function that answers a batch of such questions, and then the question."""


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


class Values(NamedTuple):
    """The numbers that a term learns from. Those that are missing or infinite are skipped."""

    label: str
    expression: "Expression"
    change: Callable[[Floats], Floats] = np.asarray  # What is done to the expression's values.

    def evaluate(self, block: Block) -> Floats:
        return self.change(self.expression.evaluate(block))

    def summarize(self, summarize: Callable[[Floats], Summary], merge: Merge[Summary]) -> Summary:
        def of_finite(block: Block) -> Summary:
            x = self.evaluate(block)
            return summarize(x[np.isfinite(x)])

        return summarize_rows(of_finite, merge, self.expression.columns)

    def extent(self) -> Extent:
        extent = self.summarize(Extent.of, Extent.merge)
        self._require(extent.moments.rows > 0)
        return extent

    def quantiles(self, *probabilities: float) -> list[float]:
        found = _ask(_quantiles, self.evaluate, probabilities, self.expression.columns)
        self._require(not np.isnan(found).any())
        return found

    def _require(self, any_values: bool) -> None:
        if not any_values:
            raise UnbendError(f"{self.label} has no usable value in any row; leave that term out.")


def levels_of(column: str) -> Counter[str]:
    """The rows of each level. With more than `MOST_COUNTED` levels, some are left out."""

    def merge(first: Counter[str], second: Counter[str]) -> Counter[str]:
        if len(first) <= MOST_COUNTED:
            first.update(second)
        return first

    return summarize_rows(lambda block: block.labels(column).counts(), merge, (column,))


def summarize_rows(
    summarize: Summarize[Summary], merge: Merge[Summary], columns: tuple[str, ...]
) -> Summary:
    """`Source.map_merge`, over the rows that are being learned from."""
    return _ask(_summaries, summarize, merge, columns)


def learn(learner: Callable[[Item], Learned], item: Item, source: Source) -> Learned:
    return learn_each(learner, [item], source)[0]


def learn_each(
    learner: Callable[[Item], Learned], items: Sequence[Item], source: Source
) -> list[Learned]:
    learned: dict[int, Learned] = {}
    answers = defaultdict[int, list[Any]](list)
    while len(learned) < len(items):
        batches = defaultdict[Any, dict[int, Any]](dict)
        for i, item in enumerate(items):
            if i not in learned:
                _answers.set(iter(answers[i]))
                try:
                    learned[i] = learner(item)
                except _Unanswered as stopped:
                    answerer, *question = stopped.args
                    batches[answerer][i] = question
        for answerer, questions in batches.items():
            found = answerer(source, *zip(*questions.values(), strict=True))
            for i, answer in zip(questions, found, strict=True):
                answers[i].append(answer)
    return [learned[i] for i in range(len(items))]


def distinct(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """Each name once, in order of first appearance."""
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _ask(*question: Any) -> Any:
    for answer in _answers.get():
        return answer
    raise _Unanswered(*question)


def _summaries(source: Source, summarizers: Any, merges: Any, columns: Any) -> list[Any]:
    return source.map_merge(
        lambda block: [summarize(block) for summarize in summarizers],
        lambda first, second: list(map(call, merges, first, second)),
        distinct(columns),
    )


def _quantiles(source: Source, evaluators: Any, probabilities: Any, columns: Any) -> list[Any]:
    def values(block: Block) -> Floats:
        x = np.array([evaluate(block) for evaluate in evaluators]).T
        return np.where(np.isfinite(x), x, np.nan)

    wanted = np.unique(np.concatenate(probabilities))
    found = quantiles(source, values, wanted, distinct(columns))
    return [found[wanted.searchsorted(own), k].tolist() for k, own in enumerate(probabilities)]
