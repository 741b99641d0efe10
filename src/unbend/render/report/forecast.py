"""A forecast's charts: the first few in the verdict, and the rest in a section of their own."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.forecast import Forecast, ForecastCurves, Future, Season
from unbend.findings.summary import FitSummary
from unbend.passes.blocks import Floats
from unbend.render import forecast as words
from unbend.render.charts.marks import (
    BLUE,
    GREY,
    INK,
    MUTED,
    RED,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    Rule,
    band,
    gains_and_losses,
    spans,
)
from unbend.render.document import Blocks, Section, bullets, drawn_of, gallery, notes
from unbend.render.vocabulary import search_words
from unbend.render.wording import joined, rounded
from unbend.tables.wording import listed, quoted

_IDEA = (
    "A forecast is a level that moves, plus what repeats. It is tested as it will be used:"
    " fitted to the rows before some time, and compared with what happened next."
)
_MOST_BARS = 8
_LEADING = 3  # Charts, which fill a line of the first screen.
_MEANS = "Where a point stands for several rows, it is their mean."


def future_panel(
    title: str, past: Floats, ahead: Floats, x: Axis, y: Axis, caption: str = ""
) -> Panel:
    """The rows of `past` are times and values. Those of `ahead` are times and forecasts, and then
    any lower and upper bounds."""
    times, predicted, *bounds = ahead
    marks: list[Mark] = [Line(past[0], past[1], INK, width=1, label="happened")]
    if len(times) > 1:
        marks += [band(times, bounds[0], bounds[1])] if bounds else []
    else:  # A line or a band through one point would not show.
        marks += [spans(times, bounds[0], bounds[1], RED, 1).transposed] if bounds else []
        marks.append(Dots(times, predicted, RED))
    marks.append(Line(times, predicted, label="forecast"))
    described = (
        f"Lines: the recent past, and then a forecast that starts at {rounded(predicted[0])} and"
        f" ends at {rounded(predicted[-1])}."
    )
    return Panel(title, described, marks, x, y, caption)


def distance_panel(forecast: Forecast, errors: Floats, rival: str) -> Panel:
    """The rows of `errors` are distances ahead, the forecast's errors, and those of `rival`."""
    unit, length = words.unit_of(forecast, forecast.tested)
    distances = errors[0] / length
    own, naive = errors[1:]
    marks = (
        Line(distances, own, label="forecast"),
        Line(distances, naive, MUTED, dashes="dashed", label=rival),
        Dots(distances, own, RED, 4),
        Dots(distances, naive, MUTED, 4),
    )
    described = (
        f"Lines: from the nearest distance to the farthest, the forecast's error goes from"
        f" {rounded(own[0])} to {rounded(own[-1])}, and that of {rival} from {rounded(naive[0])} to"
        f" {rounded(naive[-1])}."
    )
    x = Axis(f"{unit.capitalize()}s ahead", limits=(0, 1.04 * distances[-1]))
    y = Axis("RMSE", limits=(0, 1.08 * np.nanmax(errors[1:]) or 1))
    said = "Each point rests on a few origins, so read the drift and not the wiggles."
    return Panel("Error by distance ahead", described, marks, x, y, said)


def leading(summary: FitSummary, curves: ForecastCurves | None) -> Blocks:
    """For the first screen."""
    if (forecast := summary.forecast) is None or curves is None:
        return []
    first = _split(summary, forecast, curves)[0]
    blocks = gallery(*(chart._replace(columns=max(len(first), 2)) for chart in first))
    if not forecast.needs:
        return blocks
    return blocks + notes(
        f"The future is not drawn, since it depends on {listed([*map(quoted, forecast.needs)])}."
        " To forecast it, give predict a table of future rows."
    )


def of_fit(summary: FitSummary, curves: ForecastCurves | None) -> Iterator[Section]:
    if (forecast := summary.forecast) is None or curves is None:
        return
    cycles = cycle_panels(summary, forecast)
    blocks = bullets(
        [
            *words.against_naive(summary),
            *words.season_words(summary, forecast),
            words.ahead_words(forecast),
        ]
    )
    rest = _split(summary, forecast, curves)[1]
    yield Section("The forecast", _IDEA, blocks + gallery(*rest, Chart("seasons", cycles)))


def cycle_panels(summary: FitSummary, forecast: Forecast) -> list[Panel]:
    cycles = [_season(each, Axis(search_words(summary).axis)) for each in forecast.seasons]
    return [*cycles, _holidays(summary, forecast)] if forecast.holidays else cycles


def _split(
    summary: FitSummary, forecast: Forecast, curves: ForecastCurves
) -> tuple[list[Chart], list[Chart]]:
    """Those for the first screen, and the rest. Only the future is worth a line to itself."""
    charts = list(_over_time(summary, forecast, curves))
    count = _LEADING if len(charts) > 1 or curves.future else 0
    return charts[:count], charts[count:]


def _over_time(summary: FitSummary, forecast: Forecast, curves: ForecastCurves) -> Iterator[Chart]:
    """The most useful first."""
    target = search_words(summary)
    x = Axis(forecast.column, "date" if forecast.dated else "number")
    y = Axis(target.axis)
    if curves.future:
        yield Chart("future", [_future(forecast, curves.future, target.has_intervals, x, y)])
    if curves.by_distance is not None and forecast.backtest and target.has_naive_rival:
        rival = words.RIVALS[forecast.backtest.cycle]
        yield Chart("distance", [distance_panel(forecast, curves.by_distance, rival)])
    if curves.tested is not None:
        yield Chart("forecast", [_against_actual(curves.tested, target.has_intervals, x, y)])
    if curves.trend is not None and forecast.trend:
        lines = (
            Line(curves.history[0], curves.history[1], GREY, width=1, label="happened"),
            Rule("x", forecast.end),
            Line(curves.trend[0], curves.trend[1], BLUE, label="level"),
        )
        said = f"{words.trend_words(forecast, forecast.trend)} {_MEANS}"
        yield Chart("trend", [Panel("The trend", "Lines.", lines, x, y, said)])


def _future(forecast: Forecast, future: Future, bounded: bool, x: Axis, y: Axis) -> Panel:
    said = []
    if future.stretch > forecast.period:
        said.append(f"Each point is the mean over {words.exact_length(forecast, future.stretch)}.")
    if bounded:
        said.append("The band is the forecast's 95% interval.")
    ahead = future.ahead if bounded else future.ahead[:2]
    return future_panel("What comes next", future.past, ahead, x, y, joined(*said))


def _against_actual(tested: Floats, bounded: bool, x: Axis, y: Axis) -> Panel:
    times, actual, predicted, lower, upper = tested
    marks: list[Mark] = [
        Line(times, actual, INK, width=1, label="happened"),
        Line(times, predicted, label="forecast"),
    ]
    said = f"Each stretch was forecast from the rows before it. {_MEANS}"
    if bounded:
        marks.insert(0, band(times, lower, upper))
        said += " The band is the mean of their 95% intervals."
    return Panel("Forecast against actual", "Lines.", marks, x, y, said)


def _holidays(summary: FitSummary, forecast: Forecast) -> Panel:
    days = forecast.holidays[:_MOST_BARS]
    rows = [(day.name, words.holiday_change(summary, day)) for day in days]
    said = joined(
        "The mean prediction on such days, less that on the same days if they were ordinary. Gains"
        " are blue, and losses red. Holidays that share days overlap, so their figures do not add"
        " up.",
        drawn_of(_MOST_BARS, len(forecast.holidays), "holidays"),
    )
    return gains_and_losses("Holidays", rows, [day.change for day in days], said)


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
