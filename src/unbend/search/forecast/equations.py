"""Proposals for a forecast: a simple equation, plus a moving level, seasons and holidays.

The marginal likelihood sets the penalties. It takes the rows as independent, so each doubtful group
of parts, the steady trend and the rows' memory are then put to the forward error.
"""

from collections.abc import Sequence
from dataclasses import replace

from unbend.engine.estimate import Solve
from unbend.engine.parts import Part
from unbend.search.candidate import Candidate, Transforms
from unbend.search.forecast.pairs import forecast_pairs, is_measured
from unbend.search.forecast.priors import rows_alike, tempered
from unbend.search.forecast.seasons import seasons
from unbend.search.forecast.timeline import Timeline
from unbend.search.forecast.trend import recency, shocks
from unbend.search.inputs.numbers import Number
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.prepare import Inputs
from unbend.search.penalties import held
from unbend.search.propose.equations import Proposals
from unbend.search.propose.flexible import strengths_in
from unbend.search.propose.holidays import holidays
from unbend.search.propose.simple import SimpleEquations
from unbend.search.propose.variations import beats, with_stronger_penalty
from unbend.search.sample import Sample
from unbend.search.scorer import Recency, Scorer
from unbend.search.select import select

_OFF = 1e12  # A factor on a penalty that leaves nothing of its part.


def is_forecast(inputs: Inputs, sample: Sample) -> bool:
    """Whether the time is a predictor, and nothing was asked that rules a moving level out."""
    problem = sample.problem
    least = problem.settings.forecast.least_periods
    time = problem.options.folds.time
    enough = any(n.column == time and n.distinct >= least for n in inputs.predictors.numbers)
    return enough and bool(sample.splits.folds) and problem.may_curve and not inputs.forms[0].linked


def propose_forecasts(inputs: Inputs, sample: Sample) -> Proposals:
    """The mean alone is no rival: a forecast's level follows the rows as far as they warrant."""
    timeline = Timeline.of(sample.problem, inputs.training)
    predictors = _with_open_trend(inputs.predictors, timeline)
    simple = SimpleEquations(sample, predictors)
    starts = [simple.deskewed(form) for form in inputs.forms if not form.linked]
    maker = _Forecasts(timeline, starts, predictors.optional)
    simples = []
    forecasts = []
    for start in starts:
        scorer = replace(start.scorer, origins=timeline.rules.tested_origins)
        parts = [*start.parts, *maker.parts]
        simples.append(
            scorer.ridge([part for part in parts if not part.flexible], start.transforms)
        )
        forecasts.append(maker.fit(scorer, parts, start.transforms))
    best = select(forecasts)
    forecasts.remove(best)
    if best.transformed:  # A long tail was deskewed on no evidence.
        plain = dict.fromkeys(best.transforms)
        best = select([maker.fit(best.scorer, best.parts_with(plain), plain), best])
    best = maker.with_best_memory(maker.damped(best))
    constant = simples[0].scorer.fit([], None, {})
    return Proposals(predictors, constant, [*simples, *forecasts, best], [best], timeline)


def _with_open_trend(predictors: Predictors, timeline: Timeline) -> Predictors:
    """The time's line runs on, and its calendar is left to the forecast's own parts."""
    numbers = [
        replace(n, margins=(timeline.rules.margin, n.settings.guards.tail_margin))
        if n.column == timeline.column
        else n
        for n in predictors.numbers
    ]
    optional = [part for part in predictors.optional if part.columns != (timeline.column,)]
    return replace(predictors, numbers=numbers, optional=optional)


class _Forecasts:
    """The parts that every form of the target gets, and their penalties."""

    def __init__(self, timeline: Timeline, starts: list[Candidate], optional: list[Part]) -> None:
        first = starts[0]
        sample = first.sample.block
        rules = timeline.rules
        self._timeline = timeline
        self._time = next(n for n in first.transforms if n.column == timeline.column)
        self._shocks = shocks(timeline, rules.trend_knots[len(sample) <= rules.fine_trend_rows])
        self._seasons = list(seasons(timeline, sample, first.form.y))
        # These vary only from one stretch of time to the next.
        self._waves = [
            part
            for part in self._seasons
            if part.cycles in (("yearday",), ("season",)) and part.role == "season"
        ]
        self._alike = 1.0
        count, waves = rules.curves
        measured = [
            n for n in strengths_in(first) if isinstance(n, Number) and is_measured(n, timeline)
        ]
        curves = [number.curve(waves) for number in measured[:count] if number.distinct > 2]
        pairs = forecast_pairs(timeline, first, self._seasons)
        self.parts = [*self._shocks.values(), *self._seasons, *optional, *curves, *pairs]

        # The last form has the most even errors.
        last = starts[-1]
        residual = self.fit(last.scorer, [*last.parts, *self.parts], last.transforms).residual
        self._alike = rows_alike(timeline, self._time.values, residual)
        self.parts += holidays(self._time, residual)

    def fit(self, scorer: Scorer, parts: Sequence[Part], transforms: Transforms) -> Candidate:
        return scorer.fit(parts, self._by_evidence(scorer, parts), transforms)

    def _by_evidence(self, scorer: Scorer, parts: Sequence[Part]) -> Solve:
        named = dict.fromkeys(self._seasons, "season") | {p: n for n, p in self._shocks.items()}
        slow = [*self._waves, *self._shocks.values()]
        priors = [named.get(part, part.role) for part in parts]
        return tempered(
            scorer, parts, priors, [self._alike if part in slow else 1 for part in parts]
        )

    def damped(self, best: Candidate) -> Candidate:
        """A few periods are weak evidence, whatever their rows, so a change must win well."""
        rules = self._timeline.rules
        line = self._time.line(best.transforms[self._time])
        doubtful = [
            (self._waves, rules.stronger),
            (self._shocks.values(), rules.stronger),
            ([line], _OFF),
            ([self._shocks["slope"]], _OFF),
            ([part for part in best.parts if part.role in ("curve", "product")], rules.stronger),
            ([p for p in best.parts if p.role == "line" and p is not line], rules.stronger**2),
        ]
        for parts, factor in doubtful:
            if parts:
                factors = best.matrix.by_column(
                    [factor if part in parts else 1 for part in best.parts]
                )
                best = with_stronger_penalty(best, factors, rules.stronger_gain * best.scorer.rows)
        return best

    def with_best_memory(self, best: Candidate) -> Candidate:
        """With old rows fading faster, for as long as that pays."""
        rules = self._timeline.rules
        sample = best.sample
        for share in rules.half_lives:
            half_life = share * self._timeline.span
            expression = recency(self._timeline, half_life)
            fading = Recency(expression, half_life, expression.evaluate(sample.block))
            products = best.scorer.products.reweighted(sample.weights * fading.values)
            scorer = replace(best.scorer, products=products, recency=fading)
            rival = scorer.fit(best.parts, held(best.estimate), best.transforms)
            if not beats(rival, best, rules.memory_gain * scorer.rows):
                break
            best = rival
        return best
