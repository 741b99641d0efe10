"""Every transform of one column, each defined once.

A transform is data: it holds numbers already learned from training rows. `apply` and `invert` use
only element-by-element NumPy operations, with no branch on the values, so that exports can run
them on symbols in place of arrays.

To add one, write its class, add it to `AnyTransform`, and give it a name in `FUNCTIONS`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats
from unbend.record import Record
from unbend.terms.learning import Values
from unbend.terms.powers import best_power, power_curve, power_curve_inverse, safe_log_origin


class Transform(Record):
    def apply(self, x: Floats) -> Floats:
        raise NotImplementedError

    def invert(self, z: Floats) -> Floats:
        """NaN where no value maps to `z`."""
        raise NotImplementedError

    def label(self, argument: str) -> str:
        return f"{self.name}({argument})"

    @property
    def edge(self) -> float:
        """The input toward which `apply` levels off, and past which `invert` gives NaN."""
        return math.nan

    @property
    def name(self) -> str:
        """What `fit` calls it in a decision."""
        return str(self.__struct_config__.tag)

    @classmethod
    def candidates(cls, sorted_values: Floats) -> tuple[Self, ...]:
        """The versions of this transform that `fit` tries on a column."""
        return ()


class Log(Transform, tag="log"):
    shift: float = 0.0

    def apply(self, x: Floats) -> Floats:
        return np.log(x + self.shift if self.shift else x)

    def invert(self, z: Floats) -> Floats:
        return np.exp(z) - self.shift

    def label(self, argument: str) -> str:
        return f"log({_plus(argument, self.shift)})"

    @classmethod
    def candidates(cls, sorted_values: Floats) -> tuple[Self, ...]:
        """With zeros the shift is a small value of the column, so that its units don't matter."""
        if sorted_values[0] < 0:
            return ()
        positive = sorted_values[sorted_values > 0]
        return (cls(0.0 if sorted_values[0] else float(positive[len(positive) // 10])),)


class Log1p(Transform, tag="log1p"):
    def apply(self, x: Floats) -> Floats:
        return np.log1p(x)

    def invert(self, z: Floats) -> Floats:
        return np.expm1(z)


class LogBase(Transform, tag="log_base"):
    base: float

    def apply(self, x: Floats) -> Floats:
        if self.base in (2, 10):  # These are exact at whole powers.
            return np.log2(x) if self.base == 2 else np.log10(x)
        return np.log(x) / math.log(self.base)

    def invert(self, z: Floats) -> Floats:
        return self.base**z

    def label(self, argument: str) -> str:
        return f"log({argument}, {self.base:g})"


class Exp(Transform, tag="exp"):
    def apply(self, x: Floats) -> Floats:
        return np.exp(x)

    def invert(self, z: Floats) -> Floats:
        return np.log(z)

    @property
    def edge(self) -> float:
        return -math.inf


class Power(Transform, tag="power"):
    """(x + shift) ** power, for x + shift from 0 up; of either sign, for a cube and the like."""

    power: float
    shift: float = 0.0

    @property
    def signed(self) -> bool:
        return self.power > 0 and self.power % 2 == 1

    def apply(self, x: Floats) -> Floats:
        return (x + self.shift if self.shift else x) ** self.power

    def invert(self, z: Floats) -> Floats:
        root = np.abs(z) ** (1 / self.power)
        return np.where(z >= 0, root, -root if self.signed else np.nan) - self.shift

    def label(self, argument: str) -> str:
        inner = _plus(argument, self.shift)
        if self.power == 0.5:
            return f"sqrt({inner})"
        base = f"({inner})" if self.shift else inner
        return f"I(1/{base})" if self.power == -1 else f"I({base}^{self.power:g})"

    @property
    def edge(self) -> float:
        return 0.0 - self.shift if self.power > 0 else math.inf

    @property
    def name(self) -> str:
        return {0.5: "sqrt", 2.0: "square", -1.0: "reciprocal"}.get(self.power, "power")

    @classmethod
    def candidates(cls, sorted_values: Floats) -> tuple[Self, ...]:
        if sorted_values[0] < 0:
            return ()
        return tuple(map(cls, (0.5, 2.0, -1.0) if sorted_values[0] else (0.5, 2.0)))


class Asinh(Transform, tag="asinh"):
    scale: float = 1.0

    def apply(self, x: Floats) -> Floats:
        return np.arcsinh(x / self.scale)

    def invert(self, z: Floats) -> Floats:
        return np.sinh(z) * self.scale

    def label(self, argument: str) -> str:
        return f"asinh({argument})" if self.scale == 1 else f"asinh({argument} / {self.scale:g})"

    @classmethod
    def candidates(cls, sorted_values: Floats) -> tuple[Self, ...]:
        """The logarithm's stand-in for a column with both signs."""
        if sorted_values[0] >= 0:
            return ()
        sizes = np.sort(np.abs(sorted_values[sorted_values != 0]))
        return (cls(float(sizes[len(sizes) // 2])),)


class Arcsine(Transform, tag="arcsine"):
    def apply(self, x: Floats) -> Floats:
        return np.arcsin(np.where(np.abs(x) <= 1, x, np.nan))  # A database would stop outside.

    def invert(self, z: Floats) -> Floats:
        """Past a quarter turn it stays at 1 or -1, where the sine would turn back."""
        return np.sin(np.minimum(np.maximum(z, -np.pi / 2), np.pi / 2))

    def label(self, argument: str) -> str:
        return f"asin({argument})"


class LogOdds(Transform, tag="log_odds"):
    def apply(self, x: Floats) -> Floats:
        return np.log(x / (1 - x))

    def invert(self, z: Floats) -> Floats:
        return 1 / (1 + np.exp(-z))

    def label(self, argument: str) -> str:
        return f"qlogis({argument})"


class Standardize(Transform, tag="standardize"):
    """(x - centre) / spread. A spread of 0 marks a constant column, which becomes 0."""

    centre: float
    spread: float

    def apply(self, x: Floats) -> Floats:
        return (x - self.centre) / self.spread if self.spread else np.abs(x) * 0.0

    def invert(self, z: Floats) -> Floats:
        return z * self.spread + self.centre

    def label(self, argument: str) -> str:
        return f"scale({argument}, center = {self.centre:g}, scale = {self.spread:g})"


class BoxCox(Transform, tag="box_cox"):
    """((x / scale) ** power - 1) / power. `scale` is 1 unless digits would then be lost."""

    power: float
    scale: float = 1.0

    def apply(self, x: Floats) -> Floats:
        z = power_curve(np.log(x / self.scale), self.power)
        return np.where(x == 0, -1 / self.power, z) if self.power > 0 else z

    def invert(self, z: Floats) -> Floats:
        return self.scale * np.exp(power_curve_inverse(z, self.power))

    def label(self, argument: str) -> str:
        ratio = argument if self.scale == 1 else f"{argument} / {self.scale:g}"
        return f"boxcox({ratio}, {self.power:g})"

    @property
    def edge(self) -> float:
        return 0.0 if self.power > 0 else math.inf


class YeoJohnson(Transform, tag="yeo_johnson"):
    """Box-Cox of 1 + x from 0 up, and its mirror image with 2 - power below 0.

    `origin` is 0 unless digits would then be lost. Otherwise the same curve is shifted and
    stretched, so that `origin` maps to 0.
    """

    power: float
    origin: float = 0.0

    def apply(self, x: Floats) -> Floats:
        if self.origin < 0:
            return -YeoJohnson(2 - self.power, -self.origin).apply(-x)
        start, at_zero, stretch = self._join()
        size = np.log1p(np.abs(x))
        below = at_zero - stretch * power_curve(size, 2 - self.power)
        return np.where(x >= 0, power_curve(size - start, self.power), below)

    def invert(self, z: Floats) -> Floats:
        if self.origin < 0:
            return -YeoJohnson(2 - self.power, -self.origin).invert(-z)
        start, at_zero, stretch = self._join()
        below = -np.expm1(power_curve_inverse((at_zero - z) / stretch, 2 - self.power))
        return np.where(z >= at_zero, np.expm1(power_curve_inverse(z, self.power) + start), below)

    def _join(self) -> tuple[Any, Any, Any]:
        start = np.log1p(self.origin)
        return start, power_curve(-start, self.power), np.exp(-self.power * start)

    def label(self, argument: str) -> str:
        moved = f", rescaled to 0 at {self.origin:g}" if self.origin else ""
        return f"yeojohnson({argument}, {self.power:g}){moved}"

    @property
    def edge(self) -> float:
        return math.inf if self.power < 0 else -math.inf


AnyTransform = (
    Log
    | Log1p
    | LogBase
    | Exp
    | Power
    | Asinh
    | Arcsine
    | LogOdds
    | Standardize
    | BoxCox
    | YeoJohnson
)


def _plus(argument: str, shift: float) -> str:
    return f"{argument} {'+' if shift > 0 else '-'} {abs(shift):g}" if shift else argument


def _log(x: Any, base: float | None = None) -> Transform:
    if base is not None and (base <= 0 or base == 1):
        raise UnbendError("The base of a logarithm must be above 0, and not 1.")
    return Log() if base is None else LogBase(base)


def _scale(x: Values, center: bool | float = True, scale: bool | float = True) -> Transform:
    spread = float(1 if scale is False else scale)
    if center is not True and scale is not True:
        return Standardize(float(center), spread)
    extent = x.extent()
    centre = extent.mean if center is True else float(center)
    if extent.constant and center is True:
        return Standardize(centre, 0.0)
    if scale is True:  # R's root mean square about the centre: the sd, when that is the mean.
        rows = extent.moments.rows
        away = (extent.mean - centre) * math.sqrt(rows / max(rows - 1, 1))
        spread = math.hypot(extent.sd(), away)
    return Standardize(centre, spread)


def _zscore(x: Values, ddof: int = 1) -> Transform:
    if ddof not in (0, 1):
        raise UnbendError(f"The ddof of zscore({x.label}) must be 1 (sample) or 0 (population).")
    extent = x.extent()
    return Standardize(extent.mean, extent.sd(ddof))


def _minmax(x: Values, trim: float = 0.0) -> Transform:
    if not 0 <= trim < 0.5:
        raise UnbendError(f"The trim of minmax({x.label}) must be at least 0 and below 0.5.")
    if trim:
        low, high = x.quantiles(trim, 1 - trim)
        if _differ(low, high):
            return Standardize(low, high - low)
    extent = x.extent()
    return Standardize(extent.low, 0.0 if extent.constant else extent.high - extent.low)


def _robust(x: Values) -> Transform:
    lower, median, upper = x.quantiles(0.25, 0.5, 0.75)
    if _differ(lower, upper):
        return Standardize(median, upper - lower)
    return Standardize(median, x.extent().sd())


def _differ(low: float, high: float) -> bool:
    return not math.isclose(low, high, rel_tol=1e-14)


def _boxcox(x: Values, power: float | None = None) -> Transform:
    if power is None and (lowest := x.extent().low) <= 0:
        raise UnbendError(
            f"boxcox({x.label}) can estimate its power only from values above 0, and {x.label}"
            f" has {lowest:g}; use yeojohnson({x.label})."
        )
    logs = x._replace(change=np.log)
    extent = logs.extent()
    if power is None:
        power = best_power(logs, extent, mirrored=False)
    return BoxCox(power, math.exp(safe_log_origin(extent.low, extent.high, power)))


def _yeojohnson(x: Values, power: float | None = None) -> Transform:
    logs = x._replace(change=lambda values: np.sign(values) * np.log1p(np.abs(values)))
    extent = logs.extent()
    if power is None:
        power = best_power(logs, extent, mirrored=True)
    _, low, high = extent
    above = safe_log_origin(max(low, 0), high, power) if high > 0 else 0.0
    below = safe_log_origin(max(-high, 0), -low, 2 - power) if low < 0 else 0.0
    return YeoJohnson(power, math.expm1(above) if above or not below else -math.expm1(below))


# The transforms' part of the table in `functions.py`.
FUNCTIONS: dict[str, Callable[..., Transform]] = {
    "log": _log,
    "log2": lambda x: LogBase(2.0),
    "log10": lambda x: LogBase(10.0),
    "log1p": lambda x: Log1p(),
    "sqrt": lambda x: Power(0.5),
    "exp": lambda x: Exp(),
    "asinh": lambda x: Asinh(),
    "asin": lambda x: Arcsine(),
    "qlogis": lambda x: LogOdds(),
    "scale": _scale,
    "center": partial(_scale, scale=False),
    "standardize": partial(_zscore, ddof=0),
    "zscore": _zscore,
    "minmax": _minmax,
    "robust": _robust,
    "boxcox": _boxcox,
    "yeojohnson": _yeojohnson,
}
