"""The lasso and elastic net, solved exactly on cross-products by an active-set method.

For each λ this minimizes  b'Gb / 2 - c'b + λ Σ (l1 |b| + l2 b² / 2),  where G has a unit diagonal
at most. Given the non-zero coefficients and their signs, the minimum is one linear solve. Columns
that break the optimality conditions enter, and a step stops where a coefficient would change sign,
which then leaves (Osborne, Presnell and Turlach, 2000). Every step lowers the objective.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from unbend.passes.blocks import Floats

# Keeps collinear columns solvable: the step along their null space is then long but finite, and
# ends at the first change of sign, as it should.
_DAMPING = 1e-13
_SLACK = 1e-11  # In the optimality conditions, as a share of the largest correlation.
_MOST_STEPS_PER_COLUMN = 200


def lasso_path(gram: Floats, cross: Floats, l1: Floats, l2: Floats, lambdas: Floats) -> Floats:
    """One row of coefficients for each of `lambdas`, which descend."""
    width = len(cross)
    path = np.zeros((len(lambdas), width))
    limits = np.outer(lambdas, l1) + _SLACK * np.abs(cross).max()
    beta = np.zeros(width)
    signs = np.zeros(width)
    gradient = cross
    curved = bool(l2.any())
    done = int((np.abs(cross) <= limits).all(axis=1).sum())
    entering = True
    for _ in range(_MOST_STEPS_PER_COLUMN * width + 10 * len(lambdas)):
        if done == len(lambdas):
            return path
        lambda_ = lambdas[done]
        if entering:
            _enter(signs, gradient, limits[done])
        active = signs.nonzero()[0]
        rows = gram.take(active, axis=0)
        sign = signs[active]
        start = beta[active]
        pull = sign * l1[active]
        ridge = lambda_ * l2[active] if curved else 0.0
        downhill = cross[active] - rows @ beta - lambda_ * pull - ridge * start
        step, slope = _newton(rows.take(active, axis=1), ridge, np.array([downhill, pull]))
        end = start + step
        crossed = (end * sign <= 0).nonzero()[0]
        entering = not len(crossed)
        if len(crossed):
            reach = np.abs(start[crossed]) / np.maximum(np.abs(step[crossed]), 1e-300)
            beta[active] = start + reach.min() * step
            leaving = active[crossed[reach == reach.min()]]
            beta[leaving] = signs[leaving] = 0
            continue
        # With no ridge part the solution is linear in λ, so this one may serve the next few too.
        ahead = slice(done, done + (1 if curved else 12))
        betas = end + (lambda_ - lambdas[ahead, None]) * slope
        gradients = cross - betas @ rows
        gradients[:, active] = 0
        holds = (np.abs(gradients) <= limits[ahead]).all(axis=1) & (betas * sign > 0).all(axis=1)
        count = len(holds) if holds.all() else int(holds.argmin())
        path[done : done + count, active] = betas[:count]
        beta[active] = betas[max(count - 1, 0)]
        gradient = gradients[min(count, len(holds) - 1)]
        done += count
    raise ArithmeticError("the lasso did not converge")


def _enter(signs: Floats, gradient: Floats, limits: Floats) -> None:
    """Give a sign to the inactive columns that most exceed their limits."""
    excess = np.abs(gradient) - limits
    entering = (excess > 0).nonzero()[0]
    if len(entering) > 16:
        most = max(16, np.count_nonzero(signs) // 2)
        entering = entering[np.argsort(-excess[entering], kind="stable")[:most]]
    signs[entering] = np.sign(gradient[entering])


def _newton(gram: Floats, ridge: Floats | float, sides: Floats) -> Floats:
    """Solve for each row of `sides`. `gram` is overwritten."""
    if not len(gram):
        return sides
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += ridge + _DAMPING
    for attempt in range(1, 14):
        _, solution, failed = dposv(gram.T, sides.T, lower=True)
        if not failed:
            return solution.T
        diagonal += _DAMPING * 10.0**attempt
    raise ArithmeticError("the cross-products are not positive semidefinite")
