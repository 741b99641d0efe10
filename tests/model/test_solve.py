"""`solve`, against algebra and against a search of every setting."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import unbend

random = np.random.default_rng(0)
DOSE = np.repeat([1.0, 2, 5, 10, 20, 50], 3)
STANDARDS = pl.DataFrame({"dose": DOSE, "signal": 3 + 2 * DOSE + random.normal(size=18)})
LINE = unbend.lm(STANDARDS, "signal ~ dose")


def batches(rows=400):
    random = np.random.default_rng(1)
    heat, hours = random.uniform([[100], [1]], [[200], [9]], (2, rows))
    catalyst = random.choice(["iron", "nickel", "zinc"], rows)
    peak = 80 - ((heat - 160) / 10) ** 2 - (hours - 4) ** 2
    made = peak + 3 * (catalyst == "nickel") + random.normal(0, 0.5, rows)
    return pl.DataFrame({"heat": heat, "hours": hours, "catalyst": catalyst, "made": made})


BATCHES = batches()
HILL = unbend.lm(BATCHES, "made ~ poly(heat, 2) + poly(hours, 2) + catalyst")


def only(table):
    (row,) = table.to_dicts()
    return row


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_limits_of_a_line_are_fiellers(level):
    a, b = (each.estimate for each in LINE.coefficients)
    spread = (stats.t.ppf((1 + level) / 2, 16) * LINE.sigma) ** 2
    squares = np.square(DOSE - DOSE.mean()).sum()
    readings = [5.5, 40, 102]
    found = LINE.solve({"signal": readings}, vary="dose", level=level)
    for k, reading in enumerate(readings):
        gap = reading - a - b * DOSE.mean()
        roots = np.roots([b**2 - spread / squares, -2 * b * gap, gap**2 - spread * (1 + 1 / 18)])
        wanted = [(reading - a) / b, reading, *np.sort(roots + DOSE.mean())]
        assert [found[key][k] for key in ("dose", "prediction", "lower", "upper")] == pytest.approx(
            wanted
        )


def test_weights_that_are_a_term_follow_the_answer():
    noisy = STANDARDS.with_columns(signal=2 * DOSE * np.exp(random.normal(0, 0.03, 18)))
    curve = unbend.lm(noisy, "signal ~ dose", weights="1/dose^2")
    found = curve.solve(pl.DataFrame({"signal": [4.0, 80.0]}), vary="dose")
    for end, bound in ("lower", "upper"), ("upper", "lower"):
        assert curve.predict(found.select(dose=end))[bound].to_list() == pytest.approx([4, 80])


def test_a_goal_out_of_reach_gets_the_nearest_and_says_so():
    found = LINE.solve(pl.DataFrame({"signal": [500, None, 20]}), vary="dose")
    assert found["dose"].to_list()[:2] == [50, None] and found["lower"][0] is None
    assert found["flag"][0].startswith("out of reach") and found["flag"][1].startswith("no goal")
    assert found["flag"][2] is None
    assert only(HILL.solve(vary=["heat", "hours"], to=200))["flag"].startswith("out of reach")


def test_of_two_answers_the_nearer_comes_first():
    rows = pl.DataFrame({"heat": [120, 190], "hours": [4, 4], "catalyst": ["zinc"] * 2})
    found = HILL.solve(rows, vary="heat", to=76)
    assert found["heat"].to_list() == pytest.approx([140, 180], abs=0.5)
    assert found["alternative"].to_list() == pytest.approx(found["heat"].reverse().to_list())
    assert all("more than one answer" in flag for flag in found["flag"])
    assert found["given_heat"].to_list() == [120, 190]


def test_a_step_past_the_goal_is_no_answer():
    stepped = unbend.lm(STANDARDS, "signal ~ I(dose > 7)")
    row = only(stepped.solve(vary="dose", to=30))
    assert row["dose"] == pytest.approx(7) and "jumps past the goal" in row["flag"]


@pytest.mark.parametrize("to, sign", [("max", 1), ("min", -1)])
@pytest.mark.parametrize("searched", [False, True])
def test_no_setting_on_a_grid_does_better(to, sign, searched):
    model = unbend.fit(BATCHES, "made", assess=False) if searched else HILL
    row = only(model.solve(vary=["heat", "hours", "catalyst"], to=to))
    axes = [
        pl.DataFrame({name: np.linspace(BATCHES[name].min(), BATCHES[name].max(), 60)})
        for name in ("heat", "hours")
    ]
    grid = axes[0].join(axes[1], how="cross").join(BATCHES[["catalyst"]].unique(), how="cross")
    assert sign * row["prediction"] >= (sign * model.predict(grid)["prediction"]).max() - 1e-4
    given = only(model.predict(pl.DataFrame([row]).select(grid.columns)))
    assert [row[key] for key in ("prediction", "lower", "upper")] == [
        pytest.approx(given[key]) for key in ("prediction", "lower", "upper")
    ]
    assert row["catalyst"] == "nickel" if to == "max" else "end of the training" in row["flag"]


def test_several_columns_reach_a_value_by_the_least_change():
    plane = unbend.lm(
        BATCHES.with_columns(made=pl.col("heat") + 10 * pl.col("hours")), "made ~ heat + hours"
    )
    row = only(
        plane.solve(pl.DataFrame({"heat": [150], "hours": [5]}), vary=["heat", "hours"], to=220)
    )
    spans = np.array([BATCHES[name].max() - BATCHES[name].min() for name in ("heat", "hours")])
    slopes = spans * [1, 10]
    wanted = [150, 5] + 20 * spans * slopes / (slopes @ slopes)
    assert row["prediction"] == pytest.approx(220)
    assert [row["heat"], row["hours"]] == pytest.approx(wanted, rel=5e-3)


@pytest.mark.parametrize("noise", [0.2, 0.01])
def test_columns_that_move_together_stay_together(noise):
    a, gap, error = np.random.default_rng(2).normal(size=(3, 300))
    rows = pl.DataFrame({"a": a, "b": a + noise * gap, "y": a + gap + error / 10})
    model = unbend.lm(rows, "y ~ a + b")
    row = only(model.solve(vary=["a", "b"], to="max"))
    assert 1.5 * noise < row["b"] - row["a"] < 3.5 * noise and row["a"] > 1
    assert "as far as rows like the training ones go" in row["flag"]
    forced = only(model.solve(pl.DataFrame({"a": [0.0]}), vary="b", to=1.5 / noise))
    assert (
        forced["b"] == pytest.approx(1.5, rel=0.05) and "unlike the training rows" in forced["flag"]
    )


def test_the_corners_of_a_designed_experiment_are_within_reach():
    corners = np.array(np.meshgrid(*[[-1.0, 1]] * 5)).reshape(5, -1)
    rows = dict(zip("abcde", corners, strict=True))
    model = unbend.lm(
        rows | {"y": [1, -2, 3, -4, 5] @ corners + random.normal(size=32) / 9}, "y ~ ."
    )
    row = only(model.solve(vary=[*"abcde"], to="max"))
    assert [row[name] for name in "abcde"] == [1, -1, 1, -1, 1]


def test_a_column_that_hardly_matters_has_more_than_one_best():
    rows = BATCHES.with_columns(idle=random.uniform(size=400))
    model = unbend.lm(rows, "made ~ poly(heat, 2) + idle")
    assert "more than one answer" in only(model.solve(vary=["heat", "idle"], to="max"))["flag"]


def test_levels_yes_or_no_and_dates_keep_their_kind():
    days = [date(2020, 1, 1) + timedelta(k) for k in range(400)]
    rows = BATCHES.with_columns(
        day=pl.Series(days), lid=pl.int_range(400) % 2, size=pl.int_range(400) % 3 * 5
    )
    rows = rows.with_columns(made=pl.int_range(400) + pl.col("lid") - (pl.col("size") - 5) ** 2)
    model = unbend.lm(rows, "made ~ day + lid + factor(size)")
    row = only(model.solve(vary=["lid", "size"], to=200.4))
    assert (row["lid"], row["size"]) in [(0, 5), (1, 5)] and "out of reach" in row["flag"]
    found = only(model.solve(pl.DataFrame({"lid": [0], "size": [5]}), vary="day", to=31))
    assert abs(found["day"] - pd.Timestamp("2020-02-01")) < timedelta(seconds=1)


def test_a_chance_is_solved_with_the_limits_of_the_chance(examples):
    model = unbend.lm(examples / "mtcars.csv", "am ~ wt", family="binomial")
    a, b = (each.estimate for each in model.coefficients)
    row = only(model.solve(vary="wt", to=0.5))
    assert row["wt"] == pytest.approx(-a / b)
    assert only(model.predict(pl.DataFrame({"wt": [row["lower"]]})))["lower"] == pytest.approx(0.5)


def test_a_row_gets_the_same_answer_whatever_rows_are_beside_it():
    asked = {"vary": ["heat", "catalyst"], "to": 70}
    together = HILL.solve(BATCHES.head(6), **asked)
    alone = pl.concat(HILL.solve(row, **asked) for row in BATCHES.head(6).iter_slices(1))
    assert together["heat"].to_list() == pytest.approx(alone["heat"].to_list())


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, dict])
def test_the_table_comes_back_as_its_own_kind_and_loses_nothing(kind):
    given = kind({"Dose ": [3.0], "signal": [23.0]})
    found = LINE.solve(given, vary="dose")
    assert type(found) is type(given)
    row = only(pl.DataFrame(found.collect() if kind is pl.LazyFrame else found))
    assert row["given_dose"] == 3 and row["dose"] == pytest.approx(10, abs=0.5)


def test_a_saved_model_solves_to_a_file(tmp_path):
    HILL.save(tmp_path / "m.json")
    BATCHES.head(3).write_csv(tmp_path / "rows.csv")
    saved = unbend.load(tmp_path / "m.json")
    saved.solve(
        tmp_path / "rows.csv", vary="heat", to="max", prefix="best_", output=tmp_path / "o.csv"
    )
    assert pl.read_csv(tmp_path / "o.csv")["best_heat"].to_list() == pytest.approx(
        [160] * 3, abs=0.5
    )
    assert saved.solve(vary="heat", to="max").columns == [
        "hours",
        "catalyst",
        "heat",
        "prediction",
        "lower",
        "upper",
        "flag",
    ]
    with pytest.raises(unbend.UnbendError, match="is an input"):
        saved.solve(vary="heat", to="max", output=tmp_path / "m.json")


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_every_saved_model_can_be_solved(fixtures, version):
    folder = fixtures / "models" / version
    for path in folder.glob("*.model.json"):
        model = unbend.load(path)
        vary = next(iter(model.model.ranges))
        found = model.solve(folder / "new.csv", vary=vary, to="max")
        lost = found.filter(pl.col("prediction").is_null())
        assert len(lost) < 4 and not lost["flag"].null_count(), path.name


@pytest.mark.parametrize(
    "asked, message",
    [
        ({}, "Give --vary"),
        ({"vary": "hea", "to": 1}, 'Did you mean "heat"'),
        ({"vary": "made", "to": 1}, "not an input of the model"),
        ({"vary": "heat"}, "Give --to"),
        ({"vary": "heat", "to": "high"}, "a plain number"),
        ({"vary": "heat", "to": float("nan")}, "a plain number"),
        ({"vary": "heat", "data": BATCHES.drop("made")}, 'no column "made" to take the goals'),
        ({"vary": "heat", "to": 1, "data": BATCHES.drop("hours")}, 'no column "hours"'),
    ],
)
def test_a_bad_question_is_refused(asked, message):
    with pytest.raises(unbend.UnbendError, match=message):
        HILL.solve(**asked)


def test_a_reading_just_beyond_the_standards_still_has_limits():
    lowest = LINE.predict({"dose": [1.0]})["prediction"][0]
    row = only(LINE.solve(vary="dose", to=lowest - 0.2))
    assert row["flag"].startswith("out of reach") and row["lower"] < row["dose"] == 1 < row["upper"]


def test_the_typical_row_of_a_random_grouping_is_its_average_level():
    model = unbend.lm(BATCHES, "made ~ hours + (1 | catalyst)")
    a, b = (each.estimate for each in model.coefficients)
    row = only(model.solve(vary="hours", to=a + 5 * b))
    assert (row["catalyst"], row["hours"]) == (None, pytest.approx(5))
    assert only(model.solve(vary="catalyst", to="max"))["catalyst"] == "nickel"


def test_a_table_of_no_rows_gives_the_same_columns():
    assert (
        LINE.solve(STANDARDS[:0], vary="dose").schema == LINE.solve(STANDARDS, vary="dose").schema
    )
