"""Outliers and influential rows, named by their place in the file."""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, stdtr

from unbend.inference.equation import FittedRows
from unbend.inference.residual_sample import ResidualTest
from unbend.inference.survey import MOST_EXTREMES, ResidualSurvey
from unbend.passes.blocks import Floats
from unbend.record import Record

Locate = Callable[[int], str]
LARGE_COOKS = 0.5
_TAIL_ROWS = 30
_MOST_APART = 5


class Outliers(ResidualTest):
    """The statistic is the largest studentized residual."""

    places: tuple[str, ...]  # The farthest first: at least one, and any with p under 0.05.
    p_values: tuple[float, ...]
    apart: int  # How many of the farthest lie beyond the widest gap in the tail.
    p_apart: float  # Of such a gap, however long the tail is.


class Influence(Record):
    statistic: float  # The largest Cook's distance.
    p_value: float  # That some row would have one so large, given the leverages.
    places: tuple[str, ...]  # The largest first: at least one, and any that is large.
    alone: tuple[str, ...]  # With leverage 1.


def outliers(survey: ResidualSurvey, sigma: float, df: float, locate: Locate) -> Outliers | None:
    """Studentized residuals, with Bonferroni's allowance for looking at every row."""
    rows = survey.extremes
    if df < 2:
        return None
    t = np.nan_to_num(rows.studentized(sigma, df), posinf=np.inf, neginf=-np.inf)
    p = np.sort(np.minimum(2 * survey.rows * stdtr(df - 1, -np.abs(t)), 1))
    count = int(np.clip((p < 0.05).sum(), 1, MOST_EXTREMES))
    sizes = np.sort(np.abs(np.nan_to_num(rows.standardized(sigma))))[::-1]
    return Outliers(
        float(t[np.abs(t).argmax()]),
        float(p[0]),
        None,
        True,
        _places(rows, np.abs(t), count, locate),
        tuple(p[:count].tolist()),
        *_widest_gap(sizes[: min(survey.rows // 3, _TAIL_ROWS) + 1]),
    )


def _widest_gap(largest: Floats) -> tuple[int, float]:
    """In a power-law tail, k times the kth gap between the logs is exponential (Rényi, 1953)."""
    gaps = np.arange(1, len(largest)) * -np.diff(np.log(np.maximum(largest, 1e-300)))
    if len(gaps) < 3:
        return 1, 1.0
    k = np.arange(min(len(gaps) // 2, _MOST_APART))
    below = gaps.sum() - gaps.cumsum()[k]
    p = np.nan_to_num(2.0 ** (k + 1) * (1 + gaps[k] / below) ** (k + 1 - len(gaps)), nan=1)
    return int(p.argmin()) + 1, min(float(p.min()), 1.0)


def influence(
    survey: ResidualSurvey, sampled: FittedRows, sigma: float, rank: float, locate: Locate
) -> Influence | None:
    rows = survey.extremes
    df = survey.rows - rank
    if rank < 0.5:
        return None
    cooks = np.nan_to_num(rows.cooks(sigma, rank))
    largest = float(cooks.max())
    others = sampled.take(~np.isin(sampled.positions, rows.positions))

    def chances(some: FittedRows) -> float:
        """A squared standardized residual over its degrees of freedom has a beta distribution."""
        needed = largest * rank * some.freedom / some.leverage
        needed = needed[needed < min(df, 100)]
        return float(betainc(max(df - 1, 1) / 2, 0.5, 1 - needed / df).sum())

    p = chances(rows) + chances(others) * survey.rows / len(sampled)
    places = _places(rows, cooks, max(int((cooks > LARGE_COOKS).sum()), 1), locate)
    alone = np.sort(rows.positions[np.isnan(rows.freedom)])
    return Influence(largest, min(p, 1.0), places, tuple(map(locate, alone.tolist())))


def _places(rows: FittedRows, sizes: Floats, count: int, locate: Locate) -> tuple[str, ...]:
    order = np.lexsort((rows.positions, -sizes))[:count]
    return tuple(locate(int(position)) for position in rows.positions[order])
