"""The accuracy gate: on seeded tables, the error on fresh rows must not worsen.

Each error is that of the predicted mean against the true one, over the sd of the true one. A limit
is about a tenth above what was measured; lower it when the search improves.
"""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import unbend
from benchmarks.accuracy.rules import RULES, without
from unbend.search.settings import DEFAULTS

FRESH = 5000


def curved(random, x):
    x[0] = np.exp(2 * x[0])
    mean = 20 + np.log(x[0]) + np.sin(3 * x[1]) + x[2] * x[3]
    return {}, mean, random.normal(mean, 0.7)


def straight(random, x):
    mean = 20 + [2, 1, -1, 0.5, 0, 0] @ x
    return {}, mean, random.normal(mean, 1)


def yes_no(random, x):
    mean = expit(2 * x[0] + 3 * x[1] ** 2 + 2 * x[2] * x[3] - 2)
    return {}, mean, np.where(random.random(len(mean)) < mean, "yes", "no")


def counts(random, x):
    mean = np.exp(x[0] + np.sin(2 * x[1]) - x[2] / 2)
    return {}, mean, random.poisson(mean)


def many_levels(random, x):
    shop, item = (random.integers(0, size, x.shape[1]) for size in (200, 30))
    mean = 20 + x[0] + random.normal(size=200)[shop] + random.normal(size=30)[item]
    labels = {"shop": [f"s{k}" for k in shop], "item": [f"i{k}" for k in item]}
    return labels, mean, random.normal(mean, 1)


def three_way(random, x):
    mean = 20 + x[0] + 3 * ((x[0] > 0) & (x[1] > 0.2) & (x[2] < -0.1))
    return {}, mean, random.normal(mean, 0.5)


@pytest.mark.parametrize(
    ("law", "rows", "limit"),
    [
        (straight, 60, 0.23),
        (curved, 400, 0.142),
        (yes_no, 1500, 0.197),
        (counts, 800, 0.2),
        (many_levels, 3000, 0.2),
        (three_way, 5000, 0.27),
    ],
)
def test_the_error_on_fresh_rows_is_no_worse(law, rows, limit):
    errors = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.uniform(-1, 1, (6, rows + FRESH))
        labels, mean, y = law(random, x)
        frame = pl.DataFrame(x.T).with_columns(pl.DataFrame({**labels, "y": y}))
        found = unbend.fit(frame[:rows], "y", assess=False).predict(frame[rows:])["prediction"]
        errors.append(np.mean((found.to_numpy() - mean[rows:]) ** 2) ** 0.5 / mean.std())
    assert np.mean(errors) < limit


def test_each_rule_that_the_ablation_switches_off_exists_and_is_on():
    assert [rule for rule in RULES if without(rule) == DEFAULTS] == []
