"""What must not change a fit, and what must not depend on how the rows are split up."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unbend
from unbend.inference import survey

FORMULA = "y ~ a * g + b + I(b^2)"
seeds = st.integers(0, 10_000)


def made_up(random, rows=30):
    a, b = random.normal(size=(2, rows))
    g = np.array(["p", "q", "r"])[np.arange(rows) % 3]
    y = np.exp(1 + a / 3 + random.normal(size=rows) / 4)
    return pl.DataFrame({"a": a, "b": b, "g": g, "y": y, "w": random.uniform(0.5, 2, rows)})


def predicted(table, formula=FORMULA, **options):
    rows = unbend.lm(table, formula, **options).predict(table)
    return rows.select("prediction", "lower", "upper").to_numpy()


@given(seeds, st.integers(-40, 40), st.integers(-3, 6))
def test_units_and_origin_change_no_prediction(seed, units, origin):
    table = made_up(np.random.default_rng(seed))
    moved = table.with_columns((pl.col("a") + 10.0**origin) * 10.0**units, (pl.col("b") - 300) * -7)
    assert predicted(moved) == pytest.approx(predicted(table), abs=1e-7)


@given(seeds)
def test_the_order_of_rows_changes_no_prediction(seed):
    random = np.random.default_rng(seed)
    table, order = made_up(random), random.permutation(30)
    right = predicted(table, weights="w")[order]
    assert predicted(table[order], weights="w") == pytest.approx(right, abs=1e-11)


@settings(max_examples=20)
@given(seeds, st.sampled_from(["zscore", "minmax", "robust"]), st.sampled_from(["ridge", "lasso"]))
def test_units_change_no_penalized_prediction(seed, scale, penalty):
    table, options = made_up(np.random.default_rng(seed)), {"scale": scale, "penalty": penalty}
    moved = table.with_columns(pl.col("a") * 1e9 + 5e9, pl.col("y") * 1e-3)
    right = predicted(table, "y ~ a + b + g", **options) * 1e-3
    assert predicted(moved, "y ~ a + b + g", **options) == pytest.approx(right, abs=1e-10)


@pytest.mark.parametrize("kind", [pl.Int8, pl.UInt8, pl.Int32, pl.Int64])
def test_integers_never_overflow(random, kind):
    largest = pl.select(kind.max()).item()
    x = pl.Series("x", random.integers(largest // 2, largest, 30), kind)
    table, formula = pl.DataFrame([x, x.reverse().alias("z")]), "y ~ I(x^2) + x:z"
    table = table.with_columns(y=random.normal(size=30))
    assert predicted(table, formula) == pytest.approx(predicted(table.cast(pl.Float64), formula))


@pytest.mark.parametrize("response", ["y", "log(y)", "sqrt(y)", "boxcox(y)", "I(1/y)"])
def test_a_saved_model_predicts_the_same_bits(random, tmp_path, response):
    table = made_up(random, 60)
    result = unbend.lm(table, f"{response} ~ poly(a, 2) + ns(b, df = 3) + g")
    result.save(tmp_path / "model.json")
    assert unbend.load(tmp_path / "model.json").predict(table).equals(result.predict(table))


@pytest.mark.parametrize("rows", [20, 200, 70_000])
@pytest.mark.parametrize(
    ("response", "invert"),
    [
        ("log10(y + 1)", lambda z: 10**z - 1),
        ("sqrt(y)", np.square),
        ("I(1/(y + 9))", lambda z: 1 / z - 9),
        ("boxcox(y, 0.2)", lambda z: (1 + 0.2 * z) ** 5),
    ],
)
def test_the_mean_is_duans_over_every_residual(random, rows, response, invert):
    table = made_up(random, rows)
    result = unbend.lm(table, f"{response} ~ a", weights="w")
    fitted, residual = result.row_table().select("fitted", "residual").to_numpy().T
    right = np.average(invert(fitted[:5, None] + residual), axis=1, weights=table["w"])
    assert result.predict(table.head(5))["prediction"].to_numpy() == pytest.approx(right, rel=1e-10)


def test_no_mean_where_a_residual_crosses_the_pole(random):
    x = np.linspace(0, 1, 50)
    result = unbend.lm(
        pl.DataFrame({"x": x, "y": 1 / (2 - x + random.uniform(-0.5, 0.5, 50))}), "I(1/y) ~ x"
    )
    slope, at_zero = result.coefficients[1].estimate, result.coefficients[0].estimate
    row = result.predict(pl.DataFrame({"x": [(0.1 - at_zero) / slope]})).row(0, named=True)
    assert (row["prediction"], row["median"]) == (None, pytest.approx(10))


@pytest.mark.parametrize("held", [0, 10**6])
def test_many_blocks_on_threads_equal_the_obvious_computation(random, monkeypatch, held):
    monkeypatch.setattr(survey, "_MOST_RESIDUALS", held)
    table = made_up(random, 70_000).with_columns(
        pl.when(pl.int_range(70_000) % 50 > 0).then("a"), c=random.integers(0, 9000, 70_000)
    )
    result = unbend.lm(table, "y ~ a + b", weights="w", cluster="c", se="hc0", threads=2)
    a, b, y, w, c = table.drop_nulls().select("a", "b", "y", "w", "c").to_numpy().T
    x, y = np.column_stack([np.ones(len(a)), a, b]) * np.sqrt(w)[:, None], y * np.sqrt(w)
    bread = np.linalg.inv(x.T @ x)
    e, h = y - x @ (bread @ (x.T @ y)), ((x @ bread) * x).sum(axis=1)
    scores = np.column_stack([np.bincount(c.astype(int), column * e) for column in x.T]) @ bread
    groups = len(np.unique(c))
    right = np.sqrt((scores**2).sum(axis=0) * groups / (groups - 1))
    assert [row.std_error for row in result.coefficients] == pytest.approx(right, rel=1e-9)
    assert result.loo.press == pytest.approx(((e / (1 - h)) ** 2).sum(), rel=1e-10)
    assert result.residual_quartiles == pytest.approx(np.quantile(e, [0, 0.25, 0.5, 0.75, 1]))
    found = {finding.check: finding for finding in result.diagnostics}
    assert found["autocorrelation"].statistic == pytest.approx((np.diff(e) ** 2).sum() / (e @ e))
    assert found["influence"].statistic == pytest.approx(
        (e**2 * h / (1 - h) ** 2).max() / 3 / result.sigma**2
    )
    assert "in a sample of" in found["variance"].sentence
