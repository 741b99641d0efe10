"""The outer cross-validation: the whole procedure is repeated without each fold."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import msgspec
import numpy as np

from unbend.engine.estimate import response_moments
from unbend.engine.losses import PairedLosses, Ratio, area_under_curve
from unbend.engine.resample import held_out, resample
from unbend.engine.spec import Spec
from unbend.findings.summary import HeldOutError, Scheme
from unbend.model.model import Leverage, Model
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.folds import Folds, group_folds, plan_folds
from unbend.passes.sample import in_sample
from unbend.passes.source import Source
from unbend.search.baseline import Plain, plain_regression
from unbend.search.finish import finish
from unbend.search.inputs.problem import Problem, weights_of
from unbend.search.inputs.survey import ColumnSurvey, survey_folds
from unbend.search.inputs.training import Training
from unbend.search.learn import Learned, learn
from unbend.search.parts import assemble
from unbend.search.picks import Picks, picks_of
from unbend.terms.expressions import Arithmetic, Column, Constant

_LEVEL = 0.95
_THREADED_ROWS = 2000  # With fewer, threads would only wait for Python's lock.


@dataclass(frozen=True)
class Assessment:
    cv: HeldOutError
    picks: tuple[Picks, ...]  # What each fold's search chose.
    actual: Floats  # On the sample's tested rows, like `predicted`.
    predicted: Floats
    tests: tuple[Block, ...]  # Those rows, by fold.
    bounds: Floats  # (2, rows)


@dataclass(frozen=True)
class _Fold:
    model: Model
    plain: Plain
    picks: Picks
    test: Block
    predicted: Floats  # (rows, 3): by the model, by plain regression and by the mean alone.
    covered: Mask
    bounds: Floats


def assess(problem: Problem, given: Training, whole: Callable[[], Learned]) -> Assessment:
    """`whole` searches all the rows, once, and is run beside the folds."""
    options = problem.options.folds
    if problem.repeated and options.group is None and options.time is None:
        wanted = given.survey.rows if options.folds == "loo" else options.folds
        folds = group_folds(given.source, problem.repeated, min(wanted, 100), options.seed)
        return assess_on(problem, given, whole, folds, Scheme("copies", 0))
    scheme = Scheme("loo" if options.folds == "loo" else "shuffled", 0)
    if options.group is not None:
        scheme = Scheme("group", 0, (options.group,))
    elif options.time is not None:
        scheme = Scheme("time", 0, (options.time,))
    folds = plan_folds(given.source, options, problem.settings.assessed_share)
    return assess_on(problem, given, whole, folds, scheme)


def assess_on(
    problem: Problem, given: Training, whole: Callable[[], Learned], folds: Folds, scheme: Scheme
) -> Assessment:
    assigned, taught, settings = folds.assign(given.sample), given.source, problem.settings
    # Thin levels need every row; nothing else does.
    widest = max(map(len, given.survey.levels.values()), default=0)
    thin = widest > settings.most_levels or problem.formula.absorbed
    halved = given.survey.rows > settings.ample_rows and not thin
    if halved:
        taught = given.source.where(lambda block: in_sample(block.positions, 0.5), ())
    surveys = survey_folds(problem, taught, folds) if given.sampled else None

    def without(source: Source, fold: int) -> _Fold:
        members = folds.training(fold)
        sample = given.sample.where(np.isin(assigned, members))
        training = (
            Training.of(problem, sample)
            if surveys is None
            else _of_folds(source, surveys, members, sample)
        )
        return _test(problem, training, given.sample.where(assigned == fold))

    by_fold = resample(without, taught, folds, len(assigned) >= _THREADED_ROWS, whole)
    learned = whole()
    scheme = msgspec.structs.replace(scheme, folds=len(by_fold), halved=halved)
    cv = _error(learned, given, folds, by_fold, scheme)
    if learned.doubts:
        believed = _error(learned, given, folds, by_fold, scheme, learned.doubts.believed)
        cv = msgspec.structs.replace(cv, believed=believed)
    target = learned.chosen.form.target
    actual = np.concatenate([target.evaluate(fold.test) for fold in by_fold.values()])
    predicted = np.concatenate([fold.predicted[:, 0] for fold in by_fold.values()])
    picks, tests, bounds = zip(
        *((f.picks, f.test, f.bounds) for f in by_fold.values()), strict=True
    )
    return Assessment(cv, picks, actual, predicted, tests, np.hstack(bounds))


def _of_folds(
    source: Source, surveys: list[ColumnSurvey], members: list[int], sample: Block
) -> Training:
    return Training(source, reduce(ColumnSurvey.merge, (surveys[k] for k in members)), sample)


def _test(problem: Problem, training: Training, test: Block) -> _Fold:
    learned = learn(problem, training)
    finished, plain = finish(learned), plain_regression(learned, training)
    model = finished.model
    evaluated = model.design.evaluate(test)
    fitted, actual = model.fitted(test, evaluated), model.target.evaluate(test)
    weights = weights_of(test, model.weights)
    weights = np.ones(len(test)) if weights is None else weights
    lower, upper = model.bounds(test, evaluated, fitted, weights, _LEVEL, "prediction")
    slack = 1e-12 * np.abs(actual)  # A perfect fit has intervals of no width.
    covered = (lower - slack <= actual) & (actual <= upper + slack)
    predicted = np.column_stack([model.outcome.mean(fitted), plain.predict(test)])
    light = msgspec.structs.replace(model, leverage=Leverage(0.0, (), (), ()))
    return _Fold(
        light, plain, picks_of(finished), test, predicted, covered, np.array([lower, upper])
    )


def _predict(model: Model, plain: Plain, unit: float, block: Block) -> Floats:
    return np.column_stack([model.mean(block), plain.predict(block)]) / unit


def _recall(fold: _Fold, unit: float, block: Block) -> Floats:
    return fold.predicted[np.searchsorted(fold.test.positions, block.positions)] / unit


def _error(
    learned: Learned,
    given: Training,
    folds: Folds,
    by_fold: dict[int, _Fold],
    scheme: Scheme,
    keep: Callable[[Block], Mask] | None = None,
) -> HeldOutError:
    """Losses are in units of the target's sd, or their fourth powers could overflow."""
    problem, form = learned.problem, learned.chosen.form
    unit = 1.0 if form.binary else learned.chosen.scorer.rows.unit
    source = given.source.where(keep, problem.names) if keep else given.source
    target = Arithmetic((form.target, Constant(unit)), ("/",))
    weights = None if problem.options.weights is None else Column(problem.options.weights)
    predictors = {
        k: partial(_predict, fold.model, fold.plain, unit)
        if given.sampled
        else partial(_recall, fold, unit)
        for k, fold in by_fold.items()
    }
    names = problem.names if given.sampled else ()
    scored = squares = held_out(predictors, source, folds, target, weights, names)
    spread = response_moments(
        Spec(assemble([]), target, weights), folds.rows_in(source, list(by_fold))
    )
    tested = list(by_fold.values())
    kept = np.concatenate([keep(f.test) if keep else np.ones(len(f.test), bool) for f in tested])
    actual = np.concatenate([form.target.evaluate(fold.test) for fold in tested])[kept]
    predicted = np.concatenate([fold.predicted[:, 0] for fold in tested])[kept]
    yes_no: list[Any] = []
    if form.binary:
        scored = held_out(predictors, source, folds, target, weights, names, form.family.loss)
        yes_no = [*(scored.scores / 2).tolist(), area_under_curve(actual, predicted)]
    misses = np.abs(actual - predicted)
    rmse, baseline_rmse, mean_rmse = (squares.rmse * unit).tolist()
    return HeldOutError(
        rmse,
        baseline_rmse,
        mean_rmse,
        None if spread.constant[0] else float(1 - squares.totals[0] / spread.scatter[0, 0]),
        _ratio(scored, 1, problem),
        _ratio(scored, 2, problem),
        None if form.binary else float(np.concatenate([f.covered for f in tested])[kept].mean()),
        float(misses.mean()),
        float(np.median(misses / actual)) if (actual > 0).all() else None,
        squares.rows,
        scheme,
        *yes_no,
    )


def _ratio(losses: PairedLosses, reference: int, problem: Problem) -> Ratio:
    """The folds' fits share their rows, so their errors vary together more than the rows show; and
    the saved model may have made a choice that no fold made."""
    found, settings = losses.ratio(0, reference), problem.settings
    if not (0 < found.ratio < np.inf and found.std_error < np.inf):
        return found
    error = math.hypot(settings.overlap * found.std_error, settings.unseen_choice / losses.rows)
    multiple = (
        math.log(found.upper / found.ratio) / found.std_error if found.std_error > 1e-9 else 2.0
    )
    reach = math.exp(min(multiple * error, 700))
    return Ratio(found.ratio, found.ratio / reach, found.ratio * reach, error)
