"""Tests of the residuals: curvature, unequal variance, normality and autocorrelation.

A test that has too few rows gives None.
"""

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from unbend.inference.residual_sample import ResidualSample, ResidualTest, orthonormal
from unbend.inference.shapiro import LEAST_VALUES, MOST_VALUES, shapiro_wilk
from unbend.terms.design import Basis, Numeric
from unbend.terms.expressions import Column

# From these sizes up, a fault matters.
_LEAST_GAIN = 0.01
_LEAST_RATIO = 1.2  # Of spreads.
_MOST_W = 0.99
_LEAST_CORRELATION = 0.1


class Curvature(ResidualTest):
    term: str | None  # None for the fitted value.
    bare: bool  # The term is a column as it stands.
    gain: float  # The share of the residuals' squares that its square explains.
    terms_tried: int


class UnequalVariance(ResidualTest):
    term: str | None  # That the spread follows most; None for the fitted value.
    level: str | None
    ratio: float  # The spread where that is high, or at that level, over the spread elsewhere.
    wider: float  # That or its inverse, whichever is larger.


class Normality(ResidualTest):
    skewness: float
    excess_kurtosis: float


class Autocorrelation(ResidualTest):
    correlation: float  # Between neighbours, beyond what fitting itself causes.


def curvature(sample: ResidualSample) -> Curvature | None:
    """The t test of each numeric term's square, and Tukey's of the fitted value's."""
    spec = sample.equation.spec
    rows = sample.rows
    basis = sample.basis
    df = sample.df - 1
    curved = {c for v in spec.design.used.values() if isinstance(v, Basis) for c in v.columns}
    straight = {
        column: variable
        for column, (variable, _) in sample.main_effects.items()
        if isinstance(variable, Numeric) and curved.isdisjoint(variable.columns)
    }
    # After a search, with random effects, or through a link with absorbed ones, a fitted value is
    # no longer independent of its residual.
    tukey = (
        sample.setting.written and not spec.random and (spec.likelihood.linear or not spec.absorbed)
    )
    values = np.vstack([sample.matrix.T[list(straight)], np.where(tukey, rows.fitted, 0)])
    varies = np.ptp(values, axis=1) > 1e-9 * np.abs(values).max(axis=1)
    if spec.design.intercept:
        values -= values.mean(axis=1, keepdims=True)
    values /= np.abs(values).max(axis=1, keepdims=True)
    squares = np.nan_to_num(values**2)
    roots = np.sqrt(rows.weights)
    new = sample.within_levels(squares) * roots
    new -= (new @ basis) @ basis.T
    residual = rows.pearson - basis @ (rows.pearson @ basis)
    sizes = np.linalg.norm(new, axis=1)
    testable = varies & (sizes > 1e-4 * np.linalg.norm(squares * roots, axis=1))
    if df < 1 or not testable.any():
        return None
    links = np.where(testable, new @ residual / (sizes * np.linalg.norm(residual)), 0)
    gains = np.minimum(links**2, 1)
    t = np.sqrt(df * gains / (1 - gains))
    if not (sample.setting.classical and spec.likelihood.constant_curvature):
        t = np.fmin(t, np.abs(new @ residual) / np.sqrt(new**2 @ residual**2))  # White's errors.
    best = int(np.argmax(t.round(7)))  # With one term, it ties with the fitted value.
    tried = len(np.unique(gains[testable].round(10)))
    variable = [*straight.values(), None][best]
    return Curvature(
        float(np.copysign(t[best], links[best])),
        min(float(2 * tried * stdtr(df, -t[best])), 1.0),
        sample.scope(len(rows)),
        matters=gains[best] >= _LEAST_GAIN,
        term=variable.label if variable else None,
        bare=variable is not None and isinstance(variable.expression, Column),
        gain=float(gains[best]),
        terms_tried=tried,
    )


def variance(sample: ResidualSample) -> UnequalVariance | None:
    """Koenker's studentized Breusch-Pagan test, against the model's columns."""
    rows = sample.rows
    equation = sample.equation
    basis = sample.basis
    if np.ptp(rows.weights) or equation.has_levels or not equation.design.intercept:
        basis = orthonormal(sample.controls, np.ones(len(rows)), intercept=True)
    squares = (sample.residuals / np.nanmax(np.abs(sample.residuals))) ** 2
    squares = np.nan_to_num(squares, nan=np.nanmean(squares))
    centred = squares - squares.mean()
    df = basis.shape[1] - 1
    if df < 1 or len(rows) < df + 3 or not centred @ centred > 1e-20:
        return None
    # A level's residuals are alike in size.
    count = sample.df if equation.has_levels else len(rows)
    statistic = float(count * ((centred @ basis) ** 2).sum() / (centred @ centred))
    columns = np.vstack([rows.fitted, sample.matrix.T[list(sample.main_effects)]])
    columns -= columns.mean(axis=1, keepdims=True)
    links = np.nan_to_num(np.abs(columns @ centred) / np.linalg.norm(columns, axis=1))
    best = 0 if links[0] >= 0.8 * links.max() else int(links.argmax())
    high = columns[best] > 0
    ratio = np.sqrt((squares @ high) / high.sum() / ((squares @ ~high) / (~high).sum()))
    wider = max(ratio, 1 / ratio)
    variable, level = [(None, None), *sample.main_effects.values()][best]
    return UnequalVariance(
        statistic,
        float(chdtrc(df, statistic)),
        sample.scope(len(rows)),
        # The second is the test's R², less what chance gives.
        matters=wider >= _LEAST_RATIO or statistic - df >= _LEAST_GAIN * len(rows),
        term=variable.label if variable else None,
        level=level,
        ratio=float(ratio),
        wider=float(wider),
    )


def normality(sample: ResidualSample) -> Normality | None:
    residuals = sample.residuals[:: -(-len(sample.rows) // MOST_VALUES)]
    residuals = residuals[~np.isnan(residuals)]
    if len(residuals) < LEAST_VALUES or not np.ptp(residuals):
        return None
    z = (residuals - residuals.mean()) / residuals.std()
    squares = z * z
    skewness = float(squares @ z) / len(z)
    excess = float(squares @ squares) / len(z) - 3
    w, p = shapiro_wilk(z)
    scope = sample.scope(len(z)) if len(sample.rows) > MOST_VALUES or sample.sampled else None
    return Normality(w, p, scope, w < _MOST_W, skewness, excess)


def autocorrelation(sample: ResidualSample) -> Autocorrelation | None:
    """Durbin-Watson in the table's order; two-sided, normal with d's exact mean and variance.

    A table sorted by its response gets no test.
    """
    survey = sample.survey
    basis = sample.basis
    rises = np.diff(sample.rows.actual)
    squared_steps, shared = survey.neighbours.tolist()
    n = survey.rows
    d = squared_steps / survey.rss
    df = n - basis.shape[1]
    if df < 3 or (rises >= 0).all() or (rises <= 0).all():
        return None
    mean = 2.0
    spread = 4 / n
    if tables := sample.equation.tables:
        # Taking out a level's mean pushes its residuals apart. This is the total beside the hat
        # matrix's diagonal, in which every category but one repeats the intercept.
        shared += (1 - (len(tables) - 1) * (n - 1)) / n
        df = max(n - survey.rank, 1)
        mean = 2 + 2 * shared / df
        spread = 4 / df
    elif not sample.sampled:
        steps = np.diff(basis, axis=0)
        inner = steps.T @ steps
        second = np.diff(steps, axis=0, prepend=0, append=0)
        mean = (2 * (n - 1) - inner.trace()) / df
        square = 2 * (3 * n - 4) - 2 * (second**2).sum() + (inner**2).sum()
        spread = 2 * (square - df * mean**2) / (df * (df + 2))
    p = float(2 * ndtr(-abs(d - mean) / np.sqrt(spread)))
    correlation = float(mean - d) / 2
    return Autocorrelation(d, p, None, abs(correlation) >= _LEAST_CORRELATION, correlation)
