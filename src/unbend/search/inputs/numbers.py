"""A numeric predictor, and each form in which it can enter an equation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import numpy as np

from unbend.passes.blocks import Floats
from unbend.search.parts import Part
from unbend.search.settings import Settings
from unbend.terms.curves import Curve
from unbend.terms.design import Basis, Numeric
from unbend.terms.expressions import (
    Apply,
    Column,
    Expression,
    Fill,
    Hold,
)
from unbend.terms.names import quote
from unbend.terms.transforms import AnyTransform, Power, Standardize

Bend = AnyTransform | None  # None leaves the column as it is.

SEASON_DAYS = 500  # The span from which dates can tell a season from a trend.
_CLIP = 3.0  # In standard deviations, for the factors of a product.
_LONG_TAIL = 0.3  # Of the range: what the outer tenth of the rows may span before it is long.


@dataclass(frozen=True, eq=False)
class Number:
    column: str
    fill: float
    values: Floats  # In the sample, filled.
    extremes: tuple[float, float]  # Of all the training rows.
    is_date: bool
    settings: Settings
    leading: bool = False  # It tracks the target so closely that its line is worth following far.
    _lines: dict[Bend, Part] = field(default_factory=dict)
    _factors: dict[Bend, Numeric] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @cached_property
    def ordered(self) -> Floats:
        ordered = np.sort(self.values)
        ordered[[0, -1]] = self.extremes
        return ordered

    @cached_property
    def distinct(self) -> int:
        return 1 + int(np.count_nonzero(self.ordered[1:] != self.ordered[:-1]))

    @cached_property
    def bends(self) -> tuple[Bend, ...]:
        """What the search may try. Days since 1970 have no meaningful zero, so no transform."""
        if self.distinct < 3 or self.is_date:
            return (None,)
        offered = [
            bend for kind in get_args(AnyTransform) for bend in kind.candidates(self.ordered)
        ]
        ends = np.array(self.extremes)
        return None, *(bend for bend in offered if 1e-140 < np.abs(bend.apply(ends)).max() < 1e140)

    @cached_property
    def bent(self) -> Floats:
        """(bends, rows): the sample under each bend, as z-scores."""
        x = np.array([bend_values(bend, self.values) for bend in self.bends])
        x -= x.mean(axis=1, keepdims=True)
        sd = np.sqrt(np.einsum("ij,ij->i", x, x) / x.shape[1])
        return x / np.where(sd > 0, sd, np.inf)[:, None]

    @cached_property
    def skews(self) -> Floats:
        return np.einsum("ij,ij,ij->i", self.bent, self.bent, self.bent) / len(self.values)

    @cached_property
    def evening(self) -> int:
        """The place in `bends` of the one that evens out a long right tail; 0 if there is none."""
        if self.skews[0] < self.settings.long_tail:
            return 0
        mild = [not (isinstance(bend, Power) and bend.power < 0) for bend in self.bends]
        return int(np.argmin(np.where(mild, np.abs(self.skews), np.inf)))

    @property
    def evened(self) -> Bend:
        return self.bends[self.evening]

    @property
    def filled(self) -> Expression:
        return Fill(Column(self.column), self.fill)

    def label(self, bend: Bend) -> str:
        return quote(self.column) if bend is None else bend.label(quote(self.column))

    def line(self, bend: Bend) -> Part:
        if bend not in self._lines:
            held = Hold(self.filled, *self._limits(bend))
            variable = Numeric(self.label(bend), held if bend is None else Apply(held, bend))
            self._lines[bend] = Part("line", (variable,))
        return self._lines[bend]

    def _limits(self, bend: Bend) -> tuple[float, float]:
        """A long tail has more to come, so its line runs farther; no line reaches a pole."""
        low, high = self.extremes
        first, last = bend_values(bend, np.array(self.extremes))
        beyond = np.array([first, last]) + (
            self.settings.line_margin if self.leading else self.settings.weak_margin
        ) * (last - first) * np.array([-1, 1])
        below, above = beyond if bend is None else bend.invert(beyond)
        tenth, span = len(self.ordered) // 10, high - low
        tails = self.ordered[tenth] - low, high - self.ordered[-1 - tenth]
        down, up = (
            self.settings.tail_margin * max(tail - _LONG_TAIL * span, 0) * self.leading
            for tail in tails
        )
        below = min(below, low - down) if low < 0 else below
        if bend is None or self.skews[self.bends.index(bend)] <= self.skews[0]:
            above = max(above, high + up)  # A square would only magnify such a value.
        if not (below <= low and _defined(bend, below)):
            below = 0.0 if _defined(bend, 0.0) else low
        if not (high <= above < 1e150 and _defined(bend, above)):
            above = far if _defined(bend, far := high + 10 * (high - low)) else high
        return float(below), float(above)

    def factor(self, bend: Bend) -> Numeric:
        """For products: a z-score, held within a few sd and within the training range."""
        if bend not in self._factors:
            bent = bend_values(bend, self.values)
            score = Standardize(float(bent.mean()), float(bent.std()))
            low, high = sorted(score.apply(bend_values(bend, np.array(self.extremes))).tolist())
            if self.distinct > 2:
                low, high = max(low, -_CLIP), min(high, _CLIP)
            line = self.line(bend).variables[0]
            assert isinstance(line, Numeric)
            held = Hold(Apply(line.expression, score), low, high)
            self._factors[bend] = Numeric(f"centred({line.label})", held)
        return self._factors[bend]

    def curve(self, waves: int) -> Part:
        """Sine waves, the faster ones damped, much as in a smoothing spline."""
        waves = min(waves, self.distinct - 2)
        knots, place = self._knots(2 * waves + 5)
        order = np.arange(1, waves + 1)
        values = np.vstack([place, np.sin(np.pi * order[:, None] * place)])
        spread = 3 * np.append(2.0, order**-self.settings.wave_decay)
        if self.is_date:
            # Forecasts need the line to keep the whole trend, and the months the whole season.
            years = (self.extremes[1] - self.extremes[0]) / 365
            slow = slice(1, 2 + int(years / 2) if years * 365 >= SEASON_DAYS else None)
            values, spread = values[slow], spread[slow]
            values -= np.polyfit(place, values.T, 1)[0][:, None] * place
        return Part("curve", (self._basis("curve", knots, values),), spread=spread)

    def side(self, waves: int) -> Basis:
        """One side of a surface: cosine waves, which average near 0 and so add no curve."""
        waves = min(waves, self.distinct - 1)
        knots, place = self._knots(2 * waves + 3)
        values = np.sqrt(2) * np.cos(np.pi * np.arange(1, waves + 1)[:, None] * place)
        return self._basis("wave", knots, values)

    def _basis(self, name: str, knots: Floats, values: Floats) -> Basis:
        curve = Curve(tuple(knots.tolist()), tuple(map(tuple, values.tolist())))
        return Basis(f"{name}({quote(self.column)})", self.filled, curve)

    def _knots(self, count: int) -> tuple[Floats, Floats]:
        values, place = self._places
        if len(values) > count:
            chosen = np.unique(np.searchsorted(place, np.linspace(0, 1, count) - 1e-9))
            return values[chosen], place[chosen]
        return values, place

    @cached_property
    def _places(self) -> tuple[Floats, Floats]:
        """Each distinct value's place from 0 to 1: by rank where rows are dense, else by size."""
        ordered = self.ordered
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        rank = starts + np.append(starts[1:], len(ordered))
        size = bend_values(self.evened, ordered[starts])
        rank, size = ((v - v[0]) / (v[-1] - v[0]) for v in (rank, size))
        share = self.settings.rank_share
        return ordered[starts], share * rank + (1 - share) * size


def _defined(bend: Bend, value: float) -> bool:
    return bool(np.isfinite(bend_values(bend, np.array([value]))[0]))


def bend_values(bend: Bend, values: Floats) -> Floats:
    return values if bend is None else bend.apply(values)
