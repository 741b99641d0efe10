"""Finds the effects, pairs and what-ifs of a model, as they are asked for."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from unbend.effects.changes import Move, held_at, moves_for, within_leeway
from unbend.effects.contrasts import Contrast, Difference, parse_change
from unbend.effects.estimators import EffectEstimator, WrittenEffects
from unbend.effects.support import (
    excursions,
    fewer_rows,
    grouping,
    require_known_levels,
)
from unbend.errors import UnbendError, did_you_mean
from unbend.findings.effects import Amount, ColumnEffect, EffectSummary, PairEffect, Scenario
from unbend.inference.analysis import Analysis
from unbend.options import EffectOptions
from unbend.passes.threads import computing
from unbend.tables.table import Table
from unbend.terms.design import Lookup
from unbend.terms.expressions import Column
from unbend.terms.variables import Levelled

_LOOKED_AT = 8  # Columns, besides those that were named.
_MOST_UNUSED = 50  # With more columns than this, those that the model dropped get no entry.
_MOST_PAIRS = 2
_LEAST_LEEWAY = 0.3  # Of a column's sd.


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
        self.estimator, self.table, self.model = estimator, table, estimator.model
        self.named, self.options = frozenset(named), options or EffectOptions()
        self.written = isinstance(estimator, WrittenEffects)
        self._moves: dict[str, list[Move]] = {}
        self._found: dict[str, list[ColumnEffect]] = {}
        self._pairs: tuple[PairEffect, ...] | None = None
        self.threads, asked = threads, self.options
        with computing(threads):  # At once, so that a bad one is refused before anything is saved.
            self.scenarios = tuple(self.what_if(c, asked.against, asked.by) for c in asked.what_if)

    @property
    def ranking(self) -> dict[str, float]:
        """The sd of each predictor's share of the predictions, over the target's; largest first."""
        return self.estimator.sizes

    @property
    def all(self) -> list[ColumnEffect]:
        return self.of(self._listed, and_pairs=True)

    def of(self, columns: Sequence[str], and_pairs: bool = False) -> list[ColumnEffect]:
        """Those that the table can tell. The same passes serve them all, and the pairs."""
        new = [name for name in columns if name not in self._found and name in self._listable]
        moves = [move for name in new for move in self._moves_of(name)]
        pairs = self._pair_moves() if and_pairs and self._pairs is None else []
        held = [move.contrast(each) for move, both in pairs for each in both]
        answers = self._ask([move.contrast() for move in moves], held)
        self._found |= {name: [] for name in new}
        for move, (found, rows) in zip(moves, answers, strict=False):
            if math.isfinite(found.estimate):
                amount, name = Amount.of(found, self._in_percent), move.column
                varies, size = self._varies(name), self.ranking[name]
                self._found[name].append(ColumnEffect(move, amount, rows, found.rows, varies, size))
        if and_pairs and self._pairs is None:
            self._pairs = tuple(self._clear_pairs(pairs, [d for d, _ in answers[len(moves) :]]))
        return [effect for name in columns for effect in self._found.get(name, ())]

    @property
    def pairs(self) -> tuple[PairEffect, ...]:
        """The strongest pairs, where the other column clearly changes the first one's effect."""
        self.of((), and_pairs=True)
        return self._pairs or ()

    def summary(self, most: int = 5, each: int = 2) -> EffectSummary:
        """Up to `most` columns with a clear link, and `each` entries for one; or all, if asked."""
        with computing(self.threads):
            return self._summary(most, each)

    def _summary(self, most: int, each: int) -> EffectSummary:
        everything = self.options.effects == "all"
        columns = self._listed if everything else self._leading
        self.of(columns, and_pairs=True)
        shown: list[ColumnEffect] = []
        unclear, clear, more = [], 0, len(self._listed) - len(columns)
        for name in (name for name in columns if self._found[name]):
            found = sorted(self._found[name], key=lambda effect: not effect.amount.clear)
            if everything or name in self.named:
                shown += self._found[name]
            elif not found[0].amount.clear:
                unclear.append(name)
            elif (clear := clear + 1) <= most:
                most_lines = len(found) if self.table.columns[name].kind == "date" else each
                shown += [effect for effect in found[:most_lines] if effect.amount.clear]
            else:
                more += 1
        empty = [name for name in columns if not self._found[name]]
        entangled = tuple(filter(self._entangled, unclear))
        return EffectSummary(
            tuple(shown),
            self.pairs,
            tuple(name for name in unclear if name not in entangled),
            tuple(name for name in empty if self._moves[name]),
            tuple(name for name in empty if not self._moves[name]),
            more,
            self.scenarios,
            entangled,
        )

    def _entangled(self, name: str) -> bool:
        leeway, sample = self.estimator.leeways.get(name), self.estimator.sample
        return leeway is not None and leeway < _LEAST_LEEWAY * np.nanstd(sample.numbers(name))

    def what_if(
        self, change: str | Sequence[str], against: str | Sequence[str] | None, by: str | None
    ) -> Scenario:
        table, source = self.table, self.estimator.source
        other = None if against is None else parse_change(against, table)
        contrast = Contrast(parse_change(change, table), other)
        self._require_predictors(contrast)
        require_known_levels(source, contrast, self.estimator.known_levels(contrast.columns))
        parts, labels = [contrast], list[str | tuple[float | None, float | None]]()
        if by is not None:
            if (by := table.resolve(by)) in self.model.target.columns:
                raise UnbendError(f'--by column "{by}" is the target; choose another.')
            factor, breaks = grouping(source, self.estimator.draw([by]), by)
            parts += [replace(contrast, by=factor, group=k) for k in range(factor.width)]
            labels += (
                zip([None, *breaks], [*breaks, None], strict=True) if breaks else factor.levels
            )
        positive = not (self.model.target.evaluate(self.estimator.sample) < 0).any()
        whole, *groups = (
            _scenario(c, *a, positive) for c, a in zip(parts, self._ask(parts), strict=True)
        )
        if not whole.averaged:
            raise UnbendError(
                f'The model has no prediction for any row under "{contrast.change.text}": a value'
                " is missing, or outside a term's domain. Choose another value."
            )
        numbers = [n for n in sorted(contrast.columns) if table.columns[n].kind != "category"]
        dates = frozenset(name for name, each in table.columns.items() if each.kind == "date")
        groups = [
            replace(g, by=by, group=k, dates=dates)
            for g, k in zip(groups, labels, strict=True)
            if g.averaged
        ]
        outside = tuple(excursions(source, contrast, numbers))
        return replace(whole, outside=outside, dates=dates, by=by, groups=tuple(groups))

    def _require_predictors(self, contrast: Contrast) -> None:
        predictors = self.estimator.predictors
        for name in sorted(contrast.columns.difference(predictors)):
            role = (
                "the target" if name in self.model.target.columns else "not one of the predictors"
            )
            hint = did_you_mean(name, predictors) or (
                " Add it to the formula." if self.written else " --keep makes it one."
            )
            raise UnbendError(
                f'A what-if changes a predictor, and "{name}" is {role}.'
                + hint * (role != "the target")
            )

    def _ask(
        self, contrasts: Sequence[Contrast], uncounted: Sequence[Contrast] = ()
    ) -> list[tuple[Difference, int]]:
        """With each answer, the fewer of the rows on its two sides."""
        estimator, asked = self.estimator, [*contrasts, *uncounted]
        found = estimator.differences(asked) if asked else []
        sides = [*fewer_rows(estimator.source, contrasts, self._as_levels), *[0] * len(uncounted)]
        return [(d, int(min(rows, d.rows))) for d, rows in zip(found, sides, strict=True)]

    def _moves_of(self, name: str) -> list[Move]:
        if name not in self._moves:
            estimator, dated = self.estimator, self.table.columns[name].kind == "date"
            counts = estimator.counts.get(name)
            moves = moves_for(self.model, estimator.sample, name, dated, counts)
            if not (self.written or name in self._as_levels):
                leeway = estimator.leeways.get(name, 0.0)
                moves = [within_leeway(move, leeway, estimator.sample) for move in moves]
            self._moves[name] = moves
        return self._moves[name]

    @cached_property
    def _listable(self) -> frozenset[str]:
        """In a written model, absorbed effects have no errors, and an offset is no finding."""
        if not self.written:
            return frozenset(self.ranking)
        variables = self.model.design.used.values()
        absorbed = {name for v in variables if isinstance(v, Lookup) for name in v.columns}
        return frozenset({name for v in variables for name in v.columns} - absorbed)

    @cached_property
    def _listed(self) -> list[str]:
        ranking = self.ranking
        unused = len(ranking) <= _MOST_UNUSED and self.estimator.has_limits
        wanted = (name for name, size in ranking.items() if size or unused or name in self.named)
        return [name for name in wanted if name in self._listable]

    @cached_property
    def _leading(self) -> list[str]:
        return [n for k, n in enumerate(self._listed) if k < _LOOKED_AT or n in self.named]

    def _pair_moves(self) -> list[tuple[Move, tuple[Move, Move]]]:
        """The stronger column moves, unless it is a season or the other has no two values."""
        order, found = list(self.ranking), []
        for pair in filter(self._listable.issuperset, self.estimator.pairs[:_MOST_PAIRS]):
            for name, other in sorted([pair, pair[::-1]], key=lambda p: order.index(p[0])):
                moves = self._moves_of(name)
                held = held_at(self._moves_of(other), self.estimator.sample)
                if moves and held and not moves[0].cycle:
                    found.append((moves[0], held))
                    break
        return found

    def _clear_pairs(
        self, pairs: Sequence[tuple[Move, tuple[Move, Move]]], found: Sequence[Difference]
    ) -> Iterator[PairEffect]:
        for (move, held), *both in zip(pairs, found[::2], found[1::2], strict=True):
            low, high = (Amount.of(each, self._in_percent) for each in both)
            noise = math.hypot(low.reach, high.reach) if self.estimator.has_limits else 0
            if abs(high.estimate - low.estimate) > noise:
                yield PairEffect(move, held, (low, high))

    @cached_property
    def _as_levels(self) -> set[str]:
        sources = (v.source for v in self.model.design.used.values() if isinstance(v, Levelled))
        return {source.name for source in sources if isinstance(source, Column)}

    @cached_property
    def _in_percent(self) -> bool:
        """Whether a written model multiplies the mean, as under a log."""
        if not (self.written and self.model.outcome.transformed):
            return False
        fitted = self.model.fitted(self.estimator.sample)
        middle, step = np.nanmedian(fitted), np.nanstd(fitted) or 1.0
        low, mid, high = self.model.outcome.mean(middle + step * np.array([-1.0, 0.0, 1.0]))
        return bool(abs(low * high / mid**2 - 1) < 1e-9)

    def _varies(self, name: str) -> bool:
        design = self.model.design
        shared = any(len(design.columns_of(k)) > 1 for k in design.terms_with.get(name, ()))
        return shared or (self.model.outcome.transformed and not self._in_percent)


def written_effects(analysis: Analysis, options: EffectOptions | None = None) -> Effects:
    fit = analysis.fit
    source, level = fit.observations.source, fit.request.level
    estimator = WrittenEffects(analysis.model, source, analysis.covariance, level, fit.spec.weights)
    return Effects(estimator, fit.table, fit.formula.named, options, analysis.threads)


def _scenario(contrast: Contrast, found: Difference, rows: int, positive: bool) -> Scenario:
    if not math.isfinite(found.estimate):
        return Scenario(contrast, None, None, rows, found.rows)
    percent = 100 * found.estimate / abs(found.base) if found.base else None
    return Scenario(contrast, Amount.of(found), percent, rows, found.rows, positive)
