"""The section on regularization: the errors and the coefficients along a penalty."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.evidence import PenaltyPaths
from unbend.findings.summary import FitSummary
from unbend.inference.analysis import Analysis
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
from unbend.render.decisions import name_of, penalty_answer
from unbend.render.document import Blocks, Section, drawn_of, folded, gallery, notes
from unbend.render.equation import fitted_scale
from unbend.render.report import choices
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
    blocks = [penalty_answer(summary), *gallery(Chart("penalties", choices.of_penalty(summary)))]
    if paths:
        said = (
            "These charts are not of the saved model, so their errors differ from those above. They"
            " are of a plainer equation, with one penalty on the lines and levels alone, and are"
            f" on the scale of {fitted_scale(summary)}."
        )
        if summary.search_rows < summary.rows:
            said += f" It is fitted to a sample of {summary.search_rows:,} rows."
        title = "Training and held-out error along the penalty, in a plainer equation"
        blocks += folded(title, [said, *_along(paths, whose=", in the plainer equation")])
    return Section("Regularization", _IDEA, blocks)


def of_lm(analysis: Analysis) -> Iterator[Section]:
    if analysis.tuning:
        likelihood = analysis.spec.likelihood
        spreads = analysis.fit.observations.sums.moments.sd[:-1]
        tunings = {name_of(str(analysis.request.penalty.kind)): analysis.tuning}
        paths = PenaltyPaths(analysis.spec.design.names, spreads, tunings)
        loss = _SQUARED if likelihood.constant_curvature else likelihood.rules.loss_name
        blocks = _along(paths, analysis.estimate.solution.lambda_, loss)
        yield Section("Regularization", _IDEA, blocks)


def _along(
    paths: PenaltyPaths, used: float | None = None, loss: str = _SQUARED, whose: str = ""
) -> Blocks:
    """For each kind of penalty. `used` is the model's own λ, if it has that penalty."""
    rules = [Rule("x", used)] if used else []
    errors = []
    coefficients = []
    for kind, tuning in paths.by_kind.items():
        errors.append(_errors(f"{kind.capitalize()}: the error{whose}", tuning, rules, loss))
        coefficients.append(_coefficients(kind.capitalize(), tuning, rules, paths))
    blocks = gallery(Chart("penalty", errors, 2), Chart("paths", coefficients, 2))
    return blocks + notes(f"The upright line is the model's λ, {rounded(used, 2)}." if used else "")


def _errors(title: str, tuning: Tuning, rules: list[Rule], loss: str) -> Panel:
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
        *rules,
    ]
    said = (
        f"The held-out {loss} is least at λ = {rounded(lambdas[best], 2)}; with the weakest penalty"
        f" it is {change(held_out[-1] / least if least else 1)}."
    )
    if (reach > 0).any():
        said += " The band is one standard error."
    # The dip is what matters, and the far ends of the path would flatten it.
    low = tuning.training_error.min()
    high = _CEILING * least
    close_up = max(low, 1e-4 * held_out.max()) < high < held_out.max()
    limits = (low - (high - low) / 20, high) if close_up else None
    y = Axis(loss.capitalize(), limits=limits)
    described = "Training and held-out error along the penalty."
    return Panel(title, described, marks, _STRENGTH, y, said)


def _coefficients(kind: str, tuning: Tuning, rules: list[Rule], paths: PenaltyPaths) -> Panel:
    lambdas = tuning.path.lambdas
    slopes = (tuning.path.slopes * paths.spreads).T
    # By size where the error is least; and among those that are zero there, along the whole path.
    sizes = np.abs(slopes)
    order = np.lexsort((-sizes.mean(axis=1), -sizes[:, tuning.choose()]))
    named, rest = np.split(order[:_MOST_PATHS], [len(_NAMED)])
    # The others are one line with gaps, which is quicker to draw.
    others = np.c_[slopes[rest], np.full(len(rest), np.nan)].ravel()
    lines = [Line(np.tile([*lambdas, np.nan], len(rest)), others, GREY, 0.8)]
    for j, colour in zip(named, _NAMED, strict=False):
        lines.append(Line(lambdas, slopes[j], colour, 1.8, _NAMED[colour], paths.terms[j]))
    said = "Coefficients reach zero one by one, which drops their terms."
    if kind == "Ridge":
        said = "Ridge shrinks every coefficient, and none quite reaches zero."
    said = joined(said, drawn_of(_MOST_PATHS, len(order), "terms, by size,"))
    described = f"Coefficient paths. The largest are of {listed([paths.terms[j] for j in named])}."
    y = Axis("Effect of one sd")
    return Panel(f"{kind}: the coefficients", described, [*lines, *rules], _STRENGTH, y, said)
