"""Whether a table is many series, and what they have in common: periods, cycles and columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from unbend.findings.forecast import Cycle
from unbend.passes.blocks import Block, Floats
from unbend.search.forecast.seasons import numbered_period, phase
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.categories import MONTHS, WEEKDAYS
from unbend.search.inputs.forms import Form, learn_forms
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.series.grid import Grid
from unbend.search.series.seasons import Phases
from unbend.search.series.weeks import WEEKS, week_of_year
from unbend.terms.expressions import Arithmetic, Column, Constant, DatePart, Expression, Fill
from unbend.terms.transforms import Log

_YEAR = 365.25
_MOST_CLOCK_PLACES = 48


def many_series(problem: Problem, training: Training) -> Timeline | None:
    """None unless there are several, with enough periods, and no option rules their paths out."""
    time = problem.options.folds.time
    if time not in problem.predictors or not problem.metric.squares or not problem.may_curve:
        return None
    if problem.readings[time].kind == "category" or training.sample.missing(time).any():
        return None
    if len(np.unique(training.sample.numbers(time))) < problem.settings.forecast.least_periods:
        return None
    timeline = Timeline.of(problem, training)
    return timeline if timeline.series and usable_forms(problem, training) else None


def usable_forms(problem: Problem, training: Training) -> list[Form]:
    """Those under which effects add, and those under which they multiply."""
    return [each for each in learn_forms(problem, training) if multiplies(each) or _adds(each)]


def multiplies(form: Form) -> bool:
    return form.name == "log_link" or form.back.steps == (Log(),)


def _adds(form: Form) -> bool:
    return not (form.linked or form.back.steps)


@dataclass(frozen=True)
class OwnCycle:
    """One in which each series has a season of its own."""

    name: Cycle
    place: Expression  # Counted from 0.
    count: int
    length: float  # In the time column's units.

    def places(self, column: str, times: Floats) -> Floats:
        return self.place.evaluate(Block({column: times}, np.arange(len(times))))

    def phases(self, grid: Grid) -> Phases:
        places = np.clip(self.places(grid.column, grid.times), 0, self.count - 1).astype(int)
        return Phases(places, self.count, round(self.length / grid.step))


def own_cycles(timeline: Timeline, grid: Grid) -> list[OwnCycle]:
    """Those that the table goes round often enough, the shortest first."""
    cycles = _of_dates(timeline, grid) if timeline.is_date else _of_numbers(timeline, grid)
    span = grid.step * len(grid.times)
    turns = timeline.rules.least_turns
    return [each for each in cycles if 1.5 * grid.step <= each.length <= span / turns]


def _of_dates(timeline: Timeline, grid: Grid) -> Iterator[OwnCycle]:
    time = Fill(Column(timeline.column), timeline.end)
    step = timeline.cadence.length
    weekday = _less_1(DatePart(time, "weekday"))
    if step < 0.9:
        count = min(round(1 / step), _MOST_CLOCK_PLACES)
        clock = binned(DatePart(time, "clock"), 24, count)
        yield OwnCycle("day", clock, count, 1)
        yield OwnCycle("week", nested(weekday, clock, count), 7 * count, 7)
    elif step < 4:
        yield OwnCycle("week", weekday, 7, 7)
    month = _less_1(DatePart(time, "month"))
    if 14.5 < step < 28:  # Twice a month.
        days = DatePart(Column(timeline.column), "monthday").evaluate(timeline.latest)
        half = Arithmetic((DatePart(time, "monthday"), Constant(float(days.mean()))), (">",))
        yield OwnCycle("year", nested(month, half, 2), 24, _YEAR)
    elif step >= 28:
        count = min(max(round(_YEAR / step), 1), 12)
        yield OwnCycle("year", binned(month, 12, count), count, _YEAR)
    elif step == 7:
        yield OwnCycle("year", week_of_year(time, grid), WEEKS, _YEAR)
    elif step >= 0.9:
        count = min(round(_YEAR / step), WEEKS)
        yield OwnCycle("year", binned(_less_1(DatePart(time, "yearday")), 366, count), count, _YEAR)


def _of_numbers(timeline: Timeline, grid: Grid) -> Iterator[OwnCycle]:
    mean = grid.typical
    rows = Block({grid.column: grid.times}, np.arange(len(mean)))
    period = round(numbered_period(replace(timeline, times=grid.times), rows, mean))
    if period > 1:
        step = timeline.cadence.length
        name: Cycle = "year" if step < 0.6 and 1000 < timeline.end < 2200 else "steps"
        yield OwnCycle(name, Fill(_less_1(phase(timeline, period)), 0.0), period, period * step)


def _less_1(counted: Expression) -> Expression:
    return Arithmetic((counted, Constant(1.0)), ("-",))


def binned(place: Expression, whole: int, count: int) -> Expression:
    if count == whole and not (isinstance(place, DatePart) and place.part == "clock"):
        return place
    return Arithmetic((place, Constant(float(count)), Constant(float(whole))), ("*", "%/%"))


def nested(outer: Expression, inner: Expression, count: int) -> Expression:
    return Arithmetic((outer, Constant(float(count)), inner), ("*", "+"))


def periods_ahead(timeline: Timeline, grid: Grid, cycles: list[OwnCycle]) -> int:
    """The distance to which the forecast is tested."""
    rules = timeline.settings.series
    longest = cycles[-1].phases(grid).length if cycles else 1
    wanted = longest * math.ceil(rules.least_ahead / longest)
    return max(min(wanted, int(rules.most_ahead * len(grid.times))), 1)


def place_names(cycle: OwnCycle, dated: bool) -> list[str]:
    """Each is named by its start."""
    count = cycle.count
    if not dated:
        return [f"period {k + 1}" for k in range(count)]
    if cycle.name == "year":
        if count <= 12:
            return [MONTHS[-(-12 * k // count)] for k in range(count)]
        if count == 24:
            return [f"{half} {month}" for month in MONTHS for half in ("early", "late")]
        year = np.datetime64("2000-01-01").astype(float) + np.arange(366)  # A leap year.
        places = cycle.places(cycle.place.columns[0], year)
        starts = np.flatnonzero(places != np.roll(places, 1))
        days = (date(2000, 1, 1) + timedelta(int(k)) for k in starts[places[starts].argsort()])
        lead = "week of " if count == WEEKS else ""
        return [f"{lead}{MONTHS[day.month - 1]} {day.day}" for day in days]
    if count == 7 and cycle.name == "week":
        return list(WEEKDAYS)
    in_a_day = count if cycle.name == "day" else count // 7
    clock = ["{:02}:{:02}".format(*divmod(1440 * k // in_a_day, 60)) for k in range(in_a_day)]
    return clock if cycle.name == "day" else [f"{day} {at}" for day in WEEKDAYS for at in clock]
