"""Every column's figures and their correlations: the passes for quantiles, then one more."""

from collections import Counter
from collections.abc import Sequence
from operator import add
from typing import Any, NamedTuple

import numpy as np

from unbend.options import Kind
from unbend.passes.blocks import Block, Floats
from unbend.passes.capacity import make_room
from unbend.passes.quantiles import quantiles
from unbend.passes.source import Source
from unbend.profiling.records import ColumnProfile, CorrelatedPair, Correlations, Profile
from unbend.profiling.tallies import FiveNumbers, LevelTally, NumberTally
from unbend.terms.expressions import Expression

_MOST_CORRELATED = 500  # Columns: the matrix grows with the square.
_STRONGEST_KEPT = 10
_ROUNDING = 1e-12


class Subject(NamedTuple):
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
        return int(np.all([np.isnan(self.numbers(block)), *filled], axis=0).sum())


def describe(source: Source, subjects: Sequence[Subject]) -> Profile:
    """With no sentences on cleaning."""
    source = make_room(source, len(subjects), "Profile fewer columns at a time.", matrices=0)
    fives = _five_numbers(source, [s for s in subjects if s.kind != "category"])
    paired = [s for s in subjects if s.kind == "number" and s.name in fives][:_MOST_CORRELATED]

    def summarize(block: Block) -> list[Any]:
        values = {s.name: s.numbers(block) for s in subjects if s.name in fives}
        centred = np.array([fives[s.name].centre(values[s.name]) for s in paired])
        pairs = _pair_sums(centred.reshape(len(paired), len(block)))
        summary = [len(block), pairs, np.array([s.count_undefined(block) for s in subjects])]
        for name, kind, *_ in subjects:
            if name in fives:
                summary.append(NumberTally.of(values[name], block.positions, fives[name]))
            else:  # A column with no value is tallied as a category with no level.
                counts = block.labels(name).counts() if kind == "category" else Counter()
                summary.append(LevelTally(counts.total(), counts))
        return summary

    rows, pairs, undefined, *tallies = source.map_merge(summarize, lambda a, b: [*map(add, a, b)])
    columns = []
    for (name, kind, term, _, role), tally, count in zip(subjects, tallies, undefined, strict=True):
        figures = tally.figures() if kind == "category" else {}
        if five := fives.get(name):
            figures = _date_range(five) if kind == "date" else tally.figures(five, term)
            figures |= tally.histograms(five)
        figures |= {"missing": rows - tally.present, "undefined": int(count)}
        columns.append(ColumnProfile(name=name, kind=kind, role=role, **figures))
    return Profile(rows, tuple(columns), _correlate(paired, pairs), ())


def _five_numbers(source: Source, subjects: Sequence[Subject]) -> dict[str, FiveNumbers]:
    """Of the subjects that have any value."""
    if not subjects:
        return {}
    found = quantiles(
        source, lambda block: np.array([s.numbers(block) for s in subjects]).T, np.arange(5) / 4
    )
    pairs = zip(subjects, found.T.tolist(), strict=True)
    return {subject.name: FiveNumbers(*five) for subject, five in pairs if not np.isnan(five[0])}


def _date_range(days: FiveNumbers) -> dict[str, Any]:
    ends = np.rint(np.array([days.min, days.max]) * 86_400).astype("datetime64[s]")
    timed = days.min % 1 or days.max % 1
    first, last = np.datetime_as_string(ends, unit="s" if timed else "D").tolist()
    return {"first": first, "last": last}


def _pair_sums(centred: Floats) -> Floats:
    """For columns x and y, over the rows that have both: n, Σx, Σx² and Σxy. Blocks' sums add.

    `centred` is (k, rows), roughly centred and NaN where missing. It is overwritten.
    """
    missing = np.isnan(centred)
    centred[missing] = 0
    # With no gaps, one row of this stands for every column.
    present = 1.0 - (missing if missing.any() else missing[:1])
    sums = [rows @ present.T for rows in (present, centred, centred**2)]
    return np.array(np.broadcast_arrays(*sums, centred @ centred.T))


def _correlate(subjects: Sequence[Subject], sums: Floats) -> Correlations:
    """Pearson's r. Only ordinary columns of the table can be named among the strongest pairs."""
    n, total, squares, products = sums
    spread = squares - total**2 / n
    root = np.sqrt(np.where(spread > _ROUNDING * squares, spread, np.nan))
    r = np.clip((products - total * total.T / n) / (root * root.T), -1, 1)
    np.fill_diagonal(r, r.diagonal().round())
    ordinary = np.array([not (s.role or s.expression) for s in subjects], bool)
    # Any two rows lie on a line.
    eligible = np.outer(ordinary, ordinary) & (n > 2) & ~np.isnan(r)
    first, second = np.nonzero(np.triu(eligible, k=1))
    order = np.argsort(-np.abs(r[first, second]), kind="stable")[:_STRONGEST_KEPT]
    names = tuple(subject.name for subject in subjects)
    strongest = zip(first[order], second[order], strict=True)
    return Correlations(
        names,
        tuple(map(tuple, np.where(np.isnan(r), np.array(None), r).tolist())),
        tuple(CorrelatedPair(names[i], names[j], float(r[i, j])) for i, j in strongest),
    )
