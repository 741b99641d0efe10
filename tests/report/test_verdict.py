"""What the verdict of `fit` says, against the figures that it rests on."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

import unbend
from unbend.api.fit import FitResult
from unbend.engine.losses import Ratio
from unbend.inference.family_checks import ChanceGroups
from unbend.options import FitOptions
from unbend.passes.threads import computing
from unbend.render.report.parts import grid_panels
from unbend.render.wording import compared, costs, rounded
from unbend.search.settings import DEFAULTS
from unbend.search.summary.parts import additions
from unbend.tables.open import open_table


def words(result):
    return " ".join(str(result).split())


def answer(result, question):
    return re.search(rf"{question}\? (Yes|No)\b", words(result))[1]


def test_a_straight_line_needs_none_of_the_three(skewed):
    table = skewed.select("age", y=pl.col("spend") - 3 * pl.col("income").log())
    result = unbend.fit(table, "y", shape="simple")
    assert [answer(result, q) for q in ("Scale", "Transform", "Regularize")] == ["No"] * 3
    assert result.equation in words(result)


def test_one_error_is_given_in_units_and_a_reason_is_measured(fitted, skewed):
    text = words(fitted)
    assert rounded(fitted.cv.rmse) in text and rounded(fitted.cv.baseline_rmse) not in text
    assert text.index("RMSE") < text.index("What drives") < text.index("Scale?")
    said = re.search(r"Yes: log\(income\)\. With straight [a-z ]+ ([\d.]+) times as high", text)
    straight, bent = (
        unbend.lm(skewed, f"spend ~ {term} + age + region").loo.rmse
        for term in ("income", "log(income)")
    )
    assert float(said[1]) == pytest.approx(straight / bent, rel=0.1)


def test_no_reason_opposes_its_choice():
    assert costs(Ratio(0.91, 0.8, 1.03, 0.06), "Without it") == ""
    assert costs(Ratio(1.09, 0.97, 1.2, 0.06), "Without it").endswith("9% higher, within noise.")
    assert compared(Ratio(0.79, 0.69, 0.92, 0.1), "it") == "21% better than it (8% to 31%)"
    assert compared(Ratio(1.02, 0.9, 1.1, 0.1), "it").startswith("no better than it")


def test_a_flexible_model_shows_its_own_parts(checkered):
    text = words(checkered)
    assert checkered.shape == "flexible" and checkered.simple_equation not in text
    assert re.search(r"y is a sum of parts, the largest first: [^.]*a × b", text)
    assert "--shape flexible" not in text


def test_rows_set_aside_are_named_and_the_error_says_so(skewed, tmp_path):
    spend = skewed["spend"].to_numpy().copy()
    spend[29] = 4_500_000
    skewed.with_columns(spend=spend).write_csv(path := tmp_path / "typo.csv")
    result = unbend.fit(path, "spend", shape="simple")
    assert "Set aside line 31 (4,500,000)" in words(result)
    said = f"{rounded(result.cv.rmse_believed)} (RMSE on held-out rows, without the 1 set aside"
    assert said in words(result) and result.cv.rmse > 1000 * result.cv.rmse_believed
    assert (result.rows, result.rows_set_aside) == (199, 1)
    assert unbend.fit(path, "spend", shape="simple", keep_rows=True, assess=False).rows == 200


def test_a_yes_no_target_names_its_positive_level(leaving):
    text, found = words(leaving), leaving.to_dict()
    assert text.startswith("status is left in ") and "times as often. The log loss" in text
    assert "log-odds(status is left)" in text and "points" in text and "RMSE" not in text
    assert (found["family"], found["link"], found["positive"]) == ("binomial", "logit", "left")
    assert not any(finding.flagged for finding in leaving.diagnostics)


def test_where_is_stated(skewed):
    result = unbend.fit(skewed, "spend", where="age > 30", shape="linear", assess=False)
    assert "rows where age > 30" in words(result).partition("What goes with")[0]


def test_a_gain_that_new_units_do_not_share_does_not_lead():
    random = np.random.default_rng(1)
    size, own = (np.repeat(random.normal(size=60), 20) for _ in range(2))
    x = random.normal(size=1200)
    result = unbend.fit(
        {"size": size, "x": x, "y": x + 2 * own + random.normal(size=1200) / 2}, "y"
    )
    (strict,), text = result.stricter_cv, words(result)
    assert f'{rounded(strict.rmse)} (RMSE on rows with a new "size"' in text
    assert rounded(result.cv.rmse) not in text.partition("What goes with")[0]
    assert '--group "size"' in text


@pytest.mark.parametrize(
    ("name", "options", "advised"),
    [("sold", {}, True), ("sold", {"time": "sold"}, False), ("date_of_birth", {}, False)],
)
def test_time_is_advised_only_where_it_is_news(name, options, advised):
    random = np.random.default_rng(2)
    days = np.datetime64("2001-01-01") + np.arange(400)
    y = random.normal(size=400).cumsum()
    result = unbend.fit(pl.DataFrame({name: days, "y": y}), "y", folds=3, **options)
    assert (f'--time "{name}"' in words(result)) == advised


def test_a_messy_wide_table_still_fits_the_screen():
    random = np.random.default_rng(3)
    names = [f"a rather long name for the category number {k}" for k in range(8)]
    table = {name: random.choice([f"level {k} " * 3 for k in range(4)], 300) for name in names}
    y = sum(np.unique(column, return_inverse=True)[1] for column in table.values())
    table |= {f"gappy {k}": np.where(random.random(300) < 0.1, np.nan, y % 7 + k) for k in range(9)}
    table |= {f"constant {k}": np.ones(300) for k in range(5)}
    result = unbend.fit(table | {"y": y + random.standard_t(2, 300)}, "y", shape="simple", folds=2)
    lines = str(result).splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 80


def test_printing_works_out_nothing_that_only_the_report_needs(skewed):
    str(result := unbend.fit(skewed, "spend", assess=False))
    assert not {"evidence", "scalings", "transforms_tried", "simple"} & vars(result.search).keys()


def test_the_parts_add_up_to_the_model(checkered):
    model, sample = checkered.model, checkered.search.training.sample
    assert_allclose(
        model.intercept + sum(additions(checkered.search.finished, sample).values()),
        model.fitted(sample),
    )


def test_a_pair_is_a_heat_map_of_what_it_adds(checkered):
    grid = checkered.search.evidence.grids[0]
    assert [side.column for side in grid.sides] == ["a", "b"]
    a, b = (np.array(side.values) for side in grid.sides)
    truth = (a[:, None] // 2 + b // 2) % 2
    assert np.corrcoef(grid.values.ravel(), truth.ravel())[0, 1] > 0.95
    assert len(list(grid_panels(grid, "y"))) == 1


def test_a_triple_is_several_heat_maps_on_one_scale(checkered):
    grid = next(each for each in checkered.search.evidence.grids if len(each.sides) == 3)
    panels = list(grid_panels(grid, "y"))
    assert len(panels) == grid.sides[2].size > 1
    assert len({panel.marks[-1].label for panel in panels}) == 1
    assert len({panel.caption for panel in panels}) == len(panels)


def test_groups_of_chances():
    predicted = np.linspace(0.01, 0.99, 200)
    actual = (np.random.default_rng(4).random(200) < predicted).astype(float)
    groups = ChanceGroups.of(actual, predicted)
    limits = binomtest(int(actual[-20:].sum()), 20).proportion_ci(method="wilson")
    assert groups.observed[0] == pytest.approx(actual[-20:].mean())
    assert [end[0] for end in groups.limits] == pytest.approx(limits, abs=1e-4)
    assert_allclose(groups.predicted[::-1], predicted.reshape(10, 20).mean(axis=1))


def test_the_error_of_a_written_transform_is_in_the_columns_own_name(skewed):
    assert words(unbend.fit(skewed, "log(income) ~ spend")).startswith("Predicts income with")


def test_a_pair_gets_no_credit_for_a_columns_own_effect():
    random = np.random.default_rng(5)
    x, kind = random.normal(size=2000), np.where(random.random(2000) < 0.03, "a", "b")
    table = {"x": x, "kind": kind, "y": np.where(kind == "a", 0, x) + random.normal(size=2000) / 9}
    parts = unbend.fit(table, "y", shape="flexible", assess=False).search.summary.parts
    sizes = {part.columns: part.size for part in parts}
    assert sizes["x",] == pytest.approx(0.97, abs=0.05)
    assert sizes["kind", "x"] == pytest.approx((0.03 * 0.97) ** 0.5, abs=0.05)


def daily(seed=0, days=1461):
    dates = np.datetime64("2019-01-01") + np.arange(days)
    return dates, 100 + np.random.default_rng(seed).normal(0, 5, days)


def test_a_yearly_peak_is_no_typo_but_a_lone_one_and_a_run_of_codes_are():
    dates, sales = daily()
    peaks = np.where(np.char.endswith(dates.astype(str), "12-24"), 8 * sales, sales)
    lone, outage = sales.copy(), peaks.copy()
    lone[500], outage[200:210] = 800, -999
    day = pl.Series(dates).scatter(3, None)
    for y, aside in (peaks, 0), (lone, 1), (outage, 10):
        table = pl.DataFrame({"day": day, "sales": y})
        assert unbend.fit(table, "sales", shape="simple", assess=False).rows_set_aside == aside


def test_yes_and_no_may_be_spelled_in_many_ways():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    yes = x + random.logistic(size=300) > 0
    spelt = np.where(
        yes, random.choice(["Y", "yes", "Yes", "Yes"], 300), random.choice(["n", "No"], 300)
    )
    clean, messy = (pl.DataFrame({"x": x, "y": y}) for y in (np.where(yes, "Yes", "No"), spelt))
    one, other = (unbend.fit(t, "y", shape="linear", assess=False) for t in (clean, messy))
    assert other.positive == "Yes" and "chance of y = Yes" in words(other)
    assert 'Counted "Y" and "yes" as "Yes"' in words(other)
    assert "kept apart" not in words(other)
    assert_allclose(other.predict(clean)["prediction"], one.predict(clean)["prediction"])
    retyped = pl.concat([clean, clean.head(5).with_columns(y=pl.lit("maybe"))])
    scored = one.score(retyped.with_columns(pl.col("y").str.to_uppercase()))
    assert (scored.rows, scored.rmse) == (300, pytest.approx(one.score(clean).rmse))


def test_a_dates_limits_allow_for_errors_that_run_together():
    held = 0
    for seed in range(10):
        dates, noise = daily(seed, 729)
        y = np.convolve(noise, np.ones(15), "valid")
        table = pl.DataFrame({"day": dates[: len(y)], "y": y})
        found = unbend.fit(table, "y ~ day", shape="linear", assess=False).what_if("day = day + 7")
        held += found.lower < 0 < found.upper
    assert held >= 8


def test_levels_that_were_not_stored_are_named():
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(70), [2] * 60 + [8] * 10)
    y = random.normal(0, 5, 70)[who] + random.normal(size=200)
    table = pl.DataFrame({"kind": [f"k{k}" for k in who], "y": y})
    assert '"kind" with under 3 rows as the average level; --keep' in words(unbend.fit(table, "y"))
    assert "--keep" not in words(unbend.fit(table, "y", keep="kind"))


def test_a_form_chosen_among_simple_equations_says_so():
    random = np.random.default_rng(0)
    x = random.uniform(0, 3, (400, 2))
    y = np.exp(x[:, 0] + 0.3 * np.sin(3 * x[:, 1]) + random.normal(0, 0.05, 400))
    table = open_table(pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}), {})
    settings = replace(DEFAULTS, costly_cells=0)
    with computing(None):
        result = FitResult(table, "y", FitOptions(assess=False), settings=settings)
    assert re.search("Among simple equations, without that the error is [^.]*.*high", words(result))


def test_limits_stay_wide_where_the_model_knows_its_units_by_heart():
    random = np.random.default_rng(0)
    unit = np.repeat(np.arange(60), 10)
    a, b, own = random.normal(size=(3, 60))[:, unit]
    y = own + random.normal(0, 0.1, 600)
    table = pl.DataFrame({"unit_id": unit, "a": a, "b": b, "y": y})
    change = {"change": "a = 0.5", "against": "a = -0.5"}
    found = unbend.fit(table, "y", kinds={"unit_id": "number"}).what_if(**change)
    plain = unbend.lm(table, "y ~ a + b", cluster="unit_id").what_if(**change)
    assert found.upper - found.lower > 0.8 * (plain.upper - plain.lower)


def test_each_group_has_its_own_what_if_under_a_short_equation():
    random = np.random.default_rng(0)
    on, small = random.random(600) < 0.5, np.arange(600) < 30
    table = pl.DataFrame(
        {
            "on": np.where(on, "yes", "no"),
            "team": np.where(small, "a", "b"),
            "y": 2 * on + random.normal(size=600),
        }
    )
    result = unbend.fit(table, "y", max_terms=1, assess=False)
    found = result.what_if("on = 'yes'", "on = 'no'", by="team").groups
    few = next(each for each in found if each.group == "a")
    y = table["y"].to_numpy()
    assert few.estimate == pytest.approx(y[small & on].mean() - y[small & ~on].mean())


def test_wild_rows_of_a_rare_level_are_not_just_called_typos():
    random = np.random.default_rng(0)
    kind = np.repeat(["a", "b", "rare"], [30, 30, 2])
    y = 10 + 3 * (kind == "b") + 9 * (kind == "rare") + random.normal(0, 0.3, 62)
    result = unbend.fit(pl.DataFrame({"kind": kind, "y": y}), "y", keep_rows=True, assess=False)
    assert "a level too rare to store without --keep" in words(result)


def test_score_points_to_the_few_targets_that_swamp_its_error(fitted, skewed):
    coded = skewed.with_columns(skewed["spend"].clone().scatter([3, 9], -9999.0))
    assert "far outside its interval in 2 rows" in words(fitted.score(coded))
    assert "far outside" not in words(fitted.score(skewed))
