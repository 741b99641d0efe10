"""A model's parts by size, and a simple one's equation with the digits that it needs."""

import math
from collections.abc import Iterator

import numpy as np

from unbend.findings.summary import Equation, EquationTerm, PartSize
from unbend.passes.blocks import Block, Floats
from unbend.search.finish import Finished
from unbend.search.picks import NOTABLE, curved_squares
from unbend.terms.design import Factor, Lookup
from unbend.terms.learning import distinct

_MEASURED_ROWS = 3000
_ROUNDING = 0.01  # Of the response's sd: how far rounding a coefficient may move the result.


def part_sizes(finished: Finished, sample: Block) -> tuple[PartSize, ...]:
    model, estimate, chosen = finished.model, finished.estimate, finished.candidate
    design, rows = model.design, sample.take(slice(None, None, len(sample) // _MEASURED_ROWS + 1))
    used = (
        t for t, span in zip(design.terms, design.spans, strict=True) if model.slopes[span].any()
    )
    totals: dict[tuple[str, ...], Floats] = {}
    for term, added in zip(
        used, design.contributions(design.evaluate(rows), model.slopes), strict=True
    ):
        columns = tuple(sorted(distinct(design.variables[i].columns for i in term.variables)))
        totals[columns] = totals.get(columns, 0) + added
    weights, response = chosen.scorer.gram.weights, chosen.scorer.response
    noise = float(np.average((response - chosen.fitted) ** 2, weights=weights))
    spread = (chosen.fitted.var() + noise if chosen.form.linked else response.var()) ** 0.5 or 1.0
    kinds = {1: "column", 2: "pair"}
    found = [
        (kinds.get(len(columns), "triple"), columns, total.std())
        for columns, total in totals.items()
    ]
    curves = curved_squares(finished).items()
    found += [
        ("curve", (name,), (max(size, 0) / estimate.moments.weight) ** 0.5) for name, size in curves
    ]
    return tuple(
        PartSize(kind, columns, float(sd / spread), bool(sd > NOTABLE * noise**0.5))  # type: ignore[arg-type]
        for kind, columns, sd in sorted(found, key=lambda each: -each[2])
    )


def equation_of(finished: Finished) -> Equation:
    model, estimate, form = finished.model, finished.estimate, finished.candidate.form
    moments = estimate.absorption.before if estimate.absorption else estimate.moments
    design, slopes, sd = model.design, model.slopes, moments.sd
    allowed = _ROUNDING * ((0.1 if form.linked else sd[-1]) or 1)

    def digits(value: float, size: float = 1.0) -> int:
        return min(max(math.ceil(math.log10(max(abs(value) * size / allowed, 1))) + 1, 3), 12)

    def terms() -> Iterator[EquationTerm]:
        for term, span, label in zip(design.terms, design.spans, design.labels, strict=True):
            variable, *others = (design.variables[i] for i in term.variables)
            if isinstance(variable, Lookup):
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
