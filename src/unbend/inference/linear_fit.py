"""Fitting exactly the model that a formula writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbend.errors import UnbendError
from unbend.inference.equation import Equation
from unbend.inference.observations import Observations, RowRule, observe
from unbend.inference.precision import least_squares
from unbend.inference.request import Request
from unbend.inference.shrinkage import Shrinkage, shrink
from unbend.passes.blocks import Mask
from unbend.passes.folds import plan_folds
from unbend.passes.source import Source
from unbend.solvers.least_squares import Solution, cross_products, solve, uninformative
from unbend.tables.table import Table
from unbend.terms.formula import Formula
from unbend.terms.learn import Frame, learn_design


@dataclass(frozen=True)
class LinearFit:
    formula: Formula
    request: Request
    table: Table
    observations: Observations
    equation: Equation
    method: Solution | Shrinkage

    @property
    def rows(self) -> int:
        return self.observations.moments.rows

    @property
    def rank(self) -> float:
        return self.method.rank if isinstance(self.method, Solution) else self.method.df

    @property
    def df_residual(self) -> float:
        return self.rows - self.rank

    @property
    def sigma(self) -> float:
        return math.sqrt(self.method.rss / self.df_residual) if self.df_residual > 0 else math.nan

    @property
    def total_squares(self) -> float:
        """Of the response less any offset: about its mean, or about 0 with no intercept."""
        moments = self.observations.moments.select([-1])
        return float(cross_products(moments, self.equation.design.intercept)[0, 0])

    @property
    def aliased(self) -> Mask:
        if isinstance(self.method, Solution):
            return self.method.aliased
        return uninformative(self.observations.moments, self.equation.design.intercept)[:-1]


def fit_formula(
    formula: Formula, table: Table, request: Request, shared_with: Sequence[Frame] = ()
) -> LinearFit:
    """On the rows that it, and every frame of `shared_with`, can use."""
    table.require_values(formula.columns)
    source = table.source
    if shared_with:
        common = RowRule(tuple(shared_with), request.weights)
        source = source.where(common.complete, common.columns)
    frame = learn_frame(formula, source, request)
    if request.penalized and not frame.design.width:
        raise UnbendError(f"{formula.text} has no term to penalize; leave out --penalty.")
    rule = RowRule((frame, *shared_with), request.weights, request.cluster)
    tuned = request.penalized and request.penalty.lambda_ is None
    folds = plan_folds(source.where(rule.usable, rule.columns), request.folds) if tuned else None
    observations = observe(rule, table, source, formula.response.label, folds)
    _require_variation(formula, table, observations)
    if request.penalized:
        shrinkage = shrink(observations, request.penalty, folds)
        return LinearFit(formula, request, table, observations, shrinkage.equation, shrinkage)
    _require_rows(table, observations)
    solution = least_squares(observations)
    return LinearFit(
        formula, request, table, observations, solved(observations, solution), solution
    )


def learn_frame(formula: Formula, source: Source, request: Request) -> Frame:
    extras = RowRule((), request.weights, request.cluster)
    counted = source.where(extras.complete, extras.columns) if extras.columns else None
    return learn_design(formula, source, counted)


def solved(observations: Observations, solution: Solution) -> Equation:
    layout = observations.layout
    return Equation(
        layout.frame.design,
        layout.frame.response,
        layout.weights,
        float(observations.moments.mean[-1]) if solution.base else 0.0,
        solution.slopes,
        solution.centre,
        solution.kept,
        solution.root,
        solution.base,
        perfect=not solution.rss,
    )


def _require_variation(formula: Formula, table: Table, observations: Observations) -> None:
    moments = observations.moments
    if moments.rows < 2:
        count = "only one row" if moments.rows else "no row"
        weight = " and a weight above 0" if observations.layout.weights else ""
        raise UnbendError(
            f"{table.name} has {count} with a value for every term{weight}, too few to fit. "
            "Add rows, or leave out the emptiest column."
        )
    if moments.constant[-1] and not formula.offsets:
        raise UnbendError(
            f"{formula.response.label} is constant ({moments.mean[-1]:g} in every usable row), so "
            "there is nothing to explain. Choose another response."
        )


def _require_rows(table: Table, observations: Observations) -> None:
    moments, intercept = observations.moments, observations.layout.frame.design.intercept
    wanted = intercept + int(np.count_nonzero(~uninformative(moments, intercept)[:-1]))
    # Aliased columns need no rows of their own, so only a design of full row rank is refused.
    if wanted > moments.rows and solve(moments, intercept).rank == moments.rows:
        raise UnbendError(
            f"{table.name} has {moments.rows:,} usable rows, too few for {wanted:,} coefficients. "
            "Use fewer terms, or add --penalty ridge or lasso."
        )
