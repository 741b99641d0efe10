"""The choices behind a model, in a form that compares from fold to fold."""

from dataclasses import dataclass

import numpy as np

from unbend.findings.decisions import ModelShape
from unbend.search.candidates.short import ShortPart
from unbend.search.finish import Finished
from unbend.solvers.least_squares import independent_columns

NOTABLE = 0.1  # Of the residual sd: a curve or pair that moves the response less is not named.


@dataclass(frozen=True)
class Picks:
    shape: ModelShape
    form: str
    penalty: str
    transforms: dict[str, str]  # By column; those left as they are have no entry.


def picks_of(finished: Finished) -> Picks:
    chosen, design = finished.candidate, finished.model.design
    bends = {
        n.column: bend.name
        for n, bend in chosen.bends.items()
        if bend and n.column in design.columns
    }
    least = NOTABLE**2 * finished.estimate.solution.rss
    curves = {
        name: "curve" for name, squares in curved_squares(finished).items() if squares > least
    }
    features = [part.features for part in chosen.parts if isinstance(part, ShortPart)]
    hinged = any(len(each) > 1 or each[0].kind == "hinge" for each in features)
    shape: ModelShape = "simple" if bends or hinged or chosen.form.bend else "linear"
    flexible = chosen.tables or any(part.flexible for part in finished.parts)
    shape = "flexible" if flexible else shape if design.terms else "mean"
    penalty = "mean" if shape == "mean" else finished.estimate.solution.kind
    return Picks(shape, chosen.form.name, penalty, curves | bends)


def curved_squares(finished: Finished) -> dict[str, float]:
    """For each curve, the sum of squares of what its column's line cannot stand in for."""
    moments, slopes = finished.estimate.moments, finished.estimate.solution.slopes
    spans = list(zip(finished.parts, finished.model.design.spans, strict=False))
    lines = {p.columns: span for p, span in spans if p.kind == "line" and len(span) == 1}
    found = {}
    for part, span in (pair for pair in spans if pair[0].kind == "curve"):
        pull = moments.scatter[:, span] @ slopes[span]
        kept, root = independent_columns(moments, True, np.array(lines[part.columns]))
        found[part.columns[0]] = float(slopes[span] @ pull[span] - np.sum((pull[kept] @ root) ** 2))
    return found
