"""A forecast in words: how far it was tested, its trend and its seasons."""

from collections.abc import Iterator

from unbend.findings.forecast import Forecast, Holiday, Trend
from unbend.findings.summary import FitSummary
from unbend.model.cadence import MONTH_DAYS
from unbend.render.targets import search_words
from unbend.render.wording import compared, number_text, rounded, signed
from unbend.tables.wording import counted, listed, quoted

_MOST_HOLIDAYS = 3
_DAYS = {
    "year": 365.25,
    "month": MONTH_DAYS,
    "week": 7,
    "day": 1,
    "hour": 1 / 24,
    "minute": 1 / 1440,
}
_RIVALS = {
    "year": "repeating the last year",
    "week": "repeating the last week",
    "steps": "repeating the last cycle",
    "none": "repeating the last value",
}
CYCLES = {"year": "the year", "week": "the week", "day": "the day", "steps": "its cycle"}


def _length(forecast: Forecast, distance: float) -> str:
    """As in "18 months": in the longest unit of which there are a few."""
    if not forecast.dated:
        return counted(max(round(distance / forecast.period), 1), "period")
    units = [name for name, days in _DAYS.items() if days > forecast.period / 4] or ["year"]
    unit = next((name for name in units if distance >= 4 * _DAYS[name]), units[-1])
    return counted(max(round(distance / _DAYS[unit]), 1), unit)


def against_naive(summary: FitSummary) -> Iterator[str]:
    forecast = summary.forecast
    if forecast and (found := forecast.backtest) and search_words(summary).has_naive_rival:
        given = " with the other columns' actual values" if forecast.needs else ""
        yield (
            f"Forecasting up to {_length(forecast, found.distance)} ahead{given}, it is"
            f" {compared(found.against_naive, _RIVALS[found.cycle])}."
        )


def forecast_topics(summary: FitSummary) -> dict[str, list[str]]:
    if (forecast := summary.forecast) is None:
        return {}
    topics = {"Trend": [trend_words(forecast, forecast.trend)]} if forecast.trend else {}
    if seasons := list(season_words(summary, forecast)):
        topics["Seasons"] = [" ".join(seasons)]
    return topics | {"Ahead": [ahead_words(forecast)]}


def trend_words(forecast: Forecast, trend: Trend) -> str:
    now = rounded(trend.now)
    later = rounded(trend.later)
    move = f"{'rises' if trend.later > trend.now else 'falls'} to {later} in"
    if now == later:
        move = "stays there for"
    distance = _length(forecast, trend.distance)
    said = f"With all else averaged, the level ends at {now} and {move} {distance}."
    if trend.half_life is not None:
        said += f" A row {_length(forecast, trend.half_life)} old counts half."
    return said


def season_words(summary: FitSummary, forecast: Forecast) -> Iterator[str]:
    for season in forecast.seasons:
        places = list(zip(season.means, season.places, strict=True))
        low, high = (f"{rounded(mean)} ({place})" for mean, place in (min(places), max(places)))
        yield f"Over {CYCLES[season.cycle]}, from {low} to {high}."
    if days := forecast.holidays:
        named = [f"{day.name} ({holiday_change(summary, day)})" for day in days[:_MOST_HOLIDAYS]]
        yield f"Days apart: {listed(named, len(days))}."


def holiday_change(summary: FitSummary, day: Holiday) -> str:
    words = search_words(summary)
    return signed(words.change_scale * day.change, 2) + words.change_unit


def ahead_words(forecast: Forecast) -> str:
    end = number_text(forecast.end, forecast.dated)
    said = (
        f"The rows end at {end}; those over {_length(forecast, forecast.tested)} later are flagged."
    )
    if forecast.needs:
        return f"{said} Future rows need {listed([*map(quoted, forecast.needs)])}."
    each = f" for each {listed([*map(quoted, forecast.series)])}" if forecast.series else ""
    return f"{said} predict --ahead N gives the next N periods{each}."
