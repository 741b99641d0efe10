"""The step from a fitted value to predictions and bounds in the target's own units."""

import msgspec

from unbend.options import Interval
from unbend.passes.blocks import Floats


class Outcome(msgspec.Struct, frozen=True, tag_field="type"):
    """`mean` and `median` work element by element, as transforms do, so they can be exported."""

    @property
    def transformed(self) -> bool:
        """Whether the fitted value is on another scale than the target."""
        raise NotImplementedError

    @property
    def is_chance(self) -> bool:
        """Whether the mean is a probability, which the bounds then bound."""
        return False

    def mean(self, fitted: Floats) -> Floats:
        raise NotImplementedError

    def median(self, fitted: Floats) -> Floats:
        raise NotImplementedError

    def bounds(
        self, fitted: Floats, leverage: Floats, weights: Floats, level: float, interval: Interval
    ) -> tuple[Floats, Floats]:
        """Lower and upper limits; infinite where there is none."""
        raise NotImplementedError
