"""A chart, its sentence and the saved model have the same figures."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec.structs import replace

import unbend
from unbend.engine.losses import Ratio
from unbend.findings.evidence import GridSide, PartGrid
from unbend.render.decisions import penalty_answer, transform_answer
from unbend.render.document import Fold, charts_in
from unbend.render.report import choices
from unbend.render.report.parts import grid_panels, part_blocks
from unbend.render.targets import TargetWords
from unbend.render.vocabulary import search_words
from unbend.render.wording import rounded

DAYS = pd.date_range("2016-01-01", "2021-12-31")
NEW_YEAR = DAYS.day_of_year == 1


def panels(blocks):
    return [panel for chart in charts_in(blocks) for panel in chart.panels]


def switches(count):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 2, (2, count))
    return random, a, b, {"a": np.where(a, "on", "off"), "b": np.where(b, "on", "off")}


def test_a_map_of_a_logged_target_is_in_its_own_units():
    random, a, b, columns = switches(2000)
    x = random.normal(size=2000)
    rest = 5 + a + b + x / 2
    pair = 0.2 * (2 * a - 1) * (2 * b - 1)
    y = np.exp(rest + pair + random.normal(size=2000) / 20)
    result = unbend.fit(pl.DataFrame(columns | {"x": x, "y": y}), "y", assess=False)
    assert result.search.summary.form.choice.startswith("log")
    added = np.exp(rest + pair) - np.exp(rest)
    expected = [[added[(a == i) & (b == j)].mean() for j in (0, 1)] for i in (0, 1)]
    np.testing.assert_allclose(result.search.evidence.grids[0].values, expected, rtol=0.1)


def test_a_map_of_a_chance_is_in_points():
    random, a, b, columns = switches(4000)
    y = random.random(4000) < np.where(a == b, 0.8, 0.2)
    result = unbend.fit(pl.DataFrame(columns | {"y": y}), "y", assess=False)
    (panel,) = panels(part_blocks(result.search.evidence, search_words(result.search.summary)))
    said = [float(each) for each in re.findall(r"([+-]\d+) points", panel.caption)]
    assert said == pytest.approx([30, -30], abs=3)


def grid(size, levels=("x", "y")):
    sides = GridSide("a", "number", edges=(0, 5, 9)), GridSide("b", "category", levels)
    return PartGrid(sides, size * np.array([[0.5, -1], [np.nan, 0.75]]), np.array([[7, 8], [0, 9]]))


def test_a_maps_sentence_names_its_highest_and_lowest_cells():
    (panel,) = grid_panels(grid(4), "price")
    assert panel.caption == (
        "The model adds most, +3, where a is 5 to 9 and b is y (9 rows);"
        " and least, -4, where a is 0 to 5 and b is y (8 rows)."
    )


def test_levels_too_long_for_an_axis_are_named_in_the_caption():
    (panel,) = grid_panels(grid(4, ("x", "y" * 40)), "price")
    assert [name for _, name in panel.y.names] == ["1", "2"]
    assert panel.caption.endswith(f"Of b, 1 is x; 2 is {'y' * 40}.")


def test_small_parts_are_pale_and_negligible_ones_are_left_out(checkered):
    evidence = checkered.search.evidence

    def blocks(*sizes):
        grids = tuple(grid(size * evidence.target.before.std()) for size in sizes)
        return part_blocks(evidence._replace(grids=grids, gridded=len(grids)), TargetWords("y"))

    def strongest(found):
        return [np.nanmax(np.abs(panel.marks[0].values)) for panel in panels(found)]

    assert strongest(found := blocks(1, 0.1, 0.001)) == pytest.approx([1, 0.1], rel=0.05)
    assert "Not drawn: 1 smaller part." in found[1].text
    (fold,) = blocks(0.001, 0.0005)
    assert isinstance(fold, Fold) and strongest([fold]) == pytest.approx([0.004], rel=0.05)


@pytest.mark.parametrize("among_simple", [False, True])
def test_each_cost_in_an_answer_is_on_the_chart_under_it(public_data, among_simple):
    result = unbend.fit(public_data / "worked" / "inc_exp.csv", "Mthly_HH_Expense", assess=False)
    summary = result.search.summary
    if among_simple:  # As when the target as it is got no curves.
        form = summary.form
        form = replace(form, tried=form.tried[1:], among_simple=Ratio(1.26, 1.2, 1.3, 0.02))
        summary = replace(summary, form=form)
    answers = *transform_answer(summary), penalty_answer(summary)
    charts = choices.of_shape, choices.of_target, choices.of_penalty
    for answer, chart, row in zip(answers, charts, (1, 0, 0), strict=True):
        (panel,) = chart(summary)
        assert answer.endswith(f"the error is {panel.rows[row][1]}.")


def test_a_gain_beyond_noise_is_not_called_chance(fitted):
    summary = fitted.search.summary
    plain, ridge, *_ = summary.penalty.tried
    tried = plain, replace(ridge, against_chosen=Ratio(0.988, 0.98, 0.995, 0.004))
    summary = replace(summary, penalty=replace(summary.penalty, tried=tried))
    assert penalty_answer(summary).endswith("the best penalty gains only 1.2%.")
    assert choices.of_penalty(summary)[0].rows[1] == ("Ridge", "1.2% lower")


def test_the_errors_are_those_of_the_json(fitted):
    cv = fitted.cv
    said = [text.get_text() for text in fitted.plot("error").axes[0].texts[1::2]]
    assert said == [rounded(error) for error in (cv.rmse, cv.baseline_rmse, cv.mean_rmse)]


def holidays(y):
    result = unbend.fit(pd.DataFrame({"when": DAYS, "y": y}), "y", time="when", assess=False)
    return {day.name: day.change for day in result.forecast.holidays}


def test_a_holiday_in_the_low_season_multiplies_that_seasons_price():
    usual = np.exp(4.9 - 0.7 * np.cos(2 * np.pi * DAYS.day_of_year.to_numpy() / 365.25))
    price = usual * (1 + NEW_YEAR) * np.random.default_rng(0).lognormal(0, 0.05, len(DAYS))
    assert holidays(price)["Jan 1"] == pytest.approx(usual[NEW_YEAR].mean(), rel=0.1)


def test_a_holiday_counts_all_that_sets_its_days_apart():
    working = DAYS.day_of_week < 5
    y = 100 - 20 * working + NEW_YEAR * (30 + 60 * working)
    found = holidays(y + np.random.default_rng(0).normal(size=len(DAYS)))
    assert found["Jan 1 on a weekday"] == pytest.approx(90, abs=3)
    assert all(name.startswith("Jan 1") for name in found)
