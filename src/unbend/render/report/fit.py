"""The report of `fit`: the verdict, and then the evidence for each decision."""

from collections.abc import Iterator, Sequence

from unbend.findings.decisions import Alternative
from unbend.findings.evidence import FitEvidence
from unbend.findings.summary import FitSummary
from unbend.profiling.portrait import Change, Portrait
from unbend.render import decisions
from unbend.render.charts import checks
from unbend.render.charts.columns import before_and_after
from unbend.render.charts.marks import Chart, Panel, ranking
from unbend.render.held_out import scheme_words
from unbend.render.ratios import change
from unbend.render.report import data, ideas, model
from unbend.render.report.blocks import Block, Fold, Gallery, Report, Section, Text, bullets
from unbend.render.report.call import Call
from unbend.render.report.data import notes
from unbend.render.report.forecast import forecast_sections
from unbend.render.report.model import Fitted
from unbend.render.report.repeat import repeat_section, subtitle
from unbend.render.report.verdict import verdict_section
from unbend.terms.names import plain_label

_FORMS = "The error of each form tried"


def fit_report(
    summary: FitSummary, evidence: FitEvidence, fitted: Fitted, portrait: Portrait, call: Call
) -> Report:
    def sections() -> Iterator[Section]:
        yield verdict_section(summary, fitted)
        yield from forecast_sections(summary, evidence.forecast)
        cleaning = [each.reason for each in decisions.cleaning_decisions(summary)]
        yield data.data_section(portrait, cleaning, summary.columns)
        scale = [decisions.scale_answer(summary)]
        yield data.scaling_section(portrait, scale, evidence.scalings, fitted.target)
        yield _transforms(summary, evidence, fitted.predictors)
        yield _regularization(summary, evidence)
        yield _model(summary, evidence, fitted)
        yield model.checks_section(fitted, _predictions(summary, evidence))
        yield repeat_section(call, fitted.table)

    title = f"What predicts {summary.target}"
    return Report(title, subtitle(fitted.table, summary.rows), sections())


def _alternatives(title: str, tried: Sequence[Alternative], caption: str) -> Panel:
    def name(each: Alternative) -> str:
        linked = each.term is None or each.choice.endswith("_link")
        return decisions.name_of(each).capitalize() if linked else plain_label(each.term or "")

    rows = [(name(t), "chosen" if t.chosen else change(t.against_chosen.ratio)) for t in tried]
    if any(each.against_chosen.ratio < 0.9995 for each in tried):
        caption += " A choice must gain more than chance would, so the least need not win."
    return ranking(title, rows, [t.rmse for t in tried], [t.chosen for t in tried], caption)


def _transforms(summary: FitSummary, evidence: FitEvidence, ranked: Sequence[str]) -> Section:
    target, form = evidence.target, summary.form
    bent = [evidence.numbers[t.column] for t in summary.transformed if t.choice != "curve"]
    changes = []
    for number in bent[: data.MOST_CHANGES]:
        found = Change(number.column, number.term, number.before, number.after)
        panels = [*before_and_after(found, (target.term, target.after))]
        if tried := evidence.transforms_tried.get(number.column):
            said = "Held-out error, with the other columns as they were chosen."
            panels.append(_alternatives(_FORMS, tried, said))
        changes.append((found, panels))
    said = "Held-out error, always measured on the target as it is."
    errors = [_alternatives(_FORMS, form.tried, said)] if len(form.tried) > 1 else []
    if form.choice != "none" and summary.link is None:
        found = Change(summary.target, target.term, target.before, target.after)
        strongest = next((evidence.numbers[n] for n in ranked if n in evidence.numbers), None)
        other = (strongest.column, strongest.before) if strongest else None
        changes.insert(0, (found, [*before_and_after(found, other, is_target=True), *errors]))
        errors = []
    blocks = [*bullets(decisions.transform_answer(summary)), *data.change_blocks(changes)]
    blocks += [Text("The target", "heading"), Gallery([Chart("target", errors)])] if errors else []
    blocks += notes(
        "A curve can bend a transformed column further; The model draws both together."
        * bool(bent and summary.equation is None),
        data.sampling(summary.rows, summary.search_rows) * bool(changes),
        f"The {data.MOST_CHANGES} transforms that matter most are drawn, of {len(bent):,}."
        * (len(bent) > data.MOST_CHANGES),
    )
    return Section("Transforms", ideas.TRANSFORMS, blocks)


def _regularization(summary: FitSummary, evidence: FitEvidence) -> Section:
    blocks, paths = bullets([decisions.penalty_answer(summary)]), evidence.paths
    if len(tried := summary.penalty.tried) > 1:
        said = "Held-out error, on the same terms."
        panel = _alternatives("The error of each penalty tried", tried, said)
        blocks.append(Gallery([Chart("penalties", [panel])]))
    if paths:
        tunings = {kind.capitalize(): (tuning, None) for kind, tuning in paths.by_kind.items()}
        blocks.append(model.penalty_gallery(tunings, paths.terms, paths.spreads))
        blocks += notes(
            "These paths show what one penalty on all the model's lines and levels would do.",
            f"From a sample of {summary.search_rows:,} rows."
            * (summary.search_rows < summary.rows),
        )
    return Section("Regularization", ideas.REGULARIZATION, blocks)


def _model(summary: FitSummary, evidence: FitEvidence, fitted: Fitted) -> Section:
    rows, blocks = evidence.coefficients, list[Block]()
    if summary.shape.choice == "mean":
        blocks.append(Text("The model is the mean alone, so no predictor has an effect to draw."))
    blocks += model.effect_blocks(fitted)
    table: list[Block] = [model.coefficient_table("Coefficients", rows)]
    table += notes(
        "Errors and p-values ignore the search that chose these terms, so they flatter them."
        if any(row.p_value is not None for row in rows)
        else "A penalty biases the estimates on purpose, so they have no errors or p-values.",
        "A standardized coefficient counts both sides in standard deviations."
        * any(row.standardized for row in rows),
    )
    if summary.equation is None:
        table = [Fold(f"The model's {len(rows):,} coefficients", table, printed=False)]
    return Section("The model", ideas.MODEL, [*blocks, *table])


def _predictions(summary: FitSummary, evidence: FitEvidence) -> Chart:
    title, said = "Fitted against actual", "Nothing was held out (--no-assess), so this flatters."
    if summary.cv:
        title, said = (
            "Held-out predictions against actual",
            f"In {scheme_words(summary.cv.scheme)}.",
        )
    return checks.predictions(title, summary.target, evidence.actual, evidence.predicted, said)
