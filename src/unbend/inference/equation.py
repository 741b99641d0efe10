"""Any fitted equation, as arrays, and what it says about each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Ints, Mask, Selection
from unbend.terms.design import Design
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

_LEAST_FREEDOM = 1e-10  # 1 - leverage below this is rounding: the row is fitted exactly.


@dataclass(frozen=True)
class Rows:
    """On the scale of the response. What divides by 1 - leverage is NaN where that is 0."""

    positions: Ints
    response: Floats
    residual: Floats
    weights: Floats
    leverage: Floats

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def take(self, chosen: Selection) -> "Rows":
        return Rows(*(values[chosen] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def fitted(self) -> Floats:
        return self.response - self.residual

    @property
    def pearson(self) -> Floats:
        """Residuals made alike in variance by their weights."""
        return self.residual * np.sqrt(self.weights)

    @property
    def freedom(self) -> Floats:
        return np.where(self.leverage < 1 - _LEAST_FREEDOM, 1 - self.leverage, np.nan)

    @property
    def left_out(self) -> Floats:
        """Each row's residual from a least-squares fit to all the others."""
        return self.residual / self.freedom

    def standardized(self, sigma: float) -> Floats:
        return self.pearson / (sigma * np.sqrt(self.freedom))

    def studentized(self, sigma: float, df: float) -> Floats:
        """Against the sigma of a fit without that row."""
        standardized = self.standardized(sigma)
        return standardized * np.sqrt((df - 1) / np.maximum(df - standardized**2, 0))

    def cooks(self, sigma: float, rank: float) -> Floats:
        return self.standardized(sigma) ** 2 * self.leverage / (self.freedom * rank)


@dataclass(frozen=True)
class Equation:
    """fitted = level + (x - centre) @ slopes + offset, and
    leverage = weight × (base + |(x - centre)[kept] @ root|²).
    """

    design: Design
    response: Expression
    weights: str | None
    level: float
    slopes: Floats
    centre: Floats
    kept: Ints
    root: Floats
    base: float
    perfect: bool = False  # The residuals are known to be 0, whatever rounding makes of them.

    @classmethod
    def of(cls, model: Model) -> "Equation":
        leverage = model.leverage
        kept, centre = np.array(leverage.columns, dtype=np.int64), np.zeros(model.design.width)
        centre[kept] = leverage.centre
        return cls(
            model.design,
            model.outcome.response,
            model.weights,
            float(model.intercept + centre @ model.slopes),
            model.slopes,
            centre,
            kept,
            np.array(leverage.root) if len(kept) else np.zeros((0, 0)),
            leverage.base,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        weights = [] if self.weights is None else [self.weights]
        return distinct([self.response.columns, self.design.columns, weights])

    def usable(self, block: Block) -> Mask:
        """Rows with a response and a weight."""
        return np.isfinite(self.response.evaluate(block)) & (self._weights(block) > 0)

    def fitted(self, block: Block) -> Floats:
        return self._centred_and_fitted(block)[1]

    def residuals(self, block: Block) -> tuple[Floats, Floats]:
        """With their weights."""
        residual = self._residual(self.response.evaluate(block), self.fitted(block))
        return residual, self._weights(block)

    def rows(self, block: Block) -> Rows:
        return self.decompose(block)[0]

    def decompose(self, block: Block) -> tuple[Rows, Floats]:
        """The rows, and their (kept, rows) coordinates, in which the columns are orthonormal."""
        centred, fitted = self._centred_and_fitted(block)
        if not np.array_equal(self.kept, np.arange(len(centred))):
            centred = centred.take(self.kept, axis=0)
        coordinates = self.root.T @ centred
        response, weights = self.response.evaluate(block), self._weights(block)
        leverage = weights * (self.base + np.einsum("ij,ij->j", coordinates, coordinates))
        residual = self._residual(response, fitted)
        return Rows(block.positions, response, residual, weights, leverage), coordinates

    def _centred_and_fitted(self, block: Block) -> tuple[Floats, Floats]:
        centred = self.design.matrix(block).T
        centred -= self.centre[:, None]
        fitted = self.slopes @ centred + self.level
        if self.design.offset:
            fitted += self.design.offset.evaluate(block)
        return centred, fitted

    def _residual(self, response: Floats, fitted: Floats) -> Floats:
        return np.zeros(len(fitted)) if self.perfect else response - fitted

    def _weights(self, block: Block) -> Floats:
        return np.ones(len(block)) if self.weights is None else block.numbers(self.weights)
