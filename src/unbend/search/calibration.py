"""From residuals to the mean and the intervals of a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from unbend.model.calibrated import Calibrated, Link, Points
from unbend.passes.blocks import Floats
from unbend.search.targets import Target

_SCORES = np.concatenate([[-6, -4.5], np.linspace(-3.5, 3.5, 29), [4.5, 6]])
# In rows: how firmly the errors' size and the mean's correction are held level between knots.
SPREAD_FIRMNESS = 8.0
BIAS_FIRMNESS = 30.0
PRIOR_ROWS = 40.0  # The weight of Student's t against the residuals' own quantiles.


@dataclass(frozen=True)
class Errors:
    """On the sample, and on the scale of the response."""

    target: Target
    residual: Floats
    held_out: Floats  # NaN on rows that were not tested.
    leverage: Floats
    weights: Floats
    noise: Floats | float = 1.0  # Each row's, beside others with its fitted value.

    @cached_property
    def _fitted(self) -> Floats:
        return self.target.z - self.residual

    @cached_property
    def _standardized(self) -> Floats:
        return self.held_out / np.sqrt(self.noise**2 / self.weights + self.leverage)

    @cached_property
    def spread(self) -> Points:
        tested, unseen = ~np.isnan(self.held_out), self.target.z - self.held_out
        return _spread(_knots(self._fitted), unseen[tested], self._standardized[tested])

    @cached_property
    def scores(self) -> Floats:
        """Held-out errors over their expected size."""
        sizes = self.spread.at(self.target.z - self.held_out)
        return self._standardized / np.maximum(sizes, 1e-300)

    def calibrate(self, unit_weight: float, df: float) -> Calibrated:
        target, spread, lift = self.target, self.spread, None
        if target.link.steps:
            plain = replace(self, noise=1.0).spread if np.ndim(self.noise) else spread
            lift = _lift(target, _knots(self._fitted), plain, self._fitted, self.weights)
        quantiles = _quantiles(self.scores[~np.isnan(self.held_out)], df)
        return Calibrated(target.response, target.link, lift, spread, quantiles, unit_weight, df)


def _knots(fitted: Floats) -> Floats:
    count = min(max(round(len(fitted) ** 0.25), 2), 11)
    places = (np.linspace(0.02, 0.98, count) * len(fitted)).astype(np.int64)
    knots = np.sort(fitted)[places]
    return knots[np.append(True, np.diff(knots) > 1e-9 * np.abs(knots).max())]


def _hats(knots: Floats, fitted: Floats) -> Floats:
    """(knots, rows): each knot's share in the straight line between it and its neighbours."""
    place = np.interp(fitted, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0)


def _smoothness(count: int) -> Floats:
    steps = np.diff(np.eye(count), axis=0)
    return steps.T @ steps


def _spread(knots: Floats, fitted: Floats, errors: Floats) -> Points:
    """A gamma regression of the errors' sizes, held toward a constant; scaled to their sd."""
    sizes, logs = np.abs(errors), np.zeros(len(knots))
    if typical := sizes.mean():
        hats, penalty = _hats(knots, fitted), SPREAD_FIRMNESS * _smoothness(len(knots))
        information = hats @ hats.T + penalty
        for _ in range(6):
            gradient = hats @ (sizes / typical * np.exp(-logs @ hats) - 1) - penalty @ logs
            logs += np.clip(np.linalg.solve(information, gradient), -1, 1)
        # Finer points, so that straight lines between them follow the exponential.
        finer = np.interp(np.arange(3 * len(knots) - 2) / 3, np.arange(len(knots)), knots)
        knots, logs = finer, np.interp(finer, knots, logs)
        typical *= np.sqrt(np.mean((sizes / typical / np.interp(fitted, knots, np.exp(logs))) ** 2))
    return Points(tuple(knots.tolist()), tuple((typical * np.exp(logs)).tolist()))


def _quantiles(scores: Floats, df: float) -> Points:
    """Conformal quantiles, steadied by Student's t where rows are few and continued by it."""
    ordered, count = np.sort(scores), len(scores)
    ranks = np.arange(1, count + 1) / (count + 1)
    wanted = ndtr(_SCORES)
    reached = np.clip(wanted, ranks[0], ranks[-1])
    student = stdtrit(df, wanted)
    found = np.interp(reached, ranks, ordered) + student - stdtrit(df, reached)
    trust = count / (count + PRIOR_ROWS)
    quantiles = trust * found + (1 - trust) * student
    return Points(tuple(_SCORES.tolist()), tuple(quantiles.tolist()))


def _lift(target: Target, knots: Floats, spread: Points, fitted: Floats, weights: Floats) -> Points:
    """Duan's smearing with errors of the local size; then whatever bias is left along the way."""
    link = target.link
    scores = np.sort((target.z - fitted) / np.maximum(spread.at(fitted), 1e-300))
    scores = scores[((np.arange(100) + 0.5) / 100 * len(scores)).astype(np.int64)]
    grid = np.unique(
        [*spread.x, *np.clip([fitted.min(), fitted.max()], *link.trusted), *link.trusted]
    )
    grid, medians = _rising(link, grid)
    smeared = link.invert(grid[:, None] + spread.at(grid)[:, None] * scores)
    lifts, sizes = smeared.mean(axis=1) - medians, smeared.std(axis=1)
    median = link.invert(fitted)
    size = np.interp(median, medians, sizes)
    size = np.maximum(size, 1e-3 * size.max() + 1e-300)
    left = (target.y - median - np.interp(median, medians, lifts)) / size
    hats = _hats(knots, fitted)
    # Weighing by size makes the errors add up to 0 in the target's own units.
    weighed = hats * (weights * size / size.mean())
    penalty = BIAS_FIRMNESS * _smoothness(len(knots)) + 1e-6 * np.eye(len(knots))
    bias = np.linalg.solve(weighed @ hats.T + penalty, weighed @ left)
    lifts += sizes * np.interp(grid, knots, bias)
    # At the cap itself the mean is the median, so that it stays inside its interval.
    below = medians < link.limits[1]
    return Points((*medians[below].tolist(), link.limits[1]), (*lifts[below].tolist(), 0.0))


def _rising(link: Link, grid: Floats) -> tuple[Floats, Floats]:
    medians, first = np.unique(link.invert(grid), return_index=True)
    return grid[first], medians
