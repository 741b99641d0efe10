"""Numbers and lists, as every sentence writes them."""

from collections.abc import Sequence

_MOST_LISTED = 5


def p_in_words(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def listed(items: Sequence[str], or_more: bool = False) -> str:
    if len(items) > _MOST_LISTED:
        rest = len(items) - _MOST_LISTED + 1
        items = [*items[: _MOST_LISTED - 1], f"{'at least ' * or_more}{rest:,} others"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def rounded(value: float, digits: int = 3) -> str:
    """To a few significant digits, with thousands marked, and no exponent at everyday sizes."""
    short = float(f"{value:.{digits}g}") + 0.0
    return f"{short:,.15g}" if 1e-4 <= abs(short) < 1e15 else f"{short:.{digits}g}"
