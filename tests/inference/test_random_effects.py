"""Random effects, against lmerTest's answers and against dense matrices."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.linalg import block_diag

import unbend

FOLDER = Path(__file__).parents[1] / "data" / "r"
R = json.loads((FOLDER / "bars.json").read_text())["mixed"]
PUPILS = pl.read_csv(FOLDER / "pupils.csv")
each = pytest.mark.parametrize("r", R, ids=lambda r: r["formula"])


def fitted(r):
    return unbend.lm(PUPILS, r["formula"], weights=r["weights"])


def said(result):
    return " ".join(str(result).split())


@each
def test_coefficients_and_likelihood(r):
    result = fitted(r)
    table = result.term_table()
    assert table["term"].to_list() == r["terms"]
    ours = table.select("estimate", "std_error", "df", "statistic").to_numpy()
    assert ours == pytest.approx(np.array(r["table"])[:, :4], rel=2e-5)
    assert table["p_value"].to_list() == pytest.approx([row[4] for row in r["table"]], rel=1e-3)
    for key in "log_likelihood", "aic", "bic":
        assert result.to_dict()[key] == pytest.approx(r[key], abs=1e-6)
    assert result.comparable.log_likelihood == pytest.approx(r["full"], abs=1e-5)


@each
def test_variances_and_correlations(r):
    result = fitted(r)
    groups = {each["group"]: each for each in result.to_dict()["random_effects"]}
    *spreads, residual = r["spreads"]
    assert result.sigma == pytest.approx(residual["sdcor"], rel=1e-6)
    for row in spreads:
        own = groups[row["grp"].removesuffix(".1").replace(".", ":")]
        places = [own["terms"].index(row[key]) for key in ("var1", "var2") if row.get(key)]
        ours = own["correlations"][places[0]][places[1]] if places[1:] else own["sds"][places[0]]
        assert ours == pytest.approx(row["sdcor"], rel=1e-4, abs=1e-6)
    assert any(each["singular"] for each in groups.values()) == r["singular"]


@each
def test_levels_and_rows(r):
    result = fitted(r)
    keys = {"grpvar": "group", "grp": "level"}
    theirs = pl.DataFrame(r["levels"]).rename(keys)
    both = result.level_table().join(theirs, on=["group", "term", "level"])
    assert len(both) == len(theirs) == len(result.level_table())
    assert both["estimate"].to_list() == pytest.approx(both["condval"].to_list(), abs=2e-5)
    assert both["std_error"].to_list() == pytest.approx(both["condsd"].to_list(), abs=2e-5)
    rows = result.row_table().head(20)
    assert rows["fitted"].to_list() == pytest.approx(r["fitted"], rel=1e-6)
    # Among crossed groupings of uneven sizes, the covariances between them are averaged.
    # With weights, lme4's are not the hat matrix's diagonal.
    slack = 0.2 if len(result.random_effects) > 1 else 1e-4
    assert rows["leverage"].to_list() == pytest.approx(r["leverage"], rel=slack)


@pytest.mark.parametrize("r", [r for r in R if not r["weights"]], ids=lambda r: r["formula"])
def test_analysis_of_variance(r):
    """lmerTest does not count track as lying within hours:track, as car does."""
    for kind, key in ("sequential", "sequential"), ("II", "second"):
        ours = fitted(r).anova_table(kind).select("df", "df_residual", "statistic").to_numpy()
        same = [0, 2] if kind == "II" and "*" in r["formula"] else slice(None)
        assert ours[same] == pytest.approx(np.reshape(r[key] or [], (-1, 3))[same], rel=1e-4)


@pytest.mark.parametrize("r", [r for r in R if "even" not in r["formula"]])
def test_the_summary_prints_as_in_r(r):
    """But for the last digits of the df and of a zero, which are the optimizer's."""
    ours = str(fitted(r)).split("\n")
    theirs = r["printed"]
    start = next(k for k, line in enumerate(theirs) if line.startswith("REML criterion"))
    skipped = ("optimizer", "boundary", *(f"{term} " for term in r["terms"]))
    wanted = [line for line in theirs[start:] if line and not line.startswith(skipped)]
    assert [line for line in wanted if line not in ours] == []


def dense_variances(result, new):
    """Of the new rows' fitted values, from Henderson's equations. Unseen levels have no rows."""
    both = pl.concat([PUPILS, new], how="diagonal_relaxed")
    columns = [np.ones(len(both)), both["hours"].to_numpy()]
    penalties = [np.zeros((2, 2))]
    for each in result.random_effects:
        prior = np.outer(each.sds, each.sds) * np.array(each.correlations) / result.sigma**2
        keys = both.select(pl.concat_str(each.group.split(":"))).to_series()
        for key in keys.unique():
            columns += [(keys == key).to_numpy() * columns[k] for k in range(len(each.terms))]
            penalties.append(np.linalg.inv(prior))
    old, wanted = np.split(np.column_stack(columns), [len(PUPILS)])
    inverse = np.linalg.inv(old.T * PUPILS["w"].to_numpy() @ old + block_diag(*penalties))
    return result.sigma**2 * np.einsum("ij,jk,ik->i", wanted, inverse, wanted)


@pytest.mark.parametrize("random", ["(hours | school)", "(hours | school) + (1 | school:room)"])
def test_intervals_of_known_and_unseen_levels(random, tmp_path):
    result = unbend.lm(PUPILS, f"score ~ hours + {random}", weights="w")
    result.save(tmp_path / "m.json")
    new = pl.DataFrame(
        {
            "school": ["s03", "s16", "s03", "new"],
            "room": ["a", "c", "z", "a"],
            "hours": [1, 9, 4, 6],
        }
    )
    # At so low a level, Student's t is next to the normal whatever its degrees of freedom.
    found = unbend.load(tmp_path / "m.json").predict(new, level=0.1, interval="confidence")
    errors = (found["upper"] - found["prediction"]).to_numpy() / stats.t.ppf(0.55, 398)
    exact = dense_variances(result, new) ** 0.5
    assert errors[:2] == pytest.approx(exact[:2], rel=1e-6)
    assert errors[2:] == pytest.approx(exact[2:], rel=0.02)
    intercept, slope = (row.estimate for row in result.coefficients)
    assert found["prediction"][3] == pytest.approx(intercept + 6 * slope)
    assert found["flag"][3].startswith("unseen level: school")


def test_intervals_hold_new_levels_even_when_the_levels_are_few():
    random = np.random.default_rng(0)
    held = []
    for _ in range(150):
        g = np.repeat(np.arange(45), 5)
        rows = pl.DataFrame({"g": g, "y": 3 * random.normal(size=45)[g] + random.normal(size=225)})
        found = unbend.lm(rows[:25], "y ~ (1 | g)").predict(rows[25:])
        held.append(found["y"].is_between(found["lower"], found["upper"]).mean())
    assert 0.93 < np.mean(held) < 0.975


def test_a_variance_of_zero_is_exactly_that():
    result = unbend.lm(PUPILS, "even ~ hours + (1 | school) + (1 | table)")
    assert result.random_effects[1].sds == (0,)
    assert "The variance of table is estimated as zero" in said(result)
    assert set(result.level_table().filter(group="table")["estimate"]) == {0}
    without = unbend.lm(PUPILS, "even ~ hours + (1 | school)")
    assert result.log_likelihood == pytest.approx(without.log_likelihood)


def test_the_share_between_levels_is_the_intraclass_correlation():
    result = unbend.lm(PUPILS, "score ~ (1 | school)")
    between, within = (row["sdcor"] ** 2 for row in R[0]["spreads"])
    assert result.random_effects[0].share == pytest.approx(between / (between + within))
    assert f"{between / (between + within):.0%} lies between the levels of school" in said(result)


@pytest.mark.parametrize("scale, shift", [(1e-6, 0), (1e6, 0), (1, 2000)])
def test_the_units_and_origin_of_a_slope_change_nothing(scale, shift):
    formula = "score ~ hours + (hours | school)"
    moved = PUPILS.with_columns(hours=pl.col("hours") * scale + shift, score=pl.col("score") + 1e7)
    plain, result = (unbend.lm(rows, formula) for rows in (PUPILS, moved))
    assert result.sigma == pytest.approx(plain.sigma)
    assert result.coefficients[1].statistic == pytest.approx(plain.coefficients[1].statistic)
    assert result.coefficients[1].df == pytest.approx(plain.coefficients[1].df, rel=1e-5)


@pytest.mark.parametrize("between", [0.3, 30, 10_000])
def test_balanced_levels_get_the_answer_of_the_analysis_of_variance(between):
    random = np.random.default_rng(1)
    y = between * random.normal(size=(40, 1)) + random.normal(size=(40, 30))
    result = unbend.lm({"y": y.ravel(), "g": np.repeat(np.arange(40), 30)}, "y ~ (1 | g)")
    within = y.var(axis=1, ddof=1).mean()
    assert result.sigma**2 == pytest.approx(within, rel=1e-5)
    wanted = y.mean(axis=1).var(ddof=1) - within / 30
    assert result.random_effects[0].sds[0] ** 2 == pytest.approx(wanted, rel=1e-5)
    assert result.coefficients[0].df == pytest.approx(39, rel=1e-3)


def test_incomplete_rows_and_aliased_columns_are_left_out():
    gaps = pl.when(pl.int_range(400) % 7 != 0)
    rows = PUPILS.with_columns(gaps.then("near"), pl.when(pl.col("w") > 1).then("school"))
    result = unbend.lm(rows, "score ~ hours + I(2 * hours) + (near || school)")
    complete = unbend.lm(rows.drop_nulls(), "score ~ hours + (near || school)")
    assert (result.rows, result.coefficients[2].estimate) == (complete.rows, None)
    assert result.log_likelihood == pytest.approx(complete.log_likelihood)
    assert "I(2 * hours) is exactly determined by hours" in said(result)


ODD = PUPILS.with_columns(
    pupil=pl.int_range(400),
    one=pl.lit("all"),
    twin="t" + pl.col("school"),
    large=1 * (pl.col("size") > 500),
)


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("score ~ hours + (1 | pupil)", {}, "400 random effects for 400 rows"),
        ("score ~ hours + (1 | one)", {}, "one has one level"),
        ("score ~ school + (1 | school)", {}, "fixed term or as a random one, not both"),
        ("score ~ hours:school + (hours | school)", {}, "fixed term or as a random one"),
        ("score ~ (1 | school) + (1 | twin)", {}, "group the rows in the same way"),
        ("score ~ (1 | school) + (hours | school)", {}, "written twice"),
        ("score ~ large + (large | school)", {}, "does not vary within the levels"),
        ("score ~ (hours + I(2 * hours) | school)", {}, "the others determine it"),
        ("size ~ hours + (1 | school)", {}, "fit the response exactly"),
        ("score ~ (school | marker)", {}, "the limit is 12"),
        ("w ~ hours + (1 | school)", {"family": "poisson"}, "not with --family poisson"),
        ("score ~ hours + (1 | school)", {"quantile": 0.5}, "not with --quantile"),
        ("Surv(score) ~ hours + (1 | school)", {}, r"not with Surv\(\)"),
        ("score ~ hours + (1 | school)", {"penalty": "ridge"}, "leave out --penalty"),
        ("score ~ hours + (1 | school)", {"cluster": "school"}, "Leave out --se and --cluster"),
        ("score ~ hours + (1 | school) | marker", {}, "with absorbed ones"),
        ("pay ~ (1 | school) | tutor ~ near", {}, "with instruments"),
        ("score ~ hours:(1 | school)", {}, "added by itself"),
        ("score ~ (1 | school + marker)", {}, "is no grouping"),
        ("score ~ lag(score) + (1 | school)", {}, "Give --group school"),
        ("score ~ track + (track || school)", {}, "repeats the intercept"),
        ("score ~ (0 | school)", {}, "takes 1 or columns"),
        ("score ~ (log(hours - hours) | school)", {}, "is infinite"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.lm(ODD, formula, **options)


def test_fit_points_to_lm():
    with pytest.raises(unbend.UnbendError, match="for lm and compare"):
        unbend.fit(PUPILS, "score ~ hours + (1 | school)")


def test_compare_tests_by_maximum_likelihood(tmp_path):
    plain = "score ~ hours + size"
    formulas = "score ~ near", R[0]["formula"], R[1]["formula"], "score ~ hours + (1 | marker)"
    result = unbend.compare(PUPILS, formulas, table=tmp_path / "t.md")
    (test,) = result.tests
    assert (test.smaller, test.larger, test.df) == (2, 3, 4)
    assert test.statistic == pytest.approx(2 * (R[1]["full"] - R[0]["full"]))
    assert result.model_table()["aic"][2] == pytest.approx(14 - 2 * R[1]["full"])
    assert result.standings[2].outcome == "best"
    assert "| Levels of school |  | 16 | 16 |  |" in (tmp_path / "t.md").read_text()
    (test,) = unbend.compare(PUPILS, plain, R[1]["formula"]).tests
    gain = R[1]["full"] - unbend.lm(PUPILS, plain).log_likelihood
    assert (test.df, test.statistic) == (3, pytest.approx(2 * gain))


def test_held_out_levels_are_predicted_by_the_average():
    result = unbend.lm(PUPILS, "score ~ hours + (1 | school)", group="school", folds=16)
    misses = []
    for name in PUPILS["school"].unique():
        others = unbend.lm(PUPILS.filter(pl.col("school") != name), result.formula)
        misses += others.predict(PUPILS.filter(school=name))["residual"].to_list()
    assert result.cv.rmse == pytest.approx(np.sqrt(np.mean(np.square(misses))))


def test_a_hypothesis_and_an_effect_have_the_coefficients_own_freedom():
    result = unbend.lm(PUPILS, R[1]["formula"], test="size")
    size = result.coefficients[2]
    assert result.tests[0].df_residual == pytest.approx(size.df)
    assert result.tests[0].p_value == pytest.approx(size.p_value)
    answer = result.what_if("size = size + 1")
    assert (answer.lower, answer.upper) == pytest.approx((size.lower, size.upper))
    assert result.what_if("hours = hours + 1", by="school").groups[0].lower is None


def test_the_levels_are_written_to_a_file(tmp_path):
    result = unbend.lm(PUPILS, "score ~ (1 | school/room)", levels=tmp_path / "levels.csv")
    written = pl.read_csv(tmp_path / "levels.csv")
    assert written["level"].to_list() == result.level_table()["level"].to_list()
    assert written.filter(group="school")["estimate"].is_sorted(descending=True)
    assert written.filter(level="b:s02")["rows"].item() == len(
        PUPILS.filter(school="s02", room="b")
    )
    with pytest.raises(unbend.UnbendError, match=r"\(1 \| group\)"):
        unbend.lm(PUPILS, "score ~ hours").level_table()


def test_levels_are_named_as_the_table_writes_them():
    rows = PUPILS.with_columns(day=pl.date(2020, 1, pl.col("table")))
    levels = unbend.lm(rows, "score ~ (1 | day) + (1 | day:room)").level_table()["level"]
    assert {"2020-01-07", "2020-01-07:b"} <= set(levels)


def test_the_words_say_what_an_effect_is_measured_from():
    assert "clearly above the average" in said(unbend.lm(PUPILS, "score ~ (1 | school)"))
    assert "16 are clearly above 0" in said(unbend.lm(PUPILS, "score ~ 0 + (1 | school)"))
    assert "their school" in said(unbend.lm(PUPILS, "score ~ (1 | school/room)"))
    assert "times as wide" in said(unbend.lm(PUPILS, "score ~ hours + (1 | school) + (1 | track)"))
