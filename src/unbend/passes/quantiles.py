"""Exact quantiles of several columns at once, in bounded memory.

A small source is sorted whole. Of a large one, a pass keeps every s-th value of each sorted
block, from a random start. That sample brackets each wanted rank; the next pass counts the values
up to each bracket and keeps those inside (after Floyd and Rivest, 1975). The counts are exact, so
a poor sample can cost a pass, but never changes the answer.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.hashing import scramble
from unbend.passes.source import Names, Source

Values = Callable[[Block], Floats]

_ROOM = 4_000_000  # Values held at once, shared among the columns.
_LEAST_ROOM = 512  # For each quantile of each column: with much less, brackets would not shrink.
_MARGIN = 4.0  # Half a bracket's width, in standard deviations of the sample's error.
_MOST_PIECES = 256


def quantiles(
    source: Source, values: Values, probabilities: Sequence[float] | Floats, names: Names = None
) -> Floats:
    """R's default (type 7) quantiles of the k columns of `values(block)`: (probabilities, k).

    NaN is ignored, and a column with nothing else gives NaN. `values` reads the columns `names`,
    and its result is left as it is. One pass up to four million values, and usually two beyond.
    """
    rows = source.rows
    wanted = len(probabilities)
    first = source.map_merge(partial(_survey, values, rows, wanted), _Survey.merge, names)
    sample = np.concatenate(first.pieces, axis=1)
    sample.sort(axis=1)
    # Counted from 1 and rounded as R does it, so that the same ranks are taken.
    index = 1 + np.outer(probabilities, np.maximum(first.present - 1, 0))
    ranks = np.concatenate([np.floor(index), np.ceil(index)]).astype(np.int64) - 1
    if not first.present.any():
        return np.full(index.shape, np.nan)
    if (stride := _stride(rows, len(sample), wanted)) == 1:
        found = np.take_along_axis(sample.T, ranks, axis=0)
    else:
        tallies = [
            _Tally.unbounded(column, present, first.blocks)
            for column, present in zip(sample, first.present, strict=True)
        ]
        found = _narrow(source, values, names, ranks, tallies, stride)
    lower, upper = np.split(found, 2)
    share = index - np.floor(index)
    with np.errstate(invalid="ignore"):  # 0 × infinity, in the branch that is not taken.
        return np.where(lower == upper, lower, (1 - share) * lower + share * upper)


def _stride(expected: float, columns: int, wanted: int) -> int:
    """The thinning at which `expected` values for each column fit in the room."""
    return max(math.ceil(expected / max(_ROOM // max(columns, 1), _LEAST_ROOM * wanted)), 1)


def _start(block: Block, stride: int, seed: int) -> int:
    key = scramble(block.positions[:1].astype(np.uint64), seed + 11)
    return int(key.sum()) % stride


def _sorted_columns(matrix: Floats) -> Floats:
    """One row for each column, with NaN last."""
    columns = np.array(matrix.T, dtype=np.float64, order="C")
    columns.sort(axis=1)
    return columns


def _join(first: list[Floats], second: list[Floats]) -> list[Floats]:
    """Copies the values only now and then, so that merging stays linear."""
    pieces = first + second
    return pieces if len(pieces) < _MOST_PIECES else [np.concatenate(pieces, axis=-1)]


@dataclass(frozen=True)
class _Survey:
    present: Ints  # (k,)
    pieces: list[Floats]  # Each (k, some)
    blocks: int

    def merge(self, other: "_Survey") -> "_Survey":
        pieces = _join(self.pieces, other.pieces)
        return _Survey(self.present + other.present, pieces, self.blocks + other.blocks)


def _survey(values: Values, rows: int, wanted: int, block: Block) -> _Survey:
    matrix = values(block)
    present = len(matrix) - np.isnan(matrix).sum(axis=0)
    stride = _stride(rows, matrix.shape[1], wanted)
    if stride == 1:
        return _Survey(present, [np.array(matrix.T, dtype=np.float64, order="C")], 1)
    kept = _sorted_columns(matrix)[:, _start(block, stride, seed=0) :: stride]
    return _Survey(present, [kept.copy()], 1)


@dataclass(frozen=True)
class _Tally:
    """Of one column: exact counts at some cuts, and values kept from between some of them."""

    cuts: Floats
    below: Ints  # Values less than each cut.
    through: Ints  # Values no greater than each cut.
    pieces: list[Floats]
    blocks: int

    @classmethod
    def unbounded(cls, sample: Floats, present: int, blocks: int) -> "_Tally":
        """What the survey knows. Infinite values count as inside, until a pass counts them."""
        counts = np.array([0, present])
        return cls(np.array([-np.inf, np.inf]), counts, counts, [sample], blocks)

    def merge(self, other: "_Tally") -> "_Tally":
        below = self.below + other.below
        through = self.through + other.through
        pieces = _join(self.pieces, other.pieces)
        return _Tally(self.cuts, below, through, pieces, self.blocks + other.blocks)


@dataclass(frozen=True)
class _Plan:
    """Of one column: where to count next, and which gaps between cuts to keep values from."""

    cuts: Floats
    gaps: Ints  # Each is the index of the cut before it.
    expected: float  # Values in those gaps.


def _narrow(
    source: Source, values: Values, names: Names, ranks: Ints, tallies: list[_Tally], stride: int
) -> Floats:
    """The value at each of `ranks` (wanted, k), by passes that each shrink the brackets."""
    found = np.full(ranks.shape, np.nan)
    for seed in count(1):
        plans = {}
        for column, tally in enumerate(tallies):
            if plan := _settle(tally, stride, ranks[:, column], found[:, column], seed > 1):
                plans[column] = plan
        if not plans:
            break
        expected = max(plan.expected for plan in plans.values())
        stride = _stride(expected, len(plans), len(ranks) // 2)
        counted = source.map_merge(partial(_count, values, plans, stride, seed), _merge, names)
        tallies = [counted.get(column, tally) for column, tally in enumerate(tallies)]
    return found


def _settle(tally: _Tally, stride: int, ranks: Ints, found: Floats, counted: bool) -> _Plan | None:
    """Write into `found` the ranks that `tally` decides, and plan a pass for the others."""
    pending = np.flatnonzero(np.isnan(found) & (ranks < tally.through[-1]))
    if not len(pending):
        return None
    sample = np.sort(np.concatenate(tally.pieces))
    bracketed = np.zeros(len(sample), dtype=bool)
    unsampled = np.zeros(len(tally.cuts))
    brackets = []
    known = [-np.inf, np.inf]
    for wanted in pending:
        cut = np.searchsorted(tally.through, ranks[wanted], side="right")
        if ranks[wanted] >= tally.below[cut]:
            found[wanted] = tally.cuts[cut]
            continue
        low, high = tally.cuts[cut - 1 : cut + 1]
        # The survey's sample holds infinite values too.
        start = np.searchsorted(sample, low, side="right" if counted else "left")
        inside = sample[start : np.searchsorted(sample, high, side="left" if counted else "right")]
        size = tally.below[cut] - tally.through[cut - 1]
        place = ranks[wanted] - tally.through[cut - 1]
        if len(inside) == size:
            found[wanted] = inside[place]
            continue
        known += [low, high]  # Counted again, so that a miss loses nothing.
        # Each block's share of the sample errs by less than one, with a variance up to 1/4.
        margin = _MARGIN * math.sqrt(min(tally.blocks, len(inside))) / 2 + 1
        centre = (place + 0.5) / size * len(inside)
        first = math.floor(centre - margin)
        last = math.ceil(centre + margin)
        low = inside[first] if first >= 0 else low
        high = inside[last] if last < len(inside) else high
        brackets.append((low, high))
        bracketed[start + max(first, 0) : start + min(last, len(inside))] = True
        unsampled[cut] = 0 if len(inside) else size
    if not brackets:
        return None
    ends = np.array(brackets)
    cuts = np.unique(np.concatenate([ends.ravel(), known]))
    covered = (ends[:, :1] <= cuts[:-1]) & (cuts[1:] <= ends[:, 1:])
    expected = bracketed.sum() * stride + unsampled.sum()
    return _Plan(cuts, np.flatnonzero(covered.any(axis=0)), expected)


def _count(
    values: Values, plans: dict[int, _Plan], stride: int, seed: int, block: Block
) -> dict[int, _Tally]:
    start = _start(block, stride, seed)
    tallies = {}
    columns = _sorted_columns(values(block)[:, list(plans)])
    for (column, plan), ordered in zip(plans.items(), columns, strict=True):
        below = ordered.searchsorted(plan.cuts, side="left")
        through = ordered.searchsorted(plan.cuts, side="right")
        kept = [ordered[through[gap] + start : below[gap + 1] : stride] for gap in plan.gaps]
        pieces = [np.concatenate(kept)] if kept else [np.empty(0)]
        tallies[column] = _Tally(plan.cuts, below, through, pieces, 1)
    return tallies


def _merge(first: dict[int, _Tally], second: dict[int, _Tally]) -> dict[int, _Tally]:
    return {column: tally.merge(second[column]) for column, tally in first.items()}
