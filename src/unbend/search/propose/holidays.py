"""Days that stand out year after year: a date, a weekday in one week of a month, or near Easter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from unbend.engine.parts import Part
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.search.inputs.categories import MONTHS, WEEKDAYS
from unbend.search.inputs.numbers import Number
from unbend.solvers.evidence import sums
from unbend.terms.dates import date_part
from unbend.terms.design import Numeric
from unbend.terms.expressions import Arithmetic, Constant, DatePart, Expression
from unbend.terms.names import quote

_EASTER = range(-48, 62)  # From Carnival to Corpus Christi.
_TAIL = 0.03  # Of the days.
_RIPPLE = 0.04  # Of the largest run of holidays: how far it bent the fit on other days.
_LEEWAY = 0.2  # Of a holiday's effect.


@dataclass(frozen=True)
class _Rules:
    """Rules of one kind. Each day meets one rule for each row of `met`, or the last, unused."""

    met: Ints
    count: int
    make: Callable[[int], tuple[str, Expression]]
    odds: Floats | float = 0.0  # What each must gain beyond the others, for being less likely.


def holidays(number: Number, residual: Floats) -> Iterator[Part]:
    """The rule that explains most of the days' residuals, and so on while one beats chance."""
    if not number.is_date:
        return
    rules = number.settings.curves
    days, place = np.unique(np.floor(number.values), return_inverse=True)
    if len(days) < 0.6 * max(days[-1] - days[0], number.settings.columns.season_days):
        return
    daily = np.bincount(place, residual) / np.bincount(place)
    left = _standing_out(days, daily, rules.holiday_window)
    kinds = _rules(
        number.filled, Block({number.column: days}, np.arange(len(days))), rules.holiday_odds
    )
    # The rules of all kinds are numbered in a row, and each kind's spare one cannot win.
    firsts = np.cumsum([0, *(kind.count + 1 for kind in kinds)])
    met = np.vstack([kind.met + first for kind, first in zip(kinds, firsts, strict=False)])
    odds = np.concatenate([np.append(np.zeros(kind.count) + kind.odds, np.inf) for kind in kinds])

    def by_rule(values: Floats, days: Mask | slice = slice(None)) -> Floats:
        return sums(met[:, days].ravel(), np.tile(values, len(met)), len(odds))

    years = by_rule(np.ones(len(left)))
    odds[years < 2] = np.inf
    years = np.maximum(years, 2)

    effects = np.zeros(len(left))
    found = dict[int, Floats]()  # The residuals that each rule took up.
    totals = by_rule(left)
    squares = by_rule(left**2)
    for _ in range(rules.most_holidays):
        noise = (1.4826 * np.median(np.abs(left))) ** 2 + 0.1 * left.var() + 1e-300
        noise += (_RIPPLE * np.abs(np.convolve(effects, np.ones(3))).max()) ** 2
        # What each rule's other years would have told about each year: one storm gains nothing.
        unexplained = (squares - totals**2 / years) * (years / (years - 1)) ** 2
        gains = (squares - unexplained) / noise - odds
        if not gains.max() > rules.holiday_charge:
            break
        rule = int(np.argmax(gains.astype(np.float32)))
        on = (met == rule).any(axis=0)
        found.setdefault(rule, left[on])
        effect = float(left[on].mean())
        effects[on] += effect
        after = left[on] - effect
        # A holiday's size varies a little from year to year, and that needs no rule of its own.
        leeway = _LEEWAY * abs(effect)
        after -= after.clip(-leeway, leeway)
        totals += by_rule(after - left[on], on)
        squares += by_rule(after**2 - left[on] ** 2, on)
        left[on] = after

    # If many spikes are left, as in sparse sales, some rules met theirs by luck.
    spread = np.quantile(np.abs(left), 1 - _TAIL) / ndtri(1 - _TAIL / 2)
    least = rules.holiday_charge * spread**2
    for rule, own in found.items():
        if len(own) * (own.mean() - left.mean()) ** 2 <= least:
            continue
        kind = int(np.searchsorted(firsts, rule, side="right")) - 1
        name, test = kinds[kind].make(rule - int(firsts[kind]))
        variable = Numeric(f"holiday({quote(number.column)}, {name})", test)
        optimism = rules.holiday_charge / 2
        yield Part("holiday", (variable,), (), np.full(1, 2.0), optimism, ("yearday",), name)


def _standing_out(days: Floats, residual: Floats, window: int) -> Floats:
    """Against the days around, and against the same day of other months and weeks.

    A fit spreads Christmas over every 25th, and the other eleven would then seem to be holidays.
    """
    padded = np.pad(residual, window, "reflect")
    left = residual - np.median(sliding_window_view(padded, 2 * window + 1), axis=1)
    for part in "monthday", "weekday":
        places = date_part(days, part)
        for place in np.unique(places):
            left[places == place] -= np.median(left[places == place])
    return left


def _rules(time: Expression, days: Block, odds: tuple[float, float, float]) -> list[_Rules]:
    parts = DatePart(time, "yearday"), DatePart(time, "weekday"), DatePart(time, "easter")
    yearday, weekday, easter = (part.evaluate(days).astype(int) for part in parts)

    def test(part: int, operator: str, value: int) -> Expression:
        return Arithmetic((parts[part], Constant(float(value))), (operator,))

    def fixed(rule: int) -> tuple[str, Expression]:
        return _named(rule + 1), test(0, "==", rule + 1)

    def working(rule: int) -> tuple[str, Expression]:
        both = Arithmetic((test(0, "==", rule + 1), test(1, "<", 6)), ("*",))
        return f"{_named(rule + 1)} on a weekday", both

    def moving(rule: int) -> tuple[str, Expression]:
        start = rule // 7 + 1
        day = rule % 7
        tests = test(1, "==", day + 1), test(0, ">=", start), test(0, "<", start + 7)
        return _weekday_named(WEEKDAYS[day], start), Arithmetic(tests, ("*", "*"))

    def paschal(rule: int) -> tuple[str, Expression]:
        offset = _EASTER[rule]
        return f"Easter{offset:+}".removesuffix("+0"), test(2, "==", offset)

    starts = yearday - 1 - np.arange(7)[:, None]
    weeks = np.where((starts >= 0) & (starts < 360), starts * 7 + weekday - 1, 360 * 7)
    near = np.where(np.isin(easter, _EASTER), easter - _EASTER[0], len(_EASTER))
    return [
        _Rules(yearday[None] - 1, 366, fixed),
        _Rules(np.where(weekday < 6, yearday - 1, 366)[None], 366, working, odds[0]),
        _Rules(weeks, 360 * 7, moving, np.repeat(np.where(_counted_weeks(), 1.0, odds[1]), 7)),
        _Rules(near[None], len(_EASTER), paschal, np.where(np.abs(_EASTER) < 3, 0.0, odds[2])),
    ]


@cache
def _counted_weeks() -> list[bool]:
    """By the day of the year on which a week starts, whether it is the first of a month, say."""
    return [_week_of_month(_date(start + 1)) is not None for start in range(360)]


def _date(yearday: int) -> date:
    return date(2000, 1, 1) + timedelta(yearday - 1)


def _weekday_named(weekday: str, start: int) -> str:
    day = _date(start)
    if (week := _week_of_month(day)) is None:
        return f"the {weekday} of {_named(start)} to {_named(start + 6)}"
    return f"the {week} {weekday} of {MONTHS[day.month - 1]}"


def _week_of_month(start: date) -> str | None:
    last = (start + timedelta(7)).day == 1 and start.month != 2  # February's moves in a leap year.
    return "last" if last else {1: "1st", 8: "2nd", 15: "3rd", 22: "4th"}.get(start.day)


def _named(yearday: int) -> str:
    day = _date(yearday)
    return f"{MONTHS[day.month - 1]} {day.day}"
