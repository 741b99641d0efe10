"""Absorbed categories on the sample: what their shrunken levels take from any column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from unbend.errors import NotConverged
from unbend.passes.blocks import Block, Floats, Ints
from unbend.solvers.levels import CrossTabulation, LevelSolver
from unbend.terms.design import Lookup

_LEAST_PENALTY, _MOST_PENALTY = 1e-6, 1e6
_SETTLED = 0.003  # Of the levels' degrees of freedom.
_MOST_STEPS = 2000


class Shrinker:
    def __init__(
        self, codes: Sequence[Ints], sizes: Sequence[int], weights: Floats, penalties: Floats
    ) -> None:
        self.codes, self.sizes, self.weights, self.penalties = codes, sizes, weights, penalties
        self._crosstab = CrossTabulation.of(codes, sizes, weights)
        starts, rows = np.cumsum([0, *sizes]), np.arange(len(weights))
        known = [each < size for each, size in zip(codes, sizes, strict=True)]
        places = np.hstack(
            [(rows[k], c[k] + s) for c, k, s in zip(codes, known, starts, strict=False)]
        )
        shape = len(weights), starts[-1]
        self._indicators = sparse.csr_array((np.ones(places.shape[1]), places), shape=shape)
        self._summer = (self._indicators * weights[:, None]).T.tocsr()

    @classmethod
    def of(
        cls, lookups: Sequence[Lookup], sample: Block, weights: Floats, penalties: Floats
    ) -> "Shrinker":
        codes = [lookup.codes(sample) for lookup in lookups]
        return cls(codes, [len(lookup.levels) for lookup in lookups], weights, penalties)

    def reweighted(self, weights: Floats) -> "Shrinker":
        return Shrinker(self.codes, self.sizes, weights, self.penalties)

    @cached_property
    def _solver(self) -> LevelSolver:
        return LevelSolver(self._crosstab, self.penalties.tolist())

    @property
    def by_level(self) -> Floats:
        return np.repeat(self.penalties, self.sizes)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """For (m, rows) values: what the levels account for, and (m, levels) effects."""
        effects = self._solver.solve(self._summer @ values.T)
        return (self._indicators @ effects).T, effects.T

    def spread(self, effects: Floats) -> Floats:
        """The sum of each row's effects."""
        return self._indicators @ effects

    @cached_property
    def leverage(self) -> Floats:
        """Each row's, as if the categories were independent; that overstates it where they nest."""
        doubt = 1 / (self._crosstab.weights + self.by_level)
        free = np.ones(len(self.weights))
        for codes, span in zip(self.codes, self._crosstab.spans, strict=True):
            free *= 1 - self.weights * np.append(doubt[span], [0, 0])[codes]
        return 1 - free

    def tuned(self, partial: Floats, free: Sequence[bool], noise: float | None) -> "Shrinker":
        """With the penalties that the marginal likelihood gives to these residuals, by MacKay's
        fixed point. `free` categories keep theirs."""
        penalties, totals, spans = self.penalties, self._crosstab.weights, self._crosstab.spans
        partial = partial - self.weights @ partial / self.weights.sum()
        sums, before = self._summer @ partial[:, None], np.zeros(len(spans))
        for _ in range(_MOST_STEPS):
            effects = LevelSolver(self._crosstab, penalties.tolist()).solve(sums)[:, 0]
            shares = totals / (totals + np.repeat(penalties, self.sizes))
            df = np.array([shares[span].sum() for span in spans])
            if (np.abs(df - before) <= _SETTLED * np.array(self.sizes)).all():
                return Shrinker(self.codes, self.sizes, self.weights, penalties)
            left = partial - self._indicators @ effects
            spare = self.weights.sum() * np.prod(1 - df / len(left))
            variance = noise or self.weights @ left**2 / max(spare, 1)
            sizes = np.array([effects[span] @ effects[span] for span in spans]) + 1e-300
            wanted = np.clip(variance * df / sizes, _LEAST_PENALTY, _MOST_PENALTY)
            penalties, before = np.where(free, penalties, wanted), df
        raise NotConverged("The levels' shrinkage did not converge. Leave a category out.")
