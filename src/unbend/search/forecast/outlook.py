"""A forecast's trend, seasons and record, read off the saved model and the outer folds."""

from collections.abc import Iterator, Sequence

import numpy as np

from unbend.effects.stretches import Stretches
from unbend.findings.forecast import (
    Cycle,
    Forecast,
    ForecastCurves,
    Future,
    Holiday,
    Season,
    Trend,
)
from unbend.model.horizon import Horizon
from unbend.model.model import fitted_values
from unbend.passes.blocks import Block, Floats, Ints, concatenate
from unbend.passes.hashing import row_keys
from unbend.search.assess import Assessment
from unbend.search.finish import Finished
from unbend.search.forecast.backtest import ForwardErrors
from unbend.search.forecast.future import future_of
from unbend.search.forecast.naive import Naive
from unbend.search.forecast.seasons import phase
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.categories import calendar, cycle, date_part
from unbend.terms.design import Factor

_CYCLES: dict[str, Cycle] = {"month": "year", "weekday": "week"}
_POINTS = 400
_TREND_POINTS = 130
_NOTABLE = 0.2  # Of a usual miss: a season that moves the fitted value less is not named.
_CANCELLED = 0.2  # Of a holiday's coefficient: if less is left of it, its days are ordinary.


class Outlook:
    def __init__(self, finished: Finished, horizon: Horizon, assessment: Assessment | None) -> None:
        self._selected = selected = finished.selected
        self._assessment = assessment
        self._model = model = finished.model.replace(horizon=horizon)
        self._parts = finished.parts
        self._horizon = horizon
        self._column = column = horizon.column
        self._sample = sample = selected.training.sample
        self._timeline = timeline = selected.timeline or Timeline.of(
            selected.problem, selected.training
        )
        self._naive = Naive.of(timeline, model.target, sample)
        self._errors = (
            ForwardErrors(selected, assessment, self._naive, horizon) if assessment else None
        )
        self._trend_terms = [
            k
            for k, part in enumerate(finished.parts)
            if part.role == "trend" or (part.role == "line" and part.columns == (column,))
        ]
        # Rows of the last year or so stand for the other columns, and for the seasons.
        reach = min(timeline.span, 365) if timeline.is_date else timeline.span
        self._rows = sample.where(sample.numbers(column) > timeline.end - reach)
        self._untrended = model.fitted(self._rows) - self._added(self._trend_terms, self._rows)
        self._now = self._with_trend_at(horizon.end)

    def facts(self) -> Forecast:
        horizon = self._horizon
        timeline = self._timeline
        shaped = self._selected.timeline
        return Forecast(
            self._column,
            timeline.is_date,
            horizon.end,
            horizon.cadence.length,
            horizon.tested,
            timeline.series,
            self._needs,
            self._trend() if shaped else None,
            tuple(self._seasons()) if shaped else (),
            tuple(sorted(self._holidays(), key=lambda each: -abs(each.change))),
            self._errors.overall() if self._errors else None,
        )

    def curves(self) -> ForecastCurves:
        trend = tested = None
        if timeline := self._selected.timeline:
            times = np.linspace(-timeline.span, self._horizon.tested, _TREND_POINTS) + timeline.end
            trend = np.array([times, [self._mean(self._with_trend_at(time)) for time in times]])
        if found := self._assessment:
            times = concatenate(found.tests).numbers(self._column)
            tested = self._by_period(times, found.actual, found.predicted, *found.bounds)
        history = self._by_period(self._sample.numbers(self._column), self._selected.chosen.form.y)
        by_distance = self._errors.by_distance() if self._errors else None
        return ForecastCurves(history, trend, tested, self._future(), by_distance)

    @property
    def _needs(self) -> tuple[str, ...]:
        own = {self._column, *self._timeline.series}
        return tuple(name for name in self._model.design.columns if name not in own)

    def _future(self) -> Future | None:
        timeline = self._timeline
        if self._needs or timeline.series:
            return None
        source = self._selected.training.source
        return future_of(self._model, self._horizon, source, timeline.is_date, self._naive.period)

    def _by_period(self, times: Floats, *values: Floats) -> Floats:
        """Means for each time; or, of too many, for each day, week or longer stretch."""
        timeline = self._timeline
        period = timeline.cadence.length
        span = min(float(np.ptp(times)), timeline.span)
        stretches = Stretches.over(span, period, _POINTS, timeline.is_date, self._naive.period)
        groups = np.unique(stretches.of(times - times.max()), return_inverse=True)[1]
        means = np.array([_means(groups, each) for each in (times, *values)])
        return means[:, 1:] if stretches.averaged else means  # The first may be cut short.

    def _added(self, terms: Sequence[int], rows: Block) -> Floats:
        """What these terms add to the fitted values."""
        design, places = self._model.design.only(terms)
        return fitted_values(design, 0, self._model.slopes[places], rows)

    def _trend_at(self, time: float, rows: Block) -> Floats:
        moved = Block({**rows.columns, self._column: np.full(len(rows), time)}, rows.positions)
        return self._added(self._trend_terms, moved)

    def _with_trend_at(self, time: float) -> Floats:
        """The recent rows' fitted values."""
        return self._untrended + self._trend_at(time, self._rows)

    def _mean(self, fitted: Floats) -> float:
        return float(np.nanmean(self._model.outcome.mean(fitted)))

    def _trend(self) -> Trend:
        horizon = self._horizon
        recency = self._selected.smooth.scorer.recency
        later = self._mean(self._with_trend_at(horizon.end + horizon.tested))
        return Trend(self._mean(self._now), later, recency.half_life if recency else None)

    def _seasons(self) -> Iterator[Season]:
        """Each place keeps its own rows: moved, a day off could land where none has been."""
        chosen = self._selected.chosen
        rows = self._rows
        noise = np.nanmedian(np.abs(chosen.scorer.response - chosen.held_out))
        cycles = list(self._cycles())
        now = self._now - self._drift(dict(cycles).get("year"))
        means = self._model.outcome.mean(now)
        # In a panel, the series' own levels are no noise against which to judge a season.
        series = np.unique(row_keys(rows, self._timeline.series), return_inverse=True)[1]
        sizes = list[float]()
        left = now - _means(series, now)[series]
        for _, factor in cycles[::-1]:
            own = _means(codes := factor.codes(rows), left)
            left = left - own[codes]
            sizes.insert(0, own.var())
        for (name, factor), size in zip(cycles, sizes, strict=True):
            if size - left.var() * factor.width / len(rows) > (_NOTABLE * noise) ** 2:
                hours = ":00" if date_part(factor) == "hour" else ""
                places = tuple(level + hours for level in factor.levels)
                yield Season(name, places, tuple(_means(factor.codes(rows), means).tolist()))

    def _drift(self, months: Factor | None) -> Floats | float:
        """What the other columns added in each month of the last year, beyond what they add there
        year after year. A fall that happened once is no season.
        """
        others = [k for k, part in enumerate(self._parts) if {*part.columns} & {*self._needs}]
        if months is None or not others or self._timeline.span < 2 * 365:
            return 0.0
        added = self._added(others, self._sample)
        times = self._sample.numbers(self._column)
        codes = months.codes(self._sample)
        known = np.isfinite(added + times) & (codes >= 0)
        added, times, codes = added[known], times[known], codes[known]
        within = times - _means(codes, times)[codes]
        usual = _means(codes, added - times * (within @ added) / (within @ within))
        codes = months.codes(self._rows)
        drift = (_means(codes, self._added(others, self._rows)) - usual)[codes]
        return drift - drift.mean()

    def _cycles(self) -> Iterator[tuple[Cycle, Factor]]:
        timeline = self._timeline
        rules = timeline.settings.columns
        if timeline.is_date:
            for factor in calendar(self._column, self._rows, timeline.span, rules):
                name = date_part(factor)
                if name == "month" or timeline.cadence.length <= (1 if name == "weekday" else 0.5):
                    yield _CYCLES.get(name, "day"), factor
        elif any(part.cycles == ("season",) for part in self._parts):
            place = phase(timeline, self._naive.period)
            for factor in cycle("", place, self._rows, "period {:.0f}".format):
                yield self._naive.cycle, factor

    def _holidays(self) -> Iterator[Holiday]:
        """Each rule's own days, against the same days if they were ordinary.

        Where effects multiply, what a rule adds depends on the season in which it falls.
        """
        rules = [k for k, part in enumerate(self._parts) if part.role == "holiday"]
        if not rules:
            return
        design, places = self._model.design.only(rules)
        met = design.matrix(self._sample) != 0
        special = met.any(axis=1)
        rows = self._sample.where(special)
        fitted = self._model.fitted(rows)
        if self._selected.timeline:  # Every year counts, each at the last level.
            fitted += self._trend_at(self._horizon.end, rows) - self._added(self._trend_terms, rows)
        # The day of the month can stand in for a rule, as the 1st does for New Year.
        monthly = [k for k, part in enumerate(self._parts) if part.cycles == ("monthday",)]
        by_monthday = self._added(monthly, self._sample)
        added = self._added(rules, rows) + (by_monthday - by_monthday.mean())[special]
        for k, slope, own in zip(rules, self._model.slopes[places], met[special].T, strict=True):
            if own.any() and abs(added[own].mean()) > _CANCELLED * abs(slope):
                change = self._mean(fitted[own]) - self._mean(fitted[own] - added[own])
                yield Holiday(self._parts[k].name, change)


def _means(groups: Ints, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)
