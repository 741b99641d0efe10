"""Refusing random effects whose variances the rows cannot tell apart."""

from itertools import combinations_with_replacement

import numpy as np

from unbend.engine.random_effects import level_problem
from unbend.engine.spec import Spec
from unbend.engine.sums import Sums
from unbend.errors import UnbendError
from unbend.passes.blocks import Floats
from unbend.solvers.least_squares import solve
from unbend.solvers.levels import LevelSolver
from unbend.solvers.variances import LevelProblem, mixed_by_level
from unbend.tables.wording import counted, listed

_NOTHING = 1e-10
_PROBES = 3


def require_identified(spec: Spec, sums: Sums) -> None:
    problem, _ = level_problem(spec, sums, solve(sums.moments, spec.design.intercept))
    crosstab = problem.crosstab.mixed(problem.units)
    own = mixed_by_level(crosstab, [unit.T for unit in problem.units], problem.sums)
    for k, effects in problem.terms:
        _require_rows(spec, problem, k, effects)
        by_level = own[crosstab.spans[k], :-1].reshape(crosstab.widths[k], -1)[effects]
        left = crosstab.blocks[k][effects, effects].sum(axis=2) - by_level @ by_level.T
        if np.linalg.eigvalsh(left)[0] < 1e-7 * crosstab.sizes[k]:
            name = spec.random[k].grouping.label
            raise UnbendError(
                f"The fixed terms already fit how the levels of {name} differ, so no variance is"
                f" left to estimate. Keep {name} as a fixed term or as a random one, not both; with"
                " few levels, as a fixed one."
            )
    gram, owners = _likeness(problem, LevelSolver(crosstab, [1.0] * len(spec.random)), own)
    sizes = np.sqrt(gram.diagonal()) + 1e-300
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
    if values[0] < _NOTHING:
        tied = np.abs(vectors[:, values < _NOTHING]).max(axis=1) > 1e-3
        raise _cannot_tell(spec, sorted(set(owners[tied[:-1]].tolist())), bool(tied[-1]))


def _require_rows(spec: Spec, problem: LevelProblem, k: int, effects: slice) -> None:
    grouping, loadings = spec.random[k]
    name = grouping.label
    names = loadings.names[effects]
    levels = len(grouping.levels)
    if levels < 2:
        raise UnbendError(
            f"{name} has one level in the usable rows; a random effect needs several."
        )
    if levels * len(names) >= problem.rows:
        slopes = "Leave out a random slope" if len(names) > 1 else "Leave out that term"
        raise UnbendError(
            f"{name} has {counted(levels * len(names), 'random effect')} for {problem.rows:,} rows,"
            f" so they cannot be told from the noise. {slopes}, or group by a column whose levels"
            " have more rows."
        )
    total = problem.crosstab.blocks[k][effects, effects].sum(axis=2)
    sizes = np.sqrt(total.diagonal()) + 1e-300
    if not np.linalg.eigvalsh(total / np.outer(sizes, sizes))[0] > _NOTHING:
        raise UnbendError(
            f"Among the random effects of {name} ({listed(names)}), a column is constant or the"
            " others determine it. Leave it out or, if it lies far from 0, subtract its mean."
        )


def _likeness(problem: LevelProblem, solver: LevelSolver, sums: Floats) -> tuple[Floats, Floats]:
    """The covariance of what the fixed terms leave is a sum of matrices: one for each variance or
    correlation, and last the noise's. These are the cross-products of what each makes of some
    random residuals, and the grouping of each but the last."""
    crosstab = solver.crosstab
    fixed, response = sums[:, :-1], sums[:, -1] * (problem.rows / (problem.squares or 1)) ** 0.5

    def through_residuals(effects: Floats) -> Floats:
        return solver.times(effects) - effects - fixed @ (fixed.T @ effects)

    pairs = [
        (k, a, b)
        for k, effects in problem.terms
        for a, b in combinations_with_replacement(range(effects.start, effects.stop), 2)
    ]
    gram = np.zeros((len(pairs) + 1,) * 2)
    for drawn in np.random.default_rng(0).standard_normal((_PROBES, len(sums))):
        probe = response + through_residuals(drawn[:, None])[:, 0]
        made = np.zeros((len(pairs), len(sums)))
        for row, (k, a, b) in zip(made, pairs, strict=True):
            given = probe[crosstab.spans[k]].reshape(-1, crosstab.sizes[k])
            row[crosstab.spans[k]].reshape(given.shape)[[a, b]] = given[[b, a]]
        gram[:-1, :-1] += made @ through_residuals(made.T)
        gram[-1, :-1] += made @ probe
        gram[-1, -1] += problem.rows * (problem.squares > 0) + drawn @ (probe + response)
    gram[:-1, -1] = gram[-1, :-1]
    return gram, np.array([k for k, *_ in pairs])


def _cannot_tell(spec: Spec, groupings: list[int], with_noise: bool) -> UnbendError:
    names = listed([spec.random[k].grouping.label for k in groupings])
    if with_noise:
        return UnbendError(
            f"The rows cannot tell the random effects of {names} from the noise: a level needs more"
            " rows than effects, and a response that varies within it. Leave out a random term."
        )
    if len(groupings) > 1:
        return UnbendError(
            f"The rows cannot tell the random effects of {names} apart, since these group the rows"
            " in the same way. Keep one of them."
        )
    return UnbendError(
        f"The rows cannot tell the random effects of {names} apart: one is written twice, or a"
        " slope's column does not vary within the levels. Leave that one out. With a category, ||"
        " repeats the intercept; write (1 | group/category) in its place."
    )
