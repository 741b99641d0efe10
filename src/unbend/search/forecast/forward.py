"""Scores a candidate by refitting it at each of some late origins, with its penalties held.

A refit takes the later rows' cross-products off the whole sample's, so it costs nothing by row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dposv

from unbend.passes.blocks import Floats, Ints
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.holdout import Split
from unbend.search.score.levels import Shrinker
from unbend.search.score.scorer import Scorer, Solver
from unbend.solvers.least_squares import Solution
from unbend.terms.expressions import Arithmetic, Expression

_STEADYING = 1e-9  # Of a column's sum of squares: it may be constant before an origin.


class _Path(Candidate):
    """Penalties that the marginal likelihood set do not flatter forward errors much."""

    @property
    def optimism(self) -> float:
        return 1 + self.picked / self.scorer.gram.weight


@dataclass(frozen=True, eq=False)
class Forecaster(_Path):
    """`held_out` is from the origin just before each row."""

    # (origins, rows): how far the forecast from each origin before that one differs; or NaN.
    staler: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @cached_property
    def losses(self) -> Floats:
        """Each row's mean over near and far origins, so that a trend must hold at a distance."""
        shifts = np.nan_to_num(self.staler[: self.scorer.rows.settings.scored_origins - 1])
        own = _Path(**{each.name: getattr(self, each.name) for each in fields(Candidate)})
        paths = (replace(own, held_out=self.held_out + shift) for shift in (0, *shifts))
        return np.mean([each.losses for each in paths], axis=0)


class Origins:
    """For one set of weights, the cross-products of the rows before each origin."""

    def __init__(self, gram: GramCache, splits: Sequence[Split], boosts: Floats) -> None:
        """`boosts` restore the weight that each origin's last rows have lost to their age."""
        self.gram, self.splits, self.boosts = gram, splits, boosts
        self.late = np.concatenate([tested for tested, _ in splits])
        self.starts = np.cumsum([0, *(len(tested) for tested, _ in splits)])
        self._count = -1

    def _update(self) -> None:
        """The intercept is the last column."""
        gram, count = self.gram, self.gram.width
        if count == self._count:
            return
        self._count, self._rows = count, np.vstack([*gram.at(self.late), gram.intercept[self.late]])
        whole = np.eye(count + 1)
        whole[:-1, :-1] = gram.products
        self._before: list[Floats] = []
        for start, stop in zip(self.starts[-2::-1], self.starts[:0:-1], strict=True):
            whole = whole - self._rows[:, start:stop] @ self._rows[:, start:stop].T
            self._before.insert(0, whole)

    def errors(self, places: Ints, solution: Solution, left: Floats) -> Floats:
        """(origins, late rows). `left` is the whole fit's residual, as a cached column."""
        self._update()
        gram, used, slopes = self.gram, places[solution.kept], solution.slopes[solution.kept]
        own = (
            np.zeros(len(used)) if solution.penalties is None else solution.penalties[solution.kept]
        )
        columns, late = np.append(used, self._count), left[self.late]
        steadying = _STEADYING * np.append(gram.products.diagonal()[used], 1) + 1e-300
        penalties, pull = np.append(own, 0), np.append(own * slopes, 0)
        moves = np.zeros((len(self.splits), self._count + 1))
        pulls = [self._rows[:, a:b] @ late[a:b] for a, b in pairwise(self.starts)]
        lost = np.cumsum(pulls[::-1], axis=0)[::-1]
        for move, before, gone, boost in zip(moves, self._before, lost, self.boosts, strict=True):
            system = before.take(columns, axis=0).take(columns, axis=1)
            system.flat[:: len(columns) + 1] += penalties / boost + steadying
            gradient = pull * (1 - 1 / boost) - gone[columns]
            move[columns] = dposv(system.T, gradient, overwrite_a=True)[1]
        if gram.shrinker is None:
            return (late - moves @ self._rows) / gram.root_weights[self.late]
        moved = (left - gram.combine(used, m[used]) - m[-1] * gram.intercept for m in moves)
        return np.array([*map(self._relevelled, moved, self._shrinkers)])

    @cached_property
    def _shrinkers(self) -> list[Shrinker]:
        gram, rows = self.gram, np.arange(len(self.gram.weights))
        assert gram.shrinker is not None
        return [
            gram.shrinker.reweighted(gram.weights * boost * ~np.isin(rows, removed))
            for (_, removed), boost in zip(self.splits, self.boosts, strict=True)
        ]

    def _relevelled(self, left: Floats, earlier: Shrinker) -> Floats:
        """With the absorbed levels' effects from the earlier rows alone."""
        count = len(self.gram.weights)
        partial = left[:count] / self.gram.root_weights
        partial += earlier.spread(left[count:] / earlier.by_level**0.5)
        return (partial - earlier.split(partial[None])[0][0])[self.late]


@dataclass(frozen=True, eq=False, kw_only=True)
class ForwardScorer(Scorer):
    origins: Origins
    half_life: float = np.inf  # In the time column's units.
    recency: Expression | None = None  # What the Gram cache's weights have been multiplied by.

    def weighing(self, given: Expression | None) -> Expression | None:
        both = given and self.recency and Arithmetic((given, self.recency), ("*",))
        return both or given or self.recency

    def candidate(
        self, parts: Sequence[Part], solver: Solver, bends: dict[Number, Bend]
    ) -> Forecaster:
        gram, origins, count = self.gram, self.origins, len(self.response)
        places, solution = gram.places(parts), solver(self.moments(parts))
        left = self.centred[0] - gram.combine(places, solution.slopes)
        forecasts = self.response[origins.late] - origins.errors(places, solution, left)
        own = np.repeat(np.arange(len(forecasts)), np.diff(origins.starts))
        origin = own - np.arange(self.rows.settings.tested_origins)[:, None]
        paths = np.full((len(origin), count), np.nan)
        paths[:, origins.late] = np.where(
            origin >= 0, forecasts[np.maximum(origin, 0), np.arange(len(own))], np.nan
        )
        fitted = self.response - left[:count] / gram.root_weights
        found = tuple(parts), solver, solution, fitted, paths[0], np.zeros(count), bends
        return Forecaster(self, *found, staler=paths[1:] - paths[0])
