"""The rows on which the residuals are tested, and the columns that the tests allow for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.finding import Setting
from unbend.inference.survey import ResidualSurvey
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import independent_columns
from unbend.terms.design import Factor, Numeric, Variable

_MOST_COLUMNS = 300


@dataclass(frozen=True)
class ResidualSample:
    """Every row, unless the table is large."""

    equation: FittedEquation
    survey: ResidualSurvey
    rows: FittedRows
    matrix: Floats
    setting: Setting

    @cached_property
    def columns(self) -> Ints:
        """Those that the tests allow for: all, or the strongest if the rows cannot bear all."""
        strength = np.abs(self.equation.slopes) * self.matrix.std(axis=0)
        used = np.union1d(self.equation.kept, np.flatnonzero(strength))
        most = len(self.rows) // 2 if self.setting.shrunk or self.sampled else len(self.rows)
        return np.sort(used[np.argsort(-strength[used])[: min(most, _MOST_COLUMNS)]])

    @cached_property
    def main_effects(self) -> dict[int, tuple[Variable, str | None]]:
        """Those of `columns` that a reader can name: a number, or a factor and its level."""
        design, found = self.equation.design, dict[int, tuple[Variable, str | None]]()
        for term, span in zip(design.terms, design.spans, strict=True):
            variable, *others = (design.variables[i] for i in term.variables)
            if not others and isinstance(variable, Numeric):
                found[span.start] = variable, None
            elif not others and isinstance(variable, Factor):
                levels = variable.levels[-len(span) :]
                found |= {j: (variable, level) for j, level in zip(span, levels, strict=True)}
        return {j: found[j] for j in self.columns.tolist() if j in found}

    @cached_property
    def controls(self) -> Floats:
        chosen = self.matrix.T.take(self.columns, axis=0)
        partial = len(self.columns) < np.count_nonzero(self.equation.slopes)
        return (np.vstack([chosen, self.rows.fitted]) if partial else chosen).T

    @cached_property
    def basis(self) -> Floats:
        return orthonormal(self.controls, self.rows.weights, self.equation.design.intercept)

    @property
    def sampled(self) -> bool:
        return len(self.rows) < self.survey.rows

    def scope(self, count: int) -> str:
        return f", in a sample of {count:,} rows" if count < self.survey.rows else ""


def orthonormal(x: Floats, weights: Floats, intercept: bool) -> Floats:
    moments = Moments.of(x.copy(order="F"), weights)
    kept, root = independent_columns(moments, intercept, np.arange(x.shape[1]))
    basis = root.T @ (x - moments.mean * intercept).T[kept]
    if intercept:
        basis = np.vstack([np.full(len(x), moments.weight**-0.5), basis])
    return (basis * np.sqrt(weights)).T
