"""The order of levels, and their codes."""

import msgspec
import numpy as np
import pytest

from unbend.passes.blocks import Block, Labels
from unbend.terms.names import order_levels
from unbend.terms.variables import Factor, Lookup


# Each as R's sort() gives it, after icuSetCollate(locale = "en").
@pytest.mark.parametrize(
    "ordered",
    [
        ["_a", "-a", "1", "10", "2", "a", "A", "a b", "ab", "b", "B", "é", "Z"],
        ["cote", "Cote", "coté", "côte", "côté"],
        ["e", "é", "ê", "ế", "ẹ", "ệ"],
        ["ad", "ae", "æ", "af", "ss", "ß", "st"],
    ],
)
def test_levels_sort_as_in_r(ordered):
    assert order_levels(ordered[::-1]) == ordered


def test_variables_with_the_same_levels_keep_their_own_codes_and_values():
    block = Block(
        {"a": Labels(np.array([0, 1, 2, 3, -1]), ("q", "P ", "rare", "new"))}, np.arange(5)
    )
    first = Lookup("a", "a", ("p", "q"), (1.0, 2.0), 0.0)
    second = msgspec.structs.replace(first, values=(3.0, 4.0))
    pooling = Factor("a", "a", ("p", "q"), (0.5, 0.5), pooled=("rare",), missing_level=0)
    assert first.evaluate(block)[0].tolist() == [2, 1, 0, 0, 0]
    assert second.evaluate(block)[0].tolist() == [4, 3, 0, 0, 0]
    assert pooling.codes(block).tolist() == [1, 0, 1, 2, 0]
