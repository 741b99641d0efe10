"""Currencies and units, as far as is needed to tell "5kg" from "5th" and one unit from another."""

import re

_SIGNS = "$¢£¤¥֏৳฿₠-⃀﷼＄￡￥円元"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK|RUB|AED|PKR"
CURRENCY = rf"(?:[A-Z]{{0,3}}[{_SIGNS}]|{_CODES}|(?:Rs|Rp|kr|Fr)\.?|zł|Kč|RM|R(?= ))"
_CURRENCY = re.compile(CURRENCY)

# In place of a unit, for a number with a footnote mark or a statistician's flag: 26.7[1], 7.2 e.
FLAG = "flagged"

# After a sum of money these are not units, nor in a column that is in `ONES`: 407k, 29.1M.
ONES = "ones"
MULTIPLIERS = {"k": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}

# A duration's value is in hours. Its unit says what two parts mean, where its column has them.
DURATIONS = IN_HOURS, IN_MINUTES, IN_PARTS = "h:mm", "m:ss", "h:mm:ss"
SECONDS = {
    name: seconds
    for seconds, names in (
        (86400, "d day"),
        (3600, "h hr hour"),
        (60, "m min minute"),
        (1, "s sec second"),
    )
    for name in names.split()
}

_KNOWN = re.compile(
    r"[kmcdµμun]?(g|m|l|s|w|wh|v|j|pa|hz|mol|cal|bar|ah)|[kmgt]b|g(hz|w|wh)|hpa|nm|k|h|t|ha|cc"
    r"|lb|oz|ft|in|mi|yd|gal|sqft|sqm|hp|bhp|ps|rpm|mph|kph|kmh|mpg|kmpl|psi|mmhg|bpm|ppm|ppb|db"
    r"|sec|min|hr|hour|day|week|month|yr|year|mile|pc|deg[cf]?|px|mp|bn|mn"
)


def is_currency(unit: str) -> bool:
    return _CURRENCY.fullmatch(unit) is not None


def unit_name(text: str) -> str:
    """One spelling for "KG", "kg." and "kgs". Milliwatts and megawatts stay apart."""
    name = text.replace(". ", " ").rstrip(".")
    if is_currency(name) or not name.isascii() or re.fullmatch(r"[mM][A-Z][a-z]?", name):
        return name
    return re.sub(r"(?<=[a-z]{2})s$", "", name.lower())


def is_known_unit(text: str) -> bool:
    """Whether `text` is surely a unit: a common one, or one with a sign such as % or °."""
    if is_currency(text) or any(sign in text for sign in "%‰°℃℉㎡²³"):
        return True
    return all(_KNOWN.fullmatch(unit_name(part).lower()) for part in text.split("/"))


def may_be_left_off(unit: str) -> bool:
    """Whether a bare number can be in this unit too: not so for 0.5 among 50%, or 900 among 2k."""
    return unit.lower() not in ("%", "‰", "lakh", "lac", "cr", "crore", IN_MINUTES, *MULTIPLIERS)


def suits(unit: str, column_unit: str) -> bool:
    """Whether a cell in `unit` has a value in a column of `column_unit`."""
    if unit == column_unit:
        return True
    if not unit:
        return may_be_left_off(column_unit) or column_unit == IN_MINUTES  # 59.8 beside 1:01.2.
    if column_unit in DURATIONS:
        return unit in DURATIONS or unit in SECONDS
    return unit in MULTIPLIERS if column_unit == ONES else unit == FLAG and not column_unit
