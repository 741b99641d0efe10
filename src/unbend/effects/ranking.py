"""The one ranking of a model's columns, and of the pairs that act together."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from unbend.model.explain import averages_of, column_shares, term_contributions
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats


def column_sizes(model: Model, sample: Block, predictors: Sequence[str]) -> dict[str, float]:
    """The sd of each column's share of the predictions, over the target's; the largest first."""
    averages = model.training.averages if model.training else averages_of(model, sample)
    shares, spread = column_shares(model, averages, sample)[2], _sd(model.target.evaluate(sample))
    sizes = dict.fromkeys(predictors, 0.0) | {n: _sd(x) / (spread or 1) for n, x in shares.items()}
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))


def ranked_pairs(model: Model, sample: Block) -> list[tuple[str, str]]:
    """Columns that share a term, by how far their terms move the fitted value."""
    design, sums = model.design, dict[tuple[str, str], Floats]()
    if any(len(design.columns_of(k)) > 1 for k in range(len(design.terms))):
        for k, part in term_contributions(model, design.evaluate(sample)):
            for pair in combinations(sorted(design.columns_of(k)), 2):
                sums[pair] = sums.get(pair, 0) + part
    return sorted(sums, key=lambda pair: -_sd(sums[pair]))


def _sd(values: Floats) -> float:
    values = values[np.isfinite(values)]
    return float(values.std()) if len(values) else 0.0
