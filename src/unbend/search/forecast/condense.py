"""A forecast's many shocks add up to one curve, and that is what its model keeps."""

from dataclasses import replace

import numpy as np

from unbend.engine.parts import Part
from unbend.passes.blocks import Floats
from unbend.search.candidate import Candidate
from unbend.solvers.evidence import ridge
from unbend.terms.curves import Curve
from unbend.terms.design import Basis


def condensed(candidate: Candidate) -> Candidate:
    """The same fit. A sum's penalty is what its columns paid, so its coefficient comes out as 1."""
    solution = candidate.solution
    if solution.penalties is None or not any(part.role == "trend" for part in candidate.parts):
        return candidate
    parts: list[Part] = []
    penalties = []
    sums: dict[str, tuple[Part, Floats, float]] = {}
    for k, part in enumerate(candidate.parts):
        slopes = solution.slopes[candidate.matrix.owners == k]
        own = solution.penalties[candidate.matrix.owners == k]
        match part:
            case Part("trend" | "season", (Basis(label, _, Curve(knots, values)),)):
                _, curve, paid = sums.get(label, (part, np.zeros(len(knots)), 1e-300))
                sums[label] = part, curve + slopes @ np.array(values), paid + own @ slopes**2
            case _:
                parts.append(part)
                penalties.append(own)
    for part, curve, paid in sums.values():
        (basis,) = part.variables
        assert isinstance(basis, Basis) and isinstance(basis.basis, Curve)
        summed = Basis(
            basis.label, basis.expression, Curve(basis.basis.knots, (tuple(curve.tolist()),))
        )
        parts.append(replace(part, variables=(summed,), spread=None))
        penalties.append(np.array([paid]))
    variances = 1 / np.concatenate(penalties)
    return candidate.scorer.draft(
        parts, lambda moments: ridge(moments, variances), candidate.transforms
    )
