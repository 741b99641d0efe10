"""The choices behind a model, in a form that compares from fold to fold."""

from typing import Literal, NamedTuple

import numpy as np

from unbend.findings.decisions import ModelShape
from unbend.options import PenaltyKind
from unbend.search.finish import Finished
from unbend.search.propose.short_equations import ShortPart

_NOTABLE = 0.1  # Of the residual sd: a curve or pair that moves the response less is not named.


class Picks(NamedTuple):
    shape: ModelShape
    form: str
    penalty: PenaltyKind | Literal["mean"]
    transforms: dict[str, str]  # By column; those left as they are have no entry.


def picks_of(finished: Finished) -> Picks:
    chosen = finished.candidate
    design = finished.model.design
    products = [part.features for part in chosen.parts if isinstance(part, ShortPart)]
    transforms = dict.fromkeys(curved_columns(finished), "curve")
    transforms |= {f.column: "hinge" for each in products for f in each if f.kind == "hinge"}
    for number, transform in chosen.transforms.items():
        if transform and number.column in design.columns:
            transforms[number.column] = transform.name
    if not design.terms:
        return Picks("mean", chosen.form.name, "mean", transforms)
    shape: ModelShape = "linear"
    if chosen.tables or any(part.flexible for part in finished.parts):
        shape = "flexible"
    elif transforms or chosen.form.transform or any(len(each) > 1 for each in products):
        shape = "simple"
    return Picks(shape, chosen.form.name, finished.estimate.solution.kind, transforms)


def curved_columns(finished: Finished) -> list[str]:
    """Those whose curve notably adds what their line cannot stand in for."""
    moments = finished.estimate.moments
    solution = finished.estimate.solution
    spans = list(zip(finished.parts, finished.model.design.spans, strict=False))
    lines = {
        part.columns: span[0] for part, span in spans if part.role == "line" and len(span) == 1
    }
    found = []
    for part, span in (pair for pair in spans if pair[0].role == "curve"):
        line = lines[part.columns]
        products = moments.scatter[:, span] @ solution.slopes[span]
        by_line = products[line] ** 2 / (moments.scatter[line, line] or np.inf)
        if solution.slopes[span] @ products[span] - by_line > _NOTABLE**2 * solution.rss:
            found.append(part.columns[0])
    return found
