"""The uncertainty of coefficients, and what follows from it.

All is worked in coordinates in which the columns are orthonormal. There the classical covariance
is σ² I, and a sandwich is its meat alone, so a badly conditioned design costs no digits.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from unbend.engine.estimate import Estimate
from unbend.passes.blocks import Floats, Mask
from unbend.solvers.least_squares import recipes

NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Covariance:
    factor: Floats  # (1 + p, rank): from coordinates to the intercept and the slopes.
    meat: Floats | float
    df: float
    blind: Floats | None = None  # Projects onto directions for which the rows show no error.
    clusters: tuple[int, ...] = ()  # How many, in each way of clustering.
    clustered_by: tuple[str, ...] = ()
    # (k, rank): to the likelihood's own parameters, where the coefficients' errors depend on them.
    own: Floats | None = None
    # (parameters, rank, rank): how a standard error of each random variance changes the meat.
    wobbles: Floats | None = None

    def errors(self, along: Floats) -> Floats:
        """Of weighted sums of the coefficients, each given as its weights times `factor`."""
        variance = np.vecdot(np.dot(along, self.meat), along)
        if self.blind is not None:
            unseen = np.vecdot(along @ self.blind, along)
            variance[unseen > NEGLIGIBLE * np.vecdot(along, along)] = np.nan
        # Two-way clustering subtracts, and can leave less than nothing.
        return np.sqrt(variance if len(self.clusters) > 1 else np.maximum(variance, 0))

    def df_of(self, along: Floats) -> Floats:
        """For each such sum. With random effects they are Satterthwaite's, as in lmerTest."""
        if self.wobbles is None:
            return np.full(len(along), self.df)
        changes = np.vecdot(along @ self.wobbles, along) / (np.vecdot(along, along) + 1e-300)
        return 2 / (2 / self.df + (changes**2).sum(axis=0))

    def joint_df(self, along: Floats) -> float:
        """For a test of several sums at once (Fai and Cornelius, 1996)."""
        each = self.df_of(np.linalg.svd(along, full_matrices=False).Vh)
        if self.wobbles is None or np.ptp(each) < 1e-8:
            return self.df if self.wobbles is None else float(each[0])
        mean = float(np.mean(each / (each - 2)))
        return 2 * mean / (mean - 1) if each.min() > 2 else 2.0

    def multiples(self, along: Floats, level: float) -> Floats:
        """Of the sums' standard errors, for half a confidence interval."""
        return stdtrit(self.df_of(along), (1 + level) / 2)

    def reaches(self, along: Floats, level: float) -> Floats:
        return self.errors(along) * self.multiples(along, level)

    def wald(self, directions: Floats, gaps: Floats) -> float:
        """χ² for gaps along orthonormal (rank, m) directions; NaN if their meat is singular."""
        values, vectors = np.linalg.eigh(np.dot(directions.T, self.meat) @ directions)
        singular = values[0] <= NEGLIGIBLE * values[-1]
        return np.nan if singular else float(((gaps @ vectors) ** 2 / values).sum())


def classical_covariance(estimate: Estimate) -> Covariance:
    """Needs no rows. Where the family knows its dispersion, the tests are normal ones."""
    solution = estimate.solution
    intercept = int(solution.base > 0)
    kept = solution.kept
    factor = np.zeros((1 + len(solution.slopes), intercept + solution.root.shape[1]))
    factor[1 + kept, intercept:] = solution.root
    if intercept:
        factor[0] = np.append(solution.base**0.5, -solution.centre[kept] @ solution.root)
    df = estimate.df_residual if estimate.spec.likelihood.rules.dispersed else np.inf
    if sandwich := estimate.sandwich:
        blind = sandwich.blind if sandwich.blind.any() else None
        return Covariance(factor, sandwich.covariance, df, blind)
    if (joint := estimate.joint) is None:
        wobbles = estimate.random.found.wobbles if estimate.random else None
        return Covariance(factor, estimate.dispersion, df, wobbles=wobbles)
    # Each own parameter is one more coordinate, which the coefficients follow.
    own = np.hstack([np.zeros(joint.follows.T.shape), joint.root])
    factor = np.hstack([factor, -factor @ joint.follows @ joint.root])
    return Covariance(factor, estimate.dispersion, df, own=own)


def estimable(found: Estimate, move: Floats, checked: Mask | bool = True, slack: float = 0) -> bool:
    """Whether moving the columns so keeps each relation that left one without a coefficient.

    The moves within a relation may fail to cancel by the share `slack`, as round numbers do.
    """
    solution = found.solution
    if not solution.aliased.any():
        return True
    before = found.plain_moments
    spreads = before.sd[:-1]
    size = np.abs(move / spreads).max(initial=0, where=~before.constant[:-1])
    tolerance = 1e-5 * min(size, 1) * spreads + 1e-10 * (np.abs(before.mean[:-1]) + spreads)
    missed = np.zeros(len(move))
    parts = np.vstack(
        [move[solution.aliased], -move[solution.kept, None] * recipes(found.moments, solution)]
    )
    missed[solution.aliased] = parts.sum(axis=0)
    tolerance[solution.aliased] += slack * np.abs(parts).sum(axis=0)
    return not (checked & (np.abs(missed) > tolerance)).any()
