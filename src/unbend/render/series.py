"""A forecast of many series in words: the typical one, the worst, and how each is followed."""

from collections.abc import Iterator
from typing import TypeGuard

from unbend.findings.decisions import Cleaning, ColumnLeftOut
from unbend.findings.forecast import Forecast
from unbend.findings.series import ManySeries, SeriesRecord
from unbend.findings.summary import FitSummary
from unbend.render.forecast import RIVALS, ahead_words, season_words, tested_length
from unbend.render.wording import SAME, change, rounded
from unbend.tables.wording import counted, listed, quoted

SCALE = "Yes: each series by its own size, so that small and large ones can borrow from each other."


def series_headline(summary: FitSummary, series: ManySeries, forecast: Forecast) -> Iterator[str]:
    each = listed([*map(quoted, forecast.series)])
    said = f"Forecasts {summary.target} for {series.count:,} series, one for each {each}"
    cv = summary.leading
    if cv is None or series.record is None or forecast.backtest is None:
        yield f"{said}, from {counted(summary.rows, 'row')}; no error was measured."
        return
    yield f"{said}."
    given = " with the other columns' actual values" if forecast.needs else ""
    rival = RIVALS[forecast.backtest.cycle]
    tested = f"Tested up to {tested_length(forecast)} ahead{given}"
    yield f"{tested}, {_typical(series.record, rival)}"
    yield " ".join(_spread(series.record))
    pooled = change(forecast.backtest.against_naive.ratio)
    yield (
        f"Over all rows, where large series count most, the RMSE is {rounded(cv.score)}; beside"
        f" {rival} it is {pooled}. 95% intervals held {cv.coverage:.0%}."
    )


def _typical(record: SeriesRecord, rival: str) -> str:
    ratio = record.typical_ratio
    if ratio is None:
        return f"{rival} made no error on any series, so the forecast gains nothing."
    if abs(ratio - 1) < SAME:
        said = f"on the typical series it does no better than {rival}."
    else:
        verb = "beats" if ratio < 1 else "loses to"
        said = f"on the typical series it {verb} {rival}: its error is {change(ratio)}."
    if (miss := record.typical_miss) is not None and miss >= 0.001:
        size = f"{rounded(100 * miss, 2)}% of" if miss < 1 else f"{miss:.1f} times"
        said += f" The typical RMSE is {size} a series' mean."
    return said


def _spread(record: SeriesRecord) -> Iterator[str]:
    yield (
        f"It wins on {record.wins:,} of the {record.tested:,} series tested, and loses on"
        f" {f'{record.losses:,}' if record.losses else 'none'}."
    )
    for worst in record.worst[:1]:
        does = "does worst" if worst.ratio > 1 else "gains least"
        yield (
            f"It {does} on {quoted(worst.name)}, with an RMSE of {rounded(worst.rmse)} against"
            f" {rounded(worst.naive_rmse)}."
        )


def series_topics(
    summary: FitSummary, series: ManySeries, forecast: Forecast
) -> dict[str, list[str]]:
    topics = {"Trend": [trend_words(series, forecast)]}
    if seasons := " ".join(season_words(summary, forecast)):
        topics["Seasons"] = [f"In the mean of the series: {seasons[0].lower()}{seasons[1:]}"]
    ahead = ahead_words(forecast)
    if stopped := series.count - series.running:
        ahead += f" {stopped:,} series {'has' if stopped == 1 else 'have'} no recent rows."
    topics["Ahead"] = [ahead]
    if unused := [quoted(each.column) for each in summary.cleaning if is_unhelpful(each)]:
        topics["Unused"] = [
            f"Forecasts of the last rows were better without {listed(unused)}. --keep names a"
            " column that must stay."
        ]
    return topics


def is_unhelpful(fact: Cleaning) -> TypeGuard[ColumnLeftOut]:
    return isinstance(fact, ColumnLeftOut) and fact.cause == "forward"


def trend_words(series: ManySeries, forecast: Forecast) -> str:
    level = series.running - series.rising - series.falling
    return (
        f"Each series has its own. Looking {tested_length(forecast)} ahead, the level rises in"
        f" {series.rising:,}, falls in {series.falling:,}, and moves by under 1% in {level:,}."
    )


def form_words(series: ManySeries) -> str:
    if series.multiplies:
        return "The parts multiply, so a season or an effect grows with its series."
    return "The target is left as it is, so the parts add."


def penalty_words(series: ManySeries) -> str:
    shared = " The shared effects are shrunk too." if series.shared_penalty else ""
    return f"Yes: a series' season and trend are pulled toward those of the others.{shared}"
