"""The whole forecast again from earlier origins, beside repeating the same period last time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.findings.forecast import Cycle
from unbend.findings.summary import Scheme
from unbend.model.model import Model
from unbend.passes.blocks import Floats, Ints
from unbend.passes.folds import Folds, Forward
from unbend.search.assess import Assessment, OuterFolds
from unbend.search.baseline import Plain, plain_regression
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.outer_fold import FOLD_TOLERANCE, FoldTest
from unbend.search.picks import Picks
from unbend.search.series.build import SeriesFit
from unbend.search.series.grid import Grid
from unbend.search.series.trial import fit_series


@dataclass(frozen=True)
class Backtests:
    """Each array is (periods tested, series), and NaN where a series has no row or no past."""

    assessment: Assessment
    cycle: Cycle  # That the naive rival repeats.
    actual: Floats
    predicted: Floats
    naive: Floats
    last_model: Model  # From the latest origin.


def backtest(problem: Problem, given: Training, fit: SeriesFit) -> Backtests:
    """The folds follow each other up to the end, and leave the first half of the periods alone."""
    grid = fit.grid
    asked = problem.options.folds.folds
    count = max(len(grid.times) // 2 // fit.ahead, 1)
    count = count if asked == "loo" else min(count, asked)
    origins = len(grid.times) - fit.ahead * np.arange(count, 0, -1)
    folds = Forward(count + 1, grid.column, grid.times[origins])
    test = _SeriesFoldTest(problem, given, folds, fit.timeline.series)
    outer = OuterFolds(problem, given, folds, Scheme("time", 0, (grid.column,)), test)
    tested = outer.run()
    assessment = outer.assessment(
        replace(fit.shared.finished.selected, outliers=fit.outliers), tested
    )

    predicted = np.full((count, fit.ahead, grid.values.shape[1]), np.nan)
    for each in tested:
        start = origins[each.fold - 1]
        fold = replace(grid, times=grid.times[start : start + fit.ahead])
        rows = folds.rows_in(fit.training.source, [each.fold])
        predicted[each.fold - 1] = fold.filled(rows, each.model.mean, problem.names).values

    # As for one series, daily rows repeat their week and longer periods their year.
    cycle = next((each for each in fit.cycles if each.name != "day"), None)
    places = cycle.phases(grid).places if cycle else np.zeros(len(grid.times), dtype=int)
    naive = np.vstack([_repeated(grid, places, origin, fit.ahead) for origin in origins.tolist()])
    arrays = [grid.values[origins[0] :], predicted.reshape(naive.shape), naive]
    known = np.isfinite(arrays).all(axis=0)
    actual, predicted, naive = (np.where(known, each, np.nan) for each in arrays)
    name = cycle.name if cycle else "none"
    return Backtests(assessment, name, actual, predicted, naive, tested[-1].model)


def _repeated(grid: Grid, places: Ints, origin: int, ahead: int) -> Floats:
    """Each series' last value at the same place in the cycle; with none, its last at any."""
    last = _last(grid.values[:origin])
    wanted = places[origin : origin + ahead]
    found = {place: _last(grid.values[:origin][places[:origin] == place]) for place in {*wanted}}
    same = np.array([found[place] for place in wanted])
    return np.where(np.isnan(same), last, same)


def _last(values: Floats) -> Floats:
    backward = np.vstack([values[::-1], np.full(values.shape[1], np.nan)])
    return np.take_along_axis(backward, np.isfinite(backward).argmax(axis=0)[None], axis=0)[0]


class _SeriesFoldTest(FoldTest):
    needs_every_row = True

    def __init__(
        self, problem: Problem, given: Training, folds: Folds, series: Sequence[str]
    ) -> None:
        super().__init__(problem, given, folds)
        self._series = tuple(series)

    def _fitted(self, training: Training) -> tuple[Model, Plain, Picks]:
        problem = self._problem
        timeline = Timeline.of(problem, training, series=self._series)
        fit = fit_series(problem, training, timeline, FOLD_TOLERANCE)
        inputs = Inputs.of(problem, training)
        form = inputs.forms[0]
        plain = plain_regression(problem, training, inputs.predictors, form, form)
        return fit.model, plain, fit.picks
