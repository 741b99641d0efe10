"""Tables with many columns for their rows.

The few columns that pass a strict test get a search of their own. It competes with the search of
all columns or, where those are too many, with a penalized fit of some hundreds, which are screened
afresh in each inner fold.
"""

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
from unbend.search.numbers import Number
from unbend.search.screening import MOST_SCREENED, likely_columns, strong_columns, unit_scores
from unbend.search.shrinkage import Fit, at_penalty
from unbend.search.targets import Target
from unbend.search.trials import Goal, Margin, Trial
from unbend.solvers.paths import Penalty, fit_path, lambda_grid

_CROWDED = 20  # Numeric columns, if there are under four rows for each.
_MOST_SEARCHED = 1000
_PATH_LENGTH = 15
_FEW = Margin(errors=1.0, rows=10.0)  # Large, since the same rows chose the columns.
_MANY = Margin(errors=0.5)


def search_any_width(search: Search, targets: list[Target]) -> tuple[Search, Choice]:
    problem, numbers, judge = search.problem, search.inputs.numbers, search.judge
    penalty, rows = problem.options.penalty, len(targets[0].y)
    wide = len(numbers) > min(max(rows, MOST_SCREENED), _MOST_SEARCHED)
    free = sum(number.column not in problem.kept for number in numbers)
    if not wide and (free < max(_CROWDED, rows / 4) or penalty.given):
        return search, search.run(targets)
    values = np.array([number.values for number in numbers])
    kept = np.flatnonzero([number.column in problem.kept for number in numbers])
    if len(kept) > _MOST_SEARCHED:
        raise UnbendError(
            f"The formula names {len(kept):,} columns, and fit can keep {_MOST_SEARCHED:,}."
            " Name the target alone to let it screen them, or use lm with a penalty."
        )
    scores = unit_scores(values)
    strong = np.unique(np.concatenate([kept, *(strong_columns(scores, t.z) for t in targets)]))
    narrow = search.among([numbers[k] for k in strong])
    few = narrow.run(targets)
    if not wide:
        every = search.run(targets)
        return (narrow, few) if judge.beats(few.chosen, every.chosen, _FEW) else (search, every)
    _refuse_settings(penalty, len(numbers))
    if penalty.kind == "none":
        return narrow, few
    kinds: list[PenaltyKind] = [penalty.kind] if penalty.kind else ["ridge", "lasso"]
    many = _penalized(search, few.simple.goal, values, kept, kinds)
    best = min(many.values(), key=lambda trial: trial.loss)
    wins = judge.beats(best, few.chosen, _MANY) and search.predicts(best, few.mean)
    if penalty.kind or (wins and search.keeps(best)):
        return narrow, replace(few, chosen=best, simple=best, by_penalty=few.by_penalty | many)
    return narrow, few


def _refuse_settings(penalty: PenaltyOptions, columns: int) -> None:
    if replace(penalty, kind=None, lambda_=None, l1_ratio=None).given:
        raise UnbendError(
            f"With {columns:,} columns fit screens them first, and then takes no --scale, --rule or"
            " --unpenalized. Leave those out, or use lm."
        )


def _penalized(
    search: Search,
    goal: Goal,
    values: Floats,
    kept: Ints,
    kinds: list[PenaltyKind],
) -> dict[PenaltyKind, Trial]:
    problem, inputs, judge = search.problem, search.inputs, search.judge
    bench, response, options = judge.bench, goal.response, problem.options.penalty
    fixed = [part.with_reference_level() for part in (*inputs.factors, *inputs.written)]
    bends: dict[Number, None] = {
        inputs.numbers[k]: None for k in likely_columns(values, response, kept)
    }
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
            screened = likely_columns(values[:, train], response[train], kept)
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
        trials[kind] = replace(trial, screened=True)
    return trials


def _at(kind: PenaltyKind, penalty: Penalty, lambda_: float, moments: Moments) -> Fit:
    return at_penalty(
        kind, moments, penalty, lambda_, fit_path(moments, penalty, [lambda_]).slopes[0]
    )
