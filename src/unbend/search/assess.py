"""The outer cross-validation: the whole procedure is repeated without each fold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from unbend.engine.estimate import response_moments
from unbend.engine.losses import SQUARED_ERROR, PairedLosses, Ratio, area_under_curve
from unbend.engine.parts import assemble
from unbend.engine.resample import held_out, refits, run_refits
from unbend.engine.spec import Spec
from unbend.findings.summary import HeldOutError, Scheme
from unbend.model.model import Leverage, Model
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.folds import Folds, group_folds, plan_folds
from unbend.passes.memory import free_memory
from unbend.passes.sample import in_sample
from unbend.passes.source import Source
from unbend.passes.threads import thread_count
from unbend.search.baseline import Plain, plain_regression
from unbend.search.finish import Finished, fit_model
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.survey import ColumnSurvey, survey_folds
from unbend.search.inputs.training import Training, search_bytes
from unbend.search.picks import Picks, picks_of
from unbend.search.procedure import Selected
from unbend.search.settings import IntervalSettings
from unbend.terms.expressions import Arithmetic, Constant

_LEVEL = 0.95
_TOLERANCE = 1e-4  # Of a fold's deviance. Its model is tested, and never saved.
_THREADED_CELLS = 45_000  # With fewer, threads would only wait for Python's lock.


@dataclass(frozen=True)
class TestedFold:
    fold: int
    model: Model
    plain: Plain
    picks: Picks  # What its search chose.
    rows: Block  # Those of the sample.
    predicted: Floats  # (rows, 3): by the model, by plain regression and by the mean alone.
    bounds: Floats  # (2, rows)

    def predict(self, scale: float, block: Block) -> Floats:
        return np.column_stack([self.model.mean(block), self.plain.predict(block)]) / scale

    def recall(self, scale: float, block: Block) -> Floats:
        return self.predicted[np.searchsorted(self.rows.positions, block.positions)] / scale


@dataclass(frozen=True)
class Assessment:
    cv: HeldOutError
    picks: tuple[Picks, ...]
    actual: Floats  # On the sample's tested rows, like `predicted`.
    predicted: Floats
    tests: tuple[Block, ...]  # Those rows, by fold.
    bounds: Floats  # (2, rows)


def outer_folds(problem: Problem, given: Training) -> "OuterFolds":
    options = problem.options.folds
    if problem.repeated and options.group is None and options.time is None:
        wanted = given.survey.rows if options.folds == "loo" else options.folds
        folds = group_folds(given.source, problem.repeated, min(wanted, 100), options.seed)
        return OuterFolds(problem, given, folds, Scheme("copies", 0))
    scheme = Scheme("loo" if options.folds == "loo" else "shuffled", 0)
    if options.group is not None:
        scheme = Scheme("group", 0, (options.group,))
    elif options.time is not None:
        scheme = Scheme("time", 0, (options.time,))
    folds = plan_folds(given.source, options, problem.settings.forecast.assessed_share)
    return OuterFolds(problem, given, folds, scheme)


class OuterFolds:
    def __init__(self, problem: Problem, given: Training, folds: Folds, scheme: Scheme) -> None:
        self._problem = problem
        self._given = given
        self._folds = folds
        self._assigned = folds.assign(given.sample)
        # Thin levels need every row; nothing else does.
        widest = max(map(len, given.survey.levels.values()), default=0)
        thin = widest > problem.settings.columns.most_levels or problem.formula.absorbed
        halved = given.survey.rows > problem.settings.ample_rows and not thin
        self._scheme = scheme.replace(halved=halved)
        source = given.source
        if halved:
            source = source.where(lambda block: in_sample(block.positions, 0.5), ())
        self._surveys = survey_folds(problem, source, folds) if given.sampled else None
        self._jobs = list(refits(self._test, source, folds).values())
        # How many searches fit in memory, and how many of them are worth running at once.
        self._room = max(free_memory() // search_bytes(problem, given), 1)
        cells = len(given.sample) * len(problem.names)
        self._threads = self._room if cells >= _THREADED_CELLS else 1

    def run(self) -> list[TestedFold]:
        return run_refits(self._jobs, self._threads)

    def run_beside(self, whole: Callable[[], Finished]) -> tuple[Finished, list[TestedFold]]:
        """The search of all the rows shares the threads with those of the folds.

        It goes first, so that a refusal speaks of the whole table; but last where memory is short,
        since its columns stay in memory.
        """
        place = 0 if self._room > thread_count() else len(self._jobs)
        jobs: list[Any] = [*self._jobs[:place], whole, *self._jobs[place:]]
        done = run_refits(jobs, self._threads)
        return done.pop(place), done

    def _test(self, source: Source, fold: int) -> TestedFold:
        members = self._folds.training(fold)
        sample = self._given.sample.where(np.isin(self._assigned, members))
        if self._surveys is None:
            training = Training.of(self._problem, sample)
        else:
            survey = reduce(ColumnSurvey.merge, (self._surveys[k] for k in members))
            training = Training(source, survey.in_order(self._problem), sample)
        finished = fit_model(self._problem, training, _TOLERANCE)
        plain = plain_regression(finished.selected, training)
        model = finished.model
        rows = self._given.sample.where(self._assigned == fold)
        evaluated = model.design.evaluate(rows)
        fitted = model.fitted(rows, evaluated)
        weights = self._problem.weights_of(rows)
        bounds = model.bounds(rows, evaluated, fitted, weights, _LEVEL, "prediction")
        predicted = np.column_stack([model.outcome.mean(fitted), plain.predict(rows)])
        light = model.replace(leverage=Leverage(0.0, (), (), ()))
        return TestedFold(fold, light, plain, picks_of(finished), rows, predicted, np.array(bounds))

    def assessment(self, selected: Selected, tested: Sequence[TestedFold]) -> Assessment:
        """`selected` is the search of all the rows, and `tested` what `run` returned."""
        cv = self._error(selected, tested, None)
        if selected.outliers:
            believed = self._error(selected, tested, selected.outliers.inliers)
            cv = cv.replace(believed=believed)
        return Assessment(
            cv,
            tuple(each.picks for each in tested),
            np.concatenate([selected.chosen.form.target.evaluate(each.rows) for each in tested]),
            np.concatenate([each.predicted[:, 0] for each in tested]),
            tuple(each.rows for each in tested),
            np.hstack([each.bounds for each in tested]),
        )

    def _error(
        self, selected: Selected, tested: Sequence[TestedFold], keep: Callable[[Block], Mask] | None
    ) -> HeldOutError:
        """Losses are in units of the target's scale, or their fourth powers could overflow."""
        problem = self._problem
        metric = problem.metric
        sampled = self._given.sampled
        scale = selected.chosen.sample.scale
        target = selected.chosen.form.target
        source = self._given.source.where(keep, problem.names) if keep else self._given.source
        scaled = Arithmetic((target, Constant(scale)), ("/",))
        predictors = {f.fold: partial(f.predict if sampled else f.recall, scale) for f in tested}
        names = problem.names if sampled else ()
        score = partial(held_out, predictors, source, self._folds, scaled, problem.weights, names)
        squares = score()
        losses = squares if metric is SQUARED_ERROR else score(metric.loss)
        rows = self._folds.rows_in(source, list(predictors))
        spread = response_moments(Spec(assemble([]), scaled, problem.weights), rows)

        # The other figures are of the sample's rows.
        kept = np.concatenate([keep(f.rows) for f in tested]) if keep else slice(None)
        actual = np.concatenate([target.evaluate(each.rows) for each in tested])[kept]
        predicted = np.concatenate([each.predicted[:, 0] for each in tested])[kept]
        lower, upper = np.hstack([each.bounds for each in tested])[:, kept]
        slack = 1e-12 * np.abs(actual)  # A perfect fit has intervals of no width.
        misses = np.abs(actual - predicted)
        rmse, baseline_rmse, mean_rmse = (squares.rmse * scale).tolist()
        error = HeldOutError(
            rmse=rmse,
            baseline_rmse=baseline_rmse,
            mean_rmse=mean_rmse,
            r_squared=None
            if spread.constant[0]
            else float(1 - squares.totals[0] / spread.scatter[0, 0]),
            against_baseline=_ratio(losses, 1, problem.settings.intervals),
            against_mean=_ratio(losses, 2, problem.settings.intervals),
            coverage=float(np.mean((lower - slack <= actual) & (actual <= upper + slack))),
            mae=float(misses.mean()),
            median_miss=float(np.median(misses / actual)) if (actual > 0).all() else None,
            rows=squares.rows,
            scheme=self._scheme.replace(folds=len(tested)),
        )
        if metric is SQUARED_ERROR:
            return error
        own, baseline, mean = losses.scores.tolist()
        return error.replace(
            coverage=None,
            log_loss=own,
            baseline_log_loss=baseline,
            mean_log_loss=mean,
            auc=area_under_curve(actual, predicted),
        )


def _ratio(losses: PairedLosses, reference: int, rules: IntervalSettings) -> Ratio:
    """The folds' fits share their rows, so their errors vary together more than the rows show; and
    the saved model may have made a choice that no fold made."""
    found = losses.ratio(0, reference)
    if not (0 < found.ratio < np.inf and found.std_error < np.inf):
        return found
    error = math.hypot(rules.overlap * found.std_error, rules.unseen_choice / losses.rows)
    multiple = (
        math.log(found.upper / found.ratio) / found.std_error if found.std_error > 1e-9 else 2.0
    )
    reach = math.exp(min(multiple * error, 700))
    return Ratio(found.ratio, found.ratio / reach, found.ratio * reach, error)
