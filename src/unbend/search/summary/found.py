"""What one run of `fit` found. What the model does not need waits until it is asked for."""

from dataclasses import dataclass

import numpy as np

from unbend.findings.decisions import Alternative, Cleaning, ScalingError
from unbend.findings.evidence import FitEvidence, Transformed
from unbend.findings.summary import Equation, FitSummary, HeldOutError
from unbend.inference.agreement import Agreement, own_likelihood
from unbend.inference.analysis import lazy
from unbend.inference.coefficients import Coefficient, Penalized, coefficients
from unbend.inference.covariance import classical_covariance
from unbend.inference.diagnostics import Diagnosis, diagnose
from unbend.inference.equation import FittedEquation
from unbend.inference.family_checks import ChanceGroups
from unbend.inference.residual_sample import Setting
from unbend.inference.survey import survey
from unbend.model.model import Model
from unbend.passes.blocks import Floats, concatenate
from unbend.search.assess import Assessment
from unbend.search.finish import Finished, finish
from unbend.search.forecast.outlook import Outlook
from unbend.search.inputs.numbers import transformed
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.picks import picks_of
from unbend.search.propose.variations import without_idle_transforms
from unbend.search.stricter import overruling
from unbend.search.summary import evidence, lengths
from unbend.search.summary.choices import Choices
from unbend.search.summary.cleaning import cleaning
from unbend.search.summary.equation import equation_of
from unbend.search.summary.parts import part_grids, part_sizes
from unbend.tables.table import Table
from unbend.terms.expressions import Column, Surv
from unbend.terms.inverse import spelt


@dataclass
class SearchRun:
    table: Table
    given: Training  # With any rows that were then set aside.
    finished: Finished
    model: Model
    assessment: Assessment | None
    stricter: tuple[HeldOutError, ...]
    threads: int | None
    mended: tuple[Cleaning, ...] = ()  # What was done to the periods of a forecast.

    def __post_init__(self) -> None:
        self.selected = self.finished.selected
        self.problem = self.selected.problem
        self.training = self.selected.training
        self.picks = picks_of(self.finished)
        solution = self.finished.estimate.solution
        self.penalty = Penalized(solution.kind, solution.lambda_, float(solution.df.sum()))
        self._shrunk = solution.kind != "none" or bool(self.finished.estimate.spec.level_penalties)

    @lazy
    def summary(self) -> FitSummary:
        return self.summarized()

    def summarized(self) -> FitSummary:
        selected = self.selected
        problem = self.problem
        assessment = self.assessment
        rows = self.training.survey.rows
        form = selected.chosen.form
        cv = assessment.cv if assessment else None
        unlimited = lengths.without_limit(selected)
        choices = Choices(self.finished, self.picks, assessment.picks if assessment else ())
        # Fixed effects were asked for, so what they gain on known levels is not false.
        unasked = [e for e in self.stricter if e.scheme.columns not in problem.formula.absorbed]
        return FitSummary(
            target=self._target,
            yes_no=problem.event.labels if problem.event else None,
            family=form.likelihood.name,
            link=form.link,
            where=self.table.where,
            columns=len({*problem.formula.response.columns, *problem.predictors}),
            rows=rows,
            search_rows=len(self.training.sample),
            rows_set_aside=self.given.survey.rows - rows,
            named=tuple(name for name in problem.predictors if name in problem.kept),
            cv=cv,
            stricter_cv=self.stricter,
            overruling=overruling(cv, unasked),
            against_mean=cv.shown.against_mean
            if cv
            else selected.smooth.against(selected.constant),
            cleaning=tuple(cleaning(self.finished, self.given, self.table, self.mended)),
            transforms=choices.transforms(),
            form=choices.form(),
            penalty=choices.penalty(),
            shape=choices.shape(unlimited),
            parts=part_sizes(self.finished),
            equation=None if self.picks.shape == "flexible" else equation_of(self.finished),
            forecast=self.outlook.facts() if self.outlook else None,
            short=lengths.shortness(self.finished, unlimited),
            short_cost=lengths.short_cost(selected),
            rate=float(form.y.mean()) if problem.event else None,
            calibrated=self.finished.calibrated,
            likelihood=own_likelihood(self.model),
            response=problem.response,
            may_be_rating=not problem.options.family.name
            and problem.metric.squares
            and _is_rating(form.y),
        )

    @property
    def fitted_to(self) -> tuple[Problem, Training]:
        """Of the saved model."""
        return self.problem, self.training

    @property
    def effects_model(self) -> Model:
        """That on which drivers and what-ifs are worked out."""
        return self.model

    @property
    def _target(self) -> str:
        target = self.model.target
        if isinstance(target, Surv):
            return target.time.name if isinstance(target.time, Column) else spelt(target.time)
        if isinstance(target, Column):
            return target.name
        written = self.problem.formula.response
        return (
            (written.bare or written.label)
            if target == self.model.outcome.response
            else spelt(target)
        )

    @lazy
    def outlook(self) -> Outlook | None:
        horizon = self.model.horizon
        return Outlook(self.finished, horizon, self.assessment) if horizon else None

    @lazy
    def simple(self) -> Finished:
        """The model that `--shape simple` would give."""
        if self.picks.shape not in ("flexible", "mean") or self.problem.options.max_terms:
            return self.finished
        return finish(self.selected, without_idle_transforms(self.selected.best_simple))

    @lazy
    def simple_equation(self) -> Equation:
        return equation_of(self.simple)

    @lazy
    def coefficients(self) -> tuple[Coefficient, ...]:
        """Only a fit with no penalty has errors."""
        return self.estimated(with_errors=not self._shrunk)

    def estimated(self, with_errors: bool) -> tuple[Coefficient, ...]:
        found = self.finished.estimate
        exact = with_errors and found.df_residual > 0
        return coefficients(found, classical_covariance(found) if exact else None)

    @lazy
    def scalings(self) -> tuple[ScalingError, ...]:
        return evidence.by_scaling(self.selected)

    @lazy
    def transforms_tried(self) -> dict[str, tuple[Alternative, ...]]:
        """For each column that a simple model transforms."""
        chosen = self.selected.chosen
        if chosen.flexible or self.problem.options.max_terms:
            return {}
        numbers = (n for n in chosen.transformed if n.column in self.picks.transforms)
        return {number.column: tuple(evidence.by_transform(chosen, number)) for number in numbers}

    @lazy
    def _predictions(self) -> tuple[Floats, Floats]:
        """The actual and the predicted, without the targets that were set aside."""
        y = self.selected.chosen.form.y
        if (tested := self.assessment) is None:
            return y, self.model.mean(self.training.sample)
        believed = (y.min() <= tested.actual) & (tested.actual <= y.max())
        return tested.actual[believed], tested.predicted[believed]

    @lazy
    def evidence(self) -> FitEvidence:
        chosen = self.selected.chosen
        numbers = {
            n.column: Transformed(n.column, n.label(each), n.values, transformed(each, n.values))
            for n, each in chosen.transforms.items()
        }
        return FitEvidence(
            Transformed(self._target, chosen.form.label, chosen.form.y, chosen.form.z),
            numbers,
            self.transforms_tried,
            self.scalings,
            evidence.penalty_paths(self.selected),
            self.coefficients,
            *self._predictions,
            self.outlook.curves() if self.outlook else None,
            ChanceGroups.of(*self._predictions) if self.problem.event else None,
            *part_grids(self.finished),
            self._agreement(),
        )

    def _agreement(self) -> Agreement | None:
        if (tested := self.assessment) is None:
            return Agreement.of_model(self.model, self.training.sample)
        rows = concatenate(tested.tests)
        believed = self.selected.outliers.inliers(rows) if self.selected.outliers else slice(None)
        means = np.full(len(rows), np.nan)
        means[believed] = tested.predicted[believed]
        return Agreement.of_model(self.model, rows, means)

    @lazy
    def diagnosis(self) -> Diagnosis:
        options = self.problem.options
        limits = {
            "--max-terms": options.max_terms,
            f"--shape {options.shape}": options.shape in ("linear", "simple"),
            "the penalty's options": options.penalty.given,
        }
        setting = Setting(
            written=False,
            shrunk=self._shrunk,
            folds=options.folds,
            straightened_by=" and ".join(filter(limits.get, limits)),
            tested_apart=bool(self.stricter),
            forecast=self.selected.timeline is not None,
        )
        source = self.training.source
        if recency := self.selected.smooth.scorer.recency:
            # A forecast makes no attempt to fit the oldest rows.
            weight = recency.expression
            faint = self.problem.settings.forecast.faint
            source = source.where(lambda block: weight.evaluate(block) >= faint, weight.columns)
        held_out = self._predictions if self.assessment else None
        equation = FittedEquation.of_search(self.finished.estimate, self.model)
        surveyed = survey(equation, source, self.model.rows)
        return diagnose(equation, surveyed, self.model, setting, self.table.locate, held_out)


def _is_rating(y: Floats) -> bool:
    """Counts are left out, since they start at 0."""
    values = np.unique(y)
    return bool(
        len(values) > 2
        and 1 <= values[0] <= 3
        and values[-1] <= 10
        and (np.diff(values) == 1).all()
    )
