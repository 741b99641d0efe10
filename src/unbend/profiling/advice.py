"""What the summaries suggest. These are hints: only held-out error, in `fit`, can decide."""

from collections.abc import Iterable
from typing import NamedTuple

from unbend.profiling.records import Box, ColumnProfile, Outlier, Trial

SQUEEZED = 0.5  # Of the range.
_SKEWED = 1.0
_WORTHWHILE = 0.7  # A transform is suggested if it leaves at most this share of the skew.


class Squeeze(NamedTuple):
    """What outliers do to a column that is mapped onto 0 to 1."""

    column: ColumnProfile
    share: float  # Of the range, left to the other values.
    outliers: int
    culprit: Outlier | None  # If one value does it alone.


def varying(columns: Iterable[ColumnProfile]) -> list[ColumnProfile]:
    """The numbers that could be predictors."""
    return [column for column in columns if column.role is None and column.sd]


def span(column: ColumnProfile) -> float:
    assert column.min is not None and column.max is not None
    return column.max - column.min


def squeezes(columns: Iterable[ColumnProfile]) -> list[Squeeze]:
    """The tightest first."""
    found = (
        _squeeze(each, each.box) for each in varying(columns) if each.box and each.box.outliers
    )
    return sorted(found, key=lambda squeeze: squeeze.share)


def _squeeze(column: ColumnProfile, box: Box) -> Squeeze:
    lows = [*(outlier.value for outlier in box.below), box.low]
    highs = [*(outlier.value for outlier in box.above), box.high]
    without_one = [(highs[0] - lows[1], box.below[0])] if box.below else []
    without_one += [(highs[1] - lows[0], box.above[0])] if box.above else []
    rest, farthest = min(without_one, key=lambda option: option[0])
    share = rest / span(column)
    if box.outliers == 1 or share < SQUEEZED:
        return Squeeze(column, share, 1, farthest)
    return Squeeze(column, (box.high - box.low) / span(column), box.outliers, None)


def skewed(columns: Iterable[ColumnProfile]) -> list[ColumnProfile]:
    """The most skewed first. No transform changes the shape of a column with two values."""
    found = (each for each in varying(columns) if _skew(each) > _SKEWED and not each.two_valued)
    return sorted(found, key=_skew, reverse=True)


def suggested_transform(column: ColumnProfile) -> Trial | None:
    helpful = (trial for trial in column.trials if _skew(trial) <= _WORTHWHILE * _skew(column))
    return min(helpful, key=_skew, default=None)


def _skew(found: ColumnProfile | Trial) -> float:
    return abs(found.skewness or 0)
