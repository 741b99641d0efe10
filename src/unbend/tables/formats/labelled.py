"""Reading and writing Stata and SPSS files, whose numbers may stand for labels."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError, missing_extra
from unbend.tables.formats.rows import plain_number
from unbend.tables.formats.spans import Content, damaged
from unbend.tables.names import name_columns
from unbend.tables.sheet import Rows, Sheet
from unbend.tables.wording import counted, listed, quoted

_NO_ANSWER = re.compile(
    r"(?i)refus|declin|do(n.?t| not|esn.?t| ?es not) (know|apply)|missing|unknown|inappl|skip"
    r"|not (appl|ask|ascert|avail|answer|stated|report|known|in univ|sure)|no (answer|resp|data)"
    r"|prefer not|non.?resp|\b(dk|na|n/a|rf|niu|iap)\b|keine angabe|ne sait pas|no sabe"
)
_NINES = re.compile(r"9{2,}[0-9]?|9[6-8]")
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqh])|(d))")
_PROGRAMS = {"dta": "Stata", "sav": "SPSS"}
_MONTHS = {"m": 1, "q": 3, "h": 6}


def readstat() -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise missing_extra("A Stata or SPSS file", "stata-spss") from None
    return pyreadstat


def _faults() -> tuple[type[Exception], ...]:
    return readstat().ReadstatError, readstat().PyreadstatError, UnicodeError


def _read(kind: str, file: Any, **options: Any) -> tuple[pl.DataFrame, Any]:
    """The cells, and what the file says about them. `kind` is "dta" or "sav"."""
    source = str(file) if isinstance(file, Path) else file
    return getattr(readstat(), f"read_{kind}")(source, output_format="polars", **options)


def open_labelled(content: Content, kind: str, encoding: str | None) -> Sheet:
    faults = _faults()
    try:
        frame, about = _read(kind, content.whole(), encoding=encoding)
    except faults:
        raise damaged(content.name, _PROGRAMS[kind]) from None
    columns = []
    remarks = []
    for cells in frame:
        labels = about.variable_value_labels.get(cells.name, {})
        dated = kind == "dta" and _STATA_DATE.match(about.original_variable_types[cells.name])
        if dated and cells.dtype.is_numeric():
            cells = _stata_dates(cells, dated[1] or dated[2])
        elif labels and not cells.dtype.is_temporal():
            cells, skipped = _by_labels(cells, labels)
            remarks += skipped
        columns.append(cells)
    names, notes = name_columns(frame.columns)
    if labelled := [quoted(c.name) for c in columns if c.dtype == pl.Enum]:
        notes.append(f"Read {listed(labelled)} by the value labels, as categories.")
    rows = Rows(list(columns), range(1, len(frame) + 1))
    return Sheet(content.name, names, [rows.as_piece], notes + remarks)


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
    if unit == "w":
        months = 12 * (whole // 52)
        days = 7 * (whole % 52)
    else:
        months = _MONTHS[unit] * whole
        days = np.zeros_like(whole)
    month = np.datetime64("1960-01") + months.astype("timedelta64[M]")
    dates = month.astype("datetime64[D]") + days.astype("timedelta64[D]")
    return pl.Series(cells.name, np.where(count.is_null(), np.datetime64("NaT", "D"), dates))


def _order(value: float | str) -> tuple[bool, float | str]:
    return isinstance(value, str), value  # Stata's missing values .a to .z come as letters.


def write_labelled(kind: str, path: Path, frame: pl.DataFrame, origins: Sequence[Path]) -> None:
    """If the first columns came from one such file, its labels and missing codes are kept."""
    about: dict[str, Any] = {}
    try:
        if len(origins) == 1 and (own := origins[0].suffix.lower()[1:]) in _PROGRAMS:
            frame, about = _as_stored(frame, origins[0], own, kind)
        held = pl.DataFrame(list(map(_held, frame)))
        getattr(readstat(), f"write_{kind}")(held, str(path), **about)
    except _faults() as error:
        raise UnbendError(f"Cannot write this table as .{kind}: {error}. Write CSV.") from None
    if path.is_file() and not _is_complete(kind, path, len(frame)):
        raise OSError("the file was cut short, most likely for lack of room")


def _is_complete(kind: str, path: Path, rows: int) -> bool:
    """The library does not notice every write that fails."""
    try:
        return len(_read(kind, path, row_offset=max(rows - 1, 0))[0]) == min(rows, 1)
    except _faults():
        return False


def _as_stored(
    frame: pl.DataFrame, origin: Path, own: str, kind: str
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Reading turned codes into labels or empty cells, so the stored values are read again."""
    same = own == kind  # Neither program has the other's kind of missing code.
    stored, meta = _read(own, origin, user_missing=same)
    labels = {
        name: {code: label for code, label in pairs.items() if same or _is_whole(code)}
        for name, pairs in meta.variable_value_labels.items()
    }
    about = {
        "file_label": meta.file_label or "",
        "column_labels": meta.column_names_to_labels,
        "variable_value_labels": {name: pairs for name, pairs in labels.items() if pairs},
    }
    if same and kind == "sav":
        about |= {
            "missing_ranges": meta.missing_ranges,
            "variable_measure": meta.variable_measure,
            "variable_format": meta.original_variable_types,
        }
    elif same:
        about["missing_user_values"] = meta.missing_user_values
    return stored.hstack(frame.get_columns()[stored.width :]), about


def _is_whole(code: float | str) -> bool:
    """Stata labels no other value, and SPSS has no .a to .z."""
    return not isinstance(code, str) and code % 1 == 0


def _held(cells: pl.Series) -> pl.Series:
    """Both formats keep numbers as doubles, and times with no zone."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.replace_time_zone(None)
    long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 2**53).any()
    return cells.cast(pl.String) if long or cells.dtype in (pl.Enum, pl.Categorical) else cells
