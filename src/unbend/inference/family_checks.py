"""Whether counts vary as their family says, and whether probabilities come true."""

import numpy as np
from scipy.special import chdtrc, ndtr

from unbend.inference.residual_sample import ResidualSample, ResidualTest
from unbend.passes.blocks import Floats

OVERDISPERSED = 1.2  # From here, classical errors are a tenth too small.
_MOST_GROUPS = 10
_GROUP_ROWS = 20


class Overdispersion(ResidualTest, frozen=True):
    """The statistic is Pearson's χ² over its degrees of freedom."""

    family: str


class ExcessZeros(ResidualTest, frozen=True):
    """The statistic is z."""

    seen: float  # Shares of the rows.
    expected: float
    if_dispersed: float  # The most that a negative binomial with the same dispersion would give.


class Miscalibration(ResidualTest, frozen=True):
    held_out: bool
    mean_gap: float  # Between the chance and what happened, over the groups.
    chance: float  # In the group that is furthest out.
    seen: float


def overdispersion(sample: ResidualSample, dispersion: float) -> Overdispersion | None:
    """Dean's (1992) score test, which small means don't upset, with Satterthwaite's χ² tail."""
    rows = sample.rows
    family = sample.equation.spec.family
    errors = rows.prior * (rows.actual - rows.mean)
    variances = rows.prior * family.variance(rows.mean)
    skew, room = (1 - 2 * rows.mean, 1 - 1 / rows.prior) if family.of_shares else (1, 1)
    excess = (errors**2 - skew * errors - variances * (1 - rows.leverage)).sum()
    squares = (variances**2 * np.maximum(room, 0)).sum()
    if not squares > 0:
        return None
    df = squares**3 / (variances**3 * np.maximum(room, 0) ** 1.5).sum() ** 2
    p = chdtrc(df, max(df + excess * np.sqrt(df / squares), 0))
    return Overdispersion(dispersion, float(p), sample.scope(len(rows)), family.name)


def excess_zeros(sample: ResidualSample, dispersion: float) -> ExcessZeros | None:
    """Van den Broek's (1995) idea, on the plain count of zeros, with a continuity correction."""
    rows = sample.rows
    if (rows.actual % 1).any() or (rows.prior != 1).any():
        return None
    chances = np.exp(-rows.mean)
    seen = int((rows.actual == 0).sum())
    spread = chances @ (1 - chances) - (chances @ rows.mean) ** 2 / rows.mean.sum()
    z = float((seen - chances.sum() - 0.5) / np.sqrt(max(spread, 1)))
    extra = max(dispersion - 1, 1e-9)
    wide = np.exp(-rows.mean * np.log1p(extra) / extra)
    most = wide.sum() + 2 * np.sqrt(wide @ (1 - wide)) if dispersion >= OVERDISPERSED else 0
    shares = seen / len(rows), float(chances.mean()), float(most / len(rows))
    return ExcessZeros(z, float(ndtr(-z)), sample.scope(len(rows)), *shares)


def calibration(
    actual: Floats, chances: Floats, held_out: bool, scope: int | None
) -> Miscalibration | None:
    """Hosmer and Lemeshow's (1980) test. Rows with the same chance stay together."""
    count = min(len(actual) // _GROUP_ROWS, _MOST_GROUPS)
    if count < 3:
        return None
    edges = np.quantile(chances, np.arange(1, count) / count)
    groups = np.unique(np.searchsorted(edges, chances), return_inverse=True)[1]
    sizes, seen, expected = (np.bincount(groups, each) for each in (None, actual, chances))
    if (df := len(sizes) - 2 * (not held_out)) < 1:
        return None
    # Where next to no events are expected, one event would otherwise decide the test.
    parts = (seen - expected) ** 2 / np.maximum(expected * (1 - expected / sizes), 1)
    worst = int(parts.argmax())
    statistic = float(parts.sum())
    return Miscalibration(
        statistic,
        float(chdtrc(df, statistic)),
        scope,
        held_out,
        float(np.abs(seen - expected).sum() / len(actual)),
        float(expected[worst] / sizes[worst]),
        float(seen[worst] / sizes[worst]),
    )
