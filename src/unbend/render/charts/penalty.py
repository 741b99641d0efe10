"""Charts along a penalty: the errors, and the coefficients."""

from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.render.charts.marks import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Area,
    Axis,
    Dashes,
    Dots,
    Line,
    Mark,
    Panel,
    Rule,
)
from unbend.render.ratios import change
from unbend.render.wording import rounded
from unbend.solvers.tuning import Tuning
from unbend.tables.wording import listed

_NAMED: tuple[tuple[str, Dashes], ...] = (
    (BLUE, "solid"),
    (RED, "dashed"),
    (GREEN, "dashdot"),
    (AMBER, "dotted"),
)
_MOST_PATHS = 40
_CEILING = 2.5
_STRENGTH = Axis("Penalty λ (stronger to the right)", "log")


def errors_along(kind: str, tuning: Tuning, used: float | None, loss: str) -> Panel:
    """`used` is the model's own λ, if it has this penalty."""
    lambdas, held_out, best = tuning.path.lambdas, tuning.held_out_error, tuning.choose()
    reach = tuning.standard_error
    marks: list[Mark] = [
        Area(lambdas, np.maximum(held_out - reach, 0), held_out + reach, guide=True),
        Line(lambdas, held_out, RED, width=2.4, label="Held out"),
        Line(lambdas, tuning.training_error, BLUE, dashes="dashed", label="Training"),
        Dots(lambdas[[best]], held_out[[best]], INK, 7),
        *([Rule("x", used)] if used else []),
    ]
    said = (
        f"The held-out {loss} is least at λ = {rounded(lambdas[best], 2)}; with the weakest penalty"
        f" it is {change(held_out[-1] / held_out[best] if held_out[best] else 1)}."
        " The band is one standard error."
    )
    said += f" The upright line is the model's λ, {rounded(used, 2)}." if used else ""
    described = f"Training and held-out error along the penalty. {said}"
    # The dip is what matters, and the far ends of the path would flatten it.
    low, high = float(tuning.training_error.min()), _CEILING * float(held_out[best])
    close_up = 1e-4 * held_out.max() < high < held_out.max() and low < high
    y = Axis(
        loss[0].upper() + loss[1:], limits=(low - (high - low) / 20, high) if close_up else None
    )
    return Panel(f"{kind}: the error", described, marks, _STRENGTH, y, caption=said)


def largest_terms(tuning: Tuning, spreads: Floats) -> Ints:
    """Where the error is least; and among those that are zero there, along the whole path."""
    sizes = np.abs(tuning.path.slopes * spreads)
    return np.lexsort((-sizes.mean(axis=0), -sizes[tuning.choose()]))[:_MOST_PATHS]


def paths(
    kind: str,
    tuning: Tuning,
    used: float | None,
    names: Sequence[str],
    spreads: Floats,
    order: Ints,
) -> Panel:
    lambdas, slopes = tuning.path.lambdas, tuning.path.slopes * spreads
    named, rest = order[: len(_NAMED)], order[len(_NAMED) :]
    others = np.vstack([slopes[:, rest], np.full(len(rest), np.nan)]).T.ravel()
    marks: list[Mark] = [
        Line(np.tile(np.append(lambdas, np.nan), len(rest)), others, GREY, width=0.8),
        *(
            Line(lambdas, slopes[:, j], colour, width=1.8, dashes=dashes, label=names[j])
            for j, (colour, dashes) in zip(named, _NAMED, strict=False)
        ),
        *([Rule("x", used)] if used else []),
    ]
    said = (
        "Ridge shrinks every coefficient, and none quite reaches zero."
        if kind == "Ridge"
        else "Coefficients reach zero one by one, which drops their terms."
    )
    said += f" The largest {len(order)} of {len(names):,} are drawn." * (len(order) < len(names))
    described = f"Coefficient paths. The largest are of {listed([names[j] for j in named])}. {said}"
    y = Axis("Effect of one sd")
    return Panel(f"{kind}: the coefficients", described, marks, _STRENGTH, y, caption=said)
