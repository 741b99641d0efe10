"""Flexible equations: a simple one, plus curves, products and surfaces, each shrunk."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from unbend.engine.parts import Part
from unbend.search.candidate import Candidate
from unbend.search.inputs.numbers import Number
from unbend.search.propose.holidays import holidays
from unbend.search.propose.pairs import Surfaces, pair, side_width
from unbend.search.settings import CurveSettings
from unbend.terms.design import Factor, Variable

Predictor = Number | Variable
Strengths = dict[Predictor, float]


def strengths_in(simple: Candidate) -> Strengths:
    """How far each predictor moves the equation, or would if it could turn; 1 is typical.

    The strongest come first.
    """
    rules = simple.settings.curves
    sizes = dict(zip(simple.parts, simple.sizes.tolist(), strict=True))
    found: Strengths = {
        part.variables[0]: size
        for part, size in sizes.items()
        if len(part.variables) == 1
        and isinstance(part.variables[0], Factor)
        and part.variables[0].width > 1  # A written one may have but one level in a fold.
    }
    gradient = simple.residual * simple.scorer.weights / simple.scorer.weights.sum()
    for number, transform in simple.transforms.items():
        scores = number.turn * gradient
        beyond_chance = scores.sum() ** 2 - 4 * scores @ scores  # Two standard errors.
        found[number] = sizes[number.line(transform)] + np.fmax(beyond_chance, 0)
    typical = np.mean([*found.values()] or [0]) or 1
    ranked = sorted(found.items(), key=lambda item: -np.float32(item[1] / typical))
    floor = rules.least_strength
    return {each: ((size / typical) ** 0.5 + floor) / (1 + floor) for each, size in ranked}


class FlexibleEquations:
    """Keeps the parts that it makes, so that the forms of the target share their columns."""

    def __init__(self, rows: int, rules: CurveSettings) -> None:
        """`rows` counts all the training rows, not only the sample's."""
        self._rules = rules
        self._waves = int(np.clip(round(rows ** (1 / 3)), *rules.waves))
        self._curves: dict[tuple[Number, int], Part] = {}
        self._products: dict[frozenset[int], Part] = {}

    def extended(self, simple: Candidate) -> Candidate:
        """With curves and products, the strongest predictors first, while there is room."""
        rules = self._rules
        strengths = strengths_in(simple)
        curved = [each for each in strengths if isinstance(each, Number) and each.distinct > 2]
        curves = [self._curve(*each) for each in enumerate(curved[: rules.most_curves])]
        room = rules.most_design_cells // len(simple.fitted)
        room -= sum(part.variables[0].width for part in curves)
        sides = [
            each.factor(simple.transforms[each]) if isinstance(each, Number) else each
            for each in list(strengths)[: rules.most_paired]
        ]
        products = self._multiply(sides, int(np.clip(room, *rules.product_columns)))
        days = [part for n in simple.transforms for part in holidays(n, simple.residual)]
        return _fitted(simple, [*simple.parts, *curves, *products, *days], strengths)

    def with_surfaces(self, flexible: Candidate, simple: Candidate) -> Iterator[Candidate]:
        """Those that the residuals most point to, for as long as that pays."""
        rules = self._rules
        if not rules.surface_rows[0] <= len(flexible.fitted) <= rules.surface_rows[1]:
            return
        strengths = strengths_in(simple)
        undated = [p for p in strengths if not (isinstance(p, Number) and p.is_date)]
        surfaces = Surfaces(flexible.scorer, undated[: rules.most_paired])
        for _ in range(rules.surface_rounds):
            if not (added := surfaces.promising(flexible.residual)):
                return
            before = flexible.loss
            flexible = _fitted(flexible, [*needed(flexible), *added], strengths)
            yield flexible
            if flexible.loss >= (1 - rules.surface_gain) * before:
                return

    def _curve(self, rank: int, number: Number) -> Part:
        waves = self._waves
        if rank >= self._rules.full_curves:
            waves = max(waves // 2, self._rules.waves[0])
        if (number, waves) not in self._curves:
            self._curves[number, waves] = number.curve(waves)
        return self._curves[number, waves]

    def _multiply(self, sides: Sequence[Variable], room: int) -> Iterator[Part]:
        pairs = sorted(combinations(range(len(sides)), 2), key=lambda at: (at[0] + 1) * (at[1] + 1))
        widths = list(map(side_width, sides))
        for j, k in pairs:
            if (width := widths[j] * widths[k]) <= min(room, self._rules.product_columns[0]):
                room -= width
                if (key := frozenset([id(sides[j]), id(sides[k])])) not in self._products:
                    self._products[key] = pair("product", sides[j], sides[k], self._rules)
                yield self._products[key]


def needed(candidate: Candidate, sampled: bool = False) -> list[Part]:
    """Without the parts that their penalties have removed, or all but removed.

    What a sample does not see clearly would gain next to nothing, and slow a pass over all rows.
    """
    rules = candidate.settings.penalties
    solution = candidate.solution
    parts = zip(candidate.parts, candidate.matrix.by_part(solution.df).tolist(), strict=True)
    if solution.kind in ("lasso", "enet"):
        kept = candidate.sample.problem.kept
        return [part for part, df in parts if df or not kept.isdisjoint(part.columns)]
    noise = solution.rss / candidate.scorer.rows

    def is_clear(place: int, df: float) -> bool:
        explained = solution.explained_by(candidate.matrix.owners == place)
        return explained >= noise * (df + rules.clear_wald)

    return [
        part
        for place, (part, df) in enumerate(parts)
        if not part.flexible or (df > rules.negligible_df and (not sampled or is_clear(place, df)))
    ]


def _fitted(base: Candidate, parts: Sequence[Part], strengths: Strengths) -> Candidate:
    """Predictors that matter in the simple equation are likelier to curve and interact."""
    by_columns = {each.columns: strength for each, strength in reversed(strengths.items())}
    emphasis = [
        math.prod(by_columns.get(v.columns, 1) for v in part.variables) ** 0.5
        if part.flexible
        else 1
        for part in parts
    ]
    return base.scorer.ridge(parts, base.transforms, emphasis)
