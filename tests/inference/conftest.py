import numpy as np
import polars as pl
import pytest


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def plots(fixtures):
    return pl.read_csv(fixtures / "r" / "plots.csv")


@pytest.fixture
def cars(examples):
    return pl.read_csv(examples / "mtcars.csv")
