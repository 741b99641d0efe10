"""What a search tells the estimator of its model's drivers."""

import numpy as np

from unbend.effects.debiased import SearchedEffects, Structure
from unbend.effects.drivers import Drivers
from unbend.effects.need import Needs
from unbend.effects.what_ifs import WhatIfs
from unbend.effects.within import WithinEffects
from unbend.options import EffectOptions
from unbend.search.candidate import Candidate
from unbend.search.summary.found import SearchRun
from unbend.search.summary.series import SeriesRun

_OWN_PATHS = "With many series, only the columns that vary within one have an effect."


def drivers_of(run: SearchRun, options: EffectOptions) -> Drivers:
    left_out = run.selected.predictors.left_out
    copies = {each.column: each.detail for each in left_out if each.cause == "copy"}
    usable = {*run.selected.usable, *copies}
    kind = WithinEffects if isinstance(run, SeriesRun) else SearchedEffects
    estimator = kind(
        run.effects_model,
        run.finished.estimate,
        run.training.source,
        [name for name in run.problem.predictors if name in usable],
        copies,
        run.training.survey.ranges,
        _structure(run),
        [name for name, reading in run.table.columns.items() if reading.kind == "date"],
    )
    way_in = _OWN_PATHS if isinstance(run, SeriesRun) else "--keep makes it one."
    what_ifs = WhatIfs(estimator, run.table, options, run.threads, way_in)
    chosen = run.finished.candidate
    tables = list(zip(chosen.tables, chosen.table_gains, strict=True))
    needs = Needs(run.selected.smooth.validation, tables)
    return Drivers(estimator, what_ifs, needs, multiplies=chosen.form.multiplies)


def _structure(run: SearchRun) -> Structure:
    """As was asked; or else the units and the time that the table shows."""
    if isinstance(run, SeriesRun):
        controls = run.fit.shared.controls
        time = run.fit.timeline.column
        return Structure(controls[0], time, False, 1.0, held=(*controls, time))
    problem = run.problem
    asked = problem.options.folds
    group = asked.group or problem.likely_group
    memorized = False
    for error in run.stricter:
        if run.assessment and error.scheme.kind != "time" and len(error.scheme.columns) == 1:
            group = error.scheme.columns[0]
            memorized = error.exceeds(run.assessment.cv)
    freedom = _freedom(run.finished.candidate)
    traits = run.selected.predictors.traits
    return Structure(group, asked.time or problem.likely_time, memorized, freedom, traits=traits)


def _freedom(chosen: Candidate) -> float:
    """Cells have no count of their degrees of freedom, so the held-out errors stand in for one."""
    if not chosen.tables:
        return 1.0
    weights = np.where(chosen.tested, chosen.scorer.weights, 0)
    held_out = np.nan_to_num(chosen.scorer.response - chosen.held_out)
    return float(weights @ chosen.residual**2 / (weights @ held_out**2))
