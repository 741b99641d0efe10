"""Fits parts to one form of the target. Through a link, the working weights are frozen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.moments import Moments
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem, weights_of
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.holdout import Holdout, plan_holdout
from unbend.search.score.levels import Shrinker
from unbend.search.settings import Settings
from unbend.solvers.least_squares import Solution
from unbend.terms.expressions import Expression

Solver = Callable[[Moments], Solution]
_PINNED = 1e5  # The leverage of a row that alone settles a coefficient.
_AMPLE = 40  # Rows for each degree of freedom.


@dataclass(frozen=True, eq=False)
class SearchRows:
    """What every candidate shares."""

    sample: Block
    weights: Floats  # They add up to the number of independent rows.
    offset: Floats
    holdout: Holdout
    unit: float  # The target's sd.
    settings: Settings

    @classmethod
    def of(cls, problem: Problem, inputs: Inputs) -> "SearchRows":
        sample, offset = inputs.training.sample, inputs.predictors.offset
        ones, given = np.ones(len(sample)), weights_of(sample, problem.options.weights)
        weights = (ones if given is None else given) / inputs.training.unit_weight(problem)
        holdout, unit = plan_holdout(problem, sample), float(inputs.forms[0].y.std()) or 1.0
        offsets = ones * (offset.evaluate(sample) if offset else 0)
        return cls(sample, weights, offsets, holdout, unit, problem.settings)


@dataclass(frozen=True, eq=False)
class Scorer:
    rows: SearchRows
    form: Form
    gram: GramCache
    response: Floats  # The working response, through a link.
    unit_weight: float = 1.0  # The working weight that `gram` counts as 1.
    eta: Floats | float = 0.0  # At which `response` was worked out.

    @classmethod
    def at(cls, rows: SearchRows, form: Form, eta: Floats, shrinker: Shrinker | None) -> "Scorer":
        """For a link, frozen at the linear predictor `eta`."""
        response, working = form.family.working(form.y, eta)
        unit = float(rows.weights @ working / rows.weights.sum())
        if not form.binary:
            # Where errors outgrow the family's variance, the heavy rows say less than they weigh.
            squares = rows.weights * working * (response - eta) ** 2
            unit *= max(float(squares @ working / (squares.sum() or 1)) / unit, 1)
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
        return self.scored(self.draft(parts, solver, bends))

    def draft(self, parts: Sequence[Part], solver: Solver, bends: dict[Number, Bend]) -> Candidate:
        """Fitted, but tested on no row yet: that costs as much again."""
        solution, untested = solver(self.moments(parts)), np.full(len(self.response), np.nan)
        left = self._left(parts, solution)[: len(untested)]
        fitted = self.response - left / self.gram.root_weights
        return Candidate(self, tuple(parts), solver, solution, fitted, untested, untested, bends)

    def scored(self, draft: Candidate) -> Candidate:
        gram, holdout, parts, solution = self.gram, self.rows.holdout, draft.parts, draft.solution
        kept, root, rest = solution.kept, solution.root, 0.0
        ample = len(self.response) > _AMPLE * solution.df.sum()
        if solution.kind == "ridge" and ample and not holdout.splits:
            # Curves and pairs are bounded, so with ample rows their leverage is near its average.
            lines = len(gram.places([part for part in parts if not part.flexible]))
            kept, root, rest = leading(solution, lines)
        left = self._left(parts, solution)
        errors, leverage = holdout.residuals(gram, gram.places(parts)[kept], root, left, rest)
        held_out, pinned = self.response - errors, leverage * gram.weights > _PINNED
        pinned &= ~np.isnan(errors)
        held_out[pinned] = self.centred[1] + self.rows.offset[pinned]
        return replace(draft, held_out=held_out, leverage=leverage)

    def _left(self, parts: Sequence[Part], solution: Solution) -> Floats:
        return self.centred[0] - self.gram.combine(self.gram.places(parts), solution.slopes)


def leading(solution: Solution, count: int) -> tuple[Ints, Floats, float]:
    """The first columns in use, their root, and the degrees of freedom of the others."""
    if count >= len(solution.kept):
        return solution.kept, solution.root, 0.0
    root = np.ascontiguousarray(solution.root[:count, :count])
    kept, df = solution.kept[:count], float(count)
    if solution.penalties is not None:
        df -= solution.penalties[kept] @ np.einsum("ij,ij->i", root, root)
    return kept, root, float(solution.df.sum() - df)


def masked(candidate: Candidate, like: Candidate) -> Candidate:
    """Tested on the same rows as another."""
    return replace(candidate, held_out=np.where(like.tested, candidate.held_out, np.nan))
