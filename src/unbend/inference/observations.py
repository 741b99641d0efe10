"""The rows that a written formula can use, and their cross-products, from one pass."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.capacity import make_room
from unbend.passes.folds import Folds
from unbend.passes.moments import Moments, fold_moments, merge_all, merge_folds
from unbend.passes.source import Source
from unbend.tables.table import Table
from unbend.terms.learn import Frame
from unbend.terms.learning import distinct

TOO_WIDE = "Use fewer terms, or leave out categories with many levels."
_WORKING_MATRICES = 2  # Besides the folds' own.
_LEAST_SIZE = 1e-145  # The squares of smaller numbers lose digits.


@dataclass(frozen=True)
class RowRule:
    """Rows count if every frame is complete in them, and they have a weight and a cluster."""

    frames: tuple[Frame, ...]
    weights: str | None = None
    cluster: str | None = None

    @property
    def extras(self) -> tuple[str, ...]:
        return tuple(name for name in (self.weights, self.cluster) if name is not None)

    @property
    def columns(self) -> tuple[str, ...]:
        return distinct([*(frame.columns for frame in self.frames), self.extras])

    def complete(self, block: Block) -> Mask:
        masks = [frame.complete(block) for frame in self.frames]
        return np.logical_and.reduce(masks + [~block.missing(name) for name in self.extras])

    def usable(self, block: Block) -> Mask:
        complete = self.complete(block)
        return complete if self.weights is None else complete & (block.numbers(self.weights) > 0)


@dataclass(frozen=True)
class Layout:
    """How a block becomes numbers. It holds no rows, so it can be sent to another machine."""

    frame: Frame
    weights: str | None

    @property
    def columns(self) -> tuple[str, ...]:
        return RowRule((self.frame,), self.weights).columns

    def matrix(self, block: Block) -> Floats:
        """The design's columns, then the response less any offset."""
        design = self.frame.design
        matrix = design.matrix(block, spare=1)
        matrix[:, -1] = self.frame.response.evaluate(block)
        if design.offset:
            matrix[:, -1] -= design.offset.evaluate(block)
        return matrix

    def weights_of(self, block: Block) -> Floats | None:
        return None if self.weights is None else block.numbers(self.weights)


@dataclass(frozen=True)
class Observations:
    layout: Layout
    rule: RowRule
    complete: Source  # With the rows of weight 0, which R lists but does not count.
    source: Source
    parts: list[Moments]  # By fold.
    moments: Moments
    weightless: int = 0
    undefined: int = 0  # Rows left out although no cell is empty: the log of a negative, say.
    log_weight: float = 0.0
    equal_weights: bool = True

    def training(self, source: Source, moments: Moments) -> "Observations":
        """Some of the rows, whose moments are known."""
        return Observations(self.layout, self.rule, source, source, [moments], moments)


@dataclass(frozen=True)
class _Tally:
    parts: list[Moments]
    seen: int
    weightless: int
    undefined: int
    log_weight: float
    lightest: float
    heaviest: float
    fault: tuple[int, int] | None = None  # A row's position, and its column in the matrix.

    def merge(self, other: "_Tally") -> "_Tally":
        return _Tally(
            merge_folds(self.parts, other.parts),
            self.seen + other.seen,
            self.weightless + other.weightless,
            self.undefined + other.undefined,
            self.log_weight + other.log_weight,
            min(self.lightest, other.lightest),
            max(self.heaviest, other.heaviest),
            self.fault or other.fault,
        )


def observe(
    rule: RowRule, table: Table, source: Source, response: str, folds: Folds | None = None
) -> Observations:
    """For the first of the rule's frames; `source` must already be complete in the others."""
    layout = Layout(rule.frames[0], rule.weights)
    own = replace(rule, frames=rule.frames[:1])
    design = layout.frame.design
    matrices = _WORKING_MATRICES + (folds.count if folds else 0)
    source = make_room(source, design.width + 1, TOO_WIDE, matrices)
    names = distinct([own.columns, folds.needs if folds else ()])
    tally = source.map_merge(partial(_tally, layout, own, folds), _Tally.merge, names)
    labels = [*design.names, response]
    if tally.fault:
        position, column = tally.fault
        where = f"{table.locate(position)} of {table.name}"
        if column == len(labels):
            raise UnbendError(f"The weight on {where} is negative or infinite; correct that row.")
        raise UnbendError(
            f"{labels[column]} is infinite on {where}, as a log of 0 or a division by 0 is. "
            "Correct that row, or use a term that allows it, such as log(x + 1)."
        )
    moments = merge_all(tally.parts)
    sizes = np.maximum(moments.sd, np.abs(moments.mean))
    for column in np.flatnonzero(~((sizes > _LEAST_SIZE) & (sizes < np.inf))).tolist():
        if moments.rows and sizes[column]:
            extreme = "small" if sizes[column] < 1 else "large"
            raise UnbendError(f"{labels[column]} is too {extreme} to square; change its units.")
    whole = moments.rows == tally.seen
    return Observations(
        layout,
        rule,
        complete=source if whole else source.where(own.complete, own.columns),
        source=source if whole else source.where(own.usable, own.columns),
        parts=tally.parts,
        moments=moments,
        weightless=tally.weightless,
        undefined=tally.undefined,
        log_weight=tally.log_weight,
        equal_weights=tally.lightest == tally.heaviest and not tally.weightless,
    )


def _tally(layout: Layout, rule: RowRule, folds: Folds | None, block: Block) -> _Tally:
    matrix, weights = layout.matrix(block), layout.weights_of(block)
    seen, weightless, undefined, fault = len(block), 0, 0, None
    # Most blocks are whole, and one sum of each column shows it.
    sums = np.ones(seen) @ matrix
    whole = (
        np.isfinite(sums).all()
        and (weights is None or ((weights > 0) & (weights < np.inf)).all())
        and not any(block.missing(name).any() for name in (*layout.frame.removed, *rule.extras))
    )
    if not whole:
        keep = complete = rule.complete(block)
        filled = ~np.logical_or.reduce([block.missing(name) for name in rule.columns])
        undefined = int(np.count_nonzero(filled & ~complete))
        faults = ~np.isfinite(matrix)
        if weights is not None:
            keep = complete & (weights != 0)
            weightless = int(np.count_nonzero(complete & ~keep))
            faults = np.column_stack([faults, (weights < 0) | (weights == np.inf)])
        faulty = keep & faults.any(axis=1)
        if faulty.any():
            row = int(faulty.argmax())
            fault = int(block.positions[row]), int(faults[row].argmax())
        rows = np.flatnonzero(keep & ~faulty)
        block = block.select(distinct([rule.extras, folds.needs if folds else ()])).take(rows)
        matrix, weights = matrix.T.take(rows, axis=1).T, layout.weights_of(block)
    if folds:
        parts = fold_moments(matrix, weights, folds.assign(block), folds.count)
    else:
        parts = [Moments.of(matrix, weights)]
    sizes = np.ones(1) if weights is None else weights
    ends = float(sizes.min(initial=np.inf)), float(sizes.max(initial=0))
    return _Tally(parts, seen, weightless, undefined, float(np.log(sizes).sum()), *ends, fault)
