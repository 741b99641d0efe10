"""Exact quantile regression in a few passes, with the standard errors of R's `rq`.

Only rows near the fit can change sides. So a rough fit is found first, the rows in a band around it
are gathered, and those above and below are each added up into one row (Portnoy and Koenker, 1997).
All is worked in the coordinates of least squares, in which the columns are orthonormal.
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.families import Quantile
from unbend.model.families.quantile import pinball
from unbend.passes.blocks import Block, Floats
from unbend.passes.quantiles import quantiles
from unbend.passes.sample import draw_sample, in_sample
from unbend.passes.source import Source
from unbend.passes.threads import ordered_map
from unbend.solvers.least_squares import Solution
from unbend.solvers.pinball import least_pinball

# Of a band. Beyond this, as where millions of rows tie, a sample stands for it.
_MOST_CELLS = 2**24
_ROUGH_ROWS = 200  # For each coefficient, in the first fit.
_NEWTON_STEPS = 2
_RADIUS = 2.5  # Of a first band, in standard errors.
_TIED = 1e-8  # Of the typical residual: two fits that are nearer than this are one.
_WEIGHED_ROWS = 200_000


class Sandwich(NamedTuple):
    """In orthonormal coordinates."""

    bread: Floats  # For the scores of a robust covariance.
    covariance: Floats  # Hendricks and Koenker's (1992), which `rq` calls "nid".
    blind: Floats  # Projects onto directions in which the rows show no density.


class ExactQuantile(NamedTuple):
    likelihood: Quantile
    solution: Solution
    deviance: float  # Twice the pinball loss.
    sandwich: Sandwich


@dataclass(frozen=True)
class _Rows:
    """A fit is a vector of coordinates, which is added to least squares'."""

    spec: Spec
    plain: Solution

    def of(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """The (rank, rows) coordinates, the residuals of least squares, and the weights."""
        plain = self.plain
        matrix = self.spec.matrix(block).T
        matrix[:-1] -= plain.centre[:, None]
        mix = np.zeros((len(plain.kept) + 1, len(matrix)))
        mix[1:, plain.kept] = plain.root.T
        mix[0] = np.append(-plain.slopes, 1)
        x = np.dot(mix, matrix)
        residual = x[0] - (plain.intercept + plain.centre @ plain.slopes)
        x[0] = plain.base**0.5
        return x[not plain.base :], residual, self.spec.weights_or_ones(block)

    def solution(self, fit: Floats) -> Solution:
        plain = self.plain
        moves = np.zeros(len(plain.slopes))
        moves[plain.kept] = plain.root @ fit[bool(plain.base) :]
        rise = plain.base**0.5 * fit[:1].sum() - plain.centre @ moves
        return replace(plain, intercept=float(plain.intercept + rise), slopes=plain.slopes + moves)


def exact_quantile(
    spec: Spec, plain: Solution, source: Source, sample: Block, with_errors: bool
) -> ExactQuantile:
    """`plain` is the least-squares fit of the same rows, and `sample` has some or all of them.

    Errors take two more fits, a little below the quantile and a little above it.
    """
    likelihood = spec.likelihood
    assert isinstance(likelihood, Quantile)
    share = likelihood.share
    rows = _Rows(spec, plain)
    count = source.map_merge(len, add, ())
    reach = hall_sheather(share, count)
    shares = share + reach * np.array([0, -1, 1] if with_errors else [0])
    x, y, weights = rows.of(sample)
    typical = float(np.abs(y).mean()) or 1.0
    if len(sample) >= count:
        fits = np.array([least_pinball(x * weights, y * weights, each) for each in shares])
    else:
        fits = _by_bands(rows, source, shares, count, x, y, weights)

    usual = float(np.mean((fits[-1] - fits[len(fits) // 2]) @ x))
    summarize = partial(_about_fits, rows, fits, share, 2 * reach, _TIED * typical, usual)
    (curvature, squares), (loss, weight, spread) = source.map_merge(summarize, _add, spec.columns)
    sparsity = spread / weight / (2 * reach) if spread > _TIED * typical * weight else typical
    values, vectors = np.linalg.eigh(curvature * sparsity)
    seen = values > 1e-9
    bread = vectors[:, seen] / values[seen] @ vectors[:, seen].T
    measured = likelihood.replace(scale=_TIED * typical, sparsity=float(sparsity))
    blind = vectors[:, ~seen] @ vectors[:, ~seen].T
    return ExactQuantile(
        measured,
        rows.solution(fits[0]),
        float(2 * loss),
        Sandwich(bread, measured.dispersion * bread @ squares @ bread, blind),
    )


def hall_sheather(share: float, rows: int) -> float:
    """How far to each side of a quantile to look, in shares of the rows, to measure its density."""
    z = ndtri(share)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    reach = (ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / rows) ** (1 / 3)
    while reach >= min(share, 1 - share):
        reach /= 2
    return float(reach)


def _add(first: tuple[Floats, ...], second: tuple[Floats, ...]) -> tuple[Floats, ...]:
    return tuple(map(np.add, first, second))


def _about_fits(
    rows: _Rows, fits: Floats, share: float, between: float, tied: float, usual: float, block: Block
) -> tuple[Floats, ...]:
    """A row's density is the share of rows between the outer two fits, over their distance."""
    x, y, weights = rows.of(block)
    fitted = np.dot(fits[0], x)
    distance = np.dot(fits[-1] - fits[len(fits) // 2], x)
    # In a rare level no row may lie between them. Both then pass through one row, and R's errors
    # are far too small.
    rare = weights * np.einsum("ij,ij->j", x, x) > between
    apart = np.maximum(distance, rare * usual)
    weighted = x * np.sqrt(weights * np.where(apart > tied, between / apart, 0))
    curvature = np.dot(weighted, weighted.T)
    x *= weights
    squares = np.dot(x, x.T)
    sums = weights @ pinball(share, y, fitted), weights.sum(), weights @ distance
    return np.array([curvature, squares]), np.array(sums)


def _by_bands(
    rows: _Rows, source: Source, shares: Floats, count: int, x: Floats, y: Floats, weights: Floats
) -> Floats:
    """The exact fit at each of some close shares, from a sample `x`, `y` and `weights`."""
    share = float(shares[0])
    few = slice(None, None, max(len(y) // (_ROUGH_ROWS * len(x) + 1), 1))
    fit = least_pinball((x * weights)[:, few], (y * weights)[few], share)
    total = count * weights.mean()

    # Newton's steps on a rounded loss. They need not converge, since the bands see to that.
    known = len(y[few])
    for _ in range(_NEWTON_STEPS):
        near = min(3 * (len(x) / known) ** 0.5, 1) * min(share, 1 - share) ** 0.5
        width = float(np.quantile(np.abs(y - fit @ x), near / 2)) or 1e-150
        summarize = partial(_rounded, rows, fit, share, width)
        gradient, sums, curvature = source.map_merge(summarize, _add, rows.spec.columns)
        density = float(np.trace(curvature)) / len(x) or 1.0
        curvature += np.eye(len(x)) * density / 100  # A rare level may have no row near the fit.
        fit = fit + np.linalg.solve(curvature, gradient)
        known = min(30 * known, count)
    fits = fit + np.outer(shares - share, np.linalg.solve(curvature, sums))

    # A fit that moves by less than the radius leaves every row outside the band on its side.
    error = (share * (1 - share) * weights.mean()) ** 0.5 / density
    radii = np.full(len(shares), max(_RADIUS * error, 1e-9 * np.abs(y).mean() * total**0.5))
    waiting = np.arange(len(shares))
    while len(waiting):
        lengths = np.linalg.norm(x, axis=0)
        inside = np.abs(y - fits[waiting] @ x) <= radii[waiting, None] * lengths
        kept = min(_MOST_CELLS / (inside.mean(axis=1).sum() * count * len(x) + 1), 1)
        summarize_bands = partial(_bands, rows, fits[waiting], radii[waiting], kept)
        bands = source.map_merge(summarize_bands, _join, rows.spec.columns)
        moves = np.array(list(ordered_map(_solved, zip(bands, shares[waiting], strict=True))))
        lengths = np.linalg.norm(moves, axis=1)
        fits[waiting] += moves * np.minimum(radii[waiting] / lengths, 1)[:, None]
        waiting = waiting[lengths > radii[waiting]]
        radii *= 3
    return fits


def _rounded(
    rows: _Rows, fit: Floats, share: float, width: float, block: Block
) -> tuple[Floats, ...]:
    """With the corner rounded over ± `width`: the gradient, its rise by share, the curvature."""
    x, y, weights = rows.of(block)
    miss = (y - np.dot(fit, x)) / width
    below = np.clip(0.5 - miss / 2, 0, 1)
    near = np.flatnonzero(np.abs(miss) < 1)
    weighted = x[:, near] * np.sqrt(weights[near] / (2 * width))
    return np.dot(x, weights * (share - below)), np.dot(x, weights), np.dot(weighted, weighted.T)


class _Band(NamedTuple):
    """Weighted rows, as their coordinates and then their residual."""

    inside: list[Floats]
    outside: Floats  # (rank + 1, 2): the sums of those below, and of those above.


def _bands(rows: _Rows, fits: Floats, radii: Floats, kept: float, block: Block) -> list[_Band]:
    x, y, weights = rows.of(block)
    lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
    drawn = in_sample(block.positions, kept)
    bands = []
    for miss, radius in zip(y - np.dot(fits, x), radii, strict=True):
        reach = radius * lengths
        near = np.flatnonzero((np.abs(miss) <= reach) & drawn)
        sides = np.array([miss < -reach, miss > reach]) * weights
        inside = np.vstack([x[:, near], miss[near]]) * (weights[near] / kept)
        bands.append(_Band([inside], np.vstack([np.dot(x, sides.T), np.dot(sides, miss)])))
    return bands


def _join(first: list[_Band], second: list[_Band]) -> list[_Band]:
    pairs = zip(first, second, strict=True)
    return [_Band(a.inside + b.inside, a.outside + b.outside) for a, b in pairs]


def _solved(asked: tuple[_Band, float]) -> Floats:
    band, share = asked
    rows = np.hstack([*band.inside, band.outside])
    return least_pinball(rows[:-1], rows[-1], share)


def at_quantile(spec: Spec, point: LinearPredictor, source: Source) -> float:
    """How far to move the intercept, so that the right share of the rows lie below."""
    assert isinstance(spec.likelihood, Quantile)
    share = spec.likelihood.share

    def residuals(block: Block) -> Floats:
        return (spec.response.evaluate(block) - point.of(spec, block))[:, None]

    if spec.weights is None:
        return float(quantiles(source, residuals, [share], spec.columns)[0, 0])
    sample = draw_sample(source, _WEIGHED_ROWS, spec.columns)
    return weighted_quantile(residuals(sample)[:, 0], spec.weights_or_ones(sample), share)


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
