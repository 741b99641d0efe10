"""Arrow's extension types: a name, and some settings, that give stored values another meaning."""

import json
from typing import Any

import numpy as np
import polars as pl

from unbend.passes.blocks import Ints
from unbend.tables.cells.binary import spell_uuids
from unbend.tables.sheet import emptied

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
# From pandas' names for the periods shorter than a day, old and new, to NumPy's.
_CLOCK_UNITS = {"h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_CLOCK_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def from_polars(cells: pl.Series) -> pl.Series:
    """Polars keeps an extension's name beside the stored values, and does nothing with it."""
    kind: Any = cells.dtype
    if not hasattr(kind, "ext_name"):
        return cells
    return from_extension(cells.ext.storage(), kind.ext_name(), kind.ext_metadata() or "")


def from_extension(stored: pl.Series, name: str, settings: str) -> pl.Series:
    """As Arrow's specification asks, an unknown extension is read as it is stored."""
    match name:
        case "pandas.period":
            starts = _period_starts(stored.fill_null(0).to_numpy(), json.loads(settings)["freq"])
            return emptied(pl.Series(starts), stored.is_null())
        case "pandas.interval":
            return _bins(stored, json.loads(settings)["closed"])
        case "arrow.uuid":
            return spell_uuids(stored)
        case "arrow.bool8":
            return stored != 0
    return stored


def _period_starts(ordinals: Ints, frequency: str) -> Any:
    """pandas counts single periods from 1970, even for "2M". An anchor is where a period ends."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A", "Q", "M"):
        length = {"Q": 3, "M": 1}.get(unit, 12)
        months = length * ordinals + _MONTHS.index(anchor or "DEC") - 11
        return months.astype("datetime64[M]").astype("datetime64[D]")
    if unit == "W":  # Week 0 of those that end on a Sunday starts on 22 December 1969.
        later = (_WEEKDAYS.index(anchor or "SUN") + 1) % 7
        return (7 * ordinals - 10 + later).astype("datetime64[D]")
    if unit == "B":
        return np.busday_offset(np.datetime64("1970-01-01"), ordinals)
    if unit == "D":
        return ordinals.astype("datetime64[D]")
    return ordinals.astype(f"datetime64[{_CLOCK_UNITS[unit]}]").astype("datetime64[us]")


def _bins(ends: pl.Series, closed: str) -> pl.Series:
    """Labels such as (0, 5], as pandas prints them."""
    left, right = (end.cast(pl.String) for end in ends.struct.unnest())
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    labels = opening + left + ", " + right + closing
    return labels.str.replace_all(r"(:[0-9]{2})\.0+\b", "$1")
