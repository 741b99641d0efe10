"""Flexible equations: a simple one, plus curves, products and surfaces, each shrunk."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from unbend.search.candidates.links import settled
from unbend.search.candidates.pairs import Surfaces, pair, side_width
from unbend.search.candidates.penalties import by_evidence
from unbend.search.inputs.holidays import holidays
from unbend.search.inputs.numbers import Number
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.scorer import Scorer
from unbend.search.settings import Settings
from unbend.terms.design import Factor, Variable

_NEGLIGIBLE_DF = 0.02
_WIDEST_PRODUCT = 40
_WORTH_A_ROUND = 0.02  # The share of the loss that a round of surfaces must remove.
_FLOOR = 0.3  # Of the typical line's size: even a predictor with a flat line may bend.

Predictor = Number | Variable
Strengths = dict[Predictor, float]


def strengths_in(simple: Candidate) -> Strengths:
    """How far each predictor moves the equation, or would if it could turn; 1 is typical.

    The strongest come first.
    """
    scorer, parts = simple.scorer, simple.parts
    gram, residual = scorer.gram, scorer.response - simple.fitted
    squares = gram.by_part(parts, (simple.solution.slopes * gram.sd(gram.places(parts))) ** 2)
    sizes = dict(zip(parts, squares.tolist(), strict=True))
    found: Strengths = {
        part.variables[0]: size
        for part, size in sizes.items()
        if part.kind != "means"
        and len(part.variables) == 1
        and isinstance(part.variables[0], Factor)
    }
    pull = residual * gram.weights / gram.weight
    for number, bend in simple.bends.items():
        turn = np.minimum(number.bent[number.evening] ** 2, 9)
        turn = (turn - turn.mean()) / (turn.std() if number.distinct > 2 and turn.any() else np.inf)
        beyond_chance = (turn @ pull) ** 2 - 4 * (turn * pull) @ (turn * pull)
        found[number] = sizes[number.line(bend)] + np.fmax(beyond_chance, 0)
    typical = np.mean([*found.values()] or [0]) or 1
    ranked = sorted(found.items(), key=lambda item: -item[1])
    return {each: ((size / typical) ** 0.5 + _FLOOR) / (1 + _FLOOR) for each, size in ranked}


class FlexibleEquations:
    """Keeps the parts that it makes, so that the forms of the target share their columns."""

    def __init__(self, rows: int, settings: Settings) -> None:
        """`rows` counts all the training rows, not only the sample's."""
        self._settings, self._waves = (
            settings,
            min(max(round(rows ** (1 / 3)), 3), settings.most_waves),
        )
        self._curves: dict[tuple[Number, int], Part] = {}
        self._products: dict[frozenset[int], Part] = {}

    def extended(self, simple: Candidate) -> Candidate:
        """With curves and products, the strongest predictors first, while there is room."""
        settings, strengths = self._settings, strengths_in(simple)
        room = settings.most_design_cells // len(simple.fitted)
        bendable = [each for each in strengths if isinstance(each, Number) and each.distinct > 2]
        curves = [self._curve(*each) for each in enumerate(bendable[: settings.most_curves])]
        room -= sum(part.variables[0].width for part in curves)
        sides = [
            each.factor(simple.bends[each]) if isinstance(each, Number) else each
            for each in list(strengths)[: settings.most_paired]
        ]
        products = self._multiply(
            sides, min(max(room, _WIDEST_PRODUCT), settings.most_product_columns)
        )
        residual = simple.scorer.response - simple.fitted
        days = [part for number in simple.bends for part in holidays(number, residual, settings)]
        return _fitted(simple, [*simple.parts, *curves, *products, *days], strengths)

    def with_surfaces(self, flexible: Candidate, simple: Candidate) -> Iterator[Candidate]:
        """Those that the residuals most point to, for as long as that pays."""
        settings, strengths = self._settings, strengths_in(simple)
        if not settings.surface_rows[0] <= len(flexible.fitted) <= settings.surface_rows[1]:
            return
        undated = [p for p in strengths if not (isinstance(p, Number) and p.is_date)]
        surfaces = Surfaces(flexible.scorer.gram, undated[: settings.most_paired])
        for _ in range(settings.surface_rounds):
            if not (added := surfaces.promising(flexible.scorer.response - flexible.fitted)):
                return
            loss, flexible = (
                flexible.loss,
                _fitted(flexible, [*needed(flexible), *added], strengths),
            )
            yield flexible
            if flexible.loss >= (1 - _WORTH_A_ROUND) * loss:
                return

    def _curve(self, rank: int, number: Number) -> Part:
        waves = self._waves if rank < self._settings.full_curves else max(self._waves // 2, 3)
        if (number, waves) not in self._curves:
            self._curves[number, waves] = number.curve(waves)
        return self._curves[number, waves]

    def _multiply(self, sides: Sequence[Variable], room: int) -> Iterator[Part]:
        pairs = sorted(combinations(range(len(sides)), 2), key=lambda at: (at[0] + 1) * (at[1] + 1))
        for first, second in ((sides[j], sides[k]) for j, k in pairs):
            if (width := side_width(first) * side_width(second)) <= min(room, _WIDEST_PRODUCT):
                room -= width
                if (key := frozenset([id(first), id(second)])) not in self._products:
                    self._products[key] = pair("product", first, second)
                yield self._products[key]


def blended(flexible: Candidate, simple: Candidate, share: float) -> Candidate:
    """The average of the two equations' coefficients, which is still one equation."""
    gram, slopes = flexible.scorer.gram, share * flexible.solution.slopes
    slopes[np.isin(gram.places(flexible.parts), gram.places(simple.parts))] += (
        1 - share
    ) * simple.solution.slopes
    return replace(
        flexible,
        solution=replace(flexible.solution, slopes=slopes),
        fitted=share * flexible.fitted + (1 - share) * simple.fitted,
        held_out=share * flexible.held_out + (1 - share) * simple.held_out,
        blended=True,
    )


def needed(
    candidate: Candidate, kept: frozenset[str] = frozenset(), clear: bool = False
) -> list[Part]:
    """Without the parts that their penalties have removed, or all but removed.

    What a sample does not see `clear`ly would gain next to nothing, and slow a pass over all rows.
    """
    gram, solution, parts = candidate.scorer.gram, candidate.solution, candidate.parts
    shares, owners = gram.by_part(parts, solution.df), gram.owners(parts)
    if solution.kind in ("lasso", "enet"):
        return [
            p for p, df in zip(parts, shares, strict=True) if df or not kept.isdisjoint(p.columns)
        ]

    def wald(k: int) -> float:
        found = np.linalg.lstsq(solution.root[owners == k], solution.slopes[owners == k])[0]
        return float(found @ found * gram.weight / (solution.rss or 1e-300))

    return [
        part
        for k, (part, df) in enumerate(zip(parts, shares, strict=True))
        if not part.flexible or (df > _NEGLIGIBLE_DF and not (clear and wald(k) < df + 3))
    ]


def _fitted(base: Candidate, parts: Sequence[Part], strengths: Strengths) -> Candidate:
    """Predictors that matter in the simple equation are likelier to bend and interact."""
    by_columns: dict[tuple[str, ...], float] = {}
    for each, strength in strengths.items():
        by_columns.setdefault(each.columns, strength)
    emphasis = [
        math.prod(by_columns[v.columns] for v in part.variables) ** 0.5 if part.flexible else 1
        for part in parts
    ]

    def fit(scorer: Scorer) -> Candidate:
        return scorer.draft(parts, by_evidence(scorer, parts, np.array(emphasis)), base.bends)

    return settled(fit(base.scorer), fit)
