import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbend.errors import UnbendError
from unbend.options import FoldOptions
from unbend.passes.blocks import Block, Labels
from unbend.passes.folds import plan_folds
from unbend.passes.source import MemorySource


def deal(column, **options):
    block = Block({"c": column}, np.arange(len(column)))
    folds = plan_folds(MemorySource(block), FoldOptions(**options))
    return folds, folds.assign(block), block


@given(st.integers(2, 300), st.integers(2, 12), st.integers(0, 2**63 - 1))
def test_shuffled_folds_are_equal_and_do_not_depend_on_blocks(rows, count, seed):
    folds, fold, block = deal(np.zeros(rows), folds=count, seed=seed)
    assert np.ptp(np.bincount(fold, minlength=min(count, rows))) <= 1
    np.testing.assert_array_equal(folds.assign(block.take(slice(1, None, 3))), fold[1::3])


def test_the_seed_changes_the_deal():
    first, second = (deal(np.zeros(1000), seed=seed)[1] for seed in (0, 1))
    assert 0.15 < np.mean(first == second) < 0.25


def test_leaving_one_out():
    assert sorted(deal(np.zeros(40), folds="loo")[1]) == list(range(40))


@pytest.mark.parametrize("groups", [3, 5, 200, 30_000])
def test_groups_stay_whole(groups):
    group = np.random.default_rng(0).integers(groups, size=60_000).astype(float)
    folds, fold, _ = deal(group, group="c")
    assert len(set(zip(group, fold, strict=True))) == len(set(group))
    sizes = np.bincount(fold)
    assert folds.count == len(sizes) == min(groups, 5)
    assert sizes.max() < 1.1 * sizes.min()


def test_a_group_goes_by_its_name_not_its_code():
    codes = np.arange(70) % 7
    _, first, _ = deal(Labels(codes, tuple("abcdefg")), group="c")
    _, second, _ = deal(Labels(6 - codes, tuple("gfedcba")), group="c")
    np.testing.assert_array_equal(first, second)


@given(st.lists(st.integers(0, 30), min_size=2, max_size=80).filter(lambda t: len(set(t)) > 1))
def test_training_is_always_in_the_past(times):
    times = np.array(times, dtype=float)
    folds, fold, _ = deal(times, time="c")
    assert folds.tested
    for k in folds.tested:
        assert times[np.isin(fold, folds.training(k))].max() < times[fold == k].min()


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (np.ones(9), {"group": "c"}, "one group"),
        (np.ones(9), {"time": "c"}, "two different times"),
        (np.array([1, 2, np.nan]), {"time": "c"}, "empty cells"),
        (Labels(np.arange(2), ("a", "b")), {"time": "c"}, "holds text"),
        (np.ones(1001), {"folds": "loo"}, "1,001 refits"),
    ],
)
def test_refusals(column, options, message):
    with pytest.raises(UnbendError, match=message):
        deal(column, **options)
