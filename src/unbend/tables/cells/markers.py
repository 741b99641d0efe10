"""The words that people and programs write for a missing value, a zero or a total."""

import re

# Missing in any column, unless the table shows otherwise.
LEVEL_MARKERS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n"}
    | {"?", "-", "--", "---", ".", "..", "…", "...", "–", "—"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
NOT_MARKERS = ("Na", "Nan", "Nat", "nat", "NAT")
# Missing among numbers or dates, but ordinary levels of a category.
_AMONG_VALUES = LEVEL_MARKERS | frozenset(
    {"none", "nil", "missing", "unknown", "not available", "n.a", "n.d.", "n/d", "nd", "*", ":"}
    | {"**", "***", "****", "??"}
    | {": c", ": u", ": z"}  # Eurostat's, with a reason.
)
# What stands for a cell that holds no single value, and what such cells are called.
COMPOUNDS = {
    "[List]": "lists",
    "[Array]": "lists",
    "[Struct]": "nested records",
    "[Map]": "maps",
    "[Binary]": "binary data",
}
# A spreadsheet's accounting format shows zero as a dash beside the currency's sign.
ZERO = re.compile(r"[$€£¥₹] {0,4}-|- {0,4}[$€£¥₹]")
TOTAL = re.compile(
    r"(?i)((grand|sub|overall)[- ]?)?(totals?|sum|summe|gesamt|insgesamt|totaa?le?|totalt|suma"
    r"|итого|всего|合计|合計|总计)( general| général| geral)?:?"
)
# Any of these or a blank, for polars.
SPECIAL = "(?i)^(?:{})$".format(
    "|".join(["", TOTAL.pattern, ZERO.pattern, *map(re.escape, _AMONG_VALUES)])
)


def is_marker(word: str) -> bool:
    """Whether `word` means missing in a column of numbers or dates."""
    return word.lower() in _AMONG_VALUES


def is_level_marker(word: str) -> bool:
    """Whether `word` would ordinarily mean missing in a category. Sodium and Nan are not."""
    return word.lower() in LEVEL_MARKERS and word not in NOT_MARKERS
