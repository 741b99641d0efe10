"""The three kinds of answer: one column for a value, several for a value, and the best setting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unbend.options import Interval
from unbend.passes.blocks import Floats, Mask
from unbend.solving.lowest import lowest
from unbend.solving.settings import Landscape, chosen

_GRID = 201
STRIDES = 20  # Outward from an answer, each longer than the last, to find its limits.
_HALVINGS = 52  # To the last digit of a place.
_ROUGH_HALVINGS = 28
_APART = 0.05  # The share of a range from which two answers count as different.
_DISTANT = 0.3  # Likewise, two best settings.
_BEYOND = 0.5  # The share of its range by which a column's limits may leave it.


class Answer(NamedTuple):
    settings: Floats  # (rows, columns)
    several: Mask  # Other settings would do too.
    crossed: Mask | None = None  # The prediction passes the goal there, though perhaps in a jump.
    other: Floats | None = None  # The next best place of a single column; NaN if there is none.


def halved(
    inside: Floats, outside: Floats, is_inside: Callable[[Floats], Mask], count: int = _HALVINGS
) -> Floats:
    """The last point from `inside` toward `outside` that passes the test, by bisection."""
    for _ in range(count):
        middle = (inside + outside) / 2
        passes = is_inside(middle).reshape(-1, *[1] * (middle.ndim - 1))
        inside, outside = np.where(passes, middle, inside), np.where(passes, outside, middle)
    return inside


def _grid(landscape: Landscape) -> Floats:
    """Even steps; and even ratios too, where the column spans powers of ten."""
    (column,) = landscape.varied
    places = np.linspace(0, 1, _GRID)
    if 0 < column.low < column.high / 10:
        places = np.union1d(places, column.places_of(np.geomspace(column.low, column.high, _GRID)))
    return places


def crossing(landscape: Landscape, goals: Floats) -> Answer:
    """Of one number. Of several answers: one like the training rows, and nearest to the start."""
    places = _grid(landscape)
    settings = np.broadcast_to(places[:, None], (len(goals), len(places), 1))
    gaps = landscape.mean(settings) - goals[:, None]
    crosses = np.sign(gaps[:, :-1]) * np.sign(gaps[:, 1:]) <= 0
    middles = (places[:-1] + places[1:]) / 2
    ranks = np.abs(middles - landscape.starts) + 2 * (landscape.excess(settings)[:, 1:] > 0)

    def root(among: Mask) -> Floats:
        step = np.where(among, ranks, np.inf).argmin(axis=1)
        side = np.sign(chosen(gaps, step))

        def is_short(at: Floats) -> Mask:
            return (landscape.mean(at[:, None, None])[:, 0] - goals) * side > 0

        return np.where(among.any(axis=1), halved(places[step], places[step + 1], is_short), np.nan)

    first = root(crosses)
    others = crosses & (np.abs(middles - first[:, None]) > _APART)
    other = root(others) if others.any() else np.full(len(goals), np.nan)
    nearest = places[np.nan_to_num(np.abs(gaps), nan=np.inf).argmin(axis=1)]
    crossed = ~np.isnan(first)
    return Answer(np.where(crossed, first, nearest)[:, None], ~np.isnan(other), crossed, other)


def limits(
    landscape: Landscape, found: Floats, goals: Floats, level: float, interval: Interval
) -> tuple[Floats, Floats]:
    """The run of values around the answer whose intervals hold the goal (Eisenhart, 1939).

    It may leave the range a little, as it must near the ends, and is infinite if it goes on. It is
    NaN if the answer's own interval misses the goal.
    """
    (column,) = landscape.varied
    span = column.high - column.low
    least = column.low - _BEYOND * span
    if column.low > 0:  # Amounts seldom cross 0, and their logs cannot.
        least = max(least, column.low / 100)

    def holds(at: Floats) -> Mask:
        each = at.shape[1] if at.ndim > 1 else 1
        block = landscape.with_values({column.name: at.ravel()}, each)
        lower, upper = landscape.bounds(block, level, interval)
        return ((lower <= goals.repeat(each)) & (goals.repeat(each) <= upper)).reshape(at.shape)

    centre = np.asarray(column.at(found))

    def toward(end: float) -> Floats:
        outward = centre[:, None] + np.outer(end - centre, np.geomspace(1e-3, 1, STRIDES))
        outside = ~holds(outward)
        edge = halved(centre, chosen(outward, outside.argmax(axis=1)), holds, _ROUGH_HALVINGS)
        return np.where(outside.any(axis=1), edge, np.copysign(np.inf, end - column.low))

    known = np.where(holds(centre), 0, np.nan)
    return toward(least) + known, toward(column.high + _BEYOND * span) + known


def nearest_reaching(landscape: Landscape, goals: Floats) -> Answer:
    """The least change from the start, in shares of the ranges, that reaches the goal."""
    starts = landscape.starts[:, None]
    continuous = landscape.continuous

    def sides(settings: Floats) -> tuple[Floats, Floats]:
        """The gaps to the goal: there, and with the numbers back at their start."""
        back = np.where(continuous, starts, settings)
        return landscape.mean(settings) - goals[:, None], landscape.mean(back) - goals[:, None]

    scale = np.abs(sides(starts)[0]) + 1e-300

    def cost(settings: Floats) -> Floats:
        gaps, before = sides(settings)
        distance = np.square(landscape.moves(settings, starts)).mean(axis=2)
        return np.where(np.sign(gaps) * np.sign(before) <= 0, distance, 2 + np.abs(gaps) / scale)

    found = lowest(landscape, cost).settings
    gaps, before = (each[:, 0] for each in sides(found[:, None]))
    crossed = np.sign(gaps) * np.sign(before) <= 0

    def is_past(at: Floats) -> Mask:
        return (landscape.mean(at[:, None])[:, 0] - goals) * np.sign(before) <= 0

    exact = halved(found, np.where(continuous, starts[:, 0], found), is_past)
    several = crossed & (len(continuous) > 1) & continuous.any()
    return Answer(np.where(crossed[:, None], exact, found), several, crossed)


def best(landscape: Landscape, sign: int, level: float) -> Answer:
    """The highest prediction, or with a sign of -1 the lowest.

    There are several answers if a distant setting lies within the best one's confidence limits.
    """
    found, scattered = lowest(landscape, lambda settings: -sign * landscape.mean(settings))
    enough = sign * landscape.mean(found[:, None])[:, 0]
    if not landscape.model.is_ordinal:  # Its bounds are levels, and its mean is a chance.
        bounds = landscape.bounds(landscape.at(found[:, None]), level, "confidence")
        enough = np.fmin(enough, sign * bounds[sign < 0])
    distant = landscape.moves(scattered, found[:, None]) > _DISTANT
    rivals = distant.any(axis=2) & (landscape.excess(scattered) == 0)
    return Answer(
        found, (rivals & (sign * landscape.mean(scattered) >= enough[:, None])).any(axis=1)
    )
