"""Categories with many levels: one effect for each, shrunk toward 0 by how few rows it rests on."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.search.holdout import Holdout
from unbend.solvers.evidence import sums
from unbend.terms.design import Lookup


@dataclass(frozen=True)
class LevelSums:
    """Of residuals, by level. The last two places are for unseen levels and empty cells."""

    rows: Floats
    weight: Floats
    total: Floats
    squares: float

    @classmethod
    def of(cls, lookup: Lookup, codes: Ints, residual: Floats, weights: Floats) -> "LevelSums":
        size = len(lookup.levels) + 2
        each = np.ones(len(codes)), weights, weights * residual
        rows, weight, total = (sums(codes, values, size) for values in each)
        return cls(rows, weight, total, float(weights @ residual**2))

    def merge(self, other: "LevelSums") -> "LevelSums":
        weight, total = self.weight + other.weight, self.total + other.total
        return LevelSums(self.rows + other.rows, weight, total, self.squares + other.squares)

    @cached_property
    def penalty(self) -> float:
        """The variance within levels over that between them, by the method of moments."""
        seen = self.rows > 0
        between = float((self.total[seen] ** 2 / self.weight[seen]).sum())
        spare = self.rows.sum() - seen.sum()
        noise = max(self.squares - between, 0) / max(spare, 1)
        signal = (between - seen.sum() * noise) / self.weight.sum()
        return max(noise / signal, 1e-9) if signal > 0 and spare > 1 else np.inf

    def effects(self, penalty: float) -> Floats:
        effects = self.total / (self.weight + penalty + 1e-300)
        effects[-2:] = 0
        return effects

    def held_out(self, codes: Ints, residual: Floats, weights: Floats, holdout: Holdout) -> Floats:
        """Each row's effect, learned without it or its fold."""
        share, size = weights * residual, len(self.rows)
        total, weight = self.total[codes] - share, self.weight[codes] - weights
        for tested, removed in holdout.splits:
            for left, whole, part in (total, self.total, share), (weight, self.weight, weights):
                left[tested] = (whole - sums(codes[removed], part[removed], size))[codes[tested]]
        return np.where((codes < size - 2) & (weight > 1e-9), total / (weight + self.penalty), 0)


def with_effects(lookup: Lookup, effects: Floats) -> Lookup:
    return msgspec.structs.replace(lookup, values=tuple(effects[:-2].tolist()))
