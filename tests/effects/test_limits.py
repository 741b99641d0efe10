"""Limits on tables whose rows depend on each other, or whose confounders are awkward."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.stats import t as student

import unbend


def slow_noise(random):
    """Nothing but the order of the rows says so."""
    a, b, noise = lfilter([0.19**0.5], [1, -0.9], random.normal(size=(3, 450)))[:, 200:]
    return pl.DataFrame({"a": a, "b": b, "y": a + b / 2 + noise}), 1.0, {}


def few_groups(random):
    group = random.permutation(np.repeat(np.arange(12), 20))
    a, level = random.normal(size=(2, 12))[:, group]
    table = pl.DataFrame({"group": group, "a": a, "y": random.normal(a + level)})
    return table, 1.0, {"group": "group"}


def gaps(random):
    b = random.normal(size=400)
    seen = np.where(random.random(400) < 0.65, np.nan, b)
    table = pl.DataFrame({"a": random.normal(b, 0.7), "b": seen, "y": random.normal(b)})
    return table.fill_nan(None), 0.0, {}


def curve_of_another(random):
    b = random.uniform(-3, 3, 280)
    table = pl.DataFrame({"a": random.normal(np.cos(b), 0.3), "b": b})
    return table.with_columns(y=pl.col("a") / 2 + random.normal(np.cos(b))), 0.5, {}


@pytest.mark.parametrize("design", [slow_noise, few_groups, gaps, curve_of_another])
def test_limits_hold_the_truth(design):
    held = 0
    for seed in range(40):
        table, truth, options = design(np.random.default_rng(seed))
        found = unbend.fit(table, "y", assess=False, **options).what_if("a = 0.5", "a = -0.5")
        held += found.lower <= truth <= found.upper
    assert held >= 33


def test_dependence_alone_is_seldom_called_a_shape_or_a_pair():
    claims = 0
    for seed in range(30):
        result = unbend.fit(slow_noise(np.random.default_rng(seed))[0], "y", assess=False)
        claims += bool(result.pairs) or any(each.shape for each in result.drivers)
    assert claims <= 2


def test_a_treatment_of_whole_groups_gets_the_t_test_of_their_means():
    random = np.random.default_rng(0)
    group = random.permutation(np.repeat(np.arange(10), 30))
    y = random.normal(group % 2 + random.normal(size=10)[group])
    table = pl.DataFrame({"group": group, "treated": group % 2, "y": y})
    found = unbend.fit(table, "y", group="group", assess=False).what_if(
        "treated = 1", "treated = 0"
    )
    means = (np.bincount(group, y) / 30).reshape(5, 2)
    reach = student.ppf(0.975, 8) * np.sqrt(means.var(axis=0, ddof=1).sum() / 5)
    assert found.estimate == pytest.approx(np.diff(means.mean(axis=0))[0])
    assert found.upper - found.estimate == pytest.approx(reach)


def test_nested_categories_have_effects(fixtures):
    table = pl.read_csv(fixtures / "nested-sites.csv")
    found = unbend.fit(table, "y", assess=False).what_if("temp = temp + 1")
    right = unbend.lm(table, "y ~ temp + log(coli + 7) + year | site + state").coefficients[0]
    assert found.lower < right.estimate < found.upper < 0
