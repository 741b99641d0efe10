"""The columns that `solve` adds, for one block of rows. A flag is a cell, so it is worded here."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import add
from typing import Any, Literal

import numpy as np

from unbend.model.flags import Doubt
from unbend.model.inputs import InputColumn
from unbend.model.model import Model
from unbend.model.prediction import predict_rows
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Labels, Mask, concatenate
from unbend.passes.source import summarize_partition
from unbend.solving.answers import STRIDES, Answer, best, crossing, limits, nearest_reaching
from unbend.solving.lowest import SCATTERED
from unbend.solving.settings import Landscape
from unbend.terms.expressions import Expression

Goal = float | Literal["max", "min"] | None  # With None, each row's own target.
_MOST_CELLS = 2**23  # Of the design, over all the candidates that are held at one time.
_MOST_ROWS = 2048
_MET = 1e-6  # The share of the predictions' range by which a goal may be missed.
_EDGE = 1e-5


@dataclass(frozen=True)
class Question:
    model: Model
    varied: tuple[InputColumn, ...]
    goal: Goal
    level: float
    interval: Interval
    weights: Expression | None = None  # If they are a term in the varied columns.

    @property
    def inverts(self) -> bool:
        """Whether one number is solved for a value, so that the limits are its own."""
        return not isinstance(self.goal, str) and [each.choices for each in self.varied] == [()]

    def answer(self, block: Block) -> dict[str, Any]:
        """The varied columns, prediction, lower, upper and flag; perhaps `alternative` too."""

        def of_part(part: Block) -> list[Block]:
            return [Block(self._answer(part), part.positions)]

        choices = sum(len(each.choices) for each in self.varied)
        candidates = STRIDES if self.inverts else SCATTERED + choices
        rows = min(_MOST_CELLS // (candidates * (self.model.design.width + 10)) + 1, _MOST_ROWS)
        return dict(concatenate(summarize_partition(block, of_part, add, rows)).columns)

    def _answer(self, rows: Block) -> dict[str, Any]:
        landscape = Landscape(self.model, self.varied, rows, self.weights)
        goals = np.zeros(len(rows))
        if isinstance(self.goal, str):
            answer = best(landscape, 1 if self.goal == "max" else -1, self.level)
        else:
            goals += self.model.target.evaluate(rows) if self.goal is None else self.goal
            answer = (crossing if self.inverts else nearest_reaching)(landscape, goals)
        settings = answer.settings[:, None]
        solved = np.isfinite(goals + landscape.mean(settings)[:, 0])
        doubts = [
            Doubt("no goal, since the target is empty", "", ~np.isfinite(goals)),
            *(
                each._replace(rows=each.rows & solved)
                for each in self._doubts(landscape, answer, goals)
            ),
        ]
        ends: dict[str, Any] = {}
        if self.inverts:
            assert answer.other is not None
            lower, upper = limits(
                landscape, answer.settings[:, 0], goals, self.level, self.interval
            )
            (column,) = self.varied
            ends = {"lower": lower, "upper": upper, "alternative": column.at(answer.other)}
            beyond = (lower < column.low) | (upper > column.high)
            doubts.append(Doubt("the limits leave the training range", column.name, beyond))
        block = landscape.at(settings)
        predicted = predict_rows(self.model, block, self.level, self.interval, more=doubts)
        flag = predicted.pop("flag")
        varied = {each.name: block.columns[each.name] for each in self.varied}
        added = (
            varied | {k: v for k, v in predicted.items() if k not in ("median", "residual")} | ends
        )
        return {name: _only(values, solved) for name, values in added.items()} | {"flag": flag}

    def _doubts(self, landscape: Landscape, answer: Answer, goals: Floats) -> Iterator[Doubt]:
        settings = answer.settings[:, None]
        if answer.crossed is not None:
            mean = landscape.mean(settings)[:, 0]
            corners = landscape.mean(
                np.broadcast_to([[0.0], [0.5], [1.0]], (len(mean), 3, len(self.varied)))
            )
            slack = _MET * np.ptp(np.nan_to_num(corners), axis=1) + 1e-12 * np.abs(goals)
            missed = np.abs(mean - goals) > slack
            yield Doubt("out of reach, so this is the nearest", "", missed & ~answer.crossed)
            yield Doubt("the prediction jumps past the goal here", "", missed & answer.crossed)
        more = "more than one answer"
        if isinstance(self.goal, str):
            yield Doubt(f"{more}, as distant settings do about as well", "", answer.several)
        else:
            yield Doubt(f"{more}, so this is the least change", "", answer.several)
        yield Doubt(
            "unlike the training rows, given the other columns",
            "",
            landscape.excess(settings)[:, 0] > 0,
        )
        if isinstance(self.goal, str):
            yield from self._held_back(landscape, answer.settings)

    def _held_back(self, landscape: Landscape, settings: Floats) -> Iterator[Doubt]:
        """A best setting that lies against a bound may do better beyond it."""
        like = landscape.excess(settings[:, None])[:, 0] == 0
        for k in np.flatnonzero(landscape.continuous):
            name = self.varied[k].name
            yield Doubt(
                "at the end of the training range", name, np.abs(settings[:, k] - 0.5) > 0.5 - _EDGE
            )
            nudged = settings[:, None] + 100 * _EDGE * np.outer(
                [-1, 1], np.eye(settings.shape[1])[k]
            )
            bound = like & (landscape.excess(nudged) > 0).any(axis=1)
            yield Doubt("as far as rows like the training ones go", name, bound)


def _only(values: Floats | Labels, rows: Mask) -> Floats | Labels:
    if isinstance(values, Labels):
        return Labels(np.where(rows, values.codes, -1), values.levels)
    return np.where(rows, values, np.nan)
