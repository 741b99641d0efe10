"""Targets that no form of the model can explain: mistyped values, and codes such as -999.

A slipped decimal point leaves a target beyond a gap from all the others, and many times off. It
strikes rows at random, so their other columns do not explain it. With Cauchy errors, the target is
fitted to the columns, and its asinh to them deskewed. A row is set aside only if it is beyond such
a gap, far from both fits, and beyond what the tail of the residuals foretells.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import pdtrc

from unbend.engine.cache import Cached
from unbend.engine.estimate import estimate
from unbend.engine.parts import Part, assemble
from unbend.engine.spec import Spec
from unbend.model.families import Ordinal
from unbend.model.likelihood import Cauchy
from unbend.passes.blocks import Block, Floats, Mask
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.settings import TypoSettings
from unbend.solvers.evidence import ridge
from unbend.solvers.least_squares import Solution
from unbend.tables.suspects import _CODE
from unbend.terms.design import Factor, Lookup
from unbend.terms.expressions import Apply, Column, Expression
from unbend.terms.transforms import Asinh

_TOLERANCE = 0.01


@dataclass(frozen=True)
class _ResistantFit:
    spec: Spec
    solution: Solution
    reach: float  # The farthest residual that is kept.

    def surprise(self, block: Block) -> Floats:
        """A row far from the others is predicted less surely."""
        fit = self.solution
        x = self.spec.design.matrix(block)
        leverage = (((x - fit.centre) @ fit.root) ** 2).sum(axis=1)
        residual = self.spec.response.evaluate(block) - fit.intercept - x @ fit.slopes
        return np.abs(residual) / (self.reach * np.sqrt(1 + leverage))


@dataclass(frozen=True)
class OutlierRule:
    """Holds no rows, so it can judge a block on any machine."""

    column: str
    codes: tuple[float, ...]
    usual: tuple[float, float] = (-np.inf, np.inf)  # A target between these is always kept.
    fits: tuple[_ResistantFit, ...] = ()  # Of the asinh, and then of the target as it is.
    absurd: float = np.inf  # No tail is as long as this.

    def inliers(self, block: Block) -> Mask:
        return (self.surprise(block) <= 1) & ~np.isin(block.numbers(self.column), self.codes)

    def unsurprising(self, block: Block) -> Mask:
        """A code is no surprise, and may well come in runs."""
        return (self.surprise(block) <= 1) | np.isin(block.numbers(self.column), self.codes)

    def surprise(self, block: Block) -> Floats:
        """How many times too far each target lies from the nearer fit; 0 for a usual one."""
        y = block.numbers(self.column)
        surprise = np.zeros(len(block))
        far = (y < self.usual[0]) | (y > self.usual[1])
        if self.fits and far.any():
            first, *others = (fit.surprise(block.where(far)) for fit in self.fits)
            surprise[far] = np.min(
                [np.maximum(first, np.abs(y[far]) / self.absurd), *others], axis=0
            )
        return surprise


def learn_outliers(
    problem: Problem, training: Training, predictors: Predictors
) -> OutlierRule | None:
    """None if no target is suspect."""
    column = problem.formula.response.bare
    rules = problem.settings.typos
    sample = training.sample
    if (
        column is None
        or problem.event
        or isinstance(problem.likelihood, Ordinal)
        or problem.options.keep_rows
        or len(sample) < rules.least_rows
    ):
        return None
    ends = training.survey.ranges[column]
    codes = codes_in(sample.numbers(column), ends)
    only_codes = OutlierRule(column, codes) if codes else None
    sample = sample.where(~np.isin(sample.numbers(column), codes))
    y = sample.numbers(column)

    # Where most targets are alike, as zeros can be, the others say what is usual.
    middle = float(np.median(y))
    distances = np.abs(y - middle)
    bulk = _quantile(distances[distances > 0], rules.bulk) if distances.any() else np.inf
    reach = max(middle - ends[0], ends[1] - middle)
    edges = _edges(distances[distances >= bulk], rules.gap)
    # The farthest row may not be in the sample, and then only its size is known.
    beyond_sample = reach > rules.absurd * distances.max() and not codes
    if not (edges or beyond_sample):
        return only_codes

    some = sample.take(slice(None, None, -(-len(y) // rules.fitted_size[0])))
    fit = partial(_resistant, predictors, some, _around(middle, 2 * bulk), rules)
    asinh = fit(Apply(Column(column), Asinh(float(np.median(np.abs(y[y != 0]))))), True)
    fits = asinh, fit(Column(column), False)
    absurd = rules.absurd * float(np.partition(np.abs(y), -2)[-2]) + 2 * bulk + abs(middle)
    misses = asinh.surprise(sample)
    found = only_codes
    if beyond_sample:
        found = OutlierRule(
            column, codes, _around(middle, rules.gap * distances.max()), fits, absurd
        )
    judged = np.zeros(len(y), dtype=bool)
    for edge in edges:
        rule = OutlierRule(column, codes, _around(middle, rules.gap * edge), fits, absurd)
        suspect = rule.surprise(sample) > 1
        added = suspect & ~judged
        if not added.any():
            continue
        if _alike(predictors, sample, added) < rules.tail_chance:
            break
        judged = suspect
        factors = y[suspect] / middle if middle else np.zeros(1)
        slipped = factors.max() > rules.least_factor or factors.min() < 1 / rules.least_factor
        unforeseen = _chance(misses[y != middle], misses[suspect], rules) < rules.tail_chance
        if (slipped and unforeseen) or distances[added].max() > rules.absurd * edge:
            found = rule
    return found


def _edges(distances: Floats, gap: float) -> list[float]:
    """Each distance that is followed by a gap, the farthest first."""
    ordered = np.sort(distances)[::-1]
    return ordered[1:][ordered[:-1] >= gap * ordered[1:]].tolist()


def _around(middle: float, reach: float) -> tuple[float, float]:
    return middle - reach, middle + reach


def _alike(predictors: Predictors, sample: Block, suspect: Mask) -> float:
    """The chance that as many rows, taken at random, would be as alike in some column."""
    count = int(suspect.sum())
    shares = [1.0]
    for number in predictors.numbers:
        x = number.filled.evaluate(sample)
        shares.append(float(np.mean((x >= x[suspect].min()) & (x <= x[suspect].max()))))
    for category in predictors.categories:
        codes = category.labels(sample).codes
        levels = np.unique(codes[suspect])
        # The first row of each level could have fallen anywhere.
        shares.append(np.isin(codes, levels).mean() ** ((count - len(levels)) / max(count - 1, 1)))
    return len(shares) * count * min(shares) ** (count - 1)


def _chance(misses: Floats, suspects: Floats, rules: TypoSettings) -> float:
    """That as many rows would lie as far out, if the tail ran on as a power law."""
    inner, outer = rules.tail_shares
    start, end = np.quantile(misses, [1 - inner, 1 - outer])
    rate = np.log(inner / outer) / max(end - start, 1e-9)
    expected = outer * len(misses) * np.exp(np.minimum(rate * (end - np.sort(suspects)[::-1]), 3))
    return float(pdtrc(np.arange(len(suspects)), expected).min())


def codes_in(y: Floats, ends: tuple[float, float]) -> tuple[float, ...]:
    """Nines, or a round negative number, that stand apart from all the other values."""
    found = []
    for value in (end for end in ends if _CODE.fullmatch(f"{end:.15g}")):
        rest = y[y != value]
        if len(rest) <= len(y) / 4 or not (span := np.ptp(rest)):
            continue
        apart = max(rest.min() - value, value - rest.max()) > 2 * span
        only_negative = value < -1 and rest.min() >= 0
        repeated = len(y) - len(rest) >= 3
        if (apart or only_negative) and (repeated or (apart and abs(value) >= 100)):
            found.append(value)
    return tuple(found)


def _quantile(sizes: Floats, share: float) -> float:
    return float(np.quantile(sizes, share, method="lower"))


def _resistant(
    predictors: Predictors,
    rows: Block,
    usual: tuple[float, float],
    rules: TypoSettings,
    response: Expression,
    deskewed: bool,
) -> _ResistantFit:
    """A ridge regression on the strongest columns, which starts from the median."""
    z = response.evaluate(rows)
    residual = z - np.median(z)
    telling = residual != 0 if residual.any() else residual == 0
    most = min(rules.fitted_size[1], len(z) // 4)
    clipped = np.clip(rows.numbers(response.columns[0]), *usual)
    clipped -= clipped.mean()
    numbers = predictors.numbers
    if len(numbers) > most:  # Deskewing them all would be slow.
        numbers = sorted(numbers, key=lambda n: -_link(n.filled.evaluate(rows), clipped))[:most]
    parts = [number.line(number.deskewing if deskewed else None) for number in numbers]
    typical = [_typical_by_level(each, rows, residual) for each in predictors.categories]
    parts += [*predictors.written, *(Part("line", (each,)) for each in typical)]
    if len(parts) > most:
        parts.sort(
            key=lambda part: -max(_link(x, clipped) for x in assemble([part]).matrix(rows).T)
        )
        parts = parts[:most]
    for lookup in typical:  # A row like the rest of its level starts near the fit.
        other = z - np.median(z) - lookup.evaluate(rows)[0]
        residual = np.where(np.abs(other) < np.abs(residual) / 4, other, residual)

    least = 1e-9 * np.abs(z[telling]).min() + 1e-300
    scale = _quantile(np.abs(residual[telling]), rules.bulk) + least
    share = 1 - (1 - rules.bulk) * telling.mean()
    spec = Spec(assemble(parts), response, likelihood=Cauchy.of(scale, float(share), least))
    gram = Cached.of(spec, parts, rows)
    variances = 100 / np.maximum(gram.products.sd(gram.matrix) ** 2, 1e-300)
    found = estimate(
        spec, gram, lambda moments: ridge(moments, variances), lambda _: z - residual, _TOLERANCE
    )
    sizes = np.abs(z - gram.eta(found.predictor))[telling]
    return _ResistantFit(
        spec, found.solution, rules.reaches[deskewed] * _quantile(sizes, rules.bulk)
    )


def _link(x: Floats, centred: Floats) -> float:
    return float(abs(centred @ x) / (x.std() or np.inf))


def _typical_by_level(variable: Factor | Lookup, rows: Block, residual: Floats) -> Lookup:
    labels = variable.labels(rows)
    order = np.lexsort((np.abs(residual), labels.codes))
    codes, first, counts = np.unique(labels.codes[order], return_index=True, return_counts=True)
    shared = (codes >= 0) & (counts > 1)  # Of two rows, the more ordinary one speaks.
    typical = residual[order[first + (counts - 1) // 2]][shared]
    levels = tuple(labels.levels[code] for code in codes[shared])
    return Lookup("", variable.source, levels, tuple(typical.tolist()), 0.0)
