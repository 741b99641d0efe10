"""The charts of a forecast of many series: a few of them, and how all did beside the rival."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.forecast import Forecast, ForecastCurves
from unbend.findings.series import SeriesEvidence, SeriesRecord
from unbend.findings.summary import FitSummary
from unbend.passes.blocks import Floats
from unbend.render.charts.marks import BLUE, Axis, Chart, Line, Panel, Rule
from unbend.render.document import Blocks, Section, Tabular, by_column, gallery, notes
from unbend.render.forecast import RIVALS
from unbend.render.report import forecast as one
from unbend.render.wording import figure, rounded
from unbend.tables.wording import listed, quoted

_IDEA = (
    "Each series has its own level, trend and seasons, and borrows from the others as far as its"
    " own rows are thin. The whole forecast was made again from earlier times, and compared with"
    " what happened next."
)
_ROLES = {"largest": "The largest series", "typical": "A typical one", "worst": "The worst one"}
_POINTS = 200


def leading(summary: FitSummary, evidence: SeriesEvidence) -> Blocks:
    """For the first screen."""
    forecast = summary.forecast
    assert forecast
    x = Axis(forecast.column, "date" if forecast.dated else "number")
    panels = (
        one.future_panel(
            _ROLES[each.role],
            each.past,
            each.ahead,
            x,
            Axis(summary.target),
            f"{each.name}. The band is the forecast's 95% interval.",
        )
        for each in evidence.examples
    )
    blocks = gallery(
        *(Chart(each.role, [panel]) for each, panel in zip(evidence.examples, panels, strict=True))
    )
    if evidence.in_future:
        return blocks
    shown = " These are forecasts of the last rows, from the rows before them." * bool(blocks)
    needs = listed([*map(quoted, forecast.needs)])
    return blocks + notes(f"The future is not drawn, since it depends on {needs}.{shown}")


def of_fit(summary: FitSummary, evidence: SeriesEvidence, curves: ForecastCurves) -> Section:
    forecast = summary.forecast
    assert forecast and summary.series
    blocks = gallery(
        *_tested(forecast, evidence, curves), Chart("seasons", one.cycle_panels(summary, forecast))
    )
    if (record := summary.series.record) and record.worst and forecast.backtest:
        blocks.append(_worst(record, RIVALS[forecast.backtest.cycle]))
    return Section("The forecast", _IDEA, blocks + notes("Seasons are means over the series."))


def _tested(
    forecast: Forecast, evidence: SeriesEvidence, curves: ForecastCurves
) -> Iterator[Chart]:
    if forecast.backtest is None or curves.by_distance is None:
        return
    rival = RIVALS[forecast.backtest.cycle]
    if len(evidence.ratios) > 1:
        yield Chart("ratios", [_ratios(evidence.ratios, rival)])
    yield Chart("distance", [one.distance_panel(forecast, curves.by_distance, rival)])


def _ratios(ratios: Floats, rival: str) -> Panel:
    shares = np.linspace(0, 1, min(len(ratios), _POINTS))
    ordered = np.minimum(np.quantile(ratios, shares), 3)
    return Panel(
        "Each series beside the rival",
        f"Line: the ratio runs from {rounded(ratios.min())} to {rounded(ratios.max())}.",
        [Rule("y", 1), Line(100 * shares, ordered, BLUE)],
        Axis("Series from best to worst, %"),
        Axis("RMSE over the rival's"),
        f"Below 1, the forecast beat {rival}. Ratios over 3 are drawn at 3.",
    )


def _worst(record: SeriesRecord, rival: str) -> Tabular:
    rows = [
        (each.name, *(figure(x, 3) for x in (each.rmse, each.naive_rmse, each.ratio)))
        for each in record.worst
    ]
    columns = by_column(("Series", "RMSE", "The rival's", "Ratio"), rows)
    return Tabular(f"The series that did worst beside {rival}", columns)
