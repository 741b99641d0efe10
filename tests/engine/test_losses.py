import numpy as np
import pytest

from unbend.engine.losses import PairedLosses
from unbend.passes.hashing import scramble


@pytest.mark.parametrize("size", [1, 10])
def test_the_interval_covers_the_true_ratio(size):
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        errors = random.normal(size=(80, 1)) + random.normal(size=(80, 2)) * [1, 2]
        groups = scramble(np.arange(80, dtype=np.uint64)).repeat(size) if size > 1 else None
        found = PairedLosses.of(errors.repeat(size, axis=0) ** 2, groups=groups).ratio(0, 1)
        held += found.lower <= (2 / 5) ** 0.5 <= found.upper
    assert 0.91 <= held / 400 <= 0.98


def test_merging_equals_one_summary():
    random = np.random.default_rng(1)
    errors, weights = random.normal(size=(50, 3)), random.random(50)
    groups = scramble(np.arange(50, dtype=np.uint64) % np.uint64(7))
    first, second = (
        PairedLosses.of(errors[rows] ** 2, weights[rows], groups[rows])
        for rows in (slice(20), slice(20, None))
    )
    whole, merged = PairedLosses.of(errors**2, weights, groups), first.merge(second)
    assert merged.rmse == pytest.approx(np.average(errors**2, axis=0, weights=weights) ** 0.5)
    assert merged.ratio(2, 0).upper == pytest.approx(whole.ratio(2, 0).upper)


def test_a_difference_of_rounding_is_a_tie():
    errors = np.random.default_rng(2).normal(size=(50, 1)) * [1, 1 + 1e-13]
    assert PairedLosses.of(errors**2).ratio(0, 1).tie
