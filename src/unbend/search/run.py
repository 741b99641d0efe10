"""The steps of `fit`, in order."""

from dataclasses import replace
from functools import partial

from unbend.model.recording import with_training
from unbend.model.training import Promise
from unbend.options import FitOptions
from unbend.search.assess import outer_folds
from unbend.search.finish import fit_model
from unbend.search.forecast.absent import with_absent_zeros
from unbend.search.forecast.intervals import ending_with
from unbend.search.inputs.problem import pose
from unbend.search.inputs.training import gather
from unbend.search.settings import Settings
from unbend.search.stricter import stricter_errors
from unbend.search.summary.found import SearchRun
from unbend.tables.table import Table


def run_search(
    table: Table, target: str, options: FitOptions, threads: int | None, settings: Settings
) -> SearchRun:
    posed = pose(table, target, options, settings)
    problem, given = gather(posed, table)
    table, absent = with_absent_zeros(problem, given, table)
    if absent and absent.added:
        problem, given = gather(replace(posed, locate=table.locate), table)

    assessment = promise = None
    if options.assess:
        folds = outer_folds(problem, given)
        finished, tested = folds.run_beside(partial(fit_model, problem, given))
        assessment = folds.assessment(finished.selected, tested)
        cv = assessment.cv.shown
        promise = Promise(
            cv.rmse, cv.mae, cv.coverage, held_out=True, log_loss=cv.log_loss, auc=cv.auc
        )
    else:
        finished = fit_model(problem, given)
    stricter = stricter_errors(finished.selected, given) if assessment else ()

    training = finished.selected.training
    model = ending_with(finished.model, given)
    model = with_training(model, training.source, training.sample, promise)
    return SearchRun(table, given, finished, model, assessment, stricter, threads, absent)
