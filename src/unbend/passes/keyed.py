"""Sums by level, which merge in time that follows the rows and memory that follows the levels."""

from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Floats, Ints


@dataclass(frozen=True)
class KeyedSums:
    """Rows wait in `loose` until they outnumber the levels."""

    size: int
    loose: tuple[tuple[Ints, Floats], ...]
    added: Floats | None = None

    @classmethod
    def of(cls, codes: Ints, size: int, values: Floats) -> "KeyedSums":
        """`values` is (m, rows). A code from `size` up counts nowhere."""
        return cls(size, ((codes, values),))._tidy()

    def merge(self, other: "KeyedSums") -> "KeyedSums":
        mine = self.added
        theirs = other.added
        added = theirs if mine is None else mine if theirs is None else mine + theirs
        return KeyedSums(self.size, self.loose + other.loose, added)._tidy()

    def _tidy(self) -> "KeyedSums":
        waiting = sum(len(codes) for codes, _ in self.loose)
        return KeyedSums(self.size, (), self.totals) if waiting > 2 * self.size else self

    @property
    def totals(self) -> Floats:
        """(m, size)."""
        if not self.loose:
            assert self.added is not None
            return self.added
        codes, values = self.loose[0]
        if len(self.loose) > 1:
            codes, values = (
                np.concatenate(each, axis=-1) for each in zip(*self.loose, strict=True)
            )
        totals = np.zeros((len(values), self.size)) if self.added is None else self.added.copy()
        for total, row in zip(totals, values, strict=True):
            total += np.bincount(codes, row, self.size)[: self.size]
        return totals
