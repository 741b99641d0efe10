"""Which change best shows a column of a written model: a step, a percentage, or two values.

The model is asked, not its formula, so guards and transforms need no cases of their own.
"""

import math
from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from unbend.effects.contrasts import (
    PERIODS,
    YEAR,
    CalendarMove,
    Change,
    Contrast,
    Cycle,
    Period,
    Value,
    cycles_of,
)
from unbend.model.model import Model
from unbend.model.touched import Touched
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.sample import thin
from unbend.terms.assignments import Assignment, WhatIf
from unbend.terms.expressions import Arithmetic, Column, Constant
from unbend.terms.names import quote
from unbend.terms.variables import Levelled

_MOST_LEVELS = 5  # Besides the reference.
_PROBES = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
_PROBED_ROWS = 32
_OPERATORS = {"step": "+", "factor": "*"}
# Pairs of quantiles between which a curve may be shown, and how much a change over each counts.
# The halves win where the two sides of a U or a hump cancel; the tails, where nothing else moves.
_SPANS = {(0.25, 0.75): 1, (0.1, 0.5): 0.5, (0.5, 0.9): 0.5, (0.02, 0.98): 1e-3, (0, 1): 1e-6}


class Move(NamedTuple):
    """`column` grows by `to` or by that factor; or it, or a cycle, is `to` rather than `start`."""

    column: str
    kind: Literal["step", "factor", "values"] | Period
    to: Value
    start: Value | None = None
    dated: bool = False
    held_lags: tuple[str, ...] = ()

    @property
    def cycle(self) -> Period | None:
        return next((each for each in PERIODS if each == self.kind), None)

    def contrast(self, held: "Move | None" = None) -> Contrast:
        """With the column of `held` at its `to`, on both sides."""
        lags = Change(held_lags=self.held_lags)
        to = self._change(self.to) + lags
        start = None if self.start is None else self._change(self.start) + lags
        if held is None:
            return Contrast(to, start)
        also = held._change(held.to)
        return Contrast(to + also, start + also if start else also)

    def _change(self, value: Value) -> Change:
        if self.cycle:
            return Change(calendar=(CalendarMove(self.column, self.cycle, int(value)),))
        if (operator := _OPERATORS.get(self.kind)) is None:
            return Change.to_value(self.column, value, self.dated)
        name = quote(self.column)
        term = Arithmetic((Column(self.column), Constant(float(value))), (operator,))
        text = f"{name} = {name} {operator} {repr(value).removesuffix('.0')}"
        return Change(WhatIf(text, (Assignment(self.column, term),)))


class Probe:
    """What a column's terms add to the fitted values of a few rows, when it is set to values."""

    def __init__(self, model: Model, sample: Block, column: str, rows: int = _PROBED_ROWS) -> None:
        self.column = column
        self.touched = Touched(model.design, frozenset([column]))
        self.variables = list(self.touched.design.used.values())
        self.levelled = [v for v in self.variables if isinstance(v, Levelled)]
        # Whether the model takes this column's numbers as levels.
        self.as_levels = any(variable.source == Column(column) for variable in self.levelled)
        self._model = model
        names = {column, *self.touched.design.columns}
        self._rows = scattered(sample.select(names), rows if len(names) > 1 else 1)

    def at(self, values: Floats | Labels) -> Floats:
        """(values, rows), with one row if no other column has a say."""
        return self.touched.fitted(self._model, self.rows_at(values)).reshape(len(values), -1)

    def rows_at(self, values: Floats | Labels) -> Block:
        """All the rows at the first value, then all at the next, and so on."""
        value, row = np.divmod(np.arange(len(values) * len(self._rows)), len(self._rows))
        rows = self._rows.take(row)
        return Block({**rows.columns, self.column: values[value]}, rows.positions)


def scattered(sample: Block, count: int) -> Block:
    return sample.take(thin(len(sample), count))


def finite_values(sample: Block, column: str) -> Floats:
    values = sample.numbers(column)
    return values[np.isfinite(values)]


def nearest(values: Floats, shares: Any) -> Floats:
    """Those that lie nearest to these quantiles."""
    return np.quantile(values, shares, method="nearest")


def moves_of_number(probe: Probe, sample: Block, dated: bool) -> list[Move]:
    """None if it is constant."""
    name = probe.column
    values = finite_values(sample, name)
    seen = np.unique(values)
    if len(seen) < 2:
        return []
    if probe.as_levels:
        return moves_between_levels(probe, Counter(values.tolist()), dated)
    if len(seen) == 2:
        return [Move(name, "values", float(seen[1]), float(seen[0]), dated)]
    if dated and (cycles := cycles_of(probe.variables, name)):
        return _through_calendar(probe, sample, np.ptp(seen), cycles)
    return [_along(probe, values, seen, dated)]


def round_step(spread: float, seen: Floats) -> float:
    """A power of ten; for whole numbers, at least 1."""
    step = float(f"1e{math.floor(math.log10(2 * spread))}")
    return step if (seen % 1).any() else max(step, 1.0)


def held_at(move: Move, sample: Block) -> list[Move]:
    """Two values at which to hold the column of this move, the lower or commoner first."""
    ends: list[Any] = [move.start, move.to]
    if move.start is None:
        spans = _spans(finite_values(sample, move.column), move.dated)
        ends = next(span for span in spans if span[0] < span[1])
    return [Move(move.column, "values", end, None, move.dated) for end in ends]


def common_levels(counts: Counter[Any]) -> list[Any]:
    """Those with rows enough to be compared, the commonest first."""
    ordered = sorted(counts, key=lambda level: (-counts[level], level))
    rows = counts.total()
    # A large table asks for more, unless that would leave a single level.
    ample = min(rows // 100, 30, *(counts[level] for level in ordered[:2]))
    least = max(ample, np.clip(rows // 10, 3, 10))
    return [level for level in ordered if counts[level] >= least]


def moves_between_levels(probe: Probe, counts: Counter[Any], dated: bool = False) -> list[Move]:
    """Against the commonest level, those that move most rows farthest."""
    if len(levels := common_levels(counts)) < 2:
        return []
    named = isinstance(levels[0], str)
    values = Labels(np.arange(len(levels)), tuple(levels)) if named else np.array(levels)
    fitted = np.nanmean(probe.at(values), axis=1)
    weight = np.abs(fitted - fitted[0]) * np.sqrt([counts[level] for level in levels])
    chosen = 1 + np.argsort(-weight[1:], kind="stable")[:_MOST_LEVELS]
    return [Move(probe.column, "values", levels[k], levels[0], dated) for k in chosen]


def _along(probe: Probe, values: Floats, seen: Floats, dated: bool) -> Move:
    name = probe.column
    trim = len(seen) // 50  # The extremes are left out, since a guard may hold them back.
    points = nearest(seen[trim : len(seen) - trim], _PROBES)
    fitted = probe.at(points)
    if _straight(points, fitted):
        if dated:
            return Move(name, "step", YEAR if values.std() > YEAR / 2 else 1.0, dated=True)
        return Move(name, "step", round_step(values.std(), seen))
    if points[0] > 0 and not dated and _straight(np.log(points), fitted):
        return Move(name, "factor", 1.1)
    # A rounded value might be a level that was never seen.
    spans = _spans(values, dated, exact=any(name in v.columns for v in probe.levelled))
    fitted = probe.at(np.ravel(spans))
    sizes = np.abs(np.nansum(fitted[1::2] - fitted[::2], axis=1)) * list(_SPANS.values())
    low, high = spans[sizes.argmax()]
    return Move(name, "values", high, low, dated)


def _spans(values: Floats, dated: bool, exact: bool = False) -> list[list[float]]:
    """The ends of each of `_SPANS`: to two digits of their gap, or to a whole day."""

    def rounded(end: float, gap: float) -> float:
        if exact or gap <= (2 if dated else 0):
            return end
        near = round(end, 0 if dated else 1 - math.floor(math.log10(gap)))
        return near if dated or values.min() <= near <= values.max() else end

    spans = nearest(values, list(_SPANS)).tolist()
    return [[rounded(end, span[1] - span[0]) for end in span] for span in spans]


def _straight(points: Floats, fitted: Floats) -> bool:
    """Whether each row's fitted values lie on a straight line."""
    slope = (fitted[-1] - fitted[0]) / (points[-1] - points[0])
    misses = np.abs(fitted - fitted[0] - np.outer(points - points[0], slope))
    return not (misses > 1e-7 * np.ptp(fitted, axis=0) + 1e-14 * np.abs(fitted).max(axis=0)).any()


def _through_calendar(probe: Probe, sample: Block, span: float, cycles: list[Cycle]) -> list[Move]:
    """Each cycle from its lowest point to its highest, and the trend in whole weeks; by size."""
    name = probe.column
    dates = sample.select([name]).where(~sample.missing(name))
    some = scattered(dates, 60)
    sizes = {}
    for cycle in cycles:
        values, counts = np.unique(CalendarMove(name, cycle, 0).part(dates), return_counts=True)
        values = values[counts >= np.median(counts) / 2]
        moved = [CalendarMove(name, cycle, int(value))(some).numbers(name) for value in values]
        fitted = np.nanmean(probe.at(np.concatenate(moved)).reshape(len(values), -1), axis=1)
        high, low = values[[fitted.argmax(), fitted.argmin()]].tolist()
        sizes[Move(name, cycle, high, low)] = np.ptp(fitted)
    step = 364.0 if span > 2 * YEAR else 7.0
    days = some.numbers(name)
    trend = np.nanmean(probe.at(days + step) - probe.at(days))
    sizes[Move(name, "step", step, dated=True)] = abs(trend) * span / step / 2
    return sorted((move for move in sizes if sizes[move] > 0), key=lambda move: -sizes[move])
