"""Tables with many numeric columns for their rows.

The few columns that pass a strict test get a search of their own. It competes with the search of
all columns or, where those are too many, with a penalized fit of some hundreds, which are screened
afresh in each inner fold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unbend.errors import UnbendError
from unbend.options import PenaltyKind
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.passes.source import MemorySource
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.screening import likely_columns, strong_columns, unit_scores
from unbend.search.parts import with_reference_levels
from unbend.search.score.candidate import Candidate
from unbend.search.score.holdout import inner_folds
from unbend.search.score.scorer import Scorer, Solver
from unbend.solvers.least_squares import Solution
from unbend.solvers.paths import Penalty, at_penalty, fit_path, lambda_grid

_CROWDED = 20  # Numeric columns, if there are under four rows for each.
_MOST_SEARCHED = 1000
_PATH_LENGTH = 15


def too_wide(problem: Problem, predictors: Predictors, rows: int) -> bool:
    return len(predictors.numbers) > min(max(rows, problem.settings.most_numbers), _MOST_SEARCHED)


def strong_few(
    problem: Problem, predictors: Predictors, forms: Sequence[Form]
) -> Predictors | None:
    """None where the columns are not crowded."""
    numbers, penalty, rows = predictors.numbers, problem.options.penalty, len(forms[0].y)
    kept, wide = _kept(problem, numbers), too_wide(problem, predictors, rows)
    if not wide and (len(numbers) - len(kept) < max(_CROWDED, rows / 4) or penalty.given):
        return None
    if len(kept) > _MOST_SEARCHED:
        raise UnbendError(
            f"The formula names {len(kept):,} columns, and fit can keep {_MOST_SEARCHED:,}."
            " Name the target alone to let it screen them, or use lm with a penalty."
        )
    if replace(penalty, kind=None, lambda_=None, l1_ratio=None).given:
        raise UnbendError(
            f"With {len(numbers):,} columns fit screens them first, and then takes no --scale,"
            " --rule or --unpenalized. Leave those out, or use lm."
        )
    scores = unit_scores(np.array([number.values for number in numbers]))
    strong = (strong_columns(scores, form.z) for form in forms if form is forms[0] or form.bend)
    return predictors.among([numbers[k] for k in np.unique(np.concatenate([kept, *strong]))])


def screened_many(problem: Problem, predictors: Predictors, scorer: Scorer) -> Iterator[Candidate]:
    options, gram, numbers = problem.options.penalty, scorer.gram, predictors.numbers
    values, kept = np.array([number.values for number in numbers]), _kept(problem, numbers)
    rows, most = len(scorer.response), problem.settings.most_numbers
    response = scorer.centred[0][:rows] / gram.root_weights
    bends: dict[Number, Bend] = {
        numbers[k]: None for k in likely_columns(values, response, kept, most)
    }
    fixed = with_reference_levels([*predictors.factors, *predictors.written])
    parts = [*(number.line(None) for number in bends), *fixed]
    others = gram.columns(gram.places(fixed))[:, :rows] / gram.root_weights
    folds = inner_folds(problem, MemorySource(gram.sample))
    fold, splits = folds.assign(gram.sample), []
    for k in folds.tested:
        if (train := np.isin(fold, folds.training(k))).any():
            screened = likely_columns(values[:, train], response[train], kept, most)
            columns = np.vstack([values[screened], others, response])
            moments = Moments.of(columns[:, train].T, gram.weights[train])
            splits.append((fold == k, moments, columns[:-1, fold == k]))
    kinds: list[PenaltyKind] = [options.kind] if options.kind else ["ridge", "lasso"]
    for penalty in (Penalty(options.l1_share(kind)) for kind in kinds if kind != "none"):
        grid = lambda_grid(scorer.moments(parts), penalty, count=_PATH_LENGTH)
        grid = grid if options.lambda_ is None else np.array([options.lambda_])
        errors = np.full((len(grid), rows), np.nan)
        for test, moments, x in splits:
            path = fit_path(moments, penalty, grid)
            errors[:, test] = response[test] - path.intercepts[:, None] - path.slopes @ x
        best = int(np.argmin(np.nansum(errors**2 * gram.weights, axis=1)))
        found = scorer.candidate(parts, _at(penalty, float(grid[best])), dict(bends))
        if (
            options.kind
            or found.solution.slopes[: len(bends)][[n.column in problem.kept for n in bends]].all()
        ):
            yield replace(found, held_out=scorer.response - errors[best], screened=True)


def _kept(problem: Problem, numbers: Sequence[Number]) -> Ints:
    return np.flatnonzero([number.column in problem.kept for number in numbers])


def _at(penalty: Penalty, lambda_: float) -> Solver:
    def solver(moments: Moments) -> Solution:
        slopes: Floats = fit_path(moments, penalty, [lambda_]).slopes[0]
        return at_penalty(moments, penalty, lambda_, slopes)

    return solver
