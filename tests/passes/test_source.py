from operator import add

import numpy as np
import pytest

from unbend.passes.blocks import Block, Labels
from unbend.passes.derived import with_column
from unbend.passes.moments import Moments
from unbend.passes.sample import draw_sample
from unbend.passes.source import BLOCK_ROWS, MemorySource, PiecedSource, Workers
from unbend.passes.threads import computing

ROWS = 100_003
X = np.random.default_rng(0).normal(size=ROWS)
NAMES = np.array(list("abcde"))[np.arange(ROWS) // 7 % 5]


def load(piece, start, names):
    """Each piece numbers the levels in its own way, as the parts of a file do."""
    levels, codes = np.unique(NAMES[piece], return_inverse=True)
    labels = Labels(len(levels) - 1 - codes, tuple(levels[::-1]))
    return Block({"x": X[piece], "g": labels}, start + np.arange(len(codes))).select(names)


def in_memory():
    return MemorySource(load(slice(None), 0, None))


def in_pieces():
    pieces = [slice(0, 9), slice(9, 9), slice(9, 70_000), slice(70_000, ROWS)]
    return PiecedSource(pieces, [piece.stop - piece.start for piece in pieces], load, Workers())


@pytest.fixture(params=[in_memory, in_pieces])
def source(request):
    with computing(3):
        yield request.param()


def blocks_of(source, names=None):
    return source.map_merge(lambda block: [block], add, names)


def positions(blocks):
    return np.concatenate([block.positions for block in blocks])


def test_every_row_is_seen_once_and_in_order(source):
    blocks = blocks_of(source, ["x"])
    assert source.rows == ROWS
    assert max(map(len, blocks)) == BLOCK_ROWS
    assert {tuple(block.columns) for block in blocks} == {("x",)}
    np.testing.assert_array_equal(positions(blocks), np.arange(ROWS))
    np.testing.assert_array_equal(np.concatenate([block.numbers("x") for block in blocks]), X)
    np.testing.assert_array_equal(positions(get() for get in source.partitions()), np.arange(ROWS))


def test_filters_stack_and_keep_positions(source):
    kept = source.where(lambda b: b.numbers("x") > 0, ["x"]).where(lambda b: b.positions > 50, [])
    right = np.flatnonzero((X > 0) & (np.arange(ROWS) > 50))
    np.testing.assert_array_equal(positions(blocks_of(kept, ["g"])), right)
    np.testing.assert_array_equal(positions(get() for get in kept.partitions(["g"])), right)


def test_shorter_blocks(source):
    blocks = blocks_of(source.in_blocks_of(1000))
    assert max(map(len, blocks)) == 1000
    np.testing.assert_array_equal(positions(blocks), np.arange(ROWS))


def test_an_added_column_is_made_only_when_asked_for_and_in_the_shorter_blocks(source):
    sizes = []

    def twice(block):
        sizes.append(len(block))
        return 2 * block.numbers("x")

    extended = with_column(source.in_blocks_of(1000), "twice", twice, ["x"])
    blocks_of(extended, ["g"])
    assert not sizes
    made = [block.numbers("twice") for block in blocks_of(extended, ["twice"])]
    np.testing.assert_array_equal(np.concatenate(made), 2 * X)
    assert max(sizes) == 1000


def test_a_table_with_no_rows_is_still_summarized():
    assert MemorySource(Block({}, np.arange(0))).map_merge(len, add) == 0


def test_any_number_of_threads_gives_the_same_bits():
    def scatter(threads):
        with computing(threads):
            return in_memory().map_merge(
                lambda block: Moments.of(block.numbers("x")[:, None].copy()), Moments.merge
            )

    assert scatter(1).scatter.tobytes() == scatter(4).scatter.tobytes()


def test_a_sample_is_even_and_the_same_however_the_table_is_cut(source):
    sample = draw_sample(source, 5000)
    assert abs(len(sample) - 5000) < 250
    assert np.ptp(np.histogram(sample.positions, 5, (0, ROWS))[0]) < 200
    np.testing.assert_array_equal(sample.positions, draw_sample(in_memory(), 5000).positions)
    np.testing.assert_array_equal(sample.numbers("x"), X[sample.positions])
    labels = sample.labels("g")
    np.testing.assert_array_equal(np.array(labels.levels)[labels.codes], NAMES[sample.positions])


def test_a_small_table_is_its_own_sample(source):
    np.testing.assert_array_equal(draw_sample(source, ROWS).numbers("x"), X)
