"""One run of `fit`. What the model does not need waits until it is asked for."""

from dataclasses import replace
from functools import partial
from typing import Any

from unbend.engine.resample import run_refits
from unbend.findings.decisions import Alternative, ScalingError
from unbend.findings.evidence import FitEvidence, Transformed
from unbend.findings.summary import Equation, FitSummary, HeldOutError
from unbend.inference.analysis import lazy
from unbend.inference.coefficients import Coefficient, Penalized, coefficients
from unbend.inference.covariance import classical_covariance
from unbend.inference.diagnostics import Diagnosis, diagnose
from unbend.inference.setting import Setting
from unbend.model.recording import with_training
from unbend.model.training import Promise
from unbend.options import FitOptions, FoldOptions
from unbend.passes.source import Source
from unbend.search.assess import Assessment, outer_folds
from unbend.search.candidate import Candidate
from unbend.search.finish import Finished, finish, fit_model
from unbend.search.forecast.intervals import ending_with
from unbend.search.forecast.outlook import Outlook
from unbend.search.inputs.problem import pose
from unbend.search.inputs.training import gather
from unbend.search.picks import Picks, picks_of
from unbend.search.propose.variations import without_idle_transforms
from unbend.search.settings import DEFAULTS, Settings
from unbend.search.stricter import overruling, stricter_errors
from unbend.search.summary import alternatives
from unbend.search.summary.choices import Choices
from unbend.search.summary.cleaning import cleaning
from unbend.search.summary.equation import equation_of
from unbend.search.summary.evidence import actual_and_predicted, chance_groups, transformed_numbers
from unbend.search.summary.grids import part_grids
from unbend.search.summary.lengths import ShortChoices, short_cost
from unbend.search.summary.parts import part_sizes
from unbend.tables.table import Table
from unbend.terms.expressions import Column
from unbend.terms.inverse import spelt


class SearchRun:
    def __init__(
        self,
        table: Table,
        target: str,
        options: FitOptions,
        threads: int | None = None,
        settings: Settings = DEFAULTS,
    ) -> None:
        self.table = table
        self.threads = threads
        problem, given = gather(pose(table, target, options, settings), table)
        self.assessment: Assessment | None = None
        self.stricter: tuple[HeldOutError, ...] = ()
        promise = None
        if options.assess:
            test = outer_folds(problem, given)
            # The search of all the rows shares the threads with those of the folds.
            jobs: list[Any] = [partial(fit_model, problem, given), *test.jobs]
            finished, *tested = run_refits(jobs, test.threads)
            self.assessment = test.assessment(finished.selected, tested)
            self.stricter = stricter_errors(finished.selected, given)
            cv = self.assessment.cv.shown
            promise = Promise(cv.rmse, cv.mae, cv.coverage, True)
        else:
            finished = fit_model(problem, given)
        self._given = given
        self.finished: Finished = finished
        self.selected = self.finished.selected
        self.training = self.selected.training
        model = ending_with(finished.model, given)
        self.model = with_training(model, self.training.source, self.training.sample, promise)

    @lazy
    def picks(self) -> Picks:
        return picks_of(self.finished)

    @lazy
    def summary(self) -> FitSummary:
        selected = self.selected
        finished = self.finished
        assessment = self.assessment
        problem = selected.problem
        rows = self.training.survey.rows
        form = selected.chosen.form
        cv = assessment.cv if assessment else None
        written = problem.formula.response
        kind = ShortChoices if problem.options.max_terms else Choices
        choices = kind(finished, self.picks, assessment.picks if assessment else ())
        return FitSummary(
            target=form.target.name
            if isinstance(form.target, Column)
            else spelt(form.target)
            if form.target != self.model.outcome.response
            else written.bare or written.label,
            yes_no=problem.event and problem.event.labels,
            family=form.family.name,
            link=form.family.link.name if form.linked else None,
            where=self.table.where,
            columns=len({*problem.formula.response.columns, *problem.predictors}),
            rows=rows,
            search_rows=len(self.training.sample),
            rows_set_aside=self._given.survey.rows - rows,
            named=tuple(name for name in problem.predictors if name in problem.kept),
            cv=cv,
            stricter_cv=self.stricter,
            # Fixed effects were asked for, so what they gain on known levels is not false.
            overruling=overruling(
                cv, [e for e in self.stricter if e.scheme.columns not in problem.formula.absorbed]
            ),
            against_mean=cv.shown.against_mean
            if cv
            else selected.smooth.against(selected.constant),
            cleaning=cleaning(selected, self._given, finished.model.design, self.table),
            scale=choices.scale(),
            transforms=tuple(choices.transforms()),
            form=choices.form(),
            penalty=choices.penalty(),
            shape=choices.shape(),
            parts=part_sizes(finished, self.training.sample),
            equation=self.equation,
            forecast=self._outlook.facts if self._outlook else None,
            short=choices.shortness() if isinstance(choices, ShortChoices) else None,
            short_cost=short_cost(selected),
        )

    @lazy
    def _outlook(self) -> Outlook | None:
        return Outlook(self._given, self.finished, self.assessment) if self.model.horizon else None

    @lazy
    def equation(self) -> Equation | None:
        return None if self.picks.shape == "flexible" else equation_of(self.finished)

    @lazy
    def simple(self) -> Finished:
        """The model that `--shape simple` would give."""
        if self.picks.shape not in ("flexible", "mean") or self.selected.problem.options.max_terms:
            return self.finished
        return finish(self.selected, without_idle_transforms(self.selected.best_simple))

    @lazy
    def simple_equation(self) -> Equation:
        return self.equation or equation_of(self.simple)

    @lazy
    def coefficients(self) -> tuple[Coefficient, ...]:
        """Only a fit with no penalty has errors."""
        found = self.finished.estimate
        exact = found.solution.kind == "none" and not found.spec.level_penalties
        return coefficients(
            found, classical_covariance(found) if exact and found.df_residual > 0 else None
        )

    @property
    def penalty(self) -> Penalized:
        solution = self.finished.estimate.solution
        return Penalized(solution.kind, solution.lambda_, float(solution.df.sum()))

    @property
    def _lines(self) -> Candidate:
        return self.selected.best_simple if self.selected.smooth.constant else self.selected.smooth

    @lazy
    def scalings(self) -> tuple[ScalingError, ...]:
        return alternatives.by_scaling(self._lines)

    @lazy
    def transforms_tried(self) -> dict[str, tuple[Alternative, ...]]:
        """For each column that a simple model transforms."""
        chosen = self.selected.chosen
        numbers = (
            []
            if chosen.flexible or self.selected.problem.options.max_terms
            else [n for n in chosen.transformed if n.column in self.picks.transforms]
        )
        return {number.column: alternatives.for_column(chosen, number) for number in numbers}

    @lazy
    def evidence(self) -> FitEvidence:
        selected = self.selected
        form = self.selected.chosen.form
        tested = actual_and_predicted(selected, self.model, self.assessment)
        return FitEvidence(
            Transformed(self.summary.target, form.label, form.y, form.z),
            transformed_numbers(selected),
            self.transforms_tried,
            self.scalings,
            alternatives.penalty_paths(self._lines),
            self.coefficients,
            *tested,
            self._outlook.curves if self._outlook else None,
            chance_groups(*tested) if selected.problem.event else None,
            *part_grids(self.finished, self.training.sample),
        )

    @lazy
    def diagnosis(self) -> Diagnosis:
        selected = self.selected
        options = self.selected.problem.options
        limits = {
            "--max-terms": options.max_terms is not None,
            f"--shape {options.shape}": options.shape in ("linear", "simple"),
            "the penalty's options": options.penalty.given,
        }
        setting = Setting(
            written=False,
            shrunk=self.penalty.kind != "none" or bool(self.finished.estimate.spec.level_penalties),
            folds=options.folds,
            straightened_by=" and ".join(name for name, given in limits.items() if given) or None,
            tested_apart=bool(self.stricter),
            forecast=selected.timeline is not None,
        )
        assessed = self.assessment
        held_out = actual_and_predicted(selected, self.model, assessed) if assessed else None
        return diagnose(
            self.model,
            self.finished.estimate,
            self.current_rows,
            self.table.locate,
            setting,
            held_out,
        )

    @property
    def current_rows(self) -> Source:
        """The training rows, less those so old that a forecast makes no attempt to fit them."""
        if (recency := self.selected.smooth.scorer.recency) is None:
            return self.training.source
        weight = recency.expression
        faint = self.selected.problem.settings.forecast.faint
        return self.training.source.where(
            lambda block: weight.evaluate(block) >= faint, weight.columns
        )

    @property
    def dependence(self) -> FoldOptions:
        """Which rows may have like errors: as was asked, or the units that the table shows."""
        folds = self.selected.problem.options.folds
        schemes = (e.scheme for e in self.stricter)
        units = [s.columns[0] for s in schemes if s.kind != "time" and len(s.columns) == 1]
        return replace(folds, group=units[0]) if units else folds

    @property
    def memorized(self) -> bool:
        """Whether the error is much higher on new units of `dependence`."""
        units = (self.dependence.group,)
        return self.assessment is not None and any(
            each.scheme.columns == units and each.exceeds(self.assessment.cv)
            for each in self.stricter
        )

    @property
    def predictors(self) -> list[str]:
        """Those that the search could use."""
        left_out = {each.column for each in self.selected.predictors.left_out}
        return [name for name in self.selected.problem.predictors if name not in left_out]
