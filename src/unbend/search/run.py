"""The steps of `fit`, in order."""

from dataclasses import replace
from functools import partial

from unbend.findings.decisions import Cleaning
from unbend.model.recording import with_training
from unbend.model.training import Promise
from unbend.options import FitOptions
from unbend.search.assess import Assessment, outer_folds
from unbend.search.finish import fit_model
from unbend.search.forecast.absent import with_absent_zeros
from unbend.search.forecast.backtest import as_tested
from unbend.search.forecast.intervals import ending_with
from unbend.search.forecast.stray_times import without_stray_times
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.problem import Problem, pose
from unbend.search.inputs.tallies import with_a_row_for_each_case
from unbend.search.inputs.training import Training, gather
from unbend.search.own_parameters import with_power
from unbend.search.series.backtest import backtest
from unbend.search.series.layout import many_series
from unbend.search.series.trial import fit_series
from unbend.search.settings import Settings
from unbend.search.stricter import stricter_errors
from unbend.search.summary.found import SearchRun
from unbend.search.summary.series import SeriesRun
from unbend.tables.table import Table


def run_search(
    table: Table, target: str, options: FitOptions, threads: int | None, settings: Settings
) -> SearchRun:
    posed = pose(table, target, options, settings)
    problem, given = gather(posed, table)
    table, tallied = with_a_row_for_each_case(problem, given, table)
    if tallied:
        posed = replace(posed, locate=table.locate)
        problem, given = gather(posed, table)
    table, strays = without_stray_times(problem, given, table)
    if strays:
        problem, given = gather(posed, table)
    table, absent = with_absent_zeros(problem, given, table)
    if absent and absent.added:
        problem, given = gather(replace(posed, locate=table.locate), table)
    problem = with_power(problem, given)
    mended = tuple(filter(None, [tallied, strays, absent]))

    if timeline := many_series(problem, given):
        return _run_series(table, problem, given, timeline, threads, mended)

    assessment = None
    if options.assess:
        folds = outer_folds(problem, given)
        finished, tested = folds.run_beside(partial(fit_model, problem, given))
        assessment = folds.assessment(finished.selected, tested)
    else:
        finished = fit_model(problem, given)
    stricter = stricter_errors(finished.selected, given) if assessment else ()

    training = finished.selected.training
    model = ending_with(finished.model, given)
    if assessment:
        model = as_tested(model, finished.selected, assessment)
    model = with_training(model, training.source, training.sample, _promise(assessment))
    return SearchRun(table, given, finished, model, assessment, stricter, threads, mended)


def _run_series(
    table: Table,
    problem: Problem,
    given: Training,
    timeline: Timeline,
    threads: int | None,
    mended: tuple[Cleaning, ...],
) -> SeriesRun:
    fit = fit_series(problem, given, timeline)
    tests = backtest(problem, given, fit) if problem.options.assess else None
    assessment = tests.assessment if tests else None
    model = with_training(fit.model, fit.training.source, fit.training.sample, _promise(assessment))
    return SeriesRun(
        table,
        given,
        fit.shared.finished,
        model,
        assessment,
        (),
        threads,
        mended,
        fit=fit,
        backtests=tests,
    )


def _promise(assessment: Assessment | None) -> Promise | None:
    if assessment is None:
        return None
    cv = assessment.cv.shown
    return Promise(cv.rmse, cv.mae, cv.coverage, True, cv.log_loss, cv.auc, cv.loss)
