"""R's `poly`, `ns` and `bs`: several columns from one number."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats
from unbend.record import Record
from unbend.terms.columns import Piecewise
from unbend.terms.learning import Values

_MOST_DEGREE = 30
_MOST_SPLINE_DEGREE = 10
_MOST_KNOTS = 200
_Summary = tuple[Any, Floats]  # For `poly`: the R of its powers' QR, and the few smallest values.


class RawPolynomial(Record, tag="raw_polynomial"):
    width: int

    def apply(self, x: Floats) -> Sequence[Floats]:
        return [x**power for power in range(1, self.width + 1)]


class OrthogonalPolynomial(Record, tag="orthogonal_polynomial"):
    """p[0] = 1 / norms[0]; p[k+1] = ((x - centres[k]) p[k] - norms[k] p[k-1]) / norms[k+1]."""

    centres: tuple[float, ...]
    norms: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.norms) != len(self.centres) + 1:
            raise ValueError("a polynomial needs one more norm than centres")

    @property
    def width(self) -> int:
        return len(self.centres)

    def apply(self, x: Floats) -> Sequence[Floats]:
        columns: list[Any] = [0.0, 1 / self.norms[0]]
        for centre, norm, next_norm in zip(self.centres, self.norms, self.norms[1:], strict=False):
            columns.append(((x - centre) * columns[-1] - norm * columns[-2]) / next_norm)
        return columns[2:]


class NaturalSpline(Piecewise, tag="natural_spline"):
    """Cubic B-splines, combined so that they are straight beyond the outer knots."""

    intercept: bool = False

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        breaks = np.unique(self.knots)
        inside = _b_splines(self.knots, 3)[0 if self.intercept else 1 :]
        h = breaks[-1] - breaks[-2]
        # Value, slope and half the curvature at each boundary.
        low = inside[:, :3, 0]
        high = inside[:, :, -1] @ np.array(
            [[1, 0, 0], [h, 1, 0], [h**2, 2 * h, 1], [h**3, 3 * h**2, 3 * h]]
        )
        table = np.pad(inside, [(0, 0), (0, 0), (1, 1)])
        table[:, :2, 0] = low[:, :2]
        table[:, :2, -1] = high[:, :2]
        curvatures = np.column_stack([low[:, 2], high[:, 2]])
        # The basis turns on the sign of an entry that is 0, so rounding must not give it one.
        curvatures[np.abs(curvatures) <= 1e-13 * np.abs(curvatures).max(axis=0)] = 0.0
        straight = np.linalg.qr(curvatures, mode="complete").Q[:, 2:]
        return breaks, np.tensordot(straight.T, table, axes=1)


class BSpline(Piecewise, tag="b_spline"):
    """Beyond the outer knots, the first and last polynomials go on."""

    degree: int = 3
    intercept: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.degree <= _MOST_SPLINE_DEGREE:
            raise ValueError("a spline's degree is out of range")

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        inside = _b_splines(self.knots, self.degree)[0 if self.intercept else 1 :]
        return np.unique(self.knots)[:-1], np.pad(inside, [(0, 0), (0, 0), (1, 0)], mode="edge")


def _b_splines(given: tuple[float, ...], degree: int) -> Floats:
    """The Cox-de Boor recurrence, on coefficients: [spline, power of (x - start), piece]."""
    knots = np.pad(given, degree, mode="edge")
    starts = np.unique(given)[:-1]
    splines = np.zeros((len(knots) - 1, degree + 1, len(starts)))
    splines[:, 0] = (knots[:-1, None] <= starts) & (starts < knots[1:, None])
    for k in range(1, degree + 1):
        spans = (knots[k:] - knots[:-k])[:, None, None]
        share = np.divide(splines, spans, out=np.zeros_like(splines), where=spans > 0)
        rising = np.roll(share, 1, axis=1) + share * (starts - knots[:-k, None, None])
        splines = rising[:-1] + (splines - rising)[1:]
    return splines


def poly(x: Values, degree: int = 1, *, raw: bool = False) -> RawPolynomial | OrthogonalPolynomial:
    if not 1 <= degree <= _MOST_DEGREE:
        raise UnbendError(f"The degree of poly({x.label}) must be from 1 to {_MOST_DEGREE}.")
    if raw:
        return RawPolynomial(degree)
    extent = x.extent()
    centre = extent.mean
    spread = extent.sd() or 1.0

    def summarize(values: Floats) -> _Summary:
        powers = np.vander((values - centre) / spread, degree + 1, increasing=True)
        return np.linalg.qr(powers, "r"), np.unique(values)[: degree + 1]

    def merge(a: _Summary, b: _Summary) -> _Summary:
        return np.linalg.qr(np.vstack([a[0], b[0]]), "r"), np.union1d(a[1], b[1])[: degree + 1]

    triangle, smallest = x.summarize(summarize, merge)
    if len(smallest) <= degree:
        raise UnbendError(
            f"poly({x.label}, {degree}) needs more than {degree} different values, and {x.label}"
            f" has {len(smallest)}; lower the degree."
        )
    # The recurrence can be read off the triangle (Golub and Welsch, 1969).
    diagonal = triangle.diagonal()
    centres = centre + spread * np.diff(triangle.diagonal(1) / diagonal[:-1], prepend=0)
    norms = np.abs(np.append(diagonal[0], spread * diagonal[1:] / diagonal[:-1]))
    return OrthogonalPolynomial(tuple(centres.tolist()), tuple(norms.tolist()))


def ns(
    x: Values,
    df: int | None = None,
    knots: list[float] | None = None,
    intercept: bool = False,
    boundary_knots: list[float] | None = None,
) -> NaturalSpline:
    placed = _place_knots("ns", x, df, 1 + intercept, knots, boundary_knots)
    return NaturalSpline(placed, intercept)


def bs(
    x: Values,
    df: int | None = None,
    knots: list[float] | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: list[float] | None = None,
    include_intercept: bool = False,  # As patsy has it.
) -> BSpline:
    if not 1 <= degree <= _MOST_SPLINE_DEGREE:
        raise UnbendError(f"The degree of bs({x.label}) must be from 1 to {_MOST_SPLINE_DEGREE}.")
    intercept |= include_intercept
    placed = _place_knots("bs", x, df, degree + intercept, knots, boundary_knots)
    return BSpline(placed, degree, intercept)


def _place_knots(
    name: str,
    x: Values,
    df: int | None,
    least_df: int,
    knots: list[float] | None,
    boundary_knots: list[float] | None,
) -> tuple[float, ...]:
    """With the boundaries. Unless they are given, each further df adds one, at a quantile."""
    spline = f"{name}({x.label})"
    count = len(knots) if knots is not None else 0 if df is None else df - least_df
    if not 0 <= count <= _MOST_KNOTS:
        raise UnbendError(f"The df of {spline} must be from {least_df} to {_MOST_KNOTS}.")
    if boundary_knots is None:
        extent = x.extent()
        boundary_knots = [extent.low, extent.high]
    if len(set(boundary_knots)) != 2:
        raise UnbendError(f"{spline} needs two different values for its Boundary.knots.")
    low, high = sorted(set(boundary_knots))
    if knots is None and count:
        evenly = np.linspace(0, 1, count + 2)[1:-1].tolist()
        inside = x._replace(
            change=lambda values: np.where((low <= values) & (values <= high), values, np.nan)
        )
        knots = inside.quantiles(*evenly)
    if any(not low <= knot <= high for knot in knots or ()):
        raise UnbendError(
            f"The knots of {spline} must lie from {low:g} to {high:g}; move them, or give"
            " Boundary.knots."
        )
    return low, *sorted(knots or ()), high
