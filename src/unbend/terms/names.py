"""Names, numbers and the order of levels, as R writes them."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats

_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
_RESERVED = re.compile(
    r"\.|if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA"
)
ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}

# The order of Unicode's default collation, in which all of these come before digits and letters.
_SIGNS = "\t\n\r _-–—,;:!¡?¿.'‘’\"“”«»()[]{}§¶@*/\\&#%`´^°©®+±÷×<=>|~¤¢$£¥€"
# Letters that sort as others, although Unicode does not decompose them.
_SPELT_OUT = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d"})
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304"


def quote(name: str) -> str:
    """The name as a formula must write it: in backticks, unless it is a plain word."""
    if _PLAIN_NAME.fullmatch(name) and not _RESERVED.fullmatch(name):
        return name
    return enclose(name, "`")


def enclose(text: str, mark: str) -> str:
    escaped = {"\\": "\\", mark: mark, **ESCAPES}
    return mark + "".join("\\" + escaped[c] if c in escaped else c for c in text) + mark


def name_number(value: float) -> str:
    """Up to 15 significant digits, in fixed notation unless scientific is shorter.

    A whole number keeps a 16th digit, since it may be a label.
    """
    if 1e15 < abs(value) <= 2**53 and value % 10 in range(1, 10):
        return f"{value:.0f}"
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    scientific = f"{mantissa}e{exponent}"
    return min(f"{float(scientific):.{decimals}f}", scientific, key=len)


def name_numbers(values: Floats) -> list[str]:
    """`name_number` of each; whole numbers, as most codes are, all at once."""
    plain = (np.abs(values) < 1e15) & (values % 1 == 0) & (values % 10_000 != 0)
    names = pl.Series(np.where(plain, values, 0).astype(int)).cast(pl.String).to_list()
    for at in np.flatnonzero(~plain).tolist():
        names[at] = name_number(float(values[at]))
    return names


def order_levels(levels: Iterable[str]) -> list[str]:
    """As R sorts in an English locale: by letter, then accent, then case (a, b, B, é, Z)."""
    texts = {level: unicodedata.normalize("NFKD", level) for level in levels}
    weights = {ord(character): _weights(character) for character in set("".join(texts.values()))}
    letters, accents, capitals = ({code: w[k] for code, w in weights.items()} for k in range(3))

    def key(level: str) -> tuple[str, ...]:
        text = texts[level]
        return text.translate(letters), text.translate(accents), text.translate(capitals), level

    return sorted(texts, key=key)


def _weights(character: str) -> tuple[str, str, str]:
    """What it adds to the keys for letters, accents and case. Text compares faster than lists."""
    if unicodedata.combining(character):
        return "", chr(_ACCENTS.find(character) + 1 or ord(character)), ""
    letters = character.casefold().translate(_SPELT_OUT)
    lower = character.lower()[0]
    accents = "".join("\0" if letter == lower else lower for letter in letters)
    return "".join(map(_rank, letters)), accents, str(int(character.isupper())) * len(letters)


def _rank(character: str) -> str:
    """The known signs come first, then the others, and then digits and letters."""
    if character.isalnum():
        return f"c{character}"
    return f"a{chr(_SIGNS.index(character))}" if character in _SIGNS else f"b{character}"
