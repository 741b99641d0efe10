"""Finds the effects, pairs and what-ifs of a model, as they are asked for."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from unbend.effects.changes import Move, Probe, held_at, moves_between_levels, moves_of_number
from unbend.effects.contrasts import CalendarMove, Contrast, parse_change
from unbend.effects.estimators import EffectEstimator
from unbend.effects.records import (
    Amount,
    ColumnEffect,
    Difference,
    EffectSummary,
    PairEffect,
    Scenario,
)
from unbend.effects.responses import Touched
from unbend.effects.support import excursion, fewer_rows, grouping, require_known_levels
from unbend.effects.written import WrittenEffects
from unbend.errors import UnbendError, did_you_mean
from unbend.inference.analysis import Analysis
from unbend.options import EffectOptions
from unbend.passes.threads import computing
from unbend.tables.table import Table
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct
from unbend.terms.variables import Levelled, Numeric

_LOOKED_AT = 8  # Columns, besides those that were named.
_MOST_UNUSED = 50  # With more columns than this, those that the model dropped get no entry.
_MOST_PAIRS = 2
_LEAST_LEEWAY = 0.3  # Of a column's sd.

Answer = tuple[Difference, int]  # With the fewer of the rows on its two sides.


class Effects:
    """Works out only what is asked for, and that once. `named` columns are always shown."""

    def __init__(
        self,
        estimator: EffectEstimator,
        table: Table,
        named: Collection[str] = (),
        options: EffectOptions | None = None,
        threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.table = table
        self.model = estimator.model
        self.named = named
        self.options = asked = options or EffectOptions()
        self.threads = threads
        self.written = isinstance(estimator, WrittenEffects)
        self._dates = frozenset(n for n, column in table.columns.items() if column.kind == "date")
        levelled = (v for v in self.model.design.used.values() if isinstance(v, Levelled))
        self._as_levels = {v.source.name for v in levelled if isinstance(v.source, Column)}
        self._moves: dict[str, list[Move]] = {}
        self._answers: dict[Contrast, Answer] = {}
        with computing(threads):  # At once, so that a bad one is refused before anything is saved.
            self.scenarios = tuple(self.what_if(c, asked.against, asked.by) for c in asked.what_if)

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
        self._answers |= self._ask([c for c in contrasts + held if c not in self._answers], held)
        effects = []
        for move, contrast in zip(moves, contrasts, strict=True):
            found, rows = self._answers[contrast]
            if math.isfinite(found.estimate):
                amount = Amount.of(found, self._in_percent)
                varies = self._varies(move.column)
                size = self.ranking[move.column]
                effects.append(ColumnEffect(move, amount, rows, found.rows, varies, size))
        return effects

    @property
    def pairs(self) -> list[PairEffect]:
        """The strongest pairs, where the other column clearly changes the first one's effect."""
        self.of(())
        clear = []
        for move, held in self._pair_moves:
            found = (self._answers[move.contrast(each)][0] for each in held)
            low, high = amounts = [Amount.of(each, self._in_percent) for each in found]
            if abs(high.estimate - low.estimate) > math.hypot(low.reach, high.reach):
                clear.append(PairEffect(move, held, amounts))
        return clear

    def summary(self, most: int = 5, each: int = 2) -> EffectSummary:
        """Up to `most` columns with a clear link, and `each` entries for one; or all, if asked."""
        shown = []
        untold = []
        unclear: list[str] = []
        entangled: list[str] = []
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
                    (entangled if self._entangled(name) else unclear).append(name)
                elif (linked := linked + 1) <= most:
                    shown += clear if name in self._dates else clear[:each]
            more = len(listed) - len(columns) + max(linked - most, 0)
            pairs = self.pairs
        return EffectSummary(shown, pairs, unclear, untold, more, self.scenarios, entangled)

    def _entangled(self, name: str) -> bool:
        leeway = self.estimator.leeways.get(name)
        sample = self.estimator.sample
        return leeway is not None and leeway < _LEAST_LEEWAY * np.nanstd(sample.numbers(name))

    def what_if(
        self, change: str | Sequence[str], against: str | Sequence[str] | None, by: str | None
    ) -> Scenario:
        table = self.table
        source = self.estimator.source
        other = None if against is None else parse_change(against, table)
        contrast = Contrast(parse_change(change, table), other)
        self._require_predictors(contrast)
        require_known_levels(source, contrast, self.estimator.variables)
        groups: dict[Contrast, Any] = {}  # A level, or the ends of a band.
        if by is not None:
            if (by := table.resolve(by)) in self.model.target.columns:
                raise UnbendError(f'--by column "{by}" is the target; choose another.')
            factor, breaks = grouping(source, self.estimator.draw([by]), by)
            labels = pairwise([None, *breaks, None]) if breaks else factor.levels
            groups = {replace(contrast, by=factor, group=k): v for k, v in enumerate(labels)}
        answers = self._ask([contrast, *groups])
        if not answers[contrast][0].rows:
            raise UnbendError(
                f'The model has no prediction for any row under "{contrast.change.text}": a value'
                " is missing, or outside a term's domain. Choose another value."
            )
        positive = not (self.model.target.evaluate(self.estimator.sample) < 0).any()

        def scenario(part: Contrast) -> Scenario:
            found, rows = answers[part]
            known = math.isfinite(found.estimate)
            amount = Amount.of(found) if known else None
            percent = 100 * found.estimate / abs(found.base) if known and found.base else None
            group = groups.get(part)
            return Scenario(
                part, amount, percent, rows, found.rows, positive, self._dates, by, group
            )

        ranges = {} if isinstance(contrast.change, CalendarMove) else self.estimator.ranges
        numbers = sorted(contrast.columns.intersection(ranges))
        excursions = (excursion(source, contrast, name, *ranges[name]) for name in numbers)
        return scenario(contrast)._replace(
            outside=[each for each in excursions if each.rows],
            groups=[each for each in map(scenario, groups) if each.averaged],
        )

    def _require_predictors(self, contrast: Contrast) -> None:
        predictors = self.estimator.predictors
        for name in sorted(contrast.columns.difference(predictors)):
            if name in self.model.target.columns:
                raise UnbendError(f'A what-if changes a predictor, and "{name}" is the target.')
            way = " Add it to the formula." if self.written else " --keep makes it one."
            raise UnbendError(
                f'A what-if changes a predictor, and "{name}" is not one of the predictors.'
                + (did_you_mean(name, predictors) or way)
            )

    def _ask(
        self, contrasts: list[Contrast], uncounted: Collection[Contrast] = ()
    ) -> dict[Contrast, Answer]:
        found = self.estimator.differences(contrasts) if contrasts else {}
        counted = [contrast for contrast in contrasts if contrast not in uncounted]
        sides = fewer_rows(self.estimator.source, counted, self._as_levels)
        return {c: (each, min(each.rows, sides.get(c, each.rows))) for c, each in found.items()}

    def _contrast(self, move: Move) -> Contrast:
        """Between two values, or along a straight line, every row's fitted value moves alike."""
        name = move.column
        touched = Touched(self.model.design, frozenset([name])).design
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
                leeway = 0.0 if self.written else estimator.leeways.get(name, 0.0)
                moves = moves_of_number(probe, estimator.sample, name in self._dates, leeway)
            self._moves[name] = moves
        return self._moves.get(name, [])

    @cached_property
    def _listed(self) -> list[str]:
        unused = len(self.ranking) <= _MOST_UNUSED and self.estimator.has_limits
        wanted = [n for n, size in self.ranking.items() if size or unused or n in self.named]
        if not self.written:
            return wanted
        # Absorbed effects have no errors, and an offset is no finding.
        spec = self.estimator.estimate.spec
        absorbed = distinct(variable.columns for variable in spec.absorbed)
        return [name for name in wanted if name in spec.design.terms_with and name not in absorbed]

    @cached_property
    def _pair_moves(self) -> list[tuple[Move, list[Move]]]:
        """The stronger column moves, and the other is held. A season can do neither."""
        found = []
        for pair in self.estimator.pairs[:_MOST_PAIRS]:
            moves = [
                move for name in self.ranking if name in pair for move in self._moves_of(name)[:1]
            ]
            if len(moves) == 2 and not any(move.cycle for move in moves):
                found.append((moves[0], held_at(moves[1], self.estimator.sample)))
        return found

    @cached_property
    def _in_percent(self) -> bool:
        """Whether a written model multiplies the mean, as under a log."""
        outcome = self.model.outcome
        low, middle, high = outcome.mean(np.arange(-3.0, 0))
        return self.written and outcome.transformed and bool(abs(low * high / middle**2 - 1) < 1e-9)

    def _varies(self, name: str) -> bool:
        design = self.model.design
        shared = any(len(design.columns_of(k)) > 1 for k in design.terms_with.get(name, ()))
        return shared or (self.model.outcome.transformed and not self._in_percent)


def written_effects(analysis: Analysis, options: EffectOptions | None = None) -> Effects:
    estimator = WrittenEffects(analysis)
    return Effects(estimator, analysis.table, analysis.fit.formula.named, options, analysis.threads)
