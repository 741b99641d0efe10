"""How many trials a row stands for, where the target is a share of successes.

Effects, totals and scores count a row once for each, so grouping the trials changes none of them.
"""

import numpy as np

from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.record import Record
from unbend.terms.expressions import Arithmetic, Column, Expression
from unbend.terms.learning import distinct

_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, and fall in step with no cycle.


class Trials(Record):
    """The product of some factors: the sum inside cbind(), and the weights."""

    factors: tuple[Expression, ...] = ()

    @classmethod
    def of(cls, model: Model, sample: Block | None = None) -> "Trials":
        """A `sample` of the fitted rows can show shares and counts that no family declared."""
        weights = (Column(model.weights),) if model.weights else ()
        if model.formula.startswith("cbind(") and isinstance(model.target, Arithmetic):
            return cls((_simplified(model.target.values[-1]), *weights))
        if model.outcome.is_chance:
            return cls(weights)
        if sample is None or not model.weights:
            return cls()
        target = model.target.evaluate(sample)
        shares = ((target >= 0) & (target <= 1)).all()
        counts = not (sample.numbers(model.weights) % 1).any()
        return cls(weights if shares and counts else ())

    @property
    def columns(self) -> tuple[str, ...]:
        return distinct(factor.columns for factor in self.factors)

    def by_factor(self, block: Block) -> Floats:
        """(factors, rows), with NaN where a row does not say."""
        found = np.full((len(self.factors), len(block)), np.nan)
        for values, factor in zip(found, self.factors, strict=True):
            if set(factor.columns) <= set(block.columns):
                values[:] = factor.evaluate(block)
        return np.where(np.isfinite(found) & (found >= 0), found, np.nan)

    def evaluate(self, block: Block) -> Floats:
        """What a row does not say counts as 1."""
        return np.nanprod(self.by_factor(block), axis=0)

    def spread_out(self, block: Block, most: int) -> Block:
        """A row for each trial, or for an even sample of them."""
        ends = np.cumsum(self.evaluate(block))
        count = min(max(round(ends[-1]), len(block)), most)
        places = np.arange(count) + (np.arange(count) * _GOLDEN + 0.5) % 1
        return block.take(np.searchsorted(ends, places * ends[-1] / count, side="right"))


def _simplified(total: Expression) -> Expression:
    """cbind(s, n - s) has n trials, which a new row can give before its s is known."""
    match total:
        case Arithmetic(values=(hits, Arithmetic(values=(whole, taken), operators=("-",)))):
            return whole if taken == hits else total
    return total
