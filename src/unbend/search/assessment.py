"""The outer cross-validation: the whole procedure is repeated without each fold."""

from dataclasses import dataclass, replace
from functools import partial, reduce

import msgspec
import numpy as np

from unbend.errors import UnbendError
from unbend.inference.paired import PairedErrors, Ratio, paired_errors
from unbend.model.model import Leverage, Model
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.folds import Folds, Grouped, group_folds, plan_folds
from unbend.passes.hashing import row_keys
from unbend.passes.moments import Moments
from unbend.passes.sample import in_sample
from unbend.passes.source import MemorySource
from unbend.passes.threads import ordered_map
from unbend.search.baseline import Baseline, fit_baseline
from unbend.search.learn import Learned, learn
from unbend.search.picks import Picks, picks_of
from unbend.search.problem import Problem, weights_of
from unbend.search.survey import Survey, survey, survey_folds
from unbend.search.training import Training
from unbend.terms.expressions import Expression

LEVEL = 0.95
# With more, half of the rows teach a fold all but as much. Thin levels are the exception.
_AMPLE_ROWS = 200_000
_THREADED_ROWS = 3000  # With fewer, threads would only wait for Python's lock.


class CrossValidation(msgspec.Struct, frozen=True):
    """Pooled over the held-out rows, in the target's own units."""

    rmse: float
    baseline_rmse: float
    mean_rmse: float
    r_squared: float | None  # None if the held-out rows all have the same target.
    against_baseline: Ratio
    against_mean: Ratio
    coverage: float  # The share of held-out rows that their 95% prediction interval held.
    rows: int
    folds: int
    scheme: str
    advice: str | None  # How to ask for these folds, if they were not asked for.


@dataclass(frozen=True)
class Assessment:
    cv: CrossValidation
    picks: tuple[Picks, ...]  # What each fold's search chose.
    actual: Floats  # On the sample's tested rows, like `predicted`.
    predicted: Floats
    simple_against_chosen: Ratio | None  # None on a large table, where the search's own will do.


@dataclass(frozen=True)
class _Rivals:
    model: Model
    baseline: Baseline
    simple: Model | None

    def predict(self, block: Block) -> Floats:
        chosen, alone = self.model.mean(block), np.full(len(block), self.baseline.mean)
        simple = chosen if self.simple is None else self.simple.mean(block)
        return np.column_stack([chosen, self.baseline.predict(block), alone, simple])


@dataclass(frozen=True)
class _Fold:
    rivals: _Rivals
    picks: Picks
    actual: Floats
    predicted: Floats
    covered: Mask


def assess(learned: Learned) -> Assessment:
    problem, training = learned.problem, learned.training
    options = problem.options.folds
    if problem.repeated and options.group is None and options.time is None:
        wanted = training.survey.rows if options.folds == "loo" else options.folds
        folds = group_folds(training.source, problem.repeated, min(wanted, 100), options.seed)
        scheme = "folds that keep copies of a row together"
    else:
        folds, scheme = plan_folds(training.source, options), options.scheme
    return assess_on(learned, training, folds, scheme)


def assess_on(
    learned: Learned, training: Training, folds: Folds, scheme: str, advice: str | None = None
) -> Assessment:
    problem, unit = learned.problem, learned.search.judge.unit
    assigned = folds.assign(training.sample)
    tested = [k for k in folds.tested if np.isin(assigned, folds.training(k)).any()]
    tested = tested if training.sampled else [k for k in tested if (assigned == k).any()]
    if not tested:
        raise UnbendError("The usable rows all fall in one fold, so none can be held out.")
    taught = training
    if training.survey.rows > _AMPLE_ROWS and not learned.inputs.lookups:
        half = training.source.where(lambda block: in_sample(block.positions, 0.5), ())
        taught, scheme = replace(training, source=half), f"{scheme}, each fitted to half its rows"
    surveys = survey_folds(problem, taught.source, folds) if training.sampled else None

    def search_without(fold: int) -> Learned:
        return learn(problem, training_without(problem, taught, folds, surveys, fold))

    # Searches share the threads here; each fold's passes over all the rows then have them to use.
    searches = (ordered_map if len(assigned) >= _THREADED_ROWS else map)(search_without, tested)
    found = {
        fold: _test(search, training.sample.where(assigned == fold), training.sampled)
        for fold, search in zip(tested, searches, strict=True)
    }
    rivals = {k: fold.rivals for k, fold in found.items()}
    target = found[tested[0]].rivals.model.target
    score = partial(_score, rivals, folds, target, problem.options.weights, unit)
    errors, spread = training.source.map_merge(
        score, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1])), problem.names
    )
    rmse, baseline_rmse, mean_rmse, _ = (errors.rmse * unit).tolist()
    actual, predicted, covered = (
        np.concatenate([getattr(fold, name) for fold in found.values()])
        for name in ("actual", "predicted", "covered")
    )
    cv = CrossValidation(
        rmse=rmse,
        baseline_rmse=baseline_rmse,
        mean_rmse=mean_rmse,
        r_squared=None
        if spread.constant[0]
        else float(1 - errors.totals[0] / spread.scatter[0, 0]),
        against_baseline=errors.ratio(0, 1),
        against_mean=errors.ratio(0, 2),
        coverage=float(covered.mean()),
        rows=errors.rows,
        folds=len(tested),
        scheme=f"{len(tested)} {scheme}",
        advice=advice,
    )
    picks = tuple(fold.picks for fold in found.values())
    simple = None if training.sampled else errors.ratio(3, 0)
    return Assessment(cv, picks, actual, predicted, simple)


def training_without(
    problem: Problem, whole: Training, folds: Folds, surveys: list[Survey] | None, fold: int
) -> Training:
    members = folds.training(fold)
    sample = whole.sample.where(np.isin(folds.assign(whole.sample), members))
    if surveys is None:
        return Training(source := MemorySource(sample), survey(problem, source), sample)
    merged = reduce(Survey.merge, (surveys[k] for k in members))
    return Training(folds.rows_in(whole.source, members), merged, sample)


def _test(learned: Learned, test: Block, sampled: bool) -> _Fold:
    model = learned.equation.model
    evaluated = model.design.evaluate(test)
    fitted, actual = model.fitted(test, evaluated), model.target.evaluate(test)
    weights = weights_of(test, model.weights)
    weights = np.ones(len(test)) if weights is None else weights
    lower, upper = model.bounds(test, evaluated, fitted, weights, LEVEL, "prediction")
    slack = 1e-12 * np.abs(actual)  # A perfect fit has intervals of no width.
    covered = (lower - slack <= actual) & (actual <= upper + slack)
    light = msgspec.structs.replace(model, leverage=Leverage(0.0, (), (), ()))
    both = learned.choice.chosen.flexible and not sampled
    simple = learned.finish(learned.choice.simple).model if both else None
    rivals = _Rivals(light, fit_baseline(learned), simple)
    return _Fold(rivals, picks_of(learned.equation), actual, model.outcome.mean(fitted), covered)


def _score(
    rivals: dict[int, _Rivals],
    folds: Folds,
    target: Expression,
    weights: str | None,
    unit: float,
    block: Block,
) -> tuple[PairedErrors, Moments]:
    """In units of the target's sd, since fourth powers of large errors would overflow."""
    assigned = folds.assign(block)
    tested = np.isin(assigned, list(rivals))
    block, assigned = block.where(tested), assigned[tested]
    predicted = np.empty((len(block), 4))
    for fold in np.unique(assigned).tolist():
        rows = np.flatnonzero(assigned == fold)
        predicted[rows] = rivals[fold].predict(block.take(rows))
    actual, sizes = target.evaluate(block)[:, None], weights_of(block, weights)
    groups = row_keys(block, folds.columns) if isinstance(folds, Grouped) else None
    return paired_errors((actual - predicted) / unit, sizes, groups), Moments.of(
        actual / unit, sizes
    )
