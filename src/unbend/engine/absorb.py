"""Taking the levels' effects out of every column, so that slopes are solved as if without them."""

from collections.abc import Sequence  # noqa: I001
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from unbend.passes.moments import fold_columns
from unbend.engine.sums import ScoringStep, Sums
from unbend.errors import NotConverged
from unbend.passes.blocks import Block, Floats, Ints
from unbend.terms.columns import total
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.solvers.least_squares import ROUNDING
from unbend.solvers.levels import LevelLeverage, LevelSolver

# Shares of a column's variance: what is left below the first has lost too many digits to the
# subtraction, so the rows are read again; below the second, nothing is left.
_FEW_DIGITS, _NOTHING = 1e-5, 1e-16


@dataclass(frozen=True)
class Absorption:
    before: Moments
    moments: Moments  # Of what the levels leave of each column, about the intercept.
    solver: LevelSolver
    sums: Floats  # (levels, m): of the weighted columns, about their means.
    effects: Floats  # (levels, m): the levels' fit to each column.

    def by_code(self, values: Floats) -> tuple[Floats, ...]:
        """Each category's part of `values`, with zeros for an unseen and a missing level."""
        spare = np.zeros((2, *values.shape[1:]))
        return tuple(np.concatenate([values[span], spare]) for span in self.solver.crosstab.spans)

    def folded(self, multiples: Floats) -> "Absorption":
        """As `Moments.folded`."""
        return Absorption(
            self.before.folded(multiples),
            self.moments.folded(multiples),
            self.solver,
            fold_columns(self.sums, multiples),
            fold_columns(self.effects, multiples),
        )

    def select(self, columns: Ints) -> "Absorption":
        return Absorption(
            self.before.select(columns),
            self.moments.select(columns),
            self.solver,
            self.sums[:, columns],
            self.effects[:, columns],
        )

    @cached_property
    def tables(self) -> tuple[Floats, ...]:
        return self.by_code(self.effects)

    @cached_property
    def leverage(self) -> LevelLeverage:
        return self.solver.leverage()

    def partial_out(self, slopes: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Splits weighted sums of the coefficients, one in each row, into two independent parts.

        The first is the sum's weights on the slopes, once the levels' effects follow those. The
        second is each level's influence on the sum, which is NaN if the rows cannot tell it.
        """
        influence = np.zeros_like(levels)
        for k in np.flatnonzero(levels.any(axis=1)):
            influence[k] = np.nan
            with suppress(NotConverged):  # As when another category is nested in this one.
                solved = self.solver.solve(levels[k, :, None])
                met = self.solver.times(solved)[:, 0] * (self.solver.crosstab.weights > 0)
                if np.allclose(met, levels[k], atol=1e-6):
                    influence[k] = solved[:, 0]
        return slopes - levels @ self.effects[:, :-1], influence


def fitted_by_levels(tables: Sequence[Floats], codes: Sequence[Ints]) -> Floats:
    """(rows, m)."""
    return total(table.take(levels, axis=0) for table, levels in zip(tables, codes, strict=True))


def absorb(step: ScoringStep, sums: Sums, source: Source) -> Absorption:
    """From the sums alone, unless the levels nearly determine some mix of the columns."""
    assert sums.crosstab is not None
    before, crosstab, spec = sums.moments, sums.crosstab, step.spec
    solver, weights = LevelSolver(crosstab, spec.level_penalties), crosstab.weights
    totals = np.hstack([each.totals for each in sums.by_level]).T - np.outer(weights, before.mean)
    totals[:, before.constant] = 0
    covered = max(weights[span].sum() for span in crosstab.spans) > (1 - 1e-10) * before.weight
    squares = before.scatter.diagonal() + 1e-5 * before.weight * before.mean**2
    if spec.fixed_effects and covered:
        effects, shift = solver.solve(totals, squares), np.zeros(len(before.mean))
        scatter = before.scatter - totals.T @ effects
        for span in crosstab.spans:  # An unseen level, which has no effect, is then the average.
            effects[span] -= weights[span] @ effects[span] / before.weight
        effects[weights == 0] = 0
    else:  # The levels leave something of the intercept too, which is one more column.
        both = solver.solve(np.column_stack([weights, totals]), np.append(0, squares))
        _, shift, scatter = left_by_shrunken(before, weights, totals, both)
        effects = both[:, 1:] - np.outer(both[:, 0], shift)
    moments = Moments(before.rows, before.weight, before.mean + shift, (scatter + scatter.T) / 2)
    found = Absorption(before, moments, solver, totals, effects)
    varied = before.select(columns := np.flatnonzero(~before.constant))
    lengths = np.sqrt(varied.scatter.diagonal())
    shares = moments.select(columns).scatter / np.outer(lengths, lengths)
    if not spec.fixed_effects or np.linalg.eigvalsh(shares).min(initial=1) > _FEW_DIGITS:
        return found
    summarize = partial(_remainders, step, found.tables)
    scatter = source.map_merge(summarize, Moments.merge, spec.columns).scatter
    noise = _NOTHING * before.scatter.diagonal() + before.weight * (ROUNDING * before.mean) ** 2
    real = scatter.diagonal() > noise
    return replace(found, moments=replace(moments, scatter=scatter * np.outer(real, real)))


def left_by_shrunken(
    before: Moments, ones: Floats, totals: Floats, effects: Floats
) -> tuple[float, Floats, Floats]:
    """The weight, the shift in the means, and the scatter that are left for the other terms.

    `ones` and `totals` are sums by level, of 1 and of the centred columns. `effects` fit both.
    """
    left = before.weight - float(ones @ effects[:, 0])
    shift = -ones @ effects[:, 1:] / left
    return left, shift, before.scatter - totals.T @ effects[:, 1:] - left * np.outer(shift, shift)


def _remainders(step: ScoringStep, tables: Sequence[Floats], block: Block) -> Moments:
    weighed = step.weigh(block)
    return Moments.of(weighed.matrix - fitted_by_levels(tables, weighed.codes), weighed.weights)
