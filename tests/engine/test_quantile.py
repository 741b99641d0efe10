"""Exact quantile regression, against a general solver of linear programmes."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, sparse

import unbend
from unbend.model.families.quantile import pinball
from unbend.solvers.pinball import least_pinball


def made_up(kind, rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    rare = 1.0 * (np.arange(rows) % (rows // 12) == 0)
    y = {
        "normal": x + 5 * rare + random.normal(size=rows),
        "long tails": x + random.standard_cauchy(rows),
        "ties": x.round() + random.poisson(2, rows),
        "mostly zeros": (random.random(rows) < 0.3) * random.lognormal(x),
    }[kind]
    return np.array([np.ones(rows), x.round() if kind == "ties" else x, rare]), y


def fitted(x, y, share):
    return unbend.lm(pl.DataFrame({"x": x[1], "rare": x[2], "y": y}), "y ~ .", quantile=share)


KINDS = ["normal", "long tails", "ties", "mostly zeros"]


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("kind", KINDS)
def test_no_fit_has_a_smaller_loss(kind, share):
    x, y = made_up(kind, 120)
    costs = np.repeat([0, share, 1 - share], [3, 120, 120])
    equations = sparse.hstack([x.T, sparse.eye(120), -sparse.eye(120)])
    bounds = [(None, None)] * 3 + [(0, None)] * 240
    least = optimize.linprog(costs, A_eq=equations, b_eq=y, bounds=bounds).fun
    assert pinball(share, y, least_pinball(x, y, share) @ x).sum() == pytest.approx(least)


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize("kind", KINDS)
def test_bands_of_a_large_table_give_the_fit_to_all_of_its_rows(kind, share, monkeypatch):
    monkeypatch.setattr("unbend.engine.observations.SAMPLE_ROWS", 1500)
    x, y = made_up(kind, 12_000)
    found = np.array([each.estimate for each in fitted(x, y, share).coefficients])
    least = pinball(share, y, least_pinball(x, y, share) @ x).sum()
    assert pinball(share, y, found @ x).sum() == pytest.approx(least, rel=1e-8)


def test_a_level_of_a_dozen_rows_has_an_error_to_match():
    """The median of so many normal errors has the standard error 1.25 / √12."""
    for seed in range(5):
        error = fitted(*made_up("normal", 30_000, seed), 0.5).coefficients[-1].std_error
        assert error > 0.8 * 1.25 / 12**0.5
