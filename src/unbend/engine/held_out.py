"""What a fit would have predicted for rows that it had not seen, without refitting it.

The penalties stay as they are. A row is left out by its leverage, and a fold by taking its
cross-products off the whole sample's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg.lapack import dposv

from unbend.engine.cache import Cached, CrossProducts
from unbend.engine.columns import View
from unbend.engine.estimate import Estimate
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.cached import cached_property
from unbend.passes.folds import Folds, Forward
from unbend.solvers.least_squares import Solution

_MOST_LEVERAGE = 1 - 1e-8
_PINNED = 1 - 1e-5  # The leverage of a row that alone settles a coefficient.
_STEADYING = 1e-9  # Of a column's sum of squares: it may be constant without a fold.


@dataclass(frozen=True, eq=False)
class Splits:
    """The folds of a sample. With none, each row is left out alone."""

    rows: int
    folds: tuple[Ints, ...] = ()
    forward: bool = False  # Whether later folds are left out along with the one tested.
    _downdates: dict[tuple[CrossProducts, bytes], "_Downdate"] = field(default_factory=dict)

    @classmethod
    def of(cls, folds: Folds, sample: Block) -> "Splits":
        """Those that have rows to test and rows to learn from."""
        assigned = folds.assign(sample)
        usable = folds.usable(np.bincount(assigned, minlength=folds.count))
        tested = tuple(np.flatnonzero(assigned == k) for k in usable)
        return cls(len(sample), tested, isinstance(folds, Forward))

    def removed(self, fold: int) -> slice:
        """The folds that may not train for this one."""
        return slice(fold, None if self.forward else fold + 1)

    def training(self, fold: int) -> Mask:
        rows = np.ones(self.rows, dtype=bool)
        rows[np.concatenate(self.folds[self.removed(fold)])] = False
        return rows

    def downdate(self, products: CrossProducts, view: View) -> "_Downdate":
        """The last two are kept, since a search tries many penalties on the same columns."""
        key = products, view.places.tobytes()
        found = self._downdates.pop(key, None) or _Downdate(self, products, view)
        for stale in list(self._downdates)[:-1]:
            del self._downdates[stale]
        self._downdates[key] = found
        return found


class _Downdate:
    """Some columns on each fold's rows, and their cross-products on the rows that may train."""

    def __init__(self, splits: Splits, products: CrossProducts, view: View) -> None:
        slots = products.slots(view)
        self.whole = products.within.take(slots, axis=0).take(slots, axis=1)
        self.values = [products.values_within(view, rows) for rows in splits.folds]
        self.training: list[Floats] = []
        left = self.whole
        for values, rows in zip(self.values[::-1], splits.folds[::-1], strict=True):
            weighted = values * np.sqrt(products.weights[rows])
            left = (left if splits.forward else self.whole) - weighted @ weighted.T
            self.training.insert(0, left)


@dataclass(frozen=True, eq=False)
class Validation:
    gram: Cached
    estimate: Estimate
    fitted: Floats
    splits: Splits
    exact_columns: int  # The others' leverage is taken to be the same in every row.
    origins: int = 1  # Forward in time: from how many each row is predicted.
    # For each fold, the factor that restores the weight that its last rows have lost to their age.
    boosts: Sequence[float] = ()

    @cached_property
    def hat(self) -> Floats:
        """Each row's leverage on its own fitted value."""
        products = self.gram.products
        solution = self.estimate.solution
        kept, root, rest = leading(solution, self.exact_columns)
        view = self.gram.matrix.select(np.append(0, kept + 1))
        values = products.values_within(view)
        # One triangle centres the columns and whitens them. The intercept stands in for the rest.
        ones = products.slots(view)[0]
        whitener = np.zeros((len(values),) * 2)
        whitener[0, 0] = np.sqrt((1 + rest) / products.within[ones, ones])
        whitener[0, 1:] = (self.gram.matrix.centres - solution.centre)[kept] @ root
        whitener[1:, 1:] = root
        whitened = np.dot(whitener.T, values)
        hat = np.einsum("ij,ij->j", whitened, whitened) * products.weights
        return np.minimum(
            hat + (products.levels.leverage if products.levels else 0), _MOST_LEVERAGE
        )

    @property
    def leverage(self) -> Floats:
        """The variance, over σ², of the fitted value of a new row like each."""
        return self.hat / (1 - self.hat) / self.gram.products.weights

    @cached_property
    def predictions(self) -> Floats:
        """(origins, rows): linear predictors, and NaN where a row is not tested.

        Forward in time, the first is from just before each row's fold, and each next from a fold
        earlier.
        """
        if self.splits.folds:
            return self._without_folds(self.origins)
        response = self.gram.response
        predicted = response - (response - self.fitted) / (1 - self.hat)
        mean = self.estimate.moments.mean[-1] + self.gram.offset
        return np.where(self.hat > _PINNED, mean, predicted)[None]

    def _without_folds(self, origins: int) -> Floats:
        folds = self.splits.folds
        products = self.gram.products
        solution = self.estimate.solution
        view = self.gram.matrix.select(np.append(0, solution.kept + 1))
        downdate = self.splits.downdate(products, view)
        residual = self.gram.response - self.fitted
        gradients = [
            x @ (products.weights * residual)[rows]
            for x, rows in zip(downdate.values, folds, strict=True)
        ]
        slopes = np.append(0, solution.slopes[solution.kept])
        penalties = np.zeros(len(slopes))
        if solution.penalties is not None:
            penalties[1:] = solution.penalties[solution.kept]
        predicted = np.full((origins, len(residual)), np.nan)
        for fold, boost in enumerate(self.boosts or [1.0] * len(folds)):
            ridge = penalties / boost + _STEADYING * downdate.whole.diagonal() + 1e-300
            system = downdate.training[fold] + np.diag(ridge)
            gradient = (penalties - ridge) * slopes - sum(gradients[self.splits.removed(fold)])
            move = dposv(system.T, gradient, overwrite_a=True)[1]
            relevelled = self._relevelled(view, move, fold, boost) if products.levels else None
            for origin, later in enumerate(range(fold, min(fold + origins, len(folds)))):
                rows = folds[later]
                moved = self.fitted[rows] + move @ downdate.values[later]
                predicted[origin, rows] = moved if relevelled is None else relevelled[rows]
        return predicted

    def _relevelled(self, view: View, move: Floats, fold: int, boost: float) -> Floats:
        """With the slopes moved, and then the levels' effects from the training rows alone."""
        levels = self.gram.products.levels
        assert levels is not None
        without_levels = self.gram.eta(replace(self.estimate.predictor, effects=()))
        partial = self.gram.response - without_levels - view.combine(move)
        training = replace(levels, weights=levels.weights * boost * self.splits.training(fold))
        return self.gram.response - training.residuals(partial)


def leading(solution: Solution, count: int) -> tuple[Ints, Floats, float]:
    """The first columns in use, their root, and the degrees of freedom of the others."""
    if count >= len(solution.kept):
        return solution.kept, solution.root, 0.0
    root = np.ascontiguousarray(solution.root[:count, :count])
    kept = solution.kept[:count]
    df = float(count)
    if solution.penalties is not None:
        df -= solution.penalties[kept] @ np.einsum("ij,ij->i", root, root)
    return kept, root, float(solution.df.sum() - df)
