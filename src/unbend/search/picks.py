"""What an equation amounts to: the choices behind it, and how much each of its parts matters."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from unbend.search.finishing import Equation
from unbend.search.numbers import Bend
from unbend.solvers.least_squares import independent_columns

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
    least = _NOTABLE * max(float(unexplained), 1e-4) ** 0.5
    notable = tuple(s for s in shares(equation) if s.kind != "column" and s.size > least)
    curves = {share.columns[0]: "curve" for share in notable if share.kind == "curve"}
    form: Form = "simple" if transforms or trial.goal.target.bend else "linear"
    form = "flexible" if trial.flexible else form if equation.model.design.terms else "mean"
    penalty = "mean" if form == "mean" else fit.kind
    return Picks(form, bend_name(trial.goal.target.bend), penalty, curves | transforms, notable)


def bend_name(bend: Bend) -> str:
    return "none" if bend is None else bend.name


def shares(equation: Equation) -> list[Share]:
    """The largest first. A curve's or a pair's share is what lines cannot stand in for."""
    design, moments, slopes = equation.model.design, equation.moments, equation.fit.slopes
    members: dict[tuple[str, ...], list[int]] = {}
    straight: dict[tuple[str, ...], list[int]] = {}
    for part, span in zip(equation.parts, design.spans, strict=False):
        members.setdefault(tuple(sorted(part.columns)), []).extend(span)
        if not part.flexible:
            straight.setdefault(part.columns, []).extend(span)

    def size(places: list[int], lines: list[int]) -> float:
        pull = moments.scatter[:, places] @ slopes[places]
        explained = independent_columns(moments, True, np.array(lines, dtype=np.int64))
        variance = slopes[places] @ pull[places] - np.sum((pull[explained[0]] @ explained[1]) ** 2)
        return _sd(float(variance / (moments.scatter[-1, -1] or 1.0)))

    found = []
    for columns, places in members.items():
        lines = [k for name in columns for k in straight.get((name,), ())]
        if len(columns) == 1:
            found.append(Share("column", columns, size(places, [])))
        if len(columns) > 1 or len(places) > len(lines):
            found.append(
                Share("pair" if len(columns) > 1 else "curve", columns, size(places, lines))
            )
    return sorted(found, key=lambda share: -share.size)


def _sd(variance: float) -> float:
    return float(max(variance, 0) ** 0.5)
