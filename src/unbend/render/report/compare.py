"""The report of `compare`."""

import math
from collections.abc import Iterator, Sequence

from unbend.inference.analysis import Analysis
from unbend.inference.comparison import Standing
from unbend.render.charts.marks import Chart, ranking
from unbend.render.comparison import gap
from unbend.render.lm import Extras
from unbend.render.report import ideas, lm
from unbend.render.report.blocks import Block, Fold, Gallery, Report, Section, Table, Text
from unbend.render.report.call import Call
from unbend.render.report.data import notes
from unbend.render.report.model import effect_blocks, figure
from unbend.render.report.repeat import repeat_section, subtitle

_MOST_DETAILED = 12
_MOST_BARS = 20


def compare_report(
    models: Sequence[Analysis],
    standings: Sequence[Standing],
    verdict: str,
    cleaning: Sequence[str],
    call: Call,
) -> Report:
    first = models[0]
    title = f"{len(models)} models of {first.fit.equation.response.columns[0]}"
    sections = _sections(models, standings, verdict, cleaning, call)
    return Report(title, subtitle(first.table, first.rows), sections)


def _sections(
    models: Sequence[Analysis],
    standings: Sequence[Standing],
    verdict: str,
    cleaning: Sequence[str],
    call: Call,
) -> Iterator[Section]:
    order = sorted(range(len(models)), key=lambda k: standings[k].rank)
    yield _verdict(models, standings, verdict, order)
    best = models[order[0]]
    fitted = lm.as_fitted(best)
    yield from lm.data_sections(models, fitted, cleaning)
    blocks: list[Block] = []
    for k in sorted(order[:_MOST_DETAILED]):
        blocks += [
            Text(f"Model {k + 1}: {models[k].formula}", "heading"),
            lm.coefficients(models[k]),
            lm.full_summary(models[k], Extras(cv=True)),
            Fold("How its MSE is built", lm.steps(models[k]), printed=False),
        ]
    blocks += notes(f"These are the best {_MOST_DETAILED}." * (len(models) > _MOST_DETAILED))
    yield Section("The models", ideas.WRITTEN, blocks)
    if effects := effect_blocks(fitted):
        yield Section(f"Effects in model {order[0] + 1}", ideas.MODEL, effects)
    yield lm.checks_section(best, fitted, f"Checks of model {order[0] + 1}")
    yield repeat_section(call, best.table)


def _verdict(
    models: Sequence[Analysis], standings: Sequence[Standing], verdict: str, order: Sequence[int]
) -> Section:
    scores = [model.cv for model in models if model.cv]
    names = [f"{k + 1}. {model.formula}" for k, model in enumerate(models)]
    header = ["Model", "Held-out RMSE", "Against the best"]
    rows = [
        [name, figure(score.rmse, 6), gap(standing)]
        for name, score, standing in zip(names, scores, standings, strict=True)
    ]
    alike = len({model.fit.equation.response for model in models}) == 1
    if alike:
        header += ["MSE", "R²", "Adjusted R²", "AIC"]
        for row, found in zip(rows, (model.measures for model in models), strict=True):
            row += [figure(x, 7) for x in (found.mse, found.r_squared, found.adj_r_squared)]
            row.append(figure(found.aic, 5))
    shown = order[:_MOST_BARS]
    panel = ranking(
        "Held-out error (RMSE)",
        [(names[k], figure(scores[k].rmse) or "failed") for k in shown],
        [math.nan if (error := scores[k].rmse) is None else error for k in shown],
        [standings[k].outcome in ("best", "tie") for k in shown],
        "Blue marks the best, and those that tie with it.",
    )
    said = notes(
        f"Held-out errors come from {scores[0].scheme}; the limits are 95% intervals from paired"
        " differences.",
        "R² and AIC are not shown: the responses are on different scales, so those figures would"
        " say nothing about which model is better." * (not alike),
    )
    table = Table("Every model", header, rows, wordy=[2])
    blocks = [Text(verdict, "lead"), Gallery([Chart("error", [panel], 2)]), table, *said]
    return Section("The verdict", ideas.COMPARED, blocks)
