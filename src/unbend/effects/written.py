"""A written model's own answer to a contrast, with limits by the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unbend.effects.contrasts import Contrast, Difference, Side, Touched, TouchedValues
from unbend.effects.levels import LevelIndicators, add_each
from unbend.inference.covariance import Covariance
from unbend.model.explain import slope_of
from unbend.model.generalized import Generalized
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.source import Source
from unbend.solvers.levels import LevelSolver
from unbend.terms.design import Design, Lookup
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

_MOST_CELLS = 2**21  # Of a design matrix at one time.


@dataclass(frozen=True)
class Response:
    """The model on both sides of a contrast, on one block."""

    sides: list[Side]
    rows: Mask
    terms: list[TouchedValues]
    fitted: list[Floats]
    totals: Floats  # The rows; the sum of their differences; and that of the second side.
    squares: float  # Of the differences.


class Responder:
    """The model on one block, ready to be asked about many contrasts."""

    def __init__(self, model: Model, block: Block) -> None:
        self.model, self.block = model, block
        self.evaluated = model.design.evaluate(block)
        self.fitted = model.fitted(block, self.evaluated)
        self.mean = model.outcome.mean(self.fitted)
        self.unchanged = Side(block, frozenset(), frozenset())

    def to(self, contrast: Contrast, touched: Touched) -> Response:
        model, (sides, rows) = self.model, contrast.sides(self.block)
        own = touched.on(self.unchanged, self.evaluated)
        rest = self.fitted - own.fitted(model.slopes)
        terms = [touched.on(side, self.evaluated) if side.changed else own for side in sides]
        fitted = [self.fitted if t is own else rest + t.fitted(model.slopes) for t in terms]
        first, second = (self.mean if f is self.fitted else model.outcome.mean(f) for f in fitted)
        rows &= np.isfinite(gap := first - second) & np.isfinite(fitted[0] + fitted[1])
        if not rows.all():
            gap, second = gap[rows], second[rows]
        totals = np.array([len(gap), gap.sum(), second.sum()])
        return Response(sides, rows, terms, fitted, totals, float(gap @ gap))


def in_short_blocks(source: Source, width: int) -> Source:
    return source if width < 256 else source.in_blocks_of(max(_MOST_CELLS // width, 256))


def touched_by(design: Design, contrasts: Sequence[Contrast]) -> list[Touched]:
    made = {each: Touched(design, each) for each in {c.columns for c in contrasts}}
    return [made[contrast.columns] for contrast in contrasts]


def written_differences(
    model: Model,
    source: Source,
    contrasts: Sequence[Contrast],
    covariance: Covariance | None,
    level: float,
    weights: Expression | None,
) -> list[Difference]:
    """One pass for them all. With no covariance, as after a penalty, they have no limits."""
    design = model.design
    touched = touched_by(design, contrasts)
    lookups = [v for v in design.used.values() if isinstance(v, Lookup)]
    # Under a straight mean, what the two sides share cancels, the absorbed effects included.
    curved = model.outcome.transformed and covariance is not None
    absorbed = lookups if curved else []
    names = distinct(
        [design.columns, weights.columns if weights else (), *(each.needs for each in contrasts)]
    )
    summarize = partial(_gradients, model, contrasts, touched, curved, absorbed, weights)
    found = in_short_blocks(source, design.width).map_merge(summarize, add_each, names)
    free = design.width - len(lookups)
    levels = LevelSolver(found["levels"].crosstab) if absorbed else None
    differences = []
    for k, terms in enumerate(touched):
        rows, gap, base = found["totals"][k].tolist()
        if not rows or not _estimable(model, found["moves"][k] / rows):
            differences.append(Difference(int(rows)))
            continue
        difference = Difference(int(rows), gap / rows, base / rows)
        if covariance is not None and not any(v in lookups for v in terms.variables.values()):
            # Two combinations of the sides: their difference, and the log of their ratio.
            mix = np.array([[1 / rows, -1 / rows], 1 / np.array([base + gap, -base])])
            gradients, noise = mix @ found["gradients"][k][:, : 1 + free], np.zeros(2)
            if levels is not None:
                # The absorbed effects follow the slopes, and have some noise of their own.
                by_level = found["by_level"][k] @ mix.T
                solved = levels.solve(found["by_level"][k]) @ mix.T  # Mixing first would cancel.
                gradients[:, 0] = 0
                gradients[:, 1:] -= solved.T @ found["levels"].sums[:, :free]
                noise = _dispersion(model) * (solved * by_level).sum(axis=0)
            along = gradients @ covariance.factor[: 1 + free]
            errors = np.sqrt(replace(covariance, factor=along).errors() ** 2 + noise.clip(0))
            reach, log_reach = (covariance.multiple(level) * errors).tolist()
            difference = difference._replace(reach=reach, log_reach=log_reach)
        differences.append(difference)
    return differences


def _gradients(
    model: Model,
    contrasts: Sequence[Contrast],
    touched: Sequence[Touched],
    curved: bool,
    absorbed: Sequence[Lookup],
    weights: Expression | None,
    block: Block,
) -> dict[str, Any]:
    """For each side, the derivatives of its summed mean by the intercept and each slope."""
    if not len(block):
        return {}
    asked, width, count = Responder(model, block), model.design.width, len(contrasts)
    found: dict[str, Any] = {
        "totals": np.zeros((count, 3)),
        "moves": np.zeros((count, 2, width)),
        "gradients": np.zeros((count, 2, 1 + width)),
    }
    if curved:
        matrix = model.design.matrix(block, evaluated=asked.evaluated)
        own_slope = slope_of(model.outcome.mean, asked.fitted)
    if absorbed:
        indicators = LevelIndicators(absorbed, block)
        prior = weights.evaluate(block) if weights else np.ones(len(block))
        found["levels"] = indicators.sums(matrix, _working_weights(model, prior, asked.fitted))
        found["by_level"] = np.zeros((count, indicators.matrix.shape[1], 2))
    unit = float(np.diff(model.outcome.mean(np.array([0.0, 1.0])))[0])
    for k, (contrast, terms) in enumerate(zip(contrasts, touched, strict=True)):
        response = asked.to(contrast, terms)
        found["totals"][k], rows = response.totals, response.rows.astype(np.float64)
        for side, (values, fitted) in enumerate(zip(response.terms, response.fitted, strict=True)):
            gradient = found["gradients"][k, side]
            found["moves"][k, side] = values.sums(rows)
            if not curved:
                gradient[1:] = unit * found["moves"][k, side]
                continue
            slope = own_slope if fitted is asked.fitted else slope_of(model.outcome.mean, fitted)
            slope = np.where(response.rows, slope, 0)
            gradient[0], gradient[1:] = slope.sum(), slope @ matrix
            gradient[1:][terms.places] = values.sums(slope)[terms.places]
            if absorbed:
                found["by_level"][k, :, side] = indicators.matrix.T @ slope
    return found


def _estimable(model: Model, sides: Floats) -> bool:
    """Whether the change keeps each relation that left a column without a coefficient."""
    move = sides[0] - sides[1]
    broken = np.abs(move) > 1e-9 * np.abs(sides).max(axis=0)
    for alias in model.aliases:
        made = move[list(alias.others)] @ np.array(alias.weights)
        broken[alias.column] = abs(move[alias.column] - made) > alias.tolerance
    return not any(broken[j] for j, value in enumerate(model.coefficients) if value is None)


def _working_weights(model: Model, weights: Floats, fitted: Floats) -> Floats:
    if isinstance(model.outcome, Generalized):
        return weights * model.outcome.family.working(model.outcome.mean(fitted), fitted)[1]
    return weights


def _dispersion(model: Model) -> float:
    if isinstance(model.outcome, Generalized):
        return model.outcome.dispersion
    return (getattr(model.outcome, "sigma", None) or 0.0) ** 2
