"""The measurements of the residuals that suit a model, whether written or searched for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbend.engine.estimate import Estimate
from unbend.engine.spec import Spec
from unbend.inference import assumptions, family_checks
from unbend.inference.collinearity import Aliasing, Collinearity, Inflation, collinearity
from unbend.inference.equation import FittedEquation, FittedRows, FlexibleEquation
from unbend.inference.residual_sample import ResidualSample, ResidualTest
from unbend.inference.setting import Setting
from unbend.inference.survey import ResidualSurvey, survey
from unbend.inference.unusual_rows import Influence, Locate, influence, outliers
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import Source
from unbend.terms.variables import Basis, Cells

Measurement = ResidualTest | Aliasing | Collinearity | Influence
_ROUNDING = 1e-11  # Residuals below this share of the response's size are no evidence.


@dataclass(frozen=True)
class Diagnosis:
    measured: tuple[Measurement, ...]
    setting: Setting
    spec: Spec
    two_valued: bool
    vif: dict[str, float]  # By term; generalized for a term of several columns.
    rows: int
    rank: float
    sigma: float
    exact: bool  # There are no residuals to test.
    sample: Block  # Every row, or a sample of a large table.
    sampled: FittedRows  # Those of `sample`.
    plotted: FittedRows  # Those, with the most extreme rows of the whole table.

    @property
    def df_residual(self) -> float:
        return self.rows - self.rank


def diagnose(
    model: Model,
    found: Estimate,
    source: Source,
    locate: Locate,
    setting: Setting,
    held_out: tuple[Floats, Floats] | None,
) -> Diagnosis:
    """One pass over a searched model's training rows. `held_out` is the actual and predicted."""
    equation = whole = FittedEquation.of(model)
    if any(isinstance(variable, Basis | Cells) for variable in model.design.used.values()):
        equation = FlexibleEquation.around(model, whole, found.rank * found.solution.base)
    surveyed = survey(equation, source.where(equation.usable, equation.names), model.rows)
    return examine(
        equation, surveyed, locate, Inflation(whole, model.aliases), setting, held_out=held_out
    )


def examine(
    equation: FittedEquation,
    surveyed: ResidualSurvey,
    locate: Locate,
    inflation: Inflation,
    setting: Setting,
    shared: float = 0.0,
    held_out: tuple[Floats, Floats] | None = None,
) -> Diagnosis:
    """`shared` is from `shared_by_neighbours`."""
    spec, rows, rank = equation.spec, surveyed.sampled, round(surveyed.rank, 6)
    df, sample = surveyed.rows - rank, ResidualSample(equation, surveyed, rows, setting)
    sigma = math.sqrt(surveyed.rss / df) if df > 0 else math.nan
    both = FittedRows.join([rows, surveyed.extremes])
    plotted = both.take(np.unique(both.positions, return_index=True)[1])
    two_valued = bool(np.isin(both.actual, [both.actual.min(), both.actual.max()]).all())
    measured: list[Measurement | None] = [collinearity(inflation, setting.written)]
    exact = not (df >= 1 and sigma > _ROUNDING * np.abs(rows.response * rows.weights**0.5).mean())
    # A forecast's forward errors answer the other checks' questions.
    if not (exact or setting.forecast):
        measured[:0] = [
            assumptions.curvature(sample),
            *_of_distribution(sample, two_valued, sigma**2, held_out),
            assumptions.autocorrelation(sample, shared),
        ]
    if not (exact or two_valued) and (spec.family.linear or not setting.written):
        # A penalty shrinks every residual and fixes none, so all count toward sigma.
        measured.append(
            outliers(surveyed, sigma, surveyed.rows - 1 if setting.shrunk else df, locate)
        )
    if not spec.family.rules.dispersed:
        sigma = max(sigma, 1.0) if not two_valued else 1.0
    flexible = isinstance(equation, FlexibleEquation)
    if not (exact or setting.forecast or flexible or spec.family.rules.robust):
        measured.append(influence(surveyed, rows, sigma, rank, locate))
    return Diagnosis(
        tuple(each for each in measured if each is not None),
        setting,
        spec,
        two_valued,
        inflation.by_label,
        surveyed.rows,
        rank,
        sigma,
        exact,
        sample.block,
        rows,
        plotted,
    )


def _of_distribution(
    sample: ResidualSample,
    two_valued: bool,
    dispersion: float,
    held_out: tuple[Floats, Floats] | None,
) -> Iterator[Measurement | None]:
    spec, rows, setting = sample.equation.spec, sample.rows, sample.setting
    if spec.family.linear:
        yield assumptions.variance(sample)
        yield None if two_valued else assumptions.normality(sample)
    elif spec.family.of_shares and np.isin(rows.actual, [0, 1]).all():
        # On their own rows, a penalty's chances look timid, and those of many levels too good.
        if held_out is not None:
            yield family_checks.calibration(*held_out, True, None)
        elif setting.written and not (setting.shrunk or spec.absorbed or spec.weights):
            yield family_checks.calibration(rows.actual, rows.mean, False, sample.scope(len(rows)))
    elif setting.written and not spec.family.rules.dispersed:
        yield family_checks.overdispersion(sample, dispersion)
        yield None if spec.family.of_shares else family_checks.excess_zeros(sample, dispersion)
