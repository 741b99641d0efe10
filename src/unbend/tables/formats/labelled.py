"""Stata and SPSS files, whose numbers may stand for labels."""

import io
from typing import Any

import polars as pl

from unbend.errors import missing_extra
from unbend.tables.formats.spans import Content, damaged
from unbend.tables.names import name_columns
from unbend.tables.sheet import Loaded, Rows, Sheet
from unbend.tables.wording import listed, quoted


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
    labelled = []
    for name, labels in about.variable_value_labels.items():
        # Where only some values have a label, such as 99 for "refused", the rest are measures.
        if name in frame and set(frame[name].drop_nulls().unique()) <= set(labels):
            levels = pl.Enum(
                list(dict.fromkeys(labels[value] for value in sorted(labels, key=_order)))
            )
            used = {value: labels[value] for value in frame[name].drop_nulls().unique()}
            frame = frame.with_columns(
                pl.col(name).replace_strict(used, default=None, return_dtype=levels)
            )
            labelled.append(quoted(name))
    names, notes = name_columns(frame.columns)
    if labelled:
        notes += (f"Read {listed(labelled)} by the value labels, as categories.",)
    rows = Rows(dict(zip(names, frame, strict=True)), range(1, len(frame) + 1))
    return Sheet(content.name, names, [Loaded(rows)], notes)


def _order(value: float | str) -> tuple[bool, float | str]:
    return isinstance(value, str), value  # Stata's missing values .a to .z come as letters.
