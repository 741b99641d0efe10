"""The report of `compare`."""

import math
from collections.abc import Iterator, Sequence

from unbend.effects.find import written_effects
from unbend.inference.analysis import Analysis
from unbend.inference.comparison import Standing
from unbend.inference.nesting import NestedTest
from unbend.render.charts.marks import Chart, ranking
from unbend.render.comparison import gap, measure_columns, score_name
from unbend.render.hypotheses import nested_sentences
from unbend.render.lm import Extras
from unbend.render.report import ideas, lm
from unbend.render.report.blocks import Block, Fold, Gallery, Report, Section, Tabular, Text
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
    nested: Sequence[NestedTest],
    cleaning: Sequence[str],
    call: Call,
) -> Report:
    first = models[0]
    title = f"{len(models)} models of {first.spec.response.columns[0]}"
    sections = _sections(models, standings, verdict, nested, cleaning, call)
    return Report(title, subtitle(first.table, first.rows), sections)


def _sections(
    models: Sequence[Analysis],
    standings: Sequence[Standing],
    verdict: str,
    nested: Sequence[NestedTest],
    cleaning: Sequence[str],
    call: Call,
) -> Iterator[Section]:
    order = sorted(range(len(models)), key=lambda k: standings[k].rank)
    yield _verdict(models, standings, verdict, order)
    best = models[order[0]]
    fitted = lm.as_fitted(best, written_effects(best))
    yield from lm.data_sections(models, fitted, cleaning)
    blocks: list[Block] = [*notes(*nested_sentences(nested))]
    for k in sorted(order[:_MOST_DETAILED]):
        blocks += [
            Text(f"Model {k + 1}: {models[k].formula}", "heading"),
            lm.coefficients(models[k]),
            lm.full_summary(models[k], Extras(cv=True)),
            Fold("How its MSE is built", lm.steps(models[k])),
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
    header = ["Model", f"Held-out {score_name(models[0])}", "Against the best"]
    rows = [
        [name, figure(score.score, 6), gap(standing)]
        for name, score, standing in zip(names, scores, standings, strict=True)
    ]
    alike = len({model.spec.response for model in models}) == 1
    if alike:
        for heading, values in measure_columns(models).items():
            header.append({"R-squared": "R²", "Adjusted": "Adjusted R²"}.get(heading, heading))
            for row, value in zip(rows, values, strict=True):
                row.append(figure(value, 5 if heading in ("AIC", "BIC") else 7))
    shown = order[:_MOST_BARS]
    panel = ranking(
        f"Held-out error ({score_name(models[0])})",
        [(names[k], figure(scores[k].score) or "failed") for k in shown],
        [math.nan if (error := scores[k].score) is None else error for k in shown],
        [standings[k].outcome in ("best", "tie") for k in shown],
        "Blue marks the best, and those that tie with it.",
    )
    said = notes(
        f"Held-out errors come from {scores[0].scheme}; the limits are 95% intervals from paired"
        " differences.",
        "R² and AIC are not shown: the responses are on different scales, so those figures would"
        " say nothing about which model is better." * (not alike),
    )
    table = Tabular("Every model", header, rows, wordy=[2])
    blocks = [Text(verdict, "lead"), Gallery([Chart("error", [panel], 2)]), table, *said]
    return Section("The verdict", ideas.COMPARED, blocks)
