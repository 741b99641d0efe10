"""Numbers and dates, as every sentence writes them."""

import numpy as np

from unbend.model.horizon import SECONDS


def p_in_words(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def rounded(value: float, digits: int = 3) -> str:
    """To a few significant digits, with thousands marked, and no exponent at everyday sizes."""
    short = float(f"{value:.{digits}g}") + 0.0
    return f"{short:,.15g}" if 1e-4 <= abs(short) < 1e15 else f"{short:.{digits}g}"


def signed(value: float, digits: int = 3) -> str:
    return "+" * (value > 0) + rounded(value, digits)


def date_text(days: float) -> str:
    written = str(np.datetime64(round(days * SECONDS), "s"))
    return written.replace("T", " ").removesuffix(" 00:00:00")
