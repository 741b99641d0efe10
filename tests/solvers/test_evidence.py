"""Ridge by evidence, against the marginal likelihood written out in full."""

import numpy as np
import pytest
from scipy.optimize import minimize

from unbend.passes.moments import Moments
from unbend.solvers.evidence import Prior, ridge, weigh_evidence


def centred_data(seed, sds):
    random = np.random.default_rng(seed)
    x = random.normal(size=(80, len(sds)))
    y = x @ (random.normal(size=len(sds)) * sds) + random.normal(size=80)
    return x - x.mean(axis=0), y - y.mean()


@pytest.mark.parametrize("seed", range(3))
def test_ridge_solves_the_penalized_normal_equations(seed):
    x, y = centred_data(seed, np.ones(6))
    variances = np.geomspace(1e-3, 10, 6)
    found = ridge(Moments.of(np.column_stack([x, y])), variances)
    inverse = np.linalg.inv(x.T @ x + np.diag(1 / variances))
    assert found.slopes == pytest.approx(inverse @ x.T @ y)
    assert found.df == pytest.approx(np.diag(inverse @ x.T @ x))
    assert found.root @ found.root.T == pytest.approx(inverse)


@pytest.mark.parametrize("seed", range(3))
def test_without_hyperpriors_the_fixed_point_maximizes_the_marginal_likelihood(seed):
    block = np.repeat([0, 1], 8)
    x, y = centred_data(seed, np.array([2.0, 0.4])[block])

    def deviance(logs):
        covariance = np.eye(80) + (x * np.exp(logs)[block]) @ x.T
        return 79 * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]

    best = np.exp(minimize(deviance, np.zeros(2)).x)
    prior = Prior(
        np.ones(16),
        block,
        np.arange(2),
        np.full(2, 1e12),
        np.zeros((2, 2), int),
        np.ones(2),
        (1e-9, 1),
    )
    found = weigh_evidence(Moments.of(np.column_stack([x, y])), prior, 80, 1e-12)
    assert 1 / found.penalties == pytest.approx(best[block], rel=1e-3)
