"""Every check of a fitted model, whether it was written or searched for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbend.inference import assumptions
from unbend.inference.collinearity import Inflation, collinearity
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.finding import Finding, Setting
from unbend.inference.residual_sample import ResidualSample
from unbend.inference.survey import ResidualSurvey, survey
from unbend.inference.unusual_rows import influence, outliers
from unbend.model.classical import Classical
from unbend.model.model import Alias, Model
from unbend.passes.blocks import Block
from unbend.passes.source import Source
from unbend.tables.table import Table

_ROUNDING = 1e-11  # Residuals below this share of the response's size are no evidence.


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]
    vif: dict[str, float]  # By term; generalized for a term of several columns.
    rows: int
    rank: float
    sigma: float
    sample: Block  # Every row, or a sample of a large table.
    sampled: FittedRows  # Those of `sample`.
    plotted: FittedRows  # Those, with the most extreme rows of the whole table.

    @property
    def df_residual(self) -> float:
        return self.rows - self.rank


def diagnose(model: Model, table: Table, source: Source | None = None) -> Diagnosis:
    """One pass over `source`, the rows that the model was trained on: all, unless given."""
    equation = FittedEquation.of(model)
    usable = (source or table.source).where(equation.usable, equation.names)
    surveyed, written = survey(equation, usable, model.rows), isinstance(model.outcome, Classical)
    shrunk = surveyed.rank < model.design.intercept + np.count_nonzero(model.slopes) - 0.01
    return examine(equation, surveyed, table, model.aliases, Setting(written, bool(shrunk)))


def examine(
    equation: FittedEquation,
    surveyed: ResidualSurvey,
    table: Table,
    aliases: Sequence[Alias],
    setting: Setting,
) -> Diagnosis:
    sample, rank = surveyed.sample, round(surveyed.rank, 6)
    rows, df = equation.rows(sample), surveyed.rows - rank
    sigma = math.sqrt(surveyed.rss / df) if df > 0 else math.nan
    inflation = Inflation(equation)
    findings = [collinearity(equation, inflation, aliases, setting)]
    size = np.abs(rows.response * np.sqrt(rows.weights)).mean()
    if df >= 1 and sigma > _ROUNDING * size:
        matrix, linear = equation.design.matrix(sample), equation.spec.family.linear
        tested = ResidualSample(equation, surveyed, rows, matrix, setting)
        findings = [
            assumptions.curvature(tested),
            assumptions.variance(tested) if linear else None,
            assumptions.normality(tested) if linear else None,
            assumptions.autocorrelation(tested),
            *findings,
            # A penalty shrinks every residual and fixes none, so all count toward sigma.
            outliers(surveyed, sigma, surveyed.rows - 1 if setting.shrunk else df, table.locate)
            if linear
            else None,
            influence(surveyed, sigma, rank, table.locate, setting.shrunk),
        ]
    both = FittedRows.join([rows, surveyed.extremes])
    plotted = both.take(np.unique(both.positions, return_index=True)[1])
    found = tuple(finding for finding in findings if finding)
    return Diagnosis(found, inflation.by_label, surveyed.rows, rank, sigma, sample, rows, plotted)
