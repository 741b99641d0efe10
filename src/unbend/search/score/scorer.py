"""Fits parts to one form of the target. Through a link, the working weights are frozen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbend.errors import NotConverged
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.moments import Moments
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.holdout import Holdout
from unbend.search.score.levels import Shrinker
from unbend.search.settings import Settings
from unbend.solvers.least_squares import Solution
from unbend.terms.expressions import Expression

Solver = Callable[[Moments], Solution]
_PINNED = 1e5  # The leverage of a row that alone settles a coefficient.
_AMPLE = 40  # Rows for each degree of freedom.
_SETTLED = 0.004  # The share of the deviance that another round of reweighting must promise.
_MOST_ROUNDS = 100
_LONGEST_STEP = 2.5  # Of the linear predictor, in one round.


@dataclass(frozen=True, eq=False)
class SearchRows:
    """What every candidate shares."""

    sample: Block
    weights: Floats  # They add up to the number of independent rows.
    offset: Floats
    holdout: Holdout
    unit: float  # The target's sd.
    settings: Settings


@dataclass(frozen=True, eq=False)
class Scorer:
    rows: SearchRows
    form: Form
    gram: GramCache
    response: Floats  # The working response, through a link.
    unit_weight: float = 1.0  # The working weight that `gram` counts as 1.
    eta: Floats | None = None  # At which the weights are frozen.

    @classmethod
    def at(cls, rows: SearchRows, form: Form, eta: Floats, shrinker: Shrinker | None) -> "Scorer":
        """For a link, frozen at the linear predictor `eta`."""
        response, working = form.family.working(form.y, eta)
        unit = float(rows.weights @ working / rows.weights.sum())
        weights = rows.weights * np.maximum(working / unit, 1e-10)
        gram = GramCache(rows.sample, weights, shrinker and shrinker.reweighted(weights))
        return cls(rows, form, gram, response, unit, eta)

    @property
    def noise(self) -> float | None:
        """The variance at weight 1, where the family fixes it."""
        return 1 / self.unit_weight if self.form.binary else None

    @cached_property
    def centred(self) -> tuple[Floats, float]:
        columns, means = self.gram.centre((self.response - self.rows.offset)[None])
        return columns[0], float(means[0])

    def weighing(self, given: Expression | None) -> Expression | None:
        """The weights of a fit to all the rows, from those that the user gave."""
        return given

    def moments(self, parts: Sequence[Part]) -> Moments:
        return self.gram.moments(self.gram.places(parts), *self.centred)

    def candidate(
        self, parts: Sequence[Part], solver: Solver, bends: dict[Number, Bend]
    ) -> Candidate:
        gram, holdout, count = self.gram, self.rows.holdout, len(self.response)
        places, solution = gram.places(parts), solver(self.moments(parts))
        left = self.centred[0] - gram.combine(places, solution.slopes)
        kept, root, rest = solution.kept, solution.root, 0.0
        if solution.kind == "ridge" and not holdout.splits and count > _AMPLE * solution.df.sum():
            # Curves and pairs are bounded, so with ample rows their leverage is near its average.
            lines = len(gram.places([part for part in parts if not part.flexible]))
            kept, root, rest = leading(solution, lines)
        errors, leverage = holdout.residuals(gram, places[kept], root, left, rest)
        held_out, fitted = self.response - errors, self.response - left[:count] / gram.root_weights
        pinned = ~np.isnan(errors) & (leverage * gram.weights > _PINNED)
        held_out[pinned] = self.centred[1] + self.rows.offset[pinned]
        return Candidate(self, tuple(parts), solver, solution, fitted, held_out, leverage, bends)


def leading(solution: Solution, count: int) -> tuple[Ints, Floats, float]:
    """The first columns in use, their root, and the degrees of freedom of the others."""
    if count >= len(solution.kept):
        return solution.kept, solution.root, 0.0
    root = np.ascontiguousarray(solution.root[:count, :count])
    kept, df = solution.kept[:count], float(count)
    if solution.penalties is not None:
        df -= solution.penalties[kept] @ np.einsum("ij,ij->i", root, root)
    return kept, root, float(solution.df.sum() - df)


def reweighted(candidate: Candidate, refit: Callable[[Scorer], Candidate]) -> Candidate:
    """Reweighted least squares, until the deviance is what the frozen weights expected."""
    form, rows = candidate.form, candidate.scorer.rows
    if not form.linked:
        return candidate
    for _ in range(_MOST_ROUNDS):
        scorer, eta = candidate.scorer, candidate.fitted
        assert scorer.eta is not None
        response, working = form.family.working(form.y, eta)
        frozen = scorer.gram.weights * scorer.unit_weight * (scorer.response - eta)
        # The gradient that the frozen weights missed, and what following it would gain.
        missed = rows.weights * working * (response - eta) - frozen
        curvature = np.maximum(rows.weights * working, scorer.gram.weights * scorer.unit_weight)
        deviance = rows.weights @ form.family.loss(form.y, form.family.mean(eta))
        floor = scorer.unit_weight * rows.weights.sum() * 1e-6 + form.binary * len(eta) / 10
        if missed @ (missed / curvature) <= _SETTLED * (deviance + floor):
            return candidate
        eta = np.clip(eta, scorer.eta - _LONGEST_STEP, scorer.eta + _LONGEST_STEP)
        candidate = refit(Scorer.at(rows, form, eta, scorer.gram.shrinker))
    raise NotConverged(f"The fit through the {form.family.link.name} link did not converge.")


def masked(candidate: Candidate, like: Candidate) -> Candidate:
    """Tested on the same rows as another."""
    return replace(candidate, held_out=np.where(like.tested, candidate.held_out, np.nan))
