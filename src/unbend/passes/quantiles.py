"""Exact quantiles of several columns at once, in bounded memory.

A pass counts the values up to each end of a bracket, and keeps those inside: all of them if they
fit, and otherwise an even sample, which gives a narrower bracket for the next pass (after Floyd and
Rivest, 1975). The counts are exact, so a poor sample can cost passes, but never changes the answer.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.hashing import scramble
from unbend.passes.source import Names, Source
from unbend.record import Record

Values = Callable[[Block], Floats]

_ROOM = 4_000_000  # Values held at once, shared among the brackets.
_LEAST_ROOM = 2048  # For each bracket: with much less, they would shrink slowly.
_MARGIN = 4.0  # Half a bracket's width, in standard deviations of the sample's error.
_MOST_PIECES = 256


class _Bracket(Record):
    column: int
    expected: float  # About how many values lie strictly between the ends.
    low: float = -math.inf
    high: float = math.inf


class _Tally(Record):
    counts: Ints  # The values below each end, the values up to each end, and the blocks.
    kept: list[Floats]


_Tallies = dict[_Bracket, _Tally]


def quantiles(
    source: Source, values: Values, probabilities: Sequence[float] | Floats, names: Names = None
) -> Floats:
    """R's default (type 7) quantiles of the k columns of `values(block)`: (probabilities, k).

    NaN is ignored, and a column with nothing else gives NaN. `values` reads the columns `names`,
    and its result is left as it is. One pass up to four million values, and usually two beyond.
    """
    tally = partial(_tally, values, source.rows)
    tallies = source.map_merge(partial(tally, [], 0), _merge, names)
    present = np.array([each.counts[3] for each in tallies.values()])
    # Counted from 1 and rounded as R does it, so that the same ranks are taken.
    index = 1 + np.outer(probabilities, np.maximum(present - 1, 0))
    ranks = np.concatenate([np.floor(index), np.ceil(index)]).astype(int) - 1
    found = np.full(ranks.shape, np.nan)
    # By bracket, the rows of `ranks` that are sought in it.
    sought = {each: list(range(len(ranks))) for each in tallies if present[each.column]}
    for seed in count(1):
        narrower = defaultdict(list)
        for bracket, rows in sought.items():
            counts = tallies[bracket].counts
            sample = np.sort(np.concatenate(tallies[bracket].kept))
            for row in rows:
                answer = _locate(ranks[row, bracket.column], bracket, counts, sample, source.rows)
                if isinstance(answer, _Bracket):
                    narrower[answer].append(row)
                else:
                    found[row, bracket.column] = answer
        if not (sought := narrower):
            break
        tallies = source.map_merge(partial(tally, list(sought), seed), _merge, names)
    lower, upper = np.split(found, 2)
    share = index % 1
    with np.errstate(invalid="ignore"):  # 0 × infinity, in the branch that is not taken.
        return np.where(lower == upper, lower, (1 - share) * lower + share * upper)


def _tally(
    values: Values, rows: int, brackets: list[_Bracket], seed: int, block: Block
) -> _Tallies:
    """With no brackets, each column gets one that holds all its values."""
    columns = np.array(values(block).T, dtype=float, order="C")
    columns.sort()
    brackets = brackets or [_Bracket(k, rows) for k in range(len(columns))]
    room = max(_ROOM // len(brackets), _LEAST_ROOM)
    start = int(scramble(block.positions[:1].astype(np.uint64), seed).sum())
    tallies = {}
    for bracket in brackets:
        ordered = columns[bracket.column]
        ends = bracket.low, bracket.high
        below = ordered.searchsorted(ends, "left").tolist()
        through = ordered.searchsorted(ends, "right").tolist()
        stride = math.ceil(bracket.expected / room) or 1
        kept = ordered[through[0] + start % stride : below[1] : stride].copy()
        tallies[bracket] = _Tally(np.array([*below, *through, 1]), [kept])
    return tallies


def _merge(first: _Tallies, second: _Tallies) -> _Tallies:
    merged = {}
    for bracket, own in first.items():
        kept = own.kept + second[bracket].kept
        if len(kept) > _MOST_PIECES:  # Joined only now and then, so that merging stays linear.
            kept = [np.concatenate(kept)]
        merged[bracket] = _Tally(own.counts + second[bracket].counts, kept)
    return merged


def _locate(
    rank: int, bracket: _Bracket, counts: Ints, sample: Floats, rows: int
) -> float | _Bracket:
    """The value of this rank, or else where to look for it next."""
    below_low, below_high, through_low, through_high, blocks = counts.tolist()
    if not below_low <= rank < through_high:
        return _Bracket(bracket.column, rows)
    if not through_low <= rank < below_high:
        return bracket.low if rank < through_low else bracket.high
    size = below_high - through_low
    place = int(rank - through_low) * len(sample) // size
    if len(sample) == size:
        return sample[place]
    # Each block's share of the sample errs by less than one, with a variance up to 1/4.
    margin = math.ceil(_MARGIN * math.sqrt(min(blocks, len(sample))) / 2) + 1
    return _Bracket(
        bracket.column,
        size * min(2 * margin / (len(sample) + 1), 1),
        sample[place - margin] if place >= margin else bracket.low,
        sample[place + margin] if place + margin < len(sample) else bracket.high,
    )
