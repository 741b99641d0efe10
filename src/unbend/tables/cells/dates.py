"""Dates as people type them, as days since 1970 on their own clock or in UTC."""

import re
from collections.abc import Collection
from datetime import date
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats, Ints, Mask
from unbend.tables.cells.durations import hours_of_day
from unbend.tables.cells.period_codes import PeriodCode, decode, week_start
from unbend.tables.cells.shapes import LONGEST, Characters, read_digits
from unbend.tables.table import FIRST_YEAR, ColumnReading

ORDERS = ("dmy", "mdy", "ymd")

_SPREADSHEET_EPOCH = 25569  # A spreadsheet's number for 1 January 1970.
# English, German, French, Spanish, Portuguese, Italian and Dutch. Three letters or more will do.
_MONTH_NAMES = (
    "january januar janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_TIME = (
    r"(?:(?:T|,? +(?:at )?|:)(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)"
    r"(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|(?-i:[A-Z]{3,4}))?"
    r" ?(?:(?P<side>[-+])(?P<ahead>\d\d)(?::?(?P<ahead_minutes>\d\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_FORMS = (
    r"(?P<y>\d{4})(?P<sign>[-/.])(?P<m>\d\d?)(?P=sign)(?P<d>\d\d?)" + _TIME,
    r"(?P<a>\d\d?)(?P<sign>[-/.]) ?(?P<b>\d\d?)(?P=sign) ?(?P<c>\d{4})" + _TIME,
    r"(?P<a>\d\d?)(?P<sign>[-/])(?P<b>\d\d?)(?P=sign)(?P<c>\d\d)" + _TIME,
    r"(?P<a>\d\d)(?P<sign>\.)(?P<b>\d\d)\.(?P<c>\d\d)" + _TIME,  # Not the version 1.2.10.
    rf"{_DAY}(?: de |[-/ ])?{_NAME}(?: de |, |[-/ ])?(?P<y>\d{{4}}|\d\d){_TIME}",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<y>\d{{4}}|\d\d){_TIME}",
    rf"(?P<y>\d{{4}})[-/ ]{_NAME}(?:[-/ ](?P<d>\d\d?){_TIME})?",
    rf"{_NAME},?[-/ ](?P<y>\d{{4}})",
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)(?=T)" + _TIME,
    r"(?P<y>\d{4})[-/](?P<m>\d\d)",
    r"(?P<y>\d{4})[- ]?M(?P<m>\d\d?)",
    r"(?P<y>\d{4})[-/ ]?(?:W|wk|[CK]W) ?(?P<week>\d\d?)(?:-(?P<weekday>\d))?",
    r"(?:W|wk|[CK]W|week) ?(?P<week>\d\d?)[-/ ](?P<y>\d{4})",
    r"(?P<y>\d{4})[- ]?[HS](?P<semester>\d)",
    r"[HS](?P<semester>\d)[- ](?P<y>\d{4})",
    r"(?P<quarter>\d)Q[- ]?(?P<y>\d{4})",
    r"(?P<m>\d\d?)/(?P<y>\d{4})",
    r"(?P<y>\d{4})[- ]?Q(?P<quarter>\d)",
    r"Q(?P<quarter>\d)[- ](?P<y>\d{4})",
    r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日" + _TIME,
)
_TWO_DIGITS = re.compile(r"[0-9]{2}")


class DateForm(NamedTuple):
    """Where the parts of a date lie in every word of one shape."""

    places: dict[str, range]  # Parts "a", "b" and "c" are day, month and year in an unknown order.
    texts: dict[str, str]  # Of one such word.
    month: int  # If it is named.
    zone: str  # Such as Z or EST.

    @property
    def needs_order(self) -> bool:
        return "a" in self.places

    @property
    def has_day(self) -> bool:
        """Whether day and month are both numbers, as a spreadsheet's dates arrive."""
        return "m" in self.places and "d" in self.places

    @property
    def has_offset(self) -> bool:
        return "side" in self.texts or self.zone.upper() in ("Z", "UTC", "GMT")

    def in_order(self, order: str) -> "DateForm":
        """With its parts taken in this order. If that is known already, "ydm" swaps two."""
        parts = zip(order, "abc" if self.needs_order else "ymd", strict=False)
        return self._replace(places=self.places | {new: self.places[old] for new, old in parts})

    def part(self, characters: Characters, name: str, otherwise: int = 0) -> Ints:
        if name in self.places:
            return read_digits(characters, self.places[name])
        return np.full(1, otherwise)

    def offsets(self, characters: Characters) -> Ints:
        """Minutes ahead of UTC."""
        minutes = 60 * self.part(characters, "ahead") + self.part(characters, "ahead_minutes")
        return -minutes if self.texts.get("side") == "-" else minutes

    def short_years(self, characters: Characters, order: str) -> Ints:
        """The years as written if they have two digits; otherwise none."""
        places = self.in_order(order if self.needs_order else "").places.get("y", ())
        return read_digits(characters if len(places) == 2 else characters[:0], places)

    def seasons(self, characters: Characters) -> Mask:
        """Where 2011-12 may be the season that ends in 2012."""
        if self.places.keys() != {"y", "m"}:
            return np.zeros(len(characters), bool)
        return (self.part(characters, "y") + 1) % 100 == self.part(characters, "m")

    def values(self, characters: Characters, reading: ColumnReading) -> Floats:
        if reading.code in ("yyyyww", "yyyyuu") and self.places.keys() == {"y", "m"}:  # 2023-52.
            week = 100.0 * self.part(characters, "y") + self.part(characters, "m")
            return days_from_numbers(week, reading.code)
        order = "ydm" if reading.swapped and self.has_day else ""
        if self.needs_order and not (order := reading.date_order):
            return np.full(1, np.nan)
        return self.in_order(order).days(characters, reading.first_year, reading.utc)

    def days(
        self, characters: Characters, first_year: int = FIRST_YEAR, utc: bool = False
    ) -> Floats:
        """NaN where there is no such date."""
        part = partial(self.part, characters)
        year = part("y")
        if len(self.places["y"]) <= 2:
            year = _in_century(year, first_year)
        if "week" in self.places:
            week = part("week")
            weekday = part("weekday", 1)
            real = (year >= 1000) & (year < 3000) & (week <= 53) & (weekday >= 1) & (weekday <= 7)
            return np.where(real, week_start(year, week) + weekday - 1, np.nan)
        month = part("m", self.month)
        for name, months in ("quarter", 3), ("semester", 6):
            if name in self.places:
                month = months * (part(name) - 1) + 1
        hour = hours_of_day(part("hour"), self.texts.get("half", ""))
        minute = part("minute")
        second = part("second") + part("fraction") / 10 ** len(self.texts.get("fraction", ""))
        seconds = 3600 * hour + 60 * minute + second
        days = civil_days(year, month, part("d", 1))
        if utc and self.has_offset:
            later, seconds = np.divmod(seconds - 60 * self.offsets(characters), 86400)
            days += later
        days += seconds / 86400
        return np.where((hour <= 24) & (minute < 60) & (second < 61), days, np.nan)


@cache
def _compiled_forms() -> list[re.Pattern[str]]:
    return [re.compile(f"(?i){_WEEKDAY}{form}") for form in _FORMS]


def parse_date(word: str) -> DateForm | None:
    if not 6 <= len(word) <= LONGEST or not _TWO_DIGITS.search(word):
        return None
    for form in _compiled_forms():
        if found := form.fullmatch(word):
            texts = {name: text for name, text in found.groupdict().items() if text}
            month = _MONTHS.get(texts.get("name", "").lower(), 0)
            if month or "name" not in texts:
                places = {name: range(*found.span(name)) for name in texts}
                return DateForm(places, texts, month, texts.get("zone", ""))
    return None


def _in_century(short_years: Ints, first_year: int) -> Ints:
    return first_year + (short_years - first_year) % 100


def doubtful_century(short_years: Ints, first_year: int) -> Mask:
    """Where programs differ on the century, or the year is yet to come."""
    years = _in_century(short_years, first_year)
    return (years < 1969) | (years > min(2029, date.today().year))


def first_year_of_births(short_years: Collection[int]) -> int:
    """Nobody is born in the future. The century turns at the widest gap that keeps it so."""
    now = date.today().year % 100
    years = sorted(short_years)
    if not any(now < year < FIRST_YEAR % 100 for year in years):
        return FIRST_YEAR
    gaps = [(b - a, b) for a, b in pairwise([years[-1] - 100, *years]) if a <= now]
    return 1900 + min(max(gaps)[1], now + 1)


def civil_days(year: Ints, month: Ints, day: Ints) -> Floats:
    months = 12 * (year - 1000) + month - 1
    first, following = (_month_starts().take(m, mode="clip") for m in (months, months + 1))
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real & (year >= 1000) & (year < 3000), first + day - 1, np.nan)


@cache
def _month_starts() -> Ints:
    """Looking a month up is several times quicker than NumPy's calendar."""
    months = np.arange(12 * (1000 - 1970), 12 * (3000 - 1970) + 1).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(int)


def days_from_numbers(numbers: Floats, code: PeriodCode | None = None) -> Floats:
    """For a column known to hold dates. With no `code`, each way of writing has its own range."""
    if code:
        with np.errstate(invalid="ignore"):  # An infinite number is no date.
            return np.asarray(decode(numbers, code))
    fitting = (np.abs(numbers) < 1e9) & (numbers == np.floor(numbers))
    whole = np.where(fitting, numbers, 0).astype(int)
    one = np.ones_like(whole)
    ways = (
        (1e3, 3e3, civil_days(whole, one, one)),
        (3e3, 1e5, numbers - _SPREADSHEET_EPOCH),
        (1e5, 3e5, civil_days(whole // 100, whole % 100, one)),
        (1e7, 3e7, civil_days(whole // 10_000, whole // 100 % 100, whole % 100)),
        (1e8, 1e10, numbers / 86_400),
        (1e11, 1e13, numbers / 86_400_000),
    )
    fits = [(numbers >= low) & (numbers < high) for low, high, _ in ways]
    return np.select(fits, [days for _, _, days in ways], np.nan)
