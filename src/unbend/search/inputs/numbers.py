"""A numeric predictor, and each form in which it can enter an equation."""

from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from unbend.engine.parts import Part
from unbend.passes.blocks import Floats
from unbend.passes.cached import cached_property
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

OptionalTransform = AnyTransform | None  # None leaves the column as it is.


@dataclass(frozen=True, eq=False)
class Number:
    column: str
    fill: float
    values: Floats  # In the sample, filled.
    extremes: tuple[float, float]  # Of all the training rows.
    is_date: bool
    settings: Settings
    # How far its line runs on, in ranges: at all, and times the excess of a long tail.
    margins: tuple[float, float]
    _lines: dict[OptionalTransform, Part] = field(default_factory=dict, init=False)
    _factors: dict[OptionalTransform, Numeric] = field(default_factory=dict, init=False)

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
    def transforms(self) -> tuple[OptionalTransform, ...]:
        """What the search may try. Days since 1970 have no meaningful zero, so no transform."""
        if self.distinct < 3 or self.is_date:
            return (None,)
        offered = [
            transform
            for kind in get_args(AnyTransform)
            for transform in kind.candidates(self.ordered)
        ]
        ends = np.array(self.extremes)
        return None, *(
            transform
            for transform in offered
            if 1e-140 < np.abs(transform.apply(ends)).max() < 1e140
        )

    @cached_property
    def scores(self) -> Floats:
        """(transforms, rows): the sample under each transform, as z-scores."""
        x = np.array([transformed(transform, self.values) for transform in self.transforms])
        x -= x.mean(axis=1, keepdims=True)
        sd = np.sqrt(np.einsum("ij,ij->i", x, x) / x.shape[1])
        return x / np.where(sd > 0, sd, np.inf)[:, None]

    @cached_property
    def skews(self) -> Floats:
        return np.einsum("ij,ij,ij->i", self.scores, self.scores, self.scores) / len(self.values)

    @cached_property
    def deskewing_place(self) -> int:
        """The place in `transforms` of the one that deskews a long right tail; or else 0."""
        if self.skews[0] < self.settings.transforms.long_tail:
            return 0
        mild = [
            not (isinstance(transform, Power) and transform.power < 0)
            for transform in self.transforms
        ]
        return int(np.argmin(np.where(mild, np.abs(self.skews), np.inf)))

    @property
    def deskewing(self) -> OptionalTransform:
        return self.transforms[self.deskewing_place]

    @property
    def deskewed(self) -> Floats:
        return self.scores[self.deskewing_place]

    @cached_property
    def turn(self) -> Floats:
        """The z-scores of its square: a U that its line cannot follow shows along these."""
        squares = np.minimum(self.deskewed**2, self.settings.curves.clip**2)
        return (squares - squares.mean()) / (
            squares.std() if self.distinct > 2 and squares.any() else np.inf
        )

    @property
    def span(self) -> float:
        return self.extremes[1] - self.extremes[0]

    @property
    def filled(self) -> Expression:
        return Fill(Column(self.column), self.fill)

    def label(self, transform: OptionalTransform) -> str:
        return quote(self.column) if transform is None else transform.label(quote(self.column))

    def line(self, transform: OptionalTransform) -> Part:
        if transform not in self._lines:
            held = Hold(self.filled, *self._limits(transform))
            variable = Numeric(
                self.label(transform), held if transform is None else Apply(held, transform)
            )
            self._lines[transform] = Part("line", (variable,))
        return self._lines[transform]

    def _limits(self, transform: OptionalTransform) -> tuple[float, float]:
        """A long tail has more to come, so its line runs farther; no line reaches a pole."""
        low, high = self.extremes
        first, last = transformed(transform, np.array(self.extremes))
        margin, tail_margin = self.margins
        beyond = np.array([first, last]) + margin * (last - first) * np.array([-1, 1])
        below, above = beyond if transform is None else transform.invert(beyond)
        tenth = len(self.ordered) // 10
        tails = self.ordered[tenth] - low, high - self.ordered[-1 - tenth]
        usual = self.settings.guards.long_tail * self.span
        down, up = (tail_margin * max(tail - usual, 0) for tail in tails)
        below = min(below, low - down) if low < 0 else below
        if transform is None or self.skews[self.transforms.index(transform)] <= self.skews[0]:
            above = max(above, high + up)  # A square would only magnify such a value.
        if not (below <= low and _defined(transform, below)):
            below = 0.0 if _defined(transform, 0.0) else low
        if not (high <= above < 1e150 and _defined(transform, above)):
            above = far if _defined(transform, far := high + 10 * (high - low)) else high
        return float(below), float(above)

    def factor(self, transform: OptionalTransform) -> Numeric:
        """For products: a z-score, held within a few sd and within the training range."""
        if transform not in self._factors:
            values = transformed(transform, self.values)
            score = Standardize(float(values.mean()), float(values.std()))
            low, high = sorted(
                score.apply(transformed(transform, np.array(self.extremes))).tolist()
            )
            if self.distinct > 2:
                low = max(low, -self.settings.curves.clip)
                high = min(high, self.settings.curves.clip)
            line = self.line(transform).variables[0]
            assert isinstance(line, Numeric)
            held = Hold(Apply(line.expression, score), low, high)
            self._factors[transform] = Numeric(f"centred({line.label})", held)
        return self._factors[transform]

    def curve(self, waves: int) -> Part:
        """Sine waves, the faster ones damped, much as in a smoothing spline."""
        waves = min(waves, self.distinct - 2)
        knots, place = self._knots(2 * waves + 5)
        order = np.arange(1, waves + 1)
        values = np.vstack([place, np.sin(np.pi * order[:, None] * place)])
        ramp, first = self.settings.curves.wave_spreads
        spread = np.append(ramp, first * order**-self.settings.curves.wave_decay)
        if self.is_date:
            # Forecasts need the line to keep the whole trend, and the months the whole season.
            seasonal = self.span >= self.settings.columns.season_days
            slow = slice(1, 2 + int(self.span / 365 / 2) if seasonal else None)
            values = values[slow]
            spread = spread[slow]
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
        size = transformed(self.deskewing, ordered[starts])
        rank, size = ((v - v[0]) / (v[-1] - v[0]) for v in (rank, size))
        share = self.settings.curves.rank_share
        return ordered[starts], share * rank + (1 - share) * size


def _defined(transform: OptionalTransform, value: float) -> bool:
    return bool(np.isfinite(transformed(transform, np.array([value]))[0]))


def transformed(transform: OptionalTransform, values: Floats) -> Floats:
    return values if transform is None else transform.apply(values)
