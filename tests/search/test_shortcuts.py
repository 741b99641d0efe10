"""The search's closed forms, against slow and obvious versions."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar

import unbend
from unbend.options import FoldOptions, PenaltyOptions
from unbend.passes.blocks import Block
from unbend.search import finish
from unbend.search.candidates.axes import Binned
from unbend.search.candidates.cells import _Grid
from unbend.search.parts import Part
from unbend.search.score.gram import GramCache
from unbend.search.score.holdout import Holdout
from unbend.search.score.levels import Shrinker
from unbend.search.settings import DEFAULTS, Settings
from unbend.solvers.evidence import ridge
from unbend.terms.design import Numeric
from unbend.terms.expressions import Column
from unbend.terms.variables import CellAxis

FOLD = np.arange(40) % 4
SPLITS = {
    "rows": (),
    "groups": tuple((np.flatnonzero(k == FOLD),) * 2 for k in range(4)),
    "forward": tuple((np.flatnonzero(k == FOLD), np.flatnonzero(k <= FOLD)) for k in (1, 2, 3)),
}


def each_split(scheme):
    for tested, removed in SPLITS[scheme] or [([i], [i]) for i in range(40)]:
        yield tested, np.setdiff1d(np.arange(40), removed)


class Ridged:
    """Five columns and some categories, as the search holds them and as one plain matrix."""

    def __init__(self, sizes):
        random = np.random.default_rng(1)
        x, self.weights = random.normal(3, 1, (5, 40)), random.uniform(0.3, 2, 40)
        codes = [random.integers(0, size + 1, 40) for size in sizes]  # The last means no level.
        self.y = x[0] + sum(np.sin(each) for each in codes) + random.normal(size=40)
        variances, penalties = np.geomspace(0.01, 10, 5), np.array([0.7, 3.0])[: len(sizes)]
        indicators = [np.eye(size + 1)[each, :-1] for each, size in zip(codes, sizes, strict=True)]
        self.design = np.column_stack([np.ones(40), x.T, *indicators])
        self.penalty = np.diag([0, *1 / variances, *np.repeat(penalties, sizes)])

        shrinker = Shrinker(codes, sizes, self.weights, penalties) if sizes else None
        sample = Block(dict(zip("abcde", x, strict=True)), np.arange(40))
        self.gram = gram = GramCache(sample, self.weights, shrinker)
        parts = [Part("line", (Numeric(name, Column(name)),)) for name in "abcde"]
        gram.places(parts[3:])  # So that the cache holds them in another order, in two batches.
        self.places, (response, mean) = gram.places(parts), gram.centre(self.y[None].copy())
        self.solution = ridge(gram.moments(self.places, response[0], mean[0]), variances)
        self.left = response[0] - gram.combine(self.places, self.solution.slopes)

    def refit(self, train):
        weighed = self.design[train].T * self.weights[train]
        return np.linalg.solve(weighed @ self.design[train] + self.penalty, weighed @ self.y[train])

    def held_out(self, scheme):
        holdout, right = Holdout(SPLITS[scheme]), np.full(40, np.nan)
        for tested, train in each_split(scheme):
            right[tested] = self.y[tested] - self.design[tested] @ self.refit(train)
        return holdout.residuals(self.gram, self.places, self.solution.root, self.left)[0], right


@pytest.mark.parametrize("sizes", [(), (9,), (9, 4)])
def test_absorbing_levels_equals_ridge_on_their_indicators(sizes):
    case = Ridged(sizes)
    right = case.refit(np.arange(40))
    np.testing.assert_allclose([case.solution.intercept, *case.solution.slopes], right[:6], 1e-6)
    residuals = case.left[:40] / case.gram.root_weights
    np.testing.assert_allclose(residuals, case.y - case.design @ right, atol=1e-6)


@pytest.mark.parametrize(("scheme", "sizes"), [*product(SPLITS, [()]), ("rows", (9,))])
def test_held_out_residuals_equal_those_of_refits(scheme, sizes):
    np.testing.assert_allclose(*Ridged(sizes).held_out(scheme), atol=1e-5)


@pytest.mark.parametrize(
    ("scheme", "sizes"), [*product(SPLITS, [(9, 4)]), ("groups", (9,)), ("forward", (9,))]
)
def test_held_out_residuals_with_levels_are_near_those_of_refits(scheme, sizes):
    """The slopes are moved as if the levels' effects stood still, and then the levels."""
    found, right = Ridged(sizes).held_out(scheme)
    assert np.nanmean((found - right) ** 2) < 0.07 * np.nanmean(right**2)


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
    grid, pulls = _Grid(axes, weights, DEFAULTS), weights * residual
    cells, others = grid.cells(), 1 - np.eye(300)
    for smoothing in range(len(grid.gains(pulls, pulls**2, 1))):
        steps = [grid.step(cells, pulls * k, weights * k, smoothing) for k in others]
        moves = np.array(steps)[np.arange(300), cells]
        # The step's agreement with the residuals is exact. Its size is taken with the row left in,
        # which understates the gain a little.
        for rate, least in (1e-7, 1 - 1e-6), (DEFAULTS.cell_rate, 0.9):
            right = weights @ (residual**2 - (residual - rate * moves) ** 2)
            assert least < grid.gains(pulls, pulls**2, rate)[smoothing] / right < 1 + 1e-6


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
    learned = result.search.learned
    chosen = next(
        c
        for c in learned.offered
        if any(part.kind == "means" for part in c.parts) and c.solution.kind == "ridge"
    )
    model = finish.finish(learned, chosen).model
    assert len(model.design.terms) == len(sizes) + 1
    sample = learned.training.sample
    np.testing.assert_allclose(
        model.fitted(sample, model.design.evaluate(sample)), chosen.fitted, atol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_swapping_transforms_finds_what_trying_every_combination_finds(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0.3, 4, (2, 60))
    y = np.log(x[0]) + x[1] ** (seed % 2 + 1) / 3 + random.normal(0, 0.15, 60)
    frame = pl.DataFrame({"a": x[0], "b": x[1], "y": y})
    learned = unbend.fit(frame, "I(y) ~ a + b", shape="simple", assess=False).search.learned
    numbers, y = learned.predictors.numbers, y - y.mean()

    def score(places):
        columns = np.array([number.bent[k] for number, k in zip(numbers, places, strict=True)])

        def deviance(log_variance):
            covariance = np.eye(60) + np.exp(log_variance) * columns.T @ columns
            fit = y @ np.linalg.solve(covariance, y)
            return 59 * np.log(fit) + np.linalg.slogdet(covariance)[1]

        least = minimize_scalar(deviance, bounds=(-5, 10), options={"xatol": 0.05}).fun
        added = [abs(n.skews[k]) - abs(n.skews[0]) for n, k in zip(numbers, places, strict=True)]
        skewed = DEFAULTS.skew_charge * np.maximum(added, 0).sum()
        return least + DEFAULTS.transform_charge * np.count_nonzero(places) + skewed

    best = min(product(*(range(len(number.bends)) for number in numbers)), key=score)
    right = [number.bends[k] for number, k in zip(numbers, best, strict=True)]
    assert list(learned.offered[1].bends.values()) == right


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
