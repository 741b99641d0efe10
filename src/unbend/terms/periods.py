"""The period of a column of times, as a term that goes up by 1 from each period to the next.

A model saves the term, so new rows are lagged by the calendar of its training rows.
"""

from collections.abc import Callable, Iterator

import numpy as np

from unbend.passes.blocks import Floats, Ints

_LEAST_SPAN = 21  # Days, before a weekday that never occurs is taken to be closed.
_JITTER = 0.25  # Of a period: how far a time may lie from its place on an even grid.
_WEEKEND = (6, 7)


def period_term(
    name: str, dated: bool, times: Floats, groups: Floats, evaluate: Callable[[str], Floats]
) -> str | None:
    """Of the calendars that the times keep to, that with fewest gaps; None if they keep to none.

    `name` is the column's, quoted. The distinct `times` are in order within their `groups`, and
    `evaluate` gives a term's value at each.
    """
    follows = np.diff(groups) == 0
    if not follows.any():
        return None
    found: dict[str, int] = {}
    for count in _counts(name, dated, times, np.diff(times)[follows]):
        steps = np.diff(evaluate(count))[follows].astype(int)
        if steps.all():  # Otherwise two times share a period.
            step = np.gcd.reduce(steps)
            found[f"({count}) / {step}"] = int(np.count_nonzero(steps == step))
    return max(found, key=found.__getitem__, default=None)


def _counts(name: str, dated: bool, times: Floats, gaps: Floats) -> Iterator[str]:
    """Terms that count some unit of time. Of two that fit alike, the earlier is likelier."""
    whole = not (times % 1).any()
    if dated:
        yield from _of_dates(name, times)
    elif whole:
        yield from _of_whole_numbers(name, times)
    if dated or not whole:
        yield from _evenly_spaced(name, times, gaps)


def _of_dates(name: str, times: Floats) -> Iterator[str]:
    yield f"12 * year({name}) + month({name})"
    yield f"floor({name})"
    weekdays = _open_weekdays(times)
    if len(weekdays) < 7:
        days = ", ".join(map(str, weekdays))
        within = " + ".join(f"(weekday({name}) > {day})" for day in weekdays)
        count = f"{len(weekdays)} * (({name} + 3) %/% 7) + {within}"
        yield f"ifelse(weekday({name}) %in% c({days}), {count}, NA)"


def _open_weekdays(days: Floats) -> Ints:
    """1 is Monday. A short table shows only whether its weekends are closed."""
    seen = np.unique((np.floor(days).astype(int) + 3) % 7 + 1)
    if np.ptp(days) >= _LEAST_SPAN:
        return seen
    return np.arange(1, 8 if np.isin(_WEEKEND, seen).any() else 6)


def _of_whole_numbers(name: str, times: Floats) -> Iterator[str]:
    """Besides plain numbers, a year with its month or quarter, as in 202312 or 20234."""
    yield name
    for base, count in (100, 12), (100, 4), (10, 4):
        years, parts = np.divmod(times, base)
        if ((years >= 1000) & (years <= 9999) & (parts >= 1) & (parts <= count)).all():
            yield f"{count} * ({name} %/% {base}) + {name} %% {base}"


def _evenly_spaced(name: str, times: Floats, gaps: Floats) -> Iterator[str]:
    """Such as hours, half months, weeks whose day shifts, or months written as 1990.083."""
    rough = gaps[gaps < 1.5 * gaps.min()].mean()
    step = float(gaps.sum() / np.round(gaps / rough).sum())
    start = float(times[0])
    places = (times - start) / step
    if np.abs(places - np.round(places)).max() < _JITTER:
        yield f"round(({name} - ({start!r})) / {step!r})"
