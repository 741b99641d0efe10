"""Gives a model the summary of its training rows."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar

import numpy as np

from unbend.model.distributed import Distributed
from unbend.model.explain import term_contributions
from unbend.model.model import Model
from unbend.model.training import (
    LEAST_NAMED,
    Averages,
    Familiar,
    LevelSummary,
    NumberSummary,
    NumberTies,
    Promise,
    TrainingSummary,
)
from unbend.passes.blocks import Block, Floats, Ints, Labels, Mask
from unbend.passes.source import Source
from unbend.terms.variables import Factor, Levelled

Key = TypeVar("Key")
SAMPLE_ROWS = 20_000
_MOST_LEVELS = 50  # Whose shares are kept, to notice drift.
_MOST_TIED = 100
_FEW_ROWS = 5000  # For medians and correlations.
_THIN = 5  # The most rows that a thin level has.
_UNUSUAL = 0.05  # What more than this share of the rows have is not unusual.
_MOST_FLAGGED = 0.09  # Of the training rows; a tenth, less room for sampling.


def with_training(
    model: Model,
    source: Source,
    sample: Block,
    promise: Promise | None = None,
    counts: dict[int, Ints] | None = None,
) -> Model:
    """`source` has the rows that were fitted, and `sample` all or a fair sample of them.

    With no `promise`, the accuracy on the sample itself is recorded. `counts`, the rows of each
    levelled variable by code, save a pass.
    """
    columns = {name: sample.columns[name] for name in model.design.columns}
    summary = TrainingSummary(
        len(sample),
        _averages(model, sample),
        {name: _number(x) for name, x in columns.items() if not isinstance(x, Labels)},
        {name: _category(x) for name, x in columns.items() if isinstance(x, Labels)},
        _familiar(model, source, sample, counts),
        promise or _own_accuracy(model, sample),
        _ties({name: x for name, x in columns.items() if not isinstance(x, Labels)}),
    )
    return model.replace(training=summary)


def _averages(model: Model, sample: Block) -> Averages:
    design = model.design
    evaluated = design.evaluate(sample)
    terms = [0.0] * len(design.terms)
    for k, part in term_contributions(model, evaluated):
        terms[k] = _mean(part)
    factors = {i: tuple(map(_mean, evaluated[i])) for i in design.crossed}
    offset = _mean(design.offset.evaluate(sample)) if design.offset else 0.0
    return Averages(tuple(terms), offset, factors)


def _mean(values: Floats | Mask) -> float:
    known = np.isfinite(values)
    return float(values.sum(where=known) / max(known.sum(), 1))


def _number(values: Floats) -> NumberSummary:
    mean = _mean(values)
    known = np.isfinite(values)
    some = values[known][:: len(values) // _FEW_ROWS + 1]
    median = float(np.median(some)) if len(some) else None
    return NumberSummary(mean, _mean((values - mean) ** 2) ** 0.5, _mean(~known), median)


def _ties(numbers: Mapping[str, Floats]) -> NumberTies:
    """An empty cell counts as the mean."""
    names = tuple(numbers)[:_MOST_TIED]
    if len(names) < 2:
        return NumberTies()
    values = np.array([numbers[name][:: len(numbers[name]) // _FEW_ROWS + 1] for name in names])
    values = np.nan_to_num(values - [[_mean(each)] for each in values], posinf=0, neginf=0)
    values /= np.abs(values).max(axis=1, keepdims=True) + 1e-300
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    below = (values @ values.T)[np.tril_indices(len(names), -1)]
    return NumberTies(names, tuple(below.round(6).tolist()))


def _category(labels: Labels) -> LevelSummary:
    counts = labels.counts()
    rows = max(len(labels), 1)
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_LEVELS]
    shares = {level: count / rows for level, count in commonest if count >= LEAST_NAMED}
    return LevelSummary(shares, 1 - counts.total() / rows)


def _own_accuracy(model: Model, sample: Block) -> Promise | None:
    if isinstance(model.outcome, Distributed):
        losses = model.outcome.family.held_out_loss(
            model.target.observe(sample), model.mean(sample)
        )
        known = np.isfinite(losses)
        weights = sample.numbers(model.weights)[known] if model.weights else None
        loss = float(np.average(losses[known], weights=weights)) if known.any() else None
        return Promise(None, None, None, held_out=False, loss=loss)
    residual = model.target.evaluate(sample) - model.mean(sample)
    if not len(residual := residual[np.isfinite(residual)]):
        return None
    rmse = float(np.hypot.reduce(residual, initial=0.0) / np.sqrt(len(residual)))
    return Promise(rmse, float(np.abs(residual).mean()), None, held_out=False)


def _familiar(
    model: Model, source: Source, sample: Block, known_counts: dict[int, Ints] | None
) -> Familiar:
    """Causes of a flag are admitted, the gravest and rarest first, while few rows are flagged."""
    levelled = {i: v for i, v in model.design.used.items() if isinstance(v, Levelled)}
    codes = {i: variable.codes(sample) for i, variable in levelled.items()}
    counts = _counts_of(levelled, known_counts or {}, source, sample, model.rows)
    thin = {}
    unseen = {}
    for i, variable in levelled.items():
        known = len(variable.levels)
        pooled = isinstance(variable, Factor) and bool(variable.pooled)
        few = counts[i][: known - pooled] <= min(_THIN, _UNUSUAL * model.rows)
        if few.any():
            thin[i] = np.flatnonzero(few)
        unseen[i] = (codes[i] == known) | (pooled & (codes[i] == known - 1))
    flagged = np.zeros(len(sample), dtype=bool)
    for name, (low, high) in model.ranges.items():
        flagged |= (sample.numbers(name) < low) | (sample.numbers(name) > high)

    def too_common(causes: dict[Key, Mask], most: float) -> list[Key]:
        left = []
        for key, rows in sorted(causes.items(), key=lambda item: item[1].sum()):
            if rows.any() and (rows.mean() > most or (flagged | rows).mean() > _MOST_FLAGGED):
                left.append(key)
            else:
                flagged[rows] = True
        return left

    usual = too_common(unseen, _MOST_FLAGGED)
    # A row without its series' name gets the typical series' forecast, which is always doubtful.
    keys = model.series_errors.series.columns if model.series_errors else ()
    filled = [name for name in model.design.columns if name not in keys]
    gaps = too_common({name: sample.missing(name) for name in filled}, _UNUSUAL)
    plenty = too_common({i: np.isin(codes[i], few) for i, few in thin.items()}, _MOST_FLAGGED)
    return Familiar(
        tuple(gaps),
        tuple(usual),
        tuple(i for i, v in levelled.items() if counts[i][len(v.levels)] and i not in usual),
        {i: tuple(few.tolist()) for i, few in thin.items() if i not in plenty},
    )


def _counts_of(
    levelled: Mapping[int, Levelled],
    known: dict[int, Ints],
    source: Source,
    sample: Block,
    rows: int,
) -> dict[int, Ints]:
    """A grouping's random slopes have the very levels of its first lookup."""
    alike = {id(levelled[i].levels): counts for i, counts in known.items() if i in levelled}
    counts = {i: alike[id(v.levels)] for i, v in levelled.items() if id(v.levels) in alike} | known
    wanted = {i: variable for i, variable in levelled.items() if i not in counts}
    if not wanted or len(sample) >= rows:
        return counts | _level_counts(wanted, sample)
    names = list({name for variable in wanted.values() for name in variable.columns})
    return counts | source.map_merge(partial(_level_counts, wanted), _add_counts, names)


def _level_counts(levelled: Mapping[int, Levelled], block: Block) -> dict[int, Ints]:
    return {
        i: np.bincount(variable.codes(block), minlength=len(variable.levels) + 2)
        for i, variable in levelled.items()
    }


def _add_counts(first: dict[int, Ints], second: dict[int, Ints]) -> dict[int, Ints]:
    return {i: counts + second[i] for i, counts in first.items()}
