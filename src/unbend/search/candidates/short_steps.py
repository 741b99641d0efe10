"""Stepwise selection of terms, with swaps, by weighted least squares.

It lowers  rows × log(leave-one-out squares) + the terms' charges.  Cross-products rank every move
at once, and only the best few are tried on the rows. A product is offered between any feature and
a parent: a feature in use, the line of a column in use, or one of the most promising pair of lines.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.passes.blocks import Floats
from unbend.search.candidates.short_features import Category, Feature, Pool, Product

_LEAST_ROOM = 1e-9  # The share of a term's squares that the others must leave unexplained.
_PERFECT = 1e-18  # Of the response's squares.
_MOST_LEVERAGE = 0.99


@dataclass(frozen=True)
class Step:
    terms: tuple[Product, ...]
    cost: float
    root: Floats  # Its product with its transpose inverts the columns' cross-products.
    effects: Floats  # The response along each orthogonal column.
    residual: Floats  # Times the root of the weights.


class Stepwise:
    def __init__(self, pool: Pool, response: Floats, weights: Floats, rows: float) -> None:
        """The rows count as so many independent `rows`."""
        self._pool, self._rows, self._settings = pool, rows, pool.settings
        self._weights = weights / weights.mean()
        self._root_weights = np.sqrt(self._weights)
        self._y = self._unit(response)
        self._columns: dict[object, Floats] = {"response": self._y}
        self._fixed: list[object] = ["intercept"]
        self._columns["intercept"] = self._root_weights / len(weights) ** 0.5
        self._cross: dict[tuple[Feature | None, object], Floats] = {}
        self._parents: dict[Feature | None, tuple[Floats, Floats, Floats]] = {}
        for k, column in enumerate(pool.written):
            self._columns[k] = self._unit(column)
            self._fixed.append(k)
            if self._fit(()) is None:
                self._fixed.pop()

    def path(self, most: int, start: Step | None = None) -> list[Step]:
        """The best equation found of each size, from the smallest that has the kept columns.

        From another response's equation, only the sizes near its own are visited.
        """
        step = (self._fit(start.terms) if start else None) or self._smallest()
        found = {len(step.terms): step}
        while self._pool.features:
            size, best = len(step.terms), min(found, key=lambda k: found[k].cost)
            grow = size < most and size - best < self._settings.short_patience
            swapped, grown = self._moves(step, grow)
            if better := swapped or self._dropped(step, found.get(size - 1, step).cost):
                step = better
            elif grown is None:
                break
            else:
                step = min(grown, found.get(size + 1, grown), key=lambda each: each.cost)
            found[len(step.terms)] = step
        return [found[size] for size in sorted(found)]

    def _smallest(self) -> Step:
        step = self._fit(())
        assert step is not None
        for name in self._pool.kept:
            own = [self._fit((*step.terms, (f,))) for f in self._pool.features if f.column == name]
            step = _cheapest(own) or step
        return step

    def adopting(self, path: Sequence[Step], others: Iterable[Step]) -> list[Step]:
        """With equations that were found for other responses, where those are better here too."""
        found = {len(step.terms): step for step in path}
        for step in filter(None, (self._fit(other.terms) for other in others)):
            found[len(step.terms)] = _cheapest([found.get(len(step.terms)), step]) or step
        return [found[size] for size in sorted(found)]

    def _unit(self, values: Floats) -> Floats:
        """Weighed, centred and of length 1; all zeros if constant."""
        values = values - values[0]
        values /= np.abs(values).max() or 1
        values -= values @ self._weights / len(values)
        values *= self._root_weights
        return values / (math.sqrt(values @ values) or 1)

    def _column(self, term: Product) -> Floats:
        if term not in self._columns:
            values = term[0].values if len(term) == 1 else term[0].values * term[1].values
            self._columns[term] = self._unit(values)
        return self._columns[term]

    def _fit(self, terms: tuple[Product, ...]) -> Step | None:
        """None if the terms are collinear, or leave too few rows."""
        x = np.array([*map(self._columns.__getitem__, self._fixed), *map(self._column, terms)])
        factor, failed = dpotrf(x @ x.T)
        if (
            failed
            or factor.diagonal().min() ** 2 < _LEAST_ROOM
            or (terms and len(x) + 1 >= x.shape[1])
        ):
            return None
        root = dtrtri(factor)[0]
        basis = root.T @ x
        effects = basis @ self._y
        residual = self._y - effects @ basis
        errors = residual / (1 - np.minimum(np.einsum("ij,ij->j", basis, basis), _MOST_LEVERAGE))
        squares = errors * errors
        total = squares.sum() + _PERFECT
        charged = sum(map(self._pool.charge, terms))
        lone = [term[0].column for term in terms if len(term) == 1 and term[0].kind == "line"]
        charged += self._settings.short_again * (len(lone) - len(set(lone)))
        charged *= 1 + self._settings.short_crowding * len(terms) / self._rows
        each = self._settings.short_least_gain * self._rows - self._settings.short_rebate
        cost = self._rows * math.log(total) + each * len(terms) + charged
        return Step(terms, cost, root, effects, residual)

    def _dropped(self, step: Step, to_beat: float) -> Step | None:
        """Without its weakest term, if that beats the best so far of that size."""
        if not step.terms:
            return None
        rows = step.root[len(self._fixed) :]
        lost = (rows @ step.effects) ** 2 / np.einsum("ij,ij->i", rows, rows)
        lost[[bool(self._needs(step.terms, k)) for k in range(len(lost))]] = np.inf
        found = self._fit(_without(step.terms, k := int(lost.argmin())))
        return found if found and lost[k] < np.inf and found.cost < to_beat - 1e-6 else None

    def _needs(self, terms: Sequence[Product], k: int) -> list[str]:
        """The kept columns that only this term has."""
        others = {each.column for term in _without(terms, k) for each in term}
        return [
            f.column for f in terms[k] if f.column in self._pool.kept and f.column not in others
        ]

    def _moves(self, step: Step, grow: bool) -> tuple[Step | None, Step | None]:
        """A swap that lowers the cost; or else, the best equation with one more term."""
        terms, features, tries = step.terms, self._pool.features, self._settings.short_tries
        parents = self._parents_for(step)
        costs = self._costs(step, parents)

        def tried(place: int) -> Step | None:
            k, parent, feature = map(int, np.unravel_index(place, costs.shape))
            first = parents[parent]
            term = (features[feature],) if first is None else (first, features[feature])
            return self._fit((*_without(terms, k), term))

        swaps, added = costs[:-1].ravel(), costs[-1].ravel()
        better = np.flatnonzero(swaps < 1 - 1e-6)
        best = better[_least(swaps[better], tries)]
        swapped = _cheapest([*map(tried, best), *self._regrouped(step)])
        if swapped is not None and swapped.cost < step.cost - 1e-6:
            return swapped, None
        if not grow or step.residual @ step.residual < _PERFECT:
            return None, None
        best = _least(added, tries)
        grown = [tried(len(swaps) + place) for place in best if added[place] < np.inf]
        for k in (k for k, term in enumerate(terms) if len(term) > 1):
            grown.append(self._fit((*_without(terms, k), terms[k][:1], terms[k][1:])))
        groups = self._groups(self._pool.categories, step.residual)
        return None, _cheapest([*grown, *(self._fit((*terms, (each,))) for each in groups)])

    def _costs(self, step: Step, parents: Sequence[Feature | None]) -> Floats:
        """(terms + 1, parents, features): the factor on the charged squares if that product took
        that term's place or, last, were added."""
        keys = [*self._fixed, *step.terms, "response"]
        cross = self._crossed(parents, keys)
        squares, factors = (np.concatenate([self._parents[p][k] for p in parents]) for k in (1, 2))
        along = step.root.T @ cross[:-1]
        room = squares - np.einsum("ij,ij->j", along, along)
        pull = cross[-1] - step.effects @ along
        # Without a term, both the residual and each product regain their part along its own axis.
        axes = step.root[len(self._fixed) :]
        axes = np.vstack([axes / np.linalg.norm(axes, axis=1, keepdims=True), 0 * step.effects])
        regained, lost = axes @ along, (axes @ step.effects)[:, None]
        rooms = regained * regained + room
        rooms[rooms <= _LEAST_ROOM * squares] = np.inf
        rss = step.residual @ step.residual + _PERFECT
        left = np.maximum(rss + lost**2 - (regained * lost + pull) ** 2 / rooms, 1e-12 * rss)
        left *= factors
        left *= (
            np.exp(-np.array([*map(self._pool.charge, step.terms), 0]) / self._rows)[:, None] / rss
        )
        costs = left.reshape(len(axes), len(parents), -1)
        for k in range(len(step.terms) * bool(self._pool.kept)):
            for name in self._needs(step.terms, k):
                lacking = np.array([parent is None or parent.column != name for parent in parents])
                costs[k][lacking[:, None] & (self._pool.owners != name)] = np.inf
        return costs

    def _parents_for(self, step: Step) -> list[Feature | None]:
        pool, used = self._pool, [each for term in step.terms for each in term]
        lines, scores = pool.pairs
        used += [pool.lines[each.column] for each in used]
        if len(lines) > 1:
            pulls = np.triu(np.abs(scores * (step.residual * self._root_weights) @ scores.T), 1)
            used.append(lines[pulls.argmax() // len(lines)])
        allowed = (f for f in used if f not in pool.barred and f.column in pool.multiplied)
        return [None, *dict.fromkeys(allowed)]

    def _crossed(self, parents: Sequence[Feature | None], keys: Sequence[object]) -> Floats:
        """(keys, parents × features): each product's inner product with each of these columns."""
        values, squares, fourths = self._pool.powers
        for parent in (each for each in parents if each not in self._parents):
            own = self._root_weights * (1 if parent is None else parent.values)
            own = own / (np.abs(own).max() or 1)
            second, fourth = squares @ own**2, fourths @ (own**2) ** 2
            factors = np.exp(np.minimum(self._pool.charges(parent) / self._rows, 700))
            # A term that rests on a few rows says little of the next one. Lines need no proof.
            narrow = fourth > self._settings.short_concentration * second**2
            narrow &= parent is not None or self._pool.charges(None) > self._pool.entry
            # Where the factors are seldom large together, one new row may lie far beyond the rest.
            squared = self._weights**2
            apart = fourths @ squared * (own**2 @ own**2) / squared.sum()
            narrow |= apart > self._settings.short_reach * fourth
            factors[narrow | (second == 0) | (factors > 1e300)] = np.inf
            self._parents[parent] = own, second, factors
        wanted = [(parent, key) for key in keys for parent in parents]
        if new := [pair for pair in wanted if pair not in self._cross]:
            products = np.array([self._parents[p][0] * self._columns[key] for p, key in new])
            self._cross.update(zip(new, products @ values.T, strict=True))
        return np.concatenate([self._cross[pair] for pair in wanted]).reshape(len(keys), -1)

    def _groups(self, categories: Sequence[Category], residual: Floats) -> list[Feature]:
        found = (each.group(residual / self._root_weights, self._weights) for each in categories)
        return [group for _, group in sorted(filter(None, found), key=lambda each: -each[0])[:2]]

    def _regrouped(self, step: Step) -> Iterator[Step | None]:
        """With a lone indicator's levels chosen afresh, now that the other terms are in."""
        slopes = (step.root @ step.effects)[len(self._fixed) :]
        for k, term in enumerate(step.terms):
            if len(term) == 1 and term[0].kind == "indicator":
                own = [each for each in self._pool.categories if each.column == term[0].column]
                for group in self._groups(own, step.residual + slopes[k] * self._columns[term]):
                    if group is not term[0]:
                        yield self._fit((*_without(step.terms, k), (group,)))


def _without(terms: Sequence[Product], k: int) -> tuple[Product, ...]:
    return (*terms[:k], *terms[k + 1 :])


def _least(values: Floats, count: int) -> np.ndarray:
    """The places of the least few, in order; among equals, the first."""
    places = np.arange(len(values))
    if len(values) > count:
        places = np.flatnonzero(values <= np.partition(values, count)[count] * (1 + 1e-9))
    return np.sort(places[np.argsort(values[places].astype(np.float32), kind="stable")[:count]])


def _cheapest(steps: Iterable[Step | None]) -> Step | None:
    """Among equals, the first."""
    return min(filter(None, steps), key=lambda each: round(each.cost, 6), default=None)
