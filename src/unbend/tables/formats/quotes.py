"""Ditto marks and inch marks, which by RFC 4180 would make many rows one cell."""

import csv
import io
from collections.abc import Sequence
from itertools import compress
from operator import methodcaller

import numpy as np

from unbend.passes.blocks import Ints
from unbend.tables.formats.rows import Row


def free_rows(
    data: bytes, first: int, starts: range | Ints, separator: str, numeric: Sequence[bool]
) -> tuple[bytes, list[int], list[int]]:
    """Look at each row that runs over several lines, where every line would do as a row.

    `starts` has each row's first line, and `data` begins at line `first`.
    If every line has its numbers in the `numeric`
    columns, the quotes are text. Returns the data with such quotes escaped, the first lines of
    those rows, and the first lines of the rows that no number settles.
    """
    lines = data.splitlines()
    signs = np.fromiter(map(methodcaller("count", separator.encode()), lines), np.int64)
    starts = np.subtract(starts, first)
    sizes = np.diff(starts, append=len(lines))
    width = len(numeric)
    full = np.minimum.reduceat(signs, starts) >= width - 1
    freed = []
    doubtful = []
    for at in np.flatnonzero(full & (sizes > 1)):
        span = range(starts[at], starts[at] + sizes[at])
        rows = [_split(lines[n].decode(errors="replace"), separator, width) for n in span]
        if any(len(row) != width for row in rows):
            continue
        figures = (Row(compress(row, numeric)).numbers for row in rows)
        if not any(numeric):
            doubtful.append(first + span[0])
        elif all(figures):
            freed.append(first + span[0])
            for number, row in zip(span, rows, strict=True):
                text = io.StringIO()
                csv.writer(text, delimiter=separator, lineterminator="").writerow(row)
                lines[number] = text.getvalue().encode()
    return (b"\n".join([*lines, b""]) if freed else data), freed, doubtful


def _split(line: str, separator: str, width: int) -> list[str]:
    if len(cells := line.split(separator)) > width:
        try:
            return next(csv.reader([line], delimiter=separator))
        except csv.Error:
            return cells
    return [c[1:-1] if len(c) > 1 and c[0] == c[-1] == '"' else c for c in cells]
