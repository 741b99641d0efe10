"""Days since 1970 from ISO text, since SQL engines share no date function."""

import re
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.export.symbols import Symbol
from unbend.tables.cells.period_codes import first_day
from unbend.tables.cells.zones import OWN_CLOCKS
from unbend.terms.columns import look_up


def read_iso_date(cell: Symbol) -> Any:
    make = cell.graph.make
    text = make("text", cell)
    offset = make("offset", text)
    clock = make("iso", make("clock", text, offset), offset)
    places = (1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 9)
    year, month, day, hour, minute, second = (make("digits", clock, detail=at) for at in places)
    whole = first_day(year, month) + day - 1
    real = (abs(month - 6.5) < 6) & (day > 0) & (whole < first_day(year, month + 1))
    real &= (hour < 24) & (minute < 60) & (second < 61)
    seconds = whole * 86400 + hour * 3600 + minute * 60 + second
    # A database gives a zoned time on the session's clock, which may not be the model's.
    sign = make("ahead", offset)
    if cell.detail.utc or cell.detail.zone not in ("", OWN_CLOCKS):
        signed = make("signed", offset)
        hours, minutes = (make("digits", signed, detail=(start, 2)) for start in (2, 4))
        utc = seconds - sign * (hours * 3600 + minutes * 60)
        local = utc if cell.detail.utc else utc + _ahead_of_utc(utc, cell.detail.zone)
        seconds = np.where(sign == 0, seconds, local)
    elif not cell.detail.zone:
        real &= sign == 0
    return np.where(real, seconds / 86400, np.nan)


def _ahead_of_utc(utc: Any, zone: str) -> Any:
    """In seconds; NaN outside the years from 1970 to 2059, if the clocks change."""
    if re.fullmatch("[+-][0-9]{2}:[0-9]{2}", zone):
        return int(f"{zone[0]}1") * (int(zone[1:3]) * 3600 + int(zone[4:]) * 60)
    times = pl.datetime_range(
        date(1970, 1, 1), date(2060, 1, 1), "30m", time_zone="UTC", eager=True
    )
    instants = times.dt.epoch("s").to_numpy()
    try:
        local = times.dt.convert_time_zone(zone)
    except pl.exceptions.ComputeError:
        raise UnbendError(
            f"SQL needs the rules of the time zone {zone!r}, and there are none by that name."
            " Export to python or r."
        ) from None
    clock = local.dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    ahead = clock - instants
    if not len(changes := np.flatnonzero(np.diff(ahead)) + 1):
        return int(ahead[0])
    breaks = instants[[0, *changes, -1]]
    table = np.array([np.nan, ahead[0], *ahead[changes], np.nan])
    return look_up(np.searchsorted(breaks, utc, side="right"), table)
