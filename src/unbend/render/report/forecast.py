"""The section on a forecast."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.forecast import ForecastCurves, Season
from unbend.findings.summary import FitSummary
from unbend.render import forecast as words
from unbend.render.charts.marks import (
    BLUE,
    GREY,
    INK,
    Axis,
    Chart,
    Line,
    Mark,
    Panel,
    Rule,
    band,
    ranking,
)
from unbend.render.document import Section, bullets, drawn_of, gallery
from unbend.render.targets import search_words
from unbend.render.wording import joined

_IDEA = (
    "A forecast is a level that moves, plus what repeats. It is tested as it will be used:"
    " fitted to the rows before some time, and compared with what happened next."
)
_MOST_BARS = 8
_MEANS = "Where a point stands for several rows, it is their mean."


def of_fit(summary: FitSummary, curves: ForecastCurves | None) -> Iterator[Section]:
    if (forecast := summary.forecast) is None or curves is None:
        return
    x = Axis(forecast.column, "date" if forecast.dated else "number")
    y = Axis(search_words(summary).axis)
    panels = []
    if curves.tested is not None:
        times, actual, predicted, lower, upper = curves.tested
        marks: list[Mark] = [
            Line(times, actual, INK, width=1, label="happened"),
            Line(times, predicted, label="forecast"),
        ]
        said = f"Each stretch was forecast from the rows before it. {_MEANS}"
        if search_words(summary).has_intervals:
            marks.insert(0, band(times, lower, upper))
            said += " The band is the mean of their 95% intervals."
        panels.append(Panel("Forecast against actual", "Lines.", marks, x, y, said))
    if curves.trend is not None and forecast.trend:
        lines = (
            Line(curves.history[0], curves.history[1], GREY, width=1, label="happened"),
            Rule("x", forecast.end),
            Line(curves.trend[0], curves.trend[1], BLUE, label="level"),
        )
        said = f"{words.trend_words(forecast, forecast.trend)} {_MEANS}"
        panels.append(Panel("The trend", "Lines.", lines, x, y, said))
    cycles = [_season(each, y) for each in forecast.seasons]
    if days := forecast.holidays[:_MOST_BARS]:
        rows = [(day.name, words.holiday_change(summary, day)) for day in days]
        said = joined(
            "The mean prediction on such days, less that on the same days if they were ordinary."
            " Rules that share days overlap, so their figures do not add up.",
            drawn_of(_MOST_BARS, len(forecast.holidays), "rules"),
        )
        cycles.append(ranking("Days apart", rows, [abs(day.change) for day in days], said))
    blocks = bullets(
        [
            *words.against_naive(summary),
            *words.season_words(summary, forecast),
            words.ahead_words(forecast),
        ]
    )
    blocks += gallery(Chart("forecast", panels, columns=2)) + gallery(Chart("seasons", cycles))
    yield Section("The forecast", _IDEA, blocks)


def _season(season: Season, y: Axis) -> Panel:
    title = f"Over {words.CYCLES[season.cycle]}"
    said = "The mean prediction, at the last level."
    places = np.arange(len(season.places)) + 0.5
    x = Axis(
        f"Place in {words.CYCLES[season.cycle]}",
        "named",
        names=[*zip(places, season.places, strict=True)],
    )
    return Panel(title, "Line.", [Line(places, season.means, BLUE)], x, y, said)
