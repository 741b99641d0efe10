"""Traits: columns that hardly vary within the levels of a category, as a shop's floor area does.

The levels' own effects would fit the same rows, so held-out rows cannot judge a trait's slope. A
wrong one shows only on new levels. The marginal likelihood does judge it, by how the levels differ.
"""

from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Block
from unbend.search.inputs.numbers import Number
from unbend.search.settings import ColumnSettings
from unbend.terms.design import Factor, Lookup

_PAIRS = 2000


def find_traits(
    categories: Sequence[Factor | Lookup],
    numbers: Sequence[Number],
    sample: Block,
    rules: ColumnSettings,
) -> dict[str, str]:
    """Each trait, with its category. Rows of one level are compared, and rows of any two."""
    units = [each for each in categories if len(each.levels) >= rules.least_units]
    if not units:
        return {}
    codes = {each.columns[0]: each.codes(sample) for each in categories}
    values = {n.column: np.where(sample.missing(n.column), np.nan, n.deskewed) for n in numbers}
    traits = {}
    for unit in sorted(units, key=lambda each: len(each.levels)):
        own = codes[unit.columns[0]]
        last = np.zeros(own.max() + 1, dtype=int)
        last[own] = np.arange(len(own))
        rows = np.flatnonzero((own < len(unit.levels)) & (last[own] != np.arange(len(own))))
        rows = rows[:: len(rows) // _PAIRS + 1]
        partners = np.array(
            [last[own[rows]], np.random.default_rng(0).permutation(last[own[rows]])]
        )
        gaps = {name: (x[partners] - x[rows]) ** 2 for name, x in values.items()}
        gaps |= {name: x[partners] != x[rows] for name, x in codes.items() if x is not own}
        for name, each in gaps.items():
            within, across = np.nansum(each, axis=1)
            if within < rules.most_within * across:
                traits[name] = unit.columns[0]
    return traits
