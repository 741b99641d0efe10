"""What repeats, at the table's own resolution."""

from collections.abc import Iterator

import numpy as np

from unbend.engine.parts import Part
from unbend.model.cadence import LAST_DAY, first_days, schedule
from unbend.passes.blocks import Block, Floats
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.categories import calendar, cycle, date_part
from unbend.terms.curves import Curve
from unbend.terms.design import Basis, Factor, Numeric
from unbend.terms.expressions import (
    Arithmetic,
    Column,
    Constant,
    DatePart,
    Expression,
    Fill,
)
from unbend.terms.names import quote

_PERIODS = (4, 5, 7, 12, 24, 52)  # Tried where the times are mere counts.
_FRACTION = 0.6  # A shorter step is a share of a year, or of some other cycle.
_TRADING_MONTHS = 36
_MOST_PHASES = 96
_YEAR_KNOTS = 122


def seasons(timeline: Timeline, sample: Block, y: Floats) -> Iterator[Part]:
    column = timeline.column
    step = timeline.cadence.length
    if not timeline.is_date:
        yield from _numbered(timeline, sample, y)
        return
    time = Fill(Column(column), timeline.end)
    monthly = timeline.cadence.unit == "month"
    for factor in calendar(column, sample, timeline.span, timeline.settings.columns):
        seen_again = len(sample) >= timeline.rules.least_turns * factor.width
        if seen_again and monthly == (date_part(factor) == "month"):
            yield _levels(factor)
    if timeline.span >= timeline.settings.columns.season_days and not monthly:
        label = f"season({quote(column)})"
        waves = timeline.rules.year_waves
        yield _waves(label, DatePart(time, "yearday"), 1, 366, waves)
    if timeline.span >= 2 and step < 0.4 / 24:  # Too many times of day for a level each.
        yield _waves(f"clock({quote(column)})", DatePart(time, "clock"), 0, 24, 24)
    if step == 1 and timeline.span >= 120:
        yield from map(
            _levels, cycle(f"monthday({quote(column)})", DatePart(time, "monthday"), sample)
        )
    if len(timeline.cadence.days) > 1:
        yield from _within_month(timeline, time, sample)
    elif monthly and timeline.cadence.step == 1 and len(timeline.times) >= _TRADING_MONTHS:
        yield _trading_days(column, time)


def weekend(timeline: Timeline) -> Numeric:
    weekday = DatePart(Fill(Column(timeline.column), timeline.end), "weekday")
    off = Arithmetic((weekday, Constant(5.0), Constant(2 / 7)), (">", "-"))
    return Numeric(f"weekend({quote(timeline.column)})", off)


def _levels(factor: Factor) -> Part:
    return Part(
        "levels", (factor,), (0,), np.ones(factor.width), cycles=(date_part(factor) or "season",)
    )


def _waves(label: str, place: Expression, first: float, period: float, count: int) -> Part:
    """Sines and cosines, the faster ones damped."""
    share = np.linspace(0, 1, _YEAR_KNOTS + 1)
    order = np.arange(1.0, count + 1)
    angles = 2 * np.pi * order[:, None] * share
    values = np.vstack([np.sin(angles), np.cos(angles)])
    curve = Curve(tuple((first + period * share).tolist()), tuple(map(tuple, values.tolist())))
    spread = np.tile(1 / order, 2)
    cycle = place.part if isinstance(place, DatePart) else "season"
    return Part("season", (Basis(label, place, curve),), spread=spread, cycles=(cycle,))


def _within_month(timeline: Timeline, time: Expression, sample: Block) -> Iterator[Part]:
    """A level for each of a month's periods. A date is in the one whose usual day is nearest."""
    months = np.arange(48)
    usual = (schedule(timeline.cadence.days, months) - first_days(months)[:, None]).mean(axis=0) + 1
    start, *edges = ((usual + np.append(usual[-1] - LAST_DAY, usual[:-1])) / 2).round(1).tolist()
    day = Arithmetic(
        (DatePart(time, "monthday"), Constant(start), Constant(float(LAST_DAY))), ("-", "%%")
    )
    passed = [Arithmetic((day, Constant(edge - start)), (">",)) for edge in edges]
    place = Arithmetic((Constant(1.0), *passed), ("+",) * len(passed))
    for factor in cycle(f"part_of_month({quote(timeline.column)})", place, sample):
        yield Part("levels", (factor,), (0,), np.ones(factor.width), cycles=("monthday",))


def _trading_days(column: str, time: Expression) -> Part:
    """Which weekdays a month has five of. Its first weekday and its length settle that."""
    first = Arithmetic((time, DatePart(time, "monthday"), Constant(1.0)), ("-", "+"))
    short = DatePart(Arithmetic((first, Constant(31.0)), ("+",)), "monthday")  # 32 less its length.
    kind = Arithmetic(
        (Constant(4.0), short, Constant(7.0), DatePart(first, "weekday")), ("-", "*", "+")
    )
    extra, start = np.divmod(np.arange(28), 7)
    fives = ((np.arange(7)[:, None] - start) % 7 < extra) - extra / 7
    # Working days against the weekend, and then each day for itself.
    values = np.vstack([fives[:5].sum(axis=0), fives])
    curve = Curve(tuple(np.arange(1.0, 29).tolist()), tuple(map(tuple, values.tolist())))
    spread = 0.2 * np.append(1.0, np.full(7, 0.7))
    return Part(
        "season",
        (Basis(f"weekdays_in_month({quote(column)})", kind, curve),),
        spread=spread,
        cycles=("month",),
    )


def _numbered(timeline: Timeline, sample: Block, y: Floats) -> Iterator[Part]:
    """Fractions of a year go round once a year. Counts may go round in one of the usual periods."""
    time = Column(timeline.column)
    count = len(timeline.times)
    label = f"season({quote(timeline.column)})"
    if (
        period := numbered_period(timeline, sample, y)
    ) < 2 or count < timeline.rules.least_turns * period:
        return
    if abs(period - round(period)) > 0.02 or period > _MOST_PHASES:
        share = Arithmetic((Fill(time, timeline.end), Constant(1.0)), ("%%",))
        yield _waves(label, share, 0, 1, int(min(period / 2, timeline.rules.year_waves)))
        return
    yield from map(_levels, cycle(label, phase(timeline, round(period)), sample))


def phase(timeline: Timeline, period: int) -> Expression:
    """From 1 to `period`. Counts start a cycle at 1, and fractions of a year at 0."""
    step = timeline.cadence.step
    first = float(timeline.times[0])
    start = first - step * ((round(first / step) - (step >= _FRACTION)) % period + 0.5)
    steps = Arithmetic((Column(timeline.column), Constant(start), Constant(step)), ("-", "%/%"))
    return Arithmetic((steps, Constant(float(period)), Constant(1.0)), ("%%", "+"))


def numbered_period(timeline: Timeline, sample: Block, y: Floats) -> float:
    """In steps; 1 where nothing repeats. Changes from step to step leave the trend out."""
    step = timeline.cadence.step
    times = timeline.times
    if step < _FRACTION:
        return 1 / step
    place = np.searchsorted(times, sample.numbers(timeline.column))
    changes = np.diff(np.bincount(place, y) / np.bincount(place))
    steps = np.rint((times[1:] - times[0]) / step).astype(int)

    def strength(period: int) -> float:
        sums, rows = (
            np.bincount(steps % period, each) for each in (changes - changes.mean(), None)
        )
        explained = np.sum(sums**2 / np.maximum(rows, 1))
        left = max(changes.var() * len(changes) - explained, 1e-300) / (len(changes) - period)
        return float(explained / (period - 1) / left)

    yearly = times[0] > 1000 and times[-1] < 2200 and step == 1
    found = {each: strength(each) for each in _PERIODS if 3 * each <= len(changes) and not yearly}
    best = max(found, key=found.__getitem__, default=1)
    return best if found.get(best, 0) > timeline.rules.least_f + 12 / best else 1
