"""Many series, against tables whose truth is known and against slow versions by hand."""

import json
import runpy
from datetime import date

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.search.series.smoothing import smooth
from unbend.search.settings import SeriesSettings

MONTHS = 84
LAST = date(2020, 12, 1)  # The year after it is the future.


def make_truth(count=40, seed=0, elasticity=0.0, lift=1.0):
    """Sizes run over four orders, and each series has its own trend, peak and noise."""
    random = np.random.default_rng(seed)
    t, k = (each.ravel() for each in np.mgrid[:MONTHS, :count])
    size = np.exp(random.uniform(2, 11, count))
    slope = random.normal(0, 0.004, count)
    season = random.uniform(0.1, 0.3, count)[k] * np.cos((t - k % 3) * np.pi / 6)
    # Large series are dear, and promotions come with the peak: both would fool a pooled fit.
    price = size[k] ** 0.2 * random.uniform(0.8, 1.2, len(t))
    promo = random.random(len(t)) < 0.15 + season.clip(0)
    mean = size[k] * np.exp(slope[k] * t + season) * price**elasticity * lift**promo
    noise = np.where(k % 2, 0.02, 0.1)
    return pl.DataFrame(
        {
            "when": (np.datetime64("2015-01") + t).astype("datetime64[D]"),
            "item": [f"item {each}" for each in k],
            "region": np.array(["north", "south", "east", "west"])[k % 4],
            "price": price,
            "promo": promo,
            "mean": mean,
            "noise": noise,
            "y": mean * np.exp(noise * random.normal(size=len(t)) - noise**2 / 2),
        }
    )


def split(truth, *columns):
    past = truth.filter(pl.col("when") <= LAST).select("when", "item", *columns, "y")
    return past, truth.filter(pl.col("when") > LAST)


def forecast(table, **options):
    return unbend.fit(table, "y", time="when", **{"assess": False} | options)


def misses(result, future):
    rows = result.predict(future)
    return (rows["prediction"] / rows["mean"]).log().abs().to_numpy()


@pytest.fixture(scope="module")
def tables():
    return split(make_truth(), "region")


@pytest.fixture(scope="module")
def assessed(tables):
    return forecast(tables[0], assess=True, folds=2)


def test_each_series_follows_its_own_size_trend_and_season(assessed, tables):
    found = misses(assessed, tables[1])
    assert found.mean() < 0.04 and found.max() < 0.2


def test_intervals_suit_each_series():
    past, future = split(make_truth(count=200, seed=1))
    rows = forecast(past).predict(future)
    by_noise = rows.group_by("noise").agg(
        held=pl.col("y").is_between("lower", "upper").mean(),
        width=((pl.col("upper") - pl.col("lower")) / pl.col("mean")).mean(),
    )
    quiet, noisy = by_noise.sort("noise").to_dicts()
    assert 0.9 < quiet["held"] < 0.995 and 0.9 < noisy["held"] < 0.995
    assert noisy["width"] > 3 * quiet["width"]


def test_price_and_promotions_keep_their_effects():
    past, future = split(make_truth(elasticity=-1.5, lift=1.3), "price", "promo")
    result = forecast(past)

    def ratio(**changed):
        after = result.predict(future.with_columns(**changed))["prediction"]
        return (after / result.predict(future.with_columns(promo=False))["prediction"]).mean()

    assert ratio(promo=True) == pytest.approx(1.3, rel=0.02)
    assert ratio(promo=False, price=pl.col("price") * 1.1) == pytest.approx(1.1**-1.5, rel=0.02)
    assert misses(result, future).mean() < 0.04
    level = np.mean(result.forecast.seasons[0].means)
    assert level == pytest.approx(future["mean"].mean(), rel=0.1)
    assert {each.columns[0] for each in result.drivers} == {"price", "promo"}
    assert result.what_if("price = price * 1.1").percent_change == pytest.approx(-13.3, abs=1.5)
    with pytest.raises(unbend.UnbendError, match="vary within one"):
        result.what_if("item = 'item 1'")


def test_effects_that_add_are_found_to():
    truth = make_truth().with_columns(mean=pl.col("mean").log() * 30 + 25 * pl.col("promo"))
    noise = np.random.default_rng(0).normal(size=len(truth))
    past, future = split(truth.with_columns(y=pl.col("mean") + noise), "promo")
    result = forecast(past)
    on, off = (result.predict(future.with_columns(promo=b))["prediction"] for b in (True, False))
    assert (on - off).to_numpy() == pytest.approx(25, abs=0.3)


def test_series_may_start_late_stop_early_and_be_named_by_numbers():
    truth = make_truth(count=48).with_columns(k=pl.col("item").str.slice(5).cast(int))
    truth = truth.with_columns(shop=pl.col("k") // 6, line=pl.col("k") % 6)
    year = pl.col("when").dt.year()
    truth = truth.filter(year >= 2015 + pl.col("k") % 5, (pl.col("k") != 7) | (year < 2019))
    past, future = split(truth, "shop", "line", "promo")
    result = forecast(past.drop("item"))
    assert result.forecast.series == ("shop", "line")
    assert (result.series.count, result.series.running) == (48, 47)
    assert misses(result, future).mean() < 0.05


def test_a_new_series_borrows_its_season_and_leaves_the_others_alone(tables):
    past, future = tables
    new = pl.DataFrame({"when": [date(2020, 11, 1), LAST], "item": "new", "y": [5e5, 5.5e5]})
    before = forecast(past.drop("region"))
    after = forecast(pl.concat([past.drop("region"), new]))
    old, still = (each.predict(future)["prediction"].to_numpy() for each in (before, after))
    assert still == pytest.approx(old, rel=0.003)
    own = after.predict(ahead=12).filter(item="new")
    assert own["prediction"].mean() == pytest.approx(4.7e5, rel=0.1)
    assert own["prediction"][1] > 1.2 * own["prediction"][7]
    assert own["flag"].str.contains("few training rows").all()


def test_series_that_are_mostly_zeros_keep_their_total():
    random = np.random.default_rng(0)
    truth = make_truth(count=200).with_columns(mean=pl.col("item").hash() % 8 / 20)
    past, future = split(truth.with_columns(y=random.poisson(truth["mean"])))
    rows = forecast(past).predict(future)
    assert rows["prediction"].sum() == pytest.approx(rows["mean"].sum(), rel=0.1)
    assert rows.select(pl.col("y").is_between("lower", "upper").mean()).item() > 0.94


def test_a_target_below_0_is_forecast():
    past, future = split(make_truth().with_columns(pl.col("y", "mean").log() - 6))
    rows = forecast(past).predict(future)
    assert (rows["prediction"] - rows["mean"]).abs().mean() < 0.04


def test_a_typo_is_judged_within_its_series(tables):
    past, future = tables
    smallest = past.filter(when=LAST).sort("y")["item"][0]
    slip = (pl.col("item") == smallest) & (pl.col("when") == LAST)
    result = forecast(past.with_columns(pl.col("y") * (1 + 99 * slip)))
    assert result.rows_set_aside == 1 and misses(result, future).max() < 0.2
    assert forecast(past).rows_set_aside == 0


def test_an_unseen_series_and_an_early_date_are_flagged(assessed, tables):
    rows = pl.DataFrame({"when": [date(2021, 1, 1), date(1999, 1, 1)], "item": ["?!", "item 3"]})
    found = assessed.predict(rows)
    assert found["flag"].to_list() == ["unseen level: item", "beyond the training range: when"]
    assert np.isfinite(found.select("prediction", "lower", "upper").to_numpy()).all()
    last = tables[0].filter(when=LAST)["y"]
    assert last.is_between(found["lower"][0], found["upper"][0]).mean() > 0.8


def test_the_record_equals_refits_by_hand(assessed, tables):
    past = tables[0]
    tested = []
    for year in 2019, 2020:
        early = past.filter(pl.col("when").dt.year() < year)
        naive = early.select(pl.col("when").dt.offset_by("1y"), "item", naive="y")
        rows = forecast(early).predict(past.filter(pl.col("when").dt.year() == year))
        tested.append(rows.join(naive, on=["when", "item"]))
    rows = pl.concat(tested)
    by_item = rows.group_by("item").agg(
        ratio=(pl.col("residual") ** 2).mean().sqrt()
        / ((pl.col("y") - pl.col("naive")) ** 2).mean().sqrt()
    )
    record = assessed.series.record
    assert record.typical_ratio == pytest.approx(by_item["ratio"].median())
    assert record.wins == (by_item["ratio"] < 1).sum()
    assert record.worst[0].name == by_item.sort("ratio")["item"][-1]
    assert assessed.cv.rmse == pytest.approx((rows["residual"] ** 2).mean() ** 0.5)
    said = " ".join(str(assessed).split())
    assert "beats repeating the last year" in said and record.worst[0].name in said


def test_the_verdict_says_when_it_loses():
    """Each month of each series is a walk of its own, so last year's value is the best guess."""
    steps = np.random.default_rng(0).normal(size=(MONTHS // 12, 12 * 40))
    table = make_truth().select("when", "item", y=50 + steps.cumsum(axis=0).cumsum(axis=0).ravel())
    said = " ".join(str(forecast(table, assess=True, folds=2)).split())
    assert "it loses to repeating the last year" in said


def test_the_model_is_saved_explained_exported_and_reported(assessed, tables, tmp_path):
    future = pl.concat([tables[0][::97].select("when", "item"), tables[1].select("when", "item")])
    predicted = assessed.predict(future)
    assessed.save(tmp_path / "m.json")
    assert unbend.load(tmp_path / "m.json").predict(future).equals(predicted)
    shares = assessed.explain(future)
    total = shares["typical"] + shares["share_item"] + shares["share_when"]
    assert total.to_numpy() == pytest.approx(predicted["prediction"].to_numpy())
    assessed.export("python", tmp_path / "m.py")
    exported = runpy.run_path(tmp_path / "m.py")["predict"]
    assert [*map(exported, future.to_dicts())] == pytest.approx(predicted["prediction"].to_list())
    assessed.report(tmp_path / "m.html")
    assert "The worst one" in (tmp_path / "m.html").read_text()
    assert json.loads(assessed.to_json())["series"]["count"] == 40


def test_the_size_of_a_model_follows_its_series_and_not_its_rows(tables, tmp_path):
    sizes = []
    for first in 2015, 2018:
        forecast(tables[0].filter(pl.col("when").dt.year() >= first)).save(tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[0] < 1.1 * sizes[1]


def test_totals_by_a_column_that_describes_the_series(assessed, tables):
    found = assessed.predict(ahead=12, total=True, by="region").sort("region")
    truth = tables[1].group_by("region").agg(pl.col("mean").sum()).sort("region")["mean"]
    assert found["prediction"].to_numpy() == pytest.approx(truth.to_numpy(), rel=0.06)
    assert ((found["lower"] < truth) & (truth < found["upper"])).all()


def test_one_smoother_is_the_damped_trend_of_the_textbook():
    z = np.random.default_rng(0).normal(size=(30, 3)).cumsum(axis=0)
    z[10:13, 1] = z[:8, 2] = np.nan
    rules = SeriesSettings(rates=(0.3,), trends=((0.2, 0.9),), first_trend=0, trend_prior=0)
    found = smooth(z, np.array([1.0, 4.0]), 3, rules).levels
    for series, own in zip(z.T, found.T, strict=True):
        level = trend = rows = 0
        for value in series:
            trend *= 0.9
            if not np.isnan(value):
                rows += 1
                step = max(0.3, 1 / rows) * (value - level - trend)
                level, trend = level + trend + step, trend + 0.2 * step * (rows > 1)
        ahead = [level + trend * sum(0.9**k for k in range(1, h + 1)) for h in (1, 4)]
        assert own == pytest.approx(ahead)


def test_small_counts_keep_their_effects_and_their_intervals():
    """Many stretches are all zeros, and most of the price's spread lies between the series."""
    truth = make_truth(count=300, elasticity=-2, lift=1.5)
    usual = pl.col("mean").mean().over("item")
    truth = truth.with_columns(
        mean=pl.col("mean") / usual * (pl.col("price").mean().over("item") / 4)
    )
    past, future = split(truth.with_columns(y=np.random.default_rng(0).poisson(truth["mean"])))
    columns = truth.select("when", "item", "price", "promo")
    result = forecast(past.join(columns, on=["when", "item"]))
    slopes = {each.term: each.estimate for each in result.coefficients}
    assert slopes == pytest.approx({"log(price)": -2, "promoTRUE": np.log(1.5)}, rel=0.1)
    price = next(each for each in result.drivers if each.columns == ("price",))
    assert price.what_if == "price = price * 1.1" and price.ratio == pytest.approx(0.83, abs=0.02)
    rows = result.predict(future)
    assert rows.select(pl.col("y").is_between("lower", "upper").mean()).item() > 0.92


def test_a_column_that_spoils_the_last_periods_is_left_out():
    """It tracked the target until the last year, and then went its own way."""
    past, _ = split(make_truth())
    late = pl.col("when").dt.year() == 2020
    result = forecast(past.with_columns(index=pl.col("y") * (1 + 2 * late)))
    assert result.forecast.needs == () and 'better without "index"' in " ".join(str(result).split())


def test_daily_series_share_their_holidays():
    days = np.arange("2021-01-01", "2024-01-01", dtype="datetime64[D]")
    t, k = (each.ravel() for each in np.mgrid[: len(days), :4])
    table = pl.DataFrame({"when": days[t], "item": np.array([*"abcd"])[k]})
    closed = (table["when"].dt.strftime("%m-%d") == "12-25").to_numpy()
    mean = 10.0 ** (k + 1) * (1 + 0.1 * k * (t % 7 == 2)) * np.where(closed, 0.2, 1)
    noise = np.random.default_rng(0).lognormal(0, 0.03, len(t))
    table = table.with_columns(mean=mean, y=mean * noise)
    result = forecast(table.filter(pl.col("when") < date(2023, 12, 1)).drop("mean"))
    assert [each.name for each in result.forecast.holidays] == ["Dec 25"]
    assert misses(result, table.tail(4 * 31)).max() < 0.08
