from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unbend.passes.moments import Moments, fold_moments, merge_all, merge_folds


def assert_obvious(moments, matrix, weights):
    weights = np.ones(len(matrix)) if weights is None else weights
    mean = np.average(matrix, axis=0, weights=weights)
    scatter = sum(w * np.outer(r - mean, r - mean) for r, w in zip(matrix, weights, strict=True))
    assert moments.rows == len(matrix)
    np.testing.assert_allclose(moments.weight, weights.sum())
    np.testing.assert_allclose(moments.mean, mean, atol=1e-12)
    np.testing.assert_allclose(moments.scatter, scatter, atol=1e-10)


@given(st.integers(1, 60), st.lists(st.integers(0, 60), max_size=5), st.booleans())
def test_any_split_merges_to_the_whole(rows, cuts, weighted):
    random = np.random.default_rng(rows)
    matrix = random.normal(3, 2, (rows, 3))
    weights = random.uniform(0.1, 5, rows) if weighted else None
    parts = np.split(np.arange(rows), sorted(cuts))  # Some are empty.
    merged = merge_all(Moments.of(matrix[p], weights[p] if weighted else None) for p in parts)
    assert_obvious(merged, matrix, weights)


def test_a_huge_offset_costs_few_digits():
    x = 1e9 + np.random.default_rng(0).normal(size=1000)
    exact = list(map(Fraction, x))
    mean = sum(exact) / len(exact)
    scatter = float(sum((value - mean) ** 2 for value in exact))
    np.testing.assert_allclose(Moments.of(x[:, None].copy()).scatter, scatter, rtol=1e-14)
    merged = merge_all(Moments.of(part[:, None].copy()) for part in np.array_split(x, 7))
    np.testing.assert_allclose(merged.scatter, scatter, rtol=1e-7)


def test_only_rounding_counts_as_constant():
    steps = np.arange(999.0)
    matrix = np.column_stack([np.full(999, 0.1), (steps + 1) * 0.1 / (steps + 1), 1e12 + steps % 2])
    assert Moments.of(matrix).constant.tolist() == [True, True, False]


def test_each_fold_has_its_own_rows():
    random = np.random.default_rng(1)
    matrix, weights = random.normal(size=(90, 4)), random.uniform(1, 2, 90)
    fold, before = random.integers(3, size=90), matrix.copy()
    halves = (fold_moments(matrix[h], weights[h], fold[h], 4) for h in (slice(40), slice(40, 90)))
    *used, empty = merge_folds(*halves)
    for k, moments in enumerate(used):
        assert_obvious(moments.select([3, 1]), matrix[fold == k][:, [3, 1]], weights[fold == k])
    assert empty.rows == 0
    np.testing.assert_array_equal(matrix, before)
