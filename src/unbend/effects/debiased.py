"""A searched model's answer to a contrast, corrected by one step.

Shrinking the confounders moves their effect onto the column in question, so the model's residuals
are added back (Chernozhukov, Newey and Singh, 2022). With X the controls, W the rows' weights, and
m the average change in X that the contrast makes:

    influence = W X (X'WX)⁻¹ m
    estimate  = mean change in prediction + influence · (y − prediction)
    variance  = Σ influence² × (what X leaves of that residual)² / (1 − leverage)

One pass gathers X'WX and every m, and another the variances. Many levels are absorbed. In a
large table the correction still uses every row, but a sample gives the variance, and the averages
of the model's own change; what that sampling adds is in the limits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
from scipy.special import stdtrit

from unbend.effects.contrasts import Contrast, Difference, Touched
from unbend.effects.controls import Controls
from unbend.effects.levels import LevelIndicators, add_each
from unbend.effects.written import Responder, in_short_blocks, touched_by
from unbend.errors import NotConverged
from unbend.model.model import Model
from unbend.options import FoldOptions
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.hashing import row_keys
from unbend.passes.moments import Moments
from unbend.passes.sample import in_sample
from unbend.passes.source import BLOCK_ROWS, Source
from unbend.solvers.least_squares import independent_columns
from unbend.solvers.levels import LevelSolver
from unbend.terms.design import Design
from unbend.terms.learning import distinct

_BUCKETS = 4096  # Groups that share a bucket count as one, which keeps the variance honest.
_PERIODS = 20
_AMPLE = 200  # With so many rows for each control, every leverage is taken as the average.
_SAMPLED_ROWS = 100_000
_STEADY = 1000  # A sample gives a contrast's variance if so many of its rows bear on it.
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Clusters:
    """Whole groups or consecutive periods, within which errors may be alike."""

    column: str
    starts: Floats | None = None  # Of each period but the first.

    @classmethod
    def of(cls, folds: FoldOptions, sample: Block) -> "Clusters | None":
        if folds.group is not None or folds.time is None:
            return None if folds.group is None else cls(folds.group)
        shares = np.arange(1, _PERIODS) / _PERIODS
        starts = np.nanquantile(sample.numbers(folds.time), shares, method="higher")
        return cls(folds.time, np.unique(starts))

    def codes(self, block: Block) -> Ints:
        if self.starts is None:
            return (row_keys(block, [self.column]) % np.uint64(_BUCKETS)).astype(np.int64)
        return np.searchsorted(self.starts, block.numbers(self.column), side="right")


@dataclass(frozen=True)
class _Rows:
    """One block's usable rows."""

    block: Block
    asked: Responder
    evaluated: Any
    matrix: Floats  # The controls, and last the residual.
    weights: Floats
    levels: LevelIndicators | None


def _prepare(model: Model, controls: Controls, block: Block) -> _Rows | None:
    block = block.where(controls.known(block))
    asked = Responder(model, block)
    if not (usable := np.isfinite(model.target.evaluate(block) - asked.mean)).all():
        asked = Responder(model, block := block.where(usable))
    if not len(block):
        return None
    evaluated = controls.design.evaluate(block)
    matrix = controls.design.matrix(block, spare=1, evaluated=evaluated)
    matrix[:, -1] = model.target.evaluate(block) - asked.mean
    if controls.chosen is not None:
        matrix = matrix[:, np.append(controls.chosen, -1)]
    weights = block.numbers(model.weights) if model.weights else np.ones(len(block))
    levels = LevelIndicators(controls.absorbed, block) if controls.absorbed else None
    return _Rows(block, asked, evaluated, matrix, weights, levels)


def debiased_differences(
    model: Model,
    source: Source,
    contrasts: Sequence[Contrast],
    controls: Controls,
    clusters: Clusters | None,
    level: float,
    model_df: float = 0.0,
    memorized: bool = False,
) -> list[Difference]:
    """`model_df` counts the model's coefficients, by which its residuals are too small."""
    if controls.chosen is not None or memorized:
        # A model can all but reproduce few rows, or few units, and then its residuals say nothing.
        model, model_df = _without_terms(model), 0.0
    extra = filter(None, [model.weights, clusters.column if clusters else None])
    needs = (each.needs for each in contrasts)
    names = distinct([controls.names, model.design.columns, model.target.columns, extra, *needs])
    source = in_short_blocks(source, controls.design.width)
    prepare: Callable[[Block], _Rows | None] = partial(_prepare, model, controls)
    share = _SAMPLED_ROWS / model.rows
    some = source.where(lambda b: in_sample(b.positions, share), ()) if share < 0.5 else None

    def gather(rows: Source, chosen: Sequence[Contrast]) -> dict[str, Any]:
        touched = touched_by(model.design, chosen), touched_by(controls.design, chosen)
        return rows.map_merge(partial(_gather, prepare, controls, chosen, touched), add_each, names)

    found, doubt = _averages(gather, source, some, contrasts)
    if not found:
        return [Difference(0)] * len(contrasts)
    rows, gap, base, missed, _ = found["totals"].T
    fit = _Regression.of(found, controls.column_ridges)
    moves = found["moves"] / np.maximum(rows, 1)[:, None, None]
    level_moves = found["level_moves"] / np.maximum(rows, 1)[:, None, None]
    influence, told = fit.influence(
        moves[:, 0] - moves[:, 1], level_moves[:, 0] - level_moves[:, 1]
    )
    corrections = moves @ fit.slopes + level_moves @ fit.level_effects
    estimates = gap / rows + corrections[:, 0] - corrections[:, 1]
    bases = (base + missed) / rows + corrections[:, 1]
    summarize = partial(_spread, prepare, fit, influence, clusters)
    variance, df = np.full((2, len(contrasts)), np.nan)
    if some is not None and clusters is None:
        variance, df = _variance(some.map_merge(summarize, add_each, names), fit)
        variance /= share
    if (thin := told & ~(df > _STEADY)).any():
        whole = _variance(source.map_merge(summarize, add_each, names), fit)
        variance, df = np.where(thin, whole, (variance, df))
    count = fit.moments.rows
    flattery = (1 - fit.rank / count) / max(1 - model_df / model.rows, 0.25)
    reaches = stdtrit(df, (1 + level) / 2) * np.sqrt(variance * max(flattery, 1) + doubt)
    told &= np.isfinite(reaches) & (rows > 0)
    return [
        Difference(int(n), *map(float, figures)) if known else Difference(int(n))
        for n, known, *figures in zip(rows, told, estimates, bases, reaches, strict=True)
    ]


def _averages(
    gather: Callable[[Source, Sequence[Contrast]], dict[str, Any]],
    source: Source,
    some: Source | None,
    contrasts: Sequence[Contrast],
) -> tuple[dict[str, Any], Floats]:
    """The sums over all rows; and the variance added where `some` rows stood in for them."""
    if some is None or not (sampled := gather(some, contrasts)):
        return gather(source, contrasts), np.zeros(len(contrasts))
    # Only for a contrast that holds in every row: the count of any other's rows must be exact.
    count, (rows, gap, *_, squares) = sampled["moments"].rows, sampled["totals"].T
    exact = np.flatnonzero(rows < count).tolist()
    found = gather(source, [contrasts[k] for k in exact])
    scale = found["moments"].rows / count
    doubt = (squares / count - (gap / count) ** 2).clip(0) / count * (1 - 1 / scale)
    for key in "totals", "moves", "level_moves":
        sums = sampled[key] * scale
        sums[exact] = found[key]
        found[key] = sums
    found["totals"][:, 0] = found["totals"][:, 0].round()
    return found, np.where(rows < count, 0, doubt)


def _without_terms(model: Model) -> Model:
    design, widening = Design(True, (), ()), type(model.widening)()
    intercept = model.intercept + sum(model.training.averages.terms if model.training else ())
    return msgspec.structs.replace(
        model, design=design, intercept=intercept, coefficients=(), widening=widening, training=None
    )


def _gather(
    prepare: Callable[[Block], _Rows | None],
    controls: Controls,
    contrasts: Sequence[Contrast],
    touched: tuple[list[Touched], list[Touched]],
    block: Block,
) -> dict[str, Any]:
    if (rows := prepare(block)) is None:
        return {}
    count, levels = len(contrasts), rows.levels
    totals, moves = np.zeros((count, 5)), np.zeros((count, 2, controls.design.width))
    level_moves = np.zeros((count, 2, levels.matrix.shape[1] if levels else 0))
    for k, (contrast, in_model, in_controls) in enumerate(zip(contrasts, *touched, strict=True)):
        response = rows.asked.to(contrast, in_model)
        share = response.rows.astype(np.float64)
        totals[k] = *response.totals, share @ rows.matrix[:, -1], response.squares
        own = in_controls.on(rows.asked.unchanged, rows.evaluated).sums(share)
        for j, side in enumerate(response.sides):
            if side.changed:
                moves[k, j] = in_controls.on(side, rows.evaluated).sums(share) - own
            if levels and any(side.changed.intersection(v.columns) for v in controls.absorbed):
                moved = LevelIndicators(controls.absorbed, side.block)
                level_moves[k, j] = share @ moved.matrix - share @ levels.matrix
    if controls.chosen is not None:
        moves = moves[:, :, controls.chosen]
    found: dict[str, Any] = {"totals": totals, "moves": moves, "level_moves": level_moves}
    if levels:
        ones = np.ones((len(rows.block), 1))
        found["levels"] = levels.sums(np.hstack([rows.matrix, ones]), rows.weights)
    weighted = rows.asked.model.weights is not None
    return found | {"moments": Moments.of(rows.matrix, rows.weights if weighted else None)}


@dataclass(frozen=True)
class _Regression:
    """Of the residual on the controls, with the levels absorbed.

    A constant is the last control, since it stands for the rows whose level has no effect.
    """

    moments: Moments
    cross: Floats  # Of the controls, less what the levels explain.
    kept: Ints
    root: Floats
    by_level: Floats  # (levels, controls + 1): the levels' effects on each, and on the residual.
    solver: LevelSolver | None
    fitted: Floats  # The slopes.
    soft: Mask

    @classmethod
    def of(cls, found: dict[str, Any], ridges: Floats) -> "_Regression":
        moments: Moments = found["moments"]
        width = len(moments.mean)
        order = np.r_[: width - 1, width, width - 1]
        cross = np.zeros((width + 1, width + 1))
        cross[:width, :width], cross[width, width] = moments.scatter, moments.weight
        cross, solver, by_level = cross[np.ix_(order, order)], None, np.zeros((0, width + 1))
        whole = cross.diagonal()[:-1].copy()
        if levels := found.get("levels"):
            solver, sums = LevelSolver(levels.crosstab), levels.sums
            sums = (sums - np.outer(sums[:, -1], np.append(moments.mean, 0)))[:, order]
            by_level = solver.solve(sums)
            cross = cross - sums.T @ by_level
        soft = ridges > 0
        eased = np.flatnonzero(soft & ~moments.constant[:-1])
        cross[eased, eased] += whole[eased] * ridges[eased] / moments.rows
        varied = np.append(~moments.constant[:-1], True) & (cross.diagonal()[:-1] > 1e-9 * whole)
        within = Moments(moments.rows + 1, 1.0, np.zeros(width + 1), cross)
        kept, root = independent_columns(within, True, np.flatnonzero(varied))
        slopes = np.zeros(width)
        slopes[kept] = root @ (cross[-1, kept] @ root)
        return cls(moments, cross[:-1, :-1], kept, root, by_level, solver, slopes, soft)

    @property
    def slopes(self) -> Floats:
        return self.fitted[:-1]

    @property
    def level_effects(self) -> Floats:
        return self.by_level[:, -1] - self.by_level[:, :-1] @ self.fitted

    @property
    def rank(self) -> int:
        weights = self.solver.crosstab.weights if self.solver else ()
        return len(self.kept) + int(np.count_nonzero(weights))

    def influence(self, moves: Floats, level_moves: Floats) -> tuple[tuple[Floats, Floats], Any]:
        """Each contrast's multiples of the controls and levels; and whether the rows can tell."""
        moves = np.pad(moves, [(0, 0), (0, 1)])
        within = moves - level_moves @ self.by_level[:, :-1]
        along = np.zeros(moves.shape)
        along[:, self.kept] = within[:, self.kept] @ self.root @ self.root.T
        # The solution must meet the equations of the controls that were not kept, too.
        checked = np.append(~(self.soft & self.moments.constant[:-1]), True)
        sd = np.append(self.moments.sd[:-1], 1)
        sd = np.where(np.append(self.moments.constant[:-1], False), 1e-6, sd)
        size = np.abs(moves / sd)[:, checked].max(axis=1) + np.abs(level_moves).max(
            axis=1, initial=0
        )
        told = (
            np.abs((along @ self.cross - within) / sd)[:, checked].max(axis=1) <= 1e-4 * size
        ) & (size > 0)
        on_levels = -self.by_level[:, :-1] @ along.T
        for k in np.flatnonzero(level_moves.any(axis=1)):
            assert self.solver is not None
            try:
                solved = self.solver.solve(level_moves[k][:, None])
            except NotConverged:  # No solution: another category is nested in this one.
                told[k] = False
                continue
            told[k] &= np.allclose(self.solver.times(solved)[:, 0], level_moves[k], atol=1e-6)
            told[k] &= not level_moves[k][self.solver.crosstab.weights == 0].any()
            on_levels[:, k] += solved[:, 0]
        return (along.T, on_levels), told


def _spread(
    prepare: Callable[[Block], _Rows | None],
    fit: _Regression,
    influence: tuple[Floats, Floats],
    clusters: Clusters | None,
    block: Block,
) -> dict[str, Any]:
    if (rows := prepare(block)) is None:
        return {}
    x, weights, count = rows.matrix, rows.weights, fit.moments.rows
    x -= fit.moments.mean
    residual, x[:, -1] = x[:, -1].copy(), 1
    both = x @ np.column_stack([influence[0], fit.fitted])
    leverage = np.full(len(x), len(fit.kept) / count)
    if count < _AMPLE * len(fit.kept) or count <= BLOCK_ROWS:
        within = x - rows.levels.matrix @ fit.by_level[:, :-1] if rows.levels else x
        leverage = weights * ((within[:, fit.kept] @ fit.root) ** 2).sum(axis=1)
    if rows.levels and fit.solver:
        both += rows.levels.matrix @ np.column_stack([influence[1], fit.level_effects])
        if clusters is None:  # Each level within one cluster costs the sum nothing.
            own = rows.levels.matrix.multiply(1 / fit.solver.crosstab.weights.clip(1e-300))
            leverage += weights * own.max(axis=1).toarray().ravel()
    pull, left = both[:, :-1] * weights[:, None], residual - both[:, -1]
    alone = leverage > 1 - _NEGLIGIBLE
    scores = pull * np.where(alone, 0, left / np.sqrt(np.abs(1 - leverage)))[:, None]
    pull *= both[:, :-1]
    found = {"pull": pull.sum(axis=0), "blind": pull[alone].sum(axis=0)}
    found["squares"] = np.array([np.einsum("ij,ij->j", a, a) for a in (scores, pull)])
    if clusters is None:
        return found
    codes = clusters.codes(rows.block)
    sums = [[np.bincount(codes, column, _BUCKETS) for column in a.T] for a in (scores, pull)]
    return found | {"clusters": np.array(sums)}


def _variance(spread: dict[str, Any], fit: _Regression) -> tuple[Floats, Floats]:
    """With Satterthwaite's degrees of freedom: the rows or clusters that really bear on it."""
    clustered = "clusters" in spread
    variance, pulls = (spread["clusters"] ** 2).sum(axis=2) if clustered else spread["squares"]
    bearing = spread["pull"] ** 2 / pulls
    if clustered:
        # Where the controls fit each cluster's mean, as years can, its sum shows no error.
        variance = np.maximum(variance * bearing / (bearing - 1), spread["squares"][0])
    df = np.minimum(bearing - clustered, fit.moments.rows - fit.rank)
    # A row that is fitted exactly shows no error, though it has one.
    unseen = spread["blind"] > 0.1 * spread["pull"]
    variance = variance * spread["pull"] / (spread["pull"] - spread["blind"])
    return np.where(unseen | (df < 0.5), np.nan, variance), df
