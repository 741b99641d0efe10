"""A run of a text file's lines. Polars reads regular ones; Python's csv module reads the rest."""

import csv
import io
from collections.abc import Collection
from itertools import zip_longest
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import polars as pl

from unbend.passes.blocks import Ints, Mask
from unbend.tables.cells.bare import EXACT_BELOW
from unbend.tables.formats.dialect import BadLineError, Dialect
from unbend.tables.formats.header import Heading
from unbend.tables.formats.rows import Row, is_value
from unbend.tables.formats.spans import Span, as_array, places_of
from unbend.tables.formats.trim import trim
from unbend.tables.limits import require_extent
from unbend.tables.sheet import Rows
from unbend.tables.wording import counted

# The cells, each row's line, the rows that have too few fields, and the lines with stray ones.
_Parsed = tuple[pl.DataFrame, range | Ints, Mask, list[int]]
_COMMENTS = ("# ", "% ")


class Lines(NamedTuple):
    span: Span
    dialect: Dialect
    heading: Heading
    spare: int  # Empty fields that most rows have after the last column.
    plain: set[int]  # Columns that begin with plain numerals, and are tried as such.
    whole: set[int]  # Those of them that begin with no fraction, and so may be labels.
    commas: set[int]  # Columns that begin with decimal commas, and are tried as such.
    valued: set[int]  # Columns that begin with numbers, dates or markers.
    every_row: bool
    is_first: bool = True

    def read(self, as_text: Collection[int]) -> Rows:
        span = self.span
        name = span.content.name
        width = len(self.heading.titles)
        separator = self.dialect.separator
        data = span.read()
        if b"\0" in data:  # Fixed-width exports pad with it.
            data = data.replace(b"\0", b"")
        advice = "Give each row all its fields."
        require_extent(name, span.breaks, width + self.spare, len(data), advice)
        floats = self.commas.difference(as_text) or self.plain.difference(as_text)
        parsed = self._regular(data, floats) or self._irregular(data)
        freed = doubtful = list[int]()
        if 0 < len(parsed[0]) < span.height(data) and width > 1 and separator != " ":
            data, freed, doubtful = self._free_rows(data, parsed[1])
        frame, lines, short, stray = self._irregular(data) if freed else parsed
        rows = trim(
            frame, lines, short, self.heading, name, self.every_row, self.is_first, span.is_last
        )
        lacking = [lines[at] for at in np.flatnonzero(short)] if width > 1 else []
        if lacking:
            lacking = np.intersect1d(lacking, rows.lines).tolist()
        if lacking and lacking == [lines[-1]] and not data.endswith((b"\n", b"\r")):
            fault = "ends in mid-row, so the file looks truncated. Complete or delete it"
            raise span.refusal(lacking[0], fault)
        if lacking and separator == " ":
            fault = "has too few fields, and spaces cannot show which. Write NA in the gap"
            raise span.refusal(lacking[0], fault)
        remarks = {
            "Left out the text past the last column in {}": stray,
            "Took a lone quote for text in {}, since whole rows follow it": freed,
            "A stray quote may have joined several lines in {}": doubtful,
            "Read the absent cells as missing in {} with too few fields": lacking,
        }
        return rows._replace(remarks={**rows.remarks, **remarks}, place="line")

    def _regular(self, data: bytes, numeric: set[int]) -> _Parsed | None:
        """None unless the quoting is strict, and no row has more fields than the header."""
        separator = self.dialect.separator
        if not data or self.dialect != Dialect(separator) or _needs_care(data, separator):
            return None
        if numeric & self.whole and _has_padded_field(data, separator):
            numeric = numeric - self.whole
        width = len(self.heading.titles)
        fields = range(width + self.spare)
        commas = bool(numeric & self.commas)
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char='"' if b'"' in data else None,  # It is quicker when it need not look.
                schema={str(at): pl.Float64 if at in numeric else pl.String for at in fields},
                decimal_comma=commas,
            )
        except pl.exceptions.PolarsError:
            return self._regular(data, set()) if numeric else None
        columns = frame.get_columns()
        if commas and _has_points_in_numbers(data, frame):
            return self._regular(data, set())
        if long := {at for at in numeric & self.whole if _is_long(columns[at])}:
            return self._regular(data, numeric - long)
        first = self.span.line
        lines: range | Ints = range(first, first + self.span.height(data))
        if len(frame) != len(lines):  # Some cells may hold line breaks.
            ends = places_of(data[:-1], "\n")
            lines = first + np.append(0, np.flatnonzero(_unquoted(data, ends)) + 1)
        if len(frame) != len(lines) or any(map(pl.Series.count, columns[width:])):
            return None
        short = np.zeros(len(frame), bool)
        if columns[width - 1].has_nulls():
            short = _field_counts(data, separator)[: len(frame)] < width
        return pl.DataFrame(columns[:width]), lines, short, []

    def _irregular(self, data: bytes) -> _Parsed:
        try:
            rows, starts = self.dialect.split(self.span.decode(data))
        except BadLineError as error:
            line, fault = error.args
            raise self.span.refusal(self.span.line + line, fault) from None
        width = len(self.heading.titles)
        lines = np.array(starts[:-1], np.int64) + self.span.line
        counts = np.fromiter(map(len, rows), np.int64)
        stray = []
        for at in np.flatnonzero(counts > width):
            row = rows[at]
            if row[0].startswith(_COMMENTS):
                counts[at] = 1
            elif any(map(str.strip, row[width:])):
                if not self._ends_in_strays(Row(row)):
                    raise self.span.refusal(
                        lines[at],
                        f"has {len(row)} fields, but the table has {counted(width, 'column')}."
                        " Put quotes around a cell that holds the separator, or add the missing"
                        " names to the header",
                    )
                stray.append(lines[at])
            del row[min(counts[at], width) :]
        # A row of full width comes first, so that there are as many columns.
        columns = zip_longest(range(width), *rows)
        frame = pl.DataFrame([pl.Series(cells[1:], dtype=pl.String) for cells in columns])
        return frame.select(pl.all().replace("", None)), lines, counts < width, stray

    def _free_rows(self, data: bytes, starts: range | Ints) -> tuple[bytes, list[int], list[int]]:
        """Ditto marks and inch marks would, by RFC 4180, make many rows one cell.

        Looks at each row that runs over several lines, where every line would do as a row. If each
        has its numbers in place, the quotes are text. Returns the data with such quotes escaped,
        the `starts` of those rows, and those of the rows that no number settles.
        """
        separator = self.dialect.separator
        width = len(self.heading.titles)
        lines = data.splitlines()
        signs = np.fromiter(map(methodcaller("count", separator.encode()), lines), np.int64)
        edges = np.append(np.subtract(starts, self.span.line), len(lines))
        full = np.minimum.reduceat(signs, edges[:-1]) >= width - 1
        freed = []
        doubtful = []
        for at in np.flatnonzero(full & (np.diff(edges) > 1)):
            own = range(edges[at], edges[at + 1])
            rows = [_split(lines[n].decode(errors="replace"), separator, width) for n in own]
            if any(len(row) != width for row in rows):
                continue
            if not self.plain:
                doubtful.append(starts[at])
            elif all(Row(row[column] for column in self.plain).numbers for row in rows):
                freed.append(starts[at])
                for number, row in zip(own, rows, strict=True):
                    text = io.StringIO()
                    csv.writer(text, delimiter=separator, lineterminator="").writerow(row)
                    lines[number] = text.getvalue().encode()
        return (b"\n".join([*lines, b""]) if freed else data), freed, doubtful

    def _ends_in_strays(self, row: Row) -> bool:
        """Whether the fields past the last name are no cells that a separator pushed there."""
        width = len(self.heading.titles)
        extra = row[width:]
        if any(map(is_value, extra)) or not all(is_value(row[at]) for at in self.valued if row[at]):
            return False
        return width - 1 in self.valued or not any(map(str.isalnum, "".join(extra)))


def _needs_care(data: bytes, separator: str) -> bool:
    """Whether polars, which follows RFC 4180, would read this otherwise than it was meant."""
    array = as_array(data)
    if b"\r" in data and (array[places_of(data[:-1], "\r") + 1] != ord("\n")).any():
        return True
    if b"\\" in data and b'\\"' in data:  # One byte is much the quicker to look for.
        return True
    if separator == " ":
        return b"\t" in data or b"  " in data or b"\n " in data or data.startswith(b" ")
    if b'"' not in data:
        return False
    before = places_of(data[2:], '"')  # Two bytes before each quote.
    return ord(separator) in array[before[array[before + 1] == ord(" ")]]


def _has_padded_field(data: bytes, separator: str) -> bool:
    array = as_array(data)
    zeros = np.flatnonzero((array[:-1] == ord("0")) & (array[1:] - np.uint8(ord("0")) < 10))
    return 0 in zeros or bool(np.isin(array[zeros - 1], list(f'{separator}\n"'.encode())).any())


def _has_points_in_numbers(data: bytes, frame: pl.DataFrame) -> bool:
    """Asked for decimal commas, polars takes a point for one too."""
    in_text = (c.str.count_matches(r"\.").sum() for c in frame if c.dtype == pl.String)
    return b"." in data and sum(in_text) < data.count(b".")


def _is_long(numbers: pl.Series) -> bool:
    return bool((np.abs(numbers.to_numpy()) >= EXACT_BELOW).any())


def _unquoted(data: bytes, places: Ints) -> Mask:
    if b'"' not in data:
        return np.ones(len(places), bool)
    return places_of(data, '"').searchsorted(places) % 2 == 0


def _field_counts(data: bytes, separator: str) -> Ints:
    array = as_array(data)
    signs = np.flatnonzero((array == ord(separator)) | (array == ord("\n")))
    ends = array[signs[_unquoted(data, signs)]] == ord("\n")
    return np.diff(np.flatnonzero(np.append(ends, True)), prepend=-1)


def _split(line: str, separator: str, width: int) -> list[str]:
    if len(cells := line.split(separator)) > width:
        try:
            return next(csv.reader([line], delimiter=separator))
        except csv.Error:
            return cells
    return [c[1:-1] if len(c) > 1 and c[0] == c[-1] == '"' else c for c in cells]
