"""The sample's design columns and their cross-products, each computed once for all candidates.

Absorbed levels are taken out of each column exactly. Their penalty counts as one made-up row for
each level, so that the cross-products stay plain inner products of slightly longer columns.
"""

from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.moments import Moments
from unbend.search.parts import Part, assemble
from unbend.search.score.levels import Shrinker
from unbend.solvers.evidence import sums


class GramCache:
    def __init__(self, sample: Block, weights: Floats, shrinker: Shrinker | None = None) -> None:
        self.sample, self.weights, self.shrinker = sample, weights, shrinker
        self.root_weights, self.weight = np.sqrt(weights), float(weights.sum())
        ones = self._absorbed(np.ones((1, len(sample))))[0]
        self._length = float(np.linalg.norm(ones))
        self.intercept = ones / self._length  # As a column of length 1.
        self._spans: dict[Part, Ints] = {}
        self._batches: list[Floats] = []
        self._means, self._gram = np.zeros(0), np.zeros((0, 0))

    def _absorbed(self, values: Floats) -> Floats:
        if self.shrinker is None:
            values *= self.root_weights
            return values
        taken, effects = self.shrinker.split(values)
        return np.hstack(
            [(values - taken) * self.root_weights, effects * self.shrinker.by_level**0.5]
        )

    def centre(self, values: Floats) -> tuple[Floats, Floats]:
        """(m, rows) values as weighed, centred columns, and their means. They are overwritten."""
        first = values[:, 0].copy()  # Taken off first, so that a constant becomes exactly 0.
        values -= first[:, None]
        values = self._absorbed(values)
        along = values @ self.intercept
        for column, size in zip(values, along, strict=True):
            column -= size * self.intercept
        return values, first + along / self._length

    def spans(self, parts: Sequence[Part]) -> list[Ints]:
        """Each part's places among the cached columns."""
        if new := [part for part in parts if part not in self._spans]:
            self._add(new)
        return [self._spans[part] for part in parts]

    def places(self, parts: Sequence[Part]) -> Ints:
        return np.concatenate([np.zeros(0, dtype=np.int64), *self.spans(parts)])

    def owners(self, parts: Sequence[Part]) -> Ints:
        """For each column of `parts`, the place of its part among them."""
        return np.repeat(np.arange(len(parts)), [len(span) for span in self.spans(parts)])

    def by_part(self, parts: Sequence[Part], values: Floats) -> Floats:
        """Values for the columns of `parts`, summed within each part."""
        return sums(self.owners(parts), values, len(parts))

    def moments(self, places: Ints, response: Floats, mean: float) -> Moments:
        """Of these columns and, last, a response that `centre` gave."""
        cross = np.zeros(len(self._means))
        for span, batch in self._holding(places):
            cross[span] = batch @ response
        scatter = np.empty((len(places) + 1,) * 2)
        scatter[:-1, :-1] = self._gram.take(places, axis=0).take(places, axis=1)
        scatter[-1, :-1] = scatter[:-1, -1] = cross[places]
        scatter[-1, -1] = response @ response
        return Moments(len(self.sample), self.weight, np.append(self._means[places], mean), scatter)

    def columns(self, places: Ints) -> Floats:
        """A new array of these columns, as rows."""
        columns = np.empty((len(places), len(self.intercept)))
        for span, batch in self._holding(places):
            for k in np.flatnonzero((span.start <= places) & (places < span.stop)):
                columns[k] = batch[places[k] - span.start]
        return columns

    def combine(self, places: Ints, slopes: Floats) -> Floats:
        """The sum of these columns times their slopes."""
        every, total = np.bincount(places, slopes, len(self._means)), np.zeros(len(self.intercept))
        for span, batch in self._holding(places):
            total += every[span] @ batch
        return total

    @property
    def width(self) -> int:
        return len(self._means)

    @property
    def products(self) -> Floats:
        return self._gram

    def at(self, rows: Ints) -> list[Floats]:
        """Every cached column on these rows, in batches."""
        return [batch.take(rows, axis=1) for batch in self._batches]

    def sd(self, places: Ints) -> Floats:
        return np.sqrt(self._gram.diagonal()[places] / self.weight)

    def _holding(self, places: Ints) -> list[tuple[slice, Floats]]:
        ends = np.cumsum([0, *map(len, self._batches)]).tolist()
        used = np.unique(np.searchsorted(ends, places, side="right") - 1)
        return [(slice(ends[k], ends[k + 1]), self._batches[k]) for k in used]

    def _add(self, parts: Sequence[Part]) -> None:
        design, start = assemble(parts), len(self._means)
        batch, means = self.centre(design.matrix(self.sample).T)
        self._means = np.append(self._means, means)
        self._batches.append(batch)
        gram = np.empty((len(self._means),) * 2)
        gram[:start, :start] = self._gram
        gram[:, start:] = np.vstack([earlier @ batch.T for earlier in self._batches])
        gram[start:, :start] = gram[:start, start:].T
        self._gram = gram
        for part, span in zip(parts, design.spans, strict=True):
            self._spans[part] = np.arange(start + span.start, start + span.stop)
