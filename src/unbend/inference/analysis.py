"""All that can be said of a fitted formula. What needs a pass waits until it is asked for."""

import math
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar

import msgspec
import numpy as np

from unbend.inference import summary
from unbend.inference.anova import AnovaKind, AnovaRow, anova
from unbend.inference.covariance import Covariance, covariance
from unbend.inference.diagnostics import Diagnosis, examine
from unbend.inference.effects import Effect, effects
from unbend.inference.equation import Rows
from unbend.inference.finding import Setting
from unbend.inference.held_out import CrossValidation, cross_validate
from unbend.inference.linear_fit import LinearFit
from unbend.inference.observations import observe
from unbend.inference.saving import aliases, build_model
from unbend.inference.shrinkage import Shrinkage, trace_path
from unbend.inference.summary import Coefficient, Measures
from unbend.inference.survey import Survey, survey
from unbend.model.model import Model
from unbend.model.recording import with_training
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import plan_folds
from unbend.passes.quantiles import quantiles
from unbend.passes.threads import engine
from unbend.solvers.least_squares import Solution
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
        with engine(self.threads):
            return compute(self)

    return cached_property(in_engine)


class Analysis:
    def __init__(self, fit: LinearFit, threads: int | None) -> None:
        self.fit, self.threads = fit, threads
        self.formula, self.rows, self.table = fit.formula.text, fit.rows, fit.table
        self.covariance: Covariance | None = None
        if isinstance(fit.method, Solution):
            self.covariance = covariance(fit)
        self.coefficients: tuple[Coefficient, ...] = summary.coefficients(fit, self.covariance)
        self.measures: Measures = summary.measures(fit, self.covariance)

    @property
    def rows_left_out(self) -> int:
        """For being incomplete. Rows of weight 0 are not among them, nor among `rows`."""
        return self.table.source.rows - self.rows - self.fit.observations.weightless

    @lazy
    def model(self) -> Model:
        return with_training(build_model(self.fit), self.fit.observations.source)

    @lazy
    def _survey(self) -> Survey:
        return survey(self.fit.equation, self.fit.observations.source, self.rows)

    @lazy
    def diagnosis(self) -> Diagnosis:
        fit, request = self.fit, self.fit.request
        setting = Setting(True, request.penalized, request.errors != "classical")
        return examine(fit.equation, self._survey, self.table, aliases(fit), setting)

    @lazy
    def effects(self) -> tuple[Effect, ...]:
        model = build_model(self.fit, for_prediction=False)
        level = self.fit.request.level
        return effects(model, self.table, self._survey.sample, self.covariance, level)

    @lazy
    def loo(self) -> LeaveOneOut | None:
        """None under a penalty, or if a row has leverage 1: the others cannot predict it."""
        if self.covariance is None or math.isnan(press := self._survey.press):
            return None
        moments = self.fit.observations.moments
        explained = 1 - press / moments.scatter[-1, -1]
        return LeaveOneOut(press, math.sqrt(press / moments.weight), float(explained))

    @lazy
    def cv(self) -> CrossValidation | None:
        """None under a penalty, whose own cross-validation is `tuning`."""
        return None if self.covariance is None else cross_validate([self.fit]).by_model[0]

    @lazy
    def tuning(self) -> Tuning | None:
        """The errors and coefficients along the penalty's path; None with no penalty."""
        fit, seen = self.fit, self.fit.observations
        if not isinstance(fit.method, Shrinkage):
            return None
        if fit.method.tuning is not None:
            return fit.method.tuning
        folds = plan_folds(seen.source, fit.request.folds)
        by_fold = observe(seen.rule, fit.table, seen.source, fit.formula.response.label, folds)
        return trace_path(by_fold, fit.request.penalty, folds)

    @lazy
    def residual_quartiles(self) -> tuple[float, ...]:
        """From the least to the greatest, weighted. As in R, a row of weight 0 counts as a 0."""
        equation, seen = self.fit.equation, self.fit.observations
        if held := self._survey.residuals:
            every = np.concatenate([*held, np.zeros(seen.weightless)])
            return tuple(np.quantile(every, _QUARTILES, overwrite_input=True).tolist())

        def weighted(block: Block) -> Floats:
            residual, weights = equation.residuals(block)
            return (residual * np.sqrt(weights))[:, None]

        return tuple(quantiles(seen.complete, weighted, _QUARTILES, equation.names)[:, 0].tolist())

    def anova(self, kind: AnovaKind = "sequential") -> tuple[AnovaRow, ...] | None:
        """None under a penalty."""
        method = self.fit.method
        with engine(self.threads):
            return anova(self.fit, method, kind) if isinstance(method, Solution) else None

    def first_rows(self, count: int) -> Rows:
        """Of the complete rows, those of weight 0 included."""
        equation, parts = self.fit.equation, list[Rows]()
        with engine(self.threads):
            for load in self.fit.observations.complete.partitions(equation.names):
                parts.append(equation.rows(load().take(slice(count - sum(map(len, parts))))))
                if sum(map(len, parts)) == count:
                    break
        return Rows.join(parts)
