"""Learning without each fold in turn, and scoring every row by the fit that never saw it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from unbend.engine.losses import PairedLosses
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds, Grouped
from unbend.passes.hashing import row_keys
from unbend.passes.progress import progress
from unbend.passes.source import Source
from unbend.passes.threads import ordered_map
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

Learned = TypeVar("Learned")
Predict = Callable[[Block], Floats]  # (rows, models)
Loss = Callable[[Floats, Floats], Floats]  # By row, from the actual and the predicted.


def squared(actual: Floats, predicted: Floats) -> Floats:
    return (actual - predicted) ** 2


def resample(
    learn: Callable[[Source, int], Learned],
    source: Source,
    folds: Folds,
    threaded: bool = False,
    first: Callable[[], object] | None = None,
) -> dict[int, Learned]:
    """By fold, for those that have rows to test and rows to learn from.

    `first` is one more job, such as the fit to all rows, which shares the threads with the folds.
    """
    sizes = source.map_merge(
        lambda block: np.bincount(folds.assign(block), minlength=folds.count),
        lambda first, second: first + second,
        folds.needs,
    )
    tested = [fold for fold in folds.tested if sizes[fold] and sizes[folds.training(fold)].any()]
    if not tested:
        raise UnbendError("The usable rows all fall in one fold, so none can be held out.")

    def without(fold: int) -> Learned:
        return learn(folds.rows_in(source, folds.training(fold)), fold)

    jobs: list[Callable[[], Any]] = [
        first or (lambda: None),
        *(partial(without, k) for k in tested),
    ]
    found = ordered_map(lambda job: job(), jobs) if threaded else (job() for job in jobs)
    by_fold = {}
    with progress(len(tested), "Refitting without each fold") as advance:
        next(found)
        for fold, learned in zip(tested, found, strict=True):
            by_fold[fold] = learned
            advance(1)
    return by_fold


def held_out(
    predictors: Mapping[int, Predict],
    source: Source,
    folds: Folds | None,
    target: Expression,
    weights: Expression | None,
    names: Sequence[str],
    loss: Loss = squared,
) -> PairedLosses:
    """One pass. `names` are the columns that predicting reads; a missing prediction is infinitely
    bad. With no `folds`, predictor 0 takes every row."""
    if folds:
        source = folds.rows_in(source, list(predictors))
    read = [names, target.columns, weights.columns if weights else (), folds.needs if folds else ()]
    summarize = partial(_losses, predictors, folds, target, weights, loss)
    return source.map_merge(summarize, PairedLosses.merge, distinct(read))


def _losses(
    predictors: Mapping[int, Predict],
    folds: Folds | None,
    target: Expression,
    weights: Expression | None,
    loss: Loss,
    block: Block,
) -> PairedLosses:
    assigned = folds.assign(block) if folds else np.zeros(len(block), dtype=np.int64)
    order = np.argsort(assigned, kind="stable")
    block, (present, starts) = block.take(order), np.unique(assigned[order], return_index=True)
    spans = map(slice, starts, [*starts[1:], None])
    parts = [predictors[fold](block.take(rows)) for fold, rows in zip(present, spans, strict=False)]
    predicted = np.concatenate(parts or [next(iter(predictors.values()))(block)])
    actual = target.evaluate(block)
    losses = np.column_stack([loss(actual, column) for column in predicted.T])
    return PairedLosses.of(
        np.where(np.isnan(losses), np.inf, losses),
        weights.evaluate(block) if weights else None,
        row_keys(block, folds.columns) if isinstance(folds, Grouped) else None,
        squares=loss is squared,
    )
