"""What drives a searched model's target: groups of columns, ranked, each with one change."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unbend.effects.contrasts import Contrast, Period
from unbend.effects.debiased import SearchedEffects
from unbend.effects.need import Needs
from unbend.effects.paths import Bend, DriverPath, ShiftPath
from unbend.effects.records import Amount, Difference, PairEffect
from unbend.effects.support import fewer_rows
from unbend.effects.tracing import Group, Tracer
from unbend.effects.what_ifs import WhatIfs

_TIMID = 1.3  # Times the sd of a driver's part: a smaller change hides what it does.
SLIGHT = 0.005  # A driver with a smaller share is named, but gets no line of its own.
_SIZEABLE = 0.02  # The least share of a driver whose shape is told.
_HIDDEN = 20.0  # Times less often, where the change itself does not show the link.
_STRIKING = 2.0  # Times its reach: such a change is clear, though it was picked for being large.
_MATERIAL = 0.25  # The share of a change by which another driver must alter it, to make a pair.
_FALSE_DRIVERS = 0.15  # How many drivers of pure noise may be called clear, on average,
_MOST_CHANCE = 0.05  # and the most often that any one may.
_MOST_PAIRS = 2
_SELECTED = 1.25  # A bend or a pair was picked for being large, so its limits count as wider.


class Driver(NamedTuple):
    group: Group
    clear: bool
    examined: bool = False  # Whether its change was sought.
    path: DriverPath | None = None  # None if too few rows differ.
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
    path: DriverPath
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
        self._tracer = Tracer(estimator, what_ifs.as_levels, what_ifs.lags, multiplies)
        self._paths: dict[Group, DriverPath | None] = {}
        self._answers: dict[Contrast, Difference] = {}

    @cached_property
    def groups(self) -> list[Group]:
        """The largest first. Each predictor is in one."""
        estimator = self.estimator
        placed = {*estimator.ties.columns, *estimator.held}
        alone = ([name] for name in estimator.sizes if name not in placed)
        members = [*estimator.ties.groups, *alone]
        parts = [np.nan_to_num(sum(map(estimator.shares.__getitem__, own))) for own in members]
        sizes = np.array([part.std() for part in parts])
        shares = sizes**2 / (sizes @ sizes or 1)
        groups = []
        for k in np.argsort(-shares.round(12), kind="stable"):
            leader = self._tracer.leader(members[k], parts[k])
            columns = leader.column, *(name for name in members[k] if name != leader.column)
            groups.append(
                Group(
                    columns,
                    leader,
                    parts[k],
                    float(sizes[k]),
                    float(shares[k]),
                    self._needs.of(columns),
                )
            )
        return groups

    def may_be_clear(self, group: Group, inflation: float = 1.0, caution: float = 1.0) -> bool:
        chance = min(_FALSE_DRIVERS / len(self.groups), _MOST_CHANCE)
        return group.share > 0 and group.need.is_clear(chance / caution, inflation)

    def is_promising(self, group: Group) -> bool:
        """Whether it may turn out clear, once its change is worked out."""
        return self.may_be_clear(group) or (group.share >= _SIZEABLE and group.need.error_rises)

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
        # Many slight terms can drown one strong line in a test of them all.
        striking = self.is_promising(group) and abs(found.estimate) > _STRIKING * found.reach
        # A link that the change itself does not show needs far more evidence.
        caution = _HIDDEN if abs(found.estimate) <= found.reach else 1
        clear = striking or self.may_be_clear(group, found.inflation, caution)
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

    def _bend(self, group: Group, path: DriverPath) -> Bend | None:
        told = group.share >= _SIZEABLE and self.may_be_clear(group) and not path.held
        return path.bend if told else None

    def _bears_out(self, path: DriverPath, bend: Bend) -> bool:
        answers = (self._answers[path.contrast(*move)] for move in bend.moves)
        return all(each.estimate - _SELECTED * each.reach > bend.least for each in answers)

    def _path(self, group: Group) -> DriverPath | None:
        """A driver whose change averages out is shown beside a larger one that it acts with."""
        if group not in self._paths:
            path = self._tracer.path(group)
            spread = group.size * self.estimator.spread
            if path and path.rise < _TIMID * spread and self.may_be_clear(group):
                partner = next((larger for larger, own in self._pairs if own is group), None)
                if partner and (other := self._tracer.path(partner)):
                    beside = self._tracer.beside(path, other)
                    path = beside if beside.rise > 2 * path.rise else path
            self._paths[group] = path
        return self._paths[group]

    @cached_property
    def _pairs(self) -> list[tuple[Group, Group]]:
        """Drivers that share terms, the strongest pair first; and in each the larger first."""
        rank = {name: k for k, group in enumerate(self.groups) for name in group.columns}
        ranks = (sorted(map(rank.__getitem__, pair)) for pair in self.estimator.tested_pairs)
        pairs = dict.fromkeys((self.groups[j], self.groups[k]) for j, k in ranks if j != k)
        return [pair for pair in pairs if all(map(self._may_pair, pair))]

    def _may_pair(self, group: Group) -> bool:
        """A column that is only shifted has no value at which to be held."""
        return self.may_be_clear(group) and not self.estimator.shift(group.leader.column)

    @cached_property
    def _pair_contrasts(self) -> list[tuple[DriverPath, DriverPath, list[Contrast]]]:
        """The larger driver makes its change, with the other at each end of its own."""
        found = []
        sizeable = [pair for pair in self._pairs if pair[1].share >= SLIGHT]
        for pair in sizeable[:_MOST_PAIRS]:
            first, second = map(self._tracer.path, pair)
            if first and second:
                to, start = map(first.change, first.ends)
                held = map(second.change, second.ends[::-1])
                found.append((first, second, [Contrast(to + h, start + h) for h in held]))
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

    def fewer_rows(self, paths: Sequence[DriverPath]) -> list[int]:
        """For each, the rows at or beyond the rarer end of its leader's change, if it has ends."""
        contrasts = [path.move(*path.ends).contrast() for path in paths]
        counts = fewer_rows(self.estimator.source, contrasts, self.what_ifs.as_levels)
        return [counts.get(each, self.estimator.model.rows) for each in contrasts]

    def curves(self, drivers: Collection[Driver]) -> list[DriverCurve]:
        """Of those that have a change."""
        traced = [(each, each.path) for each in drivers if each.path and each.amount]
        traced = [(each, path) for each, path in traced if not isinstance(path, ShiftPath)]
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
