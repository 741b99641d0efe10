"""What a search tells the estimator of its model's effects."""

from dataclasses import replace

from unbend.effects.debiased import SearchedEffects
from unbend.search.summary.found import SearchRun


def effect_estimator(run: SearchRun) -> SearchedEffects:
    """Its errors are clustered as was asked, or by the units that the table shows."""
    folds = run.problem.options.folds
    memorized = False
    for error in run.stricter:
        if run.assessment and error.scheme.kind != "time" and len(error.scheme.columns) == 1:
            folds = replace(folds, group=error.scheme.columns[0])
            memorized = error.exceeds(run.assessment.cv)
    return SearchedEffects(
        run.model,
        run.finished.estimate,
        run.training.source,
        run.selected.usable,
        run.training.survey.ranges,
        folds,
        memorized,
    )
