"""The time zone behind a column's offsets, such as +01:00 in winter and +02:00 in summer."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Mask
from unbend.tables.cells.survey import MinMax

Spells = Mapping[tuple[int, int], MinMax]  # See `Survey.spells`.
OWN_CLOCKS = "local"  # In place of a zone, where the offsets are those of no one place.
# One place for each of the common ways in which clocks change.
_ZONES = (
    "Europe/Berlin", "Europe/London", "Europe/Athens", "Europe/Moscow", "Atlantic/Azores",
    "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles",
    "America/Anchorage", "America/Halifax", "America/St_Johns", "America/Mexico_City",
    "America/Havana", "America/Santiago", "America/Sao_Paulo", "America/Asuncion",
    "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem", "Asia/Beirut",
    "Asia/Tehran", "Europe/Istanbul", "Africa/Cairo", "Africa/Casablanca",
)  # fmt: skip


def offset_name(minutes: int) -> str:
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))


def is_named(zone: str) -> bool:
    """Whether it has rules, as Europe/Oslo has and +02:00 has not."""
    return zone[:1].isalpha() and zone != OWN_CLOCKS


def find_zone(spells: Spells) -> str:
    return next((zone for zone in _ZONES if spells and keeps_to(spells, zone)), OWN_CLOCKS)


def keeps_to(spells: Spells, zone: str) -> bool:
    """Whether each offset is the one that the zone had at that time."""
    days = np.array([(spell.low, spell.high) for spell in spells.values()]).ravel()
    utc = _times(days)
    try:
        local = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    except pl.exceptions.ComputeError:  # No rules go by that name here.
        return False
    ahead = (local.dt.replace_time_zone(None) - utc).dt.total_minutes()
    return np.array_equal(ahead, np.repeat([offset for offset, _ in spells], 2))


def comes_twice(days: Floats, zone: str) -> Mask:
    """Which local times lie in the hour that is repeated when the clocks go back."""
    try:
        zoned = _times(days).dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    except pl.exceptions.ComputeError:
        return np.zeros(len(days), bool)
    return zoned.is_null().to_numpy()


def _times(days: Floats) -> pl.Series:
    return pl.Series(np.rint(days * 86_400_000)).cast(pl.Int64).cast(pl.Datetime("ms"))
