"""The report of `fit`: the verdict, and then the evidence for each decision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unbend.findings.decisions import Alternative
from unbend.findings.effects import EffectSummary
from unbend.findings.evidence import FitEvidence, PartGrid
from unbend.findings.summary import FitSummary
from unbend.profiling.portrait import Change, Portrait
from unbend.render import decisions
from unbend.render.charts import chances, checks
from unbend.render.charts.columns import before_and_after
from unbend.render.charts.grids import grid_panels
from unbend.render.charts.marks import Chart, Panel, ranking
from unbend.render.equation import fitted_scale, term_words
from unbend.render.held_out import event, scheme_words
from unbend.render.ratios import change
from unbend.render.report import data, ideas, model
from unbend.render.report.blocks import Block, Fold, Gallery, Report, Section, Text, bullets, folded
from unbend.render.report.call import Call
from unbend.render.report.data import notes
from unbend.render.report.forecast import forecast_sections
from unbend.render.report.model import Fitted
from unbend.render.report.repeat import repeat_section, subtitle
from unbend.render.report.short import short_blocks
from unbend.render.report.verdict import error_chart, verdict_section
from unbend.tables.wording import counted

_OPEN_GRIDS = 6
_FORMS = "The error of each form tried"


def fit_report(
    summary: FitSummary,
    effects: EffectSummary,
    evidence: FitEvidence,
    fitted: Fitted,
    portrait: Portrait,
    call: Call,
) -> Report:
    def sections() -> Iterator[Section]:
        yield verdict_section(summary, effects, fitted)
        yield from forecast_sections(summary, evidence.forecast)
        cleaning = [each.reason for each in decisions.cleaning_decisions(summary)]
        yield data.data_section(portrait, cleaning, summary.columns)
        scale = [decisions.scale_answer(summary)]
        yield data.scaling_section(
            portrait, fitted.table.locate, scale, evidence.scalings, summary.target
        )
        yield _transforms(summary, evidence, fitted.predictors)
        yield _regularization(summary, evidence)
        yield _model(summary, evidence, fitted)
        yield _checks(summary, evidence, fitted)
        yield repeat_section(call, fitted.table)

    title = f"What predicts {summary.target}"
    return Report(title, subtitle(fitted.table, summary.rows), sections())


def _alternatives(title: str, tried: Sequence[Alternative], caption: str) -> Panel:
    def name(each: Alternative) -> str:
        linked = each.term is None or each.choice.endswith("_link")
        return decisions.name_of(each).capitalize() if linked else term_words(each.term or "")

    rows = [(name(t), "chosen" if t.chosen else change(t.against_chosen.ratio)) for t in tried]
    if any(each.against_chosen.ratio < 0.9995 for each in tried):
        caption += " A choice must gain more than chance would, so the least need not win."
    return ranking(title, rows, [t.rmse for t in tried], [t.chosen for t in tried], caption)


def _agreement(summary: FitSummary, share: float | None, choice: str) -> str:
    if summary.cv is None or share is None:
        return ""
    folds = summary.cv.scheme.folds
    return f"The search chose this {choice} in {round(share * folds):,} of {folds:,} folds."


def _transforms(summary: FitSummary, evidence: FitEvidence, ranked: Sequence[str]) -> Section:
    target, form = evidence.target, summary.form
    bent = [evidence.numbers[t.column] for t in summary.transformed if t.skewness]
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
    agreed = _agreement(summary, form.stability, "form of the target") * (form.limit is None)
    blocks = [
        *bullets(decisions.transform_answer(summary)),
        *notes(agreed),
        *data.change_blocks(changes),
    ]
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
    blocks += notes(_agreement(summary, summary.penalty.stability, "kind of penalty"))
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
    blocks += short_blocks(summary, fitted)
    blocks += [*model.effect_blocks(fitted), *_grids(summary, evidence)]
    title = f"Coefficients, in units of {fitted_scale(summary)}"
    table: list[Block] = [model.coefficient_table(title, rows, test="z" if summary.yes_no else "t")]
    table += notes(
        "Errors and p-values ignore the search that chose these terms, so they flatter them."
        if any(row.p_value is not None for row in rows)
        else "A penalty biases the estimates on purpose, so they have no errors or p-values.",
        "A standardized coefficient counts both sides in standard deviations."
        * any(row.standardized for row in rows),
    )
    if summary.equation is None:
        table = [Fold(f"The model's {len(rows):,} coefficients", table)]
    return Section("The model", ideas.MODEL, [*blocks, *table])


def _grids(summary: FitSummary, evidence: FitEvidence) -> list[Block]:
    response = fitted_scale(summary)
    grids = evidence.grids
    if not grids:
        return []

    def galleries(some: Sequence[PartGrid]) -> list[Block]:
        """A triple's panels share a line."""
        lines = [[g for g in some if len(g.sides) < 3], *([g] for g in some if len(g.sides) == 3)]
        panels = ([p for grid in line for p in grid_panels(grid, response)] for line in lines)
        return [Gallery([Chart("parts", each)]) for each in panels if each]

    said = (
        f"Each is what one part adds to {response}, beyond its columns' own effects; the largest"
        " come first. A cell is the mean over its rows, and a white one has none."
    )
    return [
        Text("Columns that act together, and the calendar", "heading"),
        Text(said, "note"),
        *galleries(grids[:_OPEN_GRIDS]),
        *folded(counted(len(grids) - _OPEN_GRIDS, "smaller part"), galleries(grids[_OPEN_GRIDS:])),
        *notes(
            f"The {len(grids)} largest are drawn, of {evidence.gridded:,}."
            * (len(grids) < evidence.gridded)
        ),
    ]


def _checks(summary: FitSummary, evidence: FitEvidence, fitted: Fitted) -> Section:
    cv, groups = summary.cv, evidence.chances
    rows = "Nothing was held out (--no-assess), so this flatters: fitted rows"
    rows = f"Rows held out in {scheme_words(cv.scheme)}" if cv else rows
    charts = [error_chart(summary, summary.leading)] if summary.leading else []
    if groups is None:
        title = f"{'Held-out predictions' if cv else 'Fitted'} against actual"
        said = f"{rows}{', without those set aside' * bool(summary.rows_set_aside)}."
        charts.append(
            checks.predictions(title, summary.target, evidence.actual, evidence.predicted, said)
        )
    else:
        said = event(summary)
        charts += [chances.calibration(groups, said, rows), chances.lift(groups, said)]
    section = model.checks_section(fitted, Chart("predictions", []))
    return replace(section, blocks=[Gallery(charts), *section.blocks])
