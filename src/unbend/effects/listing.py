"""Which drivers are worked out and printed, and what is said of the rest."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from unbend.effects.drivers import SLIGHT, Driver, Drivers
from unbend.effects.records import PairEffect

_LOOKED_AT = 6  # Drivers that may be clear, for the verdict, besides those that were named.
_MOST_EXAMINED = 50  # For the JSON, likewise.


class Listing(NamedTuple):
    """Each list follows the ranking."""

    shown: Sequence[Driver]
    pairs: Sequence[PairEffect]
    smaller: Sequence[Driver]  # They may well be clear, but there is no room for them.
    doubtful: Sequence[Driver]  # The error rises without them, but by no more than chance.
    unlinked: Sequence[Driver]  # It does not rise.


def every_driver(drivers: Drivers, named: Collection[str]) -> list[Driver]:
    """Of very many, only the first and the `named` get their change worked out."""
    groups = drivers.groups
    few = len(groups) <= _MOST_EXAMINED
    wanted = [
        group
        for rank, group in enumerate(groups)
        if few or (group.share and rank < _MOST_EXAMINED) or set(group.columns) & {*named}
    ]
    examined = dict(zip(wanted, drivers.of(wanted), strict=True))
    return [examined.get(group) or drivers.unexamined(group) for group in groups]


def listing(drivers: Drivers, named: Collection[str], most: int, pairs: int = 2) -> Listing:
    """Up to `most` clear drivers are shown, and any that has a `named` column; and `pairs`."""
    groups = drivers.groups
    asked = [group for group in groups if set(group.columns) & {*named}]
    likely = [g for g in groups if g.share >= SLIGHT and drivers.is_promising(g)][:_LOOKED_AT]
    examined = {each.group: each for each in drivers.of([*likely, *asked])}
    shown: list[Driver] = []
    smaller: list[Driver] = []
    doubtful: list[Driver] = []
    unlinked: list[Driver] = []
    for group in groups:
        driver = examined.get(group) or drivers.unexamined(group)
        if group in asked or (driver.clear and group in examined and len(shown) < most):
            shown.append(driver)
        elif driver.clear:
            smaller.append(driver)
        else:
            (doubtful if group.need.error_rises else unlinked).append(driver)
    return Listing(shown, drivers.pairs[:pairs], smaller, doubtful, unlinked)
