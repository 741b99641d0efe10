"""The design's columns on a sample, each worked out once for all the equations that share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbend.engine.parts import Part, assemble
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.cached import cached_property
from unbend.solvers.evidence import sums
from unbend.terms.columns import total
from unbend.terms.design import Design


class ColumnCache:
    """Columns are stored as rows, less a central value. The first is the intercept's."""

    def __init__(self, sample: Block) -> None:
        self.sample = sample
        self.centres = np.zeros(1)
        self.batches = [np.ones((1, len(sample)))]
        self._starts = [0, 1]  # Of each batch, and of the next.
        self._spans: dict[Part, range] = {}

    def matrix(self, parts: Sequence[Part]) -> "Matrix":
        if new := [part for part in parts if part not in self._spans]:
            self._add(new)
        spans = [self._spans[part] for part in parts]
        places = np.array([0, *(place for span in spans for place in span)])
        owners = np.repeat(np.arange(len(parts)), np.array(list(map(len, spans)), dtype=int))
        return Matrix(self, places, tuple(parts), owners)

    def _add(self, parts: Sequence[Part]) -> None:
        design = assemble(parts)
        batch = design.matrix(self.sample).T
        # A value that occurs, so that a constant becomes exactly 0.
        some = np.sort(batch[:, :: len(self.sample) // 9 + 1], axis=1)
        centres = some[:, some.shape[1] // 2]
        for column in np.flatnonzero(centres):
            batch[column] -= centres[column]
        start = self._starts[-1]
        for part, span in zip(parts, design.spans, strict=True):
            self._spans[part] = range(start + span.start, start + span.stop)
        self.store(batch, centres)

    def store(self, batch: Floats, centres: Floats | float = 0.0) -> "View":
        """Columns that belong to no part, such as all the transforms of a number."""
        start = self._starts[-1]
        self.centres = np.append(self.centres, np.broadcast_to(centres, len(batch)))
        self.batches.append(batch)
        self._starts.append(start + len(batch))
        return View(self, np.arange(start, start + len(batch)))

    def locate(self, places: Ints) -> list[tuple[Floats, Ints, Ints]]:
        """Stretches of the batches: each, which of `places` it holds, and where it holds them."""
        holders = np.searchsorted(self._starts, places, side="right") - 1
        found = []
        for holder in set(holders.tolist()):
            held = np.flatnonzero(holders == holder)
            rows = places[held] - self._starts[holder]
            first = rows.min()
            found.append((self.batches[holder][first : rows.max() + 1], held, rows - first))
        return found


@dataclass(frozen=True, eq=False)
class View:
    """Some of a cache's columns."""

    cache: ColumnCache
    places: Ints

    @cached_property
    def _pieces(self) -> list[tuple[Floats, Ints, Ints]]:
        return self.cache.locate(self.places)

    def select(self, columns: Ints) -> "View":
        return View(self.cache, self.places[columns])

    def values(self, rows: Ints | slice = slice(None)) -> Floats:
        """A new (columns, rows) array."""
        values = np.empty((len(self.places), len(self.cache.sample.positions[rows])))
        for batch, held, inside in self._pieces:
            values[held] = (
                batch[inside, rows] if isinstance(rows, slice) else batch.take(rows, axis=1)[inside]
            )
        return values

    def times(self, values: Floats, rows: slice = slice(None)) -> Floats:
        """Each column's products with `values`, which are (rows,) or (rows, m)."""
        products = np.empty((len(self.places), *values.shape[1:]))
        # `@` keeps Python's lock where the result is small, and `dot` copies part of an array.
        multiply = np.dot if values.ndim == 1 else np.matmul
        for batch, held, inside in self._pieces:
            products[held] = multiply(batch[:, rows], values)[inside]
        return products

    def combine(self, slopes: Floats) -> Floats:
        """The sum of the columns times their slopes."""
        return total(
            np.dot(np.bincount(inside, slopes[held]), batch) for batch, held, inside in self._pieces
        )


@dataclass(frozen=True, eq=False)
class Matrix(View):
    """The intercept's column, and then those of an equation's parts."""

    parts: tuple[Part, ...]
    owners: Ints  # For each column but the intercept's, the place of its part.

    @cached_property
    def design(self) -> Design:
        return assemble(self.parts)

    @cached_property
    def centres(self) -> Floats:
        return self.cache.centres[self.places[1:]]

    def by_part(self, values: Floats) -> Floats:
        """Values for the parts' columns, summed within each part."""
        return sums(self.owners, values, len(self.parts))

    def by_column(self, values: Sequence[Any]) -> NDArray[Any]:
        """Values for the parts, repeated for each of their columns."""
        return np.array(values)[self.owners]
