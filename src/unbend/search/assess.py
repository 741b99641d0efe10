"""The outer cross-validation: the whole procedure is repeated without each fold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, TypeVar

import numpy as np

from unbend.engine.estimate import response_moments
from unbend.engine.losses import PairedLosses, Ratio, area_under_curve
from unbend.engine.parts import assemble
from unbend.engine.resample import collect_refits, held_out, usable_folds
from unbend.engine.spec import Spec
from unbend.findings.summary import HeldOutError, Scheme
from unbend.inference.agreement import Agreement, Figures, pooled_figures
from unbend.inference.family_checks import ChanceGroups
from unbend.model.families import Ordinal
from unbend.model.likelihood import Likelihood
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.folds import Folds, group_folds, plan_folds
from unbend.passes.helpers import shared
from unbend.passes.memory import free_memory
from unbend.passes.source import MemorySource
from unbend.passes.threads import ordered_map, thread_count
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import HELD_CELLS, Training, search_bytes
from unbend.search.outer_fold import FoldTest, TestedFold
from unbend.search.picks import Picks
from unbend.search.procedure import Selected
from unbend.search.settings import IntervalSettings
from unbend.terms.expressions import Arithmetic, Constant

_HELPED_CELLS = 5000  # A table with fewer is done before a helper process has started.

Whole = TypeVar("Whole")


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
    def __init__(
        self,
        problem: Problem,
        given: Training,
        folds: Folds,
        scheme: Scheme,
        test: FoldTest | None = None,
    ) -> None:
        self._problem = problem
        self._given = given
        self._folds = folds
        self._test = test or FoldTest(problem, given, folds)
        self._scheme = scheme.replace(halved=self._test.halved)
        self._usable = usable_folds(self._test.source, folds)

    def run(self) -> list[TestedFold]:
        return self.run_beside(lambda: None)[1]

    def run_beside(self, whole: Callable[[], Whole]) -> tuple[Whole, list[TestedFold]]:
        """The search of all the rows shares the cores with those of the folds.

        It goes first, so that a refusal speaks of the whole table; but last where memory is short,
        since its columns stay in memory.
        """
        given = self._given
        room = max(free_memory() // search_bytes(self._problem, given), 1)  # For so many searches.
        roomy = room > thread_count()
        cells = given.survey.rows * len(self._problem.names)
        if roomy and isinstance(given.source, MemorySource) and cells < HELD_CELLS:
            helpers = thread_count() - 1 if cells >= _HELPED_CELLS else 0
            with shared(self._test, self._usable, helpers) as tested:
                return whole(), collect_refits(tested, len(self._usable))

        # The work on a large table seldom holds Python's lock, so threads serve.
        jobs: list[Any] = [partial(self._test, fold) for fold in self._usable]
        place = 0 if roomy else len(jobs)
        jobs.insert(place, whole)
        done = collect_refits(ordered_map(call, jobs, room), len(jobs))
        return done.pop(place), done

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
        losses = squares
        if problem.likelihood:
            own = {f.fold: partial(f.own_losses, predictors[f.fold], target) for f in tested}
            losses = held_out(own, source, self._folds, target, problem.weights, names, metric.loss)
        elif not metric.squares:
            losses = score(metric.loss)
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
        if metric.squares:
            return error
        if problem.likelihood:
            rows_by_fold = (
                each.rows.where(keep(each.rows)) if keep else each.rows for each in tested
            )
            agreements = map(Agreement.of_model, (each.model for each in tested), rows_by_fold)
            return _with_own_loss(error, problem.likelihood, losses, pooled_figures(agreements))
        loss, baseline, mean = losses.scores.tolist()
        groups = ChanceGroups.of(actual, predicted)
        return error.replace(
            coverage=None,
            log_loss=loss,
            baseline_log_loss=baseline,
            mean_log_loss=mean,
            auc=area_under_curve(actual, predicted),
            rate=groups.rate,
            lift=groups.lift,
        )


def _with_own_loss(
    error: HeldOutError, likelihood: Likelihood, losses: PairedLosses, figures: Figures
) -> HeldOutError:
    loss, baseline, mean = losses.scores.tolist()
    error = error.replace(loss=loss, baseline_loss=baseline, mean_loss=mean, figures=figures)
    if likelihood.of_mean:
        return error
    of_means = "rmse", "baseline_rmse", "mean_rmse", "r_squared", "mae", "median_miss"
    # A time that is cut off may lie anywhere beyond, and a quantile's bounds are not for rows.
    coverage = error.coverage if isinstance(likelihood, Ordinal) else None
    return error.replace(**dict.fromkeys(of_means), coverage=coverage)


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
