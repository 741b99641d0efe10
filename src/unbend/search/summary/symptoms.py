"""What the errors warn of: a few rows that decide everything, and labels read as numbers."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.decisions import LikelyLabel, WildRows
from unbend.search.procedure import Selected

_LEAST_ROWS = 20  # Among fewer, one row often holds half of the error.
_MOST_WILD = 5
_MOST_SCANNED = 100


def wild_rows(selected: Selected) -> Iterator[WildRows]:
    smooth = selected.smooth
    losses = smooth.losses * smooth.shares
    if len(losses) < _LEAST_ROWS or smooth.loss < 1e-12 or not selected.problem.metric.squares:
        return
    worst = np.argsort(-losses)[: min(1 + len(losses) // 50, _MOST_WILD)]
    worst = worst[losses[worst] > 0.1 * losses.sum()]
    if (share := losses[worst].sum() / losses.sum()) > 0.5:
        positions = np.sort(selected.training.sample.positions[smooth.tested][worst])
        yield WildRows(tuple(map(selected.problem.locate, positions.tolist())), float(share))


def likely_labels(selected: Selected) -> Iterator[LikelyLabel]:
    """Numbers whose residuals differ by value far beyond chance, in a way that no curve follows."""
    smooth = selected.smooth
    rows = len(selected.training.sample)
    residual = smooth.residual * np.sqrt(smooth.scorer.weights / smooth.scorer.unit_weight)
    residual -= residual.mean()
    for number in list(smooth.transforms)[:_MOST_SCANNED]:
        values = number.distinct
        if number.is_date or not 5 <= values <= rows / 1.9:
            continue
        _, codes, sizes = np.unique(number.values, return_inverse=True, return_counts=True)
        means = np.bincount(codes, residual) / sizes
        between = means**2 @ sizes
        # A curve that was not fitted gives neighbouring values the same mean; a label does not.
        jumps = (np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])).sum()
        chance = (np.bincount(codes, residual**2) / sizes).sum()
        share = (between - chance) / (residual @ residual or np.inf)
        rough = jumps - chance > (between - chance) / 4
        if rough and share > 0.15 and between > chance * (1 + 5 * np.sqrt(2 / values)):
            yield LikelyLabel(number.column, values, float(share))
