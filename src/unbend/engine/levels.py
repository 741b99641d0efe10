"""Absorbed categories on a sample, whose levels' effects are shrunk by a ridge penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.

from unbend.engine.absorb import Absorption
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.cached import cached_property
from unbend.solvers.crosstab import CrossTabulation
from unbend.solvers.least_squares import Solution
from unbend.solvers.levels import LevelSolver
from unbend.solvers.variances import Correlated, LevelProblem, nearly_likeliest
from unbend.terms.design import Lookup

_WIDEST_PENALTIES = 1e6  # In rows, and its inverse.
_MOST_DIRECT = 300  # Levels beside the largest category's. With more, their overlap is ignored.


@dataclass(frozen=True, eq=False)
class ShrunkenLevels:
    lookups: tuple[Lookup, ...]
    codes: Sequence[Ints]
    indicators: Any  # Sparse, (rows, levels). A level that is not stored has none.
    weights: Floats  # Of the rows.
    penalties: Floats  # For each category.

    @classmethod
    def of(
        cls, lookups: Sequence[Lookup], sample: Block, weights: Floats, penalties: Floats
    ) -> "ShrunkenLevels":
        """Of only the levels that the sample has."""
        lookups = [_among(lookup, sample) for lookup in lookups]
        codes = [lookup.codes(sample) for lookup in lookups]
        sizes = np.array([len(lookup.levels) for lookup in lookups])
        known = np.transpose(codes) < sizes
        places = (np.transpose(codes) + np.cumsum(sizes) - sizes)[known]
        ends = np.append(0, np.cumsum(known.sum(axis=1)))
        shape = len(sample), sizes.sum()
        indicators = scipy.sparse.csr_array((np.ones(len(places)), places, ends), shape=shape)
        return cls(tuple(lookups), codes, indicators, weights, penalties)

    @cached_property
    def crosstab(self) -> CrossTabulation:
        sizes = [len(lookup.levels) for lookup in self.lookups]
        return CrossTabulation.of(self.codes, sizes, self.weights)

    @cached_property
    def solver(self) -> LevelSolver:
        return LevelSolver(self.crosstab, self.penalties.tolist())

    @cached_property
    def _summer(self) -> Any:
        return self.indicators.T

    def sums(self, weighted: Floats) -> Floats:
        """(levels, m), from (m, rows) values that are already weighted."""
        return self._summer @ weighted.T

    def residuals(self, values: Floats) -> Floats:
        """What the levels leave of one column."""
        effects = self.solver.solve(self.sums(self.weights * values[None]))
        return values - self.indicators @ effects[:, 0]

    @cached_property
    def leverage(self) -> Floats:
        """Each row's, as if the categories were independent; that overstates it where they nest."""
        free = np.ones(len(self.weights))
        for codes, span, penalty in zip(
            self.codes, self.crosstab.spans, self.penalties, strict=True
        ):
            variances = 1 / (self.crosstab.weights[span] + penalty)
            free *= 1 - self.weights * np.append(variances, [0, 0])[codes]
        return 1 - free

    def tuned(
        self,
        found: Absorption,
        plain: Solution,
        fixed: Sequence[bool],
        unit: float,
        dispersion: float | None,
    ) -> "ShrunkenLevels":
        """With the penalties of random intercepts, by REML, as `lm` would come near them.

        `found` has the sums of an equation, and `plain` is its fit without the levels. `fixed`
        categories keep their penalties, and a weight of `unit` counts as one row.
        """
        crosstab = self.crosstab
        totals = np.column_stack([crosstab.weights, found.sums])
        terms = [Correlated(k, slice(0, 1)) for k in range(len(self.lookups))]
        problem = LevelProblem.of(crosstab, totals, plain, found.before.weight / unit, terms)
        direct = sum(crosstab.sizes) - max(crosstab.sizes) <= _MOST_DIRECT
        problem = replace(problem, dispersion=dispersion, direct=direct)
        scales = np.ravel(problem.units) ** 2
        start = (1 / (self.penalties * scales)).reshape(-1, 1, 1)
        point = nearly_likeliest(problem, list(start), _WIDEST_PENALTIES, fixed)
        ratios = np.maximum(np.ravel(point.ratios) * scales, 1 / (unit * _WIDEST_PENALTIES))
        return replace(self, penalties=np.where(fixed, self.penalties, 1 / ratios))


def _among(lookup: Lookup, sample: Block) -> Lookup:
    size = len(lookup.levels)
    present = np.bincount(lookup.codes(sample), minlength=size)[:size] > 0
    if present.all() or not present.any():
        return lookup
    levels = tuple(compress(lookup.levels, present))
    return lookup.replace(levels=levels, values=(0.0,) * len(levels))
