"""The whole procedure, from training rows to a choice. Each outer fold runs all of it again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbend.search.candidates import simple, wide
from unbend.search.candidates.cells import with_cells
from unbend.search.candidates.flexible import FlexibleEquations, blended
from unbend.search.candidates.penalties import held_at
from unbend.search.candidates.short import ShortEquations
from unbend.search.candidates.simple import SimpleEquations
from unbend.search.forecast.equations import Forecasts, is_forecast, with_open_trend
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.believed import Doubts
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.prepare import Inputs, prepare, without_strays
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.strays import Strays
from unbend.search.inputs.training import Training
from unbend.search.score.candidate import Candidate
from unbend.search.score.scorer import SearchRows, masked
from unbend.search.select import earned, promising, select, trust
from unbend.solvers.least_squares import solve


@dataclass(frozen=True)
class Learned:
    problem: Problem
    training: Training  # Without the rows that were set aside, and with any strays mended.
    doubts: Doubts | None  # None if no row was set aside.
    strays: tuple[Strays, ...]
    predictors: Predictors
    chosen: Candidate
    smooth: Candidate  # The same without its tables of cells.
    offered: tuple[Candidate, ...]  # The constant comes first.
    timeline: Timeline | None = None  # Of a forecast.


def learn(problem: Problem, training: Training) -> Learned:
    settings, options = problem.settings, problem.options
    inputs, maker = _believed(problem, prepare(problem, training))
    if options.max_terms:
        return _short(problem, inputs, maker.rows, options.max_terms)
    few = wide.strong_few(problem, inputs.predictors, inputs.forms)
    if few is None and is_forecast(problem, inputs.predictors, maker.rows):
        return _forecast(problem, inputs, maker.rows)
    constant = simple.constant(maker.rows, inputs.forms[0])
    offered = list(_of_any_width(problem, inputs, maker, few))
    free = not problem.kept and options.penalty.kind is None
    allowed = [each for each in offered if each.flexible and options.shape == "flexible"] or offered
    smooth = chosen = _steadied(select([constant] * free + allowed, settings), offered, inputs)
    if _may_flex(problem) and not chosen.constant and not chosen.screened:
        for richer in with_cells(smooth, inputs.predictors, options.folds.time):
            if select([masked(smooth, richer), richer], settings) is richer:
                chosen = richer
    if not chosen.flexible:
        smooth = chosen = plainest(chosen)
    given = inputs.training, inputs.doubts, inputs.strays, inputs.predictors
    return Learned(problem, *given, chosen, smooth, (constant, *offered))


def _short(problem: Problem, inputs: Inputs, rows: SearchRows, most: int) -> Learned:
    search = ShortEquations(problem, inputs.predictors, rows, most, problem.settings.short_rows[0])
    chosen = search.choose(offered := search.best(inputs.forms))
    given = inputs.training, inputs.doubts, inputs.strays, inputs.predictors
    constant = simple.constant(rows, inputs.forms[0])
    return Learned(problem, *given, chosen, chosen, (constant, *offered))


def _forecast(problem: Problem, inputs: Inputs, rows: SearchRows) -> Learned:
    """The mean alone is no rival: a forecast's level follows the rows as far as they warrant."""
    time, training = problem.options.folds.time, inputs.training
    timeline = Timeline.of(problem, training)
    predictors = with_open_trend(inputs.predictors, time)
    maker = SimpleEquations(problem, predictors, rows)
    starts = [maker.evened(form) for form in inputs.forms if not form.linked]
    offered = Forecasts(problem, predictors, timeline, starts).offered()
    smooth = offered[-1]
    chosen = select([smooth, *with_cells(smooth, predictors, time)], problem.settings)
    given = training, inputs.doubts, inputs.strays, predictors
    return Learned(problem, *given, chosen, smooth, tuple(offered), timeline)


def best_simple(learned: Learned) -> Candidate:
    simples = [each for each in learned.offered[1:] if not each.flexible]
    return select(simples, learned.problem.settings)


def plainest(candidate: Candidate) -> Candidate:
    """A simple equation, without the transforms whose removal would not raise its error."""
    before = None
    while candidate is not before:
        before = candidate
        for number in before.transformed:
            if not earned(candidate, rival := simple.with_bend(candidate, number, None)):
                candidate = rival
    return candidate


def _believed(problem: Problem, inputs: Inputs) -> tuple[Inputs, SimpleEquations]:
    """With any stray values, or with the median in their place."""
    settings, tamed = problem.settings, without_strays(problem, inputs)
    maker = SimpleEquations(problem, inputs.predictors, SearchRows.of(problem, inputs))
    if tamed is None or wide.too_wide(problem, inputs.predictors, len(inputs.training.sample)):
        return inputs, maker
    other = SimpleEquations(problem, tamed.predictors, SearchRows.of(problem, tamed))
    forms = [form for form in inputs.forms if not form.linked] or inputs.forms
    believing, rival = (select(map(each.evened, forms), settings) for each in (maker, other))
    # The median misses a mistyped row by about what the mean alone would; a real one by more.
    typos = settings.stray_charge * simple.constant(maker.rows, forms[0]).loss / rival.loss
    found = select([rival, replace(believing, picked=typos)], settings)
    return (tamed, other) if found is rival else (inputs, maker)


def _of_any_width(
    problem: Problem, inputs: Inputs, maker: SimpleEquations, few: Predictors | None
) -> Iterator[Candidate]:
    settings, predictors, narrow = problem.settings, inputs.predictors, []
    if few is not None:
        found = _equations(problem, inputs, SimpleEquations(problem, few, maker.rows))
        narrow = [replace(each, picked=settings.screening_optimism) for each in found]
    if not wide.too_wide(problem, predictors, len(inputs.training.sample)):
        yield from (*narrow, *_equations(problem, inputs, maker))
    else:
        many = list(wide.screened_many(problem, predictors, select(narrow, settings).scorer))
        yield from many if many and problem.options.penalty.kind else narrow + many


def _equations(problem: Problem, inputs: Inputs, maker: SimpleEquations) -> Iterator[Candidate]:
    """For each form a simple equation and, if it is promising, a flexible one; then variations."""
    settings, kind, gain = problem.settings, problem.options.penalty.kind, 0.0
    simples = maker.for_forms(inputs.forms)
    ridge = _firmed(select(simples, settings))
    if kind != "none":
        yield from (ridge if each.form is ridge.form else each for each in simples)
    if _may_flex(problem):
        flexer = FlexibleEquations(inputs.training.survey.rows, settings)
        flexibles = {flexer.extended(each): each for each in promising(simples, settings)}
        best = select(flexibles, settings)
        richest = _firmed(select([best, *flexer.with_surfaces(best, flexibles[best])], settings))
        yield from (richest if each is best else each for each in flexibles if each.flexible)
        gain = np.log(ridge.loss / richest.loss) * ridge.scorer.gram.weight
    # No penalty can gain more than the estimates' own variance costs.
    if gain < 2 * len(ridge.solution.slopes) and kind in (None, "none"):
        yield from list(simple.with_solver(ridge, solve)) or [ridge] * (kind == "none")
        yield from simple.sparse(ridge, problem.kept) if kind is None else ()


def _steadied(chosen: Candidate, offered: list[Candidate], inputs: Inputs) -> Candidate:
    """A flexible equation that wins narrowly is shrunk toward the simple one inside it."""
    lines = tuple(part for part in chosen.parts if not part.flexible)
    if chosen.flexible and not inputs.training.sampled:
        for simpler in (
            each for each in offered if each.form is chosen.form and each.parts == lines
        ):
            if (share := trust(chosen, simpler, chosen.scorer.rows.settings)) < 0.99:
                return blended(chosen, simpler, share)
    return chosen


def _firmed(candidate: Candidate) -> Candidate:
    """The evidence counts rows as independent, so groups and times may want more penalty."""
    rows, solution = candidate.scorer.rows, candidate.solution
    factors = rows.settings.firmer if rows.holdout.splits and solution.kind == "ridge" else ()
    for factor in factors:
        firmer = replace(
            simple.refitted(candidate, candidate.parts, held_at(solution, factor)), picked=1.0
        )
        if select([candidate, firmer], rows.settings) is not firmer:
            break
        candidate = firmer
    return candidate


def _may_flex(problem: Problem) -> bool:
    return problem.options.shape in ("auto", "flexible") and not problem.options.penalty.given
