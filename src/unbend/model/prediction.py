"""The columns that `predict` adds, for one block of rows."""

from collections.abc import Sequence
from operator import add
from typing import Any

import numpy as np

from unbend.model.distributed import Distributed
from unbend.model.flags import Doubt, describe, input_doubts
from unbend.model.model import Model, finite
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Mask, concatenate
from unbend.passes.source import BLOCK_ROWS, summarize_partition

_MOST_CELLS = 2**21  # Of the design matrix at one time.


def predict_block(
    model: Model,
    block: Block,
    level: float = 0.95,
    interval: Interval = "prediction",
    at: float | None = None,
) -> dict[str, Any]:
    """prediction, median, lower, upper and flag; and residual, if the block has the target.

    A model that predicts no mean has columns of its own. `at` is the time for its `survival`.
    """

    def predict(part: Block) -> list[Block]:
        return [Block(predict_rows(model, part, level, interval, at), part.positions)]

    rows = min(_MOST_CELLS // max(model.design.width, 1) + 1, BLOCK_ROWS)
    parts = summarize_partition(block, predict, add, rows)
    return dict(concatenate(parts).columns)


def predict_rows(
    model: Model,
    block: Block,
    level: float,
    interval: Interval,
    at: float | None = None,
    more: Sequence[Doubt] = (),
) -> dict[str, Any]:
    """For rows that are few enough to take at once. `more` doubts join their flags."""
    outcome = model.outcome
    evaluated = model.design.evaluate(block)
    fitted = model.fitted(block, evaluated)
    defined = ~np.isnan(fitted)
    mean = np.where(defined, finite(outcome.mean(fitted)), np.nan)
    median = np.where(defined, finite(outcome.median(fitted)), np.nan)
    doubts = [
        Doubt("no finite value of the target fits", "", defined & np.isnan(median)),
        Doubt("no finite mean; use the median", "", np.isnan(mean) & ~np.isnan(median)),
        *input_doubts(model, block, evaluated, fitted),
    ]
    weights, unusable = row_weights(model, block, interval)
    doubts += [Doubt("weight taken as 1", str(model.weights), unusable), *more]
    lower, upper = model.bounds(block, evaluated, fitted, weights, level, interval)
    added = {
        "prediction": mean,
        "median": median,
        "lower": np.where(defined, lower, np.nan),
        "upper": np.where(defined, upper, np.nan),
        "flag": describe(doubts, len(block)),
    }
    if isinstance(outcome, Distributed):
        return outcome.columns(fitted, added, at)
    if all(name in block.columns for name in model.target.columns):
        added["residual"] = finite(model.target.evaluate(block) - mean)
    return added


def row_weights(model: Model, block: Block, interval: Interval) -> tuple[Floats, Mask]:
    """Those that narrow each row's interval; and the rows whose own could not be used."""
    narrows = interval == "prediction" and not isinstance(model.outcome, Distributed)
    if model.weights is None or model.weights not in block.columns or not narrows:
        return np.ones(len(block)), np.zeros(len(block), dtype=bool)
    given = block.numbers(model.weights)
    usable = np.isfinite(given) & (given >= 0)
    return np.where(usable, given, 1.0), ~usable
