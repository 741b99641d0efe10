"""Conditional logit: the likelihood of the rows' successes, given the total in each level.

The chance of a total is a coefficient of the polynomial Π (1 - p + p z)^n, which a discrete Fourier
transform picks out. That chance does not depend on the level's own effect, so the effect is set to
make the total the expected one, and then the transform loses no digits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import independent_columns

_TOLERANCE = 1e-18  # Of a step's squared length, in standard errors.
_MOST_STEPS = 100
_HALVINGS = 20  # Of the range in which a level's effect lies; it need only be near.


class Conditional(NamedTuple):
    slopes: Floats
    covariance: Floats
    chances: Floats  # Of each row's trials, given its level's total.


def conditional_logit(
    x: Floats, offset: Floats, hits: Floats, trials: Floats, codes: Ints
) -> Conditional:
    """Every level needs a success and a failure. A column that those before it and the levels
    determine gets a slope of 0."""
    totals = np.bincount(codes, trials)
    order = np.lexsort((codes, -totals[codes]))
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    levels = _Levels(starts, hits[order], trials[order])
    within = x[order] - levels.spread(x[order[starts]])
    kept, root = independent_columns(Moments.of(within.copy()), False, np.arange(x.shape[1]))
    found, information, chances = _maximize(levels, within[:, kept] @ root, offset[order])
    basis = np.zeros((x.shape[1], len(kept)))
    basis[kept] = root
    covariance = basis @ np.linalg.solve(information, basis.T)
    return Conditional(basis @ found, covariance, chances[np.argsort(order)])


def _maximize(levels: "_Levels", x: Floats, offset: Floats) -> tuple[Floats, Floats, Floats]:
    """Newton's method. A step that fits worse is halved."""
    slopes = np.zeros(x.shape[1])
    step: Floats = np.zeros(x.shape[1])
    best = -np.inf
    for _ in range(_MOST_STEPS):
        log_likelihood, chances, information = levels.at(x, x @ (slopes + step) + offset)
        if not log_likelihood >= best - 1e-9 * abs(best):
            step /= 2
            continue
        best = log_likelihood
        slopes += step
        score = (levels.hits - levels.trials * chances) @ x
        step = np.linalg.solve(information, score).astype(float)
        if step @ score < _TOLERANCE * len(x):
            return slopes + step, information, chances
    raise NotConverged(
        f"The conditional logit did not converge in {_MOST_STEPS} steps. Use fewer terms."
    )


@dataclass(frozen=True)
class _Levels:
    """The rows of a level are together, and the levels with most trials come first."""

    starts: Ints
    hits: Floats
    trials: Floats

    @cached_property
    def _sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.hits))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """By level. This and `spread` also take the first levels alone."""
        return np.add.reduceat(values, self.starts[: np.searchsorted(self.starts, len(values))])

    def spread(self, by_level: np.ndarray) -> np.ndarray:
        return np.repeat(by_level, self._sizes[: len(by_level)], axis=0)

    def at(self, x: Floats, eta: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, each row's conditional chance, and the information."""
        eta = self._centred(eta)
        chance = expit(eta)
        # Sums of these deviations are small, so their variance suffers no cancellation.
        weights = self.trials * chance * (1 - chance) + 1e-300
        x = x - self.spread(self.sums(x * weights[:, None]) / self.sums(weights)[:, None])
        of_total = np.zeros(len(self.starts))
        for term, _ in self._fourier_terms(chance):
            of_total[: len(term)] += term.real
        shifts = np.zeros(len(x))  # What knowing the total adds to each chance.
        variances = np.zeros(len(x))
        information = np.zeros((x.shape[1], x.shape[1]))
        for term, tilted in self._fourier_terms(chance):
            rows = slice(len(tilted))
            share = term / of_total[: len(term)]
            by_row = self.spread(share)
            shift = tilted - chance[rows]
            shifts[rows] += (by_row * shift).real
            variances[rows] += (by_row * tilted * (1 - tilted)).real
            totals = self.sums(x[rows] * (self.trials[rows] * shift)[:, None])
            information += ((totals.T * share) @ totals).real
        means = self.sums(x * (self.trials * shifts)[:, None])
        information += (x.T * (self.trials * variances)) @ x - means.T @ means
        own = self.hits @ log_expit(eta) + (self.trials - self.hits) @ log_expit(-eta)
        return float(own - np.log(of_total).sum()), chance + shifts, information

    def _centred(self, eta: Floats) -> Floats:
        """With the effects under which each level expects its own total."""
        hits = self.sums(self.hits)
        even = logit(hits / self.sums(self.trials))
        low = even - np.maximum.reduceat(eta, self.starts)
        high = even - np.minimum.reduceat(eta, self.starts)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            over = self.sums(self.trials * expit(eta + self.spread(middle))) > hits
            low = np.where(over, low, middle)
            high = np.where(over, middle, high)
        return eta + self.spread(low)

    def _fourier_terms(self, chance: Floats) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each root of unity z: the levels' terms, and their rows' p z / (1 - p + p z).

        A level needs more roots than it has trials, or than ten times the sd of its total. Their
        number is odd, to avoid z = -1, and each in the upper half stands for its conjugate too.
        """
        hits = self.sums(self.hits)
        trials = self.sums(self.trials)
        pairs = np.ceil(np.minimum(trials, 5 * np.sqrt(trials) + 15) / 2)
        for k in range(int(pairs[0]) + 1):
            roots = 2 * pairs[pairs >= k] + 1
            angles = 2j * np.pi * k / roots
            z = self.spread(np.exp(angles))
            p = chance[: len(z)]
            factors = 1 - p + p * z
            logs = self.sums(self.trials[: len(z)] * np.log(factors)) - angles * hits[: len(roots)]
            yield np.exp(logs) * (2 if k else 1) / roots, p * z / factors
