"""Sums by level, which merge in time that follows the rows and memory that follows the levels."""

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.record import Record


class KeyedSums(Record):
    """Rows wait in `parts` until they far outnumber the levels. Their totals then replace them."""

    size: int
    parts: tuple[tuple[Ints, Floats], ...]

    @classmethod
    def of(cls, codes: Ints, size: int, values: Floats) -> "KeyedSums":
        """`values` is (m, rows). A code from `size` up counts nowhere."""
        return cls(size, ((codes, values),))._condensed()

    def merge(self, other: "KeyedSums") -> "KeyedSums":
        return KeyedSums(self.size, self.parts + other.parts)._condensed()

    def _condensed(self) -> "KeyedSums":
        if sum(len(codes) for codes, _ in self.parts) <= 4 * self.size:
            return self
        return KeyedSums(self.size, ((np.arange(self.size), self.totals),))

    @property
    def totals(self) -> Floats:
        """(m, size)."""
        codes, values = (np.hstack(each) for each in zip(*self.parts, strict=True))
        totals = [np.bincount(codes, row, self.size)[: self.size] for row in values]
        return np.array(totals, dtype=float).reshape(len(values), self.size)
