"""The section on regularization: the errors and the coefficients along a penalty."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from unbend.findings.evidence import PenaltyPaths
from unbend.findings.summary import FitSummary
from unbend.inference.analysis import Analysis
from unbend.passes.blocks import Floats, Ints
from unbend.render.charts.marks import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Dashes,
    Dots,
    Line,
    Mark,
    Panel,
    Rule,
    band,
)
from unbend.render.decisions import penalty_answer
from unbend.render.document import Blocks, Section, drawn_of, gallery, notes
from unbend.render.r_summary import penalty_name
from unbend.render.report.transforms import agreement, alternatives
from unbend.render.wording import change, joined, rounded
from unbend.solvers.tuning import Tuning
from unbend.tables.wording import listed

_IDEA = (
    "Regularizing leaves the data alone: a penalty (ridge or lasso) shrinks the coefficients, so"
    " that a model with many terms stops fitting noise. A stronger penalty always raises the"
    " training error, and helps only while the held-out error falls."
)
_NAMED: dict[str, Dashes] = {BLUE: "solid", RED: "dashed", GREEN: "dashdot", AMBER: "dotted"}
_MOST_PATHS = 40
_CEILING = 2.5
_STRENGTH = Axis("Penalty λ (stronger to the right)", "log")
_SQUARED = "mean squared error"


def of_fit(summary: FitSummary, paths: PenaltyPaths | None) -> Section:
    said = "Held-out error, on the same terms."
    errors = alternatives("The error of each penalty tried", summary.penalty.tried, said)
    blocks = [
        penalty_answer(summary),
        *agreement(summary, summary.penalty.stability, "kind of penalty"),
        *gallery(Chart("penalties", errors)),
    ]
    if paths:
        tunings = {kind.capitalize(): tuning for kind, tuning in paths.by_kind.items()}
        blocks += _along(tunings, paths.terms, paths.spreads)
        said = "These paths show what one penalty on all the model's lines and levels would do."
        if summary.search_rows < summary.rows:
            said += f" From a sample of {summary.search_rows:,} rows."
        blocks += notes(said)
    return Section("Regularization", _IDEA, blocks)


def of_lm(analysis: Analysis) -> Iterator[Section]:
    if analysis.tuning:
        family = analysis.spec.family
        blocks = _along(
            {penalty_name(analysis): analysis.tuning},
            analysis.spec.design.names,
            analysis.fit.observations.sums.moments.sd[:-1],
            analysis.estimate.solution.lambda_,
            _SQUARED if family.constant_weights else family.rules.loss_name,
        )
        yield Section("Regularization", _IDEA, blocks)


def _along(
    tunings: Mapping[str, Tuning],
    names: Sequence[str],
    spreads: Floats,
    used: float | None = None,
    loss: str = _SQUARED,
) -> Blocks:
    """For each kind of penalty. `used` is the model's own λ, if it has that penalty."""
    # One order for all, so that a colour means the same term in each: by size where the error is
    # least, and among those that are zero there, along the whole path.
    *_, last = tunings.values()
    sizes = np.abs(last.path.slopes * spreads)
    order = np.lexsort((-sizes.mean(axis=0), -sizes[last.choose()]))[:_MOST_PATHS]
    errors = [_errors(kind, tuning, used, loss) for kind, tuning in tunings.items()]
    paths = [_paths(kind, tuning, used, names, spreads, order) for kind, tuning in tunings.items()]
    return gallery(Chart("penalty", errors, 2), Chart("paths", paths, 2))


def _errors(kind: str, tuning: Tuning, used: float | None, loss: str) -> Panel:
    lambdas = tuning.path.lambdas
    held_out = tuning.held_out_error
    reach = tuning.standard_error
    best = tuning.choose()
    least = held_out[best]
    marks: list[Mark] = [
        band(lambdas, np.maximum(held_out - reach, 0), held_out + reach, guide=True),
        Line(lambdas, held_out, width=2.4, label="Held out"),
        Line(lambdas, tuning.training_error, BLUE, dashes="dashed", label="Training"),
        Dots([lambdas[best]], [least], INK, 7),
    ]
    said = (
        f"The held-out {loss} is least at λ = {rounded(lambdas[best], 2)}; with the weakest penalty"
        f" it is {change(held_out[-1] / least if least else 1)}. The band is one standard error."
    )
    if used:
        marks.append(Rule("x", used))
        said += f" The upright line is the model's λ, {rounded(used, 2)}."
    # The dip is what matters, and the far ends of the path would flatten it.
    low = tuning.training_error.min()
    high = _CEILING * least
    close_up = max(low, 1e-4 * held_out.max()) < high < held_out.max()
    limits = (low - (high - low) / 20, high) if close_up else None
    y = Axis(loss[0].upper() + loss[1:], limits=limits)
    described = "Training and held-out error along the penalty."
    return Panel(f"{kind}: the error", described, marks, _STRENGTH, y, said)


def _paths(
    kind: str,
    tuning: Tuning,
    used: float | None,
    names: Sequence[str],
    spreads: Floats,
    order: Ints,
) -> Panel:
    lambdas = tuning.path.lambdas
    slopes = tuning.path.slopes * spreads
    named, rest = np.split(order, [len(_NAMED)])
    # The others are one line with gaps, which is quicker to draw.
    others = np.c_[slopes.T[rest], np.full(len(rest), np.nan)].ravel()
    marks: list[Mark] = [Line(np.tile([*lambdas, np.nan], len(rest)), others, GREY, 0.8)]
    for j, colour in zip(named, _NAMED, strict=False):
        marks.append(Line(lambdas, slopes[:, j], colour, 1.8, _NAMED[colour], names[j]))
    if used:
        marks.append(Rule("x", used))
    said = "Coefficients reach zero one by one, which drops their terms."
    if kind == "Ridge":
        said = "Ridge shrinks every coefficient, and none quite reaches zero."
    said = joined(said, drawn_of(len(order), len(names), "terms, by size,"))
    described = f"Coefficient paths. The largest are of {listed([names[j] for j in named])}."
    y = Axis("Effect of one sd")
    return Panel(f"{kind}: the coefficients", described, marks, _STRENGTH, y, said)
