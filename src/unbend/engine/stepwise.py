"""Stepwise selection: columns are added, swapped and dropped while that lowers a cost.

`Sweep` ranks every such move from cross-products alone, and `stepwise` is the loop that makes them.
A `Selection` says what may be chosen and what it costs. `Columns` is the usual one.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats, Ints
from unbend.passes.cached import cached_property

Item = TypeVar("Item")

_LEAST_PIVOT = 1e-9  # The share of a column's squares that the others must leave unexplained.
_PERFECT = 1e-13  # Of the response's squares: less than this is rounding.
_MOST_ROUNDS = 1000
_SETTLED = 0.1  # The change in the log of a penalty below which it counts as found.
_DIGITS = 6  # Costs that agree to so many decimals tie, and then the first one offered wins.


@dataclass(frozen=True)
class Sweep:
    """The regression of a response of length 1 on the chosen columns."""

    root: Floats  # Times its transpose, it inverts the columns' cross-products.
    effects: Floats  # The response along each orthogonal column.

    @classmethod
    def of(cls, products: Floats, cross: Floats) -> "Sweep | None":
        """None if the columns are collinear. `cross` has their products with the response."""
        if not len(cross):
            return cls(products, cross)
        factor, failed = dpotrf(products)
        if failed or (factor.diagonal() ** 2 < _LEAST_PIVOT * products.diagonal()).any():
            return None
        root = dtrtri(factor)[0]
        return cls(root, cross @ root)

    @cached_property
    def rss(self) -> float:
        return max(1 - float(self.effects @ self.effects), _PERFECT)

    @property
    def slopes(self) -> Floats:
        return self.root @ self.effects

    @cached_property
    def variances(self) -> Floats:
        """Of the slopes, over σ²."""
        return np.einsum("ij,ij->i", self.root, self.root)

    @property
    def losses(self) -> Floats:
        """What dropping each column would add to the residual sum of squares."""
        return self.slopes**2 / self.variances

    def exchanged(
        self, links: Floats, squares: Floats, cross: Floats, leaving: Ints
    ) -> tuple[Floats, Floats]:
        """The residual sum of squares if a candidate came in for a chosen column, and its pivot.

        `links` is (chosen, candidates). `leaving` has places among the chosen, and broadcasts
        against (moves, candidates); one place past the last means that none leaves.
        """
        along = self.root.T @ links
        # Without a column, the response and each candidate regain their part along its own axis.
        axes = np.zeros((len(self.root) + 1, len(self.root)))
        axes[:-1] = self.root / np.sqrt(self.variances)[:, None]
        regained = (axes @ along)[leaving, np.arange(len(squares))]
        lost = (axes @ self.effects)[leaving]
        pivots = squares - np.einsum("ij,ij->j", along, along) + regained**2
        pivots[pivots <= _LEAST_PIVOT * squares] = np.inf
        gains = (cross - self.effects @ along + regained * lost) ** 2 / pivots
        return np.maximum(self.rss + lost**2 - gains, _PERFECT), pivots


@dataclass(frozen=True, eq=False)
class Step(Generic[Item]):
    chosen: tuple[Item, ...]
    cost: float
    sweep: Sweep


class Selection(Protocol[Item]):
    """Each method gives the few moves that are worth a look, with None for any that fails."""

    def swaps(self, step: Step[Item]) -> Iterable[Step[Item] | None]: ...

    def drops(self, step: Step[Item]) -> Iterable[Step[Item] | None]: ...

    def additions(self, step: Step[Item]) -> Iterable[Step[Item] | None]: ...


def stepwise(
    selection: Selection[Item], start: Step[Item], most: int, patience: int = 1
) -> list[Step[Item]]:
    """The cheapest step found of each size, from the smallest up.

    It ends once `patience` additions in a row have failed to lower the cost.
    """
    step = start
    found = {len(step.chosen): step}
    while True:
        size = len(step.chosen)
        best = min(found, key=lambda each: found[each].cost)
        move = _cheaper(selection.swaps(step), step)
        move = move or _cheaper(selection.drops(step), found.get(size - 1, step))
        if move is None and size < most and size - best < patience:
            move = cheapest(selection.additions(step))
            move = move and cheapest([found.get(size + 1), move])
        if move is None:
            return [found[size] for size in sorted(found)]
        step = found[len(move.chosen)] = move


def cheapest(steps: Iterable[Step[Item] | None]) -> Step[Item] | None:
    return min(filter(None, steps), key=lambda each: round(each.cost, _DIGITS), default=None)


def _cheaper(steps: Iterable[Step[Item] | None], rival: Step[Item]) -> Step[Item] | None:
    best = cheapest(steps)
    return best if best and best.cost < rival.cost - 10**-_DIGITS else None


def least(values: Floats, count: int = 1) -> Ints:
    """The places of the few least finite values. Among those that tie, the first."""
    rounded = values.astype(np.float32)
    places = np.flatnonzero(rounded < np.inf)
    if len(places) > count:
        places = np.flatnonzero(rounded <= np.partition(rounded, count - 1)[count - 1])
    return np.sort(places[np.argsort(rounded[places], kind="stable")[:count]])


@dataclass(frozen=True)
class Columns:
    """Fixed candidates, whose cost is  rows × log(residual squares) + their charges.

    With a `ridge` penalty, that is minus twice the log of the marginal likelihood.
    """

    products: Callable[[Sequence[int]], Floats]  # Of some candidates with all of them.
    squares: Floats
    cross: Floats  # With a response of length 1.
    rows: float
    charges: Floats
    ridge: float = 0.0
    # The place among the chosen that each candidate may take. With none, nothing is swapped.
    places: Ints | None = None

    def fit(self, chosen: Sequence[int]) -> Step[int] | None:
        members = list(chosen)
        products = self.products(members)[:, members] + self.ridge * np.eye(len(members))
        if (sweep := Sweep.of(products, self.cross[members])) is None:
            return None
        cost = self.rows * math.log(sweep.rss) + self.charges[members].sum()
        if self.ridge:
            cost -= np.log(sweep.root.diagonal() ** 2 * self.ridge).sum()
        return Step(tuple(chosen), float(cost), sweep)

    def swaps(self, step: Step[int]) -> Iterable[Step[int] | None]:
        if self.places is None:
            return
        costs = self._costs(step, self.places) - self.charges[list(step.chosen)][self.places]
        if self.ridge:
            costs += np.log(step.sweep.variances)[self.places]
        for candidate in least(np.where(costs < 0, costs, np.inf)).tolist():
            chosen = list(step.chosen)
            chosen[self.places[candidate]] = candidate
            yield self.fit(chosen)

    def drops(self, step: Step[int]) -> Iterable[Step[int] | None]:
        return ()

    def additions(self, step: Step[int]) -> Iterable[Step[int] | None]:
        costs = self._costs(step, np.array([len(step.chosen)]))
        return (self.fit([*step.chosen, candidate]) for candidate in least(costs).tolist())

    def _costs(self, step: Step[int], leaving: Ints) -> Floats:
        """How the cost changes, but for what the column that leaves had paid."""
        links = self.products(step.chosen)
        rss, pivots = step.sweep.exchanged(links, self.squares + self.ridge, self.cross, leaving)
        costs = self.rows * np.log(rss / step.sweep.rss) + self.charges
        costs += np.log(pivots) if self.ridge else np.where(pivots < np.inf, 0, np.inf)
        costs[list(step.chosen)] = np.inf
        return costs


def swapped_with_ridge(columns: Columns, start: Sequence[int]) -> Step[int]:
    """Swaps, in turn with MacKay's update of the ridge penalty. Both lower the cost."""
    chosen = start
    ridge = 1.0
    for round_ in range(_MOST_ROUNDS):
        columns = replace(columns, ridge=ridge)
        step = columns.fit(chosen)
        assert step is not None
        if round_:  # The first penalty is only a guess.
            step = stepwise(columns, step, most=0)[0]
        sweep = step.sweep
        df = len(chosen) - ridge * sweep.variances.sum()
        wanted = (df + 0.1) * sweep.rss / columns.rows / (sweep.slopes @ sweep.slopes + 1e-300)
        wanted = min(max(wanted, 1e-8 * columns.rows), 100 * columns.rows)
        if round_ and not abs(math.log(wanted / ridge)) > _SETTLED:
            return step
        chosen = step.chosen
        ridge = wanted if round_ < 20 else math.sqrt(wanted * ridge)  # Damped, so it cannot cycle.
    raise NotConverged("The search for transforms did not converge. Use --shape linear.")


def forward_selection(
    columns: Floats,
    response: Floats,
    charges: Floats,
    most: int,
    given: Sequence[int] = (),
    patience: int = 1,
) -> list[int]:
    """The columns that each lower  rows × log(residual squares)  by more than their charge.

    `columns` is (candidates, rows), centred. An infinite charge bars a column. Those `given` come
    first and count toward `most`, less any that earlier ones determine.
    """
    centred = response - response.mean()
    centred = (centred / (np.linalg.norm(centred) or 1)).astype(columns.dtype)
    row_of = cache(lambda candidate: (columns @ columns[candidate]).astype(float))
    paid = charges.copy()
    paid[list(given)] = 0
    pool = Columns(
        lambda chosen: np.reshape([*map(row_of, chosen)], (len(chosen), len(columns))),
        np.einsum("ij,ij->i", columns, columns),
        (columns @ centred).astype(float),
        len(response) - len(given) - 2,
        paid,
    )
    start = pool.fit([])
    assert start is not None
    for candidate in given:
        start = pool.fit([*start.chosen, candidate]) or start
    return list((cheapest(stepwise(pool, start, most, patience)) or start).chosen)
