"""Least squares from cross-products, by a Cholesky factor that keeps the columns' order."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.options import PenaltyKind
from unbend.passes.blocks import Floats, Ints, Mask
from unbend.passes.moments import Moments

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 16 * EPSILON  # Of a stored value, allowing for a few operations or 15 typed digits.
_RESOLUTION = 1e-12  # The least share of a column's variance that cross-products can tell from 0.
_LEAST_INGREDIENT = 1e-8  # As a share of the spread of the column that it helps to make.


@dataclass(frozen=True)
class Solution:
    """What every solver returns. Leverage is base + |(x - centre)[kept] @ root|²."""

    intercept: float
    slopes: Floats  # (p,); zero where aliased.
    aliased: Mask  # (p,)
    kept: Ints  # The columns behind `root`.
    root: Floats  # Upper triangular: root @ root.T inverts their cross-products, with any ridge.
    centre: Floats  # (p,): the means, or zeros with no intercept.
    base: float  # 1 / total weight, or zero with no intercept.
    df: Floats  # (p,): each column's share of the degrees of freedom.
    rss: float
    kind: PenaltyKind = "none"
    lambda_: float | None = None  # None without one λ for all columns.
    penalties: Floats | None = None  # (p,): what ridge adds to the diagonal.
    # With no penalty, (kept,): their squares are the sequential sums of squares.
    effects: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(
        cls,
        moments: Moments,
        slopes: Floats,
        kept: Ints,
        root: Floats,
        df: Floats,
        kind: PenaltyKind = "none",
        lambda_: float | None = None,
        penalties: Floats | None = None,
        intercept: bool = True,
    ) -> "Solution":
        centre = moments.mean * intercept
        contrast = np.append(-slopes, 1)
        return cls(
            intercept=float(centre @ contrast),
            slopes=slopes,
            aliased=df == 0 if kind == "none" else uninformative(moments, intercept)[:-1],
            kept=kept,
            root=root,
            centre=centre[:-1],
            base=intercept / moments.weight,
            df=df,
            rss=max(float(contrast @ cross_products(moments, intercept) @ contrast), 0.0),
            kind=kind,
            lambda_=lambda_,
            penalties=penalties,
        )

    def explained_by(self, columns: Mask) -> float:
        """What the residual squares would gain without these columns, all of which are kept."""
        return self.without(columns)[0]

    def without(self, columns: Mask) -> tuple[float, Floats]:
        """That gain, with any penalty's; and how far each slope would fall."""
        along = np.linalg.lstsq(self.root[columns[self.kept]], self.slopes[columns])[0]
        fall = np.zeros(len(self.slopes))
        fall[self.kept] = self.root @ along
        return float(along @ along), fall

    @property
    def rank(self) -> float:
        """The degrees of freedom, with the intercept's: a whole number if there is no penalty."""
        slopes = self.root.shape[1] if self.kind == "none" else float(self.df.sum())
        return slopes + (self.base > 0)


def cross_products(moments: Moments, intercept: bool) -> Floats:
    """About the means if there is an intercept, and about zero if not."""
    if intercept:
        return moments.scatter
    return moments.scatter + np.outer(moments.weight * moments.mean, moments.mean)


def solve(moments: Moments, intercept: bool = True, among: Ints | None = None) -> Solution:
    """Regress the last column on the others, or those `among` them.

    Of collinear columns, the later is aliased.
    """
    cross = cross_products(moments, intercept)
    among = np.arange(len(cross) - 1) if among is None else among
    kept, root = independent_columns(moments, intercept, among)
    effects = cross[-1].take(kept) @ root
    slopes, df = np.zeros((2, len(cross) - 1))
    slopes[kept] = root @ effects
    df[kept] = 1
    found = Solution.of(moments, slopes, kept, root, df, intercept=intercept)
    return replace(found, rss=max(float(cross[-1, -1] - effects @ effects), 0.0), effects=effects)


def uninformative(moments: Moments, intercept: bool) -> Mask:
    """Columns that say nothing whatever the others are: constants, or zeros with no intercept."""
    return moments.constant if intercept else moments.constant & (moments.mean == 0)


def independent_columns(moments: Moments, intercept: bool, among: Ints) -> tuple[Ints, Floats]:
    """Those of `among` that earlier ones don't determine, and their inverse root.

    Column j of the inverse root is the combination of columns that leaves j's residual, scaled to
    length 1. The column is aliased if rounding errors, so combined, make up half of that.
    """
    cross = cross_products(moments, intercept)
    kept = among[~uninformative(moments, intercept).take(among)]
    most = max(moments.rows - intercept, 0)
    while len(kept):
        lengths = np.sqrt(cross.diagonal().take(kept))
        scaled = cross.take(kept, axis=0).take(kept, axis=1) / lengths / lengths[:, None]
        noise = _RESOLUTION + moments.weight * (ROUNDING * moments.mean.take(kept) / lengths) ** 2
        root = inverse_root(scaled)
        doubtful = np.flatnonzero(noise[: len(root)] @ root**2 > 0.5)
        first = doubtful[0] if len(doubtful) else len(root)
        if first == len(kept) <= most:
            return kept, root / lengths[:, None]
        # With the noise added the factor exists, and shows every aliased column at once.
        root = inverse_root(scaled + np.diag(noise))
        sound = np.ones(len(kept), dtype=bool)
        sound[: len(root)] = noise[: len(root)] @ root**2 <= 0.5
        sound[min(first, most)] = False
        kept = kept[sound]
    return kept, np.zeros((0, 0))


def inverse_root(matrix: Floats) -> Floats:
    """Of the largest leading block that is positive definite."""
    if not len(matrix):
        return matrix
    factor, failed_at = dpotrf(matrix)
    if failed_at:
        factor = factor[: failed_at - 1, : failed_at - 1]
    return dtrtri(factor, overwrite_c=True)[0] if len(factor) else factor


def recipes(moments: Moments, solution: Solution) -> Floats:
    """(kept, aliased): the multiples of the kept columns that add up to each aliased one."""
    intercept = solution.base > 0
    kept = solution.kept
    aliased = np.flatnonzero(solution.aliased)
    cross = cross_products(moments, intercept)
    found = solution.root @ (solution.root.T @ cross[np.ix_(kept, aliased)])
    lengths = np.sqrt(np.abs(cross.diagonal()))
    matters = np.abs(found) * lengths[kept, None] > _LEAST_INGREDIENT * lengths[aliased]
    return np.where(matters & ~uninformative(moments, intercept)[aliased], found, 0.0)
