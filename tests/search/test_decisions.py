"""What `fit` decides and says, and what it refuses."""

import re

import numpy as np
import polars as pl
import pytest

import unbend
from unbend import UnbendError
from unbend.terminal import WIDTH, width


def choices(result, topic):
    return {(d.column, d.choice) for d in result.decisions if d.topic == topic}


def test_known_transforms_are_found_and_straight_columns_left_alone():
    random = np.random.default_rng(0)
    a, b, c, d, e = random.lognormal(sigma=0.6, size=(5, 1000))
    y = np.log(a) + 2 * b**0.5 + c**2 / 6 + 1 / d + e + random.normal(0, 0.2, 1000)
    result = unbend.fit(pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e, "y": y}), "y")
    assert result.formula == "y ~ log(a) + sqrt(b) + I(c^2) + I(1/d) + e"
    assert result.shape == "simple"
    assert {d.topic for d in result.decisions} == {
        "clean",
        "scale",
        "transform",
        "target",
        "regularize",
    }
    assert all(d.stability == 1 for d in result.decisions if d.topic in ("transform", "target"))


def test_the_worked_example_gets_its_transform(public_data):
    result = unbend.fit(public_data / "worked/inc_exp.csv", "Mthly_HH_Expense", assess=False)
    assert ("Emi_or_Rent_Amt", "log") in choices(result, "transform")


def test_a_written_term_stays_as_written(homes):
    result = unbend.fit(homes(), "price ~ sqrt(area) + age:rent", assess=False)
    assert [row.term for row in result.coefficients] == ["(Intercept)", "sqrt(area)", "age:rent"]


def test_the_printed_equation_gives_the_median():
    random = np.random.default_rng(0)
    year, area = random.integers(1990, 2020, 200), random.lognormal(size=200)
    price = np.exp(0.03712 * (year - 1990) + 0.7 * np.log(area) + random.normal(0, 0.1, 200))
    frame = pl.DataFrame({"year": year, "area": area, "price": price})
    result = unbend.fit(frame, "price", shape="simple", assess=False)
    found = re.fullmatch(
        r"log\(price\) = (\S+) \+ (\S+) year \+ (\S+) log\(area\)", result.equation
    )
    by_hand = np.exp(np.array(found.groups(), float) @ [np.ones(200), year, np.log(area)])
    np.testing.assert_allclose(by_hand, result.predict(frame)["median"], rtol=0.02)


def test_sparse_truth_gets_a_sparse_penalty_and_ample_rows_get_none():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 18))
    sparse = pl.DataFrame(x[:40]).with_columns(y=3 * x[:40, 0] + random.normal(size=40))
    ample = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + random.normal(size=2000))
    found = (unbend.fit(frame, "y", shape="linear", assess=False) for frame in (sparse, ample))
    few, all_ = found
    assert few.penalty.kind == "lasso"
    assert all(row.p_value is None for row in few.coefficients)
    assert (choices(all_, "regularize"), choices(all_, "scale")) == ({(None, "none")},) * 2


def test_scaling_changes_ridge_and_not_least_squares(examples):
    scalings = unbend.fit(examples / "mtcars.csv", "mpg", assess=False).alternatives.scalings
    assert {each.scaling for each in scalings} == {"none", "zscore", "minmax", "robust"}
    assert np.ptp([each.without_penalty for each in scalings]) < 1e-8
    assert np.ptp([each.with_ridge for each in scalings]) > 0.01


def test_ordinary_mess_is_cleaned_and_named(homes):
    frame, row = homes(), pl.int_range(300)
    frame = frame.with_columns(
        id=row + 1,
        year=1700 + row,
        site=pl.lit("north"),
        square_feet=pl.col("area") * 10.7639,
        floor=pl.when(row % 11 > 0).then(row % 7),
        age=pl.when(pl.col("price") < pl.col("price").quantile(0.9)).then("age"),
        kind=pl.when(row < 3).then(pl.format("odd{}", row)).otherwise("kind"),
        price=pl.when(row < 295).then("price"),
    )
    result = unbend.fit(frame, "price", shape="linear", assess=False)
    assert result.rows == 295
    assert choices(result, "clean") >= {
        ("price", "drop_rows"),
        ("id", "drop"),
        ("site", "drop"),
        ("square_feet", "drop"),
        ("floor", "fill"),
        ("age", "fill_and_mark"),
        ("kind", "pool"),
    }
    assert ("year", "drop") not in choices(result, "clean")


@pytest.mark.parametrize(
    "asked", [{"target": "price ~ id + area + copy"}, {"target": "price", "keep": ["id", "copy"]}]
)
def test_a_named_predictor_is_never_left_out(homes, asked):
    frame = homes().with_columns(id=pl.int_range(300) + 1, copy=pl.col("area"))
    assert {"id", "copy"} <= set(unbend.fit(frame, assess=False, **asked).model.design.columns)


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("price").log(),
        pl.col("price").rank(),
        (pl.col("price") * 1.2).round(),
        pl.when(pl.col("price") > 40).then(pl.lit("dear")).otherwise(pl.lit("cheap")),
    ],
)
def test_the_target_in_disguise_is_warned_of(homes, leak):
    result = unbend.fit(homes().with_columns(other=leak), "price", keep="other", assess=False)
    assert "other" in {d.column for d in result.decisions if d.choice == "warn"}


def test_parts_that_add_up_to_the_target_are_warned_of(homes):
    frame = homes().with_columns(price=pl.col("area") + pl.col("rent"))
    (warning,) = (
        d for d in unbend.fit(frame, "price", assess=False).decisions if d.choice == "warn"
    )
    assert (
        '"area"' in warning.reason and '"rent"' in warning.reason and '"age"' not in warning.reason
    )


def test_a_flexible_verdict_names_what_bends_and_shows_the_simple_equation(homes):
    result = unbend.fit(homes(1500), "price", folds=3)
    text = " ".join(str(result).split())
    assert result.equation is None
    assert "curve(age)" in text and "age × kind" in text
    assert result.simple_equation.startswith("log(price) = ")
    assert result.simple_against_flexible.lower > 1
    assert max(map(width, str(result).splitlines())) <= WIDTH


@pytest.mark.parametrize("seed", range(25))
def test_small_odd_tables_give_a_whole_result(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([5, 6, 9, 20, 70]))
    kinds = [
        lambda: random.normal(size=rows) * 10.0 ** random.integers(-30, 30),
        lambda: random.integers(0, 3, rows) * 1.0,
        lambda: random.pareto(0.5, rows),
        lambda: np.where(random.random(rows) < 0.7, np.nan, random.normal(size=rows)),
        lambda: (np.arange(rows) == 2) * 1.0,
        lambda: random.choice(list("abcdefg"), rows),
    ]
    frame = pl.DataFrame({f"x{k}": kinds[j]() for k, j in enumerate(random.integers(0, 6, 4))})
    y = kinds[random.choice([0, 1, 2, 4])]()
    frame = frame.with_columns(y=np.append(y[:-1], y.max() + abs(y).max() + 1e-30))
    options = [{}, {"shape": "flexible"}, {"penalty": "lasso"}, {"penalty": "none"}, {"folds": 2}]
    result = unbend.fit(frame, "y", **options[seed % 5])
    assert np.isfinite(
        result.predict(frame).select("prediction", "lower", "upper").to_numpy()
    ).all()
    assert np.isfinite(result.to_dict()["cv"]["rmse"])
    assert not re.search(r"\bnan\b", str(result))


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("prise", {}, 'Did you mean "price"'),
        ("kind", {}, "holds text"),
        ("same", {}, "same in every row"),
        ("few", {}, "too few rows"),
        ("price ~ area +", {}, "area \\+"),
        ("price ~ 0 + area", {}, "intercept"),
        ("price ~ log(rent)", {}, r"log\(rent\) has no finite value on row \d+"),
        ("price ~ area", {"drop": "area"}, "both asked for and dropped"),
        ("price ~ area + kind", {"group": "kind"}, "cannot be a predictor"),
        ("price", {"weights": "signed"}, "negative"),
        ("price", {"shape": "flexible", "penalty": "lasso"}, "--shape simple"),
        ("price", {"penalty": "ridge", "unpenalized": "arae"}, 'Did you mean "area"'),
    ],
)
def test_bad_requests_are_refused_with_the_cause(homes, target, options, message):
    few = pl.when(pl.int_range(300) < 3).then("age")
    frame = homes().with_columns(same=1.0, few=few, signed=pl.col("age") - 10)
    with pytest.raises(UnbendError, match=message):
        unbend.fit(frame, target, **options)


def test_a_mistyped_target_that_is_kept_is_named(homes):
    frame = homes().with_columns(
        pl.col("price") * pl.when(pl.int_range(300) == 6).then(100).otherwise(1)
    )
    decisions = unbend.fit(frame, "price", keep_rows=True, assess=False).decisions
    (warning,) = (d for d in decisions if d.choice == "warn")
    assert warning.reason.startswith("Every figure here hangs on row 7,")


def test_a_price_per_unit_is_warned_of(homes):
    frame = homes().with_columns(per_area=(pl.col("price") / pl.col("area")).round(4))
    reasons = [d.reason for d in unbend.fit(frame, "price", assess=False).decisions]
    said = '"area" and "per_area" may be the target in disguise: it is all but exactly their prod'
    assert any(said in reason for reason in reasons)


def test_a_number_that_is_a_label_is_pointed_out_by_its_residuals(homes):
    random = np.random.default_rng(0)
    store = random.integers(0, 40, 1000)
    frame = homes(1000).with_columns(
        pl.col("price") * random.lognormal(0, 0.5, 40)[store], pl.col("age").round(), outlet=store
    )
    noted = [d for d in unbend.fit(frame, "price", assess=False).decisions if "label" in d.reason]
    assert [(d.column, '--as "outlet=category"' in d.reason) for d in noted] == [("outlet", True)]


def test_with_no_penalty_the_forms_of_the_target_are_still_compared(examples):
    result = unbend.fit(examples / "mtcars.csv", "mpg ~ wt + hp", penalty="none", assess=False)
    assert len(result.alternatives.targets) > 1 and "two values" not in str(result)
    assert result.penalty is None or result.penalty.kind == "none"
