"""Held-out error of written models, on the same rows and folds, in the target's own units."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from unbend.errors import UnbendError
from unbend.inference.equation import Equation
from unbend.inference.linear_fit import LinearFit, learn_frame, solved
from unbend.inference.observations import Observations, RowRule, observe
from unbend.inference.paired import PairedErrors, paired_errors
from unbend.inference.precision import least_squares
from unbend.inference.saving import classical
from unbend.inference.survey import survey
from unbend.model.classical import Classical, bends
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds, plan_folds
from unbend.passes.hashing import row_keys
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.solvers.tuning import training_sets
from unbend.terms.formula import Formula
from unbend.terms.inverse import Inverse, invert_response
from unbend.terms.learning import distinct
from unbend.terms.syntax import Syntax

Predict = Callable[[Block], Floats]

# Functions that learn nothing from the rows; and those whose learning an intercept undoes.
_FIXED = {"I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "asinh", "factor", "offset"}
_AFFINE = {"scale", "zscore", "minmax", "robust", "poly"}


class CrossValidation(msgspec.Struct, frozen=True):
    """Pooled over the held-out rows. None if some row had no finite prediction."""

    rmse: float | None
    r_squared: float | None
    rows: int
    folds: int
    scheme: str  # In words, as in "5 shuffled folds".


@dataclass(frozen=True)
class HeldOut:
    errors: PairedErrors
    by_model: tuple[CrossValidation, ...]


def cross_validate(fits: Sequence[LinearFit]) -> HeldOut:
    """The fits share their table, request and rows."""
    source, request = fits[0].observations.source, fits[0].request
    options, weights = request.folds, request.weights
    inverses = [invert_response(fit.equation.response, source) for fit in fits]
    _require_one_target(fits, inverses)
    by_row = options.folds == "loo" and options.group is None and options.time is None
    predictors: list[Predict]
    if by_row and all(map(_has_shortcut, fits, inverses)):
        folds, count = None, fits[0].rows
        predictors = [
            partial(_left_out, f.equation, i) for f, i in zip(fits, inverses, strict=True)
        ]
    else:
        folds = plan_folds(source, options)
        refits = [dict(_refits(fit, folds)) for fit in fits]
        if not (count := len(refits[0])):
            raise UnbendError("The usable rows all fall in one fold, so none can be held out.")
        predictors = [partial(_out_of_fold, folds, models) for models in refits]
        tested = list(refits[0])
        source = folds.rows_in(source, tested)
    target = inverses[0].target

    def summarize(block: Block) -> tuple[PairedErrors, Moments]:
        actual, sizes = target.evaluate(block), block.numbers(weights) if weights else None
        errors = np.column_stack([actual - predict(block) for predict in predictors])
        groups = None if options.group is None else row_keys(block, [options.group])
        return paired_errors(errors, sizes, groups), Moments.of(actual[:, None].copy(), sizes)

    names = distinct([*(fit.equation.names for fit in fits), folds.needs if folds else ()])
    errors, spread = source.map_merge(
        summarize, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1])), names
    )
    scheme = "leave-one-out" if by_row else f"{count} {options.scheme}"
    scores = (
        (float(rmse), float(1 - total / spread.scatter[0, 0])) if total < np.inf else (None, None)
        for rmse, total in zip(errors.rmse, errors.totals, strict=True)
    )
    return HeldOut(
        errors, tuple(CrossValidation(a, b, errors.rows, count, scheme) for a, b in scores)
    )


def _require_one_target(fits: Sequence[LinearFit], inverses: Sequence[Inverse]) -> None:
    for fit, inverse in zip(fits, inverses, strict=True):
        if inverse.target != inverses[0].target:
            first, other = fits[0].formula.response.label, fit.formula.response.label
            raise UnbendError(
                f"{first} and {other} cannot be turned back into the same target, so their errors "
                "cannot be compared. Give every formula one target, as it is or transformed."
            )


def _learns_nothing(formula: Formula) -> bool:
    """Whether the design spans the same space whichever rows it is learned from, levels aside."""

    def fixed(syntax: Syntax) -> bool:
        return all(node.value in _FIXED for node in syntax.walk() if node.kind == "call")

    crossed = {i for term in formula.terms if len(term) > 1 for i in term}
    parts = [written.syntax for written in (formula.response, *formula.offsets)]
    for i, written in enumerate(formula.variables):
        syntax = written.syntax
        undone = syntax.kind == "call" and syntax.value in _AFFINE and i not in crossed
        parts += syntax.parts if undone and formula.intercept else [syntax]
    return all(map(fixed, parts))


def _has_shortcut(fit: LinearFit, inverse: Inverse) -> bool:
    if bends(inverse) or not _learns_nothing(fit.formula):
        return False
    return not np.isnan(survey(fit.equation, fit.observations.source, fit.rows).press)


def _left_out(equation: Equation, inverse: Inverse, block: Block) -> Floats:
    rows = equation.rows(block)
    return inverse.apply(rows.response - rows.left_out)


def _refits(fit: LinearFit, folds: Folds) -> Iterator[tuple[int, tuple[Equation, Classical]]]:
    """Each from the folds' cross-products, unless terms or levels must be learned anew."""
    source, label = fit.observations.source, fit.formula.response.label
    own = RowRule(fit.observations.rule.frames[:1], fit.request.weights)
    whole, fixed = observe(own, fit.table, source, label, folds), _learns_nothing(fit.formula)
    for fold, moments in training_sets(whole.parts, folds):
        training = whole.training(folds.rows_in(source, folds.training(fold)), moments)
        solution = least_squares(training, strict=False)
        if not fixed or solution.rank < fit.rank:
            # With a single level left, say, there is nothing to learn, and that column is aliased.
            with suppress(UnbendError):
                training = _relearn(fit, training.source)
                solution = least_squares(training, strict=False)
        equation = solved(training, solution)
        yield fold, (equation, classical(equation, training.source))


def _relearn(fit: LinearFit, source: Source) -> Observations:
    rule = RowRule((learn_frame(fit.formula, source, fit.request),), fit.request.weights)
    return observe(rule, fit.table, source, fit.formula.response.label)


def _out_of_fold(
    folds: Folds, models: dict[int, tuple[Equation, Classical]], block: Block
) -> Floats:
    """The mean; where smearing has none, the median or the edge of the target's range."""
    assigned, predicted = folds.assign(block), np.empty(len(block))
    for fold in np.unique(assigned):
        (equation, outcome), rows = models[fold], np.flatnonzero(assigned == fold)
        fitted = equation.fitted(block.select(equation.design.columns).take(rows))
        mean = outcome.mean(fitted)
        predicted[rows] = np.where(np.isnan(mean), outcome.inverse.limit(fitted), mean)
    return np.where(np.isnan(predicted), np.inf, predicted)
