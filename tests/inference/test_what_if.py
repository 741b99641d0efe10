from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.passes.source import Source


def figures(found):
    return [found.estimate, found.lower, found.upper]


def confounded(seed, rows=300, columns=8):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    t = 1.0 * (x[:, :3].sum(axis=1) + random.normal(size=rows) > 0)
    y = 0.5 * t + x[:, :3].sum(axis=1) + random.normal(size=rows)
    return pl.DataFrame(x).with_columns(t=t, y=y)


def test_a_sorted_panel_is_averaged_over_all_its_rows():
    random = np.random.default_rng(0)
    post, t = np.tile([0, 1], 15000), np.repeat(random.integers(2, size=15000), 2)
    table = pl.DataFrame({"post": post, "t": t, "y": 2 * post * t + random.normal(size=30000)})
    found = unbend.lm(table, "y ~ t * post", se="hc1").what_if("t = 1", against="t = 0")
    row = unbend.lm(table, "y ~ t * I(post - 0.5)", se="hc1").coefficients[1]
    assert figures(found) == pytest.approx(figures(row))
    assert found.rows == min(t.sum(), (1 - t).sum())


@pytest.mark.parametrize("response", ["log(mpg)", "sqrt(mpg)", "I(1 / mpg)"])
def test_a_written_model_gives_the_change_in_its_own_mean(cars, response):
    result = unbend.lm(cars, f"{response} ~ wt * hp + factor(cyl)")
    moved = cars.with_columns(pl.col("wt") * 0.95, cyl=6)
    new, old = (result.predict(each)["prediction"].mean() for each in (moved, cars))
    found = result.what_if("wt = wt * 0.95, cyl = 6")
    assert [found.estimate, found.percent_change] == pytest.approx(
        [new - old, 100 * (new / old - 1)]
    )


def test_the_delta_method_matches_a_hand_derivative(cars):
    result = unbend.lm(cars, "log(mpg) ~ wt")
    x = np.column_stack([np.ones(32), cars["wt"]])
    new, old = (
        result.predict(cars.with_columns(pl.col("wt") + d))["prediction"].to_numpy() for d in (1, 0)
    )
    gradient = (new @ (x + np.array([0, 1])) - old @ x) / 32
    error = result.sigma * np.sqrt(gradient @ np.linalg.inv(x.T @ x) @ gradient)
    found = result.what_if("wt = wt + 1")
    assert found.upper - found.estimate == pytest.approx(2.042272 * error, rel=1e-5)


def test_a_shrunken_fit_is_corrected_to_least_squares_with_robust_errors():
    table = confounded(1)
    result = unbend.fit(table, "y", shape="linear", penalty="lasso", lambda_=0.4, assess=False)
    found, right = result.what_if("t = 1", "t = 0"), unbend.lm(table, "y ~ .", se="hc2")
    assert found.estimate == pytest.approx(right.coefficients[-1].estimate)
    assert figures(found) == pytest.approx(figures(right.coefficients[-1]), abs=0.005)


def test_many_levels_are_held_equal_as_indicators_would_hold_them():
    random = np.random.default_rng(2)
    level, store = random.normal(size=100), np.repeat(np.arange(100), 12)
    x = level[store] + 0.5 * random.normal(size=1200)
    y = -0.5 * x + 2 * level[store] + random.normal(size=1200)
    table = pl.DataFrame({"store": [f"s{k:02}" for k in store], "x": x, "y": y})
    result = unbend.fit(table, "y ~ x + store", shape="linear", assess=False)
    right = {row.term: row for row in unbend.lm(table, "y ~ x + store", se="hc2").coefficients}
    assert figures(result.what_if("x = x + 0.1")) == pytest.approx(
        np.multiply(figures(right["x"]), 0.1), abs=2e-4
    )
    found = result.what_if("store = 's07'", "store = 's00'")
    assert figures(found) == pytest.approx(figures(right["stores07"]), abs=0.05)  # Fewer df.


def test_groups_widen_the_limits_as_clustered_errors_do():
    random = np.random.default_rng(3)
    g = np.repeat(np.arange(40), 20)
    x = random.normal(size=40)[g]
    y = x + random.normal(size=40)[g] + 0.3 * random.normal(size=800)
    table = pl.DataFrame({"g": g, "x": x, "y": y})
    found = unbend.fit(table, "y", group="g", shape="linear", assess=False).what_if("x = x + 1")
    right = unbend.lm(table, "y ~ x", cluster="g").coefficients[1]
    assert 1 <= (found.upper - found.lower) / (right.upper - right.lower) < 1.25  # Fewer df.


def test_a_filled_cell_holds_nothing_equal():
    table = confounded(4, 600, 3)
    table = table.with_columns(column_0=pl.when(pl.int_range(600) % 4 > 0).then("column_0"))
    found = unbend.fit(table, "y", shape="linear", assess=False).what_if("t = 1", "t = 0")
    assert found.estimate == pytest.approx(unbend.lm(table, "y ~ .").coefficients[-1].estimate)
    assert found.notes == ("Left out 150 rows in which a value is missing.",)


def test_with_more_columns_than_rows_the_confounders_are_selected():
    table = confounded(5, 120, 200)
    found = unbend.fit(table, "y", assess=False).what_if("t = 1", "t = 0")
    known = unbend.lm(table, "y ~ t + column_0 + column_1 + column_2").coefficients[1]
    assert known.lower < found.estimate < known.upper
    assert found.upper - found.lower < 2.5 * (known.upper - known.lower)


def test_each_group_gets_its_own_answer_though_the_model_has_one_slope():
    random = np.random.default_rng(6)
    x, kind = random.normal(size=400), random.choice(["a", "b"], 400)
    table = pl.DataFrame(
        {"x": x, "kind": kind, "y": x * (1 + (kind == "b")) + random.normal(size=400)}
    )
    found = unbend.fit(table, "y", shape="linear", assess=False).what_if("x = x + 1", by="kind")
    for each in found.groups:
        alone = unbend.lm(table.filter(kind=each.group), "y ~ x").coefficients[1]
        assert each.estimate == pytest.approx(alone.estimate)
    assert [each.group for each in found.groups] == ["a", "b"]


def test_every_listed_effect_is_reproduced_and_seasons_and_pairs_are_told():
    random = np.random.default_rng(7)
    days = [date(2019, 1, 1) + timedelta(k) for k in range(1400)]
    price, kind = (
        random.uniform(1, 3, 1400),
        random.choice(["it's", "b", "c"], 1400, p=[0.3, 0.6, 0.1]),
    )
    y = [30 * (d.isoweekday() == 6) - 9 * (d.isoweekday() == 2) + 9 * (d.month == 7) for d in days]
    y = y - 10 * price * (1 + (kind == "it's")) + random.normal(size=1400)
    table = pl.DataFrame({"day": days, "unit price": price, "kind": kind, "y": y})
    formula = "y ~ factor(weekday(day)) + factor(month(day)) + `unit price` * kind"
    for result in unbend.fit(table, "y", assess=False), unbend.lm(table, formula):
        for effect in result.effects:
            assert figures(result.what_if(effect.what_if, effect.against)) == pytest.approx(
                figures(effect)
            )
        found = {effect.change: effect.estimate for effect in result.effects}
        assert found["day on Saturday rather than Tuesday"] == pytest.approx(39, abs=0.5)
        july = result.what_if(
            "month(day) = 7, `unit price` = 2", "`unit price` = 2, month(day) = 3"
        )
        assert july.estimate == pytest.approx(9, abs=0.5)
        assert found["kind it's rather than b"] == pytest.approx(-20, abs=0.5)
        assert set(result.pairs[0].columns) == {"unit price", "kind"}
        ranked = [each.columns[0] for each in result.importance]
        assert list(dict.fromkeys(effect.column for effect in result.effects)) == ranked


def test_a_named_column_always_shows_and_a_thin_level_never_does():
    table = confounded(8, columns=12).with_columns(kind=pl.Series(["odd"] * 4 + ["a", "b"] * 148))
    table = table.with_columns(pl.col("y") + 9 * (pl.col("kind") == "odd"))
    result = unbend.fit(table, "y", keep="column_11", shape="linear", assess=False)
    assert "\ncolumn_11 " in str(result)
    assert [e.change for e in result.effects if e.column == "kind"] == ["kind b rather than a"]


@pytest.mark.parametrize("command", [unbend.fit, unbend.lm])
def test_where_others_determine_a_column_the_table_cannot_tell(command):
    table = confounded(9, columns=3).with_columns(total=pl.col("column_0") + pl.col("column_1"))
    result = command(table, "y ~ .")
    assert result.what_if("total = total + 1").estimate is None
    assert result.what_if("total = total + 1, column_0 = column_0 + 1").lower > 0


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"what_if": "wtt = 3"}, 'Did you mean "wt"'),
        ({"what_if": "mpg = 3"}, "is the target"),
        ({"what_if": "qsec = 3"}, "not one of the predictors"),
        ({"what_if": "cyl = 5"}, 'level "5"'),
        ({"what_if": "wt = -1"}, "no prediction for any row"),
        ({"what_if": "wt"}, "COL = TERM"),
        ({"what_if": "month(wt) = 1"}, "column of dates"),
        ({"by": "am"}, "need a --what-if"),
    ],
)
def test_a_bad_what_if_is_refused(cars, asked, message):
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.lm(cars, "mpg ~ log(wt) + factor(cyl)", **asked)


def test_leaving_the_training_range_is_said(cars):
    result = unbend.lm(cars, "mpg ~ wt", what_if=["wt = wt + 1", "wt = 3"])
    far, near = result.what_ifs
    assert f"1.513 to 5.424, in {(cars['wt'] > 4.424).sum()} rows" in far.notes[0]
    assert not near.notes
    assert "outside its training" in str(result)


def panel(seed):
    random = np.random.default_rng(seed)
    firm, year = random.integers(25, size=600), random.integers(6, size=600)
    level = random.normal(size=25)[firm]
    x = level + random.normal(size=600)
    y = random.poisson(np.exp(1 + 0.3 * x + 0.5 * level))
    return pl.DataFrame({"firm": firm, "year": year, "size": level, "x": x, "y": y})


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_absorbed_effects_give_the_answer_of_indicators(family):
    absorbed, written = (
        unbend.lm(panel(10), formula, family=family)
        for formula in ("y ~ x + size | firm + year", "y ~ x + factor(firm) + factor(year)")
    )
    found, right = absorbed.what_if("x = x + 1"), written.what_if("x = x + 1")
    assert figures(found) == pytest.approx(figures(right), rel=1e-5)
    assert figures(absorbed.effects[0]) == pytest.approx(
        figures(next(effect for effect in written.effects if effect.column == "x")), rel=1e-5
    )
    assert absorbed.what_if("size = size + 1").estimate is None


def test_a_chance_moves_in_percentage_points():
    table = panel(11).with_columns(
        sold=pl.when(pl.col("y") > 2).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    result = unbend.lm(table, "sold ~ x", family="binomial")
    new, old = (
        result.predict(table.with_columns(pl.col("x") + d))["prediction"].mean() for d in (1, 0)
    )
    (effect,) = result.effects
    assert effect.estimate == pytest.approx(new - old)
    assert f"{100 * (new - old):+.1f} points in the chance of sold = yes" in effect.sentence


def test_a_sample_of_a_large_table_gives_nearly_the_answer_of_all_rows(monkeypatch):
    table = confounded(12, 12000, 3).with_columns(
        y=(pl.col("y") / 4).exp(), half=pl.int_range(12000) % 2, rare=1 * (pl.int_range(12000) < 40)
    )
    result = unbend.fit(table, "y", shape="simple", assess=False)
    asked = [("t = 1", "t = 0", "half"), ("rare = 1", "rare = 0")]
    monkeypatch.setattr("unbend.effects.correction._SAMPLED_ROWS", (12000, 12000))
    exact = [result.what_if(*each) for each in asked]
    monkeypatch.setattr("unbend.effects.correction._SAMPLED_ROWS", (4000, 4000))
    for each, right in zip(asked, exact, strict=True):
        found = result.what_if(*each)
        assert figures(found) == pytest.approx(figures(right), abs=(right.upper - right.lower) / 8)
        assert found.estimate != right.estimate
        assert [part.rows for part in found.groups] == [part.rows for part in right.groups]


def test_absorbed_levels_weigh_the_trials_of_cbind():
    random = np.random.default_rng(3)
    site, x, n = np.arange(60) % 6, random.normal(size=60), random.integers(2, 40, 60)
    hits = random.binomial(n, 1 / (1 + np.exp(1 - x - site / 3)))
    table = pl.DataFrame({"site": site, "x": x, "hits": hits, "misses": n - hits})
    absorbed, written = (
        unbend.lm(table, f"cbind(hits, misses) ~ x {site}", family="binomial").what_if("x = x + 1")
        for site in ("| site", "+ factor(site)")
    )
    assert figures(absorbed) == pytest.approx(figures(written), rel=1e-6)


def test_lines_of_a_large_table_take_no_pass_and_a_product_takes_one(monkeypatch):
    monkeypatch.setattr("unbend.effects.written._LARGE", 100)
    table = confounded(13, 30000, 3)
    passes = []
    map_merge = Source.map_merge

    def counted(source, *arguments):
        passes.append(source.rows)
        return map_merge(source, *arguments)

    plain = unbend.lm(table, "y ~ column_0 + column_1")
    product = unbend.lm(table, "y ~ column_0 * column_1")
    monkeypatch.setattr(Source, "map_merge", counted)
    rows = {row.term: row for row in plain.coefficients}
    for effect in plain.effects:
        assert figures(effect) == pytest.approx(figures(rows[effect.column]))
        assert effect.rows == 30000
    assert 30000 not in passes
    assert len(product.effects) == 2
    assert passes.count(30000) == 1


def test_a_wide_category_that_none_of_the_rows_used_has_does_no_harm():
    random = np.random.default_rng(14)
    unit = np.repeat(np.arange(200), 10)
    level = random.normal(size=200)[unit]
    x = level + random.normal(size=2000)
    table = pl.DataFrame({"unit": unit, "x": x, "y": 2 * level - x + random.normal(size=2000)})
    name = pl.format("u{}", "unit")
    table = table.with_columns(
        shop=pl.when(pl.col("unit") < 100).then(name),
        site=pl.when(pl.col("unit") >= 100).then(name),
    )
    result = unbend.fit(table, "y ~ x + shop + site", shape="linear", assess=False)
    right = unbend.lm(table.drop_nulls("shop"), "y ~ x | unit", se="hc2").coefficients[0]
    assert figures(result.what_if("x = x + 1")) == pytest.approx(figures(right), abs=0.002)


def test_a_change_to_rows_that_the_sample_lacks_is_still_measured():
    table = confounded(15, 12000, 3)
    result = unbend.fit(table, "y", shape="linear", assess=False)
    slope = unbend.lm(table, "y ~ .").coefficients[1].estimate
    for value in table["column_0"].sort()[5990:5994]:
        found = result.what_if(f"column_0 = column_0 + (abs(column_0 - {value}) < 1e-9)")
        assert 0 < found.estimate < 6 * slope / 12000
