"""Concordance and Kaplan and Meier's estimate, against their definitions."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from unbend.inference.agreement import concordance, kaplan_meier


def times(seed):
    random = np.random.default_rng(seed)
    return 1.0 * random.integers(1, 15, 50), random.random(50) < 0.7, random.integers(1, 4, 50)


@pytest.mark.parametrize("seed", range(3))
def test_concordance(seed):
    time, ended, weights = times(seed)
    predicted = np.random.default_rng(9).normal(time, 4).round()
    pairs = [
        (i, j)
        for i, j in permutations(range(50), 2)
        if ended[i] and (time[i] < time[j] or (time[i] == time[j] and not ended[j]))
    ]
    right = [(predicted[i] < predicted[j]) + (predicted[i] == predicted[j]) / 2 for i, j in pairs]
    expected = np.average(right, weights=[weights[i] * weights[j] for i, j in pairs])
    assert concordance(time, ended, predicted, 1.0 * weights) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_kaplan_meier(seed):
    time, ended, weights = times(seed)
    rows = stats.CensoredData.right_censored(time.repeat(weights), ~ended.repeat(weights))
    steps, lasting = kaplan_meier(time, ended, 1.0 * weights)
    assert lasting == pytest.approx(stats.ecdf(rows).sf.evaluate(steps))
