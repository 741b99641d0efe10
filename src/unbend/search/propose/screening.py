"""Picking out the columns that matter, from more than can be fitted together."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unbend.engine.stepwise import forward_selection
from unbend.passes.blocks import Floats, Ints
from unbend.search.inputs.numbers import Number
from unbend.search.settings import Settings


class Screen:
    """Some rows of many numbers, and their squares: a column may matter only by turning."""

    def __init__(self, numbers: Sequence[Number], rows: Ints | slice, settings: Settings) -> None:
        self._rules = settings.wide
        self._count = len(numbers)
        # Single precision is ample for ranking, and halves the time and the memory.
        self._scores: Any = np.empty(
            (2 * len(numbers), len(numbers[0].values[rows])), dtype=np.float32
        )
        for line, square, number in zip(
            self._scores, self._scores[len(numbers) :], numbers, strict=False
        ):
            line[:] = _unit_scores(number.values[rows], settings.curves.clip)
            square[:] = _unit_scores(line**2, settings.curves.clip)

    def strong(self, response: Floats) -> Ints:
        """Forward selection, cut where the gain no longer beats the best of so much noise."""
        charges = np.full(len(self._scores), 2 * math.log(self._count) + self._rules.charge)
        most = min(self._rules.most_strong, len(response) // 5)
        chosen = forward_selection(
            self._scores, response, charges, most, patience=self._rules.patience
        )
        return np.array(chosen, dtype=np.int64) % self._count

    def likely(self, response: Floats, kept: Ints, most: int) -> Ints:
        """The strong ones and those `kept`; then the most correlated."""
        centred = _unit_scores(response, np.inf).astype(np.float32)
        strength = np.abs(self._scores[: self._count] @ centred)
        strength[np.append(kept, self.strong(response))] = np.inf
        return np.sort(np.argsort(-strength, kind="stable")[: max(most, len(kept))])


def _unit_scores(values: Floats, clip: float) -> Floats:
    """Centred to length 1, and clipped so that one far value cannot carry a column in."""
    scores = values - values.sum() / len(values)
    if not (length := math.sqrt(scores @ scores)):
        return scores
    reach = clip * length / math.sqrt(len(scores))
    scores = np.minimum(np.maximum(scores, -reach), reach)
    scores -= scores.sum() / len(scores)
    return scores / (math.sqrt(scores @ scores) or 1)
