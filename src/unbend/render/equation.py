"""A simple equation in words, with enough digits to use."""

import math
from collections.abc import Iterator

import numpy as np

from unbend.inference.finding import rounded
from unbend.search.finishing import Equation
from unbend.tables.wording import counted
from unbend.terms.design import Factor, Lookup
from unbend.terms.names import plain_label

_MOST_LEVELS = 8


def equation_pieces(equation: Equation, most: int | None = None) -> list[str]:
    """As in ["y = 12", "+ 3.1 log(x)"], with the `most` largest terms. Only simple equations."""
    model, fit, moments = equation.model, equation.fit, equation.moments
    design, slopes = model.design, model.slopes
    # Rounding a coefficient may move the result by a hundredth of the response's sd at most.
    allowed = 0.01 * (moments.sd[-1] or 1)
    reach = np.append(
        np.abs(fit.centre) + moments.sd[:-1], np.zeros(design.width - len(fit.slopes))
    )
    sizes = np.append(
        np.abs(fit.slopes) * moments.sd[:-1], np.full(design.width - len(fit.slopes), np.inf)
    )
    used = [k for k, span in enumerate(design.spans) if slopes[span].any()]
    shown = sorted(sorted(used, key=lambda k: -sizes[design.spans[k]].max())[:most])

    def number(value: float, size: float) -> str:
        digits = math.ceil(math.log10(max(abs(value) * size / allowed, 1))) + 1
        return rounded(value, min(max(digits, 3), 12))

    def pieces(k: int) -> Iterator[str]:
        span, label = design.spans[k], design.labels[k]
        variable, *others = (design.variables[i] for i in design.terms[k].variables)
        if isinstance(variable, Lookup):
            yield f"+ {label}[{len(variable.levels):,} levels]"
        elif isinstance(variable, Factor) and not others:
            values = np.append([0.0] * (variable.width - len(span)), slopes[span])
            listed = [
                f"{level}: {number(b, 1)}" for level, b in zip(variable.levels, values, strict=True)
            ]
            if most is not None and len(listed) > _MOST_LEVELS:
                listed[_MOST_LEVELS - 1 :] = [f"{len(listed) - _MOST_LEVELS + 1} more"]
            yield f"+ {label}[{', '.join(listed)}]"
        else:
            for j in (j for j in span if slopes[j]):
                sign = "-" if slopes[j] < 0 else "+"
                yield f"{sign} {number(abs(slopes[j]), reach[j])} {plain_label(design.names[j])}"

    found = [f"{plain_label(equation.trial.goal.target.label)} = {number(model.intercept, 1)}"]
    found += [piece for k in shown for piece in pieces(k)]
    found += ["+ the offset"] * (design.offset is not None)
    rest = len(used) - len(shown)
    return [*found, f"+ {counted(rest, 'smaller term')}"] if rest else found
