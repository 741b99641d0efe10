"""Arrays with about 32 digits: each number is the unevaluated sum of two floats (Dekker, 1971).

`np.longdouble` has 19 digits at best and 16 on many machines, and BLAS cannot multiply it.
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from unbend.passes.blocks import Floats

_SPLITTER = 2.0**27 + 1
_TENS = np.array([float(10**k) for k in range(23)])  # Every power of ten that a float holds.
_WHOLE_POWERS = range(1, 65)


class Doubled(NDArrayOperatorsMixin):
    """Arithmetic and whole powers keep every digit. Other NumPy functions see `high` alone."""

    def __init__(self, high: Any, low: Any = None) -> None:
        self.high: Floats = high
        self.low: Floats = np.zeros_like(high, dtype=float) if low is None else low

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.high, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, index: Any) -> "Doubled":
        return Doubled(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        value = _doubled(value)
        self.high[index] = value.high
        self.low[index] = value.low

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            if ufunc in _OPERATIONS:
                return _OPERATIONS[ufunc](*map(_doubled, inputs))
            if ufunc is np.power and np.ndim(inputs[1]) == 0 and abs(inputs[1]) in _WHOLE_POWERS:
                return _power(self, int(inputs[1]))
        plain = (x.high if isinstance(x, Doubled) else x for x in inputs)
        return getattr(ufunc, method)(*plain, **options)

    def scaled(self, power_of_two: Floats) -> "Doubled":
        return Doubled(self.high * power_of_two, self.low * power_of_two)


def _doubled(value: Any) -> Doubled:
    return value if isinstance(value, Doubled) else Doubled(np.asarray(value, dtype=float))


def _halves(x: Floats) -> tuple[Floats, Floats]:
    spread = x * _SPLITTER
    high = spread - (spread - x)
    return high, x - high


def _product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded product, and exactly what the rounding lost."""
    a1, a2 = _halves(a)
    b1, b2 = _halves(b)
    product = a * b
    return product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2


def _tidy(high: Floats, low: Floats) -> Doubled:
    total = high + low
    return Doubled(total, low - (total - high))


def _add(a: Doubled, b: Doubled) -> Doubled:
    total = a.high + b.high
    part = total - a.high
    return _tidy(total, (a.high - (total - part)) + (b.high - part) + a.low + b.low)


def _negate(a: Doubled) -> Doubled:
    return Doubled(-a.high, -a.low)


def _multiply(a: Doubled, b: Doubled) -> Doubled:
    product, lost = _product(a.high, b.high)
    return _tidy(product, lost + a.high * b.low + a.low * b.high)


def _divide(a: Doubled, b: Doubled) -> Doubled:
    quotient = a.high / b.high
    product, lost = _product(quotient, b.high)
    return _tidy(quotient, (a.high - product - lost + a.low - quotient * b.low) / b.high)


def _power(a: Doubled, power: int) -> Doubled:
    product = reduce(_multiply, [a] * abs(power))
    return product if power > 0 else _divide(_doubled(1), product)


_OPERATIONS: dict[Any, Any] = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, _negate(b)),
    np.multiply: _multiply,
    np.divide: _divide,
    np.negative: _negate,
    np.square: lambda a: _multiply(a, a),
}


def as_typed(x: Floats) -> Doubled:
    """The decimal of up to 15 digits that each float stands for; the float itself if none does."""
    _, exponent = np.frexp(x)
    ten = _TENS.take(15 - np.ceil(exponent * np.log10(2)).astype(np.intp), mode="clip")
    product, lost = _product(x, ten)
    digits = np.rint(product)
    return Doubled(x, (digits - product - lost) / ten * (digits / ten == x))


def inner_products(a: Doubled, b: Doubled | None = None) -> Doubled:
    """aᵀb, or aᵀa, through BLAS (Ozaki, Ogita, Oishi and Rump, 2012).

    Each column is cut into slices with so few bits that their products add up without rounding.
    """
    bits = (53 - len(a).bit_length()) // 2
    slices = _slices(a, bits)
    if b is not None:
        others = _slices(b, bits)
        return reduce(_add, (Doubled(x.T @ y) for x in slices for y in others))
    # Symmetry saves most of those products.
    a1, a2, a3, rest = slices
    near = a1.T @ a2
    far = a1.T @ a3
    a3 += rest
    tail = a1.T @ rest + a2.T @ a3
    parts = [tail + tail.T + a3.T @ a3, far, far.T, a2.T @ a2, near, near.T, a1.T @ a1]
    return reduce(_add, map(Doubled, parts))


def _slices(x: Doubled, bits: int) -> list[Floats]:
    """Three slices of `bits` bits each, counted from each column's largest value, and the rest."""
    largest = np.maximum(x.high.max(axis=0, initial=0), -x.high.min(axis=0, initial=0))
    rounder = np.ldexp(1.5, np.frexp(largest)[1] + 52)
    rest = x.high.copy(order="K")
    slices = []
    for _ in range(3):
        rounder = rounder * 2.0**-bits
        piece = rest + rounder
        piece -= rounder
        rest -= piece
        slices.append(piece)
    # The low part overlaps the third slice, so its leading bits are moved there.
    piece = x.low + rounder
    piece -= rounder
    slices[-1] += piece
    rest += x.low - piece
    return [*slices, rest]
