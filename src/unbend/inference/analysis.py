"""All that can be said of a fitted formula. What needs a pass waits until it is asked for."""

import math
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar

import msgspec
import numpy as np

from unbend.engine.build import aliases, determined_by_levels
from unbend.engine.penalized import trace_path
from unbend.engine.written import WrittenFit
from unbend.inference.anova import AnovaKind, AnovaRow, anova
from unbend.inference.assumptions import shared_by_neighbours
from unbend.inference.coefficients import Coefficient, coefficients
from unbend.inference.collinearity import Inflation
from unbend.inference.covariance import Covariance
from unbend.inference.cross_validation import CrossValidation, cross_validate
from unbend.inference.diagnostics import Diagnosis, examine
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.hypotheses import wald_test
from unbend.inference.measures import Measures, measures
from unbend.inference.newey_west import lags_of
from unbend.inference.sandwich import covariance
from unbend.inference.setting import Setting
from unbend.inference.survey import ResidualSurvey, survey
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import plan_folds
from unbend.passes.quantiles import quantiles
from unbend.passes.threads import computing
from unbend.solvers.tuning import Tuning

Value = TypeVar("Value")
_QUARTILES = [0, 0.25, 0.5, 0.75, 1]


class LeaveOneOut(msgspec.Struct, frozen=True):
    """Exact, on the scale of the response as written, with the design's columns held fixed."""

    press: float
    rmse: float
    r_squared: float


def lazy(compute: Callable[[Any], Value]) -> "cached_property[Value]":
    @wraps(compute)
    def in_engine(self: "Analysis") -> Value:
        with computing(self.threads):
            return compute(self)

    return cached_property(in_engine)


class Analysis:
    def __init__(self, fit: WrittenFit, threads: int | None) -> None:
        self.fit, self.threads, request = fit, threads, fit.request
        self.spec, self.request, self.estimate = fit.spec, request, fit.estimate
        self.response: str = fit.formula.response.label
        self.formula, self.rows, self.table = fit.formula.text, fit.rows, fit.table
        self.covariance: Covariance | None = None if request.penalized else covariance(fit)
        self.coefficients: tuple[Coefficient, ...] = coefficients(
            fit.estimate, self.covariance, request.level
        )
        self.tests = tuple(
            wald_test(text, fit.estimate, self.covariance)
            for text in request.tests
            if self.covariance
        )
        self.lags = lags_of(fit) if request.errors == "hac" else None

    @lazy
    def measures(self) -> Measures:
        return measures(self.fit, self.covariance)

    @lazy
    def equation(self) -> FittedEquation:
        return FittedEquation.estimated(self.estimate)

    @property
    def determined(self) -> list[str]:
        """The coefficients that the absorbed effects leave no room for."""
        names = self.spec.design.names
        return [names[j] for j in np.flatnonzero(determined_by_levels(self.estimate))]

    @property
    def rows_left_out(self) -> int:
        """For being incomplete. Rows of weight 0 are not among them, nor among `rows`."""
        return self.table.source.rows - self.rows - self.fit.observations.weightless

    @property
    def weight(self) -> float:
        """Of all the rows; with no weights, their number."""
        return self.fit.observations.sums.moments.weight

    @property
    def statistic(self) -> str:
        """That of the coefficients' tests."""
        return "t" if self.spec.family.rules.dispersed else "z"

    @lazy
    def model(self) -> Model:
        return self.fit.model

    @lazy
    def _survey(self) -> ResidualSurvey:
        return survey(self.equation, self.fit.observations.source, self.rows)

    @lazy
    def diagnosis(self) -> Diagnosis:
        fit, request = self.fit, self.request
        setting = Setting(
            True, request.penalized, request.folds, request.errors, bool(request.cluster)
        )
        seen, first = fit.observations, len(fit.spec.design.variables)
        sizes = [seen.level_counts[first + k] for k in range(len(fit.spec.absorbed))]
        shared = shared_by_neighbours(fit.spec, seen.source, sizes)
        return examine(
            self.equation,
            self._survey,
            self.table.locate,
            Inflation(self.equation, aliases(fit.estimate)),
            setting,
            shared,
        )

    @lazy
    def loo(self) -> LeaveOneOut | None:
        """For least squares with no penalty; and None if the others cannot predict some row."""
        absorption = self.estimate.absorption
        if not self._least_squares or (absorption and not absorption.solver.exact_leverage):
            return None
        if math.isnan(press := self._survey.press):
            return None
        moments = self.fit.observations.sums.moments
        explained = 1 - press / moments.scatter[-1, -1]
        return LeaveOneOut(press, math.sqrt(press / moments.weight), float(explained))

    @lazy
    def cv(self) -> CrossValidation | None:
        """None under a penalty, whose own cross-validation is `tuning`."""
        return None if self.covariance is None else cross_validate([self.fit]).by_model[0]

    @lazy
    def tuning(self) -> Tuning | None:
        """The errors and coefficients along the penalty's path; None with no penalty."""
        fit, source = self.fit, self.fit.observations.source
        if not fit.request.penalized or fit.estimate.tuning is not None:
            return fit.estimate.tuning
        folds = plan_folds(source, fit.request.folds)
        return trace_path(fit.spec, source, fit.request.penalty, folds)

    @lazy
    def residual_quartiles(self) -> tuple[float, ...]:
        """Of the deviance residuals, from the least. As in R, a row of weight 0 counts as a 0."""
        equation, seen = self.equation, self.fit.observations
        if held := self._survey.residuals:
            every = np.concatenate([*held, np.zeros(seen.weightless)])
            return tuple(np.quantile(every, _QUARTILES, overwrite_input=True).tolist())

        def weighted(block: Block) -> Floats:
            return equation.rows(block).deviance[:, None]

        return tuple(quantiles(seen.complete, weighted, _QUARTILES, equation.names)[:, 0].tolist())

    def anova(self, kind: AnovaKind = "sequential") -> tuple[AnovaRow, ...] | None:
        """Only for least squares with no penalty."""
        with computing(self.threads):
            return anova(self.estimate, kind) if self._least_squares else None

    @property
    def _least_squares(self) -> bool:
        return self.covariance is not None and self.spec.family.constant_weights

    def first_rows(self, count: int) -> FittedRows:
        """Of the complete rows, those of weight 0 included."""
        equation, parts = self.equation, list[FittedRows]()
        with computing(self.threads):
            for load in self.fit.observations.complete.partitions(equation.names):
                parts.append(equation.rows(load().take(slice(count - sum(map(len, parts))))))
                if sum(map(len, parts)) == count:
                    break
        return FittedRows.join(parts)
