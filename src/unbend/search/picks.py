"""The choices behind a model, in a form that compares from fold to fold."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unbend.findings.decisions import ModelShape
from unbend.options import PenaltyKind
from unbend.search.finish import Finished
from unbend.search.propose.short_equations import ShortPart

_NOTABLE = 0.1  # Of the residual sd: a curve or pair that moves the response less is not named.


@dataclass(frozen=True)
class Picks:
    shape: ModelShape
    form: str
    penalty: PenaltyKind | Literal["mean"]
    transforms: dict[str, str]  # By column; those left as they are have no entry.


def picks_of(finished: Finished) -> Picks:
    chosen = finished.candidate
    design = finished.model.design
    transforms = {
        n.column: transform.name
        for n, transform in chosen.transforms.items()
        if transform and n.column in design.columns
    }
    curves = dict.fromkeys(curved_columns(finished), "curve")
    features = [part.features for part in chosen.parts if isinstance(part, ShortPart)]
    hinged = any(len(each) > 1 or each[0].kind == "hinge" for each in features)
    shape: ModelShape = "simple" if transforms or hinged or chosen.form.transform else "linear"
    flexible = chosen.tables or any(part.flexible for part in finished.parts)
    shape = "flexible" if flexible else shape if design.terms else "mean"
    penalty: PenaltyKind | Literal["mean"] = (
        "mean" if shape == "mean" else finished.estimate.solution.kind
    )
    return Picks(shape, chosen.form.name, penalty, curves | transforms)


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
