import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbend.passes import quantiles as module
from unbend.passes.blocks import Block
from unbend.passes.quantiles import quantiles
from unbend.passes.source import BLOCK_ROWS, MemorySource

PROBABILITIES = [0, 0.01, 0.25, 1 / 3, 0.5, 0.75, 0.999, 1]


class Counting(MemorySource):
    passes = 0

    def map_merge(self, *args):
        self.passes += 1
        return super().map_merge(*args)


def source_of(matrix):
    columns = {str(i): column for i, column in enumerate(matrix.T)}
    return Counting(Block(columns, np.arange(len(matrix))))


def stacked(block):
    return np.column_stack(list(block.columns.values()))


def obvious(column, probability):
    ordered = np.sort(column[~np.isnan(column)]).tolist()
    if not ordered:
        return np.nan
    index = 1 + (len(ordered) - 1) * probability
    low, high = ordered[int(np.floor(index)) - 1], ordered[int(np.ceil(index)) - 1]
    return low if low == high else (1 - index % 1) * low + index % 1 * high


def assert_exact(matrix, source=None):
    got = quantiles(source or source_of(matrix), stacked, PROBABILITIES)
    right = [[obvious(column, p) for column in matrix.T] for p in PROBABILITIES]
    np.testing.assert_array_equal(got, right)


def awkward(rows, seed=0):
    random = np.random.default_rng(seed)
    normal = random.normal(size=rows)
    return np.column_stack(
        [
            normal,
            np.sort(normal),
            np.arange(rows) % BLOCK_ROWS,  # In step with the blocks.
            random.integers(0, 2, rows),
            np.full(rows, 7.0),
            np.where(random.random(rows) < 0.7, 0, random.lognormal(sigma=5, size=rows)),
            np.where(random.random(rows) < 0.9995, np.nan, normal),
            np.full(rows, np.nan),
            np.where(np.abs(normal) > 0.6, np.inf * np.sign(normal), normal),
            1e15 + random.integers(0, 50, rows),
        ]
    )


@pytest.fixture
def cramped(monkeypatch):
    monkeypatch.setattr(module, "_ROOM", 0)
    monkeypatch.setattr(module, "_LEAST_ROOM", 64)


def test_weight_of_cars_is_what_r_gives(examples):
    weight = np.genfromtxt(examples / "mtcars.csv", delimiter=",", names=True)["wt"]
    source = source_of(weight[:, None])
    got = quantiles(source, stacked, [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(got[:, 0], [1.513, 2.58125, 3.325, 3.61, 5.424], rtol=1e-15)
    assert source.passes == 1


@pytest.mark.parametrize("rows", [0, 1, 2, 100, 40_000])
def test_small_sources(rows):
    assert_exact(awkward(rows))


@pytest.mark.parametrize("seed", range(3))
def test_sources_too_large_to_sort(cramped, seed):
    assert_exact(awkward(60_000, seed))


def test_brackets_that_miss_cost_passes_and_no_digits(monkeypatch):
    monkeypatch.setattr(module, "_ROOM", 0)
    matrix = np.random.default_rng(0).normal(size=(200_000, 4))
    usual, narrow = source_of(matrix), source_of(matrix)
    assert_exact(matrix, usual)
    monkeypatch.setattr(module, "_MARGIN", 0)
    assert_exact(matrix, narrow)
    assert narrow.passes > usual.passes


def test_filtered_rows(cramped):
    matrix = awkward(70_000)
    source = source_of(matrix).where(lambda block: block.numbers("0") > 2, ["0"])
    assert_exact(matrix[matrix[:, 0] > 2], source)


@given(st.lists(st.floats(width=16) | st.sampled_from([0.0, 1.0]), min_size=1), st.integers(1, 300))
def test_any_values_with_almost_no_room(values, copies):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_ROOM", 0)
        patch.setattr(module, "_LEAST_ROOM", 64)
        assert_exact(np.tile(values, copies).reshape(-1, 1))


def test_a_large_source_takes_two_passes_and_a_fraction_of_its_size(monkeypatch):
    monkeypatch.setattr(module, "_ROOM", 40_000)
    matrix = np.random.default_rng(0).lognormal(size=(1_000_000, 2))
    source = source_of(matrix)
    tracemalloc.start()
    got = quantiles(source, stacked, [0.25, 0.5, 0.75])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(got, np.quantile(matrix, [0.25, 0.5, 0.75], axis=0), rtol=1e-14)
    assert source.passes == 2
    assert peak < matrix.nbytes / 5
