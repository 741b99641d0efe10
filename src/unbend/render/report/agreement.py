"""For each target with a loss of its own, the chart of how its predictions came true."""

import numpy as np

from unbend.inference.agreement import Agreement
from unbend.model.families import Censored, NegativeBinomial, Ordinal, Quantile
from unbend.render.charts.marks import (
    AMBER,
    BLUE,
    GREEN,
    INK,
    RED,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    Rule,
    bars,
    spans,
)
from unbend.render.own_targets import percentile

_COLOURS = RED, AMBER, GREEN, BLUE, INK
_RISKS = {
    1: ("All rows",),
    2: ("Shorter medians", "Longer medians"),
    3: ("Shortest medians", "Middle", "Longest medians"),
}
_MOST_STEPS = 300


def agreement_charts(agreement: Agreement, name: str, rows: str) -> list[Chart]:
    """`rows` says which they are, and whether they were held out."""
    match agreement.likelihood:
        case Censored():
            return [Chart("survival", [_survival(agreement, name, rows)], 2)]
        case Ordinal(levels=levels):
            return [Chart("calibration", [_levels(agreement, name, levels, rows)], 2)]
        case Quantile(share=share):
            return [Chart("calibration", [_below(agreement, name, share, rows)])]
        case NegativeBinomial():
            counts = Chart("counts", [_counts(agreement, name, rows)])
            return [counts, Chart("calibration", [_means(agreement, name, rows)])]
    return [Chart("calibration", [_means(agreement, name, rows)])]


def _survival(agreement: Agreement, name: str, rows: str) -> Panel:
    curves = agreement.survival_curves
    marks: list[Mark] = []
    for curve, risk, colour in zip(curves, _RISKS[len(curves)], (RED, GREEN, BLUE), strict=False):
        shown = np.flatnonzero(curve.steps <= curve.times[-1])
        shown = shown[:: len(shown) // _MOST_STEPS + 1]
        times = np.repeat([curve.times[0], *curve.steps[shown]], 2)[1:]
        lasting = np.repeat([1, *curve.kaplan_meier[shown]], 2)[:-1]
        marks.append(Line(times, 100 * lasting, colour, 1.4, label=risk))
        marks.append(Line(curve.times, 100 * curve.predicted, colour, 1.4, "dashed"))
    return Panel(
        "Survival by risk, beside Kaplan-Meier",
        f"Curves of the share of rows that last past each {name}.",
        marks,
        Axis(name),
        Axis("Lasting past it (%)"),
        f"{rows}, in {len(curves)} groups by their predicted median. The steps are Kaplan and"
        " Meier's estimate of what happened, and the dashed curves are the model's.",
    )


def _levels(agreement: Agreement, name: str, levels: tuple[str, ...], rows: str) -> Panel:
    """Of many levels, a few are drawn. Each curve is of that level or a higher one."""
    groups = agreement.groups
    expected, seen = (100 * np.cumsum(each[::-1], axis=0)[::-1] for each in groups[2:])
    places = np.arange(1, len(groups.rows) + 1)
    drawn = np.unique(np.linspace(1, len(levels) - 1, len(_COLOURS)).round().astype(int))
    marks: list[Mark] = []
    for level, colour in zip(drawn.tolist(), _COLOURS, strict=False):
        label = levels[level] + ("" if level == len(levels) - 1 else " or higher")
        marks += (
            Line(places, expected[level], colour, label=label),
            Dots(places, seen[level], colour, 5),
        )
    return Panel(
        "Each level's chance, and how often it came",
        f"Lines of the predicted shares of the levels of {name}, with dots for those seen.",
        marks,
        Axis("Group, by prediction", "named", names=[(k, str(k)) for k in places.tolist()]),
        Axis("Share of the rows (%)"),
        f"{rows}, in {len(places)} groups from the lowest prediction to the highest. Lines are the"
        " model's chances, and dots what happened. A level whose dots stray needs other slopes"
        " than the rest.",
    )


def _below(agreement: Agreement, name: str, share: float, rows: str) -> Panel:
    groups = agreement.groups
    reach = 196 * np.sqrt(share * (1 - share) / groups.rows)
    ends = (100 * share - reach).clip(0), (100 * share + reach).clip(None, 100)
    limits = spans(groups.prediction, *ends, BLUE, 1).transposed
    return Panel(
        "Rows at or below the prediction",
        f"Dots of the share of rows at or below the predicted {percentile(share)}.",
        [Rule("y", 100 * share), limits, Dots(groups.prediction, 100 * groups.seen, size=7)],
        Axis(f"Predicted {percentile(share)} of {name}"),
        Axis("At or below it (%)"),
        f"{rows}, in {len(groups.rows)} groups by their prediction. Each should have"
        f" {100 * share:g}%, and the bars show how far chance alone could take it.",
    )


def _means(agreement: Agreement, name: str, rows: str) -> Panel:
    groups = agreement.groups
    ends = [0, max(groups.expected.max(), groups.seen.max())]
    return Panel(
        "Actual against expected",
        f"Dots of the mean actual {name} against the mean predicted.",
        [Line(ends, ends), Dots(groups.expected, groups.seen, size=7)],
        Axis(f"Mean predicted {name}"),
        Axis("Mean actual"),
        f"{rows}, in {len(groups.rows)} groups by their prediction. Means that come true lie on"
        " the line.",
    )


def _counts(agreement: Agreement, name: str, rows: str) -> Panel:
    expected, seen = agreement.counts
    values = np.arange(len(seen))
    return Panel(
        "How often each count came",
        f"Bars of the share of rows with each {name}, and a line for the model's.",
        [bars(np.arange(len(seen) + 1) - 0.5, 100 * seen), Line(values, 100 * expected)],
        Axis(name),
        Axis("Share of the rows (%)"),
        f"{rows}. The bars are what happened, and the line is what the model expects.",
    )
