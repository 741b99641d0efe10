"""What an equation amounts to: the choices behind it, and how much each of its parts matters."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from unbend.search.finishing import Equation
from unbend.search.numbers import Bend

Form = Literal["mean", "linear", "simple", "flexible"]

_NOTABLE = 0.1  # Of the residual sd: a curve or pair that moves the response less is not named.


class Share(msgspec.Struct, frozen=True):
    """A predictor's line and curve together, its curve alone, or a pair."""

    kind: Literal["column", "curve", "pair"]
    columns: tuple[str, ...]
    size: float  # The sd of what it adds to the fitted value, over the response's sd.


@dataclass(frozen=True)
class Picks:
    form: Form
    target: str
    penalty: str
    transforms: dict[str, str]  # By column; those left as they are have no entry.
    notable: tuple[Share, ...]  # Curves and pairs, the largest first.


def picks_of(equation: Equation) -> Picks:
    trial, moments, fit = equation.trial, equation.moments, equation.fit
    transforms = {
        number.column: bend.name
        for number, bend in trial.bends.items()
        if bend and number.column in equation.model.design.columns
    }
    unexplained = 1 - fit.slopes @ moments.scatter[-1, :-1] / (moments.scatter[-1, -1] or 1)
    least = _NOTABLE * max(unexplained, 1e-4) ** 0.5
    notable = tuple(s for s in shares(equation) if s.kind != "column" and s.size > least)
    curves = {share.columns[0]: "curve" for share in notable if share.kind == "curve"}
    form: Form = "simple" if transforms or trial.goal.target.bend else "linear"
    form = "flexible" if trial.flexible else form if equation.model.design.terms else "mean"
    penalty = "mean" if form == "mean" else fit.kind
    return Picks(form, bend_name(trial.goal.target.bend), penalty, curves | transforms, notable)


def bend_name(bend: Bend) -> str:
    return "none" if bend is None else bend.name


def shares(equation: Equation) -> list[Share]:
    """The largest first. A curve's share is what remains after its best straight line."""
    design, scatter, slopes = equation.model.design, equation.moments.scatter, equation.fit.slopes
    members: dict[tuple[str, ...], list[int]] = {}
    curved = []
    for part, span in zip(equation.parts, design.spans, strict=False):
        members.setdefault(tuple(sorted(part.columns)), []).extend(span)
        curved += [part.columns] * (part.kind == "curve")
    total, found = scatter[-1, -1] or 1.0, []
    for columns, places in members.items():
        pull = scatter[np.ix_(places, places)] @ slopes[places]
        variance = float(slopes[places] @ pull)
        found.append(
            Share("column" if len(columns) == 1 else "pair", columns, _sd(variance / total))
        )
        if columns in curved:
            variance -= pull[0] ** 2 / (scatter[places[0], places[0]] or np.inf)
            found.append(Share("curve", columns, _sd(variance / total)))
    return sorted(found, key=lambda share: -share.size)


def _sd(variance: float) -> float:
    return float(max(variance, 0) ** 0.5)
