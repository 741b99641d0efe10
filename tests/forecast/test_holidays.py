"""A table gets the holidays that were put in it, and no others."""

import numpy as np
import pandas as pd
import pytest

import unbend

DAYS = pd.date_range("2015-01-01", "2019-12-31")


def holidays(y):
    result = unbend.fit(pd.DataFrame({"when": DAYS, "y": y}), "y", time="when", assess=False)
    return {each.name for each in result.forecast.holidays}


@pytest.mark.parametrize("noise", [0.5, 2, 8])
def test_three_holidays_are_three(noise):
    t = np.arange(len(DAYS))
    y = 200 + 0.03 * t + 30 * np.sin(t / 58.13) + 25 * (DAYS.day_of_week > 4)
    y += 90 * (DAYS.strftime("%m %d") == "07 04") - 120 * (DAYS.strftime("%m %d") == "12 25")
    y -= 70 * ((DAYS.strftime("%m %a") == "09 Mon") & (DAYS.day < 8))
    found = holidays(y + np.random.default_rng(0).normal(0, noise, len(t)))
    assert found == {"Jul 4", "Dec 25", "the 1st Mon of Sep"}


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_sparse_sales_have_one_at_most(share):
    random = np.random.default_rng(0)
    y = (random.random(len(DAYS)) < share) * (1 + random.poisson(4, len(DAYS)))
    assert len(holidays(y)) <= 1
