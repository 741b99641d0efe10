"""Which terms a short equation has, by the engine's stepwise search.

The cost is  rows × log(leave-one-out squares) + the terms' charges.  Cross-products rank every move
at once, and only the best few are tried on the rows. A product is offered between any feature and
a parent: a feature in use, the line of a column in use, or one of the most promising pair of lines.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from unbend.engine.stepwise import Step, Sweep, cheapest, least, stepwise
from unbend.passes.blocks import Floats
from unbend.search.propose.features import Category, Feature, Pool, Product

Terms = Step[Product]
Parent = Feature | None  # With None, a feature enters by itself.

_PERFECT = 1e-18  # Of the response's squares.
_MOST_LEVERAGE = 0.99


class TermSelection:
    def __init__(self, pool: Pool, response: Floats, weights: Floats, rows: float) -> None:
        """The rows count as so many independent `rows`."""
        self._pool = pool
        self._rows = rows
        self._weights = weights / weights.mean()
        self._root_weights = np.sqrt(self._weights)
        self._y = self._unit(response)
        intercept = self._root_weights / len(weights) ** 0.5
        self._columns: dict[object, Floats] = {"response": self._y, "intercept": intercept}
        self._fixed: list[object] = ["intercept"]
        self._cross: dict[tuple[Parent, object], Floats] = {}
        self._parents: dict[Parent, tuple[Floats, Floats, Floats]] = {}
        self._residuals: dict[tuple[Product, ...], Floats] = {}  # Times the root of the weights.
        self._ranked = lru_cache(maxsize=1)(self._rank)
        for k, column in enumerate(pool.written):
            self._columns[k] = self._unit(column)
            self._fixed.append(k)
            if self.fit(()) is None:
                self._fixed.pop()

    def path(self, most: int, start: Terms | None = None) -> list[Terms]:
        """The best equation found of each size, from the smallest that has the kept columns.

        From another response's equation, only the sizes near its own are visited.
        """
        step = (self.fit(start.chosen) if start else None) or self._smallest()
        return (
            stepwise(self, step, most, self._pool.rules.patience) if self._pool.features else [step]
        )

    def _smallest(self) -> Terms:
        step = self.fit(())
        assert step is not None
        for name in self._pool.kept:
            own = [self.fit((*step.chosen, (f,))) for f in self._pool.features if f.column == name]
            step = cheapest(own) or step
        return step

    def adopting(self, path: Sequence[Terms], others: Iterable[Terms]) -> list[Terms]:
        """With equations that were found for other responses, where those are better here too."""
        found = {len(step.chosen): step for step in path}
        for step in filter(None, (self.fit(other.chosen) for other in others)):
            found[len(step.chosen)] = cheapest([found.get(len(step.chosen)), step]) or step
        return [found[size] for size in sorted(found)]

    def fit(self, terms: tuple[Product, ...]) -> Terms | None:
        """None if the terms are collinear, or leave too few rows."""
        x = np.array([*map(self._columns.__getitem__, self._fixed), *map(self._column, terms)])
        sweep = Sweep.of(x @ x.T, x @ self._y)
        if sweep is None or (terms and len(x) + 1 >= x.shape[1]):
            return None
        basis = sweep.root.T @ x
        residual = self._residuals[terms] = self._y - sweep.effects @ basis
        errors = residual / (1 - np.minimum(np.einsum("ij,ij->j", basis, basis), _MOST_LEVERAGE))
        rules = self._pool.rules
        lines = [term[0].column for term in terms if len(term) == 1 and term[0].kind == "line"]
        charged = sum(map(self._pool.charge, terms))
        charged += rules.second_line_charge * (len(lines) - len(set(lines)))
        charged *= 1 + rules.crowding * len(terms) / self._rows
        charged += len(terms) * (rules.least_gain * self._rows - rules.rebate)
        return Step(terms, self._rows * math.log(errors @ errors + _PERFECT) + charged, sweep)

    def swaps(self, step: Terms) -> Iterator[Terms | None]:
        costs = self._ranked(step)[1][:-1]
        yield from self._tried(step, np.where(costs < -1e-6, costs, np.inf), 0)
        # A lone indicator's levels are chosen afresh, now that the other terms are in.
        slopes = step.sweep.slopes[len(self._fixed) :]
        for k, term in enumerate(step.chosen):
            if len(term) == 1 and term[0].kind == "indicator":
                own = [each for each in self._pool.categories if each.column == term[0].column]
                residual = self._residuals[step.chosen] + slopes[k] * self._columns[term]
                for group in self._groups(own, residual):
                    yield self.fit((*_without(step.chosen, k), (group,)))

    def drops(self, step: Terms) -> Iterator[Terms | None]:
        needed = [bool(self._needs(step.chosen, k)) for k in range(len(step.chosen))]
        losses = np.where(needed, np.inf, step.sweep.losses[len(self._fixed) :])
        return (self.fit(_without(step.chosen, k)) for k in least(losses))

    def additions(self, step: Terms) -> Iterator[Terms | None]:
        terms = step.chosen
        residual = self._residuals[terms]
        if residual @ residual < _PERFECT:
            return
        yield from self._tried(step, self._ranked(step)[1][-1:], len(terms))
        for k, term in enumerate(terms):
            if len(term) > 1:
                yield self.fit((*_without(terms, k), term[:1], term[1:]))
        for group in self._groups(self._pool.categories, residual):
            yield self.fit((*terms, (group,)))

    def _tried(self, step: Terms, costs: Floats, first: int) -> Iterator[Terms | None]:
        """The few cheapest. `costs` are those of the terms from `first` on."""
        parents = self._ranked(step)[0]
        for place in least(costs.ravel(), self._pool.rules.tries):
            k, parent, feature = np.unravel_index(place, costs.shape)
            term = tuple(filter(None, [parents[parent], self._pool.features[feature]]))
            yield self.fit((*_without(step.chosen, first + int(k)), term))

    def _rank(self, step: Terms) -> tuple[list[Parent], Floats]:
        """The parents, and (terms + 1, parents, features): the change in the cost if that product
        took that term's place or, last, were added."""
        terms = step.chosen
        parents = self._parents_for(step)
        cross = self._crossed(parents, [*self._fixed, *terms, "response"])
        squares, charges = (np.concatenate([self._parents[p][k] for p in parents]) for k in (1, 2))
        leaving = len(self._fixed) + np.arange(len(terms) + 1)[:, None]
        rss, _ = step.sweep.exchanged(cross[:-1], squares, cross[-1], leaving)
        paid = np.array([*map(self._pool.charge, terms), 0])[:, None]
        costs = self._rows * np.log(rss / step.sweep.rss) + charges - paid
        costs = costs.reshape(len(terms) + 1, len(parents), -1)
        for k in range(len(terms)):
            for name in self._needs(terms, k):
                lacking = np.array([parent is None or parent.column != name for parent in parents])
                costs[k][lacking[:, None] & (self._pool.owners != name)] = np.inf
        return parents, costs

    def _needs(self, terms: Sequence[Product], k: int) -> list[str]:
        """The kept columns that only this term has."""
        kept = [each.column for each in terms[k] if each.column in self._pool.kept]
        others = _without(terms, k)
        return [name for name in kept if all(f.column != name for term in others for f in term)]

    def _parents_for(self, step: Terms) -> list[Parent]:
        pool = self._pool
        used = [each for term in step.chosen for each in term]
        used += [pool.lines[each.column] for each in used]
        lines, scores = pool.pairs
        if len(lines) > 1:
            weighted = scores * (self._residuals[step.chosen] * self._root_weights)
            used.append(lines[np.triu(np.abs(weighted @ scores.T), 1).argmax() // len(lines)])
        allowed = (f for f in used if f not in pool.barred and f.column in pool.multiplied)
        return [None, *dict.fromkeys(allowed)]

    def _crossed(self, parents: Sequence[Parent], keys: Sequence[object]) -> Floats:
        """(keys, parents × features): each product's inner product with each of these columns."""
        values, squares, fourths = self._pool.powers
        for parent in (each for each in parents if each not in self._parents):
            own = self._root_weights * (1 if parent is None else parent.values)
            own = own / (np.abs(own).max() or 1)
            second = squares @ own**2
            charges = self._pool.charges(parent)
            # A term that rests on a few rows says little of the next one. Lines need no proof.
            fourth = fourths @ (own**2) ** 2
            narrow = (fourth > self._pool.rules.concentration * second**2) & (
                charges > self._pool.entry
            )
            # Where the factors are seldom large together, one new row may lie far beyond the rest.
            apart = fourths @ self._weights**2 * (own**2 @ own**2) / (self._weights @ self._weights)
            narrow |= apart > self._pool.rules.reach * fourth
            self._parents[parent] = own, second, np.where(narrow | (second == 0), np.inf, charges)
        wanted = [(parent, key) for key in keys for parent in parents]
        if new := [pair for pair in wanted if pair not in self._cross]:
            products = np.array([self._parents[p][0] * self._columns[key] for p, key in new])
            self._cross.update(zip(new, products @ values.T, strict=True))
        return np.concatenate([self._cross[pair] for pair in wanted]).reshape(len(keys), -1)

    def _groups(self, categories: Sequence[Category], residual: Floats) -> list[Feature]:
        found = (each.group(residual / self._root_weights, self._weights) for each in categories)
        return [group for _, group in sorted(filter(None, found), key=lambda each: -each[0])[:2]]

    def _unit(self, values: Floats) -> Floats:
        """Weighted, centred and of length 1; all zeros if constant."""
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


def _without(terms: Sequence[Product], k: int) -> tuple[Product, ...]:
    return (*terms[:k], *terms[k + 1 :])
