"""What a search tells the estimator of its model's drivers."""

from unbend.effects.debiased import SearchedEffects, Structure
from unbend.effects.drivers import Drivers
from unbend.effects.need import Needs
from unbend.effects.what_ifs import WhatIfs
from unbend.options import EffectOptions
from unbend.search.summary.found import SearchRun


def drivers_of(run: SearchRun, options: EffectOptions) -> Drivers:
    estimator = SearchedEffects(
        run.model,
        run.finished.estimate,
        run.training.source,
        run.selected.usable,
        run.training.survey.ranges,
        _structure(run),
        [name for name, reading in run.table.columns.items() if reading.kind == "date"],
    )
    what_ifs = WhatIfs(estimator, run.table, options, run.threads, "--keep makes it one.")
    chosen = run.finished.candidate
    tables = list(zip(chosen.tables, chosen.table_gains, strict=True))
    needs = Needs(run.selected.smooth.validation, tables)
    return Drivers(estimator, what_ifs, needs, multiplies=chosen.form.name in ("log", "log_link"))


def _structure(run: SearchRun) -> Structure:
    """As was asked; or else the units and the time that the table shows."""
    problem = run.problem
    asked = problem.options.folds
    group = asked.group or problem.likely_group
    memorized = False
    for error in run.stricter:
        if run.assessment and error.scheme.kind != "time" and len(error.scheme.columns) == 1:
            group = error.scheme.columns[0]
            memorized = error.exceeds(run.assessment.cv)
    return Structure(group, asked.time or problem.likely_time, memorized)
