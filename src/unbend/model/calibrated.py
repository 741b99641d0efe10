"""The outcome of a searched model: its mean and intervals come from held-out residuals."""

import msgspec
import numpy as np
from scipy.special import ndtri, stdtrit

from unbend.model.families import OfDistribution, OfMean
from unbend.options import Interval
from unbend.passes.blocks import Floats
from unbend.record import Record
from unbend.terms.expressions import Expression
from unbend.terms.transforms import AnyTransform


class BackTransform(Record, omit_defaults=True):
    """From the response back to the target. Outside `trusted` it follows its tangent.

    Through a link it is level out there, unless `trusted` is (0, 0), which sets no bounds.
    """

    steps: tuple[AnyTransform, ...]  # Undone in this order.
    trusted: tuple[float, float]
    tangents: tuple[float, float]
    limits: tuple[float, float]  # Of a prediction.
    outer_limits: tuple[float, float]  # Of a bound.
    family: OfMean | OfDistribution | None = None  # Through a link, in place of the steps.

    def invert(self, fitted: Floats) -> Floats:
        return self.hold(self.unheld(fitted))

    def unheld(self, fitted: Floats) -> Floats:
        value = fitted if self.family is None else self.family.mean(self.within_link(fitted))
        if self.steps:
            value = inside = np.minimum(np.maximum(fitted, self.trusted[0]), self.trusted[1])
            for step in self.steps:
                value = step.invert(value)
            value = value + (fitted - inside) * np.where(fitted < inside, *self.tangents)
        return value

    def within_link(self, fitted: Floats) -> Floats:
        """Some links lead out of the family's range, as the inverse does past 0."""
        if self.family is None or self.trusted == (0, 0):
            return fitted
        return np.minimum(np.maximum(fitted, self.trusted[0]), self.trusted[1])

    def hold(self, value: Floats) -> Floats:
        return np.minimum(np.maximum(value, self.limits[0]), self.limits[1])


class Points(Record):
    """Joined by straight lines, and level beyond the ends."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.x or len(self.x) != len(self.y):
            raise ValueError("points need one y for each x")

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "Points":
        return cls(tuple(x.tolist()), tuple(y.tolist()))

    def at(self, x: Floats) -> Floats:
        return np.interp(x, self.x, self.y)


class Calibrated(Record, tag="calibrated"):
    response: Expression
    back: BackTransform = msgspec.field(name="link")
    # What the mean adds to the plain inverse, by that inverse: smearing, or a chance's correction.
    lift: Points | None
    spread: Points  # The size of an error of weight 1, by fitted value.
    quantiles: Points  # Of held-out errors over their size, by normal score.
    unit_weight: float  # The weight that `spread` and the leverage count as 1.
    df: float
    # Through a link: errors are measured on this power of the target; a yes/no target has none.
    power: float | None = None
    dispersion: float = 1.0

    @property
    def is_chance(self) -> bool:
        return self.back.family is not None and self.power is None

    @property
    def transformed(self) -> bool:
        return bool(self.back.steps or self.back.family)

    def median(self, fitted: Floats) -> Floats:
        """Through a link it is the mean, so a corrected chance has one value in both columns."""
        return self.mean(fitted) if self.back.family else self.back.invert(fitted)

    def mean(self, fitted: Floats) -> Floats:
        plain = self.back.invert(fitted)
        return plain if self.lift is None else self.back.hold(plain + self.lift.at(plain))

    def bounds(
        self, fitted: Floats, leverage: Floats, weights: Floats, level: float, interval: Interval
    ) -> tuple[Floats, Floats]:
        tails = np.array([1 - level, 1 + level]) / 2
        family = self.back.family
        mean = self.mean(fitted)
        if interval == "confidence" or self.is_chance:
            size = np.sqrt(leverage) * (self.dispersion**0.5 if family else self.spread.at(fitted))
            first, second = (self.mean(fitted + side * size) for side in stdtrit(self.df, tails))
        else:
            reach = self.quantiles.at(ndtri(tails))
            noise = self.unit_weight / weights
            if family is None or self.power is None:
                size = self.spread.at(fitted) * np.sqrt(leverage + noise)
                first, second = (self.back.unheld(fitted + side * size) for side in reach)
            else:
                working = np.nan_to_num(family.working(mean, self.back.within_link(fitted))[1])
                size = self.spread.at(fitted) * np.sqrt(leverage * working + noise)
                ends = (np.maximum(mean**self.power + side * size, 0) for side in reach)
                first, second = (end ** (1 / self.power) for end in ends)
        # The far side is not capped, or the interval would close as the row grew more doubtful.
        least, most = self.back.outer_limits
        lower = np.minimum(first, second)
        upper = np.maximum(first, second)
        return np.clip(lower, least, mean), np.clip(upper, mean, most)
