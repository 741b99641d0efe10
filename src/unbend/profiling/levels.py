"""One category column: its levels are counted exactly, or found to be too many."""

from collections import Counter
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any

import numpy as np

from unbend.passes.blocks import Labels
from unbend.profiling.records import Level

MOST_LEVELS = 20_000
_LEVELS_KEPT = 50


@dataclass(frozen=True)
class LevelTally:
    present: int
    counts: Counter[str] | None  # None beyond MOST_LEVELS.

    @classmethod
    def of(cls, labels: Labels) -> "LevelTally":
        codes, counts = np.unique(labels.codes[labels.codes >= 0], return_counts=True)
        names = map(labels.levels.__getitem__, codes.tolist())
        return cls(int(counts.sum()), Counter(dict(zip(names, counts.tolist(), strict=True))))

    def merge(self, other: "LevelTally") -> "LevelTally":
        present = self.present + other.present
        if self.counts is None or other.counts is None:
            return LevelTally(present, None)
        counts = self.counts.copy()
        counts.update(other.counts)
        return LevelTally(present, counts if len(counts) <= MOST_LEVELS else None)

    def figures(self) -> dict[str, Any]:
        """The fields of a category's `ColumnProfile`."""
        if self.counts is None:
            return {}
        commonest = nsmallest(_LEVELS_KEPT, self.counts.items(), key=lambda c: (-c[1], c[0]))
        return {"distinct": len(self.counts), "levels": tuple(Level(*c) for c in commonest)}
