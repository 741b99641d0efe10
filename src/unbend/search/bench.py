"""The sample's design columns and their cross-products, each computed once for all candidates."""

from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.moments import Moments
from unbend.search.parts import Part, assemble
from unbend.solvers.evidence import sums


class Bench:
    def __init__(self, sample: Block, weights: Floats) -> None:
        self.sample, self.weights = sample, weights
        self.root_weights, self.weight = np.sqrt(weights), float(weights.sum())
        self._spans: dict[Part, Ints] = {}
        self._batches: list[Floats] = []  # (columns, rows): centred, times the weights' roots.
        self._means, self._gram = np.zeros(0), np.zeros((0, 0))

    def spans(self, parts: Sequence[Part]) -> list[Ints]:
        """Each part's places among the bench's columns."""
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

    def centre(self, values: Floats) -> Floats:
        """Centre and weigh `values` in place, along the rows. Returns the means."""
        first = values[..., :1].copy()  # Taken off first, so that a constant becomes exactly 0.
        values -= first
        means = values @ self.weights / self.weight
        values -= means[..., None]
        values *= self.root_weights
        return means + first[..., 0]

    def moments(self, places: Ints, response: Floats) -> Moments:
        """Of these columns and, last, the response."""
        mean = self.centre(response := response.copy())
        cross = np.concatenate([np.zeros(0), *(batch @ response for batch in self._batches)])
        scatter = np.empty((len(places) + 1,) * 2)
        scatter[:-1, :-1] = self._gram.take(places, axis=0).take(places, axis=1)
        scatter[-1, :-1] = scatter[:-1, -1] = cross[places]
        scatter[-1, -1] = response @ response
        return Moments(len(response), self.weight, np.append(self._means[places], mean), scatter)

    def columns(self, places: Ints) -> Floats:
        """A new array of these columns as rows, centred and weighed."""
        columns, start = np.empty((len(places), len(self.sample))), 0
        for batch in self._batches:
            mine = (start <= places) & (places < start + len(batch))
            columns[mine] = batch[places[mine] - start]
            start += len(batch)
        return columns

    def combine(self, places: Ints, slopes: Floats) -> Floats:
        """The sum of these columns, centred, times their slopes."""
        every, total = np.bincount(places, slopes, len(self._means)), np.zeros(len(self.sample))
        for batch in self._batches:
            mine, every = every[: len(batch)], every[len(batch) :]
            if mine.any():
                total += mine @ batch
        return total / self.root_weights

    def sd(self, places: Ints) -> Floats:
        return np.sqrt(self._gram.diagonal()[places] / self.weight)

    def _add(self, parts: Sequence[Part]) -> None:
        design, start = assemble(parts), len(self._means)
        batch = design.matrix(self.sample).T
        self._means = np.append(self._means, self.centre(batch))
        self._batches.append(batch)
        gram = np.empty((len(self._means),) * 2)
        gram[:start, :start] = self._gram
        gram[:, start:] = np.vstack([earlier @ batch.T for earlier in self._batches])
        gram[start:, :start] = gram[:start, start:].T
        self._gram = gram
        for part, span in zip(parts, design.spans, strict=True):
            self._spans[part] = np.arange(start + span.start, start + span.stop)
