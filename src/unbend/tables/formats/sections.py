"""Breaks among a table's rows: where a new page begins, and where another table does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from unbend.passes.blocks import Ints, Mask
from unbend.tables.formats.header import Heading
from unbend.tables.formats.periods import Periods, continues
from unbend.tables.formats.rows import Row, is_filled, value_kind

FOOTNOTE = re.compile(r"(?i)(sources?|notes?|quelle|fuente|fonte) ?:|[*#©] |```|\x1a|\(\d+ rows?\)")
_MOST_BREAKS = 200
_PAGE = re.compile(r"(?i)\b((page|seite|página|pagina) \d+|continued|cont'?d|cont\.)")


class Break(NamedTuple):
    """Rows between two rows of data."""

    start: int
    stop: int
    header: int | None  # The row that repeats the column names.
    titles: list[int]
    has_gap: bool


def find_breaks(frame: pl.DataFrame, blank: Mask, lone: Mask, headers: Mask) -> Iterator[Break]:
    """`lone` rows have only their first cell. Such text is a title below a gap or above names."""
    between = blank | lone | headers
    edges = np.flatnonzero(np.diff(between, prepend=False, append=False)).reshape(-1, 2)
    marks = np.append(0, np.cumsum(blank | headers))
    marked = edges[marks[edges[:, 1]] > marks[edges[:, 0]]]
    for start, stop in marked[:_MOST_BREAKS].tolist():
        gaps = start + np.flatnonzero(blank[start:stop])
        names = start + np.flatnonzero(headers[start:stop])
        header = int(names[0]) if len(names) else None
        end = stop if header is None else header
        top = gaps[0] if len(gaps) and gaps[0] < end else max(end - 1, start)
        above = top + np.flatnonzero(lone[top:end])
        titles = [at for at in above[:_MOST_BREAKS].tolist() if not Row(frame.row(at)).has_values]
        yield Break(start, stop, header, titles, len(gaps) > 0)


def second_table(
    frame: pl.DataFrame, breaks: list[Break], data: Mask, periods: Periods | None, heading: Heading
) -> tuple[int, int] | None:
    """The row where it begins, and that of its column names."""
    rows = np.flatnonzero(data)
    for each, later in zip(breaks, [*breaks[1:], None], strict=False):
        first, after = rows.searchsorted([each.start, each.stop])
        if first == 0 or after == len(rows):
            continue
        if each.header is None:
            if _has_other_names(frame, np.append(rows[first - 1], rows[after : after + 2]), each):
                return min([*each.titles, rows[after]]), rows[after]
        elif _has_own_title(frame, each, heading):
            place = np.arange(len(data))
            own = data & (place >= each.stop) & (place < (later.start if later else len(data)))
            earlier = data & (place < each.start)
            if periods:
                goes_on = continues(periods.where(earlier), periods.where(own))
            else:
                title = Row(frame.row(each.titles[0])).first
                goes_on = _is_parallel(title, heading) and _are_new(frame, earlier, own)
            if not goes_on:
                return each.titles[0], each.header
    return None


def _has_other_names(frame: pl.DataFrame, around: Ints, gap: Break) -> bool:
    """Whether the row after the gap has words where the rows around it have values."""
    if len(around) < 3:
        return False
    above, row, below = map(Row, frame[around].rows())
    columns = zip(above, row, below, strict=True)
    headed = [cell for a, cell, b in columns if value_kind(a) and value_kind(b)]
    return sum(map(is_filled, headed)) > (0 if gap.titles else 1) and not row.has_values


def _has_own_title(frame: pl.DataFrame, page: Break, heading: Heading) -> bool:
    """A new page repeats the table's title, or gives its number."""
    if not page.has_gap and frame.width == 2:  # A row with one empty cell looks like a title.
        return False
    known = set(map(_words, heading.above))
    texts = (Row(frame.row(at)).first for at in page.titles)
    return any(not (_words(t) in known or _PAGE.search(t) or FOOTNOTE.match(t)) for t in texts)


def _is_parallel(title: str, heading: Heading) -> bool:
    """As "Second region" is to "First region"."""
    words = set(title.casefold().split())
    others = (set(text.casefold().split()) for text in heading.above)
    return any(words & other and len(words ^ other) == 2 for other in others)


def _are_new(frame: pl.DataFrame, earlier: Mask, later: Mask) -> bool:
    """Whether the later rows name other things, and do not divide the same sums in another way."""
    before = frame.filter(earlier).cast(pl.String)
    after = frame.filter(later).cast(pl.String)
    if set(after.to_series()) & set(before.to_series()):
        return False
    sums = [part.cast(pl.Float64, strict=False).sum().to_numpy() for part in (before, after)]
    return not (np.isclose(sums[0], sums[1], rtol=1e-3, atol=0) & (sums[0] != 0)).any()


def _words(title: str) -> str:
    return re.sub(r"[\W\d]", "", title).casefold()
