"""Picking out the columns that matter, from more than can be fitted together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unbend.engine.stepwise import forward_selection
from unbend.passes.blocks import Floats, Ints
from unbend.search.inputs.numbers import Number
from unbend.search.settings import Settings, WideSettings


@dataclass(frozen=True)
class Screen:
    """Many numbers, and then their squares: a column may matter only by turning."""

    scores: Any  # Single precision is ample for ranking, and halves the time and the memory.
    rules: WideSettings

    @classmethod
    def of(cls, numbers: Sequence[Number], rows: Ints | slice, settings: Settings) -> "Screen":
        scores = np.empty((2, len(numbers), len(numbers[0].values[rows])), dtype=np.float32)
        for k, number in enumerate(numbers):
            scores[0, k] = line = _unit_scores(number.values[rows], settings.curves.clip)
            scores[1, k] = _unit_scores(line**2, settings.curves.clip)
        return cls(np.reshape(scores, (2 * len(numbers), -1)), settings.wide)

    def on(self, rows: Ints) -> "Screen":
        scores = self.scores.take(rows, axis=1)
        scores -= scores.mean(axis=1, keepdims=True)
        return Screen(scores, self.rules)

    @property
    def _count(self) -> int:
        return len(self.scores) // 2

    def strong(self, response: Floats) -> Ints:
        """Forward selection, cut where the gain no longer beats the best of so much noise."""
        charges = np.full(len(self.scores), 2 * math.log(self._count) + self.rules.charge)
        most = min(self.rules.most_strong, len(response) // 5)
        chosen = forward_selection(
            self.scores, response, charges, most, patience=self.rules.patience
        )
        return np.array(chosen, dtype=int) % self._count

    def likely(self, response: Floats, kept: Ints, most: int) -> Ints:
        """The strong ones and those `kept`; then the most correlated."""
        centred = _unit_scores(response, np.inf).astype(np.float32)
        strength = np.abs(self.scores[: self._count] @ centred)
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
