"""Finds each driver's leader, and the path along which its columns move."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbend.effects.changes import scattered
from unbend.effects.debiased import SearchedEffects
from unbend.effects.facets import Facet
from unbend.effects.need import Need
from unbend.effects.paths import DriverPath, ShiftPath, means_along
from unbend.effects.values import following_values, leading_values, usual_part
from unbend.passes.blocks import Block, Floats

_PROBED_ROWS = 64
_FOLLOWS = 0.1  # The least tie with the leader, for a date's period to be moved with it.
_PLAINER = 0.8  # A leader with many levels must explain more than a number, by this factor.
_TWIN = 0.9  # A leader that explains this share of what the best does is as good.


@dataclass(frozen=True, eq=False)
class Group:
    columns: tuple[str, ...]  # The leader first.
    leader: Facet
    part: Floats  # In the predictions of a few rows, over the target's sd.
    size: float  # The sd of that.
    share: float
    need: Need


class Tracer:
    """`as_levels` are the numbers that the model takes as levels."""

    def __init__(
        self,
        estimator: SearchedEffects,
        as_levels: Collection[str],
        lags: Mapping[str, tuple[str, ...]],
        multiplies: bool,
    ) -> None:
        self.estimator = estimator
        self._as_levels = as_levels
        self._lags = lags
        self._multiplies = multiplies
        self._paths: dict[Group, DriverPath | None] = {}

    def leader(self, columns: Sequence[str], part: Floats) -> Facet:
        """Among the columns that the model uses, the one that tells most of their part."""
        estimator = self.estimator
        used = [name for name in columns if estimator.sizes[name]] or columns[:1]
        facets = [f for n in used for f in estimator.facets.get(n) or estimator.facets_of(n)]
        if len(facets) == 1:
            return facets[0]
        # A date set to one day would bring that day's season with it, so whole years stand in.
        yearly = {each.column for each in facets if each.cycle == "year" and self._moves(each)}
        facets = [each for each in facets if each.cycle or each.column not in yearly]

        facets = list(filter(self._moves, facets)) or facets[:1]
        merits = [f.explains(part) * (_PLAINER if f.has_many_levels else 1) for f in facets]
        # Of twins, a table usually has the one that people know first.
        rivals = (
            f for f, merit in zip(facets, merits, strict=True) if merit >= _TWIN * max(merits)
        )
        return min(rivals, key=lambda each: estimator.predictors.index(each.column))

    def _moves(self, facet: Facet) -> bool:
        return len(facet.seen) > 1 and len(leading_values(facet, self._as_levels)) > 1

    def path(self, group: Group) -> DriverPath | None:
        """None if too few rows differ."""
        if group not in self._paths:
            self._paths[group] = self._traced(group) if self._moves(group.leader) else None
        return self._paths[group]

    def beside(self, path: DriverPath, other: DriverPath) -> DriverPath:
        """With the other driver held where this one moves the model most."""
        own, place = np.divmod(np.arange(len(path.x) * len(other.x)), len(other.x))
        facets = [*path.facets, *other.facets]
        values = np.vstack([path.values[:, own], other.values[:, place]])
        rows, fitted = self._probed
        few = slice(None, None, 4)
        means = means_along(self.estimator.model, rows.take(few), fitted[few], facets, values)
        by_place = means.reshape(len(path.x), -1).T
        paths = [replace(path, means=each, held=(other, k)) for k, each in enumerate(by_place)]
        return paths[int(np.argmax([each.rise for each in paths] * other.weights))]

    def _traced(self, group: Group) -> DriverPath:
        leader = group.leader
        as_levels = self._as_levels
        if leader.column not in as_levels and (shift := self.estimator.shift(leader.column)):
            places = np.array([[0.0, 1.0]])
            return ShiftPath([leader], places, places[0], self._multiplies, shift=shift)
        others = [facet for name in group.columns[1:] if (facet := self._follower(leader, name))]
        x = leading_values(leader, as_levels)
        values = np.array([x, *following_values(leader, x, others, as_levels, group.part)])
        facets = [leader, *others]
        means = means_along(self.estimator.model, *self._probed, facets, values)
        # A mean beyond all the target's values shows that such rows do not occur.
        least, most = self.estimator.target_range
        possible = (least <= means) & (means <= most)
        if others:  # Their jumps from place to place are no part of the leader's curve.
            usual = usual_part(leader, x, group.part) * self.estimator.spread
            means = usual + np.median(means - usual)
        if np.count_nonzero(possible) > 1:
            values = values[:, possible]
            means = means[possible]
        lags = tuple(lag for facet in facets for lag in self._lags.get(facet.column, ()))
        return DriverPath(facets, values, means, self._multiplies, lags)

    def _follower(self, leader: Facet, name: str) -> Facet | None:
        """Of a date, the period most tied to the leader. With dates, only what is tied follows."""
        ties = self.estimator.ties
        facets = [each for each in self.estimator.facets[name] if len(each.seen) > 1]
        if any(each.cycle == "year" for each in facets):
            facets = [each for each in facets if each.cycle]
        facet = max(facets, key=lambda each: ties.between(leader, each))
        dated = any(
            each.cycle or each.dated
            for g in (name, leader.column)
            for each in self.estimator.facets[g]
        )
        return None if dated and ties.between(leader, facet) < _FOLLOWS else facet

    @cached_property
    def _probed(self) -> tuple[Block, Floats]:
        rows = scattered(self.estimator.few, _PROBED_ROWS)
        return rows, self.estimator.model.fitted(rows)
