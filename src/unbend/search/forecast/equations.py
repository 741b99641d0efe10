"""The candidates of a forecast: a simple equation, plus a moving level, seasons and holidays.

The marginal likelihood sets the penalties. It takes the rows as independent, so each doubtful group
of parts, the steady trend and the rows' memory are then put to the forward error.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from unbend.passes.blocks import Floats
from unbend.search.candidates.flexible import strengths_in
from unbend.search.candidates.pairs import pair, side_width
from unbend.search.candidates.penalties import by_evidence
from unbend.search.forecast.forward import ForwardScorer, Origins
from unbend.search.forecast.priors import rows_alike, tempered
from unbend.search.forecast.seasons import seasons, weekend
from unbend.search.forecast.timeline import Timeline
from unbend.search.forecast.trend import recency, shocks, steady
from unbend.search.inputs.categories import cycle
from unbend.search.inputs.holidays import holidays
from unbend.search.inputs.numbers import Number
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.scorer import Scorer, SearchRows, Solver
from unbend.search.select import select
from unbend.solvers.evidence import ridge
from unbend.solvers.least_squares import solve
from unbend.terms.design import Basis, Factor, Variable
from unbend.terms.expressions import Column, DatePart
from unbend.terms.names import quote

_OFF = 1e12  # A factor on a penalty that leaves nothing of its part.
_CURVE_WAVES = 6


def is_forecast(problem: Problem, predictors: Predictors, rows: SearchRows) -> bool:
    """Whether the time is a predictor, and nothing was asked that rules a moving level out."""
    options, time = problem.options, problem.options.folds.time
    number = next((each for each in predictors.numbers if each.column == time), None)
    asked = options.penalty.given or options.shape in ("linear", "simple")
    linked = problem.event or options.family not in (None, "gaussian") or options.link
    return bool(
        number
        and number.distinct >= problem.settings.least_periods
        and rows.holdout.splits
        and not (asked or linked)
    )


def with_open_trend(predictors: Predictors, time: str | None) -> Predictors:
    """The time's line runs on, and its calendar is left to the forecast's own parts."""
    numbers = [
        replace(
            n,
            settings=replace(n.settings, line_margin=n.settings.trend_margin),
            leading=True,
            _lines={},
        )
        if n.column == time
        else n
        for n in predictors.numbers
    ]
    optional = [part for part in predictors.optional if part.columns != (time,)]
    return replace(predictors, numbers=numbers, optional=optional)


class Forecasts:
    def __init__(
        self, problem: Problem, predictors: Predictors, timeline: Timeline, starts: list[Candidate]
    ) -> None:
        """`starts` are simple equations, one for each form, which share one Gram cache."""
        self._timeline, self._settings, first = timeline, problem.settings, starts[0]
        self._rows, self._gram = first.scorer.rows, first.scorer.gram
        self._time = next(n for n in first.bends if n.column == timeline.column)
        self._weighings: dict[float, ForwardScorer] = {}
        few = len(self._rows.sample) <= self._settings.fine_trend_rows
        self._shocks = shocks(timeline, self._settings.trend_knots[few], self._settings)
        self._seasons = list(seasons(timeline, self._rows.sample, first.form.y, self._settings))
        self._gaps, self._starts = predictors.optional, starts
        self._alike = 1.0

    def offered(self) -> list[Candidate]:
        """The constant, then each form's simple equation and its forecast; the last is tuned."""
        first = self._starts[0]
        more = [*self._shocks.values(), *self._seasons, *self._gaps, *self._bends(first)]
        more += self._pairs(first)
        evenest = self._starts[-1]
        parts = [*evenest.parts, *more]
        solution = self._by_evidence(parts)(evenest.scorer.moments(parts))
        left = evenest.scorer.centred[0] - self._gram.combine(
            self._gram.places(parts), solution.slopes
        )
        residual = left[: len(first.fitted)] / self._gram.root_weights
        self._alike = rows_alike(self._timeline, self._time.values, residual, self._settings)
        more += holidays(self._time, residual, self._settings)
        self._gram.spans([*more, *(number.line(None) for number in first.transformed)])
        simples, forecasts = [], []
        for start in self._starts:
            scorer, parts = self._scorer(start.scorer), [*start.parts, *more]
            plain = [part for part in parts if not part.flexible]
            simples.append(scorer.candidate(plain, by_evidence(scorer, plain), start.bends))
            forecasts.append(scorer.candidate(parts, self._by_evidence(parts), start.bends))
        best = select(forecasts, self._settings)
        others = [each for each in forecasts if each is not best]
        if best.transformed:  # A long tail was evened out on no evidence.
            lines = {n.line(bend): n.line(None) for n, bend in best.bends.items()}
            parts = [lines.get(part, part) for part in best.parts]
            straight = best.scorer.candidate(
                parts, self._by_evidence(parts), dict.fromkeys(best.bends)
            )
            best = select([straight, best], self._settings)
        constant = self._scorer(first.scorer).candidate([], solve, {})
        return [constant, *simples, *others, self._tuned(best)]

    def _bends(self, simple: Candidate) -> Iterator[Part]:
        numbers = [n for n in strengths_in(simple) if isinstance(n, Number) and self._measures(n)]
        for number in numbers[: self._settings.forecast_curves]:
            if number.distinct > 2:
                yield number.curve(_CURVE_WAVES)

    def _measures(self, number: Number) -> bool:
        return number is not self._time and number.column not in self._timeline.series

    def _pairs(self, simple: Candidate) -> Iterator[Part]:
        """Each series' own level and season, then the calendar and the other columns in pairs."""
        settings, timeline, sample = self._settings, self._timeline, self._rows.sample
        cycles = [p.variables[0] for p in self._seasons if isinstance(p.variables[0], Factor)]
        cycles = [each for each in cycles if not each.label.startswith("monthday")]
        series: list[Variable] = []
        others: list[Variable] = []
        for each in strengths_in(simple):
            if not isinstance(each, Number):
                (series if each.columns[0] in timeline.series else others).append(each)
            elif self._measures(each):
                others.append(each.factor(simple.bends[each]))
            elif each is not self._time and each.distinct <= settings.most_levels:
                series += (numbered := list(cycle(quote(each.column), Column(each.column), sample)))
                yield from (Part("season", (f,), (0,), np.ones(f.width)) for f in numbered)
        room = min(settings.forecast_pair_columns, settings.forecast_pair_cells // len(sample))
        wanted: list[Part] = []
        if series:
            count = np.clip(room // 2 // sum(map(side_width, series)), 1, settings.series_knots)
            level = shocks(timeline, int(count), settings, closer=False)["level"]
            assert level.spread is not None
            wanted += [pair("trend", steady(timeline), each) for each in series]
            for each in series:
                spread = np.tile(level.spread, side_width(each))
                wanted.append(replace(pair("trend", level.variables[0], each), spread=spread))
            wanted += [pair("season", a, b) for a, b in combinations(series, 2)]
            wanted += [pair("season", each, own) for own in cycles for each in series]
        others = others[: settings.forecast_paired]
        clocks = [
            c
            for c in cycles
            if isinstance(c.source, DatePart) and c.source.part in ("hour", "clock")
        ]
        if clocks and len(cycles) > 1:
            wanted.append(pair("season", clocks[0], weekend(timeline)))
        two = {n.column for n in simple.bends if n.distinct == 2}
        switches = [
            v for v in others if v.columns[0] in two or (isinstance(v, Factor) and v.width == 2)
        ]
        wanted += [pair("season", clock, each) for clock in clocks for each in switches]
        wanted += [
            pair("product", a, b) for a, b in combinations([*others, *series], 2) if a in others
        ]
        wanted += [
            pair("product", c, v)
            for v in others
            for c in cycles
            if c not in clocks and v not in switches
        ]
        for part in wanted:
            assert part.spread is not None
            if len(part.spread) <= room:
                room -= len(part.spread)
                yield part

    def _by_evidence(self, parts: Sequence[Part]) -> Solver:
        named = dict.fromkeys(self._seasons, "season") | {p: n for n, p in self._shocks.items()}
        kinds = [named.get(part, part.kind) for part in parts]
        slow = [self._is_slow(part) for part in parts]
        return tempered(
            self._gram, parts, kinds, np.array(slow) * (self._alike - 1) + 1, self._settings
        )

    def _is_slow(self, part: Part) -> bool:
        """Whether it varies only from one stretch of time to the next."""
        wavy = isinstance(basis := part.variables[0], Basis) and basis.label.startswith("season(")
        return wavy or part in self._shocks.values()

    def _scorer(self, like: Scorer, half_life: float = np.inf) -> ForwardScorer:
        if half_life not in self._weighings:
            self._weighings[half_life] = self._weighing(like, half_life)
        return replace(self._weighings[half_life], form=like.form, response=like.response)

    def _weighing(self, like: Scorer, half_life: float) -> ForwardScorer:
        rows, gram, splits = self._rows, self._gram, self._rows.holdout.splits
        if half_life == np.inf:
            origins = Origins(gram, splits, np.ones(len(splits)))
            return ForwardScorer(rows, like.form, gram, like.response, origins=origins)
        expression = recency(self._timeline, half_life)
        decay = expression.evaluate(rows.sample)
        unit = float(np.average(decay, weights=rows.weights))
        weights = rows.weights * decay / unit
        shrinker = gram.shrinker and gram.shrinker.reweighted(weights)
        gram = GramCache(rows.sample, weights, shrinker)
        origins = Origins(gram, splits, np.array([1 / decay[tested].min() for tested, _ in splits]))
        return ForwardScorer(
            rows,
            like.form,
            gram,
            like.response,
            unit,
            origins=origins,
            half_life=half_life,
            recency=expression,
        )

    def _tuned(self, best: Candidate) -> Candidate:
        settings, line = self._settings, self._time.line(best.bends[self._time])
        firmer, trend = settings.forecast_firmer, self._shocks.values()
        doubts: list[tuple[Callable[[Part], bool], float]] = [
            (lambda part: self._is_slow(part) and part not in trend, firmer),
            (lambda part: part in trend, firmer),
            (lambda part: part is line, _OFF),
            (lambda part: part is self._shocks["slope"], _OFF),
            (lambda part: part.kind in ("curve", "product"), firmer),
            (lambda part: part.kind == "line" and part is not line, firmer**2),
        ]
        for doubted, factor in doubts:
            marks = [doubted(part) for part in best.parts]
            factors = np.where(marks, factor, 1)[self._gram.owners(best.parts)]
            while any(marks):  # It ends, since a part that is gone has nothing more to give.
                rival = _held(best, best.scorer, factors)
                if (best := self._better(best, rival, settings.forecast_margin)) is not rival:
                    break
        for share in settings.half_lives:
            scorer = self._scorer(best.scorer, share * self._timeline.span)
            rival = _held(best, scorer, best.scorer.unit_weight / scorer.unit_weight)
            if (best := self._better(best, rival, settings.memory_margin)) is not rival:
                break
        return best

    def _better(self, best: Candidate, rival: Candidate, margin: float) -> Candidate:
        """A few periods are weak evidence, whatever their rows, so a change must win well."""
        charged = replace(rival, picked=margin * rival.scorer.gram.weight)
        return best if select([best, charged], self._settings) is best else rival


def _held(candidate: Candidate, scorer: Scorer, factors: Floats | float) -> Candidate:
    assert candidate.solution.penalties is not None
    variances = 1 / (candidate.solution.penalties * factors)
    return scorer.candidate(
        candidate.parts, lambda moments: ridge(moments, variances), candidate.bends
    )
