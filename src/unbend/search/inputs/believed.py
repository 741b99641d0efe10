"""Targets that no form of the model can believe: mistyped values, and codes such as -999.

The evened columns are fitted with Cauchy weights, to the target and to its asinh. A row is set
aside only if it is far from both fits, and far from the other targets too. A real long tail is
near the second fit, and stays.
"""

import re
from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.moments import Moments
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.parts import Part, assemble
from unbend.solvers.evidence import ridge
from unbend.terms.design import Design, Factor, Lookup

_LEAST_ROWS = 20
_FITTED_ROWS, _MOST_COLUMNS = 3000, 40
_CODE = re.compile(r"-9+(\.9+)?|9{3,}(\.9+)?|-?9{2,}[87]")
_SETTLED = 0.02
_MOST_STEPS = 500


@dataclass(frozen=True)
class _ResistantFit:
    intercept: float
    slopes: Floats
    reach: float  # The farthest residual that is believed.


@dataclass(frozen=True)
class Doubts:
    """Holds no rows, so it can judge a block on any machine."""

    column: str
    codes: tuple[float, ...]
    usual: tuple[float, float] = (-np.inf, np.inf)  # A target between these is always believed.
    design: Design | None = None
    unit: float = 1.0  # Of the asinh.
    fits: tuple[_ResistantFit, ...] = ()

    def believed(self, block: Block) -> Mask:
        y = block.numbers(self.column)
        wild = (y < self.usual[0]) | (y > self.usual[1])
        if self.design is not None and wild.any():
            x, far = self.design.matrix(block.where(wild)), y[wild]
            misses = (
                np.abs(z - fit.intercept - x @ fit.slopes) > fit.reach
                for z, fit in zip((far, np.arcsinh(far / self.unit)), self.fits, strict=True)
            )
            wild[wild] = np.logical_and(*misses)
        return ~wild & ~np.isin(y, self.codes)


def learn_doubts(problem: Problem, training: Training, predictors: Predictors) -> Doubts | None:
    """None if every target is beyond doubt."""
    column, sample = problem.formula.response.bare, training.sample
    if column is None or problem.yes_no or problem.options.keep_rows or len(sample) < _LEAST_ROWS:
        return None
    ends = training.survey.ranges[column]
    codes = _codes(sample.numbers(column), ends)
    sample = sample.where(~np.isin(sample.numbers(column), codes))
    y, (plain, bent, away) = sample.numbers(column), problem.settings.unbelievable
    # Where most targets are alike, as zeros can be, the others say what is usual.
    middle = float(np.median(y))
    distances = np.abs(y - middle)
    reach = away * _bulk(distances[distances > 0]) if distances.any() else np.inf
    usual = middle - reach, middle + reach
    if usual[0] <= ends[0] and ends[1] <= usual[1]:
        return Doubts(column, codes) if codes else None
    unit = float(np.median(np.abs(y[y != 0])))
    sample = sample.take(slice(None, None, -(-len(y) // _FITTED_ROWS)))
    y = sample.numbers(column)
    design = _resistant_design(predictors, sample, np.clip(y, *usual))
    x = design.matrix(sample)
    fits = (
        _resistant(x, y, plain, y != middle),
        _resistant(x, np.arcsinh(y / unit), bent, y != middle),
    )
    return Doubts(column, codes, usual, design, unit, fits)


def _codes(y: Floats, ends: tuple[float, float]) -> tuple[float, ...]:
    """Rows of nines that stand apart from all the other values."""
    found: list[float] = []
    for value in ends:
        rest = y[y != value]
        if _CODE.fullmatch(f"{value:.15g}") and len(rest) > len(y) / 4 and (span := np.ptp(rest)):
            gap = max(rest.min() - value, value - rest.max())
            repeated = len(y) - len(rest) >= 3
            found += [value] * bool(repeated and (gap > 2 * span or value < 0 <= rest.min()))
    return tuple(found)


def _bulk(sizes: Floats) -> float:
    return float(np.quantile(sizes, 0.9, method="lower"))


def _resistant_design(predictors: Predictors, sample: Block, y: Floats) -> Design:
    """The strongest columns: numbers evened out, and each category as its levels' mean target."""
    parts = [number.line(number.evened) for number in predictors.numbers] + predictors.written
    for variable in (*(part.variables[0] for part in predictors.factors), *predictors.absorbed):
        assert isinstance(variable, Factor | Lookup)
        size, codes = len(variable.levels), variable.codes(sample)
        rows, sums = (np.bincount(codes, w, size + 2)[:size] for w in (None, y - y.mean()))
        means = tuple((sums / (rows + 2)).tolist())
        parts.append(Part("line", (Lookup("", variable.source, variable.levels, means, 0.0),)))
    design = assemble(parts)
    x = design.matrix(sample)
    links = np.nan_to_num(np.abs((y - y.mean()) @ x) / x.std(axis=0), posinf=0)
    strength = [-links[span.start : span.stop].max() for span in design.spans]
    return assemble([parts[k] for k in np.argsort(strength)[: min(_MOST_COLUMNS, len(y) // 6)]])


def _resistant(x: Floats, z: Floats, reach: float, telling: Mask) -> _ResistantFit:
    """Reweighted ridge regression, from the median, with Cauchy weights."""
    variances = 1 / np.maximum(x.var(axis=0), 1e-300)
    residual, telling = z - np.median(z), telling if telling.any() else ~telling
    for _ in range(_MOST_STEPS):
        size = _bulk(np.abs(residual[telling])) + 1e-9 * np.abs(z[telling]).min() + 1e-300
        fit = ridge(
            Moments.of(np.column_stack([x, z]), 1 / (1 + (residual / size) ** 2)), variances
        )
        step = (z - fit.intercept - x @ fit.slopes - residual) / 2  # Halved, so it cannot cycle.
        residual = residual + step
        if np.abs(step).mean() <= _SETTLED * size:
            return _ResistantFit(
                fit.intercept, fit.slopes, reach * _bulk(np.abs(residual[telling]))
            )
    raise ArithmeticError("the resistant fit did not converge")
