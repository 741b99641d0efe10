"""Numbers, named vectors and matrices, laid out as R prints them on a screen of any width."""

import math
import sys
from collections.abc import Iterable, Sequence

from unbend.terminal import width

Cell = float | None  # None is R's NA.


def _special(value: Cell) -> str:
    if value is None:
        return "NA"
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def finite(values: Iterable[Cell]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def _shape(value: float, digits: int) -> tuple[int, int]:
    """The power of ten of `value` rounded to `digits`, and how many of those digits it needs."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return int(exponent), max(len(mantissa.replace(".", "").rstrip("0")), 1)


def format_together(values: Sequence[Cell], digits: int) -> list[str]:
    """One width and one notation, with at least `digits` significant digits for every value."""
    numbers = [value + 0.0 for value in finite(values)]
    shapes = [_shape(value, digits) for value in numbers]
    decimals = max([0, *(needed - exponent - 1 for exponent, needed in shapes)])
    most_needed = max((needed for _, needed in shapes), default=1)
    style = min(
        (f".{decimals}f", f".{most_needed - 1}e"),
        key=lambda style: max((len(format(value, style)) for value in numbers), default=0),
    )
    cells = [format(x[0] + 0.0, style) if (x := finite([v])) else _special(v) for v in values]
    return [cell.rjust(max(map(len, cells))) for cell in cells]


def format_alone(value: Cell, digits: int) -> str:
    return format_together([value], digits)[0]


def format_general(value: float) -> str:
    """C's %.4g, padded as R's formatC pads it."""
    return (f"{value:.4g}" if math.isfinite(value) else _special(value)).rjust(5)


def round_all(values: Iterable[Cell], decimals: int) -> list[Cell]:
    return [None if value is None else round(value, decimals) for value in values]


def zap_small(values: Sequence[Cell], digits: int) -> list[Cell]:
    """Rounded so that the largest value keeps about `digits` digits."""
    largest = max(map(abs, finite(values)), default=0)
    decimals = max(0, digits - math.log10(largest)) if largest else digits
    return round_all(values, math.floor(decimals + 0.5))


def format_p_values(values: Sequence[Cell], digits: int) -> list[str]:
    """Those from 0.0001 up share one format and smaller ones another; the tiniest get a bound."""
    cells = ["NA" if value is None else "NaN" for value in values]
    known = {i: x[0] for i, value in enumerate(values) if (x := finite([value]))}
    least = sys.float_info.epsilon
    shown = {i: p for i, p in known.items() if p >= least}
    for small in (False, True):
        alike = [i for i, p in shown.items() if (p < 1e-4) == small]
        for i, cell in zip(alike, format_together([shown[i] for i in alike], digits), strict=True):
            cells[i] = cell
    places = max(1, digits - 2)
    room = max((len(cells[i]) for i in shown), default=0)
    if shown and places > 1 and places + 6 > room:
        places = max(1, room - 7)
    gap = "" if places == 1 and room <= 6 else " "
    for i in known.keys() - shown.keys():
        cells[i] = f"<{gap}{format_alone(least, places)}"
    return cells


def _right(text: str, cells: int) -> str:
    return " " * (cells - width(text)) + text


def named_vector(
    names: Sequence[str], values: Sequence[Cell], digits: int, gap: int = 1
) -> list[str]:
    cells = format_together(values, digits)
    size = max(map(width, [*names, *cells]))
    return ["".join(_right(text, size) + " " * gap for text in row) for row in (names, cells)]


def matrix(names: Sequence[str], columns: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    size = max(map(width, names), default=0)
    lines = [name + " " * (size - width(name)) for name in ("", *names)]
    for heading, cells in columns:
        size = max(map(width, [heading, *cells]))
        padded = (_right(cell, size) for cell in (heading, *cells))
        lines = [f"{line} {cell}" for line, cell in zip(lines, padded, strict=True)]
    return lines
