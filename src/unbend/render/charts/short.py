"""The error of an equation against its length."""

import numpy as np

from unbend.findings.short import Shortness
from unbend.render.charts.marks import BLUE, INK, RED, Axis, Dots, Line, Mark, Panel
from unbend.render.short import trade_off, unlimited_name


def trade_off_panel(short: Shortness) -> Panel:
    terms = np.array([each.max_terms for each in short.lengths], dtype=float)
    errors = 100 * np.array([each.against_saved.ratio for each in short.lengths])
    marks: list[Mark] = [
        Line(terms, errors, BLUE, width=2.4, label="Best equation"),
        Dots(terms, errors, BLUE, 4),
        Dots(np.array([short.terms], dtype=float), np.array([100.0]), INK, 8),
    ]
    if short.unlimited:
        level, name = [100 * short.unlimited.ratio] * 2, unlimited_name(short).capitalize()
        marks.append(Line(terms[[0, -1]], level, RED, dashes="dashed", label=name))
    said = f"{trade_off(short)} The large dot is the saved equation."
    x, y = Axis("Terms, at most"), Axis("Error, % of the saved")
    return Panel(
        "Held-out error against length",
        f"Error by number of terms. {said}",
        marks,
        x,
        y,
        caption=said,
    )
