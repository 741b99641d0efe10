"""One column of numbers: given its quartiles, a single pass finds everything else."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.profiling.histogram import count_cells, make_histogram
from unbend.profiling.records import Box, Outlier, Trial
from unbend.terms.transforms import Asinh, Log, Power, Transform

_FENCE = 1.5  # In interquartile ranges (Tukey, 1977).
_OUTLIERS_KEPT = 20
_LONG_TAIL = 1.25  # Transforms are tried where the upper half spans this many lower halves.
_SKETCH_BINS = 12


@dataclass(frozen=True)
class FiveNumbers:
    low: float
    q1: float
    median: float
    q3: float
    high: float

    @property
    def unit(self) -> float:
        """A power of two, so dividing by it is exact; after that, cubes cannot overflow."""
        return math.ldexp(0.5, math.frexp(max(abs(self.low), abs(self.high)))[1])

    def centre(self, x: Floats) -> Floats:
        """The mean is within one sd of the median, so sums of powers of this keep their digits."""
        return x / self.unit - self.median / self.unit

    def after(self, transform: Transform) -> "FiveNumbers":
        five = np.array([self.low, self.q1, self.median, self.q3, self.high])
        return FiveNumbers(*transform.apply(five).tolist())

    @property
    def transforms(self) -> tuple[Transform, ...]:
        """Those worth trying: they shorten a right tail, and are defined for every value."""
        if not self.high - self.median > _LONG_TAIL * (self.median - self.low):
            return ()
        if self.low < 0:
            return (Asinh(),)
        return Log(shift=0.0 if self.low > 0 else 1.0), Power(power=0.5)


@dataclass(frozen=True)
class _Tail:
    """The outliers on one side, with values turned so that larger is farther out."""

    count: int
    whisker: float
    values: Floats
    positions: Ints

    @classmethod
    def of(cls, x: Floats, positions: Ints, fence: float) -> "_Tail":
        beyond = x > fence
        rows = np.flatnonzero(beyond)
        whisker = (x[~beyond] if len(rows) else x).max(initial=-np.inf)
        return cls._farthest(len(rows), whisker, x[rows], positions[rows])

    @classmethod
    def _farthest(cls, count: int, whisker: float, values: Floats, positions: Ints) -> "_Tail":
        order = np.argsort(-values, kind="stable")[:_OUTLIERS_KEPT]
        return cls(count, float(whisker), values[order], positions[order])

    def merge(self, other: "_Tail") -> "_Tail":
        return self._farthest(
            self.count + other.count,
            max(self.whisker, other.whisker),
            np.concatenate([self.values, other.values]),
            np.concatenate([self.positions, other.positions]),
        )

    def outliers(self, sign: int) -> tuple[Outlier, ...]:
        return tuple(map(Outlier, (sign * self.values).tolist(), self.positions.tolist()))


@dataclass(frozen=True)
class NumberTally:
    cells: Ints
    powers: Floats  # (1 + transforms, 3): sums of the centred values, their squares and cubes.
    whole: bool
    two_valued: bool
    below: _Tail
    above: _Tail

    @classmethod
    def of(cls, x: Floats, positions: Ints, five: FiveNumbers) -> "NumberTally":
        if (missing := np.isnan(x)).any():
            x = x[~missing]
            positions = positions[~missing]
        tried = (five.after(t).centre(t.apply(x)) for t in five.transforms)
        reach = _FENCE * (five.q3 - five.q1) or math.inf
        return cls(
            cells=count_cells(x, five.low, five.high),
            powers=np.array([_sum_powers(five.centre(x)), *map(_sum_powers, tried)]),
            whole=bool((x == np.rint(x)).all()),
            two_valued=bool(((x == five.low) | (x == five.high)).all()),
            below=_Tail.of(-x, positions, reach - five.q1),
            above=_Tail.of(x, positions, reach + five.q3),
        )

    def merge(self, other: "NumberTally") -> "NumberTally":
        return NumberTally(
            self.cells + other.cells,
            self.powers + other.powers,
            self.whole and other.whole,
            self.two_valued and other.two_valued,
            self.below.merge(other.below),
            self.above.merge(other.above),
        )

    @property
    def present(self) -> int:
        return int(self.cells.sum())

    def histograms(self, five: FiveNumbers) -> dict[str, Any]:
        bins = _SKETCH_BINS if self.present < 150 else 30
        return {
            field: make_histogram(self.cells, five.low, five.high, self.whole, most)
            for field, most in (("histogram", bins), ("sketch", _SKETCH_BINS))
        }

    def figures(self, five: FiveNumbers, term: str) -> dict[str, Any]:
        """The fields of a number's `ColumnProfile`. `term` is its name as a formula spells it."""
        n = self.present
        (shift, variance, skewness), *tried = (_shape(sums / n) for sums in self.powers)
        box = Box(
            low=-self.below.whisker,
            high=self.above.whisker,
            outliers=self.below.count + self.above.count,
            below=self.below.outliers(-1),
            above=self.above.outliers(1),
        )
        return {
            "min": five.low,
            "q1": five.q1,
            "median": five.median,
            "mean": five.median + shift * five.unit,
            "q3": five.q3,
            "max": five.high,
            "sd": five.unit * math.sqrt(variance * n / (n - 1)) if n > 1 else None,
            "skewness": skewness,
            "two_valued": self.two_valued and five.low < five.high,
            "box": box if five.q1 < five.q3 else None,
            "trials": tuple(
                Trial(transform.label(term), after)
                for transform, (_, _, after) in zip(five.transforms, tried, strict=True)
                if after is not None
            ),
        }


def _sum_powers(centred: Floats) -> tuple[float, float, float]:
    squares = centred * centred
    return centred.sum(), squares.sum(), float(squares @ centred)


def _shape(mean_powers: Floats) -> tuple[float, float, float | None]:
    """The mean, variance (divisor n) and skewness, from the first three raw moments."""
    first, second, third = mean_powers.tolist()
    variance = max(second - first**2, 0.0)
    lopsidedness = third - 3 * first * second + 2 * first**3
    return first, variance, lopsidedness / variance**1.5 if variance else None
