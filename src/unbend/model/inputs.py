"""What each of a model's columns can be set to, and what it typically was."""

from typing import NamedTuple

import numpy as np

from unbend.model.model import Model
from unbend.model.training import NumberSummary
from unbend.passes.blocks import Floats, Labels
from unbend.terms.expressions import Column
from unbend.terms.variables import Factor, Levelled, Lookup

_ALONE = 1e-6


class InputColumn(NamedTuple):
    name: str
    low: float  # NaN for a category, like `high`.
    high: float
    choices: tuple[str, ...] | tuple[float, ...]  # A category's levels, or a number's only values.
    typical: str | float | None  # None for a random grouping, whose average level has no name.
    whole: bool = False  # Whether it moves by whole steps.

    @property
    def is_category(self) -> bool:
        return np.isnan(self.low)

    def at(self, places: Floats) -> Floats | Labels:
        """From places between 0 and 1, along its range or its choices."""
        if not self.choices:
            values = np.clip(self.low + places * (self.high - self.low), self.low, self.high)
            return values.round() if self.whole else values
        codes = np.minimum(places * len(self.choices), len(self.choices) - 1).astype(int)
        if self.is_category:
            return Labels(codes, tuple(map(str, self.choices)))
        return np.array(self.choices, dtype=float)[codes]

    def places_of(self, values: Floats | Labels) -> Floats:
        """NaN where a cell is empty, or is none of the choices."""
        if isinstance(values, Labels):
            codes = values.recode({str(each): k for k, each in enumerate(self.choices)}, unknown=-1)
            return np.where(codes < 0, np.nan, (codes + 0.5) / max(len(self.choices), 1))
        if not self.choices:
            return np.clip((values - self.low) / ((self.high - self.low) or 1), 0, 1)
        middles = (np.arange(len(self.choices)) + 0.5) / len(self.choices)
        return np.interp(values, np.array(self.choices, dtype=float), middles)

    def repeated(self, rows: int) -> Floats | Labels:
        """Its typical value."""
        if not self.is_category:
            return np.full(rows, self.typical, dtype=float)
        known = self.typical is not None
        return Labels(np.full(rows, known - 1), (str(self.typical),) * known)


def input_column(model: Model, name: str) -> InputColumn:
    """The typical value is the median or the commonest level; of a forecast's time, its end."""
    found = _as_seen(model, name)
    groupings = (model.design.variables[each.variable] for each in model.leverage.random)
    if any(name in each.columns for each in groupings) and _only_groups(model, name):
        return found._replace(typical=None)
    return found


def _only_groups(model: Model, name: str) -> bool:
    return all(isinstance(v, Lookup) for v in model.design.used.values() if name in v.columns)


def _as_seen(model: Model, name: str) -> InputColumn:
    training = model.training
    used = model.design.used.values()
    levelled = [v for v in used if isinstance(v, Levelled) and v.source in (name, Column(name))]
    if next(each.kind for each in model.readings if each.name == name) == "category":
        shares = training.categories[name].shares if training else {}
        levels = dict.fromkeys([*(each for v in levelled for each in _real_levels(v)), *shares])
        return InputColumn(name, np.nan, np.nan, tuple(levels), next(iter(shares or levels), None))
    summary = training.numbers[name] if training else None
    values = tuple(sorted({float(key) for each in levelled for key in each.code_of}))
    low, high = model.ranges.get(name) or (min(values, default=0), max(values, default=0))
    if not values and (low, high) == (0, 1) and summary and _is_yes_or_no(summary):
        values = 0.0, 1.0
    typical = (low + high) / 2
    if summary:
        typical = summary.mean if summary.median is None else summary.median
    if values:
        typical = min(values, key=lambda value: abs(value - typical))
    elif model.horizon and name == model.horizon.column:
        typical = model.horizon.end
    elif high > low:  # To a thousandth of the range; a date stays a whole day.
        dated = any(each.name == name and each.kind == "date" for each in model.readings)
        digits = 0 if dated and high - low > 1 else 3 - int(np.floor(np.log10(high - low)))
        typical = float(np.clip(round(typical, digits), low, high))
    return InputColumn(name, low, high, values, typical)


def _real_levels(variable: Levelled) -> list[str]:
    """Without those that stand for empty cells or for several rare levels."""
    made = []
    if isinstance(variable, Factor):
        made = [variable.missing_level, variable.width - 1 if variable.pooled else None]
    return [level for k, level in enumerate(variable.levels) if k not in made]


def _is_yes_or_no(summary: NumberSummary) -> bool:
    """Only numbers that are all 0 or 1 vary so much for their mean."""
    return summary.sd**2 >= (1 - _ALONE) * summary.mean * (1 - summary.mean)
