"""Cached cross-products and held-out predictions, against plain matrices and refits."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from unbend.engine.cache import Cached, CrossProducts
from unbend.engine.columns import ColumnCache
from unbend.engine.estimate import estimate
from unbend.engine.held_out import Splits, Validation
from unbend.engine.levels import ShrunkenLevels
from unbend.engine.parts import Part, assemble
from unbend.engine.spec import Spec
from unbend.model.likelihood import likelihood_of
from unbend.passes.blocks import Block, Labels
from unbend.passes.source import MemorySource
from unbend.solvers.evidence import ridge
from unbend.terms.design import Lookup, Numeric
from unbend.terms.expressions import Column

FOLDS = tuple(np.arange(k, 40, 4) for k in range(4))
SPLITS = {"rows": (), "groups": FOLDS, "forward": FOLDS[1:]}
VARIANCES = np.geomspace(0.01, 10, 5)


def solve(moments):
    return ridge(moments, VARIANCES)


class Ridged:
    """Five columns and some categories, as the cache holds them and as one plain matrix."""

    def __init__(self, sizes):
        random = np.random.default_rng(1)
        x = random.normal(3, 1, (5, 40))
        self.weights = random.uniform(0.3, 2, 40)
        codes = [random.integers(0, size + 1, 40) for size in sizes]  # The last means no level.
        self.y = x[0] + sum(np.sin(each) for each in codes) + random.normal(size=40)
        penalties = np.array([0.7, 3.0])[: len(sizes)]
        indicators = [np.eye(size + 1)[each, :-1] for each, size in zip(codes, sizes, strict=True)]
        self.design = np.column_stack([np.ones(40), x.T, *indicators])
        self.penalty = np.diag([0, *1 / VARIANCES, *np.repeat(penalties, sizes)])

        columns = dict(zip("abcde", x, strict=True))
        columns |= {"y": self.y, "count": np.round(np.exp(self.y / 3)), "w": self.weights}
        lookups = []
        for k, size in enumerate(sizes):
            names = tuple(map(str, range(size + 1)))
            columns[f"g{k}"] = Labels(codes[k], names)
            lookups.append(Lookup("", f"g{k}", names[:-1], (0.0,) * size, 0.0))
        self.block = Block(columns, np.arange(40))
        parts = [Part("line", (Numeric(name, Column(name)),)) for name in "abcde"]
        spec = Spec(assemble(parts), Column("y"), Column("w"))
        self.spec = replace(spec, absorbed=tuple(lookups), level_penalties=tuple(penalties))
        cache = ColumnCache(self.block)
        levels = ShrunkenLevels.of(lookups, self.block, self.weights, penalties) if sizes else None
        products = CrossProducts(cache, self.weights, levels)
        products.slots(cache.matrix(parts[3:]))  # So that they are cached in another order.
        self.gram = Cached(cache.matrix(parts), products, self.y, self.weights)
        self.found = estimate(self.spec, self.gram, solve)
        self.fitted = self.gram.eta(self.found.predictor)

    def refit(self, train):
        weighted = self.design[train].T * self.weights[train]
        system = weighted @ self.design[train] + self.penalty
        return np.linalg.solve(system, weighted @ self.y[train])

    def held_out(self, scheme):
        """The errors by the shortcut, and by refitting."""
        splits = Splits(40, SPLITS[scheme], forward=scheme == "forward")
        right = np.full(40, np.nan)
        for k, tested in enumerate(splits.folds or range(40)):
            train = splits.training(k) if splits.folds else np.arange(40) != k
            right[tested] = self.design[tested] @ self.refit(train)
        found = Validation(self.gram, self.found, self.fitted, splits, exact_columns=5).predictions[
            0
        ]
        return self.y - found, self.y - right


@pytest.mark.parametrize("sizes", [(), (9,), (9, 4)])
def test_absorbing_levels_equals_ridge_on_their_indicators(sizes):
    case = Ridged(sizes)
    right = case.refit(np.arange(40))
    solution = case.found.solution
    np.testing.assert_allclose([solution.intercept, *solution.slopes], right[:6], 1e-6)
    np.testing.assert_allclose(case.fitted, case.design @ right, atol=1e-6)


@pytest.mark.parametrize("sizes", [(), (9,), (9, 4)])
def test_old_working_weights_lead_to_the_estimate_that_streaming_finds(sizes):
    case = Ridged(sizes)
    spec = replace(case.spec, response=Column("count"), likelihood=likelihood_of("poisson"))
    gram = replace(case.gram, y=case.block.numbers("count"), most_drift=1)
    cached = estimate(spec, gram, solve, lambda _: np.ones(40), 1e-16)
    streamed = estimate(spec, MemorySource(case.block), solve, None, 1e-16)
    np.testing.assert_allclose(cached.fitted(case.block), streamed.fitted(case.block), atol=1e-6)


@pytest.mark.parametrize(("scheme", "sizes"), [*product(SPLITS, [()]), ("rows", (9,))])
def test_held_out_errors_equal_those_of_refits(scheme, sizes):
    np.testing.assert_allclose(*Ridged(sizes).held_out(scheme), atol=1e-5)


@pytest.mark.parametrize(
    ("scheme", "sizes"), [*product(SPLITS, [(9, 4)]), ("groups", (9,)), ("forward", (9,))]
)
def test_held_out_errors_with_levels_are_near_those_of_refits(scheme, sizes):
    """The slopes are moved as if the levels' effects stood still, and then the levels."""
    found, right = Ridged(sizes).held_out(scheme)
    assert np.nanmean((found - right) ** 2) < 0.09 * np.nanmean(right**2)
