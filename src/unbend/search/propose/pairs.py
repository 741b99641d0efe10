"""Pairs of predictors: plain products, and the smooth surfaces that residuals call for."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from unbend.engine.parts import Part, Role
from unbend.passes.blocks import Floats
from unbend.search.inputs.numbers import Number
from unbend.search.scorer import Scorer
from unbend.search.settings import CurveSettings
from unbend.terms.design import Factor, Variable


def side_width(side: Variable) -> int:
    return 1 if isinstance(side, Factor) and side.width == 2 else side.width


def pair(
    role: Role,
    first: Variable,
    second: Variable,
    rules: CurveSettings,
    spread: Floats | float = 1.0,
) -> Part:
    sides = first, second
    factors = [i for i, side in enumerate(sides) if isinstance(side, Factor)]
    spreads = np.full(side_width(first) * side_width(second), spread)
    full = tuple(i for i in factors if side_width(sides[i]) > 1)
    return Part(role, sides, full, spreads * rules.factor_spread ** len(factors))


class Surfaces:
    def __init__(self, scorer: Scorer, predictors: Sequence[Number | Variable]) -> None:
        self._rules = scorer.settings.curves
        sample = scorer.sample.block
        factor, most = self._rules.surface_waves
        waves = min(max(round(factor * len(sample) ** (1 / 3)), 2), most)
        sides = (each.side(waves) if isinstance(each, Number) else each for each in predictors)
        self._sides = [side for side in sides if side.width <= self._rules.surface_levels]
        self._weights = scorer.weights / scorer.unit_weight
        wavy = [side.width > 1 and not isinstance(side, Factor) for side in self._sides]
        self._untried = [(j, k) for j, k in combinations(range(len(wavy)), 2) if wavy[j] or wavy[k]]
        self._pairs = len(self._untried)
        evaluated = (list(side.evaluate(sample))[-side_width(side) :] for side in self._sides)
        self._columns = np.array([x - x.mean() for columns in evaluated for x in columns])

    def promising(self, residual: Floats) -> list[Part]:
        """The best few not offered before. The more pairs each stands for, the higher its bar."""
        scores = self._scores(residual) if self._untried else np.zeros(0)
        found = list[Part]()
        self._untried.sort(key=lambda at: -scores[at])
        while self._untried and len(found) < self._rules.surfaces_a_round:
            rivals = math.log(self._pairs / (self._pairs - len(self._untried) + 1))
            if scores[self._untried[0]] < 1 + self._rules.surface_bar * rivals:
                break
            first, second = (self._sides[k] for k in self._untried.pop(0))
            spread = np.sqrt(self._variances(_frequencies(second), _frequencies(first))).ravel()
            found.append(
                replace(pair("surface", first, second, self._rules, spread), optimism=2 * rivals)
            )
        return found

    def _scores(self, residual: Floats) -> Floats:
        """For each pair a score test of its surface, about standard normal where there is none."""
        weighted = residual * self._weights / (residual.std() or 1)
        found = ((self._columns * weighted) @ self._columns.T) ** 2
        squares = self._columns**2 * np.abs(weighted)
        chance = squares @ squares.T
        frequencies = np.concatenate([_frequencies(side) for side in self._sides])
        prior = self._variances(frequencies, frequencies)
        starts = np.cumsum([0, *map(side_width, self._sides[:-1])])
        excess, variance = (
            np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)
            for cells in (prior * (found - chance), 2 * (prior * chance) ** 2)
        )
        return excess / np.sqrt(variance + 1e-300)

    def _variances(self, down: Floats, across: Floats) -> Floats:
        return ((down[:, None] ** 2 + across**2) / 2) ** -self._rules.surface_decay


def _frequencies(side: Variable) -> Floats:
    return np.ones(side_width(side)) if isinstance(side, Factor) else np.arange(1.0, side.width + 1)
