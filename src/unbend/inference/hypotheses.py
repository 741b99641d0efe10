"""Wald tests of linear hypotheses, on the model's own covariance."""

from typing import Literal

import msgspec
import numpy as np
from scipy.special import chdtrc, fdtrc

from unbend.engine.estimate import Estimate
from unbend.errors import UnbendError
from unbend.inference.coefficients import lists_intercept
from unbend.inference.covariance import NEGLIGIBLE, Covariance
from unbend.passes.blocks import Floats, Mask
from unbend.record import Record
from unbend.tables.wording import quoted
from unbend.terms.design import INTERCEPT
from unbend.terms.restrictions import restrictions

SIGNIFICANT = 0.05


class JointTest(Record):
    kind: Literal["F", "chi-squared"]
    statistic: float
    df: int
    df_residual: float | None  # None for chi-squared.
    p_value: float


class HypothesisTest(JointTest):
    hypothesis: str


def joint_test(chi_squared: float, df: int, df_residual: float) -> JointTest:
    """F, unless the dispersion is known, which makes `df_residual` infinite."""
    if np.isinf(df_residual):
        return JointTest("chi-squared", chi_squared, df, None, float(chdtrc(df, chi_squared)))
    f = chi_squared / df
    return JointTest("F", f, df, df_residual, float(fdtrc(df, df_residual, f)))


def wald_test(text: str, found: Estimate, covariance: Covariance, infinite: Mask) -> HypothesisTest:
    if not isinstance(text, str):
        raise UnbendError('--test needs a hypothesis as text, such as "a = b, c = 0".')
    try:
        rows = _restrictions(text, found, infinite)
        gaps = rows @ np.hstack([found.solution.intercept, found.solution.slopes, 1])
        test = tested_jointly(gaps, rows[:, :-1] @ covariance.factor, covariance)
    except UnbendError as error:
        raise UnbendError(f"--test {quoted(text)}: {error}") from None
    return HypothesisTest(**msgspec.structs.asdict(test), hypothesis=text.strip())


def _restrictions(text: str, found: Estimate, infinite: Mask) -> Floats:
    """With a column for the intercept, whether or not the model has one."""
    design = found.spec.design
    aliased = found.solution.aliased
    first = int(lists_intercept(found.spec))
    terms = {
        label: own
        for label, span in zip(design.labels, design.spans, strict=True)
        if (own := [j + first for j in span if infinite[1 + j] or not aliased[j]])
    }
    rows = restrictions(text, [INTERCEPT, *design.names][1 - first :], terms)
    rows = np.pad(rows, [(0, 0), (1 - first, 0)])
    for j in np.flatnonzero(infinite & rows[:, :-1].any(axis=0)):
        name = (INTERCEPT, *design.names)[j]
        raise UnbendError(f"{name} has no finite estimate; test its term with unbend compare.")
    for j in np.flatnonzero(aliased & rows[:, 1:-1].any(axis=0)):
        raise UnbendError(f"{design.names[j]} has no estimate, as other terms determine it.")
    used = rows[:, :-1][:, rows[:, :-1].any(axis=0)]
    if np.linalg.matrix_rank(used / np.abs(used).max(axis=1, keepdims=True)) < len(rows):
        raise UnbendError("one equation follows from the others, or contradicts them; drop it.")
    return rows


def tested_jointly(gaps: Floats, along: Floats, covariance: Covariance) -> JointTest:
    """By gaps' V⁻¹ gaps. Making the directions orthonormal first keeps the digits."""
    directions, triangle = np.linalg.qr(along.T)
    unit = "cluster" if covariance.clusters else "row"
    if not (covariance.df > 0 and np.isfinite(covariance.meat).all() and np.any(covariance.meat)):
        raise UnbendError("the fit is exact, so it leaves no errors to test against.")
    if (
        covariance.blind is not None
        and np.vdot(covariance.blind @ directions, directions) > NEGLIGIBLE
    ):
        raise UnbendError(f"it rests wholly on one {unit}, so it has no robust error.")
    if np.isnan(size := covariance.wald(directions, np.linalg.solve(triangle.T, gaps))):
        raise UnbendError(f"there are too few {unit}s to test so much at once; test less.")
    return joint_test(size, len(gaps), covariance.joint_df(along))
