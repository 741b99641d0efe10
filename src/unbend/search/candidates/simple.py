"""Simple equations: a line for each number, perhaps transformed, and an effect for each level."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from unbend.errors import NotConverged
from unbend.search.candidates.links import reweighted, settled
from unbend.search.candidates.penalties import by_evidence, held_at, lasso
from unbend.search.candidates.transforms import TransformSearch
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.parts import Part, assemble, with_reference_levels
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.levels import Shrinker
from unbend.search.score.scorer import Scorer, SearchRows, Solver
from unbend.solvers.least_squares import solve

_LOOSE = 4.0  # The variance of a linear predictor that next to nothing holds.
_UNSHRUNK = 1e-4  # The penalty on levels that are asked for as fixed effects, while searching.


class SimpleEquations:
    def __init__(self, problem: Problem, predictors: Predictors, rows: SearchRows) -> None:
        self._problem, self.predictors, self.rows = problem, predictors, rows
        self._order = {name: k for k, name in enumerate(problem.predictors)}
        self._gram: GramCache | None = None  # Shared by the forms that have no link.
        self._search: TransformSearch | None = None

    def for_forms(self, forms: Sequence[Form]) -> list[Candidate]:
        return [self._transformed(self._start(form)) for form in forms]

    def evened(self, form: Form) -> Candidate:
        """A quick first equation, with every long tail evened out."""
        start = self._start(form)
        return settled(self._ridge(start.scorer, start.bends))

    def _start(self, form: Form) -> Candidate:
        """A draft, with the penalties' first values."""
        straight = self._problem.options.shape == "linear"
        bends = {n: None if straight else n.evened for n in self.predictors.numbers}
        if self._gram is not None and not form.linked:
            return self._ridge(Scorer(self.rows, form, self._gram, form.z), bends, tuned=False)
        lookups, shrinker, rows = self.predictors.absorbed, None, self.rows
        free = [self._problem.unshrunk(lookup) for lookup in lookups]
        if lookups:
            shrinker = Shrinker.of(lookups, rows.sample, rows.weights, np.where(free, _UNSHRUNK, 1))
        found = reweighted(self._ridge(first_scorer(rows, form, shrinker), bends, tuned=False))
        if shrinker := found.scorer.gram.shrinker:
            scorer = found.scorer
            partial = scorer.response - rows.offset - _explained(found)
            shrinker = shrinker.tuned(partial, free, scorer.noise)
            scorer = replace(scorer, gram=GramCache(rows.sample, shrinker.weights, shrinker))
            found = self._ridge(scorer, bends, tuned=False)
        self._gram = self._gram if form.linked else found.scorer.gram
        return found

    def _transformed(self, start: Candidate) -> Candidate:
        """With the best transforms, and the optional parts that help."""
        bends = start.bends
        if self._problem.options.shape != "linear" and bends:
            if self._search is None or self._search.gram is not start.scorer.gram:
                self._search = TransformSearch(start, self.predictors.numbers, self.rows.settings)
            bends = self._search.best(start)
        found = self._ridge(start.scorer, bends, tuned=not self.predictors.optional)
        helpful = [part for part in self.predictors.optional if _helps(part, found)]
        if self.predictors.optional:
            found = self._ridge(found.scorer, bends, helpful)
        return settled(found, lambda scorer: self._ridge(scorer, bends, helpful))

    def _ridge(
        self,
        scorer: Scorer,
        bends: dict[Number, Bend],
        more: Sequence[Part] = (),
        tuned: bool = True,
    ) -> Candidate:
        given = self.predictors
        lines = [number.line(bend) for number, bend in bends.items()]
        parts = sorted([*lines, *given.factors, *given.written, *more], key=self._place)
        parts += given.means
        return scorer.draft(parts, by_evidence(scorer, parts, tuned=tuned), bends)

    def _place(self, part: Part) -> tuple[int, int]:
        return len(part.variables), self._order[part.columns[0]]


def first_scorer(rows: SearchRows, form: Form, shrinker: Shrinker | None = None) -> Scorer:
    if not form.linked:
        return Scorer(rows, form, GramCache(rows.sample, rows.weights, shrinker), form.z)
    weights = rows.weights / rows.weights.sum()
    mean = (weights @ form.y * len(weights) + form.binary / 2) / (len(weights) + form.binary)
    eta = form.family.link.apply(np.array([mean])) + rows.offset - weights @ rows.offset
    return Scorer.at(rows, form, eta, shrinker)


def constant(rows: SearchRows, form: Form) -> Candidate:
    """The mean alone."""
    return settled(first_scorer(rows, form).draft([], solve, {}))


def refitted(candidate: Candidate, parts: Sequence[Part], solver: Solver) -> Candidate:
    if not candidate.form.linked:
        return candidate.scorer.candidate(parts, solver, candidate.bends)
    return settled(candidate.scorer.draft(parts, solver, candidate.bends))


def with_solver(ridge: Candidate, solver: Solver) -> Iterator[Candidate]:
    """Nothing, where the target is separated, or nearly, and so has no such fit."""
    with suppress(NotConverged):
        found = refitted(ridge, with_reference_levels(ridge.parts), solver)
        noise = found.scorer.noise or found.solution.rss / len(found.fitted)
        if not found.form.linked or found.leverage.max() * noise < _LOOSE:
            yield found


def sparse(ridge: Candidate, kept: frozenset[str]) -> Iterator[Candidate]:
    """The lasso, unless it would drop a predictor that the user named."""
    if len(ridge.solution.slopes) > 2:
        parts = with_reference_levels(ridge.parts)
        for found in with_solver(ridge, held_at(lasso(ridge.scorer.moments(parts)))):
            sizes = found.scorer.gram.by_part(parts, np.abs(found.solution.slopes))
            if all(
                size or kept.isdisjoint(p.columns) for p, size in zip(parts, sizes, strict=True)
            ):
                yield found


def with_bend(candidate: Candidate, number: Number, bend: Bend) -> Candidate:
    """With one column's transform changed, and all else as it is."""
    old, scorer = number.line(candidate.bends[number]), candidate.scorer
    parts = [number.line(bend) if part is old else part for part in candidate.parts]
    solution, gram, solver = candidate.solution, scorer.gram, candidate.solver
    if solution.kind == "ridge" and solution.penalties is not None:
        ratios = gram.sd(gram.places(parts)) / gram.sd(gram.places(candidate.parts))
        solver = held_at(
            replace(solution, penalties=solution.penalties * np.nan_to_num(ratios, nan=1) ** 2)
        )
    return scorer.candidate(parts, solver, candidate.bends | {number: bend})


def _explained(candidate: Candidate) -> np.ndarray:
    return (
        assemble(candidate.parts).matrix(candidate.scorer.rows.sample) @ candidate.solution.slopes
    )


def _helps(part: Part, candidate: Candidate) -> bool:
    """Whether the part explains more of the residuals than chance would, by two sd."""
    scorer = candidate.scorer
    moments = replace(
        scorer, response=scorer.response - candidate.fitted + scorer.rows.offset
    ).moments([part])
    fit, total = solve(moments), moments.scatter[-1, -1]
    explained = moments.weight * (total - fit.rss) / (total or np.inf)
    return bool(explained > fit.df.sum() + 2 * np.sqrt(2 * fit.df.sum()))
