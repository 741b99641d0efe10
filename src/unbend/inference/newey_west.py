"""The meat of Newey and West's (1987) covariance, with Bartlett's weights.

Two rows l apart share L + 1 - l of the windows of L + 1 rows. So the meat is the cross-products of
the windows' sums of scores, over L + 1, and its cost does not grow with L.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add

import numpy as np

from unbend.engine.written import WrittenFit
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, concatenate
from unbend.passes.memory import require_memory
from unbend.terms.lags import series_order
from unbend.terms.learning import distinct

Scores = Callable[[Block], Floats]  # (rows, rank)


@dataclass(frozen=True)
class _Windows:
    """Of a run of rows. Its first and last `lags` rows make the windows that span a join."""

    lags: int
    products: Floats
    head: Floats
    tail: Floats

    @classmethod
    def of(cls, scores: Floats, lags: int) -> "_Windows":
        running = np.pad(scores, [(1, 0), (0, 0)]).cumsum(axis=0)
        sums = running[lags + 1 :] - running[: -lags - 1]
        return cls(lags, sums.T @ sums, scores[:lags].copy(), _last(scores, lags).copy())

    def merge(self, later: "_Windows") -> "_Windows":
        across = _Windows.of(np.vstack([self.tail, later.head]), self.lags)
        return _Windows(
            self.lags,
            self.products + across.products + later.products,
            np.vstack([self.head, later.head])[: self.lags],
            _last(np.vstack([self.tail, later.tail]), self.lags),
        )


def _last(rows: Floats, count: int) -> Floats:
    return rows[max(len(rows) - count, 0) :]


def lags_of(fit: WrittenFit) -> int:
    """As given, or by Newey and West's (1994) rule of thumb."""
    given = fit.request.lags
    return int(4 * (fit.rows / 100) ** (2 / 9) if given is None else given)


def newey_west_meat(fit: WrittenFit, scores: Scores, rank: int) -> Floats:
    lags = lags_of(fit)
    by = fit.request.folds
    if lags >= fit.rows:
        raise UnbendError(f"--lags is {lags:,}, and {fit.rows:,} rows are usable; give fewer lags.")
    if by.time is None and by.group is None:
        inner = fit.observations.source.map_merge(
            lambda block: _Windows.of(scores(block), lags), _Windows.merge, fit.spec.columns
        )
    else:
        inner = _Windows.of(_in_order(fit, scores, rank, lags), lags)
    edge = _Windows.of(np.zeros((lags, rank)), lags)
    return edge.merge(inner).merge(edge).products / (lags + 1)


def _in_order(fit: WrittenFit, scores: Scores, rank: int, lags: int) -> Floats:
    """With zeros between the groups, so that no window holds two.

    Any row may follow any other, so the scores are held in memory.
    """
    by = fit.request.folds
    table = fit.table
    keys = [name for name in (by.time, by.group) if name is not None]
    advice = "Sort the rows by time, and leave out --time and --group."
    require_memory(40 * fit.rows * rank, "Putting the rows in order", advice)
    parts = fit.observations.source.map_merge(
        lambda block: [(block.select(keys), scores(block))], add, distinct([fit.spec.columns, keys])
    )
    rows = concatenate([block for block, _ in parts])
    for name in keys:
        for position in rows.positions[rows.missing(name)]:
            raise UnbendError(
                f'--se hac needs an order, but {table.locate(int(position))} has no "{name}". '
                "Fill it in, or leave such rows out with --where."
            )
    order, groups = series_order(table, rows, by.time, by.group)
    places = np.arange(len(order)) + lags * np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
    require_memory(32 * int(places[-1]) * rank, "Keeping the groups apart", "Give fewer --lags.")
    spaced = np.zeros((places[-1] + 1, rank))
    spaced[places] = np.vstack([values for _, values in parts])[order]
    return spaced
