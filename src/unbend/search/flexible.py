"""The flexible equation: the simple one, plus curves, products and surfaces, each shrunk."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from unbend.passes.blocks import Floats
from unbend.search.numbers import Number
from unbend.search.parts import Part
from unbend.search.shrinkage import by_evidence
from unbend.search.trials import Judge, Trial
from unbend.terms.design import Factor, Variable

MOST_CURVES = 30
MOST_PAIRED = 20  # The strongest predictors, among which pairs are formed.
MOST_PRODUCT_COLUMNS = 200
WAVES = 1.0
SURFACE_ROWS = 150
SURFACE_DECAY = 1.5
SURFACE_ROUNDS = 3
SURFACE_SCORE = 2.0
SURFACE_WAVES = 0.5
SURFACES = 8
EVEN_PRODUCTS = False
_WIDEST_PAIR = 40
_NEGLIGIBLE = 0.02  # In degrees of freedom.


class Flexer:
    """Keeps the parts that it makes, so that the bench shares their columns between targets."""

    def __init__(self, judge: Judge, numbers: Sequence[Number], factors: Sequence[Part], rows: int):
        self._judge, self._numbers, self._rows = judge, numbers, rows
        self._factors = [part.variables[0] for part in factors]
        self._curves: dict[Number, Part] = {}
        self._products: dict[tuple[int, int], Part] = {}

    def extend(self, simple: Trial) -> Trial:
        ranked = self._ranked(simple)
        bendable = [each for each in ranked if isinstance(each, Number) and each.distinct > 2]
        curves = [self._curve(number) for number in bendable[:MOST_CURVES]]
        sides = [
            each.factor(each.bends[each.evening] if EVEN_PRODUCTS else simple.bends[each])
            if isinstance(each, Number)
            else each
            for each in ranked[:MOST_PAIRED]
        ]
        products, room = [], MOST_PRODUCT_COLUMNS
        for j, k in sorted(combinations(range(len(sides)), 2), key=lambda p: (p[0] + 1) * (p[1] + 1)):
            if (width := _width(sides[j]) * _width(sides[k])) <= min(room, _WIDEST_PAIR):
                products.append(self._product(sides[j], sides[k]))
                room -= width
        return self._try(simple, [*simple.parts, *curves, *products])

    def add_surfaces(self, trial: Trial) -> Trial:
        """Add the surfaces that the residuals most point to, for as long as that pays."""
        if len(trial.residual) < SURFACE_ROWS or len(self._sides) < 2:
            return trial
        scores, taken = self._scores(trial), set()
        for _ in range(SURFACE_ROUNDS):
            wanted = sorted((p for p in scores if scores[p] > SURFACE_SCORE and p not in taken), key=lambda p: -scores[p])
            if not wanted:
                break
            taken |= set(wanted[:SURFACES])
            surfaces = [self._surface(*pair) for pair in wanted[:SURFACES]]
            richer = self._try(trial, [*self.needed(trial), *surfaces])
            gain = 1 - richer.loss / trial.loss
            trial = richer if gain > 0 else trial
            if gain < 0.02:
                break
            scores = self._scores(trial)
        return trial

    def needed(self, trial: Trial) -> list[Part]:
        """Without the parts that their penalty has all but removed."""
        ends = np.cumsum([len(span) for span in self._judge.bench.spans(trial.parts)])
        shares = (df.sum() for df in np.split(trial.fit.df, ends[:-1]))
        least = _NEGLIGIBLE * len(trial.residual) / self._rows
        kept = zip(trial.parts, shares, strict=True)
        return [part for part, df in kept if df > least or not part.flexible]

    def _try(self, base: Trial, parts: Sequence[Part]) -> Trial:
        fitter = by_evidence(self._judge.bench, parts, flexible=True)
        return self._judge.trial(base.goal, parts, fitter, base.bends)

    def _ranked(self, simple: Trial) -> list[Number | Variable]:
        """By the size of each predictor's part in the simple equation."""
        bench, strength, start = self._judge.bench, {}, 0
        sizes = simple.fit.slopes * bench.sd(bench.places(simple.parts))
        for part, span in zip(simple.parts, bench.spans(simple.parts), strict=True):
            strength[id(part.variables[0])] = np.linalg.norm(sizes[start : start + len(span)])
            start += len(span)
        lines = {id(n.line(bend).variables[0]): n for n, bend in simple.bends.items()}
        members = lines | {id(factor): factor for factor in self._factors}
        return [members[key] for key in sorted(members, key=lambda key: -strength.get(key, 0))]

    def _curve(self, number: Number) -> Part:
        if number not in self._curves:
            waves = min(max(round(WAVES * self._rows ** (1 / 3)), 3), 16)
            self._curves[number] = number.curve(waves)
        return self._curves[number]

    def _product(self, first: Variable, second: Variable) -> Part:
        key = min(id(first), id(second)), max(id(first), id(second))
        if key not in self._products:
            self._products[key] = _pair("product", first, second)
        return self._products[key]

    @cached_property
    def _sides(self) -> list[tuple[Variable, Floats]]:
        """Each predictor's side of a surface, with its centred columns on the sample."""
        bench = self._judge.bench
        waves = min(max(round(SURFACE_WAVES * len(bench.sample) ** (1 / 3)), 2), 6)
        sides = [number.side(waves) for number in self._numbers if number.distinct > 1]
        found = []
        for side in [*sides, *(f for f in self._factors if _width(f) <= 10)][:MOST_PAIRED]:
            columns = np.array(list(side.evaluate(bench.sample)))[-_width(side) :]
            columns -= columns.mean(axis=1, keepdims=True)
            found.append((side, columns))
        return found

    def _scores(self, trial: Trial) -> dict[tuple[int, int], float]:
        """For each pair, a score test of its surface: about standard normal if there is none."""
        columns = np.vstack([values for _, values in self._sides])
        weighed = trial.residual * self._judge.bench.weights
        pull = ((columns * weighed) @ columns.T) ** 2
        squares = columns**2 * np.abs(weighed)
        chance = squares @ squares.T
        spread = np.concatenate([_waves(side) for side, _ in self._sides])
        prior = (spread[:, None] ** 2 + spread**2) ** -SURFACE_DECAY
        starts = np.cumsum([0] + [len(values) for _, values in self._sides[:-1]])
        excess, variance = (
            np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)
            for cells in (prior * (pull - chance), 2 * (prior * chance) ** 2)
        )
        scores = excess / np.sqrt(variance + 1e-300)
        curved = [side.width > 1 and not isinstance(side, Factor) for side, _ in self._sides]
        pairs = combinations(range(len(curved)), 2)
        return {(j, k): scores[j, k] for j, k in pairs if curved[j] or curved[k]}

    def _surface(self, j: int, k: int) -> Part:
        first, second = self._sides[j][0], self._sides[k][0]
        roughness = (_waves(first) ** 2 + _waves(second)[:, None] ** 2).ravel() / 2
        return _pair("surface", first, second, roughness ** (-SURFACE_DECAY / 2))


def _pair(kind: str, first: Variable, second: Variable, spread: Floats | float = 1.0) -> Part:
    sides = first, second
    full = tuple(i for i, side in enumerate(sides) if _width(side) > 1 and isinstance(side, Factor))
    spreads = np.full(_width(first) * _width(second), spread)
    spreads *= math.prod(FACTOR_SPREAD if isinstance(side, Factor) else 1 for side in sides)
    return Part(kind, sides, full, spreads)  # type: ignore[arg-type]


FACTOR_SPREAD = 1.5


def _width(side: Variable) -> int:
    return 1 if isinstance(side, Factor) and side.width == 2 else side.width


def _waves(side: Variable) -> Floats:
    return np.ones(_width(side)) if isinstance(side, Factor) else np.arange(1.0, side.width + 1)
