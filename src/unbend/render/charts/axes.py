"""Where an axis starts and ends, and how its numbers and names are written."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from matplotlib import dates, ticker

from unbend.passes.blocks import Floats
from unbend.render.charts.marks import Area, Axis, Bars, Dots, Line, Mark, Panel, Rule
from unbend.terminal import printable, shorten, width

Side = Literal["x", "y"]
_MARGIN = 0.04
_MOST_STEPS = 6
_MOST_NAMES = 12
_LONGEST_NAME = 14
_UNITS = {"B": 1e9, "M": 1e6, "k": 1e3, "": 1}
_SUFFIXES = {"B": 2e9, "M": 2e6, "k": 2e4}  # Each is used above this size.


def limits(panel: Panel, side: Side) -> tuple[float, float]:
    axis: Axis = getattr(panel, side)
    if axis.limits:
        return axis.limits
    values = np.concatenate([[], *(v for mark in panel.marks for v in _extent(mark, side))])
    values = np.log10(values[values > 0]) if axis.kind == "log" else values
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    margin = _MARGIN * (high - low)
    if margin <= 1e-14 * abs(high):
        margin = 0.1 * abs(high) or 1.0
    if axis.kind == "log":
        return 10 ** (low - margin), 10 ** (high + margin)
    grounded = side == "y" and any(isinstance(mark, Bars) for mark in panel.marks)
    return low if grounded else low - margin, high + margin


def _extent(mark: Mark, side: Side) -> Iterator[Floats]:
    match mark:
        case Dots() | Line(guide=False):
            yield np.asarray(getattr(mark, side), dtype=np.float64)
        case Area(guide=False):
            yield from [mark.x] if side == "x" else [mark.lower, mark.upper]
        case Bars():
            yield mark.edges if side == "x" else np.append(mark.heights, 0)
        case Rule() if mark.axis == side:
            yield np.array([mark.at])


def ticks(
    axis: Axis, ends: tuple[float, float], room: int | None
) -> tuple[ticker.Locator, ticker.Formatter]:
    """As many as fit in `room` characters; an upright axis has no such limit."""
    if axis.kind == "hidden":
        return ticker.NullLocator(), ticker.NullFormatter()
    if axis.kind == "named":
        places, names = zip(*named_ticks(axis, room), strict=True)
        return ticker.FixedLocator(places), ticker.FixedFormatter(names)
    if axis.kind == "date":
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        return locator, dates.ConciseDateFormatter(locator, show_offset=False)  # type: ignore[no-untyped-call]
    if axis.kind == "log":
        return ticker.LogLocator(numticks=5), ticker.StrMethodFormatter("{x:g}")
    longest = max(map(len, tick_labels(ends)))
    steps = _MOST_STEPS if room is None else min(max(room // (longest + 2), 2), _MOST_STEPS)
    return _locator(steps), _TickFormatter()


def named_ticks(axis: Axis, room: int | None) -> list[tuple[float, str]]:
    """Across, a few names are all kept but cut short; of many, some are skipped."""
    count = len(axis.names)
    if room is None:
        step = -(-count // _MOST_NAMES)
        cells = _LONGEST_NAME
    elif count <= _MOST_STEPS and axis.names[0][0]:
        step = 1
        cells = min(room // count - 1, _LONGEST_NAME)
    else:
        cells = min(max(width(name) for _, name in axis.names), _LONGEST_NAME)
        step = -(-count * (cells + 2) // room)
    # A long name at the very end would stick out of the panel.
    sticks_out = room is not None and not axis.names[0][0] and cells > 4
    ticks = axis.names[:-1] if sticks_out else axis.names
    return [(place, fitted(name, cells)) for place, name in ticks[::step]]


def tick_labels(ends: tuple[float, float]) -> list[str]:
    return _TickFormatter().format_ticks(list(_locator(_MOST_STEPS).tick_values(*ends)))


def _locator(count: int) -> ticker.MaxNLocator:
    return ticker.MaxNLocator(count, steps=[1, 2, 5, 10])


class _TickFormatter(ticker.Formatter):
    """Short, and complete in themselves: no offset or multiplier stands in a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        if len(values) < 2:
            return [self(value) for value in values]
        largest = max(map(abs, values))
        step = abs(values[1] - values[0])
        digits = min(3 + int(np.log10(largest / step)), 15)
        suffix = next((s for s, least in _SUFFIXES.items() if least < largest < 1e13), "")
        unit = _UNITS[suffix]

        def written(value: float) -> str:
            if abs(value) < 1e-9 * step:
                return "0"
            short = float(f"{value / unit:.{digits}g}")
            return f"{short:.15g}{suffix}" if 1e-4 <= largest < 1e13 else f"{value:.{digits}g}"

        return [written(value).replace("-", "−") for value in values]


def fitted(text: str, cells: int) -> str:
    """Printable, and cut in the middle if too long: names often differ only at their ends."""
    text = printable(text)
    if width(text) <= cells:
        return text
    tail = shorten(text[::-1], cells * 2 // 5 + 1)[-2::-1]
    return shorten(text, cells - width(tail)) + tail
