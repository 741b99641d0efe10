"""Pairs of predictors: plain products, and the smooth surfaces that residuals call for."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from unbend.passes.blocks import Floats
from unbend.search.inputs.numbers import Number
from unbend.search.parts import Part, PartKind
from unbend.search.score.gram import GramCache
from unbend.terms.design import Factor, Variable

_DECAY = 1.25  # The power of its frequency by which a wave's prior sd falls.
_AT_A_TIME = 8
_BAR = 0.5  # In standard errors, for each e-fold of the pairs that one was picked from.
_MOST_LEVELS = 10
_FACTOR_SPREAD = 1.5  # An indicator varies less than a z-score does.


def side_width(side: Variable) -> int:
    return 1 if isinstance(side, Factor) and side.width == 2 else side.width


def pair(kind: PartKind, first: Variable, second: Variable, spread: Floats | float = 1.0) -> Part:
    sides = first, second
    factors = [i for i, side in enumerate(sides) if isinstance(side, Factor)]
    spreads = np.full(side_width(first) * side_width(second), spread)
    full = tuple(i for i in factors if side_width(sides[i]) > 1)
    return Part(kind, sides, full, spreads * _FACTOR_SPREAD ** len(factors))


class Surfaces:
    def __init__(self, gram: GramCache, predictors: Sequence[Number | Variable]) -> None:
        waves = min(max(round(0.7 * len(gram.sample) ** (1 / 3)), 2), 6)
        sides = (each.side(waves) if isinstance(each, Number) else each for each in predictors)
        self._sides = [side for side in sides if side.width <= _MOST_LEVELS]
        self._weights = gram.weights
        wavy = [side.width > 1 and not isinstance(side, Factor) for side in self._sides]
        self._untried = [(j, k) for j, k in combinations(range(len(wavy)), 2) if wavy[j] or wavy[k]]
        self._pairs = len(self._untried)
        evaluated = (list(side.evaluate(gram.sample))[-side_width(side) :] for side in self._sides)
        self._columns = np.array([x - x.mean() for columns in evaluated for x in columns])

    def promising(self, residual: Floats) -> list[Part]:
        """The best few not offered before. The more pairs each stands for, the higher its bar."""
        scores, found = self._scores(residual) if self._untried else np.zeros(0), list[Part]()
        self._untried.sort(key=lambda at: -scores[at])
        while self._untried and len(found) < _AT_A_TIME:
            rivals = math.log(self._pairs / (self._pairs - len(self._untried) + 1))
            if scores[self._untried[0]] < 1 + _BAR * rivals:
                break
            first, second = (self._sides[k] for k in self._untried.pop(0))
            spread = np.sqrt(_variances(_frequencies(second), _frequencies(first))).ravel()
            found.append(replace(pair("surface", first, second, spread), optimism=2 * rivals))
        return found

    def _scores(self, residual: Floats) -> Floats:
        """For each pair a score test of its surface, about standard normal where there is none."""
        weighed = residual * self._weights / (residual.std() or 1)
        pull = ((self._columns * weighed) @ self._columns.T) ** 2
        squares = self._columns**2 * np.abs(weighed)
        chance = squares @ squares.T
        frequencies = np.concatenate([_frequencies(side) for side in self._sides])
        prior = _variances(frequencies, frequencies)
        starts = np.cumsum([0, *map(side_width, self._sides[:-1])])
        excess, variance = (
            np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)
            for cells in (prior * (pull - chance), 2 * (prior * chance) ** 2)
        )
        return excess / np.sqrt(variance + 1e-300)


def _frequencies(side: Variable) -> Floats:
    return np.ones(side_width(side)) if isinstance(side, Factor) else np.arange(1.0, side.width + 1)


def _variances(down: Floats, across: Floats) -> Floats:
    return ((down[:, None] ** 2 + across**2) / 2) ** -_DECAY
