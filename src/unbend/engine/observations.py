"""The rows that a written formula can use, and their cross-products, from one pass."""

from dataclasses import dataclass, replace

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
from unbend.terms.learn import Frame
from unbend.terms.learning import distinct
from unbend.terms.variables import Levelled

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
class _Observed:
    sums: Sums  # Of least squares; with another family, only each column's own moments.
    parts: list[Moments]  # By fold, if there are folds.
    left_out: int
    weightless: int  # Of those, the rows of weight 0, which R lists but does not count.
    undefined: int  # And the rows with no empty cell: the log of a negative, say.
    log_weight: float
    # What the model needs of the rows, copied now: the caller may change them later.
    ends: Floats  # (numeric columns + 1, 2): the least, and minus the greatest; the weights' last.
    samples: list[Block]
    levels: dict[int, KeyedSums]

    def merge(self, other: "_Observed") -> "_Observed":
        return _Observed(
            self.sums.merge(other.sums),
            merge_folds(self.parts, other.parts),
            self.left_out + other.left_out,
            self.weightless + other.weightless,
            self.undefined + other.undefined,
            self.log_weight + other.log_weight,
            np.fmin(self.ends, other.ends),
            self.samples + other.samples,
            {i: sums.merge(other.levels[i]) for i, sums in self.levels.items()},
        )


@dataclass(frozen=True)
class Observations(_Observed):
    rule: RowRule
    complete: Source  # With the rows of weight 0.
    source: Source
    ranges: dict[str, tuple[float, float]]
    equal_weights: bool

    @property
    def level_counts(self) -> dict[int, Ints]:
        """By the model's variable, and then by code."""
        return {i: sums.totals[0].astype(int) for i, sums in self.levels.items()}


class _BadRow(Exception):
    """A row's position, what is wrong, and the way out. A worker cannot say where a row is."""


def observe(
    spec: Spec, rule: RowRule, table: Table, source: Source, label: str, folds: Folds | None = None
) -> Observations:
    """For the first of the rule's frames; `source` must already be complete in the others."""
    own = replace(rule, frames=rule.frames[:1])
    design = spec.design
    matrices = _WORKING_MATRICES + (folds.count if folds else 0)
    source = make_room(source, spec.whole_design.width + 1, TOO_WIDE, matrices)
    labels = [*spec.whole_design.names, label]
    predictors = distinct([design.columns, *(each.loadings.columns for each in spec.random)])
    numeric = [name for name in predictors if table.columns[name].kind != "category"]
    wanted = max(_SAMPLE_CELLS / len(spec.columns), _LEAST_SAMPLE)
    share = min(SAMPLE_ROWS, wanted) / max(source.rows, 1)
    variables = design.used | dict(enumerate(spec.groupings, len(design.variables)))
    levelled = {i: each for i, each in variables.items() if isinstance(each, Levelled)}

    def summarize(given: Block) -> _Observed:
        block, matrix, loadings, weightless, undefined = _usable_rows(spec, own, labels, given)
        weights = spec.weights_of(block)
        sizes = np.ones(1) if weights is None else weights
        ends = np.array([*(ends_of(block.numbers(name)) for name in numeric), ends_of(sizes)])
        codes = {i: variable.codes(block) for i, variable in levelled.items()}
        parts = fold_moments(matrix, weights, folds.assign(block), folds.count) if folds else []
        crossed = spec.likelihood.constant_curvature
        if spec.groupings and crossed:
            levels = [*codes.values()][-len(spec.groupings) :]
            sums = Sums.of(spec, Weighed(matrix, weights, levels, loadings=loadings))
        else:
            sums = Sums(merge_all(parts) if parts else Moments.of(matrix, weights, crossed), 0, 0)
        ones = np.ones((1, len(block)))
        return _Observed(
            sums,
            parts,
            len(given) - len(block),
            weightless,
            undefined,
            float(np.log(sizes).sum()),
            ends,
            [block.select(spec.columns).take(np.flatnonzero(in_sample(block.positions, share)))],
            {i: KeyedSums.of(codes[i], len(v.levels) + 2, ones) for i, v in levelled.items()},
        )

    names = distinct([own.columns, folds.needs if folds else ()])
    try:
        tally = source.map_merge(summarize, _Observed.merge, names)
    except _BadRow as error:
        position, fault, way = error.args
        raise UnbendError(f"{fault} on {table.locate(position)} of {table.name}. {way}") from None
    moments = tally.sums.moments
    sizes = np.maximum(moments.sd, np.abs(moments.mean))
    for name, size in zip(labels, sizes.tolist(), strict=True):
        if moments.rows and size and not _LEAST_SIZE < size < np.inf:
            extreme = "small" if size < 1 else "large"
            raise UnbendError(f"{name} is too {extreme} to square; change its units.")
    *ranges, (lightest, heaviest) = (tally.ends * [1, -1]).tolist()
    return Observations(
        **vars(tally),
        rule=rule,
        complete=source.where(own.complete, own.columns) if tally.left_out else source,
        source=source.where(own.usable, own.columns) if tally.left_out else source,
        ranges=dict(zip(numeric, map(tuple, ranges), strict=True)),
        equal_weights=lightest == heaviest and not tally.weightless,
    )


def ends_of(x: Floats) -> tuple[float, float]:
    """The least and minus the greatest, so that those of several blocks merge by their minimum."""
    return np.fmin.reduce(x, initial=np.inf), -np.fmax.reduce(x, initial=-np.inf)


def _usable_rows(
    spec: Spec, rule: RowRule, labels: list[str], block: Block
) -> tuple[Block, Floats, list[Floats], int, int]:
    """With their matrix and loadings, and the counts of weightless and of undefined rows."""

    def require(sound: Mask, fault: str, way: str) -> None:
        if not sound.all():
            raise _BadRow(int(block.positions[sound.argmin()]), fault, way)

    matrix = spec.matrix(block)
    weights = spec.weights_or_ones(block)
    loadings = spec.loadings(block)
    weightless = undefined = 0
    gaps = (block.missing(name).any() for name in (*rule.frames[0].removed, *rule.extras))
    totals = np.concatenate([np.dot(weights, matrix), *(each.sum(axis=1) for each in loadings)])
    if not (np.isfinite(totals).all() and weights.all()) or any(gaps):
        complete = rule.complete(block)
        empty = np.logical_or.reduce([block.missing(name) for name in rule.columns])
        undefined = int(np.count_nonzero(~(complete | empty)))
        rows = np.flatnonzero(complete & (weights != 0))
        weightless = int(np.count_nonzero(complete)) - len(rows)
        block = block.take(rows)
        matrix = matrix.T.take(rows, axis=1).T
        weights = weights[rows]
        loadings = [each[:, rows] for each in loadings]
        names = [*labels, *(name for each in spec.random for name in each.loadings.names)]
        for label, finite in zip(names, np.isfinite(np.vstack([matrix.T, *loadings])), strict=True):
            way = "Correct that row or, for a log of 0, use a term such as log(x + 1)."
            require(finite, f"{label} is infinite", way)
    sound = (weights > 0) & (weights < np.inf)
    require(sound, "The weight is negative or infinite", "Correct that row.")
    if not (likelihood := spec.likelihood).linear:
        require(
            likelihood.rules.allows(spec.response.evaluate(block)),
            f"--family {likelihood.name} needs {likelihood.rules.needs}, and {labels[-1]} is"
            " outside that range",
            "Correct such rows, drop them by --where, or choose another family.",
        )
    return block, matrix, loadings, weightless, undefined
