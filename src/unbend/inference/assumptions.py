"""Tests of the residuals: curvature, unequal variance, normality and autocorrelation.

A test that has too few rows gives None.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from unbend.engine.spec import Spec
from unbend.inference.residual_sample import ResidualSample, ResidualTest, orthonormal
from unbend.inference.shapiro import LEAST_VALUES, MOST_VALUES, shapiro_wilk
from unbend.passes.blocks import Block, Ints
from unbend.passes.source import Source
from unbend.terms.design import Basis, Numeric


class Curvature(ResidualTest, frozen=True):
    term: str | None  # None for the fitted value.
    bare: bool  # The term is a column as it stands.
    gain: float  # The share of the residuals' squares that its square explains.
    terms_tried: int


class UnequalVariance(ResidualTest, frozen=True):
    term: str | None  # That the spread follows most; None for the fitted value.
    level: str | None
    ratio: float  # The spread where that is high, or at that level, over the spread elsewhere.
    gain: float  # The test's R², less what chance gives.

    @property
    def wider(self) -> float:
        return max(self.ratio, 1 / self.ratio) if self.ratio else np.inf


class Normality(ResidualTest, frozen=True):
    skewness: float
    excess_kurtosis: float


class Autocorrelation(ResidualTest, frozen=True):
    correlation: float  # Between neighbours, beyond what fitting itself causes.


def curvature(sample: ResidualSample) -> Curvature | None:
    """The t test of each numeric term's square, and Tukey's of the fitted value's."""
    spec, rows, basis = sample.equation.spec, sample.rows, sample.basis
    df = sample.df - 1
    curved = {c for v in spec.design.used.values() if isinstance(v, Basis) for c in v.columns}
    straight = {
        column: variable
        for column, (variable, _) in sample.main_effects.items()
        if isinstance(variable, Numeric) and curved.isdisjoint(variable.columns)
    }
    # Through a link, or after a search, a fitted value is no longer independent of its residual.
    tukey = sample.setting.written and (spec.family.linear or not spec.absorbed)
    values = np.vstack([sample.matrix.T[list(straight)], rows.fitted * tukey])
    varies = np.ptp(values, axis=1) > 1e-9 * np.abs(values).max(axis=1)
    values -= values.mean(axis=1, keepdims=True) * spec.design.intercept
    values /= np.abs(values).max(axis=1, keepdims=True)
    squares, roots = np.nan_to_num(values**2), np.sqrt(rows.weights)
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
    if not (sample.setting.classical and spec.family.constant_weights):
        t = np.fmin(t, np.abs(new @ residual) / np.sqrt(new**2 @ residual**2))  # White's errors.
    best = int(np.argmax(t.round(7)))  # With one term, it ties with the fitted value.
    tried, bent = len(np.unique(gains[testable].round(10))), [*straight.values(), None][best]
    return Curvature(
        float(np.copysign(t[best], links[best])),
        min(float(2 * tried * stdtr(df, -t[best])), 1.0),
        sample.scope(len(rows)),
        term=bent.label if bent else None,
        bare=bent is not None and bent.label.strip("`") in bent.columns,
        gain=float(gains[best]),
        terms_tried=tried,
    )


def variance(sample: ResidualSample) -> UnequalVariance | None:
    """Koenker's studentized Breusch-Pagan test, against the model's columns."""
    rows, equation, basis = sample.rows, sample.equation, sample.basis
    if equation.weighted or equation.tables or not equation.design.intercept:
        basis = orthonormal(sample.controls, np.ones(len(rows)), intercept=True)
    squares = (sample.residuals / np.nanmax(np.abs(sample.residuals))) ** 2
    squares = np.nan_to_num(squares, nan=np.nanmean(squares))
    centred, df = squares - squares.mean(), basis.shape[1] - 1
    if df < 1 or len(rows) < df + 3 or not centred @ centred > 1e-20:
        return None
    count = sample.df if equation.tables else len(rows)  # A level's residuals are alike in size.
    statistic = float(count * ((centred @ basis) ** 2).sum() / (centred @ centred))
    drivers = np.vstack([rows.fitted, sample.matrix.T[list(sample.main_effects)]])
    drivers -= drivers.mean(axis=1, keepdims=True)
    links = np.nan_to_num(np.abs(drivers @ centred) / np.linalg.norm(drivers, axis=1))
    best = 0 if links[0] >= 0.8 * links.max() else int(links.argmax())
    high = drivers[best] > 0
    ratio = np.sqrt((squares @ high) / high.sum() / ((squares @ ~high) / (~high).sum()))
    variable, level = [(None, None), *sample.main_effects.values()][best]
    return UnequalVariance(
        statistic,
        float(chdtrc(df, statistic)),
        sample.scope(len(rows)),
        term=variable.label if variable else None,
        level=level,
        ratio=float(ratio),
        gain=(statistic - df) / len(rows),
    )


def normality(sample: ResidualSample) -> Normality | None:
    residuals = sample.residuals[:: -(-len(sample.rows) // MOST_VALUES)]
    residuals = residuals[~np.isnan(residuals)]
    if len(residuals) < LEAST_VALUES or not np.ptp(residuals):
        return None
    z = (residuals - residuals.mean()) / residuals.std()
    skewness, excess = float((z * z * z).mean()), float(((z * z) ** 2).mean() - 3)
    scope = sample.scope(len(z)) if len(sample.rows) > MOST_VALUES or sample.sampled else None
    return Normality(*shapiro_wilk(z), scope, skewness, excess)


def autocorrelation(sample: ResidualSample, shared: float) -> Autocorrelation | None:
    """Durbin-Watson in the table's order; two-sided, normal with d's exact mean and variance.

    `shared` is from `shared_by_neighbours`. A table sorted by its response gets no test.
    """
    survey, basis, rises = sample.survey, sample.basis, np.diff(sample.rows.actual)
    n, d, df = survey.rows, survey.steps / survey.rss, survey.rows - basis.shape[1]
    if df < 3 or (rises >= 0).all() or (rises <= 0).all():
        return None
    mean, spread = 2.0, 4 / n
    if sample.equation.tables:
        df = max(n - survey.rank, 1)
        mean, spread = 2 + 2 * shared / df, 4 / df
    elif not sample.sampled:
        steps = np.diff(basis, axis=0)
        inner, bends = steps.T @ steps, np.diff(steps, axis=0, prepend=0, append=0)
        mean = (2 * (n - 1) - inner.trace()) / df
        square = 2 * (3 * n - 4) - 2 * (bends**2).sum() + (inner**2).sum()
        spread = 2 * (square - df * mean**2) / (df * (df + 2))
    p = float(2 * ndtr(-abs(d - mean) / np.sqrt(spread)))
    return Autocorrelation(d, p, None, float(mean - d) / 2)


def shared_by_neighbours(spec: Spec, source: Source, sizes: Sequence[Ints]) -> float:
    """What absorbed levels, of these sizes, put beside the hat matrix's diagonal, in total.

    Taking out a level's mean pushes its residuals apart.
    """
    if not sizes:
        return 0.0
    total, _ = source.map_merge(
        partial(_shared, spec, sizes), partial(_joined, sizes), spec.columns
    )
    return total + 1 / int(sizes[0].sum())


def _shared(spec: Spec, sizes: Sequence[Ints], block: Block) -> tuple[float, Ints]:
    """The total within a block, and the codes of its first and last rows."""
    codes = np.array(spec.codes(block))
    return _between(sizes, codes), codes[:, [0, -1]] if len(block) else codes


def _joined(
    sizes: Sequence[Ints], before: tuple[float, Ints], after: tuple[float, Ints]
) -> tuple[float, Ints]:
    seam = _between(sizes, np.hstack([before[1][:, -1:], after[1][:, :1]]))
    ends = np.hstack([before[1], after[1]])
    return before[0] + seam + after[0], np.hstack([ends[:, :1], ends[:, -1:]])


def _between(sizes: Sequence[Ints], codes: Ints) -> float:
    rows, total = int(sizes[0].sum()), max(codes.shape[1] - 1, 0)
    pairs = zip(codes, sizes, strict=True)
    same = sum(float(((np.diff(each) == 0) / size[each[1:]]).sum()) for each, size in pairs)
    return same - (len(sizes) - 1) * total / rows
