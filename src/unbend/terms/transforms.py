"""Every transform of one column, each defined once.

A transform is data: it holds numbers already learned from training rows. `apply` and `invert` use
only element-by-element NumPy operations, with no branch on the values, so that exports can run
them on symbols in place of arrays.
"""

import msgspec
import numpy as np

from unbend.passes.blocks import Floats


class Transform(msgspec.Struct, frozen=True, tag_field="type"):
    def apply(self, x: Floats) -> Floats:
        raise NotImplementedError

    def invert(self, z: Floats) -> Floats:
        """NaN where no value maps to `z`."""
        raise NotImplementedError

    def label(self, argument: str) -> str:
        raise NotImplementedError


class Log(Transform, frozen=True, tag="log"):
    shift: float = 0.0

    def apply(self, x: Floats) -> Floats:
        return np.log(x + self.shift)

    def invert(self, z: Floats) -> Floats:
        return np.exp(z) - self.shift

    def label(self, argument: str) -> str:
        return f"log({argument} + {self.shift:g})" if self.shift else f"log({argument})"


class Power(Transform, frozen=True, tag="power"):
    """(x + shift) ** power, for x + shift from 0 up."""

    power: float
    shift: float = 0.0

    def apply(self, x: Floats) -> Floats:
        return (x + self.shift) ** self.power

    def invert(self, z: Floats) -> Floats:
        return np.where(z >= 0, np.abs(z) ** (1 / self.power), np.nan) - self.shift

    def label(self, argument: str) -> str:
        sign = "+" if self.shift > 0 else "-"
        inner = f"{argument} {sign} {abs(self.shift):g}" if self.shift else argument
        if self.power == 0.5:
            return f"sqrt({inner})"
        base = f"({inner})" if self.shift else inner
        return f"I(1/{base})" if self.power == -1 else f"I({base}^{self.power:g})"


class Asinh(Transform, frozen=True, tag="asinh"):
    scale: float = 1.0

    def apply(self, x: Floats) -> Floats:
        return np.arcsinh(x / self.scale)

    def invert(self, z: Floats) -> Floats:
        return np.sinh(z) * self.scale

    def label(self, argument: str) -> str:
        return f"asinh({argument})" if self.scale == 1 else f"asinh({argument} / {self.scale:g})"


AnyTransform = Log | Power | Asinh
