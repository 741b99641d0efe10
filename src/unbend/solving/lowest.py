"""The setting of least cost, for many rows at once.

A model may have steps and several peaks, so no derivative is used. Candidates are scattered over
all the settings, and the best is then moved by steps that shrink until they are negligible.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats, Ints
from unbend.solving.settings import Landscape, chosen

Cost = Callable[[Floats], Floats]  # From settings to (rows, candidates). Lower is better.
SCATTERED = 512
_TRIED = 24  # Steps in random directions in each round, besides those along each column.
_FIRST_STEP, _LAST_STEP = 0.25, 1e-6  # As shares of a column's range.
_LEAST_GAIN = 1e-9  # Of the costs' range: a round that gains less counts as gaining nothing.
_MOST_CHOICES = 2000  # Of a column, that are each tried.
_MOST_ROUNDS = 2000


class Lowest(NamedTuple):
    settings: Floats  # (rows, columns)
    scattered: Floats  # The first candidates.


def lowest(landscape: Landscape, cost: Cost) -> Lowest:
    """Among the settings that are like the training rows; or else the least unlike."""
    random = np.random.default_rng(0)
    tilt = _tilt(landscape)
    scattered = _scattered(landscape, tilt, random)
    costs, excess = _judged(landscape, cost, scattered)
    least_gain = _LEAST_GAIN * np.ptp(np.nan_to_num(costs, posinf=0), axis=1)
    best = _best(costs, excess)
    found, least, unlike = (chosen(each, best) for each in (scattered, costs, excess))
    steps = np.full(len(found), _FIRST_STEP)
    for _ in range(_MOST_ROUNDS):
        if (steps < _LAST_STEP).all():
            return Lowest(found, scattered)
        tried = _neighbours(landscape, found, steps, tilt, random)
        costs, excess = _judged(landscape, cost, tried)
        best = _best(costs, excess)
        new, own, far = (chosen(each, best) for each in (tried, costs, excess))
        gains = np.where(unlike > 0, far < 0.999 * unlike, (far == 0) & (own < least - least_gain))
        gains &= steps >= _LAST_STEP  # A row's answer must not depend on the rows beside it.
        found = np.where(gains[:, None], new, found)
        least = np.where(gains, own, least)
        unlike = np.where(gains, far, unlike)
        steps = np.where(gains, np.minimum(steps * 1.3, _FIRST_STEP), steps / 2)
    raise NotConverged("The best setting did not settle. Vary fewer columns.")


def _judged(landscape: Landscape, cost: Cost, settings: Floats) -> tuple[Floats, Floats]:
    costs = np.nan_to_num(cost(settings), nan=np.inf, posinf=np.inf)
    excess = landscape.excess(settings)
    return costs, np.where(np.isinf(costs), np.inf, excess)


def _best(costs: Floats, excess: Floats) -> Ints:
    return np.where(excess == excess.min(axis=1, keepdims=True), costs, np.inf).argmin(axis=1)


def _tilt(landscape: Landscape) -> Floats:
    """(columns, columns): times a normal draw, a move such as the training rows make."""
    likeness = landscape.likeness
    tied = [[each.name for each in landscape.varied].index(name) for name in likeness.columns]
    spans = np.array([(each.high - each.low) or 1 for each in landscape.varied])
    tilt = np.eye(len(spans)) / 4
    tilt[np.ix_(tied, tied)] = likeness.root * (likeness.sds / spans[tied])[:, None]
    return tilt


def _scattered(landscape: Landscape, tilt: Floats, random: np.random.Generator) -> Floats:
    """The start; half over the whole box, with its faces; and half where the training rows lie."""
    starts = landscape.starts
    shape = SCATTERED // 2, len(tilt)
    box = np.broadcast_to(random.uniform(-0.1, 1.1, shape), (len(starts), *shape))
    centres = starts.copy()
    likeness = landscape.likeness
    expected = dict(
        zip(likeness.columns, (likeness.centres * likeness.sds + likeness.means).T, strict=True)
    )
    for k, each in enumerate(landscape.varied):
        centres[:, k] = each.places_of(expected[each.name]) if each.name in expected else 0.5
    near = centres[:, None] + 1.5 * random.standard_normal(shape) @ tilt.T
    return np.concatenate([starts[:, None], centres[:, None], box, near], axis=1).clip(0, 1)


def _neighbours(
    landscape: Landscape, found: Floats, steps: Floats, tilt: Floats, random: np.random.Generator
) -> Floats:
    width = len(tilt)
    drawn = random.standard_normal((_TRIED, width))
    moves = np.vstack([np.eye(width), drawn[::2] / width**0.5, 4 * drawn[1::2] @ tilt.T])
    moves = np.vstack([moves, -moves]) * landscape.continuous
    tried = [found[:, None] + steps[:, None, None] * moves]
    for k, each in enumerate(landscape.varied):
        if count := min(len(each.choices), _MOST_CHOICES):
            swapped = np.repeat(found[:, None], count, axis=1)
            swapped[..., k] = (random.permutation(len(each.choices))[:count] + 0.5) / len(
                each.choices
            )
            tried.append(swapped)
    return np.concatenate(tried, axis=1).clip(0, 1)
