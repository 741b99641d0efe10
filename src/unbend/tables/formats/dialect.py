"""How a text file's lines split into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unbend.errors import UnbendError
from unbend.tables.cells.markers import is_marker
from unbend.tables.formats.rows import is_value, value_kind

_SEPARATORS = "\t;|, "  # In a tie, the first: the later ones also turn up inside cells.
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_NOWHERE = "\x1f"  # The separator of a file with one column.
_END = "\x1e"
_SAMPLE_ROWS = 8
_WRAPPED = re.compile(r'(?m)^"((?:[^"\r\n]|"")*+)"(?=\r?$)')


class BadLineError(Exception):
    """Its arguments are the line, from 0, and the fault."""


class Dialect(NamedTuple):
    separator: str  # A space stands for any run of spaces and tabs.
    starts: tuple[int, ...] = ()  # Where each field starts, if they are aligned.
    wrapped: bool = False  # Each line is in quotes, as a spreadsheet saves a CSV it did not split.
    quote: str = '"'

    def split(self, text: str, *, partial: bool = False) -> tuple[list[list[str]], list[int]]:
        """The rows; and the line, from 0, on which each starts and the next would.

        A `partial` text may end anywhere.
        """
        if self.starts:
            return self._slice(text, partial)
        if self.wrapped:
            text = _WRAPPED.sub(lambda line: line[1].replace('""', '"'), text)
        if re.search(rf'\\"[^"\r\n{re.escape(self.separator)}]', text):  # As R's write.table does.
            text = text.replace('\\"', '""')
        if self.quote == "'":
            text = re.sub(r"(?m)^%.*", "%", text).replace("\\'", "''")
        if self.separator == " ":
            text = re.sub(r"(?m) +(?=\r?$)", "", text.replace("\t", " "))
        ending = "" if text[-1:] in "\r\n" else "\n"
        lines = io.StringIO(text + ending + _END, newline="")
        padded = self.separator == " " or f"{self.separator} {self.quote}" in text
        reader = csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=padded
        )
        rows = []
        starts = [0]
        try:
            for row in reader:
                rows.append(row)
                starts.append(reader.line_num)
        except csv.Error:  # A cell of over 131,072 characters.
            rows.append([])
            starts.append(0)
        if rows.pop() != [_END] and not partial:
            raise BadLineError(
                starts[-2],
                "opens a quote that is never closed, or has a cell of over 131,072 characters."
                " If the file is not truncated, close the quote",
            )
        return rows, starts[:-1]

    def _slice(self, text: str, partial: bool) -> tuple[list[list[str]], list[int]]:
        lines = map(str.expandtabs, io.StringIO(text, newline=""))
        bounds = list(pairwise([*self.starts, None]))
        rows = []
        for number, line in enumerate(lines):
            if not any(line[start - 1 : start].strip() for start in self.starts[1:]):
                rows.append([line[start:end].strip() for start, end in bounds])
            elif partial:
                rows.append([line])
            else:
                raise BadLineError(
                    number, "is not aligned with the rows above. Save the file as CSV"
                )
        return rows, list(range(len(rows) + 1))


def find_dialect(head: str, separator: str | None, csv_named: bool) -> Dialect:
    lines = [line for line in re.split(r"\r\n|\r|\n", head) if line.strip()]
    lines = [line for line in lines if not line.startswith(("# ", "```"))] or lines
    if separator is not None:
        separator = _NAMED.get(separator, separator)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise UnbendError(f'--separator is "{separator}"; use one character, tab or space.')
    elif lines and (declared := re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*', lines[0])):
        separator = declared[1]
    else:
        separator = _likeliest(lines, csv_named)
        if separator == _NOWHERE and lines and _WRAPPED.fullmatch(lines[0]):
            inner = _likeliest([line.strip('"').replace('""', '"') for line in lines], csv_named)
            if inner != " " and inner in lines[0]:
                return Dialect(inner, wrapped=True)
        if separator == "\t" and _has_doubled_tabs(lines):
            return Dialect(" ")
    return Dialect(separator, _aligned(head) if separator == " " else ())


def _has_doubled_tabs(lines: Sequence[str]) -> bool:
    """Whether a few rows are too long, and only by their empty cells."""
    widths = [line.count("\t") + 1 for line in lines]
    usual = min(widths)
    if usual == max(widths) or 2 * widths.count(usual) < len(widths):
        return False
    return all(" " not in line and len(line.split()) == usual for line in lines)


def _likeliest(lines: Sequence[str], csv_named: bool) -> str:
    text = "\n".join(lines)
    scores = {sign: _score(text, sign) for sign in _SEPARATORS if sign in text}
    if any(scores.get(sign, 0) >= 0.9 and _outranks_spaces(sign, lines) for sign in "\t;|,"):
        scores.pop(" ", None)
    best = max(scores, key=scores.__getitem__, default=_NOWHERE)
    if not scores.get(best):
        return _NOWHERE
    if best not in lines[0]:  # One that parts the header too is likelier than one inside cells.
        best = next((sign for sign in "\t;|" if all(sign in line for line in lines)), best)
    lines = [line for line in lines if line != '""']  # How pandas writes an empty cell.
    unsplit = best not in lines[0].strip() and not lines[-1].startswith('"')
    if unsplit or (best == " " and csv_named):
        # One column of numbers such as 1,5 or 12 kg is not two.
        kinds = {value_kind(line) for line in lines[1:][-_SAMPLE_ROWS:] if not is_marker(line)}
        titled = any(best in line and value_kind(line) is None for line in lines[1:])
        if len(kinds) == 1 and None not in kinds and not titled:
            return _NOWHERE
        if best == " " and csv_named and (unsplit or scores[best] < 1.2):
            return _NOWHERE
    return best


def _outranks_spaces(separator: str, lines: Sequence[str]) -> bool:
    """Whether it parts the names of a header, or is a tab among cells that are not aligned."""
    unaligned = separator == "\t" and "  " not in lines[-1]
    return unaligned or (separator in lines[0] and not value_kind(lines[0].split()[0]))


def _score(text: str, separator: str) -> float:
    """Up to 1 for rows of one width, and up to 1 for the share of their text that is values."""
    rows, _ = Dialect(separator).split(text, partial=True)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    later = rows[len(rows) // 2 :]
    if 2 * sum(len(row) > 1 for row in later) < len(later) or not widths:
        return 0
    cells = [cell for row in later[-_SAMPLE_ROWS:] for cell in row[:50]]
    values = sum(len(cell) for cell in cells if value_kind(cell)) / max(sum(map(len, cells)), 1)
    regular = (widths.total() + max(widths.values())) / (2 * len(rows))
    if separator != " ":
        return round(regular + values, 2)
    # Spaces also part words, and the numbers that they cut out of a sentence mean nothing.
    return regular + values - 0.1 if values or regular == 1 else 0


def _aligned(head: str) -> tuple[int, ...]:
    """Fixed places, where cells hold spaces or are empty so that runs of spaces will not do."""
    lines = head.expandtabs().splitlines()
    blank = [at for at, line in enumerate(lines[: min(10, len(lines) // 2)]) if not line.strip()]
    lines = [line.rstrip() for line in lines[blank[-1] if blank else 0 :] if line.strip()]
    lines = [line for line in lines if not line.startswith(("#", "```"))]
    text = "\n".join(lines)
    rows = Dialect(" ").split(text, partial=True)[0]
    widths = list(map(len, rows))
    if len(set(widths)) <= 1 or "  " not in text or '"' in text:
        return ()
    first = next((at for at, row in enumerate(rows) if 2 * sum(map(is_value, row)) >= len(row)), 1)
    if len(set(widths[first:])) == 1 and widths[-1] in widths[:first]:
        return ()  # Only titles and units differ.
    # A title runs across the gaps, so the names are on the line from which most columns show.
    starts = max((_starts(lines[at:]) for at in range(min(max(first, 1), 20))), key=len)
    return starts if len(starts) > 1 else ()


def _starts(lines: Sequence[str]) -> tuple[int, ...]:
    """Where each column starts, if the first line has the names."""
    marks = np.array(lines).view(np.uint32).reshape(len(lines), -1) > ord(" ")
    edges = np.flatnonzero(np.diff(marks.any(axis=0), prepend=False, append=False)).reshape(-1, 2)
    starts = [0]
    gaps = []
    for (_, gap), (start, end) in pairwise(edges.tolist()):
        gaps.append((start - gap, gap + 1))
        field = marks[:, start:end].sum(axis=1)
        # Each column has a name and cells. Of the gaps since the last one, the widest parts them.
        if field[0] and field[1:].any():
            cut = max(gaps)[1]
            if marks[1:, starts[-1] : cut].any():
                starts.append(cut)
        if field[1:].any():
            gaps = []
    return tuple(starts)
