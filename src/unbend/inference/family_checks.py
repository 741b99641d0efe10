"""Whether counts vary as their family says, and whether probabilities come true."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from unbend.inference.residual_sample import ResidualSample, ResidualTest
from unbend.passes.blocks import Floats, Ints
from unbend.record import Record

OVERDISPERSED = 1.2  # From here, classical errors are a tenth too small.
_LEAST_GAP = 0.02  # Between two shares of the rows, for it to matter.
_MOST_GROUPS = 10
_GROUP_ROWS = 20
_Z = 1.96


class Overdispersion(ResidualTest):
    """The statistic is Pearson's χ² over its degrees of freedom."""


class ExcessZeros(ResidualTest):
    """The statistic is z."""

    seen: float  # Shares of the rows.
    expected: float
    dispersed: bool  # Whether a negative binomial with the same dispersion could give as many.


class Miscalibration(ResidualTest):
    held_out: bool
    chance: float  # In the group that is furthest out.
    seen: float


def overdispersion(sample: ResidualSample, dispersion: float) -> Overdispersion | None:
    """Dean's (1992) score test, which small means don't upset, with Satterthwaite's χ² tail."""
    rows = sample.rows
    likelihood = sample.equation.spec.likelihood
    errors = rows.prior * (rows.actual - rows.mean)
    variances = rows.prior * likelihood.variance(rows.mean)
    skew, room = (1 - 2 * rows.mean, 1 - 1 / rows.prior) if likelihood.of_shares else (1, 1)
    excess = (errors**2 - skew * errors - variances * (1 - rows.leverage)).sum()
    squares = (variances**2 * np.maximum(room, 0)).sum()
    if not squares > 0:
        return None
    df = squares**3 / (variances**3 * np.maximum(room, 0) ** 1.5).sum() ** 2
    p = chdtrc(df, max(df + excess * np.sqrt(df / squares), 0))
    return Overdispersion(
        dispersion, float(p), sample.scope(len(rows)), dispersion >= OVERDISPERSED
    )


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
    share = seen / len(rows)
    expected = float(chances.mean())
    matters = share >= expected + _LEAST_GAP
    return ExcessZeros(
        z, float(ndtr(-z)), sample.scope(len(rows)), matters, share, expected, seen < most
    )


class Lift(Record):
    """How often it happened in the group of rows with the highest chance."""

    share: float  # Of the rows: a tenth, unless they are few or their chances tie.
    rate: float
    ratio: float  # To the rate in all the rows.
    lowest: float  # The rate in the group with the lowest chance.


class ChanceGroups(NamedTuple):
    """Rows in groups by their predicted chance, the highest first."""

    sizes: Ints
    predicted: Floats
    observed: Floats

    @classmethod
    def of(cls, actual: Floats, chances: Floats) -> "ChanceGroups":
        """Rows with the same chance stay together."""
        count = np.clip(len(actual) // _GROUP_ROWS, 2, _MOST_GROUPS)
        edges = np.quantile(chances, np.arange(1, count) / count)
        groups = np.unique(-np.searchsorted(edges, chances), return_inverse=True)[1]
        sizes, expected, seen = (np.bincount(groups, each) for each in (None, chances, actual))
        return cls(sizes, expected / sizes, seen / sizes)

    @property
    def rate(self) -> float:
        return float(self.sizes @ self.observed / self.sizes.sum())

    @property
    def lift(self) -> Lift | None:
        """None where all rows have one chance, or none is a yes."""
        if len(self.sizes) < 2 or not self.rate:
            return None
        top = float(self.observed[0])
        return Lift(
            float(self.sizes[0] / self.sizes.sum()), top, top / self.rate, float(self.observed[-1])
        )

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """Wilson's, of what was observed."""
        rows, _, seen = self
        middle = (seen * rows + _Z**2 / 2) / (rows + _Z**2)
        reach = _Z * np.sqrt(seen * (1 - seen) * rows + _Z**2 / 4) / (rows + _Z**2)
        return middle - reach, middle + reach


def calibration(
    actual: Floats, chances: Floats, held_out: bool, scope: int | None
) -> Miscalibration | None:
    """Hosmer and Lemeshow's (1980) test."""
    sizes, chance, seen = ChanceGroups.of(actual, chances)
    df = len(sizes) - (0 if held_out else 2)
    if df < 1 or len(actual) < 3 * _GROUP_ROWS:
        return None
    misses = sizes * np.abs(seen - chance)
    # Where next to no events are expected, one event would otherwise decide the test.
    parts = misses**2 / np.maximum(sizes * chance * (1 - chance), 1)
    worst = parts.argmax()
    statistic = float(parts.sum())
    p = float(chdtrc(df, statistic))
    matters = misses.sum() >= _LEAST_GAP * len(actual)
    return Miscalibration(statistic, p, scope, matters, held_out, chance[worst], seen[worst])
