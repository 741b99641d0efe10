import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.model.dual import slope_of

OLD = sorted((Path(__file__).parents[1] / "data/models/v1").glob("*.json"))


def shops(rows=400, seed=0):
    random = np.random.default_rng(seed)
    x, z = random.normal(50, 5, rows), random.uniform(1, 3, rows)
    kind = random.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])
    y = 20 + x * z + 9 * (kind == "b") + random.normal(size=rows)
    return pl.DataFrame({"x": x, "z": z, "kind": kind, "y": y})


def total(table):
    return table["typical"] + table.select(pl.sum_horizontal("^share_.*$")).to_series()


@pytest.mark.parametrize(
    "formula", ["y ~ x * kind + z", "log(y) ~ ns(x, 3) * z + kind", "y ~ I(x / z) + offset(z)"]
)
def test_shares_add_up_to_the_prediction_of_a_saved_model(formula, tmp_path):
    result, new = unbend.lm(shops(), formula), shops(50, 1).drop("y")
    result.save(tmp_path / "m.json")
    found = unbend.load(tmp_path / "m.json").explain(new)
    assert found["prediction"].to_numpy() == pytest.approx(result.predict(new)["prediction"])
    assert total(found).to_numpy() == pytest.approx(found["prediction"])


FITS = {
    "fit": lambda rows: unbend.fit(rows, "y", assess=False),
    "fit with a link": lambda rows: unbend.fit(rows, "y", family="gamma", link="log", assess=False),
    "inverse link": lambda rows: unbend.lm(rows, "y ~ x * z", family="gamma", link="inverse"),
    "sqrt link": lambda rows: unbend.lm(rows, "y ~ x * z", family="quasipoisson", link="sqrt"),
} | {
    response: lambda rows, response=response: unbend.lm(rows, f"{response} ~ x * z + kind")
    for response in ("y", "log(y)", "sqrt(y)", "I(1/y)", "scale(y)", "boxcox(y)", "asinh(y)")
}
UNITS = [(1e-12, 0), (1e-80, 0), (1e80, 0), (0.02, 1.7e9)]


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize(("scale", "shift"), UNITS)
def test_shares_add_up_in_any_units(fit, scale, shift):
    table = shops().with_columns(pl.col("y") * scale + shift)
    found = fit(table).explain(table)
    gaps = (total(found) - found["prediction"]).to_numpy()
    assert np.abs(gaps / found["prediction"].to_numpy()).max() < 1e-10
    assert np.abs(gaps).max() < 1e-3 * table["y"].std()


@pytest.mark.parametrize("response", ["y", "scale(y)", "log(y)"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), *UNITS])
def test_shares_that_cancel_keep_their_size(response, scale, shift):
    table = shops().with_columns(pl.col("y") * scale + shift)
    result = unbend.lm(table, f"{response} ~ x + z")
    _, per_x, per_z = (each.estimate for each in result.coefficients)
    row = {"x": [table["x"].mean() + 5], "z": [table["z"].mean() - 5 * per_x / per_z]}
    found = result.explain(pl.DataFrame(row)).row(0, named=True)
    slope = {"y": 1, "scale(y)": table["y"].std(), "log(y)": found["typical"]}[response]
    expected = 5 * per_x * slope
    assert [found["share_x"] / expected, found["share_z"] / expected] == pytest.approx([1, -1])


@pytest.mark.parametrize(("scale", "shift"), UNITS)
def test_the_figures_of_a_rows_account_add_up(scale, shift):
    table = shops().with_columns(pl.col("y") * scale + shift)
    lines = unbend.lm(table, "y ~ x + z").explain(table, row=1).splitlines()[2:6]
    typical, *shares, prediction = (float(line.split()[-1].replace(",", "")) for line in lines)
    assert abs(prediction - typical - sum(shares)) < 0.02 * abs(shares[0])


MORE_FITS = {
    response: lambda rows, response=response: unbend.lm(rows, f"{response} ~ x + z")
    for response in ("log1p(y)", "log(y, 3)", "yeojohnson(y - 120)", "exp(y / 99)", "I(y^3)")
} | {
    "logit": lambda rows: unbend.lm(rows, "qlogis(y / 300) ~ x + z"),
    "arcsine": lambda rows: unbend.lm(rows, "asin(y / 300) ~ x + z"),
    "probit": lambda rows: unbend.lm(rows, "I(y > 120) ~ x", family="binomial", link="probit"),
    "cloglog": lambda rows: unbend.lm(rows, "I(y > 120) ~ x", family="binomial", link="cloglog"),
    "flexible": lambda rows: unbend.fit(rows, "y ~ z + kind", shape="flexible", assess=False),
}


@pytest.mark.parametrize("fit", (FITS | MORE_FITS).values(), ids=FITS | MORE_FITS)
def test_the_slope_of_the_mean_is_its_finite_difference(fit):
    outcome = fit(shops()).model.outcome
    ends = np.array([-0.7, 0.004, 0.011, 0.4, 1.3, 4.7, 11.1, 97.3, 131.7])
    with np.errstate(all="ignore"):
        expected = (outcome.mean(ends * (1 + 1e-6)) - outcome.mean(ends * (1 - 1e-6))) / 2e-6 / ends
        found = slope_of(outcome.mean, ends)
    assert np.nanmax(np.abs(expected)) > 0
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


def test_a_lines_share_is_its_slope_times_the_distance_from_the_mean():
    table = shops()
    result = unbend.lm(table, "y ~ x + z")
    found, slope = result.explain(table), result.coefficients[1].estimate
    assert found["share_x"].to_numpy() == pytest.approx(slope * (table["x"] - table["x"].mean()))
    assert found["typical"][0] == pytest.approx(table["y"].mean())


def test_a_products_split_does_not_depend_on_where_zero_lies():
    table = shops()
    moved = table.with_columns(pl.col("x") + 1000)
    first, second = (unbend.lm(t, "y ~ x * z").explain(t)["share_z"] for t in (table, moved))
    assert first.to_numpy() == pytest.approx(second, abs=1e-6)


def test_one_row_is_told_in_words_and_a_row_with_no_prediction_says_why():
    result = unbend.lm(shops(), "y ~ x + kind")
    new = pl.DataFrame({"x": [99.0, None], "kind": ["b", "a"]})
    said = result.explain(new, row=1)
    assert f"is {result.predict(new)['prediction'][0]:.1f}." in said
    assert said.index("x is 99") < said.index("kind is b") < said.index("beyond the training")
    assert result.explain(new, row=2) == "There is no prediction for row 2: missing: x."
    with pytest.raises(unbend.UnbendError, match="rows 1 to 2"):
        result.explain(new, row=3)


def test_score_matches_the_predictions_and_finds_only_real_drift():
    result, new = unbend.fit(shops(), "y"), shops(300, 2)
    rows, score = result.predict(new), result.score(new)
    miss = (rows["prediction"] - rows["y"]).to_numpy()
    right = np.sqrt(np.mean(miss**2)), np.abs(miss).mean(), miss.mean()
    assert (score.rmse, score.mae, score.bias) == pytest.approx(right)
    assert score.coverage == rows["y"].is_between(rows["lower"], rows["upper"]).mean()
    assert (score.promised.rmse, score.drift) == (result.cv.rmse, ())
    moved = new.with_columns(pl.col("x") + 5, pl.col("kind").replace("c", "d"))
    drift = {each["column"]: each["measure"] for each in result.score(moved).to_dict()["drift"]}
    assert drift == {"x": "mean", "kind": "other levels"}
    with pytest.raises(unbend.UnbendError, match='no column "y"'):
        result.score(new.drop("y"))


def test_predict_tells_of_bias_and_coverage():
    notes, table = [], shops()
    unbend.lm(table, "y ~ x * z + kind").predict(
        table.with_columns(pl.col("y") - 9), notify=notes.append
    )
    assert notes[-1].endswith("Bias: 9 too high on average. 95% intervals held 0%.")


@pytest.mark.parametrize("job", ["explain", "score"])
def test_a_model_of_format_1_says_to_refit(job):
    path = next(p for p in OLD if '"unbend model"' in p.read_text()[:60])
    with pytest.raises(unbend.UnbendError, match="Refit"):
        getattr(unbend.load(path), job)(shops())


def test_the_summary_names_no_rare_level(tmp_path):
    table = shops().with_columns(kind=pl.Series(["Ann", "Ann"] + ["a", "b"] * 199))
    unbend.lm(table, "y ~ kind").save(tmp_path / "m.json")
    training = json.loads((tmp_path / "m.json").read_text())["training"]
    assert list(training["categories"]["kind"]["shares"]) == ["a", "b"]
    assert "Ann" not in json.dumps(training)


def test_a_flag_marks_what_training_seldom_saw():
    random = np.random.default_rng(3)
    table = shops().with_columns(
        kind=pl.Series(["thin"] * 4 + ["a", "b"] * 198),
        z=pl.when(pl.Series(random.random(400) < 0.7)).then("z"),
    )
    result = unbend.fit(table, "y ~ x + z + kind", assess=False)
    assert (
        result.predict(table)["flag"].drop_nulls().to_list()
        == ["level with few training rows: kind"] * 4
    )
    new = pl.DataFrame({"x": [None, 50.0], "z": [2.0, None], "kind": "a"})
    assert result.predict(new)["flag"].to_list() == ["missing and filled in: x", None]


def test_many_slightly_unusual_columns_flag_at_most_a_tenth_of_the_training_rows():
    random = np.random.default_rng(4)
    x = random.normal(size=(500, 15))
    y = x.sum(axis=1) + random.normal(size=500)
    x[random.random(x.shape) < 0.03] = np.nan
    table = pl.DataFrame(x).fill_nan(None).with_columns(y=y)
    flags = unbend.fit(table, "y", assess=False).predict(table)["flag"]
    assert 0 < flags.is_not_null().mean() <= 0.1
