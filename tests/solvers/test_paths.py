import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet, Ridge

from unbend.passes.blocks import Block
from unbend.passes.folds import Forward, Shuffled
from unbend.passes.moments import Moments, fold_moments
from unbend.passes.source import MemorySource
from unbend.solvers.paths import Penalty, at_penalty, fit_path, lambda_grid
from unbend.solvers.tuning import learn_scales, tune


def correlated(random, rows, width):
    x = random.normal(size=(rows, width)) + random.normal(size=(rows, 1)) + 2
    beta = random.normal(size=width) * (random.random(width) < 0.4)
    return x, x @ beta + random.normal(size=rows)


@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("intercept", [True, False])
def test_coefficients_equal_scikit_learns(share, intercept):
    random = np.random.default_rng(0)
    (x, y), w = correlated(random, 200, 15), random.uniform(0.5, 2, 200)
    x *= random.uniform(0.5, 4, 15)
    moments, penalty = Moments.of(np.column_stack([x, y]), w), Penalty(share, (), intercept)
    path = fit_path(moments, penalty, lambda_grid(moments, penalty, np.ones(15), 8), np.ones(15))
    for lambda_, constant, slopes in zip(path.lambdas, path.intercepts, path.slopes, strict=True):
        peer = ElasticNet(lambda_, l1_ratio=share, tol=1e-13, max_iter=10**6)
        peer = peer if share else Ridge(lambda_ * w.sum())
        peer.set_params(fit_intercept=intercept).fit(x, y, sample_weight=w)
        assert slopes == pytest.approx(peer.coef_, abs=1e-8)
        assert constant == pytest.approx(peer.intercept_, abs=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.05, 0.5, 1, 1]), st.booleans())
def test_optimality_on_wide_duplicate_and_collinear_columns(seed, share, unscaled):
    random = np.random.default_rng(seed)
    rows, width = random.integers(4, 60), random.integers(8, 70)
    x, y = correlated(random, rows, width)
    x[:, 3], x[:, 4], x[:, 5], x[:, 6] = x[:, 2], x[:, 1] - x[:, 2], 0.7, -x[:, 0]
    x *= 10.0 ** random.integers(-3, 4, width)
    scales = np.ones(width) if unscaled else x.std(axis=0)
    moments, penalty = Moments.of(np.column_stack([x, y])), Penalty(share, (0,) * (seed % 2))
    lambdas = lambda_grid(moments, penalty, scales, 30)[seed % 29 :]
    path = fit_path(moments, penalty, lambdas, scales)
    charge = scales * ~np.isin(np.arange(width), penalty.unpenalized)
    slack = 1e-7 * x.std(axis=0) * y.std() + 1e-9 * np.abs(x).max(axis=0)
    for lambda_, constant, b in zip(lambdas, path.intercepts, path.slopes, strict=True):
        residual = y - constant - x @ b
        pull = x.T @ residual / rows - lambda_ * (1 - share) * charge**2 * b
        limit = lambda_ * share * charge
        assert (np.where(b, np.abs(pull - limit * np.sign(b)), np.abs(pull) - limit) <= slack).all()


def test_the_lasso_grid_starts_where_the_first_column_enters():
    moments = Moments.of(np.column_stack(correlated(np.random.default_rng(3), 50, 6)))
    slopes = fit_path(moments, Penalty(1), lambda_grid(moments, Penalty(1))).slopes
    assert not slopes[0].any()
    assert slopes[1].any()


def test_ridge_degrees_of_freedom_are_the_smoothers_trace():
    x, y = correlated(np.random.default_rng(3), 10, 16)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    freedom = at_penalty(Moments.of(np.column_stack([x, y])), Penalty(0), 0.3, np.ones(16)).rank
    assert freedom == pytest.approx(
        1 + np.trace(z @ np.linalg.solve(z.T @ z + 3 * np.eye(16), z.T))
    )


@pytest.mark.parametrize("folds", [Shuffled(4, 0), Forward(4, "t", np.array([15.0, 30, 45]))])
@pytest.mark.parametrize("scaling", ["zscore", "minmax", "robust", "none"])
def test_tuning_equals_refits_scaled_on_training_rows(folds, scaling):
    x, y = correlated(np.random.default_rng(1), 60, 3)
    block = Block({"t": np.arange(60.0)}, np.arange(60))
    fold = folds.assign(block)
    scales = learn_scales(scaling, MemorySource(block), lambda b: x[b.positions], 3, [], folds)
    parts = fold_moments(np.column_stack([x, y]), None, fold, 4)
    found = tune(parts, folds, Penalty(1), scales, np.array([0.5, 0.1]))
    errors = []
    for k in folds.tested:
        train = np.isin(fold, folds.training(k))
        iqr = np.subtract(*np.quantile(x[train], [0.75, 0.25], axis=0))
        scale = {"zscore": x[train].std(0), "minmax": np.ptp(x[train], 0), "robust": iqr, "none": 1}
        z = x / scale[scaling]
        peer = ElasticNet(0.1, l1_ratio=1, tol=1e-13, max_iter=10**6).fit(z[train], y[train])
        errors.append(np.mean((y - peer.predict(z))[fold == k] ** 2))
    assert found.held_out_error[1] == pytest.approx(np.mean(errors))
    assert found.standard_error[1] == pytest.approx(np.std(errors, ddof=1) / len(errors) ** 0.5)


def test_case_scale_leak(fixtures):
    frame = pl.read_csv(fixtures / "cases/scale-leak.csv")
    matrix = frame.select(pl.exclude("y"), "y").to_numpy().astype(float)
    parts = fold_moments(matrix, None, np.arange(30) // 6, 5)
    lambdas = np.array([1000, 100, 10, 1, 0.1]) / 24
    found = tune(parts, Shuffled(5, 0), Penalty(0), lambdas=lambdas)
    right = [5.097542155, 6.215416303, 50.84203985, 101.1079751, 109.9605514]
    assert found.held_out_error == pytest.approx(right)
    assert found.choose() == 0
