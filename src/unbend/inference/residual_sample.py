"""The rows on which the residuals are tested, and the columns that the tests allow for."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.survey import ResidualSurvey
from unbend.options import ErrorKind, FoldOptions
from unbend.passes.blocks import Floats, Ints, concatenate
from unbend.passes.keyed import KeyedSums
from unbend.passes.moments import Moments
from unbend.record import Record
from unbend.solvers.least_squares import independent_columns
from unbend.terms.design import Factor, Numeric, Variable

_MOST_COLUMNS = 300
_MOST_SEARCHED = 40


class Setting(NamedTuple):
    written: bool
    shrunk: bool
    folds: FoldOptions
    errors: ErrorKind = "classical"
    clustered: bool = False
    # The rest are of a search.
    straightened_by: str | None = None  # The option that kept curves or pairs out of it.
    tested_apart: bool = False  # It also held out whole periods or groups, unasked.
    forecast: bool = False

    @property
    def classical(self) -> bool:
        """Whether anything reported assumes errors of one size."""
        return self.written and self.errors == "classical"


class ResidualTest(Record):
    statistic: float
    p_value: float
    sample: int | None  # The rows tested, if those were not all.
    matters: bool  # Whether the fault is large enough, since with enough rows every test rejects.


class ResidualSample:
    """Every row, unless the table is large."""

    def __init__(self, equation: FittedEquation, survey: ResidualSurvey, setting: Setting) -> None:
        self.equation = equation
        self.survey = survey
        self.setting = setting
        self.block = concatenate(survey.samples)
        self.rows = rows = FittedRows.join(survey.sampled)
        self.sampled = len(rows) < survey.rows
        self.matrix = equation.design.matrix(self.block)
        # What levels take from each row is put back.
        self.residuals = rows.standardized(1) if equation.has_levels else rows.pearson

    @property
    def df(self) -> float:
        if self.equation.has_levels:
            return float((1 - self.rows.leverage).sum())
        return len(self.rows) - self.basis.shape[1]

    def within_levels(self, values: Floats) -> Floats:
        """(m, rows) less each category's means in turn. What that misses costs power."""
        weights = self.rows.weights
        for codes in self.equation.spec.codes(self.block):
            totals = np.maximum(np.bincount(codes, weights), 1e-300)
            means = KeyedSums.of(codes, len(totals), values * weights).totals / totals
            values = values - means[:, codes]
        return values

    @cached_property
    def columns(self) -> Ints:
        """Those that the tests allow for: all, or the strongest if the rows cannot bear all."""
        strength = np.abs(self.equation.slopes) * self.matrix.std(axis=0)
        used = np.union1d(self.equation.kept, np.flatnonzero(strength))
        most = len(self.rows) // 2 if self.setting.shrunk or self.sampled else len(self.rows)
        most = min(most, _MOST_COLUMNS if self.setting.written else _MOST_SEARCHED)
        return np.sort(used[np.argsort(-strength[used])[:most]])

    @cached_property
    def main_effects(self) -> dict[int, tuple[Variable, str | None]]:
        """Those of `columns` that a reader can name: a number, or a factor and its level."""
        design = self.equation.design
        found: dict[int, tuple[Variable, str | None]] = {}
        for k, variable in design.alone.items():
            span = design.spans[k]
            if isinstance(variable, Numeric):
                found[span.start] = variable, None
            elif isinstance(variable, Factor):
                levels = variable.levels[-len(span) :]
                found |= {j: (variable, level) for j, level in zip(span, levels, strict=True)}
        return {j: found[j] for j in self.columns.tolist() if j in found}

    @cached_property
    def controls(self) -> Floats:
        chosen = self.matrix.T.take(self.columns, axis=0)
        partial = self.equation.model or len(chosen) < np.count_nonzero(self.equation.slopes)
        return (np.vstack([chosen, self.rows.fitted]) if partial else chosen).T

    @cached_property
    def basis(self) -> Floats:
        controls = self.within_levels(self.controls.T).T
        return orthonormal(controls, self.rows.weights, self.equation.design.intercept)

    def scope(self, count: int) -> int | None:
        return count if count < self.survey.rows else None


def orthonormal(x: Floats, weights: Floats, intercept: bool) -> Floats:
    moments = Moments.of(x.copy(order="F"), weights)
    kept, root = independent_columns(moments, intercept, np.arange(x.shape[1]))
    basis = root.T @ (x - moments.mean * intercept).T[kept]
    if intercept:
        basis = np.vstack([np.full(len(x), moments.weight**-0.5), basis])
    return (basis * np.sqrt(weights)).T
