"""Learning without each fold in turn, and scoring every row by the fit that never saw it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import add
from typing import TypeVar

import numpy as np

from unbend.engine.losses import Loss, PairedLosses, squared
from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds, Grouped
from unbend.passes.hashing import row_keys
from unbend.passes.progress import progress
from unbend.passes.source import Source
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

Learned = TypeVar("Learned")
Predict = Callable[[Block], Floats]  # (rows, models)


def usable_folds(source: Source, folds: Folds) -> list[int]:
    """Those that have rows to test and rows to learn from."""
    sizes = source.map_merge(
        lambda block: np.bincount(folds.assign(block), minlength=folds.count), add, folds.needs
    )
    if not (usable := folds.usable(sizes)):
        raise UnbendError("The usable rows all fall in one fold, so none can be held out.")
    return usable


def collect_refits(refits: Iterable[Learned], count: int) -> list[Learned]:
    """With a progress bar."""
    done = []
    with progress(count, "Refitting without each fold") as advance:
        for learned in refits:
            done.append(learned)
            advance(1)
    return done


def resample(
    learn: Callable[[Source, int], Learned], source: Source, folds: Folds
) -> dict[int, Learned]:
    """What is learned without each fold, by fold."""
    usable = usable_folds(source, folds)
    refits = (learn(folds.rows_in(source, folds.training(k)), k) for k in usable)
    return dict(zip(usable, collect_refits(refits, len(usable)), strict=True))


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
    assigned = folds.assign(block) if folds else np.zeros(len(block), dtype=int)
    order = np.argsort(assigned, kind="stable")
    block = block.take(order)
    present, starts = np.unique(assigned[order], return_index=True)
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
