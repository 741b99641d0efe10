"""A short equation in the report: what its length costs, and copies of it to paste elsewhere."""

from unbend.export.cell import cell_formula
from unbend.findings.summary import FitSummary
from unbend.render.charts.marks import Chart
from unbend.render.charts.short import trade_off_panel
from unbend.render.latex import latex_equation
from unbend.render.report.blocks import Block, Fold, Gallery, Preformatted, Text
from unbend.render.report.model import Fitted


def short_blocks(summary: FitSummary, fitted: Fitted) -> list[Block]:
    if (short := summary.short) is None or not short.terms:
        return []
    blocks: list[Block] = [Gallery([Chart("terms", [trade_off_panel(short)])])]
    latex = Preformatted((latex_equation(summary) or "").split("\n"))
    blocks.append(Fold("The equation as LaTeX", [latex]))
    if sheet := cell_formula(fitted.model, short.mean, list(fitted.table.columns)):
        cells = ", ".join(f"{name} in {cell}" for name, cell in sheet.cells.items())
        own: list[Block] = [Text(f"It reads {cells}."), Preformatted([sheet.formula])]
        blocks.append(Fold("The prediction as a spreadsheet formula", own))
    return blocks
