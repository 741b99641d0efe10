"""The rows that a written formula can use, and their cross-products, from one pass."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbend.engine.spec import Spec
from unbend.engine.sums import Sums, Weighed
from unbend.errors import UnbendError
from unbend.model.recording import SAMPLE_ROWS
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.capacity import make_room
from unbend.passes.folds import Folds
from unbend.passes.keyed import KeyedSums
from unbend.passes.moments import Moments, fold_moments, merge_all, merge_folds
from unbend.passes.sample import in_sample
from unbend.passes.source import Source
from unbend.tables.table import Table
from unbend.terms.expressions import Column
from unbend.terms.learn import Frame
from unbend.terms.learning import distinct
from unbend.terms.variables import Levelled, Numeric

TOO_WIDE = "Use fewer terms, or leave out categories with many levels."
_WORKING_MATRICES = 2  # Besides the folds' own.
_SAMPLE_CELLS = 200_000
_LEAST_SAMPLE = 2000
_LEAST_SIZE = 1e-145  # The squares of smaller numbers lose digits.


@dataclass(frozen=True)
class RowRule:
    """Rows count if every frame is complete in them, and they have a weight and a cluster."""

    frames: tuple[Frame, ...]
    weights: str | None = None
    cluster: tuple[str, ...] = ()

    @property
    def extras(self) -> tuple[str, ...]:
        return tuple(name for name in (self.weights, *self.cluster) if name is not None)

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
class Observations:
    rule: RowRule
    complete: Source  # With the rows of weight 0, which R lists but does not count.
    source: Source
    sums: Sums  # Of least squares; with another family, only each column's own moments.
    parts: list[Moments]  # By fold.
    weightless: int
    undefined: int  # Rows left out although no cell is empty: the log of a negative, say.
    log_weight: float
    equal_weights: bool
    # What the model needs of the rows, copied now: the caller may change them later.
    ranges: dict[str, tuple[float, float]]
    samples: list[Block]
    level_counts: dict[int, Ints]  # By the model's variable, and then by code.


@dataclass(frozen=True)
class _Observed:
    sums: Sums
    parts: list[Moments]
    counts: Floats  # The rows seen, of weight 0 and undefined; and the sum of the weights' logs.
    ends: Floats  # (2, numeric columns + 1): the least, and minus the greatest; the weights' last.
    samples: list[Block]
    levels: list[KeyedSums]
    fault: tuple[int, int] | None  # A row's position, and its column in the matrix.

    def merge(self, other: "_Observed") -> "_Observed":
        return _Observed(
            self.sums.merge(other.sums),
            merge_folds(self.parts, other.parts),
            self.counts + other.counts,
            np.fmin(self.ends, other.ends),
            self.samples + other.samples,
            list(map(KeyedSums.merge, self.levels, other.levels)),
            self.fault or other.fault,
        )


def observe(
    spec: Spec, rule: RowRule, table: Table, source: Source, label: str, folds: Folds | None = None
) -> Observations:
    """For the first of the rule's frames; `source` must already be complete in the others."""
    own = replace(rule, frames=rule.frames[:1])
    design = spec.design
    matrices = _WORKING_MATRICES + (folds.count if folds else 0)
    source = make_room(source, design.width + 1, TOO_WIDE, matrices)
    numeric = [name for name in design.columns if table.columns[name].kind != "category"]
    wanted = max(_SAMPLE_CELLS / len(spec.columns), _LEAST_SAMPLE)
    share = min(SAMPLE_ROWS, wanted) / max(source.rows, 1)
    observer = _Observer(spec, own, folds, numeric, share)
    names = distinct([own.columns, folds.needs if folds else ()])
    tally = source.map_merge(observer.tally, _Observed.merge, names)
    labels = [*design.names, label]
    moments = tally.sums.moments
    if tally.fault:
        position, column = tally.fault
        raise _refusal(spec, labels, column, f"{table.locate(position)} of {table.name}")
    sizes = np.maximum(moments.sd, np.abs(moments.mean))
    for column in np.flatnonzero(~((sizes > _LEAST_SIZE) & (sizes < np.inf))).tolist():
        if moments.rows and sizes[column]:
            extreme = "small" if sizes[column] < 1 else "large"
            raise UnbendError(f"{labels[column]} is too {extreme} to square; change its units.")
    seen, weightless, undefined, log_weight = tally.counts.tolist()
    *ranges, (lightest, heaviest) = (tally.ends.T * [1, -1]).tolist()
    whole = moments.rows == seen
    return Observations(
        rule,
        complete=source if whole else source.where(own.complete, own.columns),
        source=source if whole else source.where(own.usable, own.columns),
        sums=tally.sums,
        parts=tally.parts or [moments],
        weightless=int(weightless),
        undefined=int(undefined),
        log_weight=log_weight,
        equal_weights=lightest == heaviest and not weightless,
        ranges=dict(zip(numeric, map(tuple, ranges), strict=True)),
        samples=tally.samples,
        level_counts={
            i: each.totals[0].astype(np.int64)
            for i, each in zip(observer.levelled, tally.levels, strict=True)
        },
    )


def _ends(columns: Floats) -> Floats:
    return np.array([columns.min(axis=0, initial=np.inf), -columns.max(axis=0, initial=-np.inf)])


def _refusal(spec: Spec, labels: list[str], column: int, where: str) -> UnbendError:
    if column == len(labels):
        return UnbendError(f"The weight on {where} is negative or infinite; correct that row.")
    if column > len(labels):
        return UnbendError(
            f"--family {spec.family.name} needs {spec.family.rules.needs}, and {labels[-1]} is "
            f"outside that range on {where}. Correct that row, or choose another family."
        )
    return UnbendError(
        f"{labels[column]} is infinite on {where}, as a log of 0 or a division by 0 is. "
        "Correct that row, or use a term that allows it, such as log(x + 1)."
    )


@dataclass(frozen=True)
class _Observer:
    spec: Spec
    rule: RowRule
    folds: Folds | None
    numeric: list[str]
    share: float

    @cached_property
    def levelled(self) -> dict[int, Levelled]:
        design = self.spec.design
        own = {i: v for i, v in design.used.items() if isinstance(v, Levelled)}
        return own | dict(enumerate(self.spec.absorbed, len(design.variables)))

    @cached_property
    def _places(self) -> list[int | None]:
        """Where each numeric column stands unchanged in the matrix, if it does."""
        design = self.spec.design
        places = {
            variable.expression.name: span.start
            for term, span in zip(design.terms, design.spans, strict=True)
            if len(term.variables) == 1
            and isinstance(variable := design.variables[term.variables[0]], Numeric)
            and isinstance(variable.expression, Column)
        }
        return [places.get(name) for name in self.numeric]

    def _ends(self, block: Block, of_matrix: Floats) -> Floats:
        ends = of_matrix[:, [place or 0 for place in self._places]]
        for k, (name, place) in enumerate(zip(self.numeric, self._places, strict=True)):
            if place is None:
                ends[:, k] = _ends(block.numbers(name)[~block.missing(name)])
        return ends

    def tally(self, block: Block) -> _Observed:
        spec = self.spec
        rule = self.rule
        folds = self.folds
        matrix = spec.matrix(block)
        weights = spec.weights_of(block)
        seen = len(block)
        weightless = 0
        undefined = 0
        fault = None
        allowed = np.ones(1, dtype=bool)
        if not spec.family.linear:
            allowed = spec.family.rules.allows(spec.response.evaluate(block))
        # Most blocks are whole, and the ends of each column show it.
        whole = (
            np.isfinite(ends := _ends(matrix)).all()
            and allowed.all()
            and (weights is None or ((weights > 0) & (weights < np.inf)).all())
            and not any(block.missing(n).any() for n in (*rule.frames[0].removed, *rule.extras))
        )
        if not whole:
            keep = complete = rule.complete(block)
            filled = ~np.logical_or.reduce([block.missing(name) for name in rule.columns])
            undefined = int(np.count_nonzero(filled & ~complete))
            faults = np.zeros((seen, matrix.shape[1] + 2), dtype=bool)
            faults[:, :-2] = ~np.isfinite(matrix)
            faults[:, -1] = ~allowed
            if weights is not None:
                keep = complete & (weights != 0)
                weightless = int(np.count_nonzero(complete & ~keep))
                faults[:, -2] = (weights < 0) | (weights == np.inf)
            faulty = keep & faults.any(axis=1)
            if faulty.any():
                row = int(faulty.argmax())
                fault = int(block.positions[row]), int(faults[row].argmax())
            block = block.take(rows := np.flatnonzero(keep & ~faulty))
            matrix = matrix.T.take(rows, axis=1).T
            weights = spec.weights_of(block)
            ends = _ends(matrix)
        sizes = np.ones(1) if weights is None else weights
        ends = np.column_stack([self._ends(block, ends), _ends(sizes[:, None])])
        codes = [v.codes(block) for v in self.levelled.values()]
        ones = np.ones((1, len(block)))
        parts = fold_moments(matrix, weights, folds.assign(block), folds.count) if folds else []
        if spec.absorbed and spec.family.constant_weights:
            sums = Sums.of(spec, Weighed(matrix, weights, codes[-len(spec.absorbed) :]))
        else:
            crossed = spec.family.constant_weights
            sums = Sums(merge_all(parts) if parts else Moments.of(matrix, weights, crossed), 0, 0)
        sample = np.flatnonzero(in_sample(block.positions, self.share))
        return _Observed(
            sums,
            parts,
            np.array([seen, weightless, undefined, np.log(sizes).sum()]),
            ends,
            [block.select(spec.columns).take(sample)],
            [
                KeyedSums.of(each, len(variable.levels) + 2, ones)
                for each, variable in zip(codes, self.levelled.values(), strict=True)
            ],
            fault,
        )
