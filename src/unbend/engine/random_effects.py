"""Least squares with random effects, from the sums of one pass, as lme4's `lmer` fits it."""

from dataclasses import dataclass, replace

import numpy as np

from unbend.engine.absorb import left_by_shrunken
from unbend.engine.spec import Spec
from unbend.engine.sums import Sums
from unbend.passes.blocks import Floats
from unbend.passes.cached import cached_property
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution, solve
from unbend.solvers.likeliest import Likeliest, likeliest
from unbend.solvers.variances import Correlated, LevelProblem, mixed_by_level


@dataclass(frozen=True)
class RandomFit:
    """Its lists have an entry for each grouping. Variances are over that of the noise."""

    before: Moments
    plain: Solution  # Without the random effects.
    found: Likeliest

    @property
    def problem(self) -> LevelProblem:
        return self.found.point.problem

    @property
    def ratios(self) -> list[Floats]:
        """The covariances among a level's effects, before its rows are seen."""
        return [root @ root.T for root in self.found.roots]

    @property
    def parameters(self) -> int:
        """The variances and correlations, with the noise's."""
        return 1 + sum(len(each) * (len(each) + 1) // 2 for each in self.found.point.ratios)

    @cached_property
    def effects(self) -> list[Floats]:
        """(loadings, levels)."""
        point = self.found.point
        return [each[0] for each in self._by_level(point.effects @ point.contrast[:, None])]

    @property
    def follows(self) -> list[Floats]:
        """(coordinates, loadings, levels): how far effects fall as the fixed coefficients rise."""
        point = self.found.point
        return self._by_level(point.effects[:, :-1] @ point.fixed_root)

    def _by_level(self, independent: Floats) -> list[Floats]:
        crosstab = self.problem.crosstab
        values = mixed_by_level(crosstab, self.found.roots, independent)
        shapes = zip(crosstab.spans, crosstab.widths, crosstab.sizes, strict=True)
        return [values[span].T.reshape(-1, width, size) for span, width, size in shapes]

    @cached_property
    def covariances(self) -> list[Floats]:
        """(loadings, loadings, levels), given the rows and the fixed coefficients."""
        solver = self.found.point.solver
        return [self._in_units(solver.covariances(k), k, k) for k in range(len(self.found.roots))]

    @property
    def shared(self) -> dict[tuple[int, int], Floats]:
        """Likewise, between each level and those of a smaller grouping that share its rows.

        Those are averaged, which is exact where groupings are nested or evenly crossed.
        """
        crosstab = self.problem.crosstab
        found = {}
        for (j, k), table in crosstab.pairs.items():
            partners = abs(table[: crosstab.sizes[j], : crosstab.sizes[k]])
            partners = (partners / (partners.sum(axis=1)[:, None] + 1e-300)).tocsr()
            independent = self.found.point.solver.covariances_with(j, k, partners)
            found[j, k] = self._in_units(independent, j, k)
        return found

    def _in_units(self, independent: Floats, j: int, k: int) -> Floats:
        roots = self.found.roots
        return np.tensordot(roots[j], roots[k] @ independent, 1)

    @property
    def residual_squares(self) -> float:
        point = self.found.point
        return max(point.squares - float(np.square(point.effects @ point.contrast).sum()), 0.0)

    @property
    def restricted_deviance(self) -> float:
        """REML's criterion, if each row had weight 1."""
        scales = np.append(self.plain.root.diagonal() ** 2, self.plain.base or 1)
        return self.found.point.criterion - float(np.log(scales).sum())

    @cached_property
    def full_deviance(self) -> float:
        """The like, of a refit by maximum likelihood."""
        problem = replace(self.problem, restricted=False)
        return likeliest(problem, self.found.point.ratios).point.criterion


def level_problem(spec: Spec, sums: Sums, plain: Solution) -> tuple[LevelProblem, Floats]:
    """With the sums by level, of 1 and then of each column about its mean."""
    assert sums.crosstab is not None
    before = sums.moments
    count = len(before.mean) + 1
    by_level = (each.totals.reshape(-1, count, each.size) for each in sums.by_level)
    totals = np.hstack([part for each in by_level for part in each]).T
    centred = totals - np.outer(totals[:, 0], np.append(0, before.mean))
    centred[:, 1:][:, before.constant] = 0
    terms = [Correlated(k, span) for k, r in enumerate(spec.random) for span in r.loadings.spans]
    about = centred if plain.base else totals
    return LevelProblem.of(sums.crosstab, about, plain, before.rows, terms), centred


def with_random_effects(spec: Spec, sums: Sums) -> tuple[Solution, Moments, RandomFit]:
    """The moments are those of generalized least squares, which the solution solves."""
    before = sums.moments
    intercept = spec.design.intercept
    plain = solve(before, intercept)
    problem, totals = level_problem(spec, sums, plain)
    found = likeliest(problem)
    point = found.point
    roots = problem.by_category(point.term_roots)
    totals = mixed_by_level(problem.crosstab, [root.T for root in roots], totals)
    effects = point.solver.solve(totals)
    weight, shift, scatter = left_by_shrunken(before, totals[:, 0], totals[:, 1:], effects)
    moments = Moments(before.rows, weight, before.mean + shift, (scatter + scatter.T) / 2)
    slopes = plain.slopes.copy()
    slopes[plain.kept] -= plain.root @ point.contrast[intercept:-1]
    root = plain.root @ point.fixed_root[intercept:, intercept:]
    solution = Solution.of(moments, slopes, plain.kept, root, plain.df, intercept=intercept)
    return replace(solution, rss=point.squares), moments, RandomFit(before, plain, found)
