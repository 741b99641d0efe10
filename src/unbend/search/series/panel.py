"""The rows of many series, cleaned and laid out, before anything is fitted."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from unbend.passes.blocks import Block, Labels
from unbend.passes.cached import cached_property
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.outliers import OutlierRule
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.repeats import distinct_rows
from unbend.search.inputs.training import Training
from unbend.search.series.grid import Grid
from unbend.search.series.layout import OwnCycle, own_cycles, periods_ahead, usable_forms
from unbend.search.series.seasons import Phases
from unbend.search.series.typos import series_outliers
from unbend.tables.extend import as_cells


@dataclass(frozen=True)
class SeriesPanel:
    problem: Problem
    timeline: Timeline
    training: Training  # Without the rows that were set aside.
    outliers: OutlierRule | None
    grid: Grid  # Of the target.
    cycles: list[OwnCycle]
    ahead: int  # The periods to which it is tested.
    descriptors: tuple[str, ...]  # Other columns that never change within a series.
    calendar: tuple[str, ...]  # Other columns that only restate the date.

    @staticmethod
    def of(problem: Problem, training: Training, timeline: Timeline) -> "SeriesPanel":
        target = usable_forms(problem, training)[0].target
        grid = Grid.of(timeline, training.source, target)
        if outliers := series_outliers(problem, training, grid):
            training = training.mapped(problem, lambda block: block.where(outliers.inliers(block)))
            grid = Grid.of(timeline, training.source, target)
        cycles = own_cycles(timeline, grid)
        ahead = periods_ahead(timeline, grid, cycles)
        descriptors = _descriptors(problem, training, timeline)
        calendar = _calendar(problem, training.sample, timeline, cycles)
        return SeriesPanel(
            problem, timeline, training, outliers, grid, cycles, ahead, descriptors, calendar
        )

    @cached_property
    def phases(self) -> list[Phases]:
        return [each.phases(self.grid) for each in self.cycles]

    @property
    def own_columns(self) -> set[str]:
        """Those for which each series' own path stands."""
        return {self.timeline.column, *self.timeline.series, *self.descriptors, *self.calendar}

    @property
    def shared_terms(self) -> list[int]:
        """The formula's terms that read some other column."""
        formula = self.problem.formula
        own = self.own_columns
        return [
            k
            for k, term in enumerate(formula.terms)
            if not all(own.issuperset(formula.variables[i].columns) for i in term)
        ]


def _descriptors(problem: Problem, training: Training, timeline: Timeline) -> tuple[str, ...]:
    others = [n for n in problem.predictors if n not in (timeline.column, *timeline.series)]
    samples = training.sample, timeline.latest
    counts = [distinct_rows(rows, timeline.series) for rows in samples] if others else []
    return tuple(
        name
        for name in others
        if counts == [distinct_rows(rows, [*timeline.series, name]) for rows in samples]
    )


def _calendar(
    problem: Problem, sample: Block, timeline: Timeline, cycles: list[OwnCycle]
) -> tuple[str, ...]:
    """The year, the week's number, and what follows from the month or the weekday.

    The trend and the seasons say all that these do, and --ahead could not make them.
    """
    others = [name for name in problem.predictors if name not in {timeline.column, *problem.kept}]
    periods = distinct_rows(sample, [timeline.column])
    others = [name for name in others if distinct_rows(sample, [timeline.column, name]) == periods]
    if not (timeline.is_date and others):
        return ()
    dates = as_cells(np.floor(sample.numbers(timeline.column)), True, True).dt
    numbered = [dates.year(), dates.iso_year()]
    repeating = []
    for cycle in cycles:
        if cycle.name == "year":
            numbered.append(dates.week())
            repeating.append(dates.month())
        elif cycle.name == "week":
            repeating.append(dates.weekday())

    def restates(name: str) -> bool:
        cells = sample.columns[name]
        values = pl.Series(cells.codes if isinstance(cells, Labels) else cells)
        follows = (
            pl.DataFrame({"a": p, "b": values}).n_unique() == p.n_unique() for p in repeating
        )
        return any(follows) or any((values == part).all() for part in numbered)

    return tuple(filter(restates, others))
