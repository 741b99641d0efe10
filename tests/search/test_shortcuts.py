"""The search's closed forms, against slow and obvious versions."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar

import unbend
from unbend.options import FoldOptions, PenaltyOptions
from unbend.search import finish
from unbend.search.propose.axes import Binned
from unbend.search.propose.grid import CellGrid
from unbend.search.settings import DEFAULTS, Settings
from unbend.terms.design import Numeric
from unbend.terms.expressions import Column
from unbend.terms.variables import CellAxis


@pytest.mark.parametrize("sizes", [(30,), (9, 6), (5, 4, 3)])
def test_the_gain_of_a_step_on_cells_is_that_of_leaving_each_row_out(sizes):
    random = np.random.default_rng(0)
    bins, weights = [random.integers(0, size, 300) for size in sizes], np.full(300, 0.8)
    residual = np.sin(sum(bins) / 2) + random.normal(0, 0.5, 300)
    axes = [
        Binned(
            (CellAxis(Numeric("x", Column("x")), tuple(range(size - 1))),) * 3, (each,) * 3, True
        )
        for size, each in zip(sizes, bins, strict=True)
    ]
    gradient = weights * residual
    others = 1 - np.eye(300)
    # The step's agreement with the residuals is exact. Its size is taken with the row left in,
    # which understates the gain a little.
    for rate, least in (1e-7, 1 - 1e-6), (DEFAULTS.cells.rate, 0.9):
        grid = CellGrid(axes, weights, gradient, replace(DEFAULTS.cells, rate=rate))
        squares = gradient @ gradient
        for smoothing, gain in enumerate(grid.gains(gradient, squares) * squares / weights.sum()):
            steps = grid.steps(gradient * others, weights * others, smoothing)
            right = weights @ (residual**2 - (residual - steps[np.arange(300), grid.cells]) ** 2)
            assert least < gain / right < 1 + 1e-6


@pytest.mark.parametrize("sizes", [(30,), (120,), (120, 30), (120, 90)])
def test_folding_the_levels_means_into_their_effects_changes_no_prediction(sizes):
    random = np.random.default_rng(0)
    codes = [random.integers(0, size, 1500) for size in sizes]
    level = sum(random.normal(size=size)[each] for size, each in zip(sizes, codes, strict=True))
    x = level + random.normal(size=1500)
    labels = {f"g{k}": [f"l{code}" for code in each] for k, each in enumerate(codes)}
    frame = pl.DataFrame(labels | {"x": x, "y": 3 * level - x + random.normal(size=1500)})
    frame = frame.with_columns(
        g0=pl.when(pl.int_range(1500) > 0).then("g0").otherwise(pl.lit("rare"))
    )
    result = unbend.fit(frame, "y", shape="linear", assess=False)
    selected = result.search.selected
    chosen = next(
        c
        for c in selected.tried
        if any(part.role == "means" for part in c.parts) and c.solution.kind == "ridge"
    )
    model = finish.finish(selected, chosen).model
    assert len(model.design.terms) == len(sizes) + 1
    sample = selected.training.sample
    np.testing.assert_allclose(
        model.fitted(sample, model.design.evaluate(sample)), chosen.fitted, atol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_swapping_transforms_finds_what_trying_every_combination_finds(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0.3, 4, (2, 60))
    y = np.log(x[0]) + x[1] ** (seed % 2 + 1) / 3 + random.normal(0, 0.15, 60)
    frame = pl.DataFrame({"a": x[0], "b": x[1], "y": y})
    selected = unbend.fit(frame, "I(y) ~ a + b", shape="simple", assess=False).search.selected
    numbers, y = selected.predictors.numbers, y - y.mean()

    def score(places):
        columns = np.array([number.scores[k] for number, k in zip(numbers, places, strict=True)])

        def deviance(log_variance):
            covariance = np.eye(60) + np.exp(log_variance) * columns.T @ columns
            fit = y @ np.linalg.solve(covariance, y)
            return 59 * np.log(fit) + np.linalg.slogdet(covariance)[1]

        least = minimize_scalar(deviance, bounds=(-5, 10), options={"xatol": 0.05}).fun
        added = [abs(n.skews[k]) - abs(n.skews[0]) for n, k in zip(numbers, places, strict=True)]
        skewed = DEFAULTS.transforms.skew_charge * np.maximum(added, 0).sum()
        return least + DEFAULTS.transforms.charge * np.count_nonzero(places) + skewed

    best = min(product(*(range(len(number.transforms)) for number in numbers)), key=score)
    right = [number.transforms[k] for number, k in zip(numbers, best, strict=True)]
    assert list(selected.tried[0].transforms.values()) == right


@pytest.mark.parametrize("sample_rows", [10_000, 100])
@pytest.mark.parametrize(
    ("penalty", "options", "weights"),
    [
        ("none", {}, None),
        ("none", {}, "area"),
        ("ridge", {"lambda_": 0.3, "scale": "robust"}, None),
        ("enet", {"lambda_": 0.5, "l1_ratio": 0.7, "unpenalized": ("rent",)}, None),
    ],
)
def test_a_linear_shape_with_a_given_penalty_is_lm(
    homes, fit_with, penalty, options, weights, sample_rows
):
    frame, formula = homes(), "price ~ age + rent + kind + log(area)"
    asked = {"shape": "linear", "penalty": PenaltyOptions(penalty, **options), "weights": weights}
    found = fit_with(frame, formula, Settings(sample_rows=sample_rows), assess=False, **asked)
    right = unbend.lm(frame, formula, penalty=penalty, weights=weights, **options)
    assert (found.search_rows < found.rows) == (sample_rows < 300)
    for mine, theirs in zip(found.coefficients, right.coefficients, strict=True):
        assert mine.term == theirs.term
        assert (mine.estimate, mine.std_error) == pytest.approx((theirs.estimate, theirs.std_error))


@pytest.mark.parametrize(
    "run",
    [
        lambda frame, **asked: unbend.lm(frame, "price ~ log(Area) + age + rent", **asked),
        lambda frame, **asked: unbend.fit(frame.drop("kind"), "price", assess=False, **asked),
    ],
    ids=["lm", "fit"],
)
def test_an_unpenalized_column_is_found_in_any_case_and_under_any_transform(homes, run):
    frame = homes().rename({"area": "Area"})
    result = run(frame, penalty="lasso", lambda_=1e4, unpenalized="area")
    (kept,) = (row.term for row in result.coefficients[1:] if row.estimate)
    assert "Area" in kept


@pytest.mark.parametrize("sample_rows", [10_000, 100])
def test_the_baselines_are_lm_and_the_mean_on_the_same_folds(homes, fit_with, sample_rows):
    settings, folds = Settings(sample_rows=sample_rows), FoldOptions(seed=3)
    cv = fit_with(homes(), "price", settings, shape="simple", folds=folds).cv
    plain, mean = unbend.compare(homes(), "price ~ .", "price ~ 1", seed=3).models
    assert (cv.baseline_rmse, cv.mean_rmse) == pytest.approx((plain.cv.rmse, mean.cv.rmse))
