"""Proposals for tables with many numeric columns for their rows.

The few columns that pass a strict test get a search of their own. It competes with the search of
all columns or, where those are too many, with a penalized fit of some hundreds, which are screened
afresh in each inner fold.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from unbend.engine.held_out import Splits
from unbend.engine.parts import with_reference_levels
from unbend.errors import UnbendError
from unbend.options import PenaltyKind
from unbend.passes.blocks import Ints
from unbend.passes.moments import Moments
from unbend.passes.source import MemorySource
from unbend.search.candidate import Candidate
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem
from unbend.search.propose.equations import Proposals, equations
from unbend.search.propose.screening import Screen
from unbend.search.propose.simple import SimpleEquations
from unbend.search.sample import inner_folds
from unbend.search.scorer import Scorer
from unbend.search.select import select
from unbend.solvers.paths import Penalty, fit_path, lambda_grid, solve_at


def is_too_wide(problem: Problem, inputs: Inputs) -> bool:
    room = np.clip(len(inputs.training.sample), *problem.settings.wide.most_columns)
    return bool(len(inputs.predictors.numbers) > room)


def is_crowded(problem: Problem, inputs: Inputs) -> bool:
    least, rows_each = problem.settings.wide.crowded
    free = len(inputs.predictors.numbers) - len(_kept(problem, inputs.predictors))
    crowded = free >= max(least, len(inputs.training.sample) / rows_each)
    return is_too_wide(problem, inputs) or (crowded and not problem.options.penalty.given)


def propose_screened(inputs: Inputs, simple: SimpleEquations) -> Proposals:
    problem = simple.sample.problem
    numbers = inputs.predictors.numbers
    kept = _kept(problem, inputs.predictors)
    _require_screenable(problem, len(kept), len(numbers))
    screen = Screen.of(numbers, slice(None), problem.settings)
    forms = [form for form in inputs.forms if form is inputs.forms[0] or form.transform]
    strong = np.unique(np.concatenate([kept, *(screen.strong(form.z) for form in forms)]))
    few = SimpleEquations(simple.sample, inputs.predictors.among([numbers[k] for k in strong]))
    narrow = equations(inputs, few)
    if not is_too_wide(problem, inputs):
        return Proposals.of(inputs, simple, narrow + equations(inputs, simple))
    many = list(_penalized(inputs.predictors, select(narrow).scorer, screen))
    return Proposals.of(
        inputs, simple, many if many and problem.options.penalty.kind else narrow + many
    )


def _require_screenable(problem: Problem, kept: int, offered: int) -> None:
    if kept > (most := problem.settings.wide.most_columns[1]):
        raise UnbendError(
            f"The formula names {kept:,} columns, and fit can keep {most:,}."
            " Name the target alone to let it screen them, or use lm with a penalty."
        )
    if replace(problem.options.penalty, kind=None, lambda_=None, l1_ratio=None).given:
        raise UnbendError(
            f"With {offered:,} columns fit screens them first, and then takes no --scale,"
            " --rule or --unpenalized. Leave those out, or use lm."
        )


def _penalized(predictors: Predictors, scorer: Scorer, screen: Screen) -> Iterator[Candidate]:
    """No fold's fit has the same columns, so this alone refits to hold rows out."""
    sample = scorer.sample
    problem = sample.problem
    asked = problem.options.penalty
    numbers = predictors.numbers
    likely = partial(
        Screen.likely, kept=_kept(problem, predictors), most=problem.settings.wide.most_columns[0]
    )
    fixed = with_reference_levels([*predictors.factors, *predictors.written])
    rest = scorer.draft(fixed, None, {})
    others = scorer.products.values_within(rest.matrix)[1:]
    response = scorer.draft([], None, {}).residual

    splits = Splits.of(inner_folds(problem, MemorySource(sample.block)), sample.block)
    folds = []
    for fold, tested in enumerate(splits.folds):
        training = np.flatnonzero(splits.training(fold))
        chosen = likely(screen.on(training), response[training])
        columns = np.vstack([*(numbers[k].values for k in chosen), others, response])
        moments = Moments.of(columns.take(training, axis=1).T, scorer.weights[training])
        folds.append((tested, moments, columns[:-1, tested]))

    transforms = dict.fromkeys(numbers[k] for k in likely(screen, response))
    parts = [*(number.line(None) for number in transforms), *fixed]
    whole = scorer.draft(parts, None, transforms).estimate.moments
    kinds: list[PenaltyKind] = [asked.kind] if asked.kind else ["ridge", "lasso"]
    for penalty in (Penalty(asked.l1_share(kind)) for kind in kinds if kind != "none"):
        grid = lambda_grid(whole, penalty, count=problem.settings.penalties.path_length)
        grid = grid if asked.lambda_ is None else np.array([asked.lambda_])
        errors = np.full((len(grid), len(response)), np.nan)
        for tested, moments, x in folds:
            path = fit_path(moments, penalty, grid)
            errors[:, tested] = response[tested] - path.intercepts[:, None] - path.slopes @ x
        best = int(np.argmin(np.nansum(errors**2 * scorer.weights, axis=1)))
        solve = partial(solve_at, penalty, float(grid[best]), whole.weight, None)
        found = scorer.draft(parts, solve, transforms)
        named = [number.column in problem.kept for number in transforms]
        if asked.kind or found.solution.slopes[: len(named)][named].all():
            yield replace(found, own_predictions=scorer.response - errors[[best]], screened=True)


def _kept(problem: Problem, predictors: Predictors) -> Ints:
    return np.flatnonzero([number.column in problem.kept for number in predictors.numbers])
