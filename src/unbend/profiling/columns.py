"""Every column's figures and their correlations: the passes for quantiles, then one more."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from unbend.options import Kind
from unbend.passes.blocks import Block, Floats
from unbend.passes.capacity import make_room
from unbend.passes.quantiles import quantiles
from unbend.passes.source import Source
from unbend.profiling.correlations import MOST_CORRELATED, correlate, pair_sums
from unbend.profiling.levels import LevelTally
from unbend.profiling.numbers import FiveNumbers, NumberTally
from unbend.profiling.records import ColumnProfile, Correlations
from unbend.terms.expressions import Expression


@dataclass(frozen=True)
class Subject:
    """A column to describe: one of the table's, or a term computed from them."""

    name: str
    kind: Kind
    term: str  # How a formula would write it.
    expression: Expression | None = None  # None for a column of the table.
    role: str | None = None

    def numbers(self, block: Block) -> Floats:
        if self.expression is None:
            return block.numbers(self.name)
        values = self.expression.evaluate(block)
        return np.where(np.isfinite(values), values, np.nan)

    def count_undefined(self, block: Block) -> int:
        """The rows in which a term has no finite value, although its cells are filled."""
        if self.expression is None:
            return 0
        filled = [~block.missing(name) for name in self.expression.columns]
        return int(np.logical_and.reduce([np.isnan(self.numbers(block)), *filled]).sum())


@dataclass(frozen=True)
class _Tallies:
    rows: int
    numbers: dict[str, NumberTally]
    levels: dict[str, LevelTally]
    undefined: Counter[str]
    pairs: Floats

    def merge(self, other: "_Tallies") -> "_Tallies":
        return _Tallies(
            self.rows + other.rows,
            {name: tally.merge(other.numbers[name]) for name, tally in self.numbers.items()},
            {name: tally.merge(other.levels[name]) for name, tally in self.levels.items()},
            self.undefined + other.undefined,
            self.pairs + other.pairs,
        )


def describe(
    source: Source, subjects: Sequence[Subject]
) -> tuple[tuple[ColumnProfile, ...], Correlations]:
    source = make_room(source, len(subjects), "Profile fewer columns at a time.", matrices=0)
    fives = _five_numbers(source, [s for s in subjects if s.kind != "category"])
    paired = [s for s in subjects if s.kind == "number" and s.name in fives][:MOST_CORRELATED]
    names = [s.name for s in paired]
    tallies = source.map_merge(partial(_tally, subjects, fives, names), _Tallies.merge)
    return (
        tuple(_column(subject, fives, tallies) for subject in subjects),
        correlate(names, tallies.pairs, [s.role is None and s.expression is None for s in paired]),
    )


def _five_numbers(source: Source, subjects: Sequence[Subject]) -> dict[str, FiveNumbers]:
    """Of the subjects that have any value."""
    if not subjects:
        return {}
    found = quantiles(
        source, lambda block: np.array([s.numbers(block) for s in subjects]).T, np.arange(5) / 4
    )
    return {
        subject.name: FiveNumbers(*five.tolist())
        for subject, five in zip(subjects, found.T, strict=True)
        if not np.isnan(five[0])
    }


def _tally(
    subjects: Sequence[Subject], fives: Mapping[str, FiveNumbers], paired: list[str], block: Block
) -> _Tallies:
    values = {s.name: s.numbers(block) for s in subjects if s.name in fives}
    centred = np.array([fives[name].centre(values[name]) for name in paired])
    return _Tallies(
        len(block),
        {name: NumberTally.of(x, block.positions, fives[name]) for name, x in values.items()},
        {s.name: LevelTally.of(block.labels(s.name)) for s in subjects if s.kind == "category"},
        Counter({s.name: s.count_undefined(block) for s in subjects}),
        pair_sums(centred.reshape(len(paired), len(block))),
    )


def _column(subject: Subject, fives: Mapping[str, FiveNumbers], tallies: _Tallies) -> ColumnProfile:
    present = 0
    figures: dict[str, Any] = {}
    if levels := tallies.levels.get(subject.name):
        present = levels.present
        figures = levels.figures()
    elif numbers := tallies.numbers.get(subject.name):
        five = fives[subject.name]
        own = _date_range(five) if subject.kind == "date" else numbers.figures(five, subject.term)
        present = numbers.present
        figures = own | numbers.histograms(five)
    return ColumnProfile(
        name=subject.name,
        kind=subject.kind,
        missing=tallies.rows - present,
        undefined=tallies.undefined[subject.name],
        role=subject.role,
        **figures,
    )


def _date_range(days: FiveNumbers) -> dict[str, Any]:
    ends = np.rint(np.array([days.low, days.high]) * 86_400).astype("datetime64[s]")
    timed = days.low % 1 or days.high % 1
    first, last = np.datetime_as_string(ends, unit="s" if timed else "D").tolist()
    return {"first": first, "last": last}
