"""A run of a text file's lines. Polars reads regular ones; Python's csv module reads the rest."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Ints, Mask
from unbend.tables.cells.codes import EXACT_BELOW
from unbend.tables.cells.markers import is_marker
from unbend.tables.formats.dialect import BadLineError, Dialect
from unbend.tables.formats.quotes import free_rows
from unbend.tables.formats.spans import Span, as_array
from unbend.tables.formats.trim import trim
from unbend.tables.formats.values import value_kind
from unbend.tables.limits import require_extent
from unbend.tables.sheet import Piece, Rows, nameless

# The cells, each row's line, the lines that have too few fields, and those with stray ones.
Parsed = tuple[pl.DataFrame, range | Ints, list[int], list[int]]

_COMMENTS = ("# ", "% ")


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    titles: dict[str, str]
    spare: int  # Empty fields that most rows have after the last column.
    plain: frozenset[str]  # Columns that begin with plain numerals, and are tried as such.
    whole: frozenset[str]  # Those of them that begin with no fraction, and so may be labels.
    commas: frozenset[str]  # Columns that begin with decimal commas, and are tried as such.
    valued: frozenset[str]  # Columns that begin with numbers, dates or markers.
    every_row: bool


@dataclass(frozen=True)
class Lines(Piece):
    span: Span
    layout: Layout
    is_first: bool

    def read(self, as_text: Collection[str]) -> Rows:
        data = self.span.read()
        if b"\0" in data:  # Fixed-width exports pad with it.
            data = data.replace(b"\0", b"")
        name, width = self.span.content.name, len(self.layout.titles) + self.layout.spare
        require_extent(name, self.span.breaks, width, len(data), "Give each row all its fields.")
        frame, lines, short, stray = self._regular(data, as_text) or self._irregular(data)
        data, freed, doubtful = self._free_rows(data, lines)
        if freed:
            frame, lines, short, stray = self._irregular(data)
        rows, short = trim(
            frame,
            lines,
            self.layout.titles,
            name,
            short=short,
            first=self.is_first,
            last=self.span.is_last,
            every_row=self.layout.every_row,
        )
        rows.remarks["Left out the text past the last column in {}"] = stray
        rows.remarks["Took a lone quote for text in {}, since whole rows follow it"] = freed
        rows.remarks["A stray quote may have joined several lines in {}"] = doubtful
        if short and frame.width > 1:
            self._judge_short(short, cut=not data.endswith((b"\n", b"\r")) and short == [lines[-1]])
            rows.remarks["Read the absent cells as missing in {} with too few fields"] = short
        return rows

    def _free_rows(self, data: bytes, lines: range | Ints) -> tuple[bytes, list[int], list[int]]:
        layout, first = self.layout, self.span.line
        unbroken = len(lines) >= self.span.breaks + (not data.endswith(b"\n"))
        if unbroken or not len(lines) or len(layout.titles) < 2 or layout.dialect.separator == " ":
            return data, [], []
        numeric = [name in layout.plain for name in layout.titles]
        starts = np.asarray(lines) - first
        data, freed, doubtful = free_rows(data, starts, layout.dialect.separator, numeric)
        return data, [first + line for line in freed], [first + line for line in doubtful]

    def _regular(self, data: bytes, as_text: Collection[str]) -> Parsed | None:
        """None unless the quoting is strict, and no row has more fields than the header."""
        layout, separator = self.layout, self.layout.dialect.separator
        if (
            not data
            or layout.dialect.starts
            or layout.dialect.wrapped
            or layout.dialect.quote != '"'
            or _needs_care(data, separator)
        ):
            return None
        spare = [f"\n{number}" for number in range(layout.spare)]  # No column has such a name.
        height = self.span.breaks + (not data.endswith(b"\n"))
        commas = layout.commas.difference(as_text)
        numeric = commas or layout.plain.difference(as_text)
        if numeric & layout.whole and _has_padded_field(data, separator):
            numeric -= layout.whole
        quote = '"' if b'"' in data else None  # Polars is quicker when it need not look.
        for floats in (numeric, frozenset()) if numeric else (numeric,):
            schema = {n: pl.Float64 if n in floats else pl.String for n in (*layout.titles, *spare)}
            try:
                frame = pl.read_csv(
                    data,
                    has_header=False,
                    separator=separator,
                    quote_char=quote,
                    schema=schema,
                    decimal_comma=bool(commas),
                )
            except pl.exceptions.PolarsError:
                continue
            if commas and floats and _has_points_in_numbers(data, frame):
                continue
            if long := [name for name in floats & layout.whole if _is_long(frame[name])]:
                return self._regular(data, {*as_text, *long})
            lines: range | Ints = range(self.span.line, self.span.line + height)
            if len(frame) != height:  # Some cells may hold line breaks.
                ends = np.flatnonzero(as_array(data)[:-1] == ord("\n"))
                lines = np.append(0, np.flatnonzero(_unquoted(data, ends)) + 1) + self.span.line
            if len(frame) != len(lines) or any(frame[name].count() for name in spare):
                return None
            frame = frame.drop(spare) if spare else frame
            if not frame.to_series(-1).has_nulls():
                return frame, lines, [], []
            short = _field_counts(data, separator)[: len(lines)] < frame.width
            return frame, lines, np.asarray(lines)[short].tolist() if short.any() else [], []
        return None

    def _irregular(self, data: bytes) -> Parsed:
        try:
            rows, starts = self.layout.dialect.split(decode(data, self.span))
        except BadLineError as error:
            raise self._refusal(self.span.line + error.line, error.fault) from None
        names, lines = list(self.layout.titles), np.array(starts, np.int64) + self.span.line
        counts = np.fromiter(map(len, rows), np.int64, len(rows))
        stray = []
        for at in np.flatnonzero(counts > len(names)).tolist():
            if rows[at][0].startswith(_COMMENTS):
                rows[at], counts[at] = rows[at][:1], 1
            elif any(map(str.strip, rows[at][len(names) :])):
                if not self._ends_in_strays([cell.strip() for cell in rows[at]]):
                    raise self._refusal(
                        int(lines[at]),
                        f"has {counts[at]} fields, but the table has {len(names)} columns. Put"
                        " quotes around a cell that holds the separator, or add the missing"
                        " names to the header",
                    )
                stray.append(int(lines[at]))
            del rows[at][len(names) :]
        columns = list(zip_longest(*rows))
        columns += [(None,) * len(rows)] * (len(names) - len(columns))
        frame = pl.DataFrame([pl.Series(cells, dtype=pl.String) for cells in columns])
        short = lines[counts < len(names)].tolist()
        return frame.select(pl.all().replace("", None)), lines, short, stray

    def _ends_in_strays(self, row: Sequence[str]) -> bool:
        """Whether the fields past the last name are no cells that a separator pushed there."""
        names, valued = list(self.layout.titles), self.layout.valued
        extra = list(filter(None, row[len(names) :]))
        if any(value_kind(cell) or is_marker(cell) for cell in extra):
            return False
        own = (cell for name, cell in zip(names, row, strict=False) if cell and name in valued)
        in_place = all(value_kind(cell) or is_marker(cell) for cell in own)
        return in_place and (names[-1] in valued or not any(map(str.isalnum, "".join(extra))))

    def _judge_short(self, lines: list[int], *, cut: bool) -> None:
        if cut:
            raise self._refusal(
                lines[0], "ends in mid-row, so the file looks truncated. Complete or delete it"
            )
        if self.layout.dialect.separator == " ":
            raise self._refusal(
                lines[0], "has too few fields, and spaces cannot show which. Write NA in the gap"
            )

    def _refusal(self, line: int, fault: str) -> UnbendError:
        return UnbendError(f"Line {line} of {self.span.content.name} {fault}.")


def decode(data: bytes, span: Span) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = span.line + data.count(b"\n", 0, error.start)
        raise UnbendError(
            f"Line {line} of {span.content.name} is not UTF-8, unlike the lines above. Give the"
            " file's --encoding, or save it again as UTF-8."
        ) from None


def _needs_care(data: bytes, separator: str) -> bool:
    """Whether polars, which follows RFC 4180, would read this otherwise than it was meant."""
    if b"\r" in data:
        array = as_array(data)
        if (array[np.flatnonzero(array[:-1] == ord("\r")) + 1] != ord("\n")).any():
            return True
    if b"\\" in data and b'\\"' in data:
        return True
    if separator == " ":
        return b"\t" in data or b"  " in data or b"\n " in data or data.startswith(b" ")
    if b'"' not in data:
        return False
    array = as_array(data)
    quotes = np.flatnonzero(array[2:] == ord('"'))
    return bool((array[quotes[array[quotes + 1] == ord(" ")]] == ord(separator)).any())


def _has_padded_field(data: bytes, separator: str) -> bool:
    array = as_array(data)
    zeros = np.flatnonzero((array[:-1] == ord("0")) & (array[1:] - np.uint8(ord("0")) < 10))
    return bool(((zeros == 0) | np.isin(array[zeros - 1], list(f'{separator}\n"'.encode()))).any())


def _has_points_in_numbers(data: bytes, frame: pl.DataFrame) -> bool:
    """Asked for decimal commas, polars takes a point for one too."""
    if b"." not in data:
        return False
    texts = (nameless(cells) for cells in frame if cells.dtype == pl.String)
    return sum(c.str.count_matches(".", literal=True).sum() for c in texts) < data.count(b".")


def _is_long(numbers: pl.Series) -> bool:
    return bool((np.abs(numbers.to_numpy()) >= EXACT_BELOW).any())


def _unquoted(data: bytes, places: Ints) -> Mask:
    if b'"' not in data:
        return np.ones(len(places), bool)
    return np.searchsorted(np.flatnonzero(as_array(data) == ord('"')), places) % 2 == 0


def _field_counts(data: bytes, separator: str) -> Ints:
    array = as_array(data)
    signs = np.flatnonzero((array == ord(separator)) | (array == ord("\n")))
    ends = array[signs[_unquoted(data, signs)]] == ord("\n")
    return np.diff(np.flatnonzero(np.append(ends, True)), prepend=-1)
