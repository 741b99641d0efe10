"""Sums by level, for the categories that an effect's estimate absorbs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.

from unbend.passes.blocks import Block, Floats
from unbend.solvers.levels import CrossTabulation
from unbend.terms.design import Lookup


class LevelIndicators:
    """Z, on one block. A row whose level is unseen or missing has no indicator."""

    def __init__(self, lookups: Sequence[Lookup], block: Block) -> None:
        self._sizes = [len(lookup.levels) for lookup in lookups]
        self._codes = [lookup.codes(block) for lookup in lookups]
        codes, sizes = np.array(self._codes).T, np.array(self._sizes)
        known = codes < sizes
        places = (codes + np.cumsum(sizes) - sizes)[known]
        ends = np.append(0, np.cumsum(known.sum(axis=1)))
        self.matrix: Any = scipy.sparse.csr_array(
            (np.ones(len(places)), places, ends), shape=(len(block), sizes.sum())
        )

    def sums(self, columns: Floats, weights: Floats) -> "LevelTotals":
        crosstab = CrossTabulation.of(self._codes, self._sizes, weights)
        return LevelTotals(crosstab, self.matrix.T @ (columns * weights[:, None]))


@dataclass(frozen=True)
class LevelTotals:
    crosstab: CrossTabulation
    sums: Floats  # (levels, columns), weighted.

    def __add__(self, other: "LevelTotals") -> "LevelTotals":
        return LevelTotals(self.crosstab.merge(other.crosstab), self.sums + other.sums)


def add_each(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    """Merges summaries that are dictionaries of sums. An empty block has an empty one."""
    if not first or not second:
        return first or second
    return {
        key: value.merge(second[key]) if hasattr(value, "merge") else value + second[key]
        for key, value in first.items()
    }
