"""One transform for each numeric predictor, by the marginal likelihood of a ridge fit.

The search changes one column at a time, and pays a charge for each unexpected transform.
It starts twice: from the columns as they are, and from every long tail deskewed. The second start
finds power laws, in which no single log helps until the others are there.
"""

import math
from collections.abc import Sequence

import numpy as np

from unbend.engine.parts import Part
from unbend.engine.stepwise import Columns, swapped_with_ridge
from unbend.search.candidate import Transforms
from unbend.search.scorer import Scorer


class TransformSearch:
    """Serves every form of the target that has the weights of `scorer`."""

    def __init__(self, scorer: Scorer, parts: Sequence[Part], start: Transforms) -> None:
        self._rules = scorer.settings.transforms
        self._plain = dict.fromkeys(start)
        numbers = [number for number in start if len(number.transforms) > 1]
        if len(numbers) > self._rules.most_columns:
            response = scorer.form.y - scorer.form.y.mean()
            numbers.sort(key=lambda number: -np.abs(number.scores @ response).max())
        self._numbers = numbers[: self._rules.most_columns]
        if not numbers:
            return
        # The other parts keep a first penalty, and are taken out of every column.
        lines = {number.line(start[number]) for number in self._numbers}
        self._others = [part for part in parts if part not in lines]
        self._solve = scorer.by_prior(self._others)
        others = scorer.draft(self._others, self._solve, {})
        self._columns = scorer.sample.cache.store(np.vstack([n.scores for n in self._numbers]))
        products = scorer.products.partialled(self._columns, others.matrix, others.solution)
        self._products = products / scorer.unit_weight

    def best(self, scorer: Scorer) -> Transforms:
        numbers = self._numbers
        if not numbers:
            return self._plain
        counts = [len(number.transforms) for number in numbers]
        owners = np.repeat(np.arange(len(numbers)), counts)
        plain = np.cumsum(counts) - counts
        weighted = scorer.draft(self._others, self._solve, {}).residual * scorer.weights
        total = weighted @ (scorer.response - scorer.sample.offsets - scorer.response.mean())
        cross = self._columns.times(weighted) / math.sqrt(max(total * scorer.unit_weight, 1e-300))

        # More columns give more chances for a transform to look good by luck.
        rules = self._rules
        charge = rules.charge + 2 * math.log(max(len(numbers) / rules.free_columns, 1))
        skews = np.abs(np.concatenate([number.skews for number in numbers]))
        charges = charge + rules.skew_charge * np.maximum(skews - skews[plain][owners], 0)
        charges[plain] = 0
        products = self._products
        columns = Columns(
            lambda chosen: products.take(chosen, axis=0),
            products.diagonal(),
            cross,
            max(scorer.rows - 1, 1),
            charges,
            places=owners,
        )
        best = swapped_with_ridge(columns, plain.tolist())
        deskewed = plain + [number.deskewing_place for number in numbers]
        if (deskewed != plain).any():
            charges[plain] = rules.deskewing_charge
            charges[deskewed] = 0
            other = swapped_with_ridge(columns, deskewed.tolist())
            best = other if other.cost + rules.deskewing_charge < best.cost else best
        places = zip(numbers, best.chosen - plain, strict=True)
        return self._plain | {number: number.transforms[k] for number, k in places}
