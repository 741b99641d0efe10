"""The section of `fit`'s report on a forecast."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.forecast import Forecast, ForecastCurves, Season
from unbend.findings.summary import FitSummary
from unbend.render import forecast as words
from unbend.render.charts.marks import (
    BLUE,
    GREY,
    INK,
    Area,
    Axis,
    Chart,
    Line,
    Mark,
    Panel,
    Rule,
    ranking,
)
from unbend.render.report.blocks import Gallery, Section, bullets
from unbend.render.wording import rounded, signed

_IDEA = (
    "A forecast is a level that moves, plus what repeats. It is tested as it will be used:"
    " fitted to the rows before some time, and compared with what happened next."
)
_MOST_BARS = 12
_MEANS = "Where a point stands for several rows, it is their mean."


def forecast_sections(summary: FitSummary, curves: ForecastCurves | None) -> Iterator[Section]:
    if (forecast := summary.forecast) is None or curves is None:
        return
    x, y = Axis(forecast.column, "date" if forecast.dated else "number"), Axis(summary.target)
    panels = []
    if curves.tested is not None:
        times, actual, predicted, lower, upper = curves.tested
        marks: list[Mark] = [
            Area(times, lower, upper),
            Line(times, actual, INK, width=1, label="happened"),
        ]
        marks.append(Line(times, predicted, label="forecast"))
        said = f"Each stretch was forecast from the rows before it, with 95% intervals. {_MEANS}"
        panels.append(Panel("Forecast against actual", said, marks, x, y, caption=said))
    if curves.trend is not None and forecast.trend:
        said = words.trend_words(forecast, forecast.trend)
        marks = [
            Line(curves.history[0], curves.history[1], GREY, width=1, label="happened"),
            Rule("x", forecast.end),
        ]
        marks.append(Line(curves.trend[0], curves.trend[1], BLUE, label="level"))
        panels.append(Panel("The trend", said, marks, x, y, caption=f"{said} {_MEANS}"))
    cycles = [_season(each, y) for each in forecast.seasons] + list(_holidays(forecast))
    charts = [Chart("forecast", panels, columns=2), Chart("seasons", cycles)]
    galleries = [Gallery([chart]) for chart in charts if chart.panels]
    said_of = [
        *words.against_naive(summary),
        *words.season_words(forecast),
        words.ahead_words(forecast),
    ]
    yield Section("The forecast", _IDEA, [*bullets(said_of), *galleries])


def _season(season: Season, y: Axis) -> Panel:
    title, said = f"Over {words.CYCLES[season.cycle]}", "The mean prediction, at the last level."
    if len(season.places) <= _MOST_BARS and min(season.means) > 0:
        rows = [
            (place, rounded(mean)) for place, mean in zip(season.places, season.means, strict=True)
        ]
        return ranking(title, rows, season.means, [True] * len(rows), said)
    x, places = Axis("place in the cycle"), np.arange(1.0, len(season.places) + 1)
    if season.cycle == "day":
        x, places = Axis("hour"), np.array([int(p[:2]) + int(p[3:]) / 60 for p in season.places])
    return Panel(title, said, [Line(places, season.means, BLUE)], x, y, caption=said)


def _holidays(forecast: Forecast) -> Iterator[Panel]:
    if days := forecast.holidays[:_MOST_BARS]:
        rows = [(day.name, signed(day.change, 2)) for day in days]
        said = "What each adds to the mean prediction. A day that meets two rules gets both."
        yield ranking(
            "Days apart", rows, [abs(day.change) for day in days], [True] * len(days), said
        )
