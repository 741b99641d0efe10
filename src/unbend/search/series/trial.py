"""How much to make of the other columns, by a forecast of the last periods from those before.

The shared regression holds rows out one by one. So it cannot see that a curve in a column that
drifts, such as a price index, will go astray once the column leaves its range.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unbend.engine.estimate import R_TOLERANCE
from unbend.findings.decisions import ColumnLeftOut
from unbend.passes.blocks import Block, Mask
from unbend.passes.sample import draw_sample, thin
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.outer_fold import FOLD_TOLERANCE
from unbend.search.series.build import SeriesFit, build_series
from unbend.search.series.layout import usable_forms
from unbend.search.series.panel import SeriesPanel

_LEAST_SERIES = 3
_FLOOR = 0.01  # Of a series' size: errors below this count as alike.


def fit_series(
    problem: Problem, training: Training, timeline: Timeline, tolerance: float = R_TOLERANCE
) -> SeriesFit:
    panel = SeriesPanel.of(problem, training, timeline)
    if len(rivals := list(_rivals(panel))) > 1:
        panel = replace(panel, problem=_best(panel, rivals))
    return build_series(panel, tolerance)


def _rivals(panel: SeriesPanel) -> Iterator[Problem]:
    """Lines, which the others must beat; curves and pairs; and, unless one is named, no column."""
    problem = panel.problem
    if not (shared := panel.shared_terms) or problem.options.shape != "auto":
        yield problem
        return
    yield replace(problem, options=replace(problem.options, shape="simple"))
    yield problem
    others = [name for name in problem.predictors if name not in panel.own_columns]
    if problem.kept.isdisjoint(others):
        own = (k for k in range(len(problem.formula.terms)) if k not in shared)
        left_out = *problem.left_out, *(ColumnLeftOut(name, "forward") for name in others)
        yield replace(problem, formula=problem.formula.select(own), left_out=left_out)


def _best(panel: SeriesPanel, rivals: list[Problem]) -> Problem:
    problem = panel.problem
    rows = _some_series(panel)
    late = rows.numbers(panel.timeline.column) >= panel.grid.times[-panel.ahead]
    early = rows.where(~late)
    codes = panel.grid.series.codes
    tested = rows.where(late & np.isin(codes(rows), codes(early)))
    target = usable_forms(problem, panel.training)[0].target
    actual = target.evaluate(tested)
    if len(np.unique(early.numbers(panel.timeline.column))) < 3 or not actual.any():
        return rivals[0]
    training = Training.of(problem, early)
    timeline = Timeline.of(problem, training, series=panel.timeline.series)
    before = SeriesPanel.of(problem, training, timeline)
    series = np.unique(codes(tested), return_inverse=True)[1]
    moved = np.bincount(series, np.abs(actual)) > 0

    def error(rival: Problem) -> float:
        """The mean log of the series' RMSEs, so that each counts alike."""
        model = build_series(replace(before, problem=rival), FOLD_TOLERANCE).model
        squares = (actual - model.mean(tested)) ** 2 + (_FLOOR * actual) ** 2
        return float(np.nan_to_num(np.log(np.bincount(series, squares)[moved]).mean() / 2, nan=1e9))

    errors = np.array([*map(error, rivals)])
    errors[1:] += problem.settings.series.trial_gain
    return rivals[errors.argmin()]


def _some_series(panel: SeriesPanel) -> Block:
    """Whole, and with about as many rows as a search takes."""
    grid = panel.grid
    training = panel.training
    count = len(grid.series.levels)
    wanted = count * panel.problem.settings.sample_rows // training.survey.rows
    chosen = thin(count, max(wanted, _LEAST_SERIES))

    def among(block: Block) -> Mask:
        return np.isin(grid.series.codes(block), chosen)

    source = training.source.where(among, grid.series.columns)
    return draw_sample(source, source.rows, panel.problem.names)
