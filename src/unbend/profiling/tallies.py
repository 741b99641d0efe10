"""What one pass finds of a column, given its quartiles. The tallies of two blocks add."""

import math
from collections import Counter
from heapq import nsmallest
from operator import add
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, structs

from unbend.passes.blocks import Floats, Ints
from unbend.profiling.records import Box, Histogram, Level, Outlier, Trial
from unbend.terms.transforms import Asinh, Log, Power, Transform

MOST_LEVELS = 20_000
_LEVELS_KEPT = 50
_FENCE = 1.5  # In interquartile ranges (Tukey, 1977).
_OUTLIERS_KEPT = 20
_LONG_TAIL = 1.25  # Transforms are tried where the upper half spans this many lower halves.
_SKETCH_BINS = 12
_CELLS = 720  # A pass counts these narrow cells, and bins are made later. Most counts divide it.


class FiveNumbers(NamedTuple):
    min: float
    q1: float
    median: float
    q3: float
    max: float

    @property
    def unit(self) -> float:
        """A power of two, so dividing by it is exact; after that, cubes cannot overflow."""
        return math.ldexp(0.5, math.frexp(max(-self.min, self.max))[1])

    def centre(self, x: Floats) -> Floats:
        """The mean is within one sd of the median, so sums of powers of this keep their digits."""
        return x / self.unit - self.median / self.unit

    @property
    def transforms(self) -> tuple[Transform, ...]:
        """Those worth trying: they shorten a right tail, and are defined for every value."""
        if not self.max - self.median > _LONG_TAIL * (self.median - self.min):
            return ()
        if self.min < 0:
            return (Asinh(),)
        return Log(shift=0.0 if self.min > 0 else 1.0), Power(power=0.5)


class _Tail(Struct):
    """The outliers on one side, with values turned so that larger is farther out."""

    count: int
    whisker: float
    farthest: list[tuple[float, int]]  # Each one's value, negated, and position.

    @classmethod
    def of(cls, x: Floats, positions: Ints, fence: float) -> "_Tail":
        beyond = x > fence
        rows = np.flatnonzero(beyond)
        kept = rows[np.argsort(-x[rows], kind="stable")[:_OUTLIERS_KEPT]]
        farthest = zip((-x[kept]).tolist(), positions[kept].tolist(), strict=True)
        return cls(len(rows), float(x[~beyond].max(initial=-np.inf)), list(farthest))

    def __add__(self, other: "_Tail") -> "_Tail":
        farthest = nsmallest(_OUTLIERS_KEPT, self.farthest + other.farthest)
        return _Tail(self.count + other.count, max(self.whisker, other.whisker), farthest)


class NumberTally(Struct):
    cells: Ints
    powers: Floats  # (1 + transforms, 3): sums of the centred values, their squares and cubes.
    fractions: int  # Values that are not whole.
    inner: int  # Values that are neither the least nor the greatest.
    below: _Tail
    above: _Tail

    @classmethod
    def of(cls, x: Floats, positions: Ints, five: FiveNumbers) -> "NumberTally":
        if (missing := np.isnan(x)).any():
            x = x[~missing]
            positions = positions[~missing]
        forms = [five.centre(x)]
        for transform in five.transforms:
            after = FiveNumbers(*transform.apply(np.array(five)))
            forms.append(after.centre(transform.apply(x)))
        reach = _FENCE * (five.q3 - five.q1) or math.inf
        return cls(
            count_cells(x, five.min, five.max),
            np.array([(z.sum(), (squares := z * z).sum(), squares @ z) for z in forms]),
            int(np.count_nonzero(x != np.rint(x))),
            int(np.count_nonzero((five.min < x) & (x < five.max))),
            _Tail.of(-x, positions, reach - five.q1),
            _Tail.of(x, positions, reach + five.q3),
        )

    def __add__(self, other: "NumberTally") -> "NumberTally":
        return NumberTally(*map(add, structs.astuple(self), structs.astuple(other)))

    @property
    def present(self) -> int:
        return int(self.cells.sum())

    def histograms(self, five: FiveNumbers) -> dict[str, Any]:
        bins = _SKETCH_BINS if self.present < 150 else 30
        return {
            field: make_histogram(self.cells, five.min, five.max, not self.fractions, most)
            for field, most in (("histogram", bins), ("sketch", _SKETCH_BINS))
        }

    def figures(self, five: FiveNumbers, term: str) -> dict[str, Any]:
        """The fields of a number's `ColumnProfile`. `term` is its name as a formula spells it."""
        n = self.present
        (shift, variance, skewness), *tried = map(_moments, self.powers / n)
        box = Box(
            low=-self.below.whisker,
            high=self.above.whisker,
            outliers=self.below.count + self.above.count,
            below=tuple(Outlier(*pair) for pair in self.below.farthest),
            above=tuple(Outlier(-value, at) for value, at in self.above.farthest),
        )
        return five._asdict() | {
            "mean": five.median + shift * five.unit,
            "sd": five.unit * math.sqrt(variance * n / (n - 1)) if n > 1 else None,
            "skewness": skewness,
            "two_valued": not self.inner and five.min < five.max,
            "box": box if five.q1 < five.q3 else None,
            "trials": tuple(
                Trial(transform.label(term), after)
                for transform, (_, _, after) in zip(five.transforms, tried, strict=True)
                if after is not None
            ),
        }


def _moments(mean_powers: Floats) -> tuple[float, float, float | None]:
    """The mean, variance (divisor n) and skewness, from the first three raw moments."""
    first, second, third = mean_powers.tolist()
    variance = max(second - first**2, 0.0)
    third_central = third - 3 * first * second + 2 * first**3
    return first, variance, third_central / variance**1.5 if variance else None


class LevelTally(Struct):
    present: int
    counts: Counter[str]

    def __add__(self, other: "LevelTally") -> "LevelTally":
        """Once there are too many levels to report, they are counted no further."""
        counts = self.counts if len(self.counts) > MOST_LEVELS else self.counts + other.counts
        return LevelTally(self.present + other.present, counts)

    def figures(self) -> dict[str, Any]:
        """The fields of a category's `ColumnProfile`."""
        if len(self.counts) > MOST_LEVELS:
            return {}
        commonest = nsmallest(_LEVELS_KEPT, self.counts.items(), key=lambda c: (-c[1], c[0]))
        return {"distinct": len(self.counts), "levels": tuple(Level(*c) for c in commonest)}


def count_cells(x: Floats, low: float, high: float) -> Ints:
    return np.bincount(_cell(x, low, high), minlength=_CELLS)


def _cell(x: Floats, low: float, high: float) -> Ints:
    # Halved, because the range of two finite numbers can overflow.
    share = (x / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
    return np.minimum((share * _CELLS).astype(int), _CELLS - 1)


def make_histogram(cells: Ints, low: float, high: float, whole: bool, bins: int) -> Histogram:
    """Up to `bins` equal bins. Of `whole` numbers each takes as many, or they would form a comb."""
    if low == high or (whole and high - low < _CELLS and abs(high) < 2**52):
        each = cells[_cell(low + np.arange(high - low + 1), low, high)]
        width = math.ceil(len(each) / bins)
        counts = np.add.reduceat(each, np.arange(0, len(each), width))
        edges = low - 0.5 + width * np.arange(len(counts) + 1)
    else:
        counts = cells.reshape(bins, -1).sum(axis=1)
        edges = 2 * np.linspace(low / 2, high / 2, bins + 1)
    return Histogram(tuple(edges.tolist()), tuple(counts.tolist()))
