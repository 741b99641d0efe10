"""A forecast's trend, seasons and record, read off the saved model and the outer folds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from unbend.engine.losses import PairedLosses
from unbend.findings.forecast import (
    Backtest,
    Cycle,
    Forecast,
    ForecastCurves,
    Holiday,
    Season,
    Trend,
)
from unbend.passes.blocks import Block, Floats, Ints, concatenate
from unbend.passes.hashing import row_keys
from unbend.search.assess import Assessment
from unbend.search.finish import Finished
from unbend.search.forecast.intervals import ending_with
from unbend.search.forecast.naive import Naive
from unbend.search.forecast.seasons import phase
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.categories import calendar, cycle, date_part
from unbend.search.inputs.training import Training
from unbend.terms.design import Factor

_CALENDAR_DAYS = 10_227  # In 28 years every date falls on every weekday.
_CYCLES: dict[str, Cycle] = {"month": "year", "weekday": "week"}
_POINTS = 400
_TREND_POINTS = 120
_SPELLS = 15  # Errors run together, so only so many stretches of time count as independent.
_NOTABLE = 0.2  # Of a usual miss: a season that moves the fitted value less is not named.


class Outlook:
    def __init__(self, given: Training, finished: Finished, assessment: Assessment | None) -> None:
        selected = finished.selected
        self._selected = selected
        self._given = given
        self._assessment = assessment
        finished = replace(finished, model=ending_with(finished.model, given))
        self._model = finished.model
        self._parts = finished.parts
        sample = selected.training.sample
        assert self._model.horizon is not None
        self._horizon = self._model.horizon
        self._column = self._model.horizon.column
        self._timeline = selected.timeline or Timeline.of(selected.problem, selected.training)
        # Rows of the last year or so stand for the other columns, and for the seasons.
        times = sample.numbers(self._column)
        timeline = self._timeline
        reach = 365 if timeline.is_date and timeline.span > 365 else timeline.span
        self._rows = sample.where(times > timeline.end - reach)

    @cached_property
    def facts(self) -> Forecast:
        horizon = self._horizon
        timeline = self._timeline
        shaped = bool(self._selected.timeline)
        own = {self._column, *timeline.series}
        return Forecast(
            self._column,
            timeline.is_date,
            horizon.end,
            horizon.cadence.length,
            horizon.tested,
            timeline.series,
            tuple(name for name in self._model.design.columns if name not in own),
            self._trend() if shaped else None,
            tuple(self._seasons()) if shaped else (),
            tuple(sorted(self._holidays(), key=lambda each: -abs(each.change))) if shaped else (),
            self._backtest(self._assessment) if self._assessment else None,
        )

    @cached_property
    def curves(self) -> ForecastCurves:
        sample = self._selected.training.sample
        timeline = self._timeline
        trend = None
        tested = None
        if self._selected.timeline:
            times = np.linspace(timeline.end - timeline.span, timeline.end, _TREND_POINTS)
            times = np.append(times, np.linspace(0, self._horizon.tested, 12)[1:] + timeline.end)
            trend = np.array([times, [self._level(time) for time in times]])
        if found := self._assessment:
            times = concatenate(found.tests).numbers(self._column)
            tested = _by_period(times, found.actual, found.predicted, *found.bounds)
        history = _by_period(sample.numbers(self._column), self._model.target.evaluate(sample))
        return ForecastCurves(history, trend, tested)

    @cached_property
    def _trend_slopes(self) -> Floats:
        slopes = np.zeros(self._model.design.width)
        for part, span in zip(self._parts, self._model.design.spans, strict=False):
            if part.role == "trend" or (part.role == "line" and part.columns == (self._column,)):
                slopes[span] = self._model.slopes[span]
        return slopes

    def _at(self, rows: Block, time: float) -> Block:
        return Block({**rows.columns, self._column: np.full(len(rows), time)}, rows.positions)

    def _trend_of(self, block: Block) -> Floats:
        design = self._model.design
        used = {
            i
            for term, span in zip(design.terms, design.spans, strict=True)
            if self._trend_slopes[span].any()
            for i in term.variables
        }
        evaluated = {i: design.variables[i].evaluate(block) for i in used}
        return sum(design.contributions(evaluated, self._trend_slopes), np.zeros(len(block)))

    def _untrended(self, block: Block) -> Floats:
        return self._model.fitted(block) - self._trend_of(block)

    @cached_property
    def _rest(self) -> Floats:
        return self._untrended(self._rows)

    @cached_property
    def _last(self) -> Floats:
        return self._trend_of(self._at(self._rows, self._horizon.end))

    def _mean(self, fitted: Floats) -> float:
        return float(np.nanmean(self._model.outcome.mean(fitted)))

    def _level(self, time: float) -> float:
        return self._mean(self._rest + self._trend_of(self._at(self._rows, time)))

    def _trend(self) -> Trend:
        horizon = self._horizon
        scorer = self._selected.smooth.scorer
        year = 365.25 if self._timeline.is_date else np.inf
        distance = year if horizon.cadence.length <= year <= horizon.tested else horizon.tested
        half_life = scorer.recency.half_life if scorer.recency else None
        return Trend(
            self._level(horizon.end), self._level(horizon.end + distance), distance, half_life
        )

    def _seasons(self) -> Iterator[Season]:
        """Each place keeps its own rows: moved, a day off could land where none has been."""
        chosen = self._selected.chosen
        rows = self._rows
        noise = np.nanmedian(np.abs(chosen.scorer.response - chosen.held_out))
        fitted = self._rest + self._last
        means = self._model.outcome.mean(fitted)
        # In a panel, the series' own levels are no noise against which to judge a season.
        series = np.unique(row_keys(rows, self._timeline.series), return_inverse=True)[1]
        cycles = list(self._cycles())
        sizes = list[float]()
        left = fitted - _means(series, fitted)[series]
        for _, factor in cycles[::-1]:
            own = _means(codes := factor.codes(rows), left)
            left = left - own[codes]
            sizes.insert(0, own.var())
        for (name, factor), size in zip(cycles, sizes, strict=True):
            if size - left.var() * factor.width / len(rows) > (_NOTABLE * noise) ** 2:
                hours = ":00" if date_part(factor) == "hour" else ""
                places = tuple(level + hours for level in factor.levels)
                yield Season(name, places, tuple(_means(factor.codes(rows), means).tolist()))

    def _cycles(self) -> Iterator[tuple[Cycle, Factor]]:
        timeline = self._timeline
        step = self._timeline.cadence.length
        naive = self._naive
        if timeline.is_date:
            for factor in calendar(
                self._column, self._rows, timeline.span, timeline.settings.columns
            ):
                name = date_part(factor)
                if name == "month" or step <= (1 if name == "weekday" else 0.5):
                    yield _CYCLES.get(name, "day"), factor
        elif any(part.cycles == ("season",) for part in self._parts):
            place = phase(timeline, naive.period)
            yield from (
                (naive.cycle, f) for f in cycle("", place, self._rows, "period {:.0f}".format)
            )

    def _holidays(self) -> Iterator[Holiday]:
        """A day may meet two rules. It gets both, and is named for the larger."""
        spans = zip(self._parts, self._model.design.spans, strict=False)
        slopes = self._model.slopes
        rules = [(p, slopes[span.start]) for p, span in spans if p.role == "holiday"]
        days = np.floor(self._horizon.end) + np.arange(_CALENDAR_DAYS if rules else 0)
        block = Block({self._column: days}, np.arange(len(days)))
        usual = self._rest + self._last
        met = [
            (rule.name, slope, rule.variables[0].evaluate(block)[0] > 0) for rule, slope in rules
        ]
        added = np.sum([slope * on for _, slope, on in met], axis=0)
        named = np.zeros(len(days), dtype=bool)
        for name, _, on in sorted(met, key=lambda each: -abs(each[1])):
            if named[on].mean() < 0.5:
                change = self._mean(usual + added[on].mean()) - self._mean(usual)
                yield Holiday(name, change)
                named |= on

    @cached_property
    def _naive(self) -> Naive:
        return Naive.of(self._timeline, self._model.target, self._selected.training.sample)

    def _backtest(self, found: Assessment) -> Backtest:
        """On the sample's tested rows, less any that were set aside."""
        column = self._column
        given = self._given
        outliers = self._selected.outliers
        times = given.sample.numbers(column)
        guesses = []
        distance = 0.0
        source = (
            given.source.where(outliers.inliers, self._selected.problem.names)
            if outliers
            else given.source
        )
        times = times[outliers.inliers(given.sample)] if outliers else times
        for test in found.tests:
            if len(own := test.numbers(column)):
                end = float(times[times < own.min()].max())
                past = source.where(lambda block, end=end: block.numbers(column) <= end, [column])  # type: ignore[misc]
                guesses.append(self._naive.predict(past, end, test))
                distance = max(distance, float(own.max() - end))
        rows = concatenate(found.tests)
        kept = outliers.inliers(rows) if outliers else np.ones(len(rows), dtype=bool)
        errors = found.actual[:, None] - np.column_stack([found.predicted, np.concatenate(guesses)])
        periods = np.unique(rows.numbers(column)[kept], return_inverse=True)[1]
        spells = (periods * _SPELLS // (periods.max() + 1)).astype(np.uint64)
        weights = self._selected.problem.weights_of(rows.where(kept))
        unit = self._selected.chosen.scorer.sample.scale
        losses = PairedLosses.of((errors[kept] / unit) ** 2, weights, spells)
        return Backtest(
            distance, self._naive.cycle, float(losses.rmse[1] * unit), losses.ratio(0, 1)
        )


def _means(groups: Ints, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)


def _by_period(times: Floats, *values: Floats) -> Floats:
    """Means for each time; or, of too many, for each day, week or longer stretch."""
    groups = np.unique(times, return_inverse=True)[1]
    if groups.max() >= _POINTS:
        width = float(np.ptp(times)) / _POINTS
        width = 1 if 0.05 < width < 1 else 7 * np.ceil(width / 7) if width >= 1 else width
        groups = np.unique(times // width, return_inverse=True)[1]
    return np.array([_means(groups, each) for each in (times, *values)])
