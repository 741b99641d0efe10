"""Tables with too many columns to search: screen them, inside each fold, then search the rest.

Two candidates come of it. The few columns that pass a strict test get the ordinary search. Against
that stands a penalized fit of some hundreds, for when many columns each say a little.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from unbend.errors import UnbendError
from unbend.options import PenaltyKind, PenaltyOptions
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.passes.source import MemorySource
from unbend.search.choose import Choice, Search
from unbend.search.holdout import inner_folds
from unbend.search.inputs import Inputs
from unbend.search.numbers import Number
from unbend.search.problem import Problem
from unbend.search.shrinkage import Fit, at_penalty
from unbend.search.targets import Target
from unbend.search.trials import Goal, Judge, Trial
from unbend.solvers.paths import Penalty, fit_path, lambda_grid

MOST_SCREENED = 300
_MOST_SEARCHED = 1000
_MOST_STEPS = 100
_PATH_LENGTH = 15


def is_wide(inputs: Inputs, rows: int) -> bool:
    return len(inputs.numbers) > min(max(rows, MOST_SCREENED), _MOST_SEARCHED)


def search_wide(
    problem: Problem, inputs: Inputs, judge: Judge, targets: list[Target], rows: int
) -> tuple[Search, Choice]:
    penalty = problem.options.penalty
    if penalty != PenaltyOptions(
        kind=penalty.kind, lambda_=penalty.lambda_, l1_ratio=penalty.l1_ratio
    ):
        raise UnbendError(
            f"With {len(inputs.numbers):,} columns fit screens them first, and then takes no"
            " --scale, --rule or --unpenalized. Leave those out, or use lm."
        )
    values = np.array([number.values for number in inputs.numbers])
    kept = np.flatnonzero([number.column in problem.kept for number in inputs.numbers])
    kept = kept if len(kept) <= _MOST_SEARCHED else kept[:0]
    scores = _scores(values)
    strong = np.unique(np.concatenate([kept, *(_forward(scores, t.z) for t in targets)]))
    few = [inputs.numbers[k] for k in strong]
    columns = {number.column for number in few}
    optional = [part for part in inputs.optional if columns.issuperset(part.columns)]
    search = Search(problem, replace(inputs, numbers=few, optional=optional), judge, rows)
    choice = search.run(targets)
    if penalty.kind == "none":
        return search, choice
    kinds: list[PenaltyKind] = [penalty.kind] if penalty.kind else ["ridge", "lasso"]
    many = _penalized(problem, inputs, judge, choice.simple.goal, values, kept, kinds)
    best = min(many.values(), key=lambda trial: trial.loss)
    if penalty.kind or (judge.beats(best, choice.chosen, 0.5) and search.keeps(best)):
        by_penalty = choice.by_penalty | many
        return search, replace(choice, chosen=best, simple=best, by_penalty=by_penalty)
    return search, choice


def _scores(values: Floats) -> Floats:
    """Rows of length 1, clipped so that one far value cannot carry a column in."""
    scores = values - values.mean(axis=1, keepdims=True)
    reach = 3 * scores.std(axis=1, keepdims=True)
    np.clip(scores, -reach, reach, out=scores)
    scores -= scores.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    return scores / np.where(lengths > 0, lengths, np.inf)


def _forward(scores: Floats, response: Floats) -> Ints:
    """Forward selection, cut where the gain no longer beats the best of so many noise columns."""
    rows, residual = len(response), response - response.mean()
    room, basis = np.ones(len(scores)), np.zeros((0, rows))
    charge = 2 * math.log(len(scores)) + 3
    chosen, total, best, count = [], 0.0, 0.0, 0
    while len(chosen) < min(_MOST_STEPS, rows // 5, count + 8) and (left := residual @ residual):
        gains = (scores @ residual) ** 2 / np.where(room > 1e-6, room, np.inf)
        chosen.append(int(gains.argmax()))
        direction = scores[chosen[-1]] - (basis @ scores[chosen[-1]]) @ basis
        direction /= np.linalg.norm(direction) or 1
        basis, residual = (
            np.vstack([basis, direction]),
            residual - (direction @ residual) * direction,
        )
        room -= (scores @ direction) ** 2
        total += (rows - len(chosen)) * math.log(
            left / max(residual @ residual, 1e-20 * left)
        ) - charge
        if total > best:
            best, count = total, len(chosen)
    return np.array(chosen[:count], dtype=np.int64)


def _screen(values: Floats, response: Floats, kept: Ints) -> Ints:
    scores = _scores(values)
    strength = np.abs(scores @ (response - response.mean()))
    strength[np.append(kept, _forward(scores, response))] = np.inf
    return np.sort(np.argsort(-strength, kind="stable")[: max(MOST_SCREENED, len(kept))])


def _penalized(
    problem: Problem,
    inputs: Inputs,
    judge: Judge,
    goal: Goal,
    values: Floats,
    kept: Ints,
    kinds: list[PenaltyKind],
) -> dict[PenaltyKind, Trial]:
    bench, response, options = judge.bench, goal.response, problem.options.penalty
    fixed = [part.with_reference_level() for part in (*inputs.factors, *inputs.written)]
    bends: dict[Number, None] = {inputs.numbers[k]: None for k in _screen(values, response, kept)}
    parts = [*(number.line(None) for number in bends), *fixed]
    whole = bench.moments(bench.places(parts), response)
    others = bench.columns(bench.places(fixed)) / bench.root_weights
    penalties = {kind: Penalty(options.l1_share(kind)) for kind in kinds}
    grids = {
        kind: lambda_grid(whole, penalty, count=_PATH_LENGTH)
        if options.lambda_ is None
        else np.array([options.lambda_])
        for kind, penalty in penalties.items()
    }
    errors = {kind: np.full((len(grids[kind]), len(response)), np.nan) for kind in kinds}
    folds = inner_folds(problem, MemorySource(bench.sample))
    fold = folds.assign(bench.sample)
    for k in folds.tested:
        train, test = np.isin(fold, folds.training(k)), fold == k
        if train.any():
            screened = _screen(values[:, train], response[train], kept)
            columns = np.vstack([values[screened], others, response])
            moments = Moments.of(columns[:, train].T, bench.weights[train])
            for kind, penalty in penalties.items():
                path = fit_path(moments, penalty, grids[kind])
                fitted = path.intercepts[:, None] + path.slopes @ columns[:-1, test]
                errors[kind][:, test] = response[test] - fitted
    trials = {}
    for kind, penalty in penalties.items():
        best = int(np.argmin(np.nansum(errors[kind] ** 2 * bench.weights, axis=1)))
        fitter = partial(_at, kind, penalty, float(grids[kind][best]))
        trial = judge.trial(goal, parts, fitter, dict(bends), errors[kind][best])
        # Screening used these rows, so their leverage says nothing of a new row's.
        trials[kind] = replace(trial, leverage=np.zeros(len(response)), screened=True)
    return trials


def _at(kind: PenaltyKind, penalty: Penalty, lambda_: float, moments: Moments) -> Fit:
    return at_penalty(
        kind, moments, penalty, lambda_, fit_path(moments, penalty, [lambda_]).slopes[0]
    )
