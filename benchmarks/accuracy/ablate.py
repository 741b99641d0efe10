"""What each rule of the search is worth: the out-of-fold error with it switched off."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from time import process_time

import numpy as np
import polars as pl

from benchmarks.accuracy.cases import Case
from benchmarks.accuracy.real import jobs_of
from benchmarks.accuracy.rules import without
from benchmarks.peers import Job
from unbend.options import FitOptions
from unbend.passes.blocks import Block
from unbend.passes.sample import draw_sample
from unbend.passes.threads import computing
from unbend.search.finish import fit_model
from unbend.search.inputs.problem import Problem, pose
from unbend.search.inputs.training import Training, gather
from unbend.search.settings import DEFAULTS, Settings
from unbend.tables.open import open_table

_NOTABLE = 0.01
_LARGE = 3000  # A table with more rows is tested on one fold.


@dataclass(frozen=True)
class _Fold:
    """Read once, and searched for every rule."""

    problem: Problem
    training: Training
    test: Block

    @classmethod
    def of(cls, job: Job, options: FitOptions) -> "_Fold":
        table = open_table(job.train, {})
        test = open_table(job.test, {}, tuple(table.columns.values()), every_row=True)
        posed = pose(table, job.target, options, DEFAULTS)
        return cls(*gather(posed, table), draw_sample(test.source, len(job.test)))

    def score(self, settings: Settings, max_terms: int | None) -> np.ndarray:
        """For each tested row: its squared error, whether its 95% interval held it, and whether
        the fit set rows aside."""
        options, test = replace(self.problem.options, max_terms=max_terms), self.test
        problem = replace(self.problem, settings=settings, options=options)
        finished = fit_model(problem, self.training)
        model = finished.model
        evaluated, y = model.design.evaluate(test), model.target.evaluate(test)
        fitted = model.fitted(test, evaluated)
        lower, upper = model.bounds(test, evaluated, fitted, np.ones(len(y)), 0.95, "prediction")
        squares = (y - model.outcome.mean(fitted)) ** 2
        lost_rows = np.full(len(y), finished.selected.outliers is not None)
        return np.array([squares, (lower <= y) & (y <= upper), lost_rows])


@dataclass(frozen=True)
class _Measured:
    errors: np.ndarray  # One for each table.
    coverage: float
    losing_rows: int  # The tables in which some fit set rows aside.
    seconds: float


def as_cases(tables: Iterable[tuple[str, pl.DataFrame, str]]) -> Iterator[Case]:
    for name, frame, target in tables:
        yield Case(name, jobs_of(frame, target)[: 1 if len(frame) > _LARGE else None])


def report(cases: Iterable[Case], rules: Sequence[str]) -> None:
    with computing(1):
        folds = {case.name: [_Fold.of(job, case.options) for job in case.jobs] for case in cases}

        @cache
        def measure(settings: Settings, max_terms: int | None) -> _Measured:
            start = process_time()
            squares, held, lost_rows = np.transpose(
                [
                    np.hstack([fold.score(settings, max_terms) for fold in each]).mean(axis=1)
                    for each in folds.values()
                ]
            )
            seconds = process_time() - start
            return _Measured(squares**0.5, held.mean(), np.count_nonzero(lost_rows), seconds)

        print(f"\nEach rule switched off, on {len(folds)} tables; changes under 1% don't count\n")
        print("| Rule | Mean error | Harmed | Helped | Worst | Lose rows | Coverage | Time |")
        print("|---|--:|--:|--:|---|--:|--:|--:|")
        for rule in rules:
            max_terms = 8 if rule.startswith("short.") else None
            on, off = (measure(settings, max_terms) for settings in (DEFAULTS, without(rule)))
            change = off.errors / on.errors - 1
            harmed, helped = (change > _NOTABLE).sum(), (change < -_NOTABLE).sum()
            worst = f"{list(folds)[change.argmax()]} {change.max():+.1%}" if harmed else ""
            print(
                f"| {rule} | {np.expm1(np.log1p(change).mean()):+.2%} | {harmed} | {helped} |"
                f" {worst} | {off.losing_rows - on.losing_rows:+} |"
                f" {off.coverage - on.coverage:+.1%} | {off.seconds / on.seconds - 1:+.0%} |",
                flush=True,
            )
