"""Mistyped targets among many series. What is huge for one series is usual for another."""

from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Block, Floats
from unbend.search.inputs.outliers import OutlierRule, codes_in
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.series.grid import Grid
from unbend.terms.variables import Lookup


@dataclass(frozen=True, kw_only=True)
class SeriesOutliers(OutlierRule):
    most: Lookup  # The largest size that is believed in each series.

    def surprise(self, block: Block) -> Floats:
        return np.abs(block.numbers(self.column)) / self.most.evaluate(block)[0]


def series_outliers(problem: Problem, training: Training, grid: Grid) -> OutlierRule | None:
    """Codes for no value, and a lone value far above all others in a series that is seldom 0."""
    column = problem.formula.response.bare
    if column is None or problem.options.keep_rows:
        return None
    codes = codes_in(training.sample.numbers(column), training.survey.ranges[column])
    sizes = np.nan_to_num(np.abs(grid.values))
    sizes[np.isin(grid.values, codes)] = 0
    second, first = np.partition(sizes, -2, axis=0)[-2:]
    least = np.maximum(0.9 * grid.known.sum(axis=0), problem.settings.series.least_ahead)
    limits = problem.settings.series.typo_factor * second
    wild = (first > limits) & (np.count_nonzero(sizes, axis=0) >= least)
    if not (codes or wild.any()):
        return None
    most = tuple(np.where(wild, limits, np.inf).tolist())
    return SeriesOutliers(column, codes, most=grid.series.replace(values=most, default=np.inf))
