"""Why a row has no prediction, or is unlike the training rows.

A flag is a cell of the prediction's output, like its bounds, so it is worded here.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from unbend.model.model import Model
from unbend.model.training import Familiar
from unbend.passes.blocks import Block, Floats, Labels, Mask
from unbend.tables.table import unreadable
from unbend.terms.columns import combine
from unbend.terms.design import Evaluated
from unbend.terms.names import quote
from unbend.terms.variables import Factor, Levelled, Lookup, Variable

_MOST_NAMED = 3  # A wide table can be beyond its range in hundreds of columns at once.


class Doubt(NamedTuple):
    cause: str  # Comes first, so that no column's name can start a spreadsheet formula.
    subject: str
    rows: Mask


def input_doubts(
    model: Model, block: Block, evaluated: Evaluated, fitted: Floats
) -> Iterator[Doubt]:
    """The gravest come first."""
    design = model.design
    familiar = model.training.familiar if model.training else Familiar()
    gaps = {name: rows for name in design.columns if (rows := block.missing(name)).any()}
    failed = np.isnan(fitted)
    undefined = list(_undefined(model, block, evaluated)) if gaps or failed.any() else []
    for name, rows in gaps.items():
        column = block.columns[name]
        garbled = np.False_ if isinstance(column, Labels) else unreadable(column)
        unfilled = _any(bad for _, columns, bad in undefined if name in columns)
        for cause, cells in ("missing", rows & ~garbled), ("unreadable", rows & garbled):
            yield Doubt(cause, name, cells & unfilled)
            if cause == "unreadable" or name not in familiar.gaps:
                yield Doubt(f"{cause} and filled in", name, cells & ~unfilled)
    for label, columns, bad in undefined:
        explained = _any(gaps[name] for name in columns if name in gaps)
        yield Doubt("outside the term's domain", label, bad & ~explained)
    yield Doubt("too large to compute", "", failed & ~_any(bad for *_, bad in undefined))
    for i, variable in design.used.items():
        if not isinstance(variable, Levelled):
            continue
        codes = variable.codes(block)
        known = len(variable.levels)
        pools = isinstance(variable, Factor) and bool(variable.pooled)
        if pools or i not in familiar.unseen:
            cause = "rare or unseen level" if i in familiar.rare else "unseen level"
            yield Doubt(cause, _subject(variable), codes == known)
        if pools and i not in familiar.unseen:
            yield Doubt("rare level, pooled", variable.label, codes == known - 1)
        if i in familiar.thin:
            thin = np.isin(codes, familiar.thin[i])
            yield Doubt("level with few training rows", _subject(variable), thin)
    for name in design.columns:
        if name in model.ranges:
            low, high = model.ranges[name]
            x = block.numbers(name)
            if model.horizon and name == model.horizon.column:
                untested = (x > high) & model.horizon.untested(block)
                yield Doubt("farther ahead than was tested", name, untested)
                high = np.inf
            yield Doubt("beyond the training range", name, (x < low) | (x > high))
    if model.aliases:
        matrix = design.matrix(block, evaluated=evaluated)
        for alias in model.aliases:
            broken = alias.broken(design, block, matrix)
            yield Doubt("no estimate for", design.names[alias.column], broken)


def _subject(variable: Variable) -> str:
    """A short equation's indicators go by their column."""
    by_column = isinstance(variable, Lookup) and {*variable.values, variable.default} == {0, 1}
    return quote(variable.columns[0]) if by_column else variable.label


def _undefined(
    model: Model, block: Block, evaluated: Evaluated
) -> Iterator[tuple[str, tuple[str, ...], Mask]]:
    """Each variable that has no finite value somewhere: its label, its columns, and those rows."""
    design = model.design
    for i, variable in design.used.items():
        if (bad := ~np.isfinite(combine(evaluated[i], np.ones(variable.width)))).any():
            yield variable.label, variable.columns, bad
    if design.offset:
        yield "the offset", design.offset.columns, ~np.isfinite(design.offset.evaluate(block))


def _any(masks: Iterable[Mask]) -> Mask:
    return np.logical_or.reduce([*masks])


def describe(doubts: Iterable[Doubt], rows: int) -> Labels:
    """Each row's flag, worded once for each combination of doubts; missing where there is none."""
    raised = [doubt for doubt in doubts if doubt.rows.any()]
    codes = np.full(rows, -1, dtype=int)
    if not raised:
        return Labels(codes, ())
    table = np.array([doubt.rows for doubt in raised])
    flagged = np.flatnonzero(table.any(axis=0))
    table = table[:, flagged]
    packed = np.ascontiguousarray(np.packbits(table, axis=0).T)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, examples, combination = np.unique(keys, return_index=True, return_inverse=True)
    words = [_wording([raised[k] for k in np.flatnonzero(table[:, row])]) for row in examples]
    texts, code_of = np.unique(words, return_inverse=True)
    codes[flagged] = code_of[combination]
    return Labels(codes, tuple(texts.tolist()))


def _wording(doubts: list[Doubt]) -> str:
    subjects: dict[str, list[str]] = {}
    for doubt in doubts:
        subjects.setdefault(doubt.cause, []).append(doubt.subject)
    parts = []
    for cause, repeated in subjects.items():
        names = list(dict.fromkeys(repeated))
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        parts.append(f"{cause}: {', '.join(names[:_MOST_NAMED])}{more}" if any(names) else cause)
    return "; ".join(parts)
