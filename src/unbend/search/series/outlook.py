"""What is said of many series, read off the saved model and the backtests."""

from collections.abc import Iterator

import numpy as np

from unbend.engine.losses import PairedLosses
from unbend.findings.forecast import Backtest, Forecast, ForecastCurves, Holiday, Season, Trend
from unbend.findings.series import (
    Example,
    ManySeries,
    SeriesEvidence,
    SeriesRecord,
    SeriesScore,
)
from unbend.model.model import Model
from unbend.model.prediction import predict_block
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.passes.cached import cached_property
from unbend.passes.sample import draw_sample
from unbend.search.series.backtest import Backtests
from unbend.search.series.build import SeriesFit
from unbend.search.series.layout import place_names
from unbend.tables.extend import are_whole, as_cells
from unbend.terms.names import name_number
from unbend.terms.variables import SeriesCurves

_SPELLS = 15  # Errors run together, so only so many stretches of time count as independent.
_MOST_DISTANCES = 16
_MOST_WORST = 10
_NOTABLE = 0.01  # Of a level: a smaller move or season is none.
_PAST = 3  # An example shows so many times as much past as forecast.


class SeriesOutlook:
    def __init__(self, fit: SeriesFit, backtests: Backtests | None) -> None:
        self._fit = fit
        self._tests = backtests
        self._model = model = fit.model
        assert model.horizon
        self._horizon = horizon = model.horizon
        names = fit.timeline.series
        self._running = np.unique(fit.grid.series.codes(_as_block(horizon.series, names)))
        self._running = self._running[self._running < len(fit.grid.series.levels)]
        self._needs = tuple(n for n in model.design.columns if n not in (horizon.column, *names))
        self._trend, *self._seasons = (
            each for each in model.design.variables if isinstance(each, SeriesCurves)
        )

    def facts(self) -> Forecast:
        horizon = self._horizon
        now, later = self._levels.mean(axis=1).tolist()
        return Forecast(
            horizon.column,
            self._fit.timeline.is_date,
            horizon.end,
            horizon.cadence.length,
            horizon.tested,
            self._fit.timeline.series,
            self._needs,
            Trend(now, later, None),
            tuple(self._mean_seasons()),
            tuple(sorted(self._holidays(), key=lambda each: -abs(each.change))),
            _pooled(self._tests) if self._tests else None,
        )

    def series(self) -> ManySeries:
        now, later = self._levels
        moved = np.abs(later - now) > _NOTABLE * np.abs(now)
        shared = self._fit.shared
        return ManySeries(
            len(self._fit.grid.series.levels),
            len(self._running),
            shared.multiplies,
            bool(shared.terms) and shared.finished.estimate.solution.kind != "none",
            int(np.count_nonzero(moved & (later > now))),
            int(np.count_nonzero(moved & (later < now))),
            self._record(self._tests) if self._tests else None,
        )

    def curves(self) -> ForecastCurves:
        by_distance = self._by_distance(self._tests) if self._tests else None
        return ForecastCurves(np.zeros((2, 0)), None, None, by_distance=by_distance)

    def evidence(self) -> SeriesEvidence:
        ratios = self._errors[0] / self._errors[1] if self._tests else np.zeros(0)
        drawable = self._tests or not self._needs
        examples = [self._example(role, code) for code, role in self._roles.items() if drawable]
        examples = [each for each in examples if each.ahead.size]
        return SeriesEvidence(tuple(examples), not self._needs, ratios[self._rated])

    def _table(self, curves: SeriesCurves) -> Floats:
        """(places, running series)"""
        return np.reshape(curves.values, (-1, curves.length))[self._running].T

    @cached_property
    def _level(self) -> Floats:
        return self._fit.levels[self._running]

    @cached_property
    def _levels(self) -> Floats:
        """(2, running series): in the last period, and as far ahead as was tested.

        The last period's is read back along the forecast: the curve's own is a mean of past rows.
        """
        knots = np.array(self._trend.knots) - self._horizon.end
        trend = self._table(self._trend)
        second = trend[np.flatnonzero(knots > 0)[1]]
        later = trend[np.abs(knots - self._horizon.tested).argmin()]
        return self._model.outcome.mean(self._level + np.array([-second, later]))

    def _mean_seasons(self) -> Iterator[Season]:
        grid = self._fit.grid
        for cycle, curves in zip(self._fit.cycles, self._seasons, strict=True):
            seen = np.unique(cycle.phases(grid).places)
            means = self._model.outcome.mean(self._level + self._table(curves)).mean(axis=1)[seen]
            if np.ptp(means) > _NOTABLE * np.abs(self._levels[0]).mean():
                names = place_names(cycle, self._fit.timeline.is_date)
                yield Season(cycle.name, tuple(names[k] for k in seen), tuple(means.tolist()))

    def _holidays(self) -> Iterator[Holiday]:
        """At the mean level, with whatever other holidays fall on the same days."""
        finished = self._fit.shared.finished
        rules = [k for k, part in enumerate(finished.parts) if part.role == "holiday"]
        if not rules:
            return
        design, places = finished.model.design.only(rules)
        times = self._fit.grid.times
        met = design.matrix(Block({self._horizon.column: times}, np.arange(len(times))))
        added = met @ finished.model.slopes[places]
        mean = self._model.outcome.mean
        for k, days in zip(rules, met.T != 0, strict=True):
            if days.any():
                change = mean(self._level + added[days].mean()) - mean(self._level)
                yield Holiday(finished.parts[k].name, float(change.mean()))

    @cached_property
    def _errors(self) -> Floats:
        """(2, series): the RMSE of the forecast and of the rival; NaN if never tested."""
        assert self._tests
        squares = (np.array([self._tests.predicted, self._tests.naive]) - self._tests.actual) ** 2
        return np.sqrt(np.nansum(squares, axis=1) / np.isfinite(squares).sum(axis=1))

    @cached_property
    def _rated(self) -> Ints:
        """The series on which the rival erred, from the worst beside it to the best."""
        if self._tests is None:
            return np.zeros(0, dtype=int)
        own, naive = self._errors
        rated = np.flatnonzero(naive > 0)
        return rated[np.argsort(-own[rated] / naive[rated], kind="stable")]

    def _record(self, tests: Backtests) -> SeriesRecord:
        own, naive = self._errors
        rated = self._rated
        sizes = np.nansum(tests.actual, axis=0) / np.isfinite(tests.actual).sum(axis=0)
        amounts = not (self._fit.grid.values < 0).any() and (sizes > 0).any()
        worst = rated[:_MOST_WORST]
        # Where both are all but exact, as on a series of zeros, neither wins.
        slack = 1e-4 * np.nanmedian(naive) + 1e-4 * np.abs(sizes)
        return SeriesRecord(
            int(np.isfinite(own).sum()),
            int(np.count_nonzero(own < naive - slack)),
            int(np.count_nonzero(own > naive + slack)),
            float(np.median(own[rated] / naive[rated])) if len(rated) else None,
            float(np.median((own / sizes)[sizes > 0])) if amounts else None,
            tuple(map(SeriesScore, map(self._name, worst), *self._errors[:, worst].tolist())),
        )

    def _by_distance(self, tests: Backtests) -> Floats:
        ahead = self._fit.ahead
        width = -(-ahead // _MOST_DISTANCES)
        width = 7 * -(-width // 7) if tests.cycle == "week" and width > 1 else width
        groups = np.arange(len(tests.actual)) % ahead // width
        squares = (np.array([tests.predicted, tests.naive]) - tests.actual) ** 2
        sums = [np.bincount(groups, np.nansum(each, axis=1)) for each in squares]
        rows = np.bincount(groups, np.isfinite(tests.actual).sum(axis=1))
        steps = np.minimum(np.arange(1, len(rows) + 1) * width, ahead)
        return np.vstack([steps / ahead * self._horizon.tested, np.sqrt(sums / rows)])[:, rows > 0]

    @cached_property
    def _roles(self) -> dict[int, str]:
        """The series that are drawn, by code."""
        roles = {int(self._running[np.abs(self._levels[0]).argmax()]): "largest"}
        if len(rated := self._rated[np.isin(self._rated, self._running)]):
            roles.setdefault(int(rated[len(rated) // 2]), "typical")
            roles.setdefault(int(rated[0]), "worst")
        return roles

    @cached_property
    def _named_rows(self) -> Block:
        """Every row of the series that are named or drawn."""
        series = self._fit.grid.series
        named = [*self._roles, *self._rated[:_MOST_WORST]]
        source = self._fit.training.source
        source = source.where(lambda block: np.isin(series.codes(block), named), series.columns)
        return draw_sample(source, source.rows, self._fit.problem.names)

    def _rows(self, code: int) -> Block:
        return self._named_rows.where(self._fit.grid.series.codes(self._named_rows) == code)

    def _name(self, code: int) -> str:
        cells = self._rows(code).select(self._fit.timeline.series).columns
        return " / ".join(self._cell(name, x) for name, x in cells.items())

    def _cell(self, name: str, cells: Floats | Labels) -> str:
        """A number means little without its column's name."""
        if isinstance(cells, Labels):
            return cells.levels[cells.codes[0]]
        if self._fit.problem.readings[name].kind == "date":
            return f"{name} {as_cells(cells[:1], True, are_whole(cells[:1])).item()}"
        return f"{name} {name_number(cells.item(0))}"

    def _example(self, role: str, code: int) -> Example:
        grid = self._fit.grid
        horizon = self._horizon
        ahead = self._fit.ahead
        shown = slice(-_PAST * max(ahead, 8), None)
        past = np.array([grid.times[shown], grid.values[shown, code]])
        model: Model = self._model
        if self._needs:
            assert self._tests
            model = self._tests.last_model
            rows = self._rows(code)
            times = rows.numbers(horizon.column)
            rows = rows.take(np.argsort(times)[np.sort(times) >= grid.times[-ahead]])
        else:
            times = horizon.cadence.after(horizon.end, ahead)
            own = self._rows(code).take(np.zeros(ahead, dtype=int))
            rows = Block({**own.columns, horizon.column: times}, np.arange(ahead))
        found = predict_block(model, rows)
        lines = [rows.numbers(horizon.column), *map(found.get, ("prediction", "lower", "upper"))]
        return Example(role, self._name(code), past[:, np.isfinite(past[1])], np.array(lines))


def _as_block(columns: dict[str, tuple[str | float, ...]], names: tuple[str, ...]) -> Block:
    def cells(values: tuple[str | float, ...]) -> Floats | Labels:
        if values and isinstance(values[0], str):
            return Labels(np.arange(len(values)), tuple(map(str, values)))
        return np.array(values, dtype=float)

    return Block({n: cells(columns[n]) for n in names}, np.arange(len(columns[names[0]])))


def _pooled(tests: Backtests) -> Backtest | None:
    """Over all rows, so that the largest series count most."""
    periods, series = np.nonzero(np.isfinite(tests.actual))
    if not len(periods):
        return None
    errors = (np.array([tests.predicted, tests.naive]) - tests.actual)[:, periods, series].T
    unit = float(np.abs(errors).max()) or 1
    spells = (periods * _SPELLS // len(tests.actual)).astype(np.uint64)
    losses = PairedLosses.of((errors / unit) ** 2, None, spells)
    return Backtest(tests.cycle, float(losses.rmse[1] * unit), losses.ratio(0, 1))
