"""The search's closed forms, against slow and obvious versions."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from unbend.search.effects import LevelSums
from unbend.search.holdout import Holdout
from unbend.search.shrinkage import as_fit

import unbend
from unbend.passes.moments import Moments
from unbend.search import bends, start
from unbend.solvers.evidence import ridge
from unbend.terms.design import Lookup

FOLD = np.arange(40) % 4
SPLITS = {
    "rows": (),
    "groups": tuple((np.flatnonzero(k == FOLD),) * 2 for k in range(4)),
    "forward": tuple((np.flatnonzero(k == FOLD), np.flatnonzero(k <= FOLD)) for k in (1, 2, 3)),
}


def each_split(scheme):
    for tested, removed in SPLITS[scheme] or [([i], [i]) for i in range(40)]:
        yield tested, np.setdiff1d(np.arange(40), removed)


@pytest.mark.parametrize("scheme", SPLITS)
def test_held_out_residuals_equal_those_of_refits(scheme):
    random = np.random.default_rng(1)
    table, weights = random.normal(3, 1, (40, 6)), random.uniform(0.3, 2, 40)
    x, y, variances = table[:, :-1], table[:, -1], np.geomspace(0.01, 10, 5)
    moments = Moments.of(table.copy(), weights)
    fit = as_fit(moments, ridge(moments, variances))
    columns = np.ascontiguousarray((x - fit.centre).T * weights**0.5)
    residual = y - fit.intercept - x @ fit.slopes
    found, _ = Holdout(SPLITS[scheme]).errors(columns, weights**0.5, residual, fit)
    right, design = np.full(40, np.nan), np.column_stack([np.ones(40), x])
    for tested, train in each_split(scheme):
        weighed = design[train].T * weights[train]
        system = weighed @ design[train] + np.diag([0, *1 / variances])
        right[tested] = y[tested] - design[tested] @ np.linalg.solve(system, weighed @ y[train])
    np.testing.assert_allclose(found, right, atol=1e-5)


@pytest.mark.parametrize("scheme", SPLITS)
def test_held_out_level_effects_equal_those_of_refits(scheme):
    random = np.random.default_rng(2)
    codes, weights = random.integers(0, 9, 40), random.uniform(0.3, 2, 40)
    residual = random.normal(size=9)[codes] * 2 + random.normal(size=40)
    lookup = Lookup("g", "g", tuple("abcdefghi"), (0.0,) * 9, 0.0)
    whole = LevelSums.of(lookup, codes, residual, weights)
    found = whole.held_out(codes, residual, weights, Holdout(SPLITS[scheme]))
    assert 0 < whole.penalty < 2
    for tested, train in each_split(scheme):
        rest = LevelSums.of(lookup, codes[train], residual[train], weights[train])
        assert found[tested] == pytest.approx(rest.effects(whole.penalty)[codes[tested]])


@pytest.mark.parametrize("seed", range(4))
def test_swapping_transforms_finds_what_trying_every_combination_finds(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0.3, 4, (2, 60))
    y = np.log(x[0]) + x[1] ** (seed % 2 + 1) / 3 + random.normal(0, 0.15, 60)
    frame = pl.DataFrame({"a": x[0], "b": x[1], "y": y})
    learned = unbend.fit(frame, "I(y) ~ a + b", shape="simple", assess=False).learned
    numbers, y = learned.inputs.numbers, y - y.mean()

    def score(places):
        columns = np.array([number.bent[k] for number, k in zip(numbers, places, strict=True)])

        def deviance(log_variance):
            covariance = np.eye(60) + np.exp(log_variance) * columns.T @ columns
            fit = y @ np.linalg.solve(covariance, y)
            return 59 * np.log(fit) + np.linalg.slogdet(covariance)[1]

        least = minimize_scalar(deviance, bounds=(-5, 10), options={"xatol": 0.05}).fun
        added = [abs(n.skews[k]) - abs(n.skews[0]) for n, k in zip(numbers, places, strict=True)]
        skewed = bends.SKEW_CHARGE * np.maximum(added, 0).sum()
        return least + bends.CHARGE * np.count_nonzero(places) + skewed

    best = min(product(*(range(len(number.bends)) for number in numbers)), key=score)
    right = [number.bends[k] for number, k in zip(numbers, best, strict=True)]
    assert list(learned.choice.chosen.bends.values()) == right


@pytest.mark.parametrize("sample_rows", [10_000, 100])
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "none"},
        {"penalty": "none", "weights": "area"},
        {"penalty": "ridge", "lambda_": 0.3, "scale": "robust"},
        {"penalty": "enet", "lambda_": 0.5, "l1_ratio": 0.7, "unpenalized": "rent"},
    ],
)
def test_a_linear_shape_with_a_given_penalty_is_lm(homes, monkeypatch, options, sample_rows):
    monkeypatch.setattr(start, "SAMPLE_ROWS", sample_rows)
    frame, formula = homes(), "price ~ age + rent + kind + log(area)"
    found = unbend.fit(frame, formula, shape="linear", assess=False, **options)
    right = unbend.lm(frame, formula, **options)
    assert (found.search_rows < found.rows) == (sample_rows < 300)
    for mine, theirs in zip(found.coefficients, right.coefficients, strict=True):
        assert mine.term == theirs.term
        assert (mine.estimate, mine.std_error) == pytest.approx((theirs.estimate, theirs.std_error))


@pytest.mark.parametrize("sample_rows", [10_000, 100])
def test_the_baselines_are_lm_and_the_mean_on_the_same_folds(homes, monkeypatch, sample_rows):
    monkeypatch.setattr(start, "SAMPLE_ROWS", sample_rows)
    cv = unbend.fit(homes(), "price", shape="simple", seed=3).cv
    plain, mean = unbend.compare(homes(), "price ~ .", "price ~ 1", seed=3).models
    assert (cv.baseline_rmse, cv.mean_rmse) == pytest.approx((plain.cv.rmse, mean.cv.rmse))
