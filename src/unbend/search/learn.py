"""The whole procedure, from training rows to a choice. Each outer fold runs all of it again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.search.candidates import simple, wide
from unbend.search.candidates.cells import with_cells
from unbend.search.candidates.flexible import FlexibleEquations
from unbend.search.candidates.penalties import held_at
from unbend.search.candidates.simple import SimpleEquations
from unbend.search.forecast.equations import Forecasts, is_forecast, with_open_trend
from unbend.search.forecast.recurring import recurs
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.believed import Doubts, learn_doubts
from unbend.search.inputs.forms import Form, learn_forms
from unbend.search.inputs.predictors import Predictors, learn_predictors
from unbend.search.inputs.problem import Problem, weights_of
from unbend.search.inputs.strays import without_strays
from unbend.search.inputs.training import LEAST_ROWS, Training
from unbend.search.score.candidate import Candidate
from unbend.search.score.holdout import plan_holdout
from unbend.search.score.scorer import SearchRows, masked
from unbend.search.select import earned, promising, select
from unbend.solvers.least_squares import solve

_LEAST_SEARCH_ROWS = 3
_TYPOS = 5


@dataclass(frozen=True)
class Learned:
    problem: Problem
    training: Training  # Without the rows that were set aside.
    doubts: Doubts | None  # None if there were none.
    predictors: Predictors
    chosen: Candidate
    smooth: Candidate  # The same without its tables of cells.
    offered: tuple[Candidate, ...]  # The constant comes first.
    timeline: Timeline | None = None  # Of a forecast.


def learn(problem: Problem, training: Training) -> Learned:
    training, doubts, forms, predictors = _prepare(problem, training)
    settings, rows = problem.settings, _search_rows(problem, training, predictors, forms[0])
    constant = simple.constant(rows, forms[0])
    few = wide.strong_few(problem, predictors, forms)
    if few is None and is_forecast(problem, predictors, rows):
        return _forecast(problem, training, doubts, predictors, rows, forms, constant)
    offered: list[Candidate] = []
    if few is not None:
        found = _equations(problem, training, few, rows, forms, constant)
        offered += [replace(each, picked=settings.screening_optimism) for each in found]
    if not wide.too_wide(problem, predictors, len(training.sample)):
        offered += _equations(problem, training, predictors, rows, forms, constant)
    elif many := list(wide.screened_many(problem, predictors, select(offered, settings).scorer)):
        offered = many if problem.options.penalty.kind else offered + many
    shape, free = problem.options.shape, not problem.kept and problem.options.penalty.kind is None
    allowed = [each for each in offered if each.flexible and shape == "flexible"] or offered
    smooth = chosen = select([constant] * free + allowed, settings)
    if _may_flex(problem) and not chosen.constant and not chosen.screened:
        for richer in with_cells(smooth, predictors, problem.options.folds.time):
            chosen = (
                richer if select([masked(smooth, richer), richer], settings) is richer else smooth
            )
    if not chosen.flexible:
        smooth = chosen = plainest(chosen)
    return Learned(problem, training, doubts, predictors, chosen, smooth, (constant, *offered))


def _forecast(
    problem: Problem,
    training: Training,
    doubts: Doubts | None,
    predictors: Predictors,
    rows: SearchRows,
    forms: Sequence[Form],
    constant: Candidate,
) -> Learned:
    """The mean alone is no rival: a forecast's level follows the rows as far as they warrant."""
    time, settings = problem.options.folds.time, problem.settings
    timeline = Timeline.of(problem, rows.sample, training.survey.ranges[str(time)][1])
    predictors, unlinked = with_open_trend(predictors, time), [f for f in forms if not f.linked]
    starts = _believing(problem, predictors, rows, unlinked, constant)[1]
    offered = Forecasts(problem, predictors, timeline, starts).offered()
    smooth = offered[-1]
    chosen = select([smooth, *with_cells(smooth, predictors, time)], settings)
    return Learned(problem, training, doubts, predictors, chosen, smooth, tuple(offered), timeline)


def best_simple(learned: Learned) -> Candidate:
    simples = [each for each in learned.offered[1:] if not each.flexible]
    return select(simples, learned.problem.settings)


def plainest(candidate: Candidate) -> Candidate:
    """A simple equation, without the transforms whose removal would not raise its error."""
    while candidate.transformed:
        rivals = (simple.with_bend(candidate, number, None) for number in candidate.transformed)
        if earned(candidate, rival := min(rivals, key=lambda each: each.loss)):
            break
        candidate = rival
    return candidate


def _prepare(
    problem: Problem, training: Training
) -> tuple[Training, Doubts | None, list[Form], Predictors]:
    forms = learn_forms(problem, training)
    predictors = learn_predictors(problem, training, forms[0].y)
    if len(training.sample) < _LEAST_SEARCH_ROWS:
        return training, None, forms[:1], Predictors(offset=predictors.offset)
    doubts = learn_doubts(problem, training, predictors)
    if doubts and not recurs(problem, training.sample, ~doubts.believed(training.sample)):
        believed = training.where(problem, doubts.believed)
        low, high = believed.survey.ranges.get(doubts.column, (0, 0))
        if LEAST_ROWS <= believed.survey.rows < training.survey.rows and low < high:
            forms = learn_forms(problem, believed)
            return believed, doubts, forms, learn_predictors(problem, believed, forms[0].y)
    return training, None, forms, predictors


def _search_rows(
    problem: Problem, training: Training, predictors: Predictors, form: Form
) -> SearchRows:
    sample, ones = training.sample, np.ones(len(training.sample))
    given = weights_of(sample, problem.options.weights)
    weights = (ones if given is None else given) / training.unit_weight(problem)
    offset = ones * (predictors.offset.evaluate(sample) if predictors.offset else 0)
    holdout, unit = plan_holdout(problem, sample), float(form.y.std()) or 1.0
    return SearchRows(sample, weights, offset, holdout, unit, problem.settings)


def _equations(
    problem: Problem,
    training: Training,
    predictors: Predictors,
    rows: SearchRows,
    forms: Sequence[Form],
    constant: Candidate,
) -> Iterator[Candidate]:
    """For each form a simple equation and, if it is promising, a flexible one; then variations."""
    settings = problem.settings
    maker, starts = _believing(problem, predictors, rows, forms, constant)
    simples = [maker.transformed(start) for start in starts]
    ridge = _firmed(select(simples, settings))
    yield from (
        ridge if each.form is ridge.form else each
        for each in simples
        if problem.options.penalty.kind != "none"
    )
    gain = 0.0
    if _may_flex(problem):
        flexer = FlexibleEquations(training.survey.rows, settings)
        flexibles = {flexer.extended(each): each for each in promising(simples, settings)}
        best = select(flexibles, settings)
        richest = select([best, *flexer.with_surfaces(best, flexibles[best])], settings)
        yield from (
            _firmed(richest) if each is best else each for each in flexibles if each.flexible
        )
        gain = np.log(ridge.loss / richest.loss) * ridge.scorer.gram.weight
    # No penalty can gain more than the estimates' own variance costs.
    if gain < 2 * len(ridge.solution.slopes) and problem.options.penalty.kind in (None, "none"):
        unpenalized = list(simple.with_solver(ridge, solve))
        yield from unpenalized or [ridge] * (problem.options.penalty.kind == "none")
        if problem.options.penalty.kind is None:
            yield from simple.sparse(ridge, problem.kept)


def _believing(
    problem: Problem,
    predictors: Predictors,
    rows: SearchRows,
    forms: Sequence[Form],
    constant: Candidate,
) -> tuple[SimpleEquations, list[Candidate]]:
    """First equations, with any stray values or with the median in their place."""
    maker = SimpleEquations(problem, predictors, rows)
    starts = [maker.evened(form) for form in forms]
    tamed = [without_strays(number) for number in predictors.numbers]
    if tamed == predictors.numbers or problem.options.shape == "linear":
        return maker, starts
    other = SimpleEquations(problem, predictors.among(tamed), rows)
    rivals = [other.evened(form) for form in forms]
    rival, settings = select(rivals, problem.settings), problem.settings
    # The median misses a mistyped row by about what the mean alone would; a real one by more.
    charged = replace(select(starts, settings), picked=_TYPOS * constant.loss / rival.loss)
    return (other, rivals) if select([rival, charged], settings) is rival else (maker, starts)


def _firmed(candidate: Candidate) -> Candidate:
    """The evidence counts rows as independent, so groups and times may want more penalty."""
    rows, solution = candidate.scorer.rows, candidate.solution
    factors = rows.settings.firmer if rows.holdout.splits and solution.kind == "ridge" else ()
    firmer = (simple.refitted(candidate, candidate.parts, held_at(solution, f)) for f in factors)
    return select([candidate, *(replace(each, picked=1.0) for each in firmer)], rows.settings)


def _may_flex(problem: Problem) -> bool:
    return problem.options.shape in ("auto", "flexible") and not problem.options.penalty.given
