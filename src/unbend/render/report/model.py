"""The section on the model: its effects, its coefficients, and how to use or check them."""

from collections.abc import Sequence

import numpy as np

from unbend.export.cell import CellFormula
from unbend.findings.evidence import FitEvidence
from unbend.findings.summary import FitSummary, Shortness
from unbend.inference.analysis import Analysis
from unbend.inference.coefficients import Coefficient
from unbend.options import Extras
from unbend.render import lm
from unbend.render.charts.marks import BLUE, INK, Axis, Chart, Dots, Line, Mark, Panel
from unbend.render.document import (
    SHORT_TABLE,
    Blocks,
    Fold,
    Preformatted,
    Section,
    Tabular,
    folded,
    gallery,
    headed,
    notes,
)
from unbend.render.effects import ASSOCIATION
from unbend.render.equation import fitted_scale, trade_off, unlimited_name
from unbend.render.instruments import caveat
from unbend.render.latex import latex_equation
from unbend.render.report.parts import part_blocks
from unbend.render.vocabulary import search_words
from unbend.render.wording import at_most, figure
from unbend.terms.design import INTERCEPT

WRITTEN = (
    "This is exactly the model that the formula writes, with nothing chosen or filled in. RMSE is"
    " the typical miss, and it flatters a model unless the rows were held out. A held-out RMSE is"
    " in the target's own units, and the others are on the scale of the response as written."
)
_IDEA = (
    "A coefficient is the change that goes with one more of its term, the others held equal. That"
    " is association, not cause. A standardized coefficient counts both sides in standard"
    " deviations."
)
_SHARED = (
    "These are the same for every series. Each compares rows of one series that are near in time,"
    " so it owes nothing to the series' sizes and trends. That is association, not cause."
)
_MOST_LINES = 500
_MOST_MODELS = 12


def of_fit(
    summary: FitSummary, evidence: FitEvidence, sheet: CellFormula | None, effects: Blocks
) -> Section:
    blocks: Blocks = []
    if summary.short and summary.short.terms:
        blocks += gallery(Chart("terms", [_trade_off(summary.short)]))
        latex = (latex_equation(summary) or "").split("\n")
        blocks.append(Fold("The equation as LaTeX", [Preformatted(latex)]))
        if sheet:
            cells = ", ".join(f"{name} in {cell}" for name, cell in sheet.cells.items())
            said = f"It reads {cells}. It needs Excel in English; the exported workbook does not."
            formula: Blocks = [said, Preformatted([sheet.formula])]
            blocks.append(Fold("The prediction as a spreadsheet formula", formula))
    scale = fitted_scale(summary)
    rows = evidence.coefficients
    said = "A penalty biases the estimates on purpose, so they have no errors or p-values."
    if any(row.p_value is not None for row in rows):
        said = "Errors and p-values ignore the search that chose these terms, so they flatter them."
    title = f"Coefficients, in units of {scale}"
    table = [_coefficients(title, rows, 0.95, search_words(summary).statistic), *notes(said)]
    if summary.shape.choice == "flexible":
        # A piece of a curve or a pair says little by itself.
        table = folded(f"All {len(rows):,} coefficients", table)
    parts = part_blocks(evidence, search_words(summary))
    return Section("The model", _IDEA, blocks + effects + parts + table)


def of_shared(summary: FitSummary, rows: Sequence[Coefficient], effects: Blocks) -> Section:
    """What many series share."""
    title = f"Coefficients, in units of {fitted_scale(summary)}"
    table = [_coefficients(title, rows, 0.95, search_words(summary).statistic)]
    return Section("The shared effects", _SHARED, effects + folded(title, table))


def _trade_off(short: Shortness) -> Panel:
    terms = [each.max_terms for each in short.lengths]
    errors = 100 * np.array([each.against_saved.ratio for each in short.lengths])
    marks: list[Mark] = [
        Line(terms, errors, BLUE, width=2.4, label="Best equation"),
        Dots(terms, errors, size=4),
        Dots([short.terms], [100], INK, 8),
    ]
    if short.unlimited:
        level = [100 * short.unlimited.ratio] * 2
        name = unlimited_name(short).capitalize()
        marks.append(Line([terms[0], terms[-1]], level, dashes="dashed", label=name))
    return Panel(
        "Held-out error against length",
        "Error by number of terms.",
        marks,
        Axis("Terms, at most"),
        Axis("Error, % of the saved"),
        f"{trade_off(short)} The large dot is the saved equation.",
    )


def of_lm(analysis: Analysis, extras: Extras, effects: Blocks) -> Section:
    idea = _IDEA.replace(ASSOCIATION, caveat(analysis))
    return Section("The model", idea, [*effects, *lm.steps(analysis), _printed(analysis, extras)])


def of_compare(models: Sequence[Analysis], order: Sequence[int]) -> Section:
    """`order` has the best model first."""
    blocks: Blocks = []
    for k in sorted(order[:_MOST_MODELS]):
        details: Blocks = [
            written_coefficients(models[k]),
            _printed(models[k], Extras(cv=True)),
            *folded("How its MSE is built", lm.steps(models[k])),
        ]
        blocks += headed(f"Model {k + 1}: {models[k].formula}", details)
    if len(models) > _MOST_MODELS:
        blocks += notes(f"These are the best {_MOST_MODELS}.")
    return Section("The models", WRITTEN, blocks)


def of_best(number: int, effects: Blocks) -> Section:
    return Section(f"Effects in model {number}", _IDEA, effects)


def _printed(analysis: Analysis, extras: Extras) -> Fold:
    lines = at_most(lm.lm_text(analysis, extras).split("\n"), _MOST_LINES, "... and {} more lines")
    return Fold("The full summary, as printed", [Preformatted(lines)])


def written_coefficients(analysis: Analysis) -> Tabular:
    level = analysis.request.level
    rows = *analysis.coefficients, *analysis.own_coefficients
    return _coefficients("Coefficients", rows, level, analysis.statistic)


def _coefficients(title: str, rows: Sequence[Coefficient], level: float, test: str) -> Tabular:
    """Without the columns that a penalized fit leaves empty."""
    if len(rows) > SHORT_TABLE and any(row.standardized for row in rows):
        title += ", the largest first"
        rows = sorted(rows, key=lambda row: (row.term != INTERCEPT, -abs(row.standardized or 0)))
    columns = {
        "Term": [row.term for row in rows],
        "Estimate": [figure(row.estimate, 5) or "none" for row in rows],
        "Std. error": [figure(row.std_error) for row in rows],
        test: [figure(row.statistic, 3) for row in rows],
        "p": [figure(row.p_value, 2) for row in rows],
        f"Lower {100 * level:g}%": [figure(row.lower) for row in rows],
        f"Upper {100 * level:g}%": [figure(row.upper) for row in rows],
        "Standardized": [figure(row.standardized, 3) for row in rows],
    }
    return Tabular(title, {heading: cells for heading, cells in columns.items() if any(cells)})
