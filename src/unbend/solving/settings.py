"""A model on some rows, as a function of the columns that may be varied.

A setting gives each of those a place between 0 and 1, along its range or its choices. Settings are
arrays of (rows, candidates, columns).
"""

from collections.abc import Sequence

import numpy as np

from unbend.model.inputs import InputColumn
from unbend.model.model import Model, finite, fitted_values
from unbend.model.prediction import row_weights
from unbend.model.touched import Touched
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.solving.likeness import Likeness
from unbend.terms.expressions import Expression


class Landscape:
    """`weights` works out a row's weight, if that is a term in the varied columns."""

    def __init__(
        self, model: Model, varied: Sequence[InputColumn], rows: Block, weights: Expression | None
    ) -> None:
        self.model = model
        self.varied = varied
        self.continuous = np.array([not each.choices for each in varied])
        self._weights = weights
        self._rows = Block(rows.columns, np.arange(len(rows)))
        self._typical = np.nan_to_num([each.places_of(each.repeated(1))[0] for each in varied])
        names = [each.name for each in varied]
        self._touched = Touched(model.design, frozenset(names))
        typical = self.at(np.broadcast_to(self._typical, (len(rows), 1, len(varied))))
        self.likeness = Likeness.of(model, names, typical)
        others = [k for k in range(len(model.design.terms)) if k not in self._touched.terms]
        design, places = model.design.only(others)
        design = design.replace(offset=None if self._touched.design.offset else model.design.offset)
        self._rest = fitted_values(design, model.intercept, model.slopes[places], typical)

    @property
    def starts(self) -> Floats:
        """(rows, columns): each row's own setting, or else the typical one."""
        rows = self._rows
        own = [
            each.places_of(rows.columns[each.name]) if each.name in rows.columns else np.nan
            for each in self.varied
        ]
        places = np.transpose([np.broadcast_to(each, len(rows)) for each in own])
        return np.where(np.isnan(places), self._typical, places)

    def values(self, settings: Floats) -> dict[str, Floats | Labels]:
        places = settings.reshape(-1, len(self.varied)).T
        return {each.name: each.at(own) for each, own in zip(self.varied, places, strict=True)}

    def at(self, settings: Floats, names: Sequence[str] | None = None) -> Block:
        """A row for each candidate, with these of the other columns. Its position is its row's."""
        return self.with_values(self.values(settings), settings.shape[1], names)

    def with_values(
        self, values: dict[str, Floats | Labels], each: int, names: Sequence[str] | None = None
    ) -> Block:
        kept = [n for n in (self._rows.columns if names is None else names) if n not in values]
        rows = self._rows.select(kept).take(np.repeat(self._rows.positions, each))
        block = Block({**rows.columns, **values}, rows.positions)
        if self._weights is None or names is not None:
            return block
        weights = {str(self.model.weights): self._weights.evaluate(block)}
        return Block({**block.columns, **weights}, block.positions)

    def mean(self, settings: Floats) -> Floats:
        """(rows, candidates), like `excess`."""
        block = self.at(settings, self._touched.design.columns)
        fitted = self._rest[block.positions] + self._touched.fitted(self.model, block)
        mean = np.where(np.isnan(fitted), np.nan, finite(self.model.outcome.mean(fitted)))
        return mean.reshape(settings.shape[:2])

    def excess(self, settings: Floats) -> Floats:
        """Above 0 where a setting is unlike the training rows."""
        return self.likeness.excess(self.at(settings, ())).reshape(settings.shape[:2])

    def moves(self, settings: Floats, others: Floats) -> Floats:
        """How far apart, in each column. Another of its choices counts as half its range."""
        counts = np.array([len(each.choices) for each in self.varied])
        first, second = (np.minimum(each * counts, counts - 1) // 1 for each in (settings, others))
        return np.where(self.continuous, np.abs(settings - others), (first != second) / 2)

    def bounds(self, block: Block, level: float, interval: Interval) -> tuple[Floats, Floats]:
        """As `predict` gives them."""
        model = self.model
        evaluated = model.design.evaluate(block)
        weights = row_weights(model, block, interval)[0]
        fitted = model.fitted(block, evaluated)
        return model.bounds(block, evaluated, fitted, weights, level, interval)


def chosen(values: Floats, best: Ints) -> Floats:
    """For each row, that of its best candidate."""
    return values[np.arange(len(best)), best]
