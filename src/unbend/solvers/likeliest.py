"""The likeliest covariances of random effects, by Newton's method; and how sure they are.

A term's ratio is L L', and the parameters move L. So a variance of 0 is an ordinary minimum, and
needs no bound. The gradient is exact, and the curvature comes from its differences.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unbend.errors import NotConverged, UnbendError
from unbend.passes.blocks import Floats
from unbend.solvers.least_squares import EPSILON
from unbend.solvers.variances import LevelProblem, Ratios, Shrinkage, nearly_likeliest

_WIDEST = 1e12  # Of a ratio.
_LEAST_LEFT = 1e-10  # Of the response's squares; with less, rounding decides the variances.
_ZERO = 1e-7  # A ratio at which effects keep this share of their size.
_NUDGE = 1e-4
_TOLERANCE = 1e-11  # Of the criterion that a step would still save.
_FLAT = 1e-7  # Of the greatest curvature.
_LONGEST = 1.0  # Of a step, which then changes a large variance about fourfold.
_MOST_STEPS = 200
_HALVINGS = 40


class Likeliest(NamedTuple):
    point: Shrinkage
    roots: list[Floats]  # As the point's own, but a direction with no variance has exactly none.
    # (parameters, columns, columns): how a standard error of each independent parameter changes the
    # fixed coefficients' covariance, in the coordinates in which that is the identity.
    wobbles: Floats


def likeliest(problem: LevelProblem, start: Ratios | None = None) -> Likeliest:
    widths = [effects.stop - effects.start for _, effects in problem.terms]
    point = nearly_likeliest(problem, start or list(map(np.eye, widths)), _WIDEST)
    for _ in range(_MOST_STEPS):
        if point.squares <= _LEAST_LEFT * problem.squares:
            raise UnbendError(
                "The random effects and the other terms fit the response exactly, so its variances"
                " cannot be estimated. If it is constant within each level, keep one row of each."
            )
        local = _Neighbourhood.of(point)
        curvature = _Curvature.of(local, point)
        if (better := _descend(local, curvature, point)) is point:
            roots = [root * (np.vecdot(root.T, root.T) > _ZERO) for root in point.term_roots]
            return Likeliest(point, problem.by_category(roots), curvature.wobbles)
        point = better
    raise _no_convergence()


def _no_convergence() -> NotConverged:
    return NotConverged(
        "The variances of the random effects did not converge. Leave out a random slope, or write"
        " || in place of |."
    )


@dataclass(frozen=True)
class _Neighbourhood:
    """Parameters in which the criterion bends about alike in every direction.

    Each term's L is `root + scale @ T`, along its principal axes, for a lower triangle T of them.
    """

    problem: LevelProblem
    roots: list[Floats]
    scales: list[Floats]

    @classmethod
    def of(cls, point: Shrinkage) -> "_Neighbourhood":
        axes = [(v[::-1].clip(0), u[:, ::-1]) for v, u in map(np.linalg.eigh, point.ratios)]
        roots = [vectors * np.sqrt(values) for values, vectors in axes]
        return cls(point.problem, roots, [u * np.sqrt(1 + values) for values, u in axes])

    @property
    def origin(self) -> Floats:
        return np.zeros(sum(len(root) * (len(root) + 1) // 2 for root in self.roots))

    def _moved(self, place: Floats) -> list[Floats]:
        moved = []
        for root, scale in zip(self.roots, self.scales, strict=True):
            triangle = np.zeros_like(root)
            cells = np.tril_indices(len(root))
            triangle[cells], place = np.split(place, [len(cells[0])])
            moved.append(root + scale @ triangle)
        return moved

    def at(self, place: Floats) -> Shrinkage:
        return self.problem.at([root @ root.T for root in self._moved(place)])

    def gradient(self, place: Floats, point: Shrinkage) -> Floats:
        """`point` is the fit at `place`."""
        parts = []
        terms = zip(self._moved(place), self.scales, point.term_roots, point.balance, strict=True)
        for moved, scale, root, (used, squares) in terms:
            undone = np.linalg.inv(root)
            by_cell = 2 * (undone @ scale).T @ (used - squares) @ (undone @ moved)
            parts.append(by_cell[np.tril_indices(len(root))])
        return np.concatenate(parts)


class _Curvature(NamedTuple):
    values: Floats  # Rising. Those that are too small to tell from 0 are raised.
    axes: Floats
    wobbles: Floats

    @classmethod
    def of(cls, local: _Neighbourhood, point: Shrinkage) -> "_Curvature":
        undone = np.linalg.inv(point.fixed_root)

        def measured(place: Floats) -> Floats:
            near = local.at(place)
            root = undone @ near.fixed_root
            return np.append(local.gradient(place, near), root @ root.T * near.noise / point.noise)

        # The larger a ratio, the more digits the gradient loses.
        nudge = max(_NUDGE, (EPSILON * max(each.max() for each in point.ratios)) ** (1 / 3))
        nudges = nudge * np.eye(count := len(local.origin))
        slopes = np.array([measured(each) - measured(-each) for each in nudges]) / (2 * nudge)
        hessian, changes = np.hsplit(slopes, [count])
        values, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        flat = _FLAT * max(np.abs(values).max(), 1)
        values = np.where(np.abs(values) < flat, flat, values)
        errors = axes * np.sqrt(2 / np.where(values > flat, values, np.inf))
        return cls(values, axes, (errors.T @ changes).reshape(count, *undone.shape))

    def step(self, gradient: Floats) -> Floats:
        """Downhill, even from a saddle, as at a variance of 0 that should be more."""
        along = gradient @ self.axes / np.abs(self.values)
        along += np.where(self.values < 0, np.copysign(_LONGEST / 4, along), 0)
        return -self.axes @ along / max(np.linalg.norm(along) / _LONGEST, 1)


def _descend(local: _Neighbourhood, curvature: _Curvature, start: Shrinkage) -> Shrinkage:
    """Steps with one curvature, while they shrink fast. `start` itself if it is the minimum."""
    problem = local.problem
    rounding = EPSILON * (problem.rows * problem.squares / start.squares + abs(start.criterion))
    place = local.origin
    point = start
    before = np.inf
    for _ in range(_MOST_STEPS):
        gradient = local.gradient(place, point)
        step = curvature.step(gradient)
        saving = -float(gradient @ step) / 2
        saddle = curvature.values[0] < 0
        if saving > before / 10 or (saving < _TOLERANCE + rounding**2 and not saddle):
            return point
        # A minimum's last steps save less than the criterion can show.
        ceiling = point.criterion + (-1 if saddle else 1) * 100 * rounding
        for _ in range(_HALVINGS):
            if (tried := local.at(place + step)).criterion < ceiling:
                break
            step /= 2
        else:
            if saving > 1000 * rounding and point is start:
                raise _no_convergence()
            return point
        if saddle:
            return tried
        place = place + step
        point = tried
        before = saving
    return point
