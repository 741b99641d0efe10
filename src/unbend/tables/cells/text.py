"""A column of text: plain numerals are cast at once, and only the other cells are looked at."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Ints, Labels, Mask
from unbend.tables.cells.bare import BareNumerals
from unbend.tables.cells.codes import survey_spelling
from unbend.tables.cells.dates import (
    ORDERS,
    DateForm,
    days_from_numbers,
    doubtful_century,
    is_first_of_month,
    parse_date,
)
from unbend.tables.cells.durations import Duration, parse_duration
from unbend.tables.cells.findings import Findings, Trouble, sight
from unbend.tables.cells.markers import is_level_marker
from unbend.tables.cells.numerals import Numeral, Range, parse_numeral, parse_range
from unbend.tables.cells.shapes import SHORT, Shapes, has_digit, plain, whole_numbers
from unbend.tables.cells.survey import MOST_KEPT, MOST_WORDS, Calendar, Survey, united, widest
from unbend.tables.cells.units import IN_MINUTES, MULTIPLIERS, may_be_left_off, suits
from unbend.tables.cells.words import SpecialWords, encode, tidy_cells, without_levels
from unbend.tables.names import tidy
from unbend.tables.table import FIRST_YEAR, UNREADABLE, ColumnReading

# Digits and letters alternate like this in no number or date. Hashes do, in countless shapes.
_JUMBLED = re.compile(r"[0-9][A-Za-z]+[0-9]+[A-SU-Za-su-z]+[0-9]")
_LIKELY_DISTINCT = 200
_TRUTH = {"true": 1.0, "false": 0.0}
_Form = Numeral | Range | Duration | DateForm


def sample_numbers(values: Floats) -> set[float]:
    return {value for value in values[:: len(values) // 50 + 1].tolist() if value == value}


def declared_missing(
    values: Floats, codes: Sequence[str], *, single: bool = False
) -> tuple[Mask, list[str]]:
    """Where a number equals a declared code, however either is written; and the codes found.

    A fraction may have been through single precision, and any code may if `single`.
    """
    numbers = pl.Series([code.replace(",", ".") for code in codes]).cast(pl.Float64, strict=False)
    marked, found = np.zeros(len(values), bool), list[str]()
    for code, number, rounded in zip(codes, numbers, numbers.cast(pl.Float32), strict=True):
        if number is not None:
            same = np.isin(values, [number, rounded if single or number % 1 else number])
            marked, found = marked | same, [*found, code] if same.any() else found
    return marked, found


class TextColumn:
    """With `doubt_points`, 1.234 is no plain numeral: the table may group digits with points."""

    def __init__(
        self, cells: pl.Series, missing: Sequence[str], *, doubt_points: bool, typed: bool
    ) -> None:
        self._cells, self._missing, self._typed = cells, missing, typed
        self._bare = BareNumerals(cells, doubt_points=doubt_points)
        odd = ~self._bare.found
        self._odd, self._plain = odd, len(cells) - int(np.count_nonzero(odd))
        rest = cells.filter(odd) if self._plain else cells
        self._encoded = len(rest) <= SHORT or not _are_distinct_values(rest[:_LIKELY_DISTINCT])
        self._codes, self._words = (
            encode(rest) if self._encoded else (np.arange(len(rest)), tidy_cells(rest))
        )
        self._special = SpecialWords(self._words, missing)
        self._absent = self._special.where(self._special.markers)
        self._blank = self._special.where([""])
        self._days: dict[tuple[int, str], Floats] = {}

    @property
    def is_plain(self) -> bool:
        """Whether every reading as numbers gives the same values."""
        return self._bare.is_settled and bool(self._blank.all())

    @cached_property
    def _shapes(self) -> Shapes:
        special = self._special
        meant = {word: word.replace("-", "0") for word in special.zeros}
        meant |= dict.fromkeys(special.markers, "")
        return Shapes(self._words.replace(meant) if meant else self._words)

    @cached_property
    def _forms(self) -> dict[int, _Form]:
        """The shapes that are numbers or dates."""
        if not (self._special.zeros or self._special.has_digits):
            return {}
        examples = self._shapes.examples
        forms = {shape: form for shape, word in enumerate(examples) if (form := _parse(word))}
        if any(isinstance(form, Numeral) and form.unit in MULTIPLIERS for form in forms.values()):
            for shape, word in enumerate(examples):  # Elsewhere 2B is a seat or a size.
                if word.endswith(("B", "b")) and (form := parse_numeral(word[:-1] + "bn")):
                    forms.setdefault(shape, form)
        return forms

    def survey(self) -> Survey:
        survey = Survey()
        counts = np.bincount(self._codes, minlength=len(self._words))
        other, special = ~(self._absent | self._blank), self._special.counts(counts)
        survey.markers.update({word: special[word] for word in self._special.markers})
        survey.blanks = special.get("", 0)
        if self._plain:
            survey.units[""], survey.marks = self._plain, self._bare.marks.copy()
            survey.numbers = sample_numbers(self._bare.as_decimals[~self._odd])
            if self._typed:
                survey.codes = int(self._cells.str.contains(r"^[0-9]+$").sum())
            survey.spelling = survey_spelling(self._cells, self._bare.as_decimals)
        for shape, form in self._forms.items():
            if isinstance(form, Range):  # A column of these is a category.
                continue
            members = self._shapes.members(shape)
            other[members], count = False, int(counts[members].sum())
            if isinstance(form, DateForm):
                self._survey_dates(survey, shape, form, counts[members])
                continue
            survey.units[form.unit] += count
            if isinstance(form, Duration):
                hours = np.nan_to_num(form.hours(self._shapes.characters(shape)))
                ends = {form.unit: (hours.min(), hours.max())}
                survey.clocks = united(survey.clocks, ends, widest)
            else:
                survey.marks[form.evidence] += count
                survey.marks[f"!{form.evidence}"] += count * form.explains
                survey.open_ended += count * form.open_ended
                survey.bounds += count * form.bound
            if self._odd[0] and self._codes[0] in members[:1]:
                survey.first_unit = form.unit
            if len(survey.numbers) < MOST_KEPT:
                survey.numbers.update(self._words[members[:MOST_KEPT]].to_list())
        survey.texts += int(counts[other].sum())
        if len(shown := np.flatnonzero(other)):
            shown = shown[:MOST_WORDS] if self._encoded else shown
            codes, words = np.arange(len(shown)), self._words[shown]
            if not self._encoded:
                codes, words = encode(words)
            sizes = np.bincount(codes, counts[shown])[:MOST_WORDS].astype(int).tolist()
            survey.words.update(dict(zip(words[:MOST_WORDS].to_list(), sizes, strict=True)))
        return survey

    def _survey_dates(self, survey: Survey, shape: int, form: DateForm, counts: Ints) -> None:
        characters = self._shapes.characters(shape)
        if (offsets := form.offsets(characters)) is not None:
            survey.zones |= frozenset(np.unique(offsets).tolist())
        elif form.zone:
            survey.zones |= {form.zone}
        for order in ORDERS if form.needs_order else [""]:
            if (years := form.short_years(characters, order)) is not None:
                seen = {order: frozenset(np.flatnonzero(np.bincount(years)).tolist())}
                survey.short_years = united(survey.short_years, seen, frozenset.union)
        if not form.needs_order:
            days = self._days[shape, ""] = form.days(characters, "")
            found = _calendar("kept", days, counts)
            if (swapped := form.swapped()) and (
                whole_numbers(characters, form.spans["d"]) < 13
            ).all():
                found |= _calendar("swapped", swapped.days(characters, ""), counts)
            survey.stored = united(survey.stored, found, Calendar.merge)
            real = int(counts[~np.isnan(days)].sum())
            survey.dates += real
            survey.seasons += int(counts[form.seasons(characters)].sum())
            survey.texts += int(counts.sum()) - real
            return
        survey.unordered += int(counts.sum())
        survey.dotted |= form.dotted
        possible = np.zeros(len(counts), bool)
        for order in ORDERS:
            days = self._days[shape, order] = form.days(characters, order)
            found = _calendar(order, days, counts)
            survey.calendars = united(survey.calendars, found, Calendar.merge)
            possible |= ~np.isnan(days)
        survey.possible += int(counts[possible].sum())

    def convert(self, reading: ColumnReading) -> tuple[Floats | Labels, Findings]:
        if reading.kind == "category":
            return self._labels(reading)
        dated = reading.kind == "date"
        values = (
            days_from_numbers(self._bare.as_decimals)
            if dated and self._plain
            else self._bare.values(reading.decimal)
        )
        of_word = np.full(len(self._words), np.nan)
        for shape, form in self._forms.items():
            if isinstance(form, DateForm) == dated:
                of_word[self._shapes.members(shape)] = self._values(shape, form, reading)
        if not dated and not self._forms and not self._blank.all():
            of_word[:] = [_TRUTH.get(word.lower(), np.nan) for word in self._words.to_list()]
        if reading.unit == IN_MINUTES:
            values /= 3600
        elif not may_be_left_off(reading.unit):
            values[values != 0] = np.nan
        values[self._odd] = of_word[self._codes]

        marked, blank = np.zeros(len(values), bool), np.zeros(len(values), bool)
        marked[self._odd] = self._absent[self._codes]
        blank[self._odd] = self._blank[self._codes]
        codes = [code for code in self._missing if code in self._special.names]
        if self._missing:
            same, found = declared_missing(
                self._bare.as_decimals if dated else values, self._missing
            )
            marked, codes = marked | same, codes + found
        strange = ~(np.isfinite(values) | marked | blank)
        values[marked], values[strange] = np.nan, UNREADABLE
        findings = sight("marker", marked, self._text, codes)
        findings |= sight("unreadable", strange, self._text)
        for trouble, where in self._doubts(reading).items():
            findings |= sight(trouble, where & ~(marked | strange), self._text)
        return values, findings

    def _doubts(self, reading: ColumnReading) -> dict[Trouble, Mask]:
        """Cells that were given a value which their owner may not have meant."""
        other = "." if reading.decimal == "," else ","
        of_word: dict[Trouble, Mask] = defaultdict(lambda: np.zeros(len(self._words), bool))
        for shape, form in self._forms.items():
            members = self._shapes.members(shape)
            if isinstance(form, Range):
                of_word["range"][members] = True
            elif isinstance(form, Numeral):
                of_word["mark"][members] = form.evidence == other
                of_word["bound"][members] = form.bound
            elif isinstance(form, DateForm) and reading.kind == "date":
                years = form.short_years(self._shapes.characters(shape), reading.date_order)
                if years is not None:
                    of_word["century"][members] = doubtful_century(years, reading.first_year)
        doubts: dict[Trouble, Mask] = defaultdict(lambda: np.zeros(len(self._odd), bool))
        doubts["mark"] = self._bare.with_mark(other) & (reading.kind == "number")
        for trouble, words in of_word.items():
            if words.any():
                doubts[trouble][self._odd] = words[self._codes]
        return doubts

    def _values(self, shape: int, form: _Form, reading: ColumnReading) -> Floats | float:
        characters = self._shapes.characters(shape)
        if isinstance(form, DateForm):
            if form.needs_order and not reading.date_order:
                return np.nan
            known = self._days.get((shape, reading.date_order if form.needs_order else ""))
            if known is not None and not (
                reading.utc or reading.swapped or reading.first_year != FIRST_YEAR
            ):
                return known
            form = (reading.swapped and form.swapped()) or form
            return form.days(
                characters, reading.date_order, utc=reading.utc, first_year=reading.first_year
            )
        if not suits(form.unit, reading.unit):
            return np.nan
        if isinstance(form, Duration):
            return form.hours(characters, reading.unit)
        return form.values(characters, reading.decimal, reading.unit)

    def _labels(self, reading: ColumnReading) -> tuple[Labels, Findings]:
        codes, words, special = self._codes, self._words, self._special
        if self._plain or not self._encoded:
            codes, words = encode(self._cells)
            special = SpecialWords(words, self._missing)
        marked = [
            word
            for word in special.markers
            if word in self._missing or (is_level_marker(word) and word not in reading.literal)
        ]
        findings = sight("marker", special.where(marked)[codes], self._text, marked)
        findings |= sight("total", special.where(special.totals)[codes], self._text)
        return without_levels(codes, words, special.where(["", *marked])), findings

    def _text(self, row: int) -> str:
        return tidy(self._cells[row])


def _parse(word: str) -> _Form | None:
    if not has_digit(word):
        return None
    if (duration := parse_duration(word)) or _JUMBLED.search(word):
        return duration
    return parse_date(word) or parse_numeral(word) or parse_range(word)


def _calendar(key: str, days: Floats, counts: Ints) -> dict[str, Calendar]:
    if not (valid := ~np.isnan(days)).any():
        return {}
    days, count = days[valid], int(counts[valid].sum())
    return {key: Calendar(count, days.min(), days.max(), is_first_of_month(days))}


def _are_distinct_values(some: pl.Series) -> bool:
    """Then looking for repeats would cost more than reading every cell."""
    words = some.drop_nulls()
    return 2 * words.n_unique() > len(some) and _parse(plain(tidy(words[0]))) is not None
