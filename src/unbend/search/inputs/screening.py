"""Picking out the columns that matter, from more than can be fitted together."""

import math

import numpy as np

from unbend.passes.blocks import Floats, Ints

_MOST_STEPS = 100


def unit_scores(values: Floats) -> Floats:
    """Each row centred to length 1, and clipped so that one far value cannot carry a column in."""
    scores = values - values.mean(axis=1, keepdims=True)
    reach = 3 * scores.std(axis=1, keepdims=True)
    np.clip(scores, -reach, reach, out=scores)
    scores -= scores.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    return scores / np.where(lengths > 0, lengths, np.inf)


def strong_columns(scores: Floats, response: Floats) -> Ints:
    """Forward selection, cut where the gain no longer beats the best of so many noise columns."""
    rows, residual, columns = len(response), response - response.mean(), len(scores)
    scores = np.vstack([scores, unit_scores(scores**2)])  # A column may matter only by turning.
    room, basis = np.ones(len(scores)), np.zeros((0, rows))
    charge = 2 * math.log(columns) + 3
    chosen: list[int] = []
    total, best, count = 0.0, 0.0, 0
    while len(chosen) < min(_MOST_STEPS, rows // 5, count + 8) and (left := residual @ residual):
        gains = (scores @ residual) ** 2 / np.where(room > 1e-6, room, np.inf)
        chosen.append(int(gains.argmax()))
        direction = scores[chosen[-1]] - (basis @ scores[chosen[-1]]) @ basis
        direction /= np.linalg.norm(direction) or 1
        basis = np.vstack([basis, direction])
        residual = residual - (direction @ residual) * direction
        room -= (scores @ direction) ** 2
        gain = (rows - len(chosen)) * math.log(left / max(residual @ residual, 1e-20 * left))
        if (total := total + gain - charge) > best:
            best, count = total, len(chosen)
    return np.array(chosen[:count], dtype=np.int64) % columns


def likely_columns(values: Floats, response: Floats, kept: Ints, most: int) -> Ints:
    """The strong ones and those `kept`; then the most correlated, up to some hundreds."""
    scores = unit_scores(values)
    strength = np.abs(scores @ (response - response.mean()))
    strength[np.append(kept, strong_columns(scores, response))] = np.inf
    return np.sort(np.argsort(-strength, kind="stable")[: max(most, len(kept))])
