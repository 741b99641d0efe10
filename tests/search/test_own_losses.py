"""`fit` on ratings, times, percentiles, counts and claims whose truth is known."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, ndtri

import unbend
from unbend.sklearn import UnbendRegressor

ROWS = 2400
KINDS = {
    "rating": ("y", {"family": "ordinal"}, "the chance that y is 4", "calibration"),
    "time": ("Surv(y, ended)", {}, "the median y", "survival"),
    "percentile": ("y", {"quantile": 0.9}, "the 90th percentile of y", "calibration"),
    "count": ("y", {"family": "negbin"}, "y", "counts"),
    "claim": ("y", {"family": "tweedie"}, "y", "calibration"),
}


def truth(kind, a, b, treated):
    """What the drivers speak of."""
    eta = np.sin(2 * a) + a * b / 3 + treated / 2
    if kind == "rating":
        return expit(2 * eta - 2)
    return eta + ndtri(0.9) / 2 if kind == "percentile" else np.exp(eta)


def made_up(kind, rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    a, b, noise = random.uniform(-2, 2, (3, rows))
    treated = 1.0 * (random.random(rows) < expit(a))
    size = truth("time", a, b, treated)
    table = pl.DataFrame({"a": a, "b": b, "noise": noise, "treated": treated})
    if kind == "time":
        ends, leaves = random.lognormal(np.log(size), 0.6), random.exponential(5, rows)
        return table.with_columns(y=np.minimum(ends, leaves), ended=ends < leaves)
    y = {
        "rating": 1 + np.digitize(random.logistic(2 * np.log(size)), [-1, 0.5, 2]),
        "percentile": random.normal(np.log(size), 0.5),
        "count": random.poisson(random.gamma(3, size / 3)),
        "claim": random.gamma(random.poisson(size**0.5), size**0.5),
    }[kind]
    return table.with_columns(y=y)


@cache
def fitted(kind):
    target, options, *_ = KINDS[kind]
    return unbend.fit(made_up(kind), f"{target} ~ .", folds=3, **options)


def columns(table):
    return table["a", "b", "treated"].to_numpy().T


each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_the_curve_and_the_pair_are_found(kind):
    result = fitted(kind)
    new = made_up(kind, 1000, seed=1)
    right = truth(kind, *columns(new))
    found = result.predict(new)["chance_4" if kind == "rating" else "prediction"].to_numpy()
    assert np.abs(found - right).mean() < 0.2 * right.std()
    assert result.cv.against_baseline.upper < 1
    shown = {each.columns[0] for each in result.drivers if each.clear and each.share > 0.01}
    assert shown == {"a", "b", "treated"}


@each_kind
def test_a_what_if_is_in_the_target_s_own_terms(kind):
    a, b, _ = columns(made_up(kind))
    right = np.mean(truth(kind, a, b, 1) - truth(kind, a, b, 0))
    found = fitted(kind).what_if("treated = 1", against="treated = 0")
    reach = (found.upper - found.lower) / 2
    assert abs(found.estimate - right) < 1.5 * reach < right
    assert f"What drives {KINDS[kind][2]} (" in str(fitted(kind))


@each_kind
def test_a_saved_model_keeps_its_promise_and_its_shares_add_up(kind, tmp_path):
    fitted(kind).save(tmp_path / "model.json")
    model = unbend.load(tmp_path / "model.json")
    new = made_up(kind, 4000, seed=1)
    assert model.score(new).loss == pytest.approx(fitted(kind).cv.loss, rel=0.08)
    found = model.explain(new.head(20))
    total = found.select(pl.sum_horizontal("typical", "^share_.*$")).to_series()
    name = "chance_4" if kind == "rating" else "prediction"
    assert total.to_list() == pytest.approx(model.predict(new.head(20))[name].to_list())


@each_kind
def test_the_report_has_the_chart_of_its_kind(kind):
    assert fitted(kind).plot(KINDS[kind][3]).axes


def test_the_distribution_s_own_parameters_are_found():
    assert fitted("count").theta == pytest.approx(3, rel=0.25)
    assert fitted("claim").power == pytest.approx(1.5, abs=0.11)
    assert (fitted("time").family, fitted("time").sigma) == ("lognormal", pytest.approx(0.6, 0.07))
    new = made_up("percentile", 10_000, seed=1)
    below = fitted("percentile").predict(new).select(pl.col("y") <= pl.col("prediction"))
    assert below.mean().item() == pytest.approx(0.9, abs=0.015)


def test_noise_seldom_drives_a_percentile():
    clear = 0
    for seed in range(40):
        x, noise, error = np.random.default_rng(seed).normal(size=(3, 250))
        result = unbend.fit({"x": x, "z": noise, "y": x + error}, "y", quantile=0.95, assess=False)
        clear += any(each.clear and each.columns == ("z",) for each in result.drivers)
    assert clear <= 4


@pytest.mark.parametrize("kind", ["rating", "percentile"])
def test_the_regressor_gives_the_prediction(kind):
    table = made_up(kind, 300).to_pandas()
    y = table.pop("y")
    regressor = UnbendRegressor(**KINDS[kind][1]).fit(table, y)
    expected = regressor.model_.predict(table)["prediction"]
    assert regressor.predict(table) == pytest.approx(expected.to_numpy())


def labelled(*labels):
    table = made_up("rating", 300)
    return table.with_columns(pl.col("y").replace_strict(dict(enumerate(labels, 1))))


def test_an_order_that_is_declared_or_plain_needs_no_option():
    metals = ["tin", "bronze", "silver", "gold"]
    table = labelled(*metals)
    in_pandas = table.to_pandas().astype({"y": pd.CategoricalDtype(metals, ordered=True)})
    worded = labelled("Never", "Rarely", "Often", "Always")
    expected = unbend.fit(table, "y", order=metals, assess=False).predict(table)["chance_gold"]
    for each in table.cast({"y": pl.Enum(metals)}), in_pandas, worded:
        found = unbend.fit(each, "y", assess=False).predict(table)[:, -1]
        assert found.to_list() == pytest.approx(expected.to_list())
    with pytest.raises(unbend.UnbendError, match=r"no known order.*--order"):
        unbend.fit(table, "y")


@pytest.mark.parametrize("top", [2, 4])
def test_a_table_of_counts_is_fitted_as_its_cases_are(top):
    cases = made_up("rating").select(pl.col("a") > 0, "treated", pl.col("y").clip(1, top))
    counts = cases.group_by(pl.all(), maintain_order=True).len("n")
    options = {"family": "ordinal"} if top > 2 else {}
    found = unbend.fit(counts, "y", weights="n", **options)
    expected = unbend.fit(cases, "y", **options)
    assert found.rows == ROWS
    assert found.cv.against_mean.ratio == pytest.approx(expected.cv.against_mean.ratio, abs=0.01)


def timed(**marks):
    table = made_up("time", 300)
    return table.select("a", "b", days=pl.col("y"), **marks)


ENDED = pl.col("ended").cast(int)


@pytest.mark.parametrize(
    ("table", "event"),
    [
        (timed(event=ENDED), "event"),
        (timed(censored=1 - ENDED), "censored == 0"),
        (timed(status=1 + ENDED), "status == 2"),
        (timed(status=ENDED * (1 + (pl.col("a") > 0))), "status == CODE"),
        (timed(fate=ENDED.replace_strict({0: "alive", 1: "dead"})), "fate == 'dead'"),
        (timed(x=1 * (pl.col("y") < 2)).with_columns(pl.col("days").clip(0, 2)), "x"),
        (timed(cens=1 * (pl.col("y") > 2)), "cens == 0"),
    ],
)
def test_a_mark_of_censoring_names_the_formula(table, event):
    with pytest.raises(unbend.UnbendError) as refusal:
        unbend.fit(table, "days")
    assert f'"Surv(days, {event}) ~ ."' in str(refusal.value)
    assert unbend.fit(table, "days", keep=table.columns[-1], assess=False).rows == 300


def test_another_yes_or_no_is_no_mark():
    assert unbend.fit(timed(smoker=pl.col("treated")), "days", assess=False).rows == 300


@pytest.mark.parametrize("function", [unbend.lm, unbend.fit])
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(a, ended) ~ b", {}, "times above 0.*row 2"),
        ("Surv(y, round(a)) ~ b", {}, "must be yes or no"),
        ("Surv(y, y < 0) ~ b", {}, "happens in no row"),
        ("Surv(y, y + 1, ended) ~ b", {}, "late entry"),
        ("Surv(y, ended) ~ b", {"family": "poisson"}, "weibull, lognormal or gaussian"),
        ("Surv(y, ended) ~ b | treated", {}, "cannot be absorbed"),
        ("y ~ b", {"family": "weibull"}, "Write .Surv"),
        ("mark ~ b", {"order": "p,q"}, '"r", which --order does not list'),
        ("mark ~ b", {"order": "p,q,r,p"}, "twice"),
        ("mark ~ b", {"family": "ordinal"}, "order of its levels is not known"),
        ("y ~ b", {"quantile": 90}, "between 0 and 1"),
        ("y ~ b", {"quantile": 0}, "between 0 and 1"),
        ("y ~ b", {"power": 0.5}, "from 1 to 5"),
        ("a ~ b", {"family": "negbin"}, "from 0 up"),
    ],
)
def test_refusals(function, formula, options, message):
    table = made_up("time", 60).with_columns(mark=pl.Series([*"pqr"] * 20))
    with pytest.raises(unbend.UnbendError, match=message):
        function(table, formula, **options)


def test_helper_processes_can_be_handed_a_filtered_table():
    assert unbend.fit(made_up("count"), "y", where="a > -1.5", folds=2, threads=2).cv.rows > 2000


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["rating", "time"])
def test_a_small_table_with_few_events_or_a_lone_level_is_fitted(kind, seed):
    table = made_up(kind, 30, seed)
    if kind == "rating":
        table[0, "y"] = 5
        table[1, "y"] = 6
    target, options, *_ = KINDS[kind]
    assert 0 < unbend.fit(table, f"{target} ~ .", **options).cv.loss < 5


@each_kind
def test_a_forecast_keeps_its_likelihood(kind):
    target, options, *_ = KINDS[kind]
    table = made_up(kind, 800).with_row_index("day")
    result = unbend.fit(table, f"{target} ~ .", time="day", folds=2, **options)
    assert result.cv.against_mean.upper < 1
    assert kind != "count" or result.model.outcome.back.family.theta == pytest.approx(3, rel=0.4)


def test_a_forecast_of_steady_counts_has_intervals_as_narrow_as_its_theta():
    counts = np.random.default_rng(0).poisson(1000, 400)
    table = pl.DataFrame({"day": np.arange(400), "y": counts})
    result = unbend.fit(table[:-10], "y", time="day", family="negbin", assess=False)
    ahead = result.predict(table[-10:])
    assert (ahead["upper"] - ahead["lower"]).mean() == pytest.approx(4 * 1000**0.5, rel=0.4)


def test_every_mark_is_named_and_a_column_that_gives_the_event_away_is_a_leak():
    with pytest.raises(unbend.UnbendError, match=r"days, relapse\).*days, death\)"):
        unbend.fit(timed(relapse=1 * (pl.col("a") > 0), death=ENDED), "days")
    table = timed(death=ENDED, cause=pl.when("ended").then(pl.col("noise") > 0))
    said = " ".join(str(unbend.fit(table, "Surv(days, death) ~ .", assess=False)).split())
    assert '"cause" may be the target in disguise' in said
