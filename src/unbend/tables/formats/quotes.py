"""Ditto marks and inch marks, which by RFC 4180 would make many rows one cell."""

import csv
import io
from collections.abc import Sequence
from operator import methodcaller

import numpy as np

from unbend.passes.blocks import Ints
from unbend.tables.formats.values import plain_number


def free_rows(
    data: bytes, starts: Ints, separator: str, numeric: Sequence[bool]
) -> tuple[bytes, list[int], list[int]]:
    """Look at each row that runs over several lines, where every line would do as a row.

    `starts` has each row's first line, from 0. If every line has its numbers in the `numeric`
    columns, the quotes are text. Returns the data with such quotes escaped, the first lines of
    those rows, and the first lines of the rows that no number settles.
    """
    lines = data.splitlines()
    signs = np.fromiter(map(methodcaller("count", separator.encode()), lines), np.int64, len(lines))
    sizes = np.diff(starts, append=len(lines))
    full = np.minimum.reduceat(signs, starts) >= len(numeric) - 1
    freed, doubtful = [], []
    for at in np.flatnonzero(full & (sizes > 1)).tolist():
        span = range(starts[at], starts[at] + sizes[at])
        rows = [_split(lines[n].decode(errors="replace"), separator, len(numeric)) for n in span]
        if any(len(row) != len(numeric) for row in rows):
            continue
        figures = [[cell for cell, n in zip(row, numeric, strict=True) if n] for row in rows]
        if not any(numeric):
            doubtful.append(span[0])
        elif all(any(plain_number(cell) is not None for cell in cells) for cells in figures):
            freed.append(span[0])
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
