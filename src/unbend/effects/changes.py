"""Which change best shows each column: a step, a percentage, two values or two levels.

The model is asked, not its formula, so guards and transforms need no cases of their own.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from unbend.effects.contrasts import CYCLES, CalendarMove, Contrast, Cycle, cycles_of
from unbend.effects.responses import Touched
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Labels
from unbend.terms.assignments import Assignment, WhatIf
from unbend.terms.expressions import Arithmetic, Column, Constant
from unbend.terms.names import enclose, quote
from unbend.terms.variables import Levelled

Value = float | str
_MOST_LEVELS = 5  # Besides the reference.
_PROBES = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
_PROBED_ROWS = 32
_YEAR = 365.25
_MOST_LEEWAYS = 6
_CANCELLED = 2  # How many times the change between the quartiles an arm's must be.


@dataclass(frozen=True)
class Move:
    """`column` grows by `to` or by that factor; or it, or a cycle, is `to` rather than `start`."""

    column: str
    kind: Literal["step", "factor", "values"] | Cycle
    to: Value
    start: Value | None = None
    dated: bool = False

    @property
    def cycle(self) -> Cycle | None:
        return next((each for each in CYCLES if each == self.kind), None)

    def contrast(self, held: "Move | None" = None) -> Contrast:
        """With the column of `held` at its `to`, on both sides."""
        name = self.column
        if self.cycle:
            to, start = (CalendarMove(name, self.cycle, int(v or 0)) for v in (self.to, self.start))
            return Contrast(to, start)
        also = [held._set(held.to)] if held else []
        if self.start is not None:
            return Contrast(
                _joined(self._set(self.to), *also), _joined(self._set(self.start), *also)
            )
        sign = "+" if self.kind == "step" else "*"
        size = float(self.to)
        grown = Assignment(name, Arithmetic((Column(name), Constant(size)), (sign,)))
        change = f"{quote(name)} = {quote(name)} {sign} {_number(size)}", grown
        return Contrast(_joined(change, *also), _joined(*also) if also else None)

    def _set(self, value: Value) -> tuple[str, Assignment]:
        name = self.column
        if isinstance(value, str):
            text = enclose(value, "'")
            return f"{quote(name)} = {text}", Assignment(name, Constant(1.0), (value,))
        whole_day = self.dated and value % 1 == 0
        text = f"'{np.datetime64(int(value), 'D')}'" if whole_day else _number(value)
        return f"{quote(name)} = {text}", Assignment(name, Constant(value))


def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _joined(*parts: tuple[str, Assignment]) -> WhatIf:
    return WhatIf(", ".join(text for text, _ in parts), tuple(each for _, each in parts))


class Probe:
    """What a column's terms add to the fitted values of a few rows, when it is set to values."""

    def __init__(self, model: Model, sample: Block, column: str, rows: int = _PROBED_ROWS) -> None:
        self.column = column
        self.touched = Touched(model.design, frozenset([column]))
        self.variables = list(self.touched.design.used.values())
        self.levelled = [v for v in self.variables if isinstance(v, Levelled)]
        self._model = model
        names = {column, *self.touched.design.columns}
        self._rows = scattered(sample.select(names), rows if len(names) > 1 else 1)

    def at(self, values: Floats | Labels) -> Floats:
        """(values, rows), with one row if no other column has a say."""
        return self.touched.fitted(self._model, self.rows_at(values)).reshape(len(values), -1)

    def mean(self, values: Floats | Labels) -> Floats:
        return np.nanmean(self.at(values), axis=1)

    def rows_at(self, values: Floats | Labels) -> Block:
        """All the rows at the first value, then all at the next, and so on."""
        value, row = np.divmod(np.arange(len(values) * len(self._rows)), len(self._rows))
        rows = self._rows.take(row)
        return Block({**rows.columns, self.column: values[value]}, rows.positions)

    @property
    def as_levels(self) -> bool:
        """Whether the model takes this column's numbers as levels."""
        return any(variable.source == Column(self.column) for variable in self.levelled)


def scattered(sample: Block, count: int) -> Block:
    """So many rows, in order, and not at even steps: those can fall in with a sorted panel."""
    if len(sample) <= count:
        return sample
    return sample.take(np.sort(np.random.default_rng(0).choice(len(sample), count, replace=False)))


def in_order(values: Floats) -> Floats:
    """The finite ones."""
    return np.sort(values[np.isfinite(values)])


def nearest(ordered: Floats, shares: Sequence[float] | Floats) -> Floats:
    """The values that lie nearest to these quantiles."""
    return ordered[np.rint(np.multiply(shares, len(ordered) - 1)).astype(int)]


def moves_for(
    model: Model, sample: Block, column: str, dated: bool, counts: Counter[str] | None
) -> list[Move]:
    """None if the column is constant, or its levels are all thin. `counts` is for a category."""
    probe = Probe(model, sample, column)
    if counts is not None:
        return _between_levels(probe, counts, False)
    values = in_order(sample.numbers(column))
    seen = np.unique(values)
    if len(seen) < 2:
        return []
    if probe.as_levels:
        return _between_levels(probe, Counter(values.tolist()), dated)
    if len(seen) == 2:
        return [Move(column, "values", float(seen[1]), float(seen[0]), dated)]
    if dated and (cycles := cycles_of(probe.variables, column)):
        return _through_calendar(probe, sample, np.ptp(seen), cycles)
    return [_along(probe, values, seen, dated)]


def within_leeway(move: Move, leeway: float, sample: Block) -> Move:
    """With the other columns held, a long move would make rows unlike any in the table."""
    if move.dated or move.kind not in ("step", "values") or not leeway > 0:
        return move
    if abs(float(move.to) - float(move.start or 0)) <= _MOST_LEEWAYS * leeway:
        return move
    step = _round_step(leeway)
    if step < 1 and not (in_order(sample.numbers(move.column)) % 1).any():
        return move
    return Move(move.column, "step", step)


def _round_step(spread: float) -> float:
    return float(f"1e{math.floor(math.log10(2 * spread))}")


def held_at(moves: Sequence[Move], sample: Block) -> tuple[Move, Move] | None:
    """Two values at which to hold the column of these moves, the lower or commoner first."""
    if not moves or (move := moves[0]).cycle:
        return None
    ends: list[Any] = [move.start, move.to]
    if move.start is None:
        values = in_order(sample.numbers(move.column))
        spans = (_two_values(values, share, move.dated) for share in (0.25, 0.1, 0))
        ends = next(span for span in spans if span[0] < span[1])
    first, second = (Move(move.column, "values", end, None, move.dated) for end in ends)
    return first, second


def least_rows(rows: int) -> tuple[int, int]:
    """For a level to be compared: as a rule, and if there are not two such levels."""
    fewest = int(np.clip(rows // 10, 3, 10))
    return max(fewest, min(rows // 100, 30)), fewest


def _between_levels(probe: Probe, counts: Counter[Any], dated: bool) -> list[Move]:
    """Against the commonest level, those that move most rows farthest."""
    ordered = sorted(counts, key=lambda level: (-counts[level], level))
    for least in least_rows(counts.total()):
        if len(levels := [level for level in ordered if counts[level] >= least]) > 1:
            break
    else:
        return []
    named = isinstance(levels[0], str)
    fitted = probe.mean(
        Labels(np.arange(len(levels)), tuple(levels)) if named else np.array(levels)
    )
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
            return Move(name, "step", _YEAR if values.std() > _YEAR / 2 else 1.0, dated=True)
        step = _round_step(values.std())
        return Move(name, "step", 1.0 if step < 1 and (seen % 1 == 0).all() else step)
    if points[0] > 0 and not dated and _straight(np.log(points), fitted):
        return Move(name, "factor", 1.1)
    coded = any(name in variable.columns for variable in probe.levelled)
    for share in (0.25, 0.1, 0.02, 0):
        low, high = ends = _two_values(values, share, dated, exact=coded)
        if low < high and np.nansum(np.abs(np.diff(probe.at(np.array(ends)), axis=0))):
            break
    if not coded:
        low, high = _arm(probe, values, ends, dated)
    return Move(name, "values", high, low, dated)


def _arm(probe: Probe, values: Floats, ends: list[float], dated: bool) -> list[float]:
    """Across a U or a hump the two sides cancel, so its steeper arm is shown in their place."""
    lower, upper = _two_values(values, 0.1, dated)
    middle = _rounded(nearest(values, [0.5]).item(), upper - lower, dated)
    fitted = probe.mean(np.array([*ends, lower, upper, middle]))
    start, end, left, right, _ = fitted - fitted[-1]
    if not (left * right > 0 and max(abs(left), abs(right)) > _CANCELLED * abs(end - start)):
        return ends
    return [lower, middle] if abs(left) > abs(right) else [middle, upper]


def _rounded(value: float, gap: float, dated: bool) -> float:
    """To two digits of the gap, or to a whole day."""
    if dated or gap <= 0:
        return float(round(value)) if gap > 2 else value
    return round(value, 1 - math.floor(math.log10(gap)))


def _two_values(ordered: Floats, share: float, dated: bool, exact: bool = False) -> list[float]:
    """With that share of the rows below the one and above the other; rounded, to be read."""
    ends = nearest(ordered, [share, 1 - share])
    rounded = np.array([_rounded(end, np.ptp(ends), dated) for end in ends.tolist()])
    inside = dated | (ordered[0] <= rounded) & (rounded <= ordered[-1])
    return np.where(inside & (not exact), rounded, ends).tolist()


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
        values = values[counts >= min(least_rows(len(sample))[0], np.median(counts))]
        moved = [CalendarMove(name, cycle, int(value))(some).numbers(name) for value in values]
        fitted = np.nanmean(probe.at(np.concatenate(moved)).reshape(len(values), -1), axis=1)
        high, low = values[[fitted.argmax(), fitted.argmin()]].tolist()
        sizes[Move(name, cycle, high, low)] = np.ptp(fitted)
    step = 364.0 if span > 2 * _YEAR else 7.0
    days = some.numbers(name)
    trend = np.nanmean(probe.at(days + step) - probe.at(days))
    sizes[Move(name, "step", step, dated=True)] = abs(trend) * span / step / 2
    return sorted((move for move in sizes if sizes[move] > 0), key=lambda move: -sizes[move])
