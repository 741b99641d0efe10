"""Properties of `fit`'s predictions and intervals, on fresh rows from a known law."""

import numpy as np
import polars as pl
import pytest

import unbend

ADDED = ["prediction", "median", "lower", "upper"]


def predicted(train, test, target="price", **options):
    return unbend.fit(train, target, assess=False, **options).predict(test)


def rmse(table):
    return float((table["residual"] ** 2).mean()) ** 0.5


@pytest.mark.parametrize("shape", ["linear", "simple", "flexible"])
@pytest.mark.parametrize("seed", range(3))
def test_units_and_row_order_change_no_prediction(homes, shape, seed):
    train, test = homes(120, seed), homes(50, 99).with_columns(pl.col("area") * 3)
    factors = dict(
        zip(
            ["area", "age", "rent", "price"],
            10 ** np.random.default_rng(seed).uniform(-9, 9, 4),
            strict=True,
        )
    )
    rescaled = [pl.col(name) * factor for name, factor in factors.items()]
    right = predicted(train, test, shape=shape).select(ADDED).to_numpy()
    found = predicted(
        train.reverse().with_columns(rescaled), test.with_columns(rescaled), shape=shape
    )
    np.testing.assert_allclose(found.select(ADDED).to_numpy() / factors["price"], right, rtol=1e-6)


def test_each_shape_beats_the_one_before_where_the_truth_bends(homes):
    train, test = homes(1000), homes(3000, 1)
    shapes = "linear", "simple", "flexible", "auto"
    linear, simple, flexible, auto = (rmse(predicted(train, test, shape=s)) for s in shapes)
    assert linear > simple > flexible == auto


@pytest.mark.parametrize("shape", ["simple", "flexible"])
def test_far_mistyped_and_unseen_values_get_sensible_flagged_predictions(homes, shape):
    train = homes()
    strange = [("area", 1e12), ("area", 0.0), ("area", -5.0), ("age", 2024.0), ("rent", -1e300)]
    strange += [("kind", "castle"), ("kind", None), ("area", None)]
    rows = [train[0].with_columns(pl.lit(v, train.schema[c]).alias(c)) for c, v in strange]
    found = predicted(train, pl.concat(rows), shape=shape)
    assert found["flag"].null_count() == 0
    values = found.select(ADDED).to_numpy()
    assert (values >= 0).all()
    assert found["prediction"].max() < 3 * train["price"].max()
    assert found["prediction"].is_between(found["lower"], found["upper"]).all()


def test_a_line_runs_on_for_a_while_beyond_its_range():
    x = np.linspace(10, 20, 200)
    train = pl.DataFrame({"x": x, "y": 3 * x + np.random.default_rng(0).normal(0, 0.1, 200)})
    found = predicted(train, pl.DataFrame({"x": [6.0, 24.0]}), "y")
    assert found["prediction"].to_list() == pytest.approx([18, 72], rel=0.01)


def test_a_target_that_is_never_negative_gets_no_negative_bound():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    train = pl.DataFrame({"x": x, "y": np.maximum(x + random.normal(size=300), 0)})
    found = predicted(train, pl.DataFrame({"x": np.linspace(-9, 3, 30)}), "y", shape="linear")
    assert found.select(ADDED).to_numpy().min() == 0


@pytest.mark.parametrize("target", ["y", "log(y) ~ x"])
@pytest.mark.parametrize("widening", [-0.25, 0.25])
def test_means_and_intervals_hold_in_every_fifth_under_unequal_variance(target, widening):
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        x = random.uniform(-1, 1, rows)
        noise = (0.5 + widening * x) * random.normal(size=rows)
        return pl.DataFrame({"x": x, "y": np.exp(1 + 1.5 * x + noise)})

    found = predicted(draw(6000, 0), draw(50_000, 1), target).sort("prediction")
    for fifth in found.iter_slices(10_000):
        assert fifth["prediction"].mean() == pytest.approx(fifth["y"].mean(), rel=0.04)
        held = fifth["y"].is_between(fifth["lower"], fifth["upper"]).mean()
        assert 0.925 < held < 0.975


@pytest.mark.parametrize(("rows", "columns"), [(30, 5), (60, 25), (100, 150)])
def test_intervals_hold_when_the_search_has_many_choices_for_its_rows(rows, columns):
    held = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        x = random.lognormal(sigma=0.5, size=(rows + 300, columns))
        frame = pl.DataFrame(x).with_columns(
            y=20 + x[:, :3] @ [3, 2, 1] + random.normal(size=len(x))
        )
        found = predicted(frame[:rows], frame[rows:], "y")
        held.append(found["y"].is_between(found["lower"], found["upper"]).mean())
    assert 0.9 < np.mean(held) < 0.985


def test_precision_weights_narrow_the_intervals_as_they_should():
    random = np.random.default_rng(0)
    x, w = random.normal(size=3000), random.choice([10.0, 160.0], 3000)
    frame = pl.DataFrame({"x": x, "w": w, "y": x + random.normal(size=3000) / w**0.5})
    found = predicted(frame, pl.DataFrame({"x": [0.0, 0.0], "w": [10, 160]}), "y", weights="w")
    widths = (found["upper"] - found["lower"]).to_numpy()
    assert widths == pytest.approx(2 * 1.96 / np.sqrt([10, 160]), rel=0.1)


def test_a_few_real_columns_are_found_among_thousands():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 2000))
    frame = pl.DataFrame(x).with_columns(y=x[:, 5:8] @ [3, 2, 1] + random.normal(size=400))
    result = unbend.fit(frame[:200], "y", assess=False)
    assert result.model.design.columns == ("column_5", "column_6", "column_7")
    assert rmse(result.predict(frame[200:])) < 1.15


def test_many_weak_columns_are_shrunk_together():
    random = np.random.default_rng(0)
    hidden = random.normal(size=400)
    x = 0.3 * hidden[:, None] + random.normal(size=(400, 600))
    frame = pl.DataFrame(x).with_columns(y=hidden + random.normal(0, 0.3, 400))
    result = unbend.fit(frame[:100], "y", assess=False)
    found = result.predict(frame[100:])
    assert len(result.coefficients) > 100
    assert rmse(found) < 0.45
    assert found["y"].is_between(found["lower"], found["upper"]).mean() > 0.88


@pytest.mark.parametrize("rows", [6000, 30_000])
def test_thousands_of_levels_come_near_the_best_possible_error(rows):
    random = np.random.default_rng(0)
    shop, x = random.integers(0, 1500, rows + 5000), random.normal(size=rows + 5000)
    y = random.normal(size=1500)[shop] + x + random.normal(0, 0.5, len(x))
    frame = pl.DataFrame({"shop": [f"s{k}" for k in shop], "x": x, "y": y})
    found = predicted(frame[:rows], frame[rows:], "y", keep="shop")
    seen = np.bincount(shop[:rows], minlength=1500)[shop[rows:]]
    best = np.mean(0.25 + 1 / (1 + seen / 0.25)) ** 0.5  # With the variances known.
    assert rmse(found) < 1.05 * best
    assert 0.93 < found["y"].is_between(found["lower"], found["upper"]).mean() < 0.97


def test_a_saved_model_predicts_the_same_bits(homes, tmp_path):
    result = unbend.fit(homes(), "price", shape="flexible", assess=False)
    result.save(tmp_path / "model.json")
    assert (
        unbend.load(tmp_path / "model.json")
        .predict(homes(50, 1))
        .equals(result.predict(homes(50, 1)))
    )


def test_a_category_with_many_levels_can_be_the_only_predictor():
    random = np.random.default_rng(0)
    shop = random.integers(0, 150, 900)
    y = random.normal(size=150)[shop] + random.normal(0, 0.3, 900)
    result = unbend.fit(pl.DataFrame({"shop": [f"s{k}" for k in shop], "y": y}), "y ~ shop")
    assert result.formula == "y ~ shop"
    assert result.cv.rmse <= result.cv.baseline_rmse < 0.5 * result.cv.mean_rmse
    assert result.importance[0].size == pytest.approx(0.95, abs=0.05)


@pytest.mark.parametrize("typed", [5000.0, -999.0])
@pytest.mark.parametrize("rows", [400, 30_000])
def test_one_mistyped_training_value_does_not_flatten_a_slope(typed, rows):
    random = np.random.default_rng(0)
    x = random.normal(50, 10, rows + 1000)
    y = 20 + 0.5 * x + random.normal(size=len(x))
    frame = pl.DataFrame({"x": np.append(typed, x[1:]), "y": y})
    result = unbend.fit(frame[:rows], "y", assess=False)
    assert rmse(result.predict(frame[rows:])) < 1.05
    assert ("x", "stray") in {(each.column, each.choice) for each in result.decisions}
    assert result.predict(frame[:1])["flag"][0]


def test_a_far_value_that_lies_on_the_line_is_believed():
    random = np.random.default_rng(0)
    x = np.append(random.normal(50, 10, 200), 900)
    frame = pl.DataFrame({"x": x, "y": 2 * x + random.normal(size=201)})
    assert abs(predicted(frame, frame[-1], "y")["residual"][0]) < 5


def held(table):
    return table["y"].is_between(table["lower"], table["upper"]).mean()


def shops(rows, seed, levels=20, spread=10.0):
    """Every seed has the same shops."""
    random = np.random.default_rng(seed)
    shop, x = random.integers(0, levels, rows), random.normal(size=rows)
    mean = 100 + 5 * x + np.random.default_rng(99).normal(0, spread, levels)[shop]
    columns = {"shop": [f"s{k}" for k in shop], "x": x, "y": mean + random.normal(size=rows)}
    return pl.DataFrame(columns), mean


@pytest.mark.parametrize("gaps", [0, 300])
def test_intervals_widen_for_a_filled_cell_and_only_there(gaps):
    train, test = shops(2000, 0)[0], shops(3000, 1)[0]
    train = train.with_columns(x=pl.when(pl.int_range(2000) >= gaps).then("x"))
    result = unbend.fit(train, "y", assess=False)
    for rows in test, test.with_columns(x=pl.lit(None, pl.Float64)):
        assert 0.92 < held(result.predict(rows)) < 0.975


@pytest.mark.parametrize("levels", [40, 200])
def test_intervals_widen_for_an_unseen_level(levels):
    test = shops(3000, 1, levels)[0].with_columns(shop=pl.lit("new"))
    assert 0.88 < held(predicted(shops(2000, 0, levels)[0], test, "y")) < 0.995


def test_confidence_intervals_allow_for_the_levels_effects():
    frame, mean = shops(600, 0, levels=150, spread=2)
    found = unbend.fit(frame, "y", assess=False).predict(frame, interval="confidence")
    assert held(found.with_columns(y=mean)) > 0.9


def test_intervals_follow_a_noisy_group():
    random = np.random.default_rng(0)
    x, noisy = random.uniform(0, 10, 8000), random.random(8000) < 0.2
    y = 50 + 3 * x + random.normal(size=8000) * np.where(noisy, 10, 1)
    frame = pl.DataFrame({"x": x, "noisy": noisy, "y": y})
    for group in predicted(frame[:2000], frame[2000:], "y").partition_by("noisy"):
        assert 0.92 < held(group) < 0.975


@pytest.mark.parametrize("spread", [0.0, 10.0])
def test_thin_levels_that_are_kept_are_shrunk_only_where_they_are_alike(spread):
    frame, mean = shops(80, 0, 40, spread)
    result = unbend.fit(frame, "y", shape="linear", keep="shop", assess=False)
    unshrunk = unbend.lm(frame, "y ~ x + shop").predict(frame)["prediction"]
    found = result.predict(frame)
    assert found["flag"].is_null().all()
    ratio = ((found["prediction"] - mean) ** 2).mean() / ((unshrunk - mean) ** 2).mean()
    assert ratio < (1.1 if spread else 0.6)


def test_a_default_fit_forecasts_a_trend_with_seasons():
    day = np.arange(1185)
    noise = np.random.default_rng(0).normal(0, 2, len(day))
    y = 100 + 0.05 * day + 10 * np.sin(2 * np.pi * day / 365.25) + noise
    frame = pl.DataFrame({"date": np.datetime64("2018-01-10") + day, "y": y})
    assert rmse(predicted(frame[:1095], frame[1095:], "y")) < 2.6


def test_an_interval_stays_open_where_the_prediction_is_capped():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 500)
    train = pl.DataFrame({"x": x, "y": np.exp(x / 2 + random.normal(0, 0.1, 500))})
    near, far = predicted(train, pl.DataFrame({"x": [10.0, 14.0]}), "y").iter_rows(named=True)
    assert far["upper"] - far["lower"] > near["upper"] - near["lower"]


def test_a_long_tail_is_followed_far_beyond_its_range():
    random = np.random.default_rng(0)
    size = random.lognormal(sigma=1.3, size=300)
    train = pl.DataFrame({"size": size, "y": 3 * size * random.lognormal(sigma=0.1, size=300)})
    found = predicted(train, pl.DataFrame({"size": [2.5 * size.max()]}), "y")
    assert found["prediction"][0] == pytest.approx(7.5 * size.max(), rel=0.15)


def test_two_large_categories_that_overlap_keep_honest_intervals():
    random = np.random.default_rng(0)
    model = random.integers(0, 700, 4000)
    engine = np.where(random.random(4000) < 0.7, model // 2, random.integers(0, 350, 4000))
    x = random.normal(size=4000)
    y = 3 * x + random.normal(0, 0.7, 700)[model] + random.normal(size=4000)
    labels = {"model": [f"m{k}" for k in model], "engine": [f"e{k}" for k in engine]}
    frame = pl.DataFrame({**labels, "x": x, "y": y})
    result = unbend.fit(frame[:700], "y", assess=False)
    assert result.diagnosis.sigma > 0.5
    assert 0.74 < held(result.predict(frame[700:], level=0.8)) < 0.86


def test_groups_get_a_penalty_for_their_number_and_not_for_their_rows():
    def units(count, seed):
        random = np.random.default_rng(seed)
        unit, x = np.repeat(np.arange(count), 20), random.normal(size=(count, 15))
        y = (x.sum(axis=1) / 4 + random.normal(size=count))[unit] + random.normal(0, 0.1, len(unit))
        return pl.DataFrame(x[unit]).with_columns(y=y, unit=unit)

    test = units(300, 99)
    errors = [
        [rmse(predicted(units(25, seed), test, "y", shape="linear", **how)) for seed in range(5)]
        for how in ({"group": "unit"}, {"drop": "unit"})
    ]
    assert np.mean(errors[0]) < 0.9 * np.mean(errors[1])
