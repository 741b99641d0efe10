"""The outcome of a model of ordered levels, censored times or a quantile, written or searched."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from unbend.model.calibrated import BackTransform, Points
from unbend.model.dual import slope_of
from unbend.model.families import OfDistribution
from unbend.model.families.censored import Censored
from unbend.model.families.ordinal import Ordinal
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Labels
from unbend.record import Record
from unbend.terms.columns import look_up
from unbend.terms.expressions import Expression, LevelValue


class Distributed(Record, tag="distributed"):
    """Its "mean" is the chance of the top level, the median time, or the quantile."""

    response: Expression
    family: OfDistribution
    back: BackTransform
    dispersion: float = 1.0
    df: float = np.inf

    lift: Points | None = None  # What is added to a quantile's fitted value, by that value.

    @property
    def is_chance(self) -> bool:
        return isinstance(self.family, Ordinal)

    @property
    def transformed(self) -> bool:
        return bool(self.back.steps) or self.family.link.name != "identity"

    @property
    def mean_name(self) -> str:
        """The column of `predict` that has it."""
        family = self.family
        return f"chance_{family.levels[-1]}" if isinstance(family, Ordinal) else "prediction"

    def mean(self, fitted: Floats) -> Floats:
        return self.back.invert(self._lifted(fitted))

    def _lifted(self, fitted: Floats) -> Floats:
        return fitted if self.lift is None else fitted + self.lift.at(fitted)

    def median(self, fitted: Floats) -> Floats:
        return self.mean(fitted)

    def working(self, block: Block, fitted: Floats) -> tuple[Floats, Floats]:
        """Each row's working residual and weight."""
        lifted = self._lifted(fitted)
        response, weights = self.family.working(self.response.observe(block), lifted)
        slope = slope_of(self._lifted, fitted)
        return (response - lifted) / slope, weights * slope**2

    def bounds(
        self, fitted: Floats, leverage: Floats, weights: Floats, level: float, interval: Interval
    ) -> tuple[Floats, Floats]:
        """Of ordered levels, their places from 0. A weight counts rows, and narrows nothing."""
        variance = self.dispersion * leverage
        tails = (1 - level) / 2, (1 + level) / 2
        if interval == "confidence" or self.family.rules.dispersed:
            ends = [fitted + stdtrit(self.df, tail) * np.sqrt(variance) for tail in tails]
        else:
            ends = [self.family.eta_at(tail, fitted, variance) for tail in tails]
        if isinstance(self.family, Ordinal):
            lower, upper = (self.family.median_level(end).astype(float) for end in ends)
            return lower, upper
        least, most = self.back.outer_limits
        mean = self.mean(fitted)
        lower, upper = (self.back.unheld(self._lifted(end)) for end in ends)
        return np.minimum(np.fmax(lower, least), mean), np.maximum(np.fmin(upper, most), mean)

    def columns(self, fitted: Floats, usual: dict[str, Any], at: float | None) -> dict[str, Any]:
        """Those of `predict`, given the `usual` ones of a mean."""
        family = self.family
        if isinstance(family, Ordinal):
            median = np.where(np.isnan(fitted), np.nan, family.median_level(fitted))
            places = usual | {"prediction": median, "median": median}
            named = {key: self._levels(places[key]) for key in usual if key != "flag"}
            return usual | named | self.chances(fitted)
        if not isinstance(family, Censored):
            return {key: values for key, values in usual.items() if key != "median"}
        return usual if at is None else usual | {"survival": family.survival(at, usual["median"])}

    def chances(self, fitted: Floats) -> dict[str, Floats]:
        """Of ordered levels, each by its column's name."""
        assert isinstance(self.family, Ordinal)
        chances = zip(self.family.levels, self.family.chances(fitted), strict=True)
        return {f"chance_{level}": chance for level, chance in chances}

    def level_number(self, fitted: Floats) -> Floats:
        """The median level as a number: its own value, or else its place from 1."""
        assert isinstance(self.family, Ordinal)
        values = self.level_values
        numbers = np.arange(1.0, len(self.family.levels) + 1) if values is None else values
        return np.where(
            np.isnan(fitted), np.nan, look_up(self.family.median_level(fitted), numbers)
        )

    @property
    def level_values(self) -> Floats | None:
        """Of ordered levels that are numbers."""
        assert isinstance(self.family, Ordinal) and isinstance(self.response, LevelValue)
        numbers = self.response.levels == self.family.levels
        text = isinstance(self.response.source, str)
        return np.array(self.family.levels, dtype=float) if numbers and not text else None

    def _levels(self, places: Floats) -> Floats | Labels:
        assert isinstance(self.family, Ordinal)
        codes = np.nan_to_num(places, nan=-1).astype(int)
        if (values := self.level_values) is None:
            return Labels(codes, self.family.levels)
        return np.append(values, np.nan)[codes]
