"""A number computed from a row. Like transforms, expressions work element by element."""

from __future__ import annotations

import msgspec
import numpy as np

from unbend.passes.blocks import Block, Floats
from unbend.terms.transforms import AnyTransform


class Node(msgspec.Struct, frozen=True, tag_field="type"):
    def evaluate(self, block: Block) -> Floats:
        raise NotImplementedError

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        raise NotImplementedError


class Column(Node, frozen=True, tag="column"):
    name: str

    def evaluate(self, block: Block) -> Floats:
        return block.numbers(self.name)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)


class Unary(Node, frozen=True):
    argument: Expression

    @property
    def columns(self) -> tuple[str, ...]:
        return self.argument.columns


class Apply(Unary, frozen=True, tag="apply"):
    transform: AnyTransform

    def evaluate(self, block: Block) -> Floats:
        return self.transform.apply(self.argument.evaluate(block))


class Fill(Unary, frozen=True, tag="fill"):
    value: float

    def evaluate(self, block: Block) -> Floats:
        x = self.argument.evaluate(block)
        return np.where(np.isfinite(x), x, self.value)


class IsMissing(Unary, frozen=True, tag="is_missing"):
    def evaluate(self, block: Block) -> Floats:
        return np.where(np.isfinite(self.argument.evaluate(block)), 0.0, 1.0)


class Hold(Unary, frozen=True, tag="hold"):
    """Keeps a value between two limits."""

    low: float
    high: float

    def evaluate(self, block: Block) -> Floats:
        return np.minimum(np.maximum(self.argument.evaluate(block), self.low), self.high)


Expression = Column | Apply | Fill | IsMissing | Hold
