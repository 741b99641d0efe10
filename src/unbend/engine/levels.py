"""Absorbed categories on a sample, whose levels' effects are shrunk by a ridge penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.

from unbend.errors import NotConverged
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.cached import cached_property
from unbend.solvers.crosstab import CrossTabulation
from unbend.solvers.levels import LevelSolver
from unbend.terms.design import Lookup

_WIDEST_PENALTIES = 1e6  # In rows, and its inverse.
_SETTLED = 0.003  # Of the levels' degrees of freedom.
_MOST_STEPS = 2000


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
        self, residual: Floats, fixed: Sequence[bool], unit: float, dispersion: float | None
    ) -> "ShrunkenLevels":
        """With the penalties that the marginal likelihood gives, by MacKay's fixed point.

        `residual` is what the other terms leave. `fixed` categories keep their penalties, and a
        weight of `unit` counts as one row.
        """
        weights = self.weights
        crosstab = self.crosstab
        penalties = self.penalties
        residual = residual - weights @ residual / weights.sum()
        sums = self.sums(weights * residual[None])
        before = np.zeros(len(penalties))
        for _ in range(_MOST_STEPS):
            shares = crosstab.weights / (crosstab.weights + np.repeat(penalties, crosstab.sizes))
            df = np.array([shares[span].sum() for span in crosstab.spans])
            if (np.abs(df - before) <= _SETTLED * np.array(crosstab.sizes)).all():
                return replace(self, penalties=penalties)
            effects = LevelSolver(crosstab, penalties.tolist()).solve(sums)[:, 0]
            left = residual - self.indicators @ effects
            spare = weights.sum() / unit * np.prod(1 - df / len(left))
            noise = dispersion or weights @ left**2 / max(spare, 1)
            sizes = np.array([effects[span] @ effects[span] for span in crosstab.spans]) + 1e-300
            wanted = np.clip(noise * df / sizes, unit / _WIDEST_PENALTIES, unit * _WIDEST_PENALTIES)
            penalties = np.where(fixed, penalties, wanted)
            before = df
        raise NotConverged("The levels' shrinkage did not converge. Leave a category out.")


def _among(lookup: Lookup, sample: Block) -> Lookup:
    size = len(lookup.levels)
    present = np.bincount(lookup.codes(sample), minlength=size)[:size] > 0
    if present.all() or not present.any():
        return lookup
    levels = tuple(compress(lookup.levels, present))
    return lookup.replace(levels=levels, values=(0.0,) * len(levels))
