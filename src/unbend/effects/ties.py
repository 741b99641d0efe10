"""Which columns move together. Such columns form one driver, since none can change alone."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from unbend.effects.facets import Facet, beyond_chance
from unbend.passes.blocks import Floats, Mask
from unbend.passes.moments import Moments
from unbend.passes.sample import thin
from unbend.solvers.evidence import ridge

_TIED = 0.41  # The linkage at which two groups become one.
_DETERMINED = 0.95  # A column, or a level, that another explains so well joins it regardless.
# A number of which the others leave under this share joins those that it most depends on: whose
# squared correlation with it, given the rest, is above the second.
_LEEWAY, _PARTIAL = 0.06, 0.6
_BENT = 0.05  # What bins explain beyond a straight line.
_MOST_LEVELS = 6  # Of a category, the commonest, which others may explain.
_LEAST_LEVEL_ROWS = 10
_MOST_ROWS = 1500


class Ties:
    """A tie is the share of one facet's ranks, or levels, that another's bins explain."""

    def __init__(self, facets: Sequence[Facet], sizes: Mapping[str, float]) -> None:
        self._sizes = sizes
        self.facets = [each for each in facets if len(each.seen) > 1]
        self.columns = list(dict.fromkeys(each.column for each in facets))
        self._owners = np.array([self.columns.index(f.column) for f in self.facets], dtype=int)
        # (explaining, explained): the whole of each facet, and its level that is explained best.
        self._by_bins, self._best = _explained(self.facets)
        self._by_line = _straight(self.facets)
        # A small table has few bins, which lose much of what a line explains.
        self._explained = np.maximum(self._by_bins, self._by_line)

    def between(self, first: Facet, second: Facet) -> float:
        j = self.facets.index(first)
        k = self.facets.index(second)
        return float(max(self._explained[j, k], self._explained[k, j], self._joined[j, k]))

    def strongest(self, column: str) -> float:
        """Its tie with any other column."""
        if column not in self.columns:
            return 0.0
        return float(self._by_column(self._explained)[self.columns.index(column)].max())

    @cached_property
    def bent(self) -> set[str]:
        """The numbers of which some other column is a curve."""
        beyond = (self._by_bins - self._by_line)[:, list(map(_is_ordered, self.facets))]
        pairs = zip(self.facets, beyond.max(axis=1, initial=0), strict=True)
        return {facet.column for facet, more in pairs if not facet.nominal and more > _BENT}

    @cached_property
    def groups(self) -> list[list[str]]:
        """Two groups' linkage is half way from their average tie to their strongest.

        In the average, larger columns count for more. The columns keep their order.
        """
        ties = self._by_column(self._explained)
        strongest = ties + 2 * self._by_column(self._joined)
        members = [[k] for k in range(len(ties))]
        weights = np.array([self._sizes[name] for name in self.columns])
        weights += weights.max(initial=0) / 20 + 1e-12
        while len(members) > 1:
            scores = np.triu(ties + strongest, 1) / 2
            j, k = np.unravel_index(scores.round(9).argmax(), scores.shape)
            if scores[j, k] < _TIED:
                break
            sizes = weights[members[j]].sum(), weights[members[k]].sum()
            ties[j] = ties[:, j] = np.average(ties[[j, k]], axis=0, weights=sizes)
            strongest[j] = strongest[:, j] = strongest[[j, k]].max(axis=0)
            rest = np.ix_(*[np.arange(len(ties)) != k] * 2)
            ties = ties[rest]
            strongest = strongest[rest]
            members[j] += members.pop(k)
        return [[self.columns[k] for k in sorted(each)] for each in members]

    @cached_property
    def _joined(self) -> Mask:
        """Pairs of facets that cannot be in different drivers."""
        joined = self._best > _DETERMINED
        # A number may be a sum of others, or of what some levels add.
        columns = [_in_a_sum(each) for each in self.facets]
        owners = np.repeat(np.arange(len(columns)), list(map(len, columns)))
        if len(owners) > 2 and min(len(self.facets[0].values), _MOST_ROWS) >= 3 * len(owners) + 10:
            precision = _precision(np.vstack(columns))
            own = precision.diagonal()
            strong = precision**2 > _PARTIAL * np.outer(own, own)
            strong &= (own * _LEEWAY > 1) & [not self.facets[k].levels for k in owners]
            joined[tuple(owners[np.argwhere(strong).T])] = True
        return joined | joined.T

    def _by_column(self, by_facet: Floats | Mask) -> Floats:
        """The greatest among two columns' facets, either way round."""
        found = np.zeros((len(self.columns),) * 2)
        np.maximum.at(found, np.ix_(self._owners, self._owners), by_facet.astype(float))
        np.fill_diagonal(found, 0)
        return np.maximum(found, found.T)


def _is_ordered(facet: Facet) -> bool:
    return not (facet.levels or facet.cycle) or len(facet.seen) == 2


def _straight(facets: Sequence[Facet]) -> Floats:
    """The squared correlations of ranks, where both facets have an order."""
    if len(facets) < 2:
        return np.zeros((len(facets),) * 2)
    ordered = list(map(_is_ordered, facets))
    squares = np.corrcoef([each.ranks for each in facets]) ** 2 * np.outer(ordered, ordered)
    return beyond_chance(squares, len(facets[0].values), 2)


def _explained(facets: Sequence[Facet]) -> tuple[Floats, Floats]:
    if not facets:
        return np.zeros((0, 0)), np.zeros((0, 0))
    some = thin(len(facets[0].values), _MOST_ROWS)
    rows = len(some)
    explained = [_as_numbers(each)[:, some] for each in facets]
    starts = np.cumsum([0, *map(len, explained[:-1])])
    values = np.vstack(explained)
    counts = np.count_nonzero(values, axis=1)
    values -= values.mean(axis=1, keepdims=True)

    # One product sums every facet over the bins of every other.
    bins = np.array([each.bins[some] for each in facets])
    edges = np.cumsum([0, *(bins.max(axis=1) + 1)])
    places = (bins + edges[:-1, None]).T.ravel()
    members = csc_array((np.ones(len(places)), places, np.arange(rows + 1) * len(facets)))
    sizes = np.bincount(places)
    sums = members @ np.ascontiguousarray(values.T)
    between = np.add.reduceat(sums**2 / np.maximum(sizes, 1)[:, None], edges[:-1])
    totals = np.vecdot(values, values) + 1e-300
    used = np.add.reduceat(sizes > 0, edges[:-1], dtype=int)[:, None]

    whole = np.add.reduceat(between, starts, axis=1) / np.add.reduceat(totals, starts)
    # A rare level is explained by chance by any column that happens to single out its rows.
    common = np.minimum(counts, np.where(counts < rows, rows - counts, rows)) >= _LEAST_LEVEL_ROWS
    best = np.maximum.reduceat(between / totals * common, starts, axis=1)
    return beyond_chance(whole, rows, used), beyond_chance(best, rows, used)


def _as_numbers(facet: Facet) -> Floats:
    """Its ranks, or an indicator for each of its commonest levels."""
    if not facet.nominal or facet.cycle == "year":
        # Its least value often means "none", which another column may mark too. Scaled down, that
        # counts as a level but adds nothing to the whole.
        return np.array([facet.ranks, 1e-6 * (facet.places == 0)])
    commonest = np.argsort(-facet.counts, kind="stable")[:_MOST_LEVELS]
    return (facet.places == commonest[:, None]).astype(float)


def _in_a_sum(facet: Facet) -> Floats:
    """Its values; or its common levels but the commonest."""
    if facet.cycle:
        return np.zeros((0, len(facet.values)))
    return _as_numbers(facet)[1:] if facet.levels else facet.values[None]


def _precision(columns: Floats) -> Floats:
    """The inverse of their correlations, steadied so that an exact sum has one too."""
    x = columns[:, thin(columns.shape[1], _MOST_ROWS)]
    known = np.isfinite(x)
    x = np.where(known, x - x.mean(axis=1, where=known, keepdims=True), 0)
    x /= np.abs(x).max(axis=1, keepdims=True) + 1e-300
    x /= np.sqrt(np.vecdot(x, x))[:, None] + 1e-300
    moments = Moments.of(np.vstack([x, x[:1]]).T)  # The response plays no part.
    root = ridge(moments, np.full(len(x), 1e8)).root
    return root @ root.T
