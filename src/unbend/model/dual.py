"""Dual numbers: stand-ins for arrays that carry a derivative through element-by-element code.

A finite difference needs a step, and no step suits a target in all units.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from unbend.passes.blocks import Floats

# Of each function of one argument, given the argument and the result.
_DERIVATIVES: dict[str, Callable[[Floats, Floats], Floats | float]] = {
    "negative": lambda x, y: -1.0,
    "absolute": lambda x, y: np.sign(x),
    "square": lambda x, y: 2 * x,
    "sqrt": lambda x, y: 0.5 / y,
    "exp": lambda x, y: y,
    "expm1": lambda x, y: np.exp(x),
    "log": lambda x, y: 1 / x,
    "log1p": lambda x, y: 1 / (1 + x),
    "log2": lambda x, y: 1 / (x * np.log(2)),
    "log10": lambda x, y: 1 / (x * np.log(10)),
    "sin": lambda x, y: np.cos(x),
    "cos": lambda x, y: -np.sin(x),
    "sinh": lambda x, y: np.cosh(x),
    "arcsin": lambda x, y: 1 / np.cos(y),
    "arctan": lambda x, y: 1 / (1 + x * x),
    "arcsinh": lambda x, y: 1 / np.cosh(y),
    "ndtr": lambda x, y: np.exp(-x * x / 2) / np.sqrt(2 * np.pi),
    "floor": lambda x, y: 0.0,
    "sign": lambda x, y: 0.0,
}
# Of each function of two arguments: by the first, and by the second.
_PARTIALS: dict[str, tuple[Callable[[Floats, Floats, Floats], Any], ...]] = {
    "add": (lambda a, b, y: 1.0, lambda a, b, y: 1.0),
    "subtract": (lambda a, b, y: 1.0, lambda a, b, y: -1.0),
    "multiply": (lambda a, b, y: b, lambda a, b, y: a),
    "divide": (lambda a, b, y: np.divide(1.0, b), lambda a, b, y: -y / b),
    "power": (lambda a, b, y: b * a ** (b - 1), lambda a, b, y: y * np.log(a)),
    "minimum": (lambda a, b, y: a <= b, lambda a, b, y: a > b),
    "maximum": (lambda a, b, y: a >= b, lambda a, b, y: a < b),
}


class Dual(NDArrayOperatorsMixin):
    def __init__(self, value: Floats, slope: Floats | float) -> None:
        self.value = value
        self.slope = slope

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        values = [_dual(each).value for each in inputs]
        result = ufunc(*values)
        if result.dtype == bool:
            return result
        name = ufunc.__name__
        rules: Any = _PARTIALS[name] if len(inputs) == 2 else [_DERIVATIVES[name]]
        pairs = zip(rules, inputs, strict=True)
        parts = (rule(*values, result) * x.slope for rule, x in pairs if isinstance(x, Dual))
        return Dual(result, sum(parts))

    def __array_function__(self, function: Any, _: Any, given: Any, __: Any) -> Any:
        match function.__name__, given:
            case "where", (test, yes, no):
                yes = _dual(yes)
                no = _dual(no)
                value = np.where(test, yes.value, no.value)
                return Dual(value, np.where(test, yes.slope, no.slope))
            case "clip", (x, low, high):
                return np.minimum(np.maximum(x, low), high)
            case "interp", (x, at, values):
                slopes = np.pad(np.diff(values) / np.diff(at), 1)
                piece = np.searchsorted(at, x.value, side="right")
                return Dual(np.interp(x.value, at, values), slopes[piece] * x.slope)
        return NotImplemented


def _dual(x: Any) -> Dual:
    return x if isinstance(x, Dual) else Dual(x, 0.0)


def slope_of(function: Callable[[Floats], Floats], fitted: Floats) -> Floats:
    """Of an outcome's mean or median, against the fitted value."""
    argument: Any = Dual(fitted, 1.0)
    result: Any = function(argument)
    return np.where(np.isfinite(result.value), result.slope, np.nan)
