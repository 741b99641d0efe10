"""All that can be said of a fitted formula. What needs a pass waits until it is asked for."""

import math
from collections.abc import Callable
from functools import cached_property, wraps
from itertools import compress
from typing import Any, Literal, TypeVar

import numpy as np

from unbend.engine.bars import ivreg_reading
from unbend.engine.build import determined_by_levels
from unbend.engine.exact_rows import has_ends
from unbend.engine.penalized import trace_path
from unbend.engine.written import WrittenFit
from unbend.inference.agreement import Agreement
from unbend.inference.anova import AnovaKind, AnovaRow, anova, wald_anova
from unbend.inference.coefficients import coefficients, own_coefficients
from unbend.inference.cross_validation import CrossValidation, cross_validate
from unbend.inference.diagnostics import Diagnosis, diagnose
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.hypotheses import wald_test
from unbend.inference.instruments import InstrumentTests, instrument_tests
from unbend.inference.likelihood_ratio import DevianceRow, analysis_of_deviance
from unbend.inference.measures import Measures, criteria, measures
from unbend.inference.newey_west import lags_of
from unbend.inference.random_effects import LevelEffects, RandomGroup, level_effects, random_groups
from unbend.inference.residual_sample import Setting
from unbend.inference.sandwich import covariance
from unbend.inference.survey import ResidualSurvey, survey
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, concatenate
from unbend.passes.folds import plan_folds
from unbend.passes.quantiles import quantiles
from unbend.passes.threads import computing
from unbend.record import Record
from unbend.solvers.tuning import Tuning
from unbend.terms.design import INTERCEPT

Value = TypeVar("Value")
_QUARTILES = [0, 0.25, 0.5, 0.75, 1]


class LeaveOneOut(Record):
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
        self.fit = fit
        self.threads = threads
        self.request = request = fit.request
        self.spec = fit.spec
        self.estimate = fit.estimate
        self.response = fit.formula.response.label
        self.formula = fit.formula.text
        self.rows = fit.rows
        self.table = fit.table
        # Rows of weight 0 are not among those left out for being incomplete, nor among `rows`.
        self.rows_left_out = fit.table.source.rows - fit.rows - fit.observations.weightless
        self.weight = fit.observations.sums.moments.weight  # With no weights, the number of rows.
        self.statistic = "t" if fit.spec.likelihood.rules.dispersed else "z"  # Of the coefficients.
        informative = fit.informative
        self.rows_fitted_exactly = fit.rows - informative.rows
        self.can_separate = has_ends(fit.spec)
        self.covariance = None if request.penalized else covariance(informative)
        infinite = fit.infinite
        self.coefficients = coefficients(
            informative.estimate, self.covariance, request.level, infinite
        )
        self.own_coefficients = own_coefficients(
            informative.estimate, self.covariance, request.level
        )
        self.separated = tuple(compress((INTERCEPT, *fit.spec.design.names), infinite))
        self.correction: Literal["conditional", "analytical"] | None = None
        if fit.uncorrected:
            self.correction = "conditional" if informative.conditioning else "analytical"
        self.other_reading = ivreg_reading(fit.formula, fit.spec.absorbed)
        self._least_squares = not request.penalized and fit.spec.ordinary
        self._deviances: dict[AnovaKind, tuple[DevianceRow, ...]] = {}
        self.tests = tuple(
            wald_test(text, informative.estimate, self.covariance, infinite)
            for text in request.tests
            if self.covariance
        )
        self.lags = lags_of(informative) if request.errors == "hac" else None

    @lazy
    def measures(self) -> Measures:
        return measures(self.fit, self.covariance)

    @lazy
    def comparable(self) -> Measures:
        """With random effects: the likelihood, AIC and BIC of a refit by maximum likelihood."""
        random = self.estimate.random
        if random is None:
            return self.measures
        return self.measures.replace(**criteria(self.fit, random.full_deviance))

    @lazy
    def equation(self) -> FittedEquation:
        if self.spec.random:
            return FittedEquation.of_random(self.estimate, self.model)
        return FittedEquation.of(self.estimate)

    @lazy
    def random_effects(self) -> tuple[RandomGroup, ...]:
        return random_groups(self.fit)

    @lazy
    def level_effects(self) -> tuple[LevelEffects, ...]:
        return tuple(level_effects(self.fit))

    @lazy
    def instruments(self) -> InstrumentTests | None:
        return instrument_tests(self.fit.informative)

    @property
    def determined(self) -> list[str]:
        """The coefficients that the absorbed effects leave no room for."""
        names = self.spec.design.names
        return [names[j] for j in np.flatnonzero(determined_by_levels(self.estimate))]

    @lazy
    def model(self) -> Model:
        return self.fit.model

    @lazy
    def _informative_equation(self) -> FittedEquation:
        return FittedEquation.of(self.fit.rest.estimate) if self.fit.rest else self.equation

    @lazy
    def _survey(self) -> ResidualSurvey:
        informative = self.fit.informative
        seen = informative.observations
        first = len(self.spec.design.variables)
        sizes = [seen.level_counts[first + k] for k in range(len(self.spec.absorbed))]
        return survey(self._informative_equation, seen.source, informative.rows, sizes)

    @lazy
    def diagnosis(self) -> Diagnosis:
        request = self.request
        clustered = bool(request.cluster)
        setting = Setting(True, request.penalized, request.folds, request.errors, clustered)
        return diagnose(
            self._informative_equation, self._survey, self.model, setting, self.table.locate
        )

    @lazy
    def loo(self) -> LeaveOneOut | None:
        """For least squares with no penalty; and None if the others cannot predict some row."""
        absorption = self.estimate.absorption
        if not self._least_squares or (absorption and not absorption.solver.exact_leverage):
            return None
        if self.fit.rest or math.isnan(press := self._survey.press):
            return None
        explained = 1 - press / self.fit.observations.sums.moments.scatter[-1, -1]
        return LeaveOneOut(press, math.sqrt(press / self.weight), float(explained))

    @lazy
    def cv(self) -> CrossValidation | None:
        """None under a penalty, whose own cross-validation is `tuning`."""
        return None if self.covariance is None else cross_validate([self.fit]).by_model[0]

    @lazy
    def tuning(self) -> Tuning | None:
        """The errors and coefficients along the penalty's path; None with no penalty."""
        if self.estimate.tuning or not self.request.penalized:
            return self.estimate.tuning
        source = self.fit.observations.source
        folds = plan_folds(source, self.request.folds)
        return trace_path(self.spec, source, self.request.penalty, folds)

    @lazy
    def residual_quartiles(self) -> tuple[float, ...]:
        """Of the deviance residuals, from the least. As in R, a row of weight 0 counts as a 0."""
        equation = self._informative_equation
        seen = self.fit.informative.observations
        if held := self._survey.residuals:
            every = np.concatenate([*held, np.zeros(0 if self.spec.random else seen.weightless)])
            return tuple(np.quantile(every, _QUARTILES, overwrite_input=True).tolist())

        def weighted(block: Block) -> Floats:
            return equation.rows(block).deviance[:, None]

        return tuple(quantiles(seen.complete, weighted, _QUARTILES, equation.names)[:, 0].tolist())

    def anova(self, kind: AnovaKind = "sequential") -> tuple[AnovaRow, ...] | None:
        """Only for least squares with no penalty or instruments."""
        with computing(self.threads):
            if self.spec.random and self.covariance:
                return wald_anova(self.estimate, self.covariance, kind)
            return anova(self.estimate, kind) if self._least_squares else None

    def deviances(self, kind: AnovaKind = "sequential") -> tuple[DevianceRow, ...] | None:
        """For any other family, unless a penalty or a correction moved it off the likeliest fit."""
        if self.spec.likelihood.constant_curvature or self.request.penalized or self.correction:
            return None
        if kind not in self._deviances:
            with computing(self.threads):
                self._deviances[kind] = analysis_of_deviance(self.fit.informative, kind)
        return self._deviances[kind]

    @lazy
    def agreement(self) -> Agreement | None:
        """On the fitted rows, or a sample of them."""
        sample = concatenate(self.fit.observations.samples)
        return Agreement.of_model(self.model, sample)

    def first_rows(self, count: int) -> FittedRows:
        """Of the complete rows, those of weight 0 included."""
        parts = []
        with computing(self.threads):
            for load in self.fit.observations.complete.partitions(self.equation.names):
                parts.append(self.equation.rows(load().take(slice(count))))
                if not (count := count - len(parts[-1])):
                    break
        return FittedRows.join(parts)
