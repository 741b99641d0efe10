"""Ridge with a penalty for each block of columns, set by the marginal likelihood.

A block's coefficients have prior variance  σ² × spread² × family × heredity × own.  The last three
are found by MacKay's (1992) fixed point. `family` is shared by blocks of one kind; `heredity` is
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
# In degrees of freedom: how firmly a shared variance is held to its start.
FAMILY_FIRMNESS = 0.3
HEREDITY_FIRMNESS = 2.0
_MOST_SIGNAL = 1e11  # Of one column over the noise; beyond it the factorization loses its digits.
_LEAST_SIGNAL = 1e-8


@dataclass(frozen=True)
class Prior:
    spread: Floats  # (p,)
    block: Ints  # (p,)
    family: Ints  # (blocks,)
    firmness: Floats  # (blocks,): the degrees of freedom that it takes to move `own` half way.
    parents: Ints  # (2, blocks): predictors, counted from 1; 0 for none.
    start: Floats  # (families,)


def ridge(moments: Moments, variances: Floats) -> Solution:
    """Regress the last column on the others, with these prior variances over σ²."""
    gram, cross = moments.scatter[:-1, :-1], moments.scatter[-1, :-1]
    sizes = np.where(gram.diagonal() > 0, gram.diagonal(), 1.0)
    sd = np.sqrt(np.minimum(np.maximum(variances * sizes, _LEAST_SIGNAL), _MOST_SIGNAL) / sizes)
    system = gram * sd
    system *= sd[:, None]
    system.flat[:: len(sd) + 1] += 1
    root = dtrtri(dpotrf(system.T, overwrite_a=True)[0], overwrite_c=True)[0] if len(sd) else system
    effects = (cross * sd) @ root
    df = 1 - np.einsum("ij,ij->i", root, root)
    root *= sd[:, None]
    every = np.arange(len(sd))
    return Solution.of(moments, root @ effects, every, root, df, kind="ridge", penalties=sd**-2)


def weigh_evidence(
    moments: Moments, prior: Prior, tolerance: float, known_noise: float | None = None
) -> Solution:
    """Until a step gains under `tolerance` in deviance. The total weight counts as the rows."""
    blocks, cross = len(prior.family), moments.scatter[-1]
    family, own = prior.start, np.ones(blocks)
    heredity = np.ones(prior.parents.max(initial=0) + 1)
    before, rows = np.inf, max(moments.weight - 1, 1)
    for _ in range(_MOST_STEPS):
        variances = family[prior.family] * heredity[prior.parents].prod(axis=0) * own
        fit = ridge(moments, prior.spread**2 * variances[prior.block])
        assert fit.penalties is not None
        left = max(cross[-1] - cross[:-1] @ fit.slopes, 1e-14 * cross[-1], 1e-300)
        noise = known_noise or left / rows
        deviance = left / known_noise if known_noise else rows * np.log(left)
        deviance -= np.log(fit.root.diagonal() ** 2 * fit.penalties).sum()
        if not before - deviance > tolerance:
            return fit
        before = deviance
        # At the fixed point a block's size, measured against its prior, equals its df.
        size = sums(prior.block, (fit.slopes * np.sqrt(fit.penalties) / noise**0.5) ** 2, blocks)
        df = sums(prior.block, fit.df, blocks)
        change = _change(prior.family, size, df, family / prior.start, FAMILY_FIRMNESS)
        family, size = family * change, size / change[prior.family]
        if len(heredity) > 1:
            twice = np.tile(size, 2), np.tile(df, 2)
            change = np.sqrt(_change(prior.parents.ravel(), *twice, heredity, HEREDITY_FIRMNESS))
            change[0] = 1
            heredity, size = heredity * change, size / change[prior.parents].prod(axis=0)
        own = (own * size + prior.firmness) / (df + prior.firmness)
    raise NotConverged("The ridge penalties did not converge. Give --penalty and --lambda.")


def sums(owner: Ints, values: Floats, count: int) -> Floats:
    """The values of each of `count` owners, added up."""
    return np.bincount(owner, values, count).astype(np.float64, copy=False)


def _change(owner: Ints, size: Floats, df: Floats, current: Floats, firmness: float) -> Floats:
    """The factor by which each shared variance moves, given `firmness` made-up df that say 1."""
    size, df = (sums(owner, values, len(current)) for values in (size, df))
    return (size + firmness / current) / (df + firmness)
