import numpy as np
import pytest

from unbend.passes.blocks import Block
from unbend.passes.source import MemorySource
from unbend.terms.expressions import Column
from unbend.terms.learning import Values, learn_each


class Counting(MemorySource):
    passes = 0

    def map_merge(self, *args):
        self.passes += 1
        return super().map_merge(*args)


def test_learners_share_each_pass():
    columns = {f"x{k}": x for k, x in enumerate(np.random.default_rng(0).normal(size=(50, 99)))}
    source = Counting(Block(columns, np.arange(99)))

    def median_distance(name):
        mean = Values(name, Column(name)).extent().mean
        return Values(name, Column(name), lambda x: np.abs(x - mean)).quantiles(0.5)[0]

    found = learn_each(median_distance, list(columns), source)
    assert found == pytest.approx([np.median(np.abs(x - x.mean())) for x in columns.values()])
    assert source.passes == 2
