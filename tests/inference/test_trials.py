"""Rows of many trials, against the same trials with a row for each."""

import numpy as np
import polars as pl
import pytest

import unbend

GROUPED = pl.DataFrame(
    {
        "device": np.repeat(["desktop", "phone", "tv"], 2),
        "page": ["old", "new"] * 3,
        "bought": [90, 117, 18, 21, 18, 6],
        "visits": [900, 900, 300, 310, 60, 60],
    }
).with_columns(rate=pl.col("bought") / pl.col("visits"))
SINGLE = (
    GROUPED.with_columns(k=pl.int_ranges("visits"))
    .explode("k")
    .select("device", "page", y=pl.col("k") < pl.col("bought"))
)
CHANGE = {"change": "page = 'new'", "against": "page = 'old'"}
FORMS = [("cbind(bought, visits - bought)", None), ("rate", "visits")]


def both(response, weights, right="device * page"):
    grouped = unbend.lm(GROUPED, f"{response} ~ {right}", family="binomial", weights=weights)
    return grouped, unbend.lm(SINGLE, f"y ~ {right}", family="binomial")


def limits(found):
    return [found.estimate, found.lower, found.upper]


@pytest.mark.parametrize(("response", "weights"), FORMS)
def test_effects_are_those_of_the_single_trials(response, weights):
    grouped, single = both(response, weights)
    assert limits(grouped.what_if(**CHANGE)) == pytest.approx(limits(single.what_if(**CHANGE)))
    for found, right in zip(grouped.effects, single.effects, strict=True):
        assert found.change == right.change
        assert limits(found) == pytest.approx(limits(right))


@pytest.mark.parametrize(("response", "weights"), FORMS)
def test_a_total_counts_successes(response, weights):
    grouped, single = both(response, weights)
    found = grouped.predict(GROUPED.drop("bought", "rate"), total=True)
    right = single.predict(SINGLE, total=True)
    assert found.row(0)[1:4] == pytest.approx(right.row(0)[1:4])
    assert found["prediction"][0] == pytest.approx(GROUPED["bought"].sum())
    assert "trials taken as 1" in grouped.predict(SINGLE, total=True)["flag"][0]


@pytest.mark.parametrize(("response", "weights"), FORMS)
def test_a_score_counts_each_miss_by_its_trials(response, weights):
    grouped, _ = both(response, weights, "device + page")
    misses = grouped.predict(GROUPED)["residual"].to_numpy()
    mse, mae = np.average([misses**2, np.abs(misses)], axis=1, weights=GROUPED["visits"])
    score = grouped.score(GROUPED)
    assert [score.rmse**2, score.mae, score.bias] == pytest.approx([mse, mae, 0])
    assert score.promised.rmse == pytest.approx(score.rmse)


@pytest.mark.parametrize("family", [None, "binomial"])
def test_fit_counts_the_trials(family, random):
    """The new page helps on the few large rows, and hurts on the many small ones."""
    large = np.arange(400) < 80
    new = np.arange(400) % 2 == 1
    visits = np.where(large, 2000, 50)
    chances = 0.3 + np.where(large, 0.05, -0.1) * new
    rate = random.binomial(visits, chances) / visits
    table = pl.DataFrame({"large": large, "new": 1 * new, "visits": visits, "rate": rate})
    result = unbend.fit(table, "rate ~ large * new", weights="visits", family=family, assess=False)
    found = result.what_if("new = 1", against="new = 0")
    right = np.average(np.where(large, 0.05, -0.1), weights=visits)
    assert 0 < found.lower < right < found.upper
