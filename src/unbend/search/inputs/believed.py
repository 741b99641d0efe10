"""Targets that no form of the model can believe: mistyped values, and codes such as -999.

With Cauchy weights, the target is fitted to the columns, and its asinh to them evened. A row is set
aside only if it is far from both fits, and far from the other targets too. A real long tail is
near the second fit, or runs on with no gap, and stays: nothing is set aside unless some doubted row
lies well beyond all that are believed, and beyond what the tail of the residuals foretells.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import pdtrc

from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.moments import Moments
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.parts import Part, assemble
from unbend.solvers.evidence import ridge
from unbend.solvers.least_squares import Solution
from unbend.terms.design import Design, Factor, Lookup

_LEAST_ROWS = 20
_FITTED_ROWS, _MOST_COLUMNS = 2000, 100
_CODE = re.compile(r"-9+(\.9+)?|9{3,}(\.9+)?|-?9{2,}[87]")
_ABSURD = 15  # Times the second largest target.
_HABIT = 3  # Rows.
_SETTLED = 0.02
_MOST_STEPS = 500


@dataclass(frozen=True)
class _ResistantFit:
    design: Design
    fit: Solution
    reach: float  # The farthest residual that is believed.

    def surprise(self, block: Block, z: Floats) -> Floats:
        """A row far from the others is predicted less surely."""
        x, fit = self.design.matrix(block), self.fit
        leverage = (((x - fit.centre) @ fit.root) ** 2).sum(axis=1)
        return np.abs(z - fit.intercept - x @ fit.slopes) / (self.reach * np.sqrt(1 + leverage))


@dataclass(frozen=True)
class Doubts:
    """Holds no rows, so it can judge a block on any machine."""

    column: str
    codes: tuple[float, ...]
    usual: tuple[float, float] = (-np.inf, np.inf)  # A target between these is always believed.
    unit: float = 1.0  # Of the asinh.
    fits: tuple[_ResistantFit, ...] = ()
    absurd: float = np.inf  # No tail is as long as this.

    def believed(self, block: Block) -> Mask:
        return (self.surprise(block) <= 1) & ~np.isin(block.numbers(self.column), self.codes)

    def unsurprising(self, block: Block) -> Mask:
        """A code is no surprise, and may well come in runs."""
        return (self.surprise(block) <= 1) | np.isin(block.numbers(self.column), self.codes)

    def surprise(self, block: Block) -> Floats:
        """How many times too far each target lies from the nearer fit; 0 for a usual one."""
        y, surprise = block.numbers(self.column), np.zeros(len(block))
        far = (y < self.usual[0]) | (y > self.usual[1])
        if self.fits and far.any():
            block, y = block.where(far), y[far]
            plain = self.fits[0].surprise(block, y)
            bent = self.fits[1].surprise(block, np.arcsinh(y / self.unit))
            surprise[far] = np.minimum(plain, np.maximum(bent, np.abs(y) / self.absurd))
        return surprise


def learn_doubts(problem: Problem, training: Training, predictors: Predictors) -> Doubts | None:
    """None if every target is beyond doubt."""
    column, sample = problem.formula.response.bare, training.sample
    if column is None or problem.yes_no or problem.options.keep_rows or len(sample) < _LEAST_ROWS:
        return None
    ends = training.survey.ranges[column]
    codes = _codes(sample.numbers(column), ends)
    sample = sample.where(~np.isin(sample.numbers(column), codes))
    y, (plain, bent, away, gate, habit) = sample.numbers(column), problem.settings.unbelievable
    # Where most targets are alike, as zeros can be, the others say what is usual.
    middle = float(np.median(y))
    distances = np.abs(y - middle)
    reach = away * _bulk(distances[distances > 0]) if distances.any() else np.inf
    usual = middle - reach, middle + reach
    if usual[0] <= ends[0] and ends[1] <= usual[1]:
        return Doubts(column, codes) if codes else None
    unit = float(np.median(np.abs(y[y != 0])))
    absurd = _ABSURD * float(np.partition(np.abs(y), -2)[-2]) + abs(reach) + abs(middle)
    some = sample.take(slice(None, None, -(-len(y) // _FITTED_ROWS)))
    y = some.numbers(column)
    fits = tuple(
        _resistant(
            _design(predictors, some, z, np.clip(y, *usual), even), some, z, far, y != middle
        )
        for z, far, even in ((y, plain, False), (np.arcsinh(y / unit), bent, True))
    )
    doubts = Doubts(column, codes, usual, unit, fits, absurd)
    surprise = doubts.surprise(sample)
    farthest = distances[surprise <= 1].max(initial=reach / away)
    apart = (np.minimum(surprise, 2) ** 2 * distances)[surprise > 1].max(
        initial=0
    ) > gate * farthest
    y = sample.numbers(column)
    misses = fits[1].surprise(sample, np.arcsinh(y / unit))
    beyond = _chance(misses[y != middle], misses[surprise > 1]) < problem.settings.tail_chance
    # The farthest row may not be in the sample, and then only its size is known.
    extreme = max(middle - ends[0], ends[1] - middle) > _ABSURD * farthest and not codes
    if not (apart and beyond) and not extreme:
        return Doubts(column, codes) if codes else None
    if np.count_nonzero(surprise > 1) < max(_HABIT, len(surprise) / 100):
        return doubts
    # Where slips are a habit, milder ones are likely too.
    milder = tuple(replace(fit, reach=fit.reach * habit) for fit in fits)
    return replace(
        doubts, usual=(middle - reach / away * habit, middle + reach / away * habit), fits=milder
    )


def _chance(misses: Floats, doubted: Floats) -> float:
    """That as many rows would lie as far out, if the tail ran on as a power law."""
    if not len(doubted):
        return 1.0
    start, end = np.quantile(misses, [0.7, 0.93])
    rate = np.log(0.3 / 0.07) / max(end - start, 1e-9)
    expected = 0.07 * len(misses) * np.exp(np.minimum(rate * (end - np.sort(doubted)[::-1]), 3))
    return float(pdtrc(np.arange(len(doubted)), expected).min())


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


def _design(predictors: Predictors, sample: Block, z: Floats, usual: Floats, even: bool) -> Design:
    """The strongest columns, with each category as what is typical of its levels."""
    parts = [n.line(n.evened if even else None) for n in predictors.numbers] + predictors.written
    categories = *(part.variables[0] for part in predictors.factors), *predictors.absorbed
    for variable in (each for each in categories if isinstance(each, Factor | Lookup)):
        labels, away = variable.labels(sample), z - np.median(z)
        order = np.lexsort((np.abs(away), labels.codes))
        codes, first, rows = np.unique(labels.codes[order], return_index=True, return_counts=True)
        shared = (codes >= 0) & (rows > 1)  # Of two rows, the more ordinary one speaks.
        typical = away[order[first + (rows - 1) // 2]][shared]
        levels = tuple(labels.levels[code] for code in codes[shared])
        lookup = Lookup("", variable.source, levels, tuple(typical.tolist()), 0.0)
        parts.append(Part("line", (lookup,)))
    design = assemble(parts)
    x = design.matrix(sample)
    links = np.nan_to_num(np.abs((usual - usual.mean()) @ x) / x.std(axis=0), posinf=0)
    strength = [-links[span.start : span.stop].max() for span in design.spans]
    return assemble([parts[k] for k in np.argsort(strength)[: min(_MOST_COLUMNS, len(z) // 4)]])


def _resistant(
    design: Design, rows: Block, z: Floats, reach: float, telling: Mask
) -> _ResistantFit:
    """Reweighted ridge regression, from the median, with Cauchy weights."""
    x = design.matrix(rows)
    variances = 100 / np.maximum(x.var(axis=0), 1e-300)
    residual, telling = z - np.median(z), telling if telling.any() else ~telling
    for span, term in zip(design.spans, design.terms, strict=True):
        if isinstance(
            design.variables[term.variables[0]], Lookup
        ):  # A row like its level's starts in.
            other = z - np.median(z) - x[:, span.start]
            residual = np.where(np.abs(other) < np.abs(residual) / 4, other, residual)
    for _ in range(_MOST_STEPS):
        size = _bulk(np.abs(residual[telling])) + 1e-9 * np.abs(z[telling]).min() + 1e-300
        fit = ridge(
            Moments.of(np.column_stack([x, z]), 1 / (1 + (residual / size) ** 2)), variances
        )
        step = (z - fit.intercept - x @ fit.slopes - residual) / 2  # Halved, so it cannot cycle.
        residual = residual + step
        if np.abs(step).mean() <= _SETTLED * size:
            return _ResistantFit(design, fit, reach * _bulk(np.abs(residual[telling])))
    raise ArithmeticError("the resistant fit did not converge")
