"""A forecast's many shocks add up to one curve, and that is what its model keeps."""

from dataclasses import replace

import numpy as np

from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.solvers.evidence import ridge
from unbend.terms.curves import Curve
from unbend.terms.design import Basis


def condensed(candidate: Candidate) -> Candidate:
    """The same fit. A sum's penalty is what its columns paid, so its coefficient comes out as 1."""
    gram, solution = candidate.scorer.gram, candidate.solution
    if solution.penalties is None or not any(part.kind == "trend" for part in candidate.parts):
        return candidate
    owners, parts, penalties = gram.owners(candidate.parts), list[Part](), []
    sums: dict[str, tuple[Part, Basis, np.ndarray, float]] = {}
    for k, part in enumerate(candidate.parts):
        slopes, own = solution.slopes[owners == k], solution.penalties[owners == k]
        variable, *others = part.variables
        if part.kind in ("trend", "season") and isinstance(variable, Basis) and not others:
            assert isinstance(variable.basis, Curve)
            *_, values, paid = sums.get(variable.label, (0, 0))
            values = values + slopes @ np.array(variable.basis.values)
            sums[variable.label] = part, variable, values, paid + own @ slopes**2
        else:
            parts.append(part)
            penalties.append(own)
    for part, variable, values, paid in sums.values():
        assert isinstance(variable.basis, Curve)
        curve = Curve(variable.basis.knots, (tuple(values.tolist()),))
        parts.append(Part(part.kind, (Basis(variable.label, variable.expression, curve),)))
        penalties.append(np.array([paid + 1e-300]))
    solution = ridge(candidate.scorer.moments(parts), 1 / np.concatenate(penalties))
    return replace(candidate, parts=tuple(parts), solution=solution)
