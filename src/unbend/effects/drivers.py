"""What drives a searched model's target: groups of columns, ranked, each with one change."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import scattered
from unbend.effects.contrasts import Contrast, Period
from unbend.effects.debiased import SearchedEffects
from unbend.effects.facets import Facet
from unbend.effects.need import Need, Needs
from unbend.effects.paths import Bend, Path, means_along
from unbend.effects.records import Amount, Difference, PairEffect
from unbend.effects.support import fewer_rows
from unbend.effects.values import following_values, leading_values
from unbend.effects.what_ifs import WhatIfs
from unbend.passes.blocks import Block, Floats

_PROBED_ROWS = 64
_FOLLOWS = 0.1  # The least tie with the leader, for a date's period to be moved with it.
_PLAINER = 0.8  # A leader with many levels must explain more than a number, by this factor.
_MANY_LEVELS = 12
_TWIN = 0.98  # A leader that explains this share of what the best does is as good.
_SHAPELY = 0.02  # The least share of a driver whose shape is told.
_MATERIAL = 0.25  # The share of a change by which another driver must alter it, to make a pair.
_FALSE_DRIVERS = 0.15  # How many drivers of pure noise may be called clear, on average,
_MOST_CHANCE = 0.05  # and the most often that any one may.
_MOST_PAIRS = 2
_SELECTED = 1.25  # A bend or a pair was picked for being large, so its limits count as wider.


@dataclass(frozen=True, eq=False)
class Group:
    columns: tuple[str, ...]  # The leader first.
    leader: Facet
    size: float  # The sd of its part in the predictions, over the target's.
    share: float
    need: Need


class Driver(NamedTuple):
    group: Group
    clear: bool
    examined: bool = False  # Whether its change was sought.
    path: Path | None = None  # None if too few rows differ.
    found: Difference = Difference(0)
    bend: Bend | None = None  # Only one that the limits bear out.
    seasons: Sequence[Period] = ()  # Other periods along which its date moves the target.
    ratio: float | None = None  # Of the two means, where effects multiply.
    elasticity: float | None = None

    @property
    def amount(self) -> Amount | None:
        return Amount.of(self.found) if math.isfinite(self.found.estimate) else None


class DriverCurve(NamedTuple):
    """The change to each place on the path from the driver's own start, by the same estimator."""

    driver: Driver
    path: Path
    changes: list[Amount | None]


class Drivers:
    """Works out only what is asked for, and that once."""

    def __init__(
        self, estimator: SearchedEffects, what_ifs: WhatIfs, needs: Needs, multiplies: bool
    ) -> None:
        self.estimator = estimator
        self.what_ifs = what_ifs
        self._needs = needs
        self._multiplies = multiplies
        self._paths: dict[Group, Path | None] = {}
        self._answers: dict[Contrast, Difference] = {}

    @cached_property
    def groups(self) -> list[Group]:
        """The largest first. Each predictor is in one."""
        estimator = self.estimator
        alone = ([name] for name in estimator.sizes if name not in estimator.facets)
        members = [*estimator.ties.groups, *alone]
        parts = [np.nan_to_num(sum(map(estimator.shares.__getitem__, own))) for own in members]
        sizes = np.array([part.std() for part in parts])
        shares = sizes**2 / (sizes @ sizes or 1)
        groups = []
        for k in np.argsort(-shares.round(12), kind="stable"):
            leader = self._leader(members[k], parts[k])
            columns = leader.column, *(name for name in members[k] if name != leader.column)
            groups.append(
                Group(columns, leader, float(sizes[k]), float(shares[k]), self._needs.of(columns))
            )
        return groups

    def _leader(self, columns: Sequence[str], part: Floats) -> Facet:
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
        merits = [
            f.explains(part) * (_PLAINER if len(f.levels) > _MANY_LEVELS else 1) for f in facets
        ]
        # Of twins, a table usually has the one that people know first.
        rivals = (
            f for f, merit in zip(facets, merits, strict=True) if merit >= _TWIN * max(merits)
        )
        return min(rivals, key=lambda each: estimator.predictors.index(each.column))

    def _moves(self, facet: Facet) -> bool:
        return len(facet.seen) > 1 and len(leading_values(facet, self.what_ifs.as_levels)) > 1

    def may_be_clear(self, group: Group, inflation: float = 1.0) -> bool:
        chance = min(_FALSE_DRIVERS / len(self.groups), _MOST_CHANCE)
        return group.share > 0 and group.need.is_clear(chance, inflation)

    def of(self, groups: Sequence[Group]) -> list[Driver]:
        """The same passes serve them all, and the pairs."""
        contrasts = [contrast for _, _, both in self._pair_contrasts for contrast in both]
        for group, path in zip(groups, map(self._path, groups), strict=True):
            if path:
                bend = self._bend(group, path)
                contrasts += (path.contrast(*m) for m in (path.ends, *(bend.moves if bend else ())))
        self._ask(contrasts)
        return list(map(self._driver, groups))

    def unexamined(self, group: Group) -> Driver:
        return Driver(group, self.may_be_clear(group))

    def _ask(self, contrasts: Sequence[Contrast]) -> None:
        new = [each for each in dict.fromkeys(contrasts) if each not in self._answers]
        self._answers |= {c: found for c, (found, _) in self.what_ifs.ask(new, set(new)).items()}

    def _driver(self, group: Group) -> Driver:
        if (path := self._path(group)) is None:
            return Driver(group, self.may_be_clear(group), examined=True)
        found = self._answers[path.contrast(*path.ends)]
        clear = self.may_be_clear(group, found.inflation)
        driver = Driver(group, clear, True, path, found)
        if not clear or driver.amount is None:
            return driver
        bend = self._bend(group, path)
        seasons = self.estimator.seasons.get(path.leader.column, ())
        driver = driver._replace(
            bend=bend if bend and self._bears_out(path, bend) else None,
            seasons=[each for each in seasons if each != path.leader.cycle],
        )
        if not (
            self._multiplies
            and driver.amount
            and driver.amount.clear
            and min(found.base, found.base + found.estimate) > 0
        ):
            return driver
        ratio = 1 + found.estimate / found.base
        to, start = path.x[list(path.ends)].tolist()
        elasticity = math.log(ratio) / math.log(to / start) if path.is_power else None
        return driver._replace(ratio=ratio, elasticity=elasticity)

    def _bend(self, group: Group, path: Path) -> Bend | None:
        return path.bend if group.share >= _SHAPELY and self.may_be_clear(group) else None

    def _bears_out(self, path: Path, bend: Bend) -> bool:
        answers = (self._answers[path.contrast(*move)] for move in bend.moves)
        return all(each.estimate - _SELECTED * each.reach > bend.least for each in answers)

    def _path(self, group: Group) -> Path | None:
        if group not in self._paths:
            self._paths[group] = self._traced(group) if self._moves(group.leader) else None
        return self._paths[group]

    def _traced(self, group: Group) -> Path:
        leader = group.leader
        as_levels = self.what_ifs.as_levels
        others = [facet for name in group.columns[1:] if (facet := self._follower(leader, name))]
        x = leading_values(leader, as_levels)
        values = np.array([x, *following_values(leader, x, others, as_levels)])
        facets = [leader, *others]
        means = means_along(self.estimator.model, *self._probed, facets, values)
        # A mean beyond all the target's values shows that such rows do not occur.
        least, most = self.estimator.target_range
        if np.count_nonzero(possible := (least <= means) & (means <= most)) > 1:
            values = values[:, possible]
            means = means[possible]
        return Path(facets, values, means, self._multiplies)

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

    @cached_property
    def _pair_contrasts(self) -> list[tuple[Path, Path, list[Contrast]]]:
        """The larger driver makes its change, with the other at each end of its own."""
        rank = {name: k for k, group in enumerate(self.groups) for name in group.columns}
        pairs = dict.fromkeys(
            tuple(sorted(map(rank.__getitem__, p))) for p in self.estimator.tested_pairs
        )
        found = []
        for ranks in (pair for pair in pairs if pair[0] != pair[1]):
            groups = [self.groups[k] for k in ranks]
            if all(map(self.may_be_clear, groups)):
                first, second = map(self._path, groups)
                if first and second:
                    to, start = map(first.change, first.ends)
                    held = map(second.change, second.ends[::-1])
                    found.append((first, second, [Contrast(to + h, start + h) for h in held]))
            if len(found) == _MOST_PAIRS:
                break
        return found

    @property
    def pairs(self) -> list[PairEffect]:
        """Where one driver clearly changes what another goes with."""
        self.of(())
        pairs = []
        for first, second, contrasts in self._pair_contrasts:
            move = second.move(*second.ends)
            held = [
                move._replace(to=end, start=None)
                for end in (move.start, move.to)
                if end is not None
            ]
            low, high = (self._answers[each] for each in contrasts)
            if self._differ(low, high):
                amounts = [Amount.of(low), Amount.of(high)]
                pairs.append(PairEffect(first.move(*first.ends), held, amounts))
        return pairs

    def _differ(self, low: Difference, high: Difference) -> bool:
        """Beyond chance and by enough to matter; also as ratios, where effects multiply anyway."""
        for scale in (1.0, high.base / (low.base or np.nan))[: 1 + self._multiplies]:
            gap = abs(high.estimate - scale * low.estimate)
            chance = _SELECTED * math.hypot(scale * low.reach, high.reach)
            size = max(abs(high.estimate), abs(scale * low.estimate))
            if not (gap > chance and gap > _MATERIAL * size):
                return False
        return True

    def fewer_rows(self, paths: Sequence[Path]) -> list[int]:
        """For each, the rows at or beyond the rarer end of its leader's change."""
        contrasts = [path.move(*path.ends).contrast() for path in paths]
        counts = fewer_rows(self.estimator.source, contrasts, self.what_ifs.as_levels)
        return [counts[each] for each in contrasts]

    def curves(self, drivers: Collection[Driver]) -> list[DriverCurve]:
        """Of those that have a change."""
        traced = [(each, each.path) for each in drivers if each.path and each.amount]
        contrasts = {
            path: [path.contrast(place, path.ends[1]) for place in range(len(path.x))]
            for _, path in traced
        }
        self._ask([c for own in contrasts.values() for c in own if c.change != c.against])

        def change(contrast: Contrast) -> Amount | None:
            if contrast.change == contrast.against:
                return Amount(0.0, 0.0, 0.0)
            found = self._answers[contrast]
            return Amount.of(found) if math.isfinite(found.estimate) else None

        return [DriverCurve(each, path, [*map(change, contrasts[path])]) for each, path in traced]
