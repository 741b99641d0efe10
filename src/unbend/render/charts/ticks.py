"""Where an axis has its ticks, and how its numbers and names are written."""

import math
from collections.abc import Sequence

from matplotlib import dates, ticker

from unbend.render.charts.labels import LEVEL, LEVEL_LINES, wrapped
from unbend.render.charts.marks import Axis
from unbend.terminal import width

_MOST_STEPS = 6
_MOST_NAMES = 12
# An axis's margin may pass the years 1 to 9999, which are all that matplotlib can name.
_FIRST_DAY = -719_162
_LAST_DAY = 2_932_896
_UNITS = {"B": 1e9, "M": 1e6, "k": 1e3}
_LONGEST_IN_FULL = 2e4  # So that a year gets no unit.


def ticks(axis: Axis, low: float, high: float, room: int | None = None) -> dict[float, str]:
    """As many as fit in `room` characters; an upright axis has no such limit."""
    if axis.kind == "hidden":
        return {}
    if axis.kind == "named":
        return _named(axis, room)
    if axis.kind == "date":
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        ends = [max(low, _FIRST_DAY), min(high, _LAST_DAY)]
        places = locator.tick_values(*dates.num2date(ends))  # type: ignore[no-untyped-call]
        labels = dates.ConciseDateFormatter(locator).format_ticks(places)  # type: ignore[no-untyped-call]
    elif axis.kind == "log":
        places = ticker.LogLocator(numticks=5).tick_values(low, high)
        labels = [f"{place:g}" for place in places]
    else:
        for steps in range(_MOST_STEPS, 1, -1):
            places = ticker.MaxNLocator(steps, steps=[1, 2, 5, 10]).tick_values(low, high)
            labels = _numbers(places)
            if room is None or steps * (max(map(len, labels)) + 2) <= room:
                break
    return {x: label for x, label in zip(places, labels, strict=True) if low <= x <= high}


def _numbers(values: Sequence[float]) -> list[str]:
    """Short, and complete in themselves: no offset or multiplier stands in a corner."""
    largest = max(map(abs, values))
    fitting = (s for s, unit in _UNITS.items() if max(2 * unit, _LONGEST_IN_FULL) < largest < 1e13)
    suffix = next(fitting, "")
    unit = _UNITS.get(suffix, 1)
    zero = 1e-14 * largest  # Anything less is rounding error.
    return [f"{x / unit:.13g}{suffix}".replace("-", "−") if abs(x) > zero else "0" for x in values]


def _named(axis: Axis, room: int | None) -> dict[float, str]:
    """A few levels are all kept, to be turned if need be; of many names, some are skipped."""
    names = axis.names
    count = len(names)
    step = 1 if axis.every_name else math.ceil(count / _MOST_NAMES)
    edges = names[0][0] == 0
    if room and (edges or count > _MOST_STEPS):
        cells = min(max(width(name) for _, name in names), LEVEL)
        step = math.ceil(count * (cells + 2) / room)
        if edges and cells > 4:  # The last would stick out of the panel.
            names = names[:-1]
    return {place: "\n".join(wrapped(name, LEVEL, LEVEL_LINES)) for place, name in names[::step]}
