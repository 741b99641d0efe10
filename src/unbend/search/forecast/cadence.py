"""The rule that a table's times keep: an even step, times of the week, or days of the month."""

from collections.abc import Iterator

import numpy as np

from unbend.model.cadence import (
    EVERY_DAY,
    LAST_DAY,
    MONTH_DAYS,
    SECONDS,
    WEEK,
    Cadence,
    MonthDay,
    months_of,
    schedule,
    week_seconds,
)
from unbend.passes.blocks import Floats

_LEAST_WEEKS = 3  # Before a time of the week that never occurs is taken to be closed.
_RECENT = 120  # The dates from which the days of the month are learned.
_MOST_A_MONTH = 4
_ON_RULE = 0.7  # Of the dates. Holidays move up to a quarter of the first working days.
_WORKING = (1, 2, 3, 4, 5)


def learn_cadence(times: Floats, is_date: bool, regular: float) -> Cadence:
    """`times` are distinct and in order. `regular` is the share of steps that make a rule."""
    gaps = np.diff(times)
    if not is_date:
        return Cadence("number", float(gaps[np.isclose(gaps, _usual(gaps), rtol=0.02)].mean()))
    return _by_month(times[-_RECENT:], regular) or _by_clock(times)


def _usual(gaps: Floats) -> float:
    """A gap that does occur, and that missing periods do not lengthen."""
    return float(np.quantile(gaps, 0.3, method="lower"))


def _by_clock(times: Floats) -> Cadence:
    step = max(_usual(np.rint(np.diff(times) * SECONDS)), 1.0)
    slots, counts = np.unique(week_seconds(times), return_counts=True)
    slots = slots[counts >= counts.max() / 4]
    if len(slots) >= WEEK / step or np.median(counts) < _LEAST_WEEKS:
        return Cadence("second", step)
    # On Mondays and Thursdays, say, no one gap is the period.
    step = step if step <= SECONDS else WEEK / len(slots)
    return Cadence("second", step, slots=tuple(slots.tolist()))


def _by_month(times: Floats, regular: float) -> Cadence | None:
    """None unless days of the month tell each next date better than an even step does."""
    dates = np.floor(times)
    gaps = np.diff(dates)
    months = months_of(dates)
    count = int(np.ceil(np.median(np.unique(months, return_counts=True)[1])))
    even = np.mean(gaps == _usual(gaps))
    if count > _MOST_A_MONTH or not gaps.all() or (even == 1 and count > 1):
        return None
    rules = _best_days(dates, count)
    step = 1 if count > 1 else max(round(_usual(gaps) / MONTH_DAYS), 1)
    planned = schedule(rules, np.arange(months[0] - 1, months[-1] + 2)).ravel()
    on_rule = np.isin(dates, planned)
    follows = on_rule[:-1] & on_rule[1:] & (np.diff(np.searchsorted(planned, dates)) == step)
    # A meter is read monthly, though on no set day.
    monthly = np.mean(np.diff(months) > 0) >= regular and np.median(gaps) > 28 and even < regular
    # July and August are equally long, but their first days are a month apart.
    plain = count == 1 and rules[0].weekdays == EVERY_DAY and follows.all()
    if monthly or plain or (on_rule.mean() >= _ON_RULE and follows.mean() > even):
        return Cadence("month", step, days=rules)
    return None


def _best_days(dates: Floats, count: int) -> tuple[MonthDay, ...]:
    """The rule that most dates meet, then the best for the other dates, and so on."""
    months = np.unique(months_of(dates) + np.arange(-1, 2)[:, None])
    rules = tuple(_month_days())
    planned = schedule(rules, months)
    met = np.isin(planned, dates)
    chosen = []
    for _ in range(count):
        chosen.append(best := int(met.sum(axis=0).argmax()))
        met &= ~np.isin(planned, planned[:, best])
    return tuple(rules[k] for k in sorted(set(chosen), key=lambda k: planned[:, k].mean()))


def _month_days() -> Iterator[MonthDay]:
    """Of two that fit alike, the earlier is likelier."""
    days = (LAST_DAY, *range(1, LAST_DAY))
    yield from map(MonthDay, days)
    yield MonthDay(1, _WORKING)
    for day in days:
        yield MonthDay(day, _WORKING, "backward")
        yield MonthDay(day, _WORKING)
    for weekday in range(1, 8):
        yield MonthDay(LAST_DAY, (weekday,), "backward")
        yield from (MonthDay(day, (weekday,)) for day in (1, 8, 15, 22))
    for week in _WORKING, (1, 2, 3, 4, 5, 6), (7, 1, 2, 3, 4):
        for shift in range(10):
            yield MonthDay(1, week, shift=shift)
            yield MonthDay(LAST_DAY, week, "backward", -shift)
    yield from (MonthDay(LAST_DAY, shift=-shift) for shift in range(1, 4))
