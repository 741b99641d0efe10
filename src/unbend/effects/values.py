"""Values to which a driver's columns can be set together, and still be like the table's rows."""

import math
from collections.abc import Collection
from operator import eq, gt, lt

import numpy as np

from unbend.effects.facets import Facet
from unbend.passes.blocks import Floats, Ints, Mask

_TAIL = [0.015, 0.03, 0.05, 0.075]
_SHARES = np.array([*_TAIL, *np.linspace(0.1, 0.9, 17), *(1 - np.array(_TAIL[::-1]))])
_FEW_VALUES = 25  # A number with no more is set only to those.
_MOST_LEVELS = 100
_WHOLE_YEAR = 0.6  # Of the rows of the fullest one.
# The sd of the window in which a follower is looked up, as a share of the rows: if the leader
# explains `_TIGHT` of it, and if not.
_NEAR = 0.05, 0.15
_TIGHT = 0.85
_NEAR_ROWS = 4
_LEAST_ROWS = 3
_USUAL = 0.1  # Of the sd of a driver's part.
_TROUGH = 0.4  # Of the lower clump's density.


def enough_rows(rows: int) -> float:
    """For a level, or a tail, to stand for one side of a change."""
    return max(min(0.015 * rows, 20), min(max(rows // 10, 2), 8))


def leading_values(facet: Facet, as_levels: Collection[str]) -> Floats:
    """In order. For a number they are round, and spread over the rows."""
    least = enough_rows(int(facet.counts.sum()))
    if facet.cycle == "year":
        least = _WHOLE_YEAR * facet.counts.max()
    if facet.nominal or facet.column in as_levels:
        commonest = np.argsort(-facet.counts, kind="stable")[:_MOST_LEVELS]
        return facet.seen[np.sort(commonest[facet.counts[commonest] >= least])]
    below = np.cumsum(facet.counts)
    inside = facet.seen[np.minimum(below, below[-1] - below + facet.counts) >= least]
    if len(facet.seen) <= _FEW_VALUES or len(inside) < 2:
        return inside
    quantiles = facet.seen[np.searchsorted(below, _SHARES * below[-1])]
    values = np.unique(quantiles.clip(inside[0], inside[-1]))
    if len(values) < 2:
        return inside[[0, -1]]
    if facet.dated:
        return _whole_weeks(values)
    # Each may move half way to its nearer neighbour, so it never lands in a gap between the rows.
    gaps = np.diff(values)
    slack = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) / 2
    lows = np.maximum(values - slack, facet.seen[0])
    highs = np.minimum(values + slack, facet.seen[-1])
    return np.unique(list(map(roundest, values.tolist(), lows.tolist(), highs.tolist())))


def _whole_weeks(days: Floats) -> Floats:
    """All on one weekday, where the span allows, so that the week's cycle cancels."""
    if np.ptp(days) < 2:
        return days
    step = 7 if np.ptp(days) > 70 else 1
    first = math.ceil(days[0])
    return np.unique(first + step * np.floor((days.clip(first) - first) / step))


def roundest(value: float, low: float, high: float) -> float:
    """The number between `low` and `high` with the fewest digits, ending in 5 if it can."""
    if low <= 0 <= high:
        return 0.0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(top, top - 15, -1):
        for step in 5, 1:
            near = float(f"{step * round(value / step / 10.0**power)}e{power}")
            if low <= near <= high:
                return near
    return value


def following_values(
    leader: Facet, values: Floats, others: list[Facet], as_levels: Collection[str], part: Floats
) -> list[Floats]:
    """What each of the others typically is, among the rows near each of the leader's values.

    Levels are taken in turn, each from the rows that have those before it, so that they occur
    together. Numbers follow a local line, which keeps any sum among them. `part` is what the
    driver adds to each row's prediction.
    """
    weights = _near(leader, values, _NEAR[0])
    narrowed = np.ones(weights.shape)
    found = {}
    for facet in (each for each in others if each.nominal or each.column in as_levels):
        totals = _totals(weights * narrowed, facet.places)[:, : len(facet.seen)]
        if facet.has_many_levels:
            totals *= _typicality(weights * narrowed, facet, part)
        places = (totals * (facet.counts >= _LEAST_ROWS) + 1e-200 * facet.counts).argmax(axis=1)
        found[facet] = facet.seen[places]
        narrowed *= np.where(facet.places == places[:, None], 1, 1e-6)
    numbers = [each for each in others if each not in found]
    for facet in numbers:
        narrowed *= _on_one_side(weights * narrowed, facet)
    # A loose tie needs more rows, or the path would follow the quirks of a few.
    wide = _near(leader, values, _NEAR[1]) if numbers else weights
    for facet in numbers:
        near = weights if leader.explains(facet.ranks) > _TIGHT else wide
        found[facet] = _on_local_line(leader, values, near * narrowed, facet)
    return [found[facet] for facet in others]


def _typicality(weights: Floats, facet: Facet, part: Floats) -> Floats:
    """Of many levels even the commonest is rare, so one is sought whose effect is the usual one."""
    usual = weights @ part / weights.sum(axis=1)
    sums, totals = (
        _totals(each, facet.places)[:, : len(facet.seen)] for each in (weights * part, weights)
    )
    distances = (sums / (totals + 1e-300) - usual[:, None]) / (_USUAL * part.std() or 1)
    return 1 / (1 + distances**4)


def _totals(weights: Floats, codes: Ints) -> Floats:
    return np.array([np.bincount(codes, each) for each in weights])


def _on_one_side(weights: Floats, facet: Facet) -> Floats:
    """Where the rows form two clumps, as spring and autumn do, their mean is like neither.

    Then only the larger clump counts. Returns the factor on each weight.
    """
    known = np.isfinite(facet.values)
    totals = _totals(weights[:, known], facet.bins[known])
    sizes = np.bincount(facet.bins[known])
    means = totals @ np.arange(len(sizes)) / (totals.sum(axis=1) + 1e-300)
    filled = np.flatnonzero(sizes)
    middles = filled[np.abs(filled - means[:, None]).argmin(axis=1)][:, None]
    # As shares of each bin's rows, so that one common value makes no clump.
    density = totals / np.maximum(sizes, 1)
    bins = np.arange(len(sizes))
    below, at, above = ((density * test(bins, middles)).max(axis=1) for test in (lt, eq, gt))
    split = at < _TROUGH * np.minimum(below, above)
    upper = (totals * (bins > middles)).sum(axis=1) > (totals * (bins < middles)).sum(axis=1)
    wrong_side = (facet.bins > middles) != upper[:, None]
    return np.where(split[:, None] & wrong_side, 1e-6, 1)


def _near(leader: Facet, values: Floats, width: float) -> Floats:
    """(values, rows): a weight that falls with the distance in rank."""
    if leader.nominal:
        return (leader.values == values[:, None]).astype(float)
    ranks = np.interp(values, leader.seen, leader.shares_below)
    width = max(width, _NEAR_ROWS / len(leader.values))
    distances = (leader.ranks - ranks[:, None]) / width
    known: Mask = np.isfinite(leader.values)
    return np.maximum(1 - distances**2 / 6, 0) ** 2 * known + 1e-12 * known


def _local_line(leader: Facet, values: Floats, weights: Floats, y: Floats) -> Floats:
    known = np.isfinite(y + leader.values)
    weights = weights[:, known] + 1e-15
    weights /= weights.sum(axis=1, keepdims=True)
    centre = np.nanmean(y)
    y = y[known] - centre
    found = weights @ y + centre
    if leader.nominal:
        return found
    x = leader.values[known] - values[:, None]
    mean = np.vecdot(weights, x)
    x -= mean[:, None]
    spread = np.vecdot(weights, x * x)
    return found - mean * ((weights * x) @ y) / np.where(spread > 0, spread, np.inf)


def _on_local_line(leader: Facet, values: Floats, weights: Floats, facet: Facet) -> Floats:
    """Rounded as the facet's own values are."""
    typical = _local_line(leader, values, weights, facet.values).clip(facet.seen[0], facet.seen[-1])
    if len(facet.seen) <= _FEW_VALUES:
        return facet.seen[np.abs(facet.seen - typical[:, None]).argmin(axis=1)]
    if facet.dated or not (facet.seen % 1).any():
        typical = typical.round()
    if facet.dated:
        return typical
    ranks = np.interp(typical, facet.seen, facet.shares_below)
    lows, highs = (
        np.interp(ranks + side, facet.shares_below, facet.seen) for side in (-0.005, 0.005)
    )
    # In a long tail, a small share of the rows spans much.
    slack = np.minimum(np.minimum(typical - lows, highs - typical), np.ptp(typical) / 100)
    slack = np.maximum(slack, np.ptp(typical) / 1000 + 1e-6 * np.ptp(facet.seen))
    ends = (typical - slack).clip(facet.seen[0]), (typical + slack).clip(None, facet.seen[-1])
    return np.array(list(map(roundest, typical.tolist(), *ends)))


def usual_part(leader: Facet, values: Floats, part: Floats) -> Floats:
    """What a driver adds, on average, among the rows near each of its leader's values."""
    return _local_line(leader, values, _near(leader, values, _NEAR[0]), part)
