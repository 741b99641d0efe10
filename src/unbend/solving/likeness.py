"""Whether a setting of some columns is like the training rows, given a row's other columns.

Each column has its own range, but columns that move together fill only part of their box. A
setting is unlike if its Mahalanobis distance from what the other columns predict is beyond chance,
and also beyond what independent columns would give, so that the corners of a designed experiment
count as like it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats

_BEYOND = 0.01  # The share of normal rows that count as unlike.
_SLACK = 1.25  # For correlations that are only chance.
_LEAST_VARIANCE = 1e-5  # Of any mix of the columns, so that an exact tie leaves a thin band.


@dataclass(frozen=True)
class Likeness:
    """In z-scores."""

    columns: tuple[str, ...]  # The varied ones whose ties are known.
    means: Floats
    sds: Floats
    centres: Floats  # (rows, columns): what each row's other columns predict.
    root: Floats  # Times its transpose: their covariance about that.

    @classmethod
    def of(cls, model: Model, varied: Sequence[str], rows: Block) -> "Likeness":
        training = model.training
        tied = training.ties.columns if training else ()
        if training is None or not (own := [k for k, name in enumerate(tied) if name in varied]):
            return cls((), np.zeros(0), np.zeros(0), np.zeros((len(rows), 0)), np.zeros((0, 0)))
        correlations = np.eye(len(tied))
        correlations[np.tril_indices(len(tied), -1)] = training.ties.correlations
        values, vectors = np.linalg.eigh(np.nan_to_num(correlations))
        precision = vectors / np.maximum(values, _LEAST_VARIANCE) @ vectors.T
        means, sds = np.array([(n.mean, n.sd or 1) for n in map(training.numbers.get, tied) if n]).T
        # An empty cell counts as the mean, and one beyond the range as its end.
        cells = [np.clip(rows.numbers(n), *model.ranges.get(n, (-np.inf, np.inf))) for n in tied]
        others = np.nan_to_num((np.transpose(cells) - means) / sds)
        others[:, own] = 0
        covariance = np.linalg.inv(precision[np.ix_(own, own)])
        centres = -others @ precision[:, own] @ covariance
        names = tuple(tied[k] for k in own)
        return cls(names, means[own], sds[own], centres, np.linalg.cholesky(covariance))

    def excess(self, settings: Block) -> Floats:
        """Above 0 where unlike. A setting's position is that of its row."""
        if not self.columns:
            return np.zeros(len(settings))
        scores = (np.transpose([settings.numbers(n) for n in self.columns]) - self.means) / self.sds
        gaps = (scores - self.centres[settings.positions]) @ np.linalg.inv(self.root).T
        limit = np.maximum(chdtri(len(self.columns), _BEYOND), _SLACK * np.vecdot(scores, scores))
        return np.maximum(np.vecdot(gaps, gaps) / limit - 1, 0)
