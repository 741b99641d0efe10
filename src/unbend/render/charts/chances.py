"""Charts of predicted chances: whether they come true, and how well they rank the rows."""

import numpy as np

from unbend.findings.evidence import ChanceGroups
from unbend.render.charts.marks import BLUE, Axis, Bars, Chart, Dots, Line, Panel, Rule, spans


def calibration(groups: ChanceGroups, event: str, rows: str) -> Chart:
    predicted, observed = 100 * groups.predicted, 100 * groups.observed
    ends = np.array([0, max(predicted.max(), observed.max())])
    limits = spans(predicted, 100 * groups.lower, 100 * groups.upper, BLUE, 1)
    marks = (
        Line(ends, ends),
        Line(limits.y, limits.x, BLUE, width=1),
        Dots(predicted, observed, size=7),
    )
    said = (
        f"{rows}, in {len(predicted)} groups by their chance that {event}. Chances that come true"
        " lie on the line, within each group's 95% limits."
    )
    x, y = Axis("Predicted chance (%)"), Axis("Came true (% of rows)")
    return Chart("calibration", [Panel("Calibration", f"Dots. {said}", marks, x, y, caption=said)])


def lift(groups: ChanceGroups, event: str) -> Chart:
    said = (
        f"In the {groups.edges[1]:.0%} of rows with the highest chance, {event} in"
        f" {groups.observed[0]:.0%}: {groups.lift[0]:.1f} times the overall rate."
    )
    marks = Bars(100 * groups.edges, groups.lift), Rule("y", 1)
    x, y = Axis("Rows, the highest chance first (%)"), Axis("Times the overall rate")
    return Chart("lift", [Panel("Lift", f"Bars of lift. {said}", marks, x, y, caption=said)])
