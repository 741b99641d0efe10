"""A forecast in words: how far it was tested, its trend and its seasons."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unbend.findings.effects import EffectSummary
from unbend.findings.forecast import Forecast, Season, Trend
from unbend.findings.summary import FitSummary
from unbend.model.horizon import MONTH_DAYS, SECONDS
from unbend.render.ratios import compared
from unbend.render.wording import rounded, signed
from unbend.tables.wording import counted, listed, quoted

_SHORT_COVERAGE = 0.88
_MOST_HOLIDAYS = 3
_UNITS = (
    ("year", 365.25),
    ("month", MONTH_DAYS),
    ("week", 7),
    ("day", 1),
    ("hour", 1 / 24),
    ("minute", 1 / 1440),
)
_RIVALS = {
    "year": "repeating the last year",
    "week": "repeating the last week",
    "steps": "repeating the last cycle",
    "none": "repeating the last value",
}
CYCLES = {"year": "the year", "week": "the week", "day": "the day", "steps": "its cycle"}


def length(forecast: Forecast, distance: float) -> str:
    """As in "18 months": in the longest unit of which there are a few."""
    if not forecast.dated:
        return counted(max(round(distance / forecast.period), 1), "period")
    units = [(name, distance / days) for name, days in _UNITS if days > forecast.period / 4]
    fitting = (each for each in units if each[1] >= 4 or abs(each[1] - 1) < 0.01)
    name, count = next(fitting, (units or [("year", distance / 365.25)])[-1])
    return counted(max(round(count), 1), name)


def moment(forecast: Forecast, time: float) -> str:
    if not forecast.dated:
        return f"{time:.7g}"
    written = str(np.datetime64(round(time * SECONDS), "s").astype("datetime64[m]"))
    return written.replace("T", " ").removesuffix(" 00:00")


def against_naive(summary: FitSummary) -> list[str]:
    forecast = summary.forecast
    if forecast is None or (found := forecast.backtest) is None or summary.yes_no:
        return []
    said = f"Forecasting up to {length(forecast, found.distance)} ahead"
    said += " with the other columns' actual values" * bool(forecast.needs) + ", it is"
    return [f"{said} {compared(found.against_naive, _RIVALS[found.cycle])}."]


def forecast_warnings(summary: FitSummary) -> list[str]:
    coverage = (
        summary.cv.shown.coverage if summary.cv and summary.cv.scheme.kind == "time" else None
    )
    if coverage is None or coverage >= _SHORT_COVERAGE:
        return []
    return [
        f"95% intervals held only {coverage:.0%} of later rows. Those periods broke with their past"
        " and the next may too, so plan on a wider range than the bounds give."
    ]


def besides_time(summary: FitSummary, effects: EffectSummary) -> EffectSummary:
    """The time's effects average over all the past, where Trend and Seasons tell of the present."""
    if summary.forecast is None or summary.forecast.trend is None:
        return effects
    time = summary.forecast.column
    return replace(
        effects,
        effects=tuple(each for each in effects.effects if each.move.column != time),
        unclear=tuple(name for name in effects.unclear if name != time),
        entangled=tuple(name for name in effects.entangled if name != time),
        untold=tuple(name for name in effects.untold if name != time),
    )


def forecast_topics(summary: FitSummary) -> dict[str, list[str]]:
    if (forecast := summary.forecast) is None:
        return {}
    topics = {"Trend": [trend_words(forecast, forecast.trend)]} if forecast.trend else {}
    if seasons := list(season_words(forecast)):
        topics["Seasons"] = [" ".join(seasons)]
    return topics | {"Ahead": [ahead_words(forecast)]}


def trend_words(forecast: Forecast, trend: Trend) -> str:
    now, later = rounded(trend.now), rounded(trend.later)
    move = (
        "stays there"
        if now == later
        else f"{'rises' if trend.later > trend.now else 'falls'} to {later}"
    )
    averaged = ["seasons"] * bool(forecast.seasons) + ["series"] * bool(forecast.series)
    averaged += ["other columns"] * bool(forecast.needs)
    said = f"The level{f', averaged over {listed(averaged)},' if averaged else ''} ends at {now}"
    said += f" and {move} {'for' if now == later else 'in'} {length(forecast, trend.distance)}."
    if trend.half_life is not None:
        said += f" A row {length(forecast, trend.half_life)} old counts half."
    return said


def season_words(forecast: Forecast) -> Iterator[str]:
    yield from map(_season, forecast.seasons)
    if days := forecast.holidays:
        named = [f"{day.name} ({signed(day.change, 2)})" for day in days]
        more = f" and {len(days) - _MOST_HOLIDAYS} more" * (len(days) > _MOST_HOLIDAYS)
        yield f"Days apart: {', '.join(named[:_MOST_HOLIDAYS])}{more}."


def _season(season: Season) -> str:
    low, high = (
        f"{rounded(mean)} ({place})"
        for mean, place in (
            pick(zip(season.means, season.places, strict=True)) for pick in (min, max)
        )
    )
    return f"Over {CYCLES[season.cycle]}, from {low} to {high}."


def ahead_words(forecast: Forecast) -> str:
    said = f"The rows end at {moment(forecast, forecast.end)}; those over"
    said += f" {length(forecast, forecast.tested)} later are flagged."
    if forecast.needs:
        return f"{said} Future rows need {listed([*map(quoted, forecast.needs)])}."
    each = f" for each {listed([*map(quoted, forecast.series)])}" if forecast.series else ""
    return f"{said} predict --ahead N gives the next N periods{each}."
