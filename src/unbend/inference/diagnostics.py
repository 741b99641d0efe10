"""The measurements of the residuals that suit a model, whether written or searched for."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unbend.engine.spec import Spec
from unbend.inference import assumptions, family_checks
from unbend.inference.collinearity import Aliasing, Collinearity, collinearity
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.hypotheses import SIGNIFICANT
from unbend.inference.residual_sample import ResidualSample, ResidualTest, Setting
from unbend.inference.survey import ResidualSurvey
from unbend.inference.unusual_rows import Influence, Locate, influence, outliers
from unbend.model.families import Quantile
from unbend.model.model import Model
from unbend.passes.blocks import Floats

Measurement = ResidualTest | Aliasing | Collinearity | Influence
_ROUNDING = 1e-11  # Residuals below this share of the response's size are no evidence.


class Diagnosis(NamedTuple):
    measured: tuple[Measurement, ...]
    setting: Setting
    spec: Spec
    two_valued: bool
    vif: dict[str, float]  # By term; generalized for a term of several columns.
    rows: int
    rank: float
    sigma: float
    exact: bool  # There are no residuals to test.
    sampled: FittedRows  # Every row, or a sample of a large table.
    plotted: FittedRows  # Those, with the most extreme rows of the whole table.

    @property
    def level(self) -> float:
        """The p-value below which a fault is beyond chance. The tests share one false alarm."""
        return SIGNIFICANT / sum(isinstance(each, ResidualTest) for each in self.measured)


def diagnose(
    equation: FittedEquation,
    surveyed: ResidualSurvey,
    model: Model,
    setting: Setting,
    locate: Locate,
    held_out: tuple[Floats, Floats] | None = None,
) -> Diagnosis:
    """`held_out` has a search's actual and predicted targets."""
    spec = equation.spec
    sample = ResidualSample(equation, surveyed, setting)
    rows = sample.rows
    rank = round(surveyed.rank, 6)
    df = surveyed.rows - rank
    sigma = math.sqrt(surveyed.rss / df) if df > 0 else math.nan
    both = FittedRows.join([rows, surveyed.extremes])
    plotted = both.take(np.unique(both.positions, return_index=True)[1])
    two_valued = len(np.unique(both.actual)) <= 2
    vif, collinear = collinearity(model, setting.written)
    measured: list[Measurement | None] = []
    exact = not (df >= 1 and sigma > _ROUNDING * np.abs(rows.response * rows.weights**0.5).mean())
    # A forecast's forward errors answer the other checks' questions.
    if not (exact or setting.forecast):
        # An endogenous term goes with the errors by design; and random effects tie rows together.
        measured += [
            None if spec.instruments else assumptions.curvature(sample),
            *_of_distribution(sample, two_valued, sigma**2, held_out),
            None if spec.random else assumptions.autocorrelation(sample),
        ]
    # What instruments leave of a term is mostly the other terms, and their strength is tested.
    measured.append(None if spec.instruments and isinstance(collinear, Collinearity) else collinear)
    of_mean = spec.likelihood.of_mean
    if of_mean and not (exact or two_valued) and (spec.likelihood.linear or not setting.written):
        # A penalty shrinks every residual and fixes none, so all count toward sigma.
        measured.append(
            outliers(surveyed, sigma, surveyed.rows - 1 if setting.shrunk else df, locate)
        )
    if not spec.likelihood.rules.dispersed:
        sigma = 1.0 if two_valued else max(sigma, 1.0)
    curved = not (setting.written or len(equation.kept))  # Its rows have no leverage of their own.
    resistant = spec.likelihood.rules.robust or isinstance(spec.likelihood, Quantile)
    if not (exact or setting.forecast or curved or resistant or spec.instruments):
        measured.append(influence(surveyed, rows, sigma, rank, locate))
    return Diagnosis(
        tuple(filter(None, measured)),
        setting,
        spec,
        two_valued,
        vif,
        surveyed.rows,
        rank,
        sigma,
        exact,
        rows,
        plotted,
    )


def _of_distribution(
    sample: ResidualSample,
    two_valued: bool,
    dispersion: float,
    held_out: tuple[Floats, Floats] | None,
) -> Iterator[Measurement | None]:
    spec = sample.equation.spec
    rows = sample.rows
    setting = sample.setting
    if spec.likelihood.linear:
        yield assumptions.variance(sample)
        yield None if two_valued else assumptions.normality(sample)
    elif spec.likelihood.of_shares and np.isin(rows.actual, [0, 1]).all():
        # On their own rows, a penalty's chances look timid, and those of many levels too good.
        if held_out is not None:
            yield family_checks.calibration(*held_out, True, None)
        elif setting.written and not (setting.shrunk or spec.absorbed or spec.weights):
            yield family_checks.calibration(rows.actual, rows.mean, False, sample.scope(len(rows)))
    elif setting.written and spec.likelihood.fixes_variance:
        yield family_checks.overdispersion(sample, dispersion)
        yield None if spec.likelihood.of_shares else family_checks.excess_zeros(sample, dispersion)
