"""A driver's path: its columns moved together, and the stretch where the model really moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Literal, NamedTuple

import numpy as np

from unbend.effects.changes import Move
from unbend.effects.contrasts import Change, Contrast
from unbend.effects.facets import Facet
from unbend.model.model import Model
from unbend.model.touched import Touched
from unbend.passes.blocks import Block, Floats

# The power of each side's share of the rows by which a change is weighed. A straight line is
# then shown from about its 10th percentile to its 90th, and a step wherever it lies.
_SUPPORT = 0.25
_TURN = 0.25  # Of the path's range: what a peak must fall on either side.
_STEP = 0.6  # Of the path's range: what a step must rise,
_STEP_SPAN = 0.25  # within this share of the values,
_STEP_ROWS = 0.15  # and of the rows.
_STRAIGHT = 0.98  # The squared correlation from which two logs lie on a line.
_LEAST_POWER_VALUES = 16  # Fewer are likely a grade or a count, of which 1% means nothing.


class Bend(NamedTuple):
    """By places on the path. Each of `moves` must be clear, and exceed `least`, for it to stand."""

    kind: Literal["step", "peak", "dip"]
    places: tuple[int, ...]  # A step's two ends, or the turning point.
    moves: list[tuple[int, int]]  # The higher place, and the lower.
    least: float = 0.0


def means_along(
    model: Model, rows: Block, fitted: Floats, facets: Sequence[Facet], values: Floats
) -> Floats:
    """At each setting of the facets, averaged over a few `rows` whose fitted values are given."""
    touched = Touched(model.design, frozenset(each.column for each in facets))
    rows = rows.select({*touched.columns, *touched.design.columns})
    place, row = np.divmod(np.arange(values.shape[1] * len(rows)), len(rows))
    tiled = rows.take(row)
    pairs = zip(facets, values, strict=True)
    moved = {facet.column: facet.column_at(tiled, own[place]) for facet, own in pairs}
    added = touched.fitted(model, Block({**tiled.columns, **moved}, tiled.positions))
    means = model.outcome.mean((fitted - touched.fitted(model, rows))[row] + added)
    means = means.reshape(-1, len(rows))
    return np.nan_to_num(means.mean(axis=1, where=np.isfinite(means).all(axis=0)))


@dataclass(frozen=True, eq=False)
class DriverPath:
    facets: Sequence[Facet]  # The leader first.
    values: Floats  # (facets, places)
    means: Floats  # The model's mean prediction at each place.
    multiplies: bool  # Whether the model's effects do.
    held_lags: tuple[str, ...] = ()
    held: "tuple[DriverPath, int] | None" = (
        None  # Another driver, kept at one place on its own path.
    )

    @property
    def leader(self) -> Facet:
        return self.facets[0]

    @property
    def x(self) -> Floats:
        return self.values[0]

    def change(self, place: int) -> Change:
        own = reduce(add, map(Facet.change, self.facets, self.values[:, place].tolist()))
        own += Change(held_lags=self.held_lags)
        return own + self.held[0].change(self.held[1]) if self.held else own

    def contrast(self, to: int, start: int) -> Contrast:
        return Contrast(self.change(to), self.change(start))

    def move(self, to: int, start: int) -> Move:
        """The leader's part in that contrast."""
        return self.leader.move(*self.x[[to, start]].tolist())

    @cached_property
    def ends(self) -> tuple[int, int]:
        """Of the change that shows most for the rows behind it: where it goes to, and its start.

        A number goes from less to more. A category starts from its commoner level.
        """
        weights = self.weights
        y = np.log(self.means) if self.multiplies and self.means.min() > 0 else self.means
        scores = np.abs(y - y[:, None]) * weights * weights[:, None]
        if not scores.any():
            scores = np.abs(self.x - self.x[:, None]) * weights * weights[:, None]
        # Rounding keeps exact ties from being settled by the last digits.
        first, second = sorted(divmod(int((scores / scores.max()).round(6).argmax()), len(scores)))
        if self.leader.levels:
            return (first, second) if self.shares[first] < self.shares[second] else (second, first)
        if (
            self.leader.cycle in ("month", "weekday", "hour")
            and self.means[first] > self.means[second]
        ):
            return first, second
        return second, first

    @property
    def rise(self) -> float:
        """The size of that change, in the model."""
        return float(np.ptp(self.means[list(self.ends)]))

    @cached_property
    def shares(self) -> Floats:
        """The share of the rows at each of a nominal leader's values."""
        leader = self.leader
        return leader.counts[np.searchsorted(leader.seen, self.x)] / leader.counts.sum()

    @property
    def weights(self) -> Floats:
        """How much a change counts that has one end at each place."""
        return self.support**_SUPPORT

    @cached_property
    def support(self) -> Floats:
        """The share of the rows at or beyond each place."""
        leader = self.leader
        if leader.cycle:
            return self.shares
        if leader.nominal:  # Of many levels, the most extreme is so partly by luck.
            order = np.argsort(self.means, kind="stable")
            below = np.cumsum(self.shares[order])[np.argsort(order)]
            return np.sqrt(self.shares * np.minimum(below, below.max() - below + self.shares))
        total = np.append(0, np.cumsum(leader.counts)) / leader.counts.sum()
        at_most, under = (total[np.searchsorted(leader.seen, self.x, s)] for s in ("right", "left"))
        return np.minimum(at_most, 1 - under)

    @cached_property
    def bend(self) -> Bend | None:
        if self.leader.nominal or len(self.x) < 3 or not np.ptp(self.means) > 0:
            return None
        return self._turn() or self._step()

    def _turn(self) -> Bend | None:
        best = None
        deepest = _TURN * np.ptp(self.means)
        for sign in 1, -1:
            y = sign * self.means
            if 0 < (top := int(y.argmax())) < len(y) - 1:
                sides = int(y[:top].argmin()), top + int(y[top:].argmin())
                if (fall := y[top] - y[list(sides)].max()) > deepest:
                    deepest = fall
                    moves = [(top, side) if sign > 0 else (side, top) for side in sides]
                    best = Bend("peak" if sign > 0 else "dip", (top,), moves)
        return best

    def _step(self) -> Bend | None:
        """Most of the rise within few values and few rows, with level ground on both sides."""
        leader = self.leader
        below = np.append(0, np.cumsum(leader.counts)) / leader.counts.sum()
        between = (
            below[np.searchsorted(leader.seen, self.x)]
            - below[np.searchsorted(leader.seen, self.x, "right")][:, None]
        )
        spans = (self.x - self.x[:, None]) / np.ptp(self.x)
        rises = np.abs(self.means - self.means[:, None]) / np.ptp(self.means)
        steep = (spans > 0) & (spans <= _STEP_SPAN) & (between <= _STEP_ROWS) & (rises >= _STEP)
        steep[0] = steep[:, -1] = False
        if not steep.any():
            return None
        start, end = divmod(int(np.where(steep, rises - spans, 0).argmax()), len(steep))
        move = (end, start) if self.means[end] > self.means[start] else (start, end)
        return Bend("step", (start, end), [move], float(spans[start, end] * np.ptp(self.means)))

    @property
    def is_power(self) -> bool:
        """Whether the mean follows a power of the leader, so that one elasticity holds."""
        leader = self.leader
        if leader.nominal or leader.dated or len(leader.seen) < _LEAST_POWER_VALUES:
            return False
        return (
            min(self.x.min(), self.means.min()) > 0
            and np.corrcoef(np.log([self.x, self.means]))[0, 1] ** 2 > _STRAIGHT
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ShiftPath(DriverPath):
    """Of two places: the rows as they are, and with the leader moved by a step or a factor."""

    shift: Move

    def change(self, place: int) -> Change:
        moved = self.shift.contrast().change
        return moved if place else Change()

    def move(self, to: int, start: int) -> Move:
        return self.shift

    @property
    def ends(self) -> tuple[int, int]:
        return 1, 0

    @property
    def is_power(self) -> bool:
        return False
