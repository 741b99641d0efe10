"""Stata and SPSS files, whose numbers may stand for labels."""

import io
import re
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import missing_extra
from unbend.tables.formats.spans import Content, damaged
from unbend.tables.formats.values import plain_number
from unbend.tables.names import name_columns
from unbend.tables.sheet import Loaded, Rows, Sheet
from unbend.tables.wording import counted, listed, quoted

_NO_ANSWER = re.compile(
    r"(?i)refus|declin|do(n.?t| not|esn.?t| ?es not) (know|apply)|missing|unknown|inappl|skip"
    r"|not (appl|ask|ascert|avail|answer|stated|report|known|in univ|sure)|no (answer|resp|data)"
    r"|prefer not|non.?resp|\b(dk|na|n/a|rf|niu|iap)\b|keine angabe|ne sait pas|no sabe"
)
_NINES = re.compile(r"9{2,}[0-9]?|9[6-8]")
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqh])|(d))")
_MONTHS = {"m": 1, "q": 3, "h": 6}


def readstat() -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise missing_extra("A Stata or SPSS file", "stata-spss") from None
    return pyreadstat


def open_labelled(content: Content, program: str, encoding: str | None) -> Sheet:
    library, file = readstat(), content.whole()
    read = library.read_dta if program == "Stata" else library.read_sav
    try:
        source = file if isinstance(file, io.BytesIO) else str(file)
        frame, about = read(source, encoding=encoding, output_format="polars")
    except (library.ReadstatError, library.PyreadstatError, UnicodeError):
        raise damaged(content.name, program) from None
    columns, labelled, remarks = [], [], []
    for cells in frame:
        labels = about.variable_value_labels.get(cells.name, {})
        dated = program == "Stata" and _STATA_DATE.match(about.original_variable_types[cells.name])
        if dated and cells.dtype.is_numeric():
            cells = _stata_dates(cells, dated[1] or dated[2])
        elif labels and not cells.dtype.is_temporal():
            cells, skipped = _by_labels(cells, labels)
            labelled += [quoted(cells.name)] if cells.dtype == pl.Enum else []
            remarks += skipped
        columns.append(cells)
    names, notes = name_columns(frame.columns)
    if labelled:
        notes += (f"Read {listed(labelled)} by the value labels, as categories.",)
    rows = Rows(dict(zip(names, columns, strict=True)), range(1, len(frame) + 1))
    return Sheet(content.name, names, [Loaded(rows)], (*notes, *remarks))


def _by_labels(cells: pl.Series, labels: dict[Any, str]) -> tuple[pl.Series, list[str]]:
    """A category if every value has a word; otherwise a measure, less its codes for no answer."""
    values = set(cells.drop_nulls().unique())
    used = {value: labels[value] for value in sorted(values & labels.keys())}
    codes = [value for value, label in used.items() if _NO_ANSWER.search(label)]
    numbers = {v: plain_number(label) for v, label in used.items() if v not in codes}
    if values == used.keys() and (not numbers or None in numbers.values()):
        levels = pl.Enum(list(dict.fromkeys(labels[value] for value in sorted(labels, key=_order))))
        return cells.replace_strict(used, default=None, return_dtype=levels), []
    if not cells.dtype.is_numeric():
        return cells, []
    if values == used.keys():
        measures = cells.replace_strict(numbers, default=None, return_dtype=pl.Float64)
    else:
        rest = values - used.keys()
        codes += [v for v in numbers if _is_code(v, used[v], min(rest), max(rest))]
        measures = cells.replace(dict.fromkeys(codes)) if codes else cells
    if not codes:
        return measures, []
    count = counted(measures.null_count() - cells.null_count(), "cell")
    meanings = listed([f"{value:g} for {quoted(used[value])}" for value in codes])
    return measures, [f"{quoted(cells.name)}: {count} labelled as missing: {meanings}."]


def _is_code(value: float, label: str, low: float, high: float) -> bool:
    """Whether it stands apart from the unlabelled values, as neither end of a scale does."""
    apart = (value < 0 <= low and (value < -2 or high > 10)) or (
        value > high + 1 and _NINES.fullmatch(f"{value:.15g}") is not None
    )
    return apart and not re.search("[0-9]", label)  # As in "99 or older".


def _stata_dates(cells: pl.Series, unit: str) -> pl.Series:
    """Stata counts from 1960. The library converts only the plainest formats."""
    count = cells.cast(pl.Float64).floor().cast(pl.Int64, strict=False)
    if unit in "cC":
        return (count - 3653 * 86_400_000).cast(pl.Datetime("ms"))
    if unit == "d":
        return (count - 3653).cast(pl.Date, strict=False)
    whole = count.fill_null(0).to_numpy()
    months, days = (
        (12 * (whole // 52), 7 * (whole % 52)) if unit == "w" else (_MONTHS[unit] * whole, 0)
    )
    dates = (np.datetime64("1960-01") + months).astype("datetime64[D]") + days
    return pl.Series(cells.name, np.where(count.is_null(), np.datetime64("NaT"), dates))


def _order(value: float | str) -> tuple[bool, float | str]:
    return isinstance(value, str), value  # Stata's missing values .a to .z come as letters.
