"""Held-out error of written models, on the same rows and folds, in the target's own units."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from unbend.engine.estimate import Estimate, as_far_as_it_goes, least_squares_step, response_moments
from unbend.engine.losses import Loss, PairedLosses, given, squared
from unbend.engine.outcomes import outcome_of
from unbend.engine.penalized import moments_by_fold
from unbend.engine.precision import least_squares
from unbend.engine.resample import Predict, held_out, resample
from unbend.engine.spec import Spec
from unbend.engine.sums import Sums
from unbend.engine.written import WrittenFit, learn_spec
from unbend.errors import UnbendError
from unbend.inference.equation import FittedEquation
from unbend.inference.survey import survey
from unbend.model.families import Censored, Ordinal
from unbend.model.likelihood import Likelihood
from unbend.model.outcomes import Classical
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds, plan_folds
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.record import Record
from unbend.solvers.tuning import training_sets
from unbend.terms.expressions import Expression
from unbend.terms.formula import Formula
from unbend.terms.learning import distinct
from unbend.terms.syntax import Syntax

# Functions that learn nothing from the rows; and those whose learning an intercept undoes.
_FIXED = {"I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "asinh", "factor", "offset"}
_AFFINE = {"scale", "zscore", "minmax", "robust", "poly"}
_MOST_SHARED = 20  # Folds whose cross-products are held at once.
_FAINT_PRIOR = 1e-4  # On own parameters: it keeps them finite, and barely moves them.


class CrossValidation(Record):
    """Pooled over the held-out rows. None if some row had no finite prediction."""

    rmse: float | None
    r_squared: float | None
    rows: int
    folds: int
    scheme: str  # In words, as in "5 shuffled folds".
    loss: float | None = None  # The mean of a family's own, by which such models are ranked.

    @property
    def score(self) -> float | None:
        return self.rmse if self.loss is None else self.loss


class HeldOut(NamedTuple):
    losses: PairedLosses  # Those that rank the models.
    by_model: tuple[CrossValidation, ...]


class _Refit(NamedTuple):
    predict: Predict
    likelihood: Likelihood  # With its own parameters from the same rows.


def cross_validate(fits: Sequence[WrittenFit]) -> HeldOut:
    """The fits share their table, request and rows."""
    first = fits[0]
    source = first.observations.source
    options = first.request.folds
    spec = first.spec
    target = _one_target(fits)
    by_row = options.folds == "loo" and options.group is None and options.time is None
    models = [{0: found} for fit in fits if by_row and (found := _by_leverage(fit))]
    folds = None
    if len(models) < len(fits):
        folds = plan_folds(source, options)
        models = [_without_each_fold(fit, folds) for fit in fits]
        source = folds.rows_in(source, list(models[0]))
    count = len(models[0]) if folds else first.rows
    names = distinct(fit.spec.columns for fit in fits)

    def scored(predict: Callable[[_Refit], Predict], loss: Loss) -> PairedLosses:
        by_fold = {k: partial(_side_by_side, [predict(m[k]) for m in models]) for k in models[0]}
        return held_out(by_fold, source, folds, target, spec.weights, names, loss)

    losses = errors = scored(attrgetter("predict"), squared)
    if spec.likelihood.rules.robust:  # Robust losses compare only on one scale.
        likelihood = min((fit.spec.likelihood for fit in fits), key=lambda each: each.scale or 0)
        losses = scored(attrgetter("predict"), likelihood.loss)
    elif not spec.likelihood.constant_curvature:
        losses = scored(lambda each: partial(_own_losses, each, target), given)
    spread = response_moments(replace(spec, response=target), source).scatter[0, 0]
    scheme = "leave-one-out" if by_row else f"{count} {options.scheme}"
    figures = np.array([errors.rmse, 1 - errors.totals / spread, losses.scores]).T
    if not spec.likelihood.of_mean:
        figures[:, :2] = np.nan
    by_model = (
        CrossValidation(rmse, fit, errors.rows, count, scheme, None if losses is errors else loss)
        for rmse, fit, loss in np.where(np.isfinite(figures), figures, None).tolist()  # type: ignore[call-overload]
    )
    return HeldOut(losses, tuple(by_model))


def _own_losses(refit: _Refit, target: Expression, block: Block) -> Floats:
    return refit.likelihood.held_out_loss(target.observe(block), refit.predict(block))


def _one_target(fits: Sequence[WrittenFit]) -> Expression:
    first = fits[0]
    way = ", as it is or transformed" if first.spec.likelihood.linear else ""
    for fit in fits:
        if (fit.target, fit.spec.weights) != (first.target, first.spec.weights):
            raise UnbendError(
                f"{first.formula.response.label} and {fit.formula.response.label} cannot be turned "
                "back into the same target, so their errors cannot be compared. Give every formula "
                f"one target{way}."
            )
    return first.target


def _learns_nothing(formula: Formula) -> bool:
    """Whether the design spans the same space whichever rows it is learned from, levels aside."""

    def fixed(syntax: Syntax) -> bool:
        return all(node.value in _FIXED for node in syntax.walk() if node.kind == "call")

    crossed = {i for term in formula.terms if len(term) > 1 for i in term}
    parts = [formula.response, *formula.offsets]
    for i, syntax in enumerate(formula.variables):
        undone = syntax.kind == "call" and syntax.value in _AFFINE and i not in crossed
        parts += syntax.parts if undone and formula.intercept else [syntax]
    return all(map(fixed, parts)) and all(map(_learns_nothing, formula.sides))


def _by_leverage(fit: WrittenFit) -> _Refit | None:
    """Leave-one-out predictions with no refit, where those are exact."""
    outcome = fit.outcome
    absorption = fit.estimate.absorption
    if not (fit.spec.ordinary and _learns_nothing(fit.formula)):
        return None
    if outcome.transformed or (absorption and not absorption.solver.exact_leverage):
        return None
    equation = FittedEquation.of(fit.estimate)

    def predict(block: Block) -> Floats:
        rows = equation.rows(block)
        return outcome.mean(rows.response - rows.left_out)

    press = survey(equation, fit.observations.source, fit.rows).press
    return None if np.isnan(press) else _Refit(predict, fit.spec.likelihood)


def _without_each_fold(fit: WrittenFit, folds: Folds) -> dict[int, _Refit]:
    """Under plain least squares, one pass gives every fold's cross-products."""
    source = fit.observations.source
    known = {}
    if _is_plain(fit.spec) and _learns_nothing(fit.formula) and folds.count <= _MOST_SHARED:
        known = dict(training_sets(moments_by_fold(fit.spec, source, folds), folds))
    return resample(partial(_without_fold, fit, known), source, folds)


def _without_fold(
    fit: WrittenFit, known: dict[int, Moments], training: Source, fold: int
) -> _Refit:
    """Where smearing has no mean, it predicts the median or the edge of the target's range."""
    found = _refit(fit.spec, training, known.get(fold)) if _learns_nothing(fit.formula) else None
    if found is None or found.solution.rank < fit.estimate.solution.rank:
        # With a single level left, say, there is nothing to learn, and that column is aliased.
        with suppress(UnbendError):
            spec, rule = learn_spec(fit.formula, training, fit.request)
            spec = _with_likelihood_of(fit.spec, spec)
            found = _refit(spec, training.where(rule.usable, rule.columns))
    found = found or _refit(fit.spec, training)
    outcome = outcome_of(found, training)
    linear_predictor = partial(found.predictor.of, found.spec)

    def predict(block: Block) -> Floats:
        mean = outcome.mean(fitted := linear_predictor(block))
        if isinstance(outcome, Classical):
            return np.where(np.isnan(mean), outcome.inverse.limit(fitted), mean)
        return mean

    return _Refit(predict, found.spec.likelihood)


def _with_likelihood_of(whole: Spec, own: Spec) -> Spec:
    """A loss compares across folds only with the same ordered levels, power and window."""
    if whole.likelihood.linear:
        return own
    likelihood = whole.likelihood
    if isinstance(likelihood, Ordinal | Censored):  # A fold may lack a level, or have few events.
        likelihood = likelihood.replace(prior=_FAINT_PRIOR)
    response = whole.response if isinstance(likelihood, Ordinal) else own.response
    return replace(own, response=response, likelihood=likelihood)


def _is_plain(spec: Spec) -> bool:
    return spec.ordinary and not spec.absorbed


def _refit(spec: Spec, training: Source, moments: Moments | None = None) -> Estimate:
    solve = partial(least_squares, spec, training, strict=False) if _is_plain(spec) else None
    if moments:
        return least_squares_step(spec, Sums(moments, 0.0, 0.0), None, solve)
    return as_far_as_it_goes(spec, training, solve=solve)


def _side_by_side(predictors: Sequence[Predict], block: Block) -> Floats:
    return np.column_stack([predict(block) for predict in predictors])
