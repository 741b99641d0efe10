"""A simple model's equation, with the digits that it needs."""

import math
from collections.abc import Iterator

import numpy as np

from unbend.findings.summary import Equation, EquationTerm
from unbend.search.finish import Finished
from unbend.terms.design import Factor, Lookup

_ROUNDING = 0.01  # Of the response's sd: how far rounding a coefficient may move the result.


def equation_of(finished: Finished) -> Equation:
    model = finished.model
    estimate = finished.estimate
    form = finished.candidate.form
    moments = estimate.plain_moments
    design = model.design
    slopes = model.slopes
    sd = moments.sd
    reach = np.abs(moments.mean) + sd
    allowed = _ROUNDING * ((sd[-1] if form.link in (None, "identity") else 0.1) or 1)
    # A short equation is the one that people work out by hand.
    fewest = 4 if finished.selected.problem.options.max_terms else 3

    def digits(added: float) -> int:
        """For a coefficient that adds so much to the result."""
        return int(np.clip(np.ceil(np.log10(abs(added) / allowed + 1e-300)) + 1, fewest, 12))

    def terms() -> Iterator[EquationTerm]:
        for k, span in enumerate(design.spans):
            label = design.labels[k]
            variable = design.alone.get(k)
            if isinstance(variable, Lookup) and span.start >= len(estimate.solution.slopes):
                yield EquationTerm(label, "absorbed", (), len(variable.levels), math.inf)
            elif slopes[span].any():
                size = float(np.abs(slopes[span] * sd[span]).max())
                if isinstance(variable, Factor):
                    values = [0.0] * (variable.width - len(span)) + slopes[span].tolist()
                    rows = tuple(zip(variable.levels, values, map(digits, values), strict=True))
                    yield EquationTerm(label, "levels", rows, variable.width, size)
                else:
                    rows = tuple(
                        (design.names[j], slopes.item(j), digits(slopes[j] * reach[j]))
                        for j in span
                        if slopes[j]
                    )
                    yield EquationTerm(label, "number", rows, 0, size)

    intercept = model.intercept, digits(model.intercept)
    offset = design.offset is not None
    return Equation(form.label, form.link, intercept, tuple(terms()), offset, finished.calibrated)
