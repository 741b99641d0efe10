"""The sum of each group's predictions, with an interval that allows for errors that run together.

Each row's interval gives the size of its error. A forecast's errors correlate as they did in its
forward tests. Any other model's share what is wrong with its coefficients, and nothing else.
Chances add up to a count of successes, so each is multiplied by its row's trials.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from unbend.inference.trials import Trials
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.model.outcomes import Generalized
from unbend.model.prediction import predict_block
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Ints, Labels, concatenate
from unbend.passes.by_key import ByKey
from unbend.passes.hashing import Keys, row_keys
from unbend.passes.source import Source

_FORWARD_DF = 6  # The correlations rest on a few origins.


class GroupFlags(NamedTuple):
    """An entry for each flag in each group."""

    group: Ints
    text: Labels
    rows: Ints


class Totals(NamedTuple):
    """An entry for each group, in no set order. A row with no prediction makes its total NaN."""

    groups: Block  # Their values in the columns that make them.
    rows: Ints
    unpredicted: Ints
    prediction: Floats
    lower: Floats
    upper: Floats
    flags: GroupFlags


def totals(
    model: Model,
    source: Source,
    names: Sequence[str],
    by: Sequence[str] = (),
    level: float = 0.95,
    interval: Interval = "prediction",
) -> Totals:
    """The model reads the columns `names`. Rows that agree on the columns `by` are a group."""
    summarize = partial(_summarize, model, names, by, level, interval)
    tally = _joined(source.map_merge(summarize, _merge, list(dict.fromkeys([*names, *by]))))
    rows, unpredicted, prediction, *_ = tally.sums.values.T
    down, up = _reaches(tally, _horizon(model, interval), level)
    known, texts = zip(*sorted(tally.texts.items()), strict=True) if tally.texts else ((), ())
    codes = np.searchsorted(np.array(known, dtype=np.uint64), tally.flags.keys[:, 1])
    counts = tally.flags.values[:, 0].astype(int)
    return Totals(
        tally.groups,
        rows.astype(int),
        unpredicted.astype(int),
        prediction,
        prediction - down,
        prediction + up,
        GroupFlags(tally.places(tally.flags), Labels(codes, texts), counts),
    )


class _GroupSums(NamedTuple):
    """Every key starts with the group's. A row's reach is half of its interval."""

    groups: Block  # In step with `sums`.
    # Of the rows, the unpredicted, the predictions, the reaches below and above, and own reaches².
    sums: ByKey
    shared: ByKey  # Reaches added up: by series, or along each direction of the slopes' error.
    ends: ByKey  # The greatest of the distance ahead, and of its negative.
    flags: ByKey  # The rows that have each.
    texts: dict[int, str]  # Of the flags, by their keys.

    def places(self, entries: ByKey) -> Ints:
        """Of each entry's group."""
        return np.searchsorted(self.sums.keys[:, 0], entries.keys[:, 0])


def _joined(tallies: Sequence[_GroupSums]) -> _GroupSums:
    groups, sums, shared, ends, flags, texts = zip(*tallies, strict=True)
    firsts = np.unique(np.concatenate([each.keys for each in sums]), return_index=True)[1]
    return _GroupSums(
        concatenate(groups).take(firsts),
        ByKey.joined(sums),
        ByKey.joined(shared),
        ByKey.joined(ends, np.maximum),
        ByKey.joined(flags),
        {key: text for each in texts for key, text in each.items()},
    )


def _merge(first: list[_GroupSums], second: list[_GroupSums]) -> list[_GroupSums]:
    """Tallies wait until they outweigh the first, or a long one would be sorted at every block."""
    tallies = first + second
    head, *rest = (len(each.shared.keys) for each in tallies)
    return [_joined(tallies)] if sum(rest) >= head else tallies


def _summarize(
    model: Model,
    names: Sequence[str],
    by: Sequence[str],
    level: float,
    interval: Interval,
    rows: Block,
) -> list[_GroupSums]:
    group = row_keys(rows, by)
    block = rows.select(names)
    found = predict_block(model, block, level, interval)
    counts = Trials.of(model).evaluate(block)
    mean = counts * found["prediction"]
    reach = counts * (found["upper"] - found["lower"]) / 2
    below = mean - counts * found["lower"]
    above = counts * found["upper"] - mean
    ahead = np.zeros(len(block))
    series = np.zeros_like(group)
    if horizon := _horizon(model, interval):
        series = row_keys(block, [name for name in horizon.series if name in block.columns])
        shared = reach[:, None]
        own = reach**2
        ahead = horizon.since_end(block)
    else:
        line = (
            found if interval == "confidence" else predict_block(model, block, level, "confidence")
        )
        line_reach = counts * (line["upper"] - line["lower"]) / 2
        shared = (_directions(model, block) * line_reach).T
        own = np.maximum(reach**2 - line_reach**2, 0)
        if model.outcome.is_chance and interval == "prediction":  # The total is then a count.
            dispersion = model.outcome.dispersion if isinstance(model.outcome, Generalized) else 1
            own = ndtri((1 + level) / 2) ** 2 * dispersion * mean * (1 - found["prediction"])
            below = mean
            above = counts - mean
    each_row = _GroupSums(
        rows.select(by),
        ByKey(group[:, None], np.c_[np.ones(len(block)), np.isnan(mean), mean, below, above, own]),
        ByKey(np.c_[group, series], shared),
        ByKey(group[:, None], np.c_[ahead, -ahead]),
        *_flags(group, [found["flag"], _unknown_trials(model, block)]),
    )
    return [_joined([each_row])]


def _horizon(model: Model, interval: Interval) -> Horizon | None:
    return None if model.outcome.is_chance or interval == "confidence" else model.horizon


def _directions(model: Model, block: Block) -> Floats:
    """(m, rows), of length 1: how a row's fitted value follows each error of the coefficients."""
    base, spread = model.leverage.roots(model.design, block)
    if model.horizon:
        base = base + model.horizon.added(model.horizon.distance(block))
    directions = np.vstack([np.sqrt(np.maximum(base, 0)), spread])
    return directions / (np.linalg.norm(directions, axis=0) + 1e-300)


def _unknown_trials(model: Model, block: Block) -> Labels:
    trials = Trials.of(model)
    unknown = np.isnan(trials.by_factor(block)).any(axis=0)
    text = f"trials taken as 1, for lack of {' or '.join(trials.columns)}"
    return Labels(np.where(unknown, 0, -1), (text,))


def _flags(group: Keys, kinds: Sequence[Labels]) -> tuple[ByKey, dict[int, str]]:
    """An entry for each flagged row, and the text that each key stands for."""
    pairs = []
    texts: dict[int, str] = {}
    for flags in kinds:
        count = np.arange(len(flags.levels))
        keys = row_keys(Block({"flag": Labels(count, flags.levels)}, count), ["flag"])
        texts.update(zip(keys.tolist(), flags.levels, strict=True))
        flagged = flags.codes >= 0
        pairs.append(np.c_[group[flagged], keys[flags.codes[flagged]]])
    every = np.concatenate(pairs)
    return ByKey(every, np.ones((len(every), 1))), texts


def _reaches(tally: _GroupSums, horizon: Horizon | None, level: float) -> tuple[Floats, Floats]:
    """From each total down to its lower bound, and up to its upper one."""
    *_, below, above, own = tally.sums.values.T
    whole = (below + above) / 2
    squares = np.sum(tally.shared.values**2, axis=1)
    together: Floats = np.bincount(tally.places(tally.shared), squares, len(whole)).astype(float)
    if horizon:
        within, between = _correlations(horizon, -tally.ends.values[:, 1], tally.ends.values[:, 0])
        widening = (stdtrit(_FORWARD_DF, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2
        together = widening * (within * (together - own) + between * (whole**2 - together))
    share = np.minimum(np.sqrt(own + together) / whole, 1)
    skew = share * (above - below) / 2  # Skew cancels as the errors do.
    usable = (whole > 0) & (whole < np.inf)
    return (
        np.where(usable, np.minimum(share * (whole - skew), below), below),
        np.where(usable, np.minimum(share * (whole + skew), above), above),
    )


def _correlations(horizon: Horizon, nearest: Floats, farthest: Floats) -> tuple[Floats, Floats]:
    """Of two errors between these distances ahead: within a series, and between two series."""
    window = np.maximum(farthest, farthest - nearest)
    # What has gone wrong by the first of the rows is common to them all.
    before = horizon.added(np.maximum(nearest - horizon.cadence.length, 0))
    near = horizon.within.at(window)
    within = (near + before) / (1 + before)
    return within, horizon.between.at(window) * within / np.maximum(near, 1e-9)
