import numpy as np
import polars as pl
import pytest

import unbend


def by_hand(table, formula, splits, weights=None):
    """Held-out RMSE from a fresh fit to each training set."""
    held = pl.concat(
        unbend.lm(table.filter(train), formula, weights=weights).predict(table.filter(test))
        for train, test in splits
    )
    return np.sqrt(np.average(held["residual"] ** 2, weights=weights and held[weights]))


def rmses(result):
    return [model.cv.rmse for model in result.models]


@pytest.mark.parametrize("weights", [None, "w"])
def test_errors_equal_refits_that_never_saw_the_held_out_rows(plots, weights):
    formulas = (
        "crop ~ rain + soil",
        "log(crop) ~ scale(rain) + gappy",
        "boxcox(crop) ~ ns(sun, df = 3)",
        "sqrt(crop) ~ scale(rain):sun + farm",
    )
    result = unbend.compare(plots, *formulas, group="farm", folds=9, weights=weights)
    common = plots.drop_nulls("gappy")
    splits = [(pl.col("farm") != farm, pl.col("farm") == farm) for farm in "abcdefghi"]
    assert [model.rows for model in result.models] == [len(common)] * 4
    assert rmses(result) == pytest.approx([by_hand(common, f, splits, weights) for f in formulas])


def test_time_trains_only_on_the_past(plots):
    table, formulas = plots.with_columns(t=np.arange(90) // 30), ("crop ~ sun", "log(crop) ~ sun")
    splits = [(pl.col("t") < t, pl.col("t") == t) for t in (1, 2)]
    result = unbend.compare(table, *formulas, time="t", folds=2)
    assert rmses(result) == pytest.approx([by_hand(table, f, splits) for f in formulas])
    assert result.models[0].cv.rows == 60


@pytest.mark.parametrize("other", ["mpg ~ poly(hp, 2)", "log(mpg) ~ wt", "mpg ~ factor(carb)"])
def test_leave_one_out_equals_refits(cars, other):
    row = pl.int_range(32)
    right = [
        by_hand(cars, f, [(row != k, row == k) for k in range(32)]) for f in ("mpg ~ wt", other)
    ]
    assert rmses(unbend.compare(cars, "mpg ~ wt", other, folds="loo")) == pytest.approx(right)


def test_the_worked_example(public_data):
    base = "Mthly_HH_Expense ~ Mthly_HH_Income + No_of_Fly_Members + "
    formulas = base + "Emi_or_Rent_Amt", base + "log(Emi_or_Rent_Amt + 1)"
    result = unbend.compare(public_data / "worked/inc_exp.csv", formulas, folds="loo")
    assert rmses(result) == pytest.approx([8704.06, 6513.13], abs=0.005)
    assert [m.adj_r_squared for m in result.models] == pytest.approx([0.6780635, 0.7435739])


def test_a_winner_a_tie_and_the_same_model_twice(plots):
    def outcomes(*formulas):
        result = unbend.compare(plots, *formulas)
        return sorted(standing.outcome for standing in result.standings), result.verdict

    found, verdict = outcomes("crop ~ 1", "crop ~ sun + rain + soil")
    assert (found, verdict[:15]) == (["best", "worse"], "Model 2 is best")
    found, verdict = outcomes("crop ~ sun + w", "crop ~ sun")
    assert (found, verdict.endswith("Model 2 is the simplest of them.")) == (["best", "tie"], True)
    assert outcomes("crop ~ sun", "crop ~ minmax(sun)")[1].endswith("errors are the same.")


def test_r_squared_never_ranks_different_responses(random):
    x = random.uniform(0, 1, 200)
    table = pl.DataFrame({"x": x, "y": 1 + 30 * x + random.normal(size=200) * (0.2 + 12 * x**3)})
    table = table.filter(pl.col("y") > 0)
    result = unbend.compare(table, "y ~ x", "log(y) ~ x")
    assert result.models[1].r_squared > result.models[0].r_squared
    assert [standing.rank for standing in result.standings] == [1, 2]
    assert "Adjusted" not in str(result)
    assert "Adjusted" in str(unbend.compare(table, "y ~ x", "y ~ sqrt(x)"))


def test_a_model_with_no_finite_prediction_comes_last():
    table = pl.DataFrame({"x": [1, 2, 3, 4, 5, 40], "y": [1.0, 1.2, 1.6, 2.1, 3.5, 9.0]})
    result = unbend.compare(table, "I(1/y) ~ x", "y ~ x", folds="loo")
    assert [standing.outcome for standing in result.standings] == ["failed", "best"]
    assert result.to_dict()["models"][0]["cv"]["rmse"] is None
    assert result.model_table()["rank"].to_list() == [2, 1]


def test_a_group_column_is_no_predictor(plots):
    result = unbend.compare(
        plots.select("crop", "sun", "farm"), "crop ~ .", "crop ~ 1", group="farm"
    )
    assert [row.term for row in result.models[0].coefficients] == ["(Intercept)", "sun"]


@pytest.mark.parametrize(
    ("formulas", "message"),
    [(["crop ~ sun"], "two formulas"), (["crop ~ sun", "I(crop/rain) ~ sun"], "same target")],
)
def test_refusals(plots, formulas, message):
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.compare(plots, *formulas)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_an_offset_lies_within_only_the_models_that_can_fit_it(random, scale):
    x, u, v, noise = scale * random.normal(size=(4, 100))
    table = {"x": x, "u": u, "v": v, "y": x + 2 * v + noise}
    tests = unbend.compare(table, "y ~ x + offset(u)", "y ~ x + v", "y ~ x + u").tests
    assert [(test.smaller, test.larger) for test in tests] == [(1, 3)]
