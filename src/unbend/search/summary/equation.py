"""A simple model's equation, with the digits that it needs."""

import math
from collections.abc import Iterator

import numpy as np

from unbend.findings.summary import Equation, EquationTerm
from unbend.search.finish import Finished
from unbend.search.propose.short_equations import ShortPart
from unbend.terms.design import Factor, Lookup

_ROUNDING = 0.01  # Of the response's sd: how far rounding a coefficient may move the result.


def equation_of(finished: Finished) -> Equation:
    model = finished.model
    estimate = finished.estimate
    form = finished.candidate.form
    moments = estimate.absorption.before if estimate.absorption else estimate.moments
    design = model.design
    slopes = model.slopes
    sd = moments.sd
    allowed = _ROUNDING * ((0.1 if form.linked else sd[-1]) or 1)
    # A short equation is the one that people work out by hand.
    spare = any(isinstance(part, ShortPart) for part in finished.parts)

    def digits(value: float, size: float = 1.0) -> int:
        return min(
            max(math.ceil(math.log10(max(abs(value) * size / allowed, 1))) + 1, 3 + spare), 12
        )

    def terms() -> Iterator[EquationTerm]:
        for term, span, label in zip(design.terms, design.spans, design.labels, strict=True):
            variable, *others = (design.variables[i] for i in term.variables)
            if isinstance(variable, Lookup) and span.start >= len(estimate.solution.slopes):
                yield EquationTerm(label, "absorbed", (), len(variable.levels), math.inf)
            elif slopes[span].any():
                size = float(np.abs(slopes[span] * sd[span]).max())
                if isinstance(variable, Factor) and not others:
                    values = [0.0] * (variable.width - len(span)) + slopes[span].tolist()
                    rows = tuple(
                        (k, b, digits(b)) for k, b in zip(variable.levels, values, strict=True)
                    )
                    yield EquationTerm(label, "levels", rows, variable.width, size)
                else:
                    reach = np.abs(moments.mean) + sd
                    rows = tuple(
                        (design.names[j], float(slopes[j]), digits(slopes[j], reach[j]))
                        for j in span
                        if slopes[j]
                    )
                    yield EquationTerm(label, "number", rows, 0, size)

    link = form.family.link.name if form.linked else None
    intercept = model.intercept, digits(model.intercept)
    return Equation(form.label, link, intercept, tuple(terms()), design.offset is not None)
