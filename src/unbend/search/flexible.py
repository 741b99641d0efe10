"""The flexible equation: the simple one, plus curves, products and surfaces, each shrunk."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from unbend.search.numbers import Number
from unbend.search.pairs import Surfaces, pair, side_width
from unbend.search.parts import Part
from unbend.search.shrinkage import by_evidence
from unbend.search.trials import Judge, Trial
from unbend.terms.design import Variable

MOST_CURVES = 30
MOST_PAIRED = 20  # The strongest predictors, among which pairs are formed.
MOST_PRODUCT_COLUMNS = 200
SURFACE_ROWS = 60
SURFACE_ROUNDS = 4
LEAST_SCORE = 1.0  # In standard errors, for a surface to be tried.
LEAST_SAMPLED_SCORE = 3.0
_WIDEST_PRODUCT = 40
_WORTH_A_ROUND = 0.02  # The share of the squared error that a round of surfaces must remove.
_NEGLIGIBLE_DF = 0.02
_FLOOR = 0.3  # Of the typical line's size: even a predictor with a flat line may bend.

Strengths = dict[tuple[str, ...], float]


class Flexer:
    """Keeps the parts that it makes, so that the bench shares their columns between targets."""

    def __init__(self, judge: Judge, numbers: Sequence[Number], factors: Sequence[Part], rows: int):
        self._judge, self._rows = judge, rows
        self._predictors: list[Number | Variable] = [*numbers, *(p.variables[0] for p in factors)]
        self._curves: dict[Number, Part] = {}
        self._products: dict[frozenset[int], Part] = {}

    def extend(self, simple: Trial) -> Trial:
        """With curves and products."""
        strengths = self._strengths(simple)
        ranked = self._ranked(strengths)
        bendable = [each for each in ranked if isinstance(each, Number) and each.distinct > 2]
        curves = [self._curve(number) for number in bendable[:MOST_CURVES]]
        sides = [
            each.factor(simple.bends[each]) if isinstance(each, Number) else each
            for each in ranked[:MOST_PAIRED]
        ]
        return self._try(simple, [*simple.parts, *curves, *self._multiply(sides)], strengths)

    def complete(self, trial: Trial, simple: Trial) -> Trial:
        strengths = self._strengths(simple)
        if len(trial.residual) == self._rows:
            return self._add_surfaces(trial, strengths, LEAST_SCORE)
        # What thousands of rows cannot see would gain next to nothing, and slow the full pass.
        trial = self._try(trial, self._evident(trial), strengths)
        return self._add_surfaces(trial, strengths, LEAST_SAMPLED_SCORE)

    def _evident(self, trial: Trial) -> list[Part]:
        """Without the curves and pairs whose Wald statistic is about what chance would give."""
        fit, owners, kept = trial.fit, self._judge.bench.owners(trial.parts), []
        noise = np.average(trial.residual**2, weights=self._judge.bench.weights)
        for k, part in enumerate(trial.parts):
            root, slopes = fit.root[owners == k], fit.slopes[owners == k]
            wald = np.sum(np.linalg.lstsq(root, slopes)[0] ** 2)
            if not part.flexible or wald > noise * (fit.df[owners == k].sum() + 3):
                kept.append(part)
        return kept

    def _add_surfaces(self, trial: Trial, strengths: Strengths, least_score: float) -> Trial:
        """Those that the residuals most point to, for as long as that pays."""
        if len(trial.residual) < SURFACE_ROWS:
            return trial
        bench = self._judge.bench
        undated = [p for p in self._ranked(strengths) if not (isinstance(p, Number) and p.is_date)]
        surfaces = Surfaces(bench, undated[:MOST_PAIRED])
        for _ in range(SURFACE_ROUNDS):
            if not (added := surfaces.promising(trial.residual, least_score)):
                break
            shares = zip(trial.parts, bench.by_part(trial.parts, trial.fit.df), strict=True)
            needed = [part for part, df in shares if df > _NEGLIGIBLE_DF or not part.flexible]
            richer, loss = self._try(trial, [*needed, *added], strengths), trial.loss
            trial = richer if richer.loss < loss else trial
            if richer.loss >= (1 - _WORTH_A_ROUND) * loss:
                break
        return trial

    def _try(self, base: Trial, parts: Sequence[Part], strengths: Strengths) -> Trial:
        """Predictors that matter in the simple equation are likelier to bend and interact."""
        emphasis = [
            math.prod(strengths[v.columns] for v in part.variables) ** 0.5 if part.flexible else 1
            for part in parts
        ]
        fitter = by_evidence(self._judge.bench, parts, np.array(emphasis))
        return self._judge.trial(base.goal, parts, fitter, base.bends)

    def _strengths(self, simple: Trial) -> Strengths:
        """How far each predictor moves the simple equation; 1 is typical."""
        bench, parts = self._judge.bench, simple.parts
        squares = bench.by_part(parts, (simple.fit.slopes * bench.sd(bench.places(parts))) ** 2)
        sizes = (np.sqrt(squares / (squares.mean() or 1)) + _FLOOR) / (1 + _FLOOR)
        strengths: Strengths = {}
        for part, size in zip(parts, sizes.tolist(), strict=True):
            strengths[part.columns] = max(size, strengths.get(part.columns, 0))
        return strengths

    def _ranked(self, strengths: Strengths) -> list[Number | Variable]:
        return sorted(self._predictors, key=lambda each: -strengths[each.columns])

    @cached_property
    def _waves(self) -> int:
        return min(max(round(self._rows ** (1 / 3)), 3), 14)

    def _curve(self, number: Number) -> Part:
        if number not in self._curves:
            self._curves[number] = number.curve(self._waves)
        return self._curves[number]

    def _multiply(self, sides: Sequence[Variable]) -> Iterator[Part]:
        """The strongest pairs first, while there is room."""
        room = MOST_PRODUCT_COLUMNS
        pairs = sorted(combinations(range(len(sides)), 2), key=lambda at: (at[0] + 1) * (at[1] + 1))
        for first, second in ((sides[j], sides[k]) for j, k in pairs):
            if (width := side_width(first) * side_width(second)) <= min(room, _WIDEST_PRODUCT):
                room -= width
                if (key := frozenset([id(first), id(second)])) not in self._products:
                    self._products[key] = pair("product", first, second)
                yield self._products[key]
