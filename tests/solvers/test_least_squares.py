import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbend.passes.moments import Moments
from unbend.solvers.least_squares import solve


def moments_of(x, y, weights=None):
    return Moments.of(np.column_stack([x, y]), weights)


@pytest.mark.parametrize("intercept", [True, False])
def test_equals_weighted_lstsq(intercept):
    random = np.random.default_rng(0)
    x, y, w = random.normal(2, 1, (40, 5)), random.normal(size=40), random.uniform(0.2, 3, 40)
    found = solve(moments_of(x, y, w), intercept)
    full = np.column_stack([np.ones(40), x]) if intercept else x
    right, rss, *_ = np.linalg.lstsq(full * np.sqrt(w)[:, None], y * np.sqrt(w))
    assert found.slopes == pytest.approx(right[-5:])
    assert found.intercept == pytest.approx(right[0] if intercept else 0)
    assert found.rss == pytest.approx(rss[0])
    hat = np.diag(full @ np.linalg.inv(full.T * w @ full) @ full.T)
    assert found.base + (((x - found.centre) @ found.root) ** 2).sum(axis=1) == pytest.approx(hat)


@given(st.integers(0, 10_000))
def test_later_columns_are_aliased_whatever_the_units(seed):
    random = np.random.default_rng(seed)
    rows, columns, made = random.integers(5, 60), [], []
    for _ in range(random.integers(2, 40)):
        made.append(bool(columns) and random.random() < 0.3)
        mix = random.integers(1, 4, len(columns)) * (random.random(len(columns)) < 0.3)
        columns.append(np.dot(mix, columns) if made[-1] else random.normal(size=rows))
    made = np.array(made)
    x = np.column_stack(columns) + random.normal(size=len(made)) * 100
    found = solve(moments_of(x * 10.0 ** random.integers(-9, 9, len(made)), random.random(rows)))
    assert list(found.kept) == list(np.flatnonzero(~made)[: rows - 1])


def test_a_difference_of_large_numbers_is_aliased():
    random = np.random.default_rng(1)
    start, length = 1.7e12 + random.uniform(0, 50, 30), random.uniform(0, 9, 30)
    found = solve(moments_of(np.column_stack([start, start + length, length]), random.random(30)))
    assert list(found.aliased) == [False, False, True]


def test_no_columns_gives_the_mean():
    found = solve(Moments.of(np.array([[1.0], [2.0], [6.0]])))
    assert (found.intercept, found.rss, found.rank) == (3, 14, 1)
