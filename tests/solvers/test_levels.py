from functools import reduce

import numpy as np
import pytest

from unbend.errors import NotConverged
from unbend.solvers import levels
from unbend.solvers.crosstab import CrossTabulation
from unbend.solvers.levels import LevelSolver


def indicators(codes, sizes):
    return np.hstack([c[:, None] == np.arange(n) for c, n in zip(codes, sizes, strict=True)]) * 1.0


def drawn(seed, sizes, rows, beyond=0):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(0, size + beyond, rows) for size in sizes]
    return codes, rng.uniform(0.5, 2, rows), rng.normal(size=(rows, 3))


@pytest.mark.parametrize("sizes", [(7,), (5, 40), (30, 4, 30), (350, 400)])
@pytest.mark.parametrize("penalty", [0.0, 2.5])
def test_fitted_values_equal_those_of_indicators(sizes, penalty):
    codes, weights, y = drawn(1, sizes, 900, beyond=2)
    z = indicators(codes, sizes)
    parts = (
        CrossTabulation.of([c[at] for c in codes], sizes, weights[at])
        for at in np.array_split(np.arange(900), 4)
    )
    crosstab = reduce(lambda a, b: a.settled.merge(b), parts)
    sums = z.T @ (weights[:, None] * y)
    system = z.T @ (weights[:, None] * z) + penalty * np.eye(z.shape[1])
    found = LevelSolver(crosstab, [penalty] * len(sizes)).solve(sums)
    assert crosstab.weights == pytest.approx(weights @ z)
    assert z @ found == pytest.approx(z @ np.linalg.lstsq(system, sums)[0], abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_rank_and_leverage_equal_those_of_indicators(seed):
    sizes = [(25, 20), (12, 15, 9), (6, 14, 11, 8)][seed % 3]
    codes, weights, _ = drawn(seed, sizes, 36)
    z = indicators(codes, sizes) * np.sqrt(weights)[:, None]
    solver = LevelSolver(CrossTabulation.of(codes, sizes, weights))
    assert solver.rank == np.linalg.matrix_rank(z)
    hat = (z @ np.linalg.pinv(z, rtol=1e-10)).diagonal()
    assert solver.leverage().of(codes) * weights == pytest.approx(hat)


def test_age_period_and_cohort_lose_a_third_degree_of_freedom():
    age, period = np.divmod(np.arange(600), 20)
    crosstab = CrossTabulation.of([age, period, age - period + 19], (30, 20, 49))
    assert LevelSolver(crosstab).rank == 30 + 20 + 49 - 3


def chain(length):
    worker = np.repeat(np.arange(length), 2)
    firm = worker + np.tile([0, 1], length)
    y = np.random.default_rng(0).normal(size=2 * length)
    sums = np.concatenate([np.bincount(worker, y), np.bincount(firm, y)])[:, None]
    return worker, firm, y, sums, CrossTabulation.of([worker, firm], (length, length + 1))


def test_a_long_chain_of_movers_is_solved():
    worker, firm, y, sums, crosstab = chain(20_000)
    effects = LevelSolver(crosstab).solve(sums)[:, 0]
    assert effects[worker] + effects[20_000 + firm] == pytest.approx(y, abs=1e-6)


def test_no_convergence_is_an_error(monkeypatch):
    *_, sums, crosstab = chain(2000)
    monkeypatch.setattr(levels, "_PATIENCE", 1)
    with pytest.raises(NotConverged, match="did not converge"):
        LevelSolver(crosstab).solve(sums)
