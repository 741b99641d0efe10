from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import unbend


def by_change(result):
    return {effect.change: effect for effect in result.effects}


def test_logs_become_percentages_with_the_coefficients_limits(cars):
    result = unbend.lm(cars, "log(mpg) ~ log2(hp) + wt + factor(cyl)")
    found, (_, hp, wt, _, eight) = by_change(result), result.coefficients
    for change, row, step in [
        ("10% more hp", hp, np.log2(1.1)),
        ("1 more wt", wt, 1),
        ("cyl 4 rather than 8", eight, -1),
    ]:
        effect, right = (
            found[change],
            100 * np.expm1([step * row.estimate, *sorted([step * row.lower, step * row.upper])]),
        )
        assert effect.percent
        assert [effect.estimate, effect.lower, effect.upper] == pytest.approx(right)
    assert found["1 more wt"].sentence.startswith("1 more wt goes with a change of -15.5% in mpg (")


def test_scaling_either_side_changes_no_effect(cars):
    (plain,), (scaled,) = (
        unbend.lm(cars, f).effects for f in ("mpg ~ hp", "scale(mpg) ~ minmax(hp)")
    )
    assert plain.sentence == scaled.sentence


def test_an_interaction_is_averaged_over_the_rows(cars):
    result = unbend.lm(cars, "mpg ~ wt * hp")
    _, wt, _, both = (row.estimate for row in result.coefficients)
    effect = by_change(result)["1 more wt"]
    assert effect.estimate == pytest.approx(wt + both * cars["hp"].mean())
    assert "on average" in effect.sentence


def test_a_curve_is_told_between_the_quartiles(random):
    x = np.arange(101.0)
    result = unbend.lm(
        pl.DataFrame({"x": x, "y": x**2 + random.normal(size=101)}), "y ~ poly(x, 2)"
    )
    low, high = result.predict(pl.DataFrame({"x": [25.0, 75.0]}))["prediction"]
    assert by_change(result)["x 75 rather than 25"].estimate == pytest.approx(high - low)


def test_levels_dates_and_aliased_columns(plots):
    days = [date(2020, 1, 1) + timedelta(20 * k) for k in range(len(plots))]
    table = plots.with_columns(day=pl.Series(days), twice=2 * pl.col("sun"))
    result = unbend.lm(table, "crop ~ soil + day + sun + twice")
    found, estimates = by_change(result), {row.term: row.estimate for row in result.coefficients}
    commonest, other = (
        table["soil"].value_counts().sort("count", "soil", descending=[True, False])["soil"][:2]
    )
    assert found[f"soil {other} rather than {commonest}"].estimate == pytest.approx(
        estimates.get(f"soil{other}", 0) - estimates.get(f"soil{commonest}", 0)
    )
    assert found["day a year later"].estimate == pytest.approx(365.25 * estimates["day"])
    assert {effect.column for effect in result.effects} == {"soil", "day"}
    assert "cannot tell for sun and twice" in str(result)


def test_a_large_step_under_a_square_root_is_taken_where_it_occurs():
    random = np.random.default_rng(0)
    state = np.where(random.random(2000) < 0.05, "closed", "open")
    y = np.where(state == "open", 20, 1) + random.uniform(-0.5, 0.5, 2000)
    (effect,) = unbend.lm(pl.DataFrame({"state": state, "y": y**2}), "sqrt(y) ~ state").effects
    assert effect.estimate == pytest.approx(1 - 20**2, rel=0.15)


@pytest.mark.parametrize(
    ("response", "named"),
    [("log(y / w * 1000)", "y / w"), ("sqrt(abs(y - w))", "abs(y - w)"), ("log(y)", "y")],
)
def test_an_effect_names_the_target_and_not_its_transform(response, named):
    random = np.random.default_rng(0)
    x = random.uniform(1, 2, 200)
    rows = {"x": x, "w": random.uniform(1, 2, 200), "y": np.exp(x + random.uniform(1, 2, 200))}
    for result in unbend.lm(rows, f"{response} ~ x"), unbend.fit(rows, f"{response} ~ x"):
        assert f" in {named} " in result.effects[0].sentence
        assert response == "log(y)" or f"Predicts {response[:4]}" not in str(result)


def test_a_u_is_shown_along_an_arm_since_its_sides_cancel():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    table = pl.DataFrame({"x": x, "y": 3 * x**2 + random.normal(size=400)})
    for result in (unbend.lm(table, "y ~ x + I(x^2)"), unbend.fit(table, "y", assess=False)):
        (effect,) = result.effects
        to, start = (float(each.split("=")[1]) for each in (effect.what_if, effect.against))
        assert abs(effect.estimate) > 3
        assert effect.estimate == pytest.approx(3 * (to**2 - start**2), abs=0.4)
