"""Ridge with a penalty for each block of columns, set by the marginal likelihood.

A block's coefficients have prior variance  σ² × spread² × role × heredity × own.  The last three
are found by MacKay's (1992) fixed point. `role` is shared by blocks of one kind; `heredity` is
the product of a factor for each predictor in the block, so that a predictor with one interaction
is believed more readily to have another; `own` is held near 1 until the block's evidence moves it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution

_MOST_STEPS = 1000
_MOST_SIGNAL = 1e11  # Of one column over the noise; beyond it the factorization loses its digits.
_LEAST_SIGNAL = 1e-8
_SMALL = 100  # Columns.


@dataclass(frozen=True)
class Prior:
    spread: Floats  # (p,)
    block: Ints  # (p,)
    roles: Ints  # (blocks,)
    stiffness: Floats  # (blocks,): the degrees of freedom that it takes to move `own` half way.
    parents: Ints  # (2, blocks): predictors, counted from 1; 0 for none.
    start: Floats  # (roles,)
    shared_stiffness: tuple[float, float]  # Likewise, of `role` and of `heredity`.


def ridge(moments: Moments, variances: Floats) -> Solution:
    """Regress the last column on the others, with these prior variances over σ²."""
    return _Ridge(moments, variances).solution(moments)


class _Ridge:
    """In units of each coefficient's prior sd, where the penalty is the identity."""

    def __init__(self, moments: Moments, variances: Floats) -> None:
        gram = moments.scatter[:-1, :-1]
        sizes = np.where(gram.diagonal() > 0, gram.diagonal(), 1.0)
        signal = (variances * sizes).clip(_LEAST_SIGNAL, _MOST_SIGNAL)
        self.sd = np.sqrt(signal / sizes)
        system = gram * self.sd
        system *= self.sd[:, None]
        system.flat[:: len(system) + 1] += 1
        self.root = _inverse_root(system) if len(system) else system
        self.effects = (moments.scatter[-1, :-1] * self.sd) @ self.root
        self.slopes = self.root @ self.effects
        self.df = 1 - np.einsum("ij,ij->i", self.root, self.root)

    def solution(self, moments: Moments) -> Solution:
        self.root *= self.sd[:, None]
        every = np.arange(len(self.sd))
        slopes = self.slopes * self.sd
        return Solution.of(
            moments, slopes, every, self.root, self.df, "ridge", penalties=self.sd**-2
        )


def _inverse_root(system: Floats) -> Floats:
    """By halves: the work is then in products, which are quicker and leave Python's lock free."""
    if len(system) <= _SMALL:
        return dtrtri(dpotrf(system)[0], overwrite_c=True)[0]
    half = len(system) // 2
    root = np.zeros(system.shape)
    first = root[:half, :half] = _inverse_root(system[:half, :half])
    links = first.T @ system[:half, half:]
    second = root[half:, half:] = _inverse_root(system[half:, half:] - links.T @ links)
    root[:half, half:] = -first @ links @ second
    return root


def weigh_evidence(
    moments: Moments, prior: Prior, rows: float, tolerance: float, known_noise: float | None = None
) -> Solution:
    """Until a step gains under `tolerance` in deviance. The moments are of so many `rows`."""
    blocks = len(prior.roles)
    total = moments.scatter[-1, -1]
    role = prior.start
    heredity = np.ones(prior.parents.max(initial=0) + 1)
    own = np.ones(blocks)
    before = np.inf
    free = max(rows - 1, 1)
    for _ in range(_MOST_STEPS):
        variances = role[prior.roles] * heredity[prior.parents].prod(axis=0) * own
        fit = _Ridge(moments, prior.spread**2 * variances[prior.block])
        left = max(total - fit.effects @ fit.effects, 1e-14 * total, 1e-300)
        deviance = left / known_noise if known_noise else free * np.log(left)
        deviance -= 2 * np.log(fit.root.diagonal()).sum()
        if not before - deviance > tolerance:
            return fit.solution(moments)
        before = deviance
        # At the fixed point a block's size, measured against its prior, equals its df.
        size = sums(prior.block, (fit.slopes / (known_noise or left / free) ** 0.5) ** 2, blocks)
        df = sums(prior.block, fit.df, blocks)
        change = _change(prior.roles, size, df, role / prior.start, prior.shared_stiffness[0])
        role = role * change
        size = size / change[prior.roles]
        if len(heredity) > 1:
            twice = np.tile(size, 2), np.tile(df, 2)
            change = np.sqrt(
                _change(prior.parents.ravel(), *twice, heredity, prior.shared_stiffness[1])
            )
            change[0] = 1
            heredity = heredity * change
            size = size / change[prior.parents].prod(axis=0)
        own = (own * size + prior.stiffness) / (df + prior.stiffness)
    raise NotConverged("The ridge penalties did not converge. Give --penalty and --lambda.")


def sums(owner: Ints, values: Floats, count: int) -> Floats:
    """The values of each of `count` owners, added up."""
    return np.bincount(owner, values, count).astype(float, copy=False)


def _change(owner: Ints, size: Floats, df: Floats, current: Floats, stiffness: float) -> Floats:
    """The factor by which each shared variance moves, given `stiffness` made-up df that say 1."""
    size, df = (sums(owner, values, len(current)) for values in (size, df))
    return (size + stiffness / current) / (df + stiffness)
