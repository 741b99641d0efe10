"""A column of text: bare numerals are cast at once, and only the other cells are looked at."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Ints, Mask
from unbend.tables.cells.bare import BareNumerals, declared_missing, sample_numbers, survey_digits
from unbend.tables.cells.dates import (
    ORDERS,
    DateForm,
    days_from_numbers,
    doubtful_century,
    parse_date,
)
from unbend.tables.cells.durations import Duration, parse_duration
from unbend.tables.cells.markers import TOTAL, ZERO, is_level_marker
from unbend.tables.cells.numerals import Numeral, Range, parse_numeral, parse_range
from unbend.tables.cells.shapes import Characters, Shapes, has_digit
from unbend.tables.cells.survey import (
    MOST_KEPT,
    MOST_WORDS,
    SPELL_DAYS,
    Converted,
    MinMax,
    Survey,
    Trouble,
    min_max,
    sight,
)
from unbend.tables.cells.units import IN_MINUTES, MULTIPLIERS, may_be_left_off, suits
from unbend.tables.cells.words import Words
from unbend.tables.names import tidy
from unbend.tables.table import UNREADABLE, ColumnReading

# Digits and letters alternate like this in no number or date. Hashes do, in countless shapes.
_JUMBLED = re.compile(r"[0-9][A-Za-z]+[0-9]+[A-SU-Za-su-z]+[0-9]")
_TRUTH = {"true": 1.0, "false": 0.0}
_Form = Numeral | Range | Duration | DateForm


class TextColumn:
    """With `doubt_points`, 1.234 may be a thousand."""

    def __init__(
        self, cells: pl.Series, missing: Sequence[str], doubt_points: bool = False
    ) -> None:
        self._cells = cells
        self._missing = missing
        self._bare = BareNumerals(cells, doubt_points)
        self._worded = ~self._bare.found
        self._words = Words(cells.filter(self._worded), missing)
        self._blank = self._words.among([""])
        self._marked = self._words.among(self._words.markers)

    @cached_property
    def _forms(self) -> list[tuple[_Form, Ints, Characters]]:
        """Each shape that is a number or a date, with the words that have it."""
        meant = {
            word: word.replace("-", "0") for word in filter(ZERO.fullmatch, self._words.special)
        }
        meant |= dict.fromkeys(self._words.markers, "")
        words = self._words.distinct.replace(meant) if meant else self._words.distinct
        if not words.str.contains(r"\d").any():
            return []
        shapes = Shapes(words)
        forms = {
            shape: form for shape, word in enumerate(shapes.examples) if (form := parse_cell(word))
        }
        if any(isinstance(form, Numeral) and form.unit in MULTIPLIERS for form in forms.values()):
            for shape, word in enumerate(shapes.examples):  # Elsewhere 2B is a seat or a size.
                if word.endswith(("B", "b")) and (form := parse_numeral(word[:-1] + "bn")):
                    forms.setdefault(shape, form)
        return [(form, shapes.members(at), shapes.characters(at)) for at, form in forms.items()]

    def survey(self) -> Survey:
        distinct = self._words.distinct
        counts = np.bincount(self._words.codes)
        is_text = ~(self._marked | self._blank)
        survey = Survey(
            filled=len(self._cells) - int(counts[~is_text].sum()),
            blanks=int(counts[self._blank].sum()),
            markers=set(self._words.markers),
            marks=self._bare.marks.copy(),
        )
        if len(numbers := self._bare.as_decimals[self._bare.found]):
            survey.units[""] = len(numbers)
            survey.numbers = sample_numbers(numbers)
            survey_digits(survey, self._cells, self._bare.as_decimals)
        for form, members, characters in self._forms:
            if isinstance(form, Range):  # A column of these is a category.
                continue
            is_text[members] = False
            if isinstance(form, DateForm):
                _survey_dates(survey, form, characters, counts[members])
                continue
            _survey_numbers(survey, form, characters, int(counts[members].sum()))
            if self._worded[0] and members[0] == 0:
                survey.first_unit = form.unit
            if len(survey.numbers) < MOST_KEPT:
                survey.numbers.update(distinct[members[:MOST_KEPT]])
        texts = np.flatnonzero(is_text)[:MOST_WORDS]
        survey.words.update(dict(zip(distinct[texts], counts[texts].tolist(), strict=True)))
        return survey

    def convert(self, reading: ColumnReading) -> Converted:
        if reading.kind == "category":
            return self._labels(reading)
        values = self._values(reading)
        numbers = self._bare.as_decimals if reading.kind == "date" else values
        declared, codes = declared_missing(numbers, self._missing)
        marked = self._rows(self._marked) | declared
        unreadable = ~(np.isfinite(values) | marked | self._rows(self._blank))
        values[marked] = np.nan
        values[unreadable] = UNREADABLE
        findings = sight("marker", marked, self._text, codes + self._words.markers)
        findings |= sight("unreadable", unreadable, self._text)
        for trouble, rows in self._doubts(reading).items():
            findings |= sight(trouble, rows & ~(marked | unreadable), self._text)
        return values, findings

    def _values(self, reading: ColumnReading) -> Floats:
        dated = reading.kind == "date"
        values = self._bare.values(reading.decimal)
        if dated and self._bare.found.any():
            values = days_from_numbers(self._bare.as_decimals, reading.code)
        elif reading.unit == IN_MINUTES:
            values /= 3600
        elif not may_be_left_off(reading.unit):
            values[values != 0] = np.nan
        of_word = np.full(len(self._blank), np.nan)
        if not (dated or self._forms):
            of_word[:] = [_TRUTH.get(word.lower(), np.nan) for word in self._words.distinct]
        for form, members, characters in self._forms:
            if (
                dated
                if isinstance(form, DateForm)
                else not dated and suits(form.unit, reading.unit)
            ):
                of_word[members] = form.values(characters, reading)
        values[self._worded] = of_word[self._words.codes]
        return values

    def _doubts(self, reading: ColumnReading) -> dict[Trouble, Mask]:
        """Cells that were given a value which their owner may not have meant."""
        other_mark = "." if reading.decimal == "," else ","
        of_word: dict[Trouble, Mask] = defaultdict(lambda: np.zeros_like(self._blank))
        for form, members, characters in self._forms:
            if isinstance(form, Range):
                of_word["range"][members] = True
            elif isinstance(form, Numeral):
                of_word["mark"][members] = form.evidence == other_mark
                of_word["bound"][members] = form.bound
            elif isinstance(form, DateForm):
                years = form.short_years(characters, reading.date_order)
                if len(years):
                    of_word["century"][members] = doubtful_century(years, reading.first_year)
        doubts = {trouble: self._rows(words) for trouble, words in of_word.items()}
        if reading.kind == "number" and self._bare.proving:
            doubts["mark"] = self._bare.proving[other_mark] | doubts.get("mark", False)
        return doubts

    def _rows(self, words: Mask) -> Mask:
        """The rows that hold these of the distinct words."""
        rows = self._worded.copy()
        rows[self._worded] = words[self._words.codes]
        return rows

    def _labels(self, reading: ColumnReading) -> Converted:
        words = self._words if self._worded.all() else Words(self._cells, self._missing)
        markers = [
            word
            for word in words.markers
            if word in self._missing or (is_level_marker(word) and word not in reading.literal)
        ]
        labels, findings = words.labels(markers)
        totals = words.among(list(filter(TOTAL.fullmatch, words.special)))
        return labels, findings | sight("total", totals[words.codes], words.text)

    def _text(self, row: int) -> str:
        return tidy(self._cells[row])


def parse_cell(word: str) -> _Form | None:
    if not has_digit(word):
        return None
    if (duration := parse_duration(word)) or _JUMBLED.search(word):
        return duration
    return parse_date(word) or parse_numeral(word) or parse_range(word)


def _survey_numbers(
    survey: Survey, form: Numeral | Duration, characters: Characters, count: int
) -> None:
    survey.units[form.unit] += count
    if isinstance(form, Duration):
        survey.clocks[form.unit] += min_max(np.nan_to_num(form.hours(characters)), count)
        return
    survey.marks[form.evidence] += count
    if form.explains:
        survey.marks[f"!{form.evidence}"] += count
    if form.open_ended:
        survey.open_ended += count
    if form.bound:
        survey.bounds += count


def _survey_offsets(survey: Survey, form: DateForm, characters: Characters) -> None:
    instants = pl.Series(form.days(characters, utc=True), nan_to_null=True)
    offsets = np.broadcast_to(form.offsets(characters), len(characters))
    rows = pl.DataFrame({"offset": offsets, "low": instants}).drop_nulls()
    time = pl.col("low")
    spells = rows.group_by("offset", spell=time // SPELL_DAYS).agg(time.min(), high=time.max())
    for offset, spell, low, high in spells.iter_rows():
        survey.spells[offset, int(spell)] += MinMax(1, low, high)


def _survey_dates(survey: Survey, form: DateForm, characters: Characters, counts: Ints) -> None:
    """`counts` has the cells of each word."""

    def real(days: Floats) -> MinMax:
        valid = ~np.isnan(days)
        return min_max(days[valid], int(counts[valid].sum()))

    if form.has_offset:
        survey.zones.update(np.unique(form.offsets(characters)).tolist())
        if not form.needs_order:
            _survey_offsets(survey, form, characters)
    elif form.zone:
        survey.zones.add(form.zone)
    for order in ORDERS if form.needs_order else [""]:
        years = np.flatnonzero(np.bincount(form.short_years(characters, order)))
        survey.short_years.update((order, year) for year in years.tolist())
    if not form.needs_order:
        survey.dates += real(form.days(characters))
        survey.seasons += int(counts[form.seasons(characters)].sum())
        if form.has_day and (form.part(characters, "d") < 13).all():
            survey.swapped += real(form.in_order("ydm").days(characters))
        return
    possible = np.zeros(len(counts), bool)
    for order in ORDERS:
        ordered = form.in_order(order)
        days = ordered.days(characters)
        if (valid := ~np.isnan(days)).any():
            survey.calendars[order] += real(days)
        if (ordered.part(characters, "d")[valid] > 1).any():
            survey.mid_month.add(order)
        possible |= valid
    survey.unordered += int(counts.sum())
    survey.possible += int(counts[possible].sum())
    survey.dotted |= form.texts["sign"] == "."
