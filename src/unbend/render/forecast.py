"""A forecast in words: how far it was tested, its trend and its seasons."""

from collections.abc import Iterator

from unbend.findings.forecast import Backtest, Forecast, Holiday, Trend
from unbend.findings.summary import FitSummary
from unbend.model.cadence import MONTH_DAYS, SECONDS
from unbend.render.vocabulary import search_words
from unbend.render.wording import SAME, change, compared, number_text, rounded, signed
from unbend.tables.wording import counted, listed, quoted

_MOST_HOLIDAYS = 3
_MANY = 20  # So many of a unit may be rounded.
_DAYS = {
    "year": 365.25,
    "month": MONTH_DAYS,
    "week": 7,
    "day": 1,
    "hour": 1 / 24,
    "minute": 1 / 1440,
    "second": 1 / SECONDS,
}
RIVALS = {
    "year": "repeating the last year",
    "week": "repeating the last week",
    "steps": "repeating the last cycle",
    "none": "repeating the last value",
}
CYCLES = {"year": "the year", "week": "the week", "day": "the day", "steps": "its cycle"}


def unit_of(forecast: Forecast, distance: float) -> tuple[str, float]:
    """The longest unit of which there are a few, and its length."""
    if not forecast.dated:
        return "period", forecast.period
    units = [each for each in _DAYS.items() if each[1] > min(forecast.period / 4, 365)]
    return next((each for each in units if distance >= 4 * each[1]), units[-1])


def _length(forecast: Forecast, distance: float) -> str:
    """Roughly, as in "18 months"."""
    unit, length = unit_of(forecast, distance)
    return counted(max(round(distance / length), 1), unit)


def exact_length(forecast: Forecast, distance: float) -> str:
    """To the period, in the longest unit that allows it; or else "about" so many."""
    for unit, length in _DAYS.items() if forecast.dated else ():
        count = round(distance / length)
        if count and abs(count * length - distance) < min(forecast.period, length) / 2:
            return counted(count, unit)
        if count >= _MANY:
            return f"about {counted(count, unit)}"
    return _length(forecast, distance)


def tested_length(forecast: Forecast) -> str:
    """Every sentence that has a distance ahead gets it here."""
    return exact_length(forecast, forecast.tested)


def against_naive(summary: FitSummary) -> Iterator[str]:
    forecast = summary.forecast
    if forecast and (found := forecast.backtest) and search_words(summary).has_naive_rival:
        given = " with the other columns' actual values" if forecast.needs else ""
        yield f"Forecasting up to {tested_length(forecast)} ahead{given}, it {_standing(found)}."


def _standing(found: Backtest) -> str:
    rival = RIVALS[found.cycle]
    ratio = found.against_naive
    if ratio.ratio < 1 + SAME:
        return f"is {compared(ratio, rival)}"
    doubt = ", though that may be chance" if ratio.tie else ""
    return f"loses to {rival}: its error is {change(ratio.ratio)}{doubt}"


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
    distance = tested_length(forecast)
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
        yield f"Holidays: {listed(named, len(days))}."


def holiday_change(summary: FitSummary, day: Holiday) -> str:
    words = search_words(summary)
    return signed(words.change_scale * day.change, 2) + words.change_unit


def ahead_words(forecast: Forecast) -> str:
    end = number_text(forecast.end, forecast.dated)
    test = "It was tested" if forecast.backtest else "Its intervals were set on forecasts"
    reach = f"up to {tested_length(forecast)} ahead"
    said = f"The rows end at {end}. {test} {reach}; anything farther is flagged."
    if forecast.needs:
        return f"{said} Future rows need {listed([*map(quoted, forecast.needs)])}."
    each = f" for each {listed([*map(quoted, forecast.series)])}" if forecast.series else ""
    return f"{said} predict --ahead N gives the next N periods{each}."
