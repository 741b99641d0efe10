"""The effect of each column of a written model, the others held equal; and its pairs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from unbend.effects.changes import Move, Probe, held_at, moves_between_levels, moves_of_number
from unbend.effects.contrasts import Contrast
from unbend.effects.records import (
    Amount,
    ColumnEffect,
    EffectSummary,
    PairEffect,
)
from unbend.effects.what_ifs import Answer, WhatIfs
from unbend.effects.written import WrittenEffects
from unbend.inference.analysis import Analysis
from unbend.model.touched import Touched
from unbend.options import EffectOptions
from unbend.passes.threads import computing
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct
from unbend.terms.variables import Numeric

_LOOKED_AT = 8  # Columns, besides those that were named.
_MOST_UNUSED = 50  # With more columns than this, those that the model dropped get no entry.
_MOST_PAIRS = 2


class ColumnEffects:
    """Works out only what is asked for, and that once. The formula's own columns always show."""

    def __init__(self, analysis: Analysis, options: EffectOptions) -> None:
        self.estimator = WrittenEffects(analysis)
        self.model = analysis.model
        # Random effects stay as they are.
        self._design = (analysis.spec if analysis.spec.random else self.model).design
        self.named = analysis.fit.formula.named
        self.options = options
        self.threads = analysis.threads
        way_in = "Add it to the formula"
        way_in += ", unless it is an instrument." if analysis.spec.instruments else "."
        self.what_ifs = WhatIfs(self.estimator, analysis.table, options, self.threads, way_in)
        self._dates = self.what_ifs.dates
        self._moves: dict[str, list[Move]] = {}
        self._answers: dict[Contrast, Answer] = {}

    @property
    def ranking(self) -> dict[str, float]:
        """The sd of each predictor's share of the predictions, over the target's; largest first."""
        return self.estimator.sizes

    @property
    def all(self) -> list[ColumnEffect]:
        return self.of(self._listed)

    def of(self, columns: Sequence[str]) -> list[ColumnEffect]:
        """Those that the table can tell. The same passes serve them all, and the pairs."""
        moves = [move for name in columns for move in self._moves_of(name)]
        contrasts = list(map(self._contrast, moves))
        held = [move.contrast(each) for move, both in self._pair_moves for each in both]
        new = [each for each in contrasts + held if each not in self._answers]
        self._answers |= self.what_ifs.ask(new, held)
        effects = []
        for move, contrast in zip(moves, contrasts, strict=True):
            found, rows = self._answers[contrast]
            if math.isfinite(found.estimate):
                amount = Amount.of(found, self._in_percent)
                varies = self._varies(move.column)
                size = self.ranking[move.column]
                effects.append(ColumnEffect(move, amount, rows, varies, size))
        return effects

    @property
    def pairs(self) -> list[PairEffect]:
        """The strongest pairs, where the other column clearly changes the first one's effect."""
        self.of(())
        pairs = []
        for move, held in self._pair_moves:
            found = (self._answers[move.contrast(each)][0] for each in held)
            pairs.append(PairEffect(move, held, [Amount.of(d, self._in_percent) for d in found]))
        return [pair for pair in pairs if pair.clear]

    def summary(self, most: int = 5, each: int = 2) -> EffectSummary:
        """Up to `most` columns with a clear link, and `each` entries for one; or all, if asked."""
        shown = []
        untold = []
        unclear: list[str] = []
        linked = 0
        with computing(self.threads):
            listed = self._listed
            named = listed if self.options.effects == "all" else self.named
            columns = [n for k, n in enumerate(listed) if k < _LOOKED_AT or n in named]
            found = self.of(columns)
            for name in columns:
                effects = [effect for effect in found if effect.move.column == name]
                clear = [effect for effect in effects if effect.amount.clear]
                if not effects:
                    untold.append(name)
                elif name in named:
                    shown += effects
                elif not clear:
                    unclear.append(name)
                elif (linked := linked + 1) <= most:
                    shown += clear if name in self._dates else clear[:each]
            more = len(listed) - len(columns) + max(linked - most, 0)
            pairs = self.pairs
        return EffectSummary(shown, pairs, unclear, untold, more)

    def _contrast(self, move: Move) -> Contrast:
        """Between two values, or along a straight line, every row's fitted value moves alike."""
        name = move.column
        touched = Touched(self._design, frozenset([name])).design
        bare = all(v == Numeric(v.label, Column(name)) for v in touched.used.values())
        alike = move.kind == "values" or (move.kind == "step" and bare and not touched.offset)
        # Under some links a change can take rows out of the family's range, and those don't count.
        unbounded = np.isfinite(self.model.outcome.mean(np.array([-30.0, 30.0]))).all()
        uniform = alike and unbounded and touched.columns == (name,) and not self._varies(name)
        return replace(move.contrast(), uniform=bool(uniform))

    def _moves_of(self, name: str) -> list[Move]:
        if name not in self._moves and name in self._listed:
            estimator = self.estimator
            probe = Probe(self.model, estimator.sample, name)
            if name in estimator.counts:
                moves = moves_between_levels(probe, estimator.counts[name])
            else:
                moves = moves_of_number(probe, estimator.sample, name in self._dates)
            lags = self.what_ifs.lags.get(name, ())
            self._moves[name] = [move._replace(held_lags=lags) for move in moves]
        return self._moves.get(name, [])

    @cached_property
    def _listed(self) -> list[str]:
        unused = len(self.ranking) <= _MOST_UNUSED and self.estimator.has_limits
        wanted = [n for n, size in self.ranking.items() if size or unused or n in self.named]
        # Absorbed effects have no errors, and an offset is no finding.
        spec = self.estimator.estimate.spec
        absorbed = distinct(variable.columns for variable in spec.absorbed)
        return [name for name in wanted if name in spec.design.terms_with and name not in absorbed]

    @cached_property
    def _pair_moves(self) -> list[tuple[Move, list[Move]]]:
        """The stronger column moves, and the other is held. A season can do neither."""
        found = []
        terms = [{*self._design.columns_of(k)} for k in range(len(self._design.terms))]
        pairs = (pair for pair in self.estimator.pairs if any({*pair} <= term for term in terms))
        for pair in islice(pairs, _MOST_PAIRS):
            moves = [
                move for name in self.ranking if name in pair for move in self._moves_of(name)[:1]
            ]
            if len(moves) == 2 and not any(move.cycle for move in moves):
                found.append((moves[0], held_at(moves[1], self.estimator.sample)))
        return found

    @cached_property
    def _in_percent(self) -> bool:
        """Whether the model multiplies the mean, as under a log."""
        outcome = self.model.outcome
        low, middle, high = outcome.mean(np.arange(-3.0, 0))
        return outcome.transformed and bool(abs(low * high / middle**2 - 1) < 1e-9)

    def _varies(self, name: str) -> bool:
        design = self._design
        shared = any(len(design.columns_of(k)) > 1 for k in design.terms_with.get(name, ()))
        return shared or (self.model.outcome.transformed and not self._in_percent)
