import numpy as np
import polars as pl
import pytest

from unbend.api.fit import FitResult
from unbend.options import FamilyOptions, FitOptions
from unbend.passes.threads import computing
from unbend.tables.open import open_table


@pytest.fixture
def homes():
    """Made-up tables with a log, a curve, a pair, a category and unequal noise."""

    def make(rows=300, seed=0):
        random = np.random.default_rng(seed)
        area, age = random.lognormal(4, 0.5, rows), random.uniform(0, 80, rows)
        rent = random.lognormal(3, 1, rows) * (random.random(rows) < 0.7)
        kind = random.choice(["flat", "house", "villa"], rows)
        level = 0.8 * np.log(area) + ((age - 40) / 50) ** 2 + (kind == "villa") * age / 150
        price = np.exp(level + 0.1 * np.log1p(rent) + random.normal(0, 0.15, rows))
        return pl.DataFrame({"area": area, "age": age, "rent": rent, "kind": kind, "price": price})

    return make


@pytest.fixture
def fit_with():
    """`fit`, with other settings. Further keywords are those of `FitOptions`."""

    def fit(data, target, settings, family=None, link=None, **options):
        with computing():
            table = open_table(data, {})
            return FitResult(
                table,
                target,
                FitOptions(family=FamilyOptions(family, link), **options),
                settings=settings,
            )

    return fit
