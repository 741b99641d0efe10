"""Any text file as runs of whole UTF-8 lines that can be read in any order."""

import codecs
import io
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbend.errors import UnbendError
from unbend.passes.threads import ordered_map
from unbend.tables.scratch import Scratch

SPAN_BYTES = 8 * 2**20
_STAGED_IN_MEMORY = 16 * 2**20
_LONGEST_LINE = 64 * 2**20
_WIDE_LINE = 2**13
_LONGEST_CELL = 2**17
_CONTROLS = bytes([*range(1, 9), *range(14, 26), *range(28, 31)])


@dataclass(frozen=True)
class Content:
    """The bytes of a file, or of a copy that was unpacked or decoded."""

    name: str
    holder: Path | Scratch
    size: int
    decoded_from: str = ""

    def read(self, start: int, size: int) -> bytes:
        if isinstance(self.holder, Scratch):
            return self.holder.read(start, size)
        try:
            with self.holder.open("rb") as file:
                file.seek(start)
                data = file.read(size)
        except OSError as error:
            raise UnbendError(f"Cannot read {self.holder}: {error.strerror}.") from None
        if len(data) < min(size, self.size - start):
            raise UnbendError(f"{self.name} changed while it was being read. Run this again.")
        return data

    def whole(self) -> Path | io.BytesIO:
        """As the libraries for binary formats take it."""
        return self.holder if isinstance(self.holder, Path) else io.BytesIO(self.read(0, self.size))


@dataclass(frozen=True)
class Span:
    content: Content
    start: int
    size: int
    line: int  # The number of its first line.
    breaks: int  # How many line ends it has.

    def read(self) -> bytes:
        return self.content.read(self.start, self.size)

    @property
    def is_last(self) -> bool:
        return self.start + self.size == self.content.size

    def after(self, skipped: bytes) -> "Span":
        size, lines = len(skipped), skipped.count(b"\n")
        return Span(
            self.content,
            self.start + size,
            self.size - size,
            self.line + lines,
            self.breaks - lines,
        )


def copied(name: str, stream: IO[bytes]) -> Content:
    scratch = Scratch(_STAGED_IN_MEMORY)
    while block := stream.read(2**20):
        scratch.append(block)
    return Content(name, scratch, scratch.size)


def damaged(name: str, kind: str) -> UnbendError:
    return UnbendError(f"{name} is a damaged or truncated {kind} file. Copy or export it again.")


def split_text(content: Content, encoding: str | None) -> list[Span]:
    head = content.read(0, 2**16)
    wide = b"\0" in head[:4] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if encoding is None and wide:
        encoding = _detect(head, ["utf_16", "utf_16_le", "utf_16_be"], content.name)
    elif encoding is None:
        _require_text(head, content.name)
    if encoding is None and head.count(b"\r") > 2 * head.count(b"\n"):  # Old Macs' line ends.
        encoding = _detect(content.read(0, SPAN_BYTES).rpartition(b"\r")[0], _NARROW, content.name)
    if encoding is not None:
        content = _decoded(content, encoding)
    start, line = 3 * (content.read(0, 3) == codecs.BOM_UTF8), 1
    # Each span has a cost for each column, so a wide table is cut into fewer.
    step = SPAN_BYTES * (3 if head.count(b"\n") < len(head) // _WIDE_LINE else 1)
    # The last span is never a sliver, so it holds any footer whole.
    ends = [*range(start + step, content.size - step // 4, step), content.size]
    spans: list[Span] = []
    breaks, quotes, foreign = 0, 0, False  # Since `start`.
    with closing(ordered_map(partial(_scan, content), pairwise([start, *ends]))) as scans:
        for end, scan in zip(ends, scans, strict=True):
            breaks, quotes = breaks + scan.breaks, quotes + scan.quotes
            foreign |= not scan.ascii
            rest = b"" if end == content.size else _unfinished_row(scan.data, quotes)
            if rest is None:
                if end - start >= _LONGEST_LINE:
                    raise UnbendError(
                        f"Line {line:,} of {content.name} is over 64 MB long: not a table."
                    )
                continue
            later = rest.count(b"\n")
            spans.append(
                span := Span(content, start, end - len(rest) - start, line, breaks - later)
            )
            if encoding is None and foreign and not (sample := span.read()).isascii():
                encoding = _detect(sample, _NARROW, content.name)
                if encoding != "utf_8":
                    return split_text(content, encoding)
            start, line = start + span.size, line + span.breaks
            breaks, quotes, foreign = later, rest.count(b'"'), not rest.isascii()
    return spans


_NARROW = ["utf_8", "cp1252"]


def _detect(sample: bytes, candidates: list[str], name: str) -> str:
    from charset_normalizer import from_bytes

    # A table is mostly signs and digits, which the library would reject as noise in prose.
    matches = from_bytes(sample, cp_isolation=candidates, threshold=99, preemptive_behaviour=False)
    best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if best is None:
        raise UnbendError(
            f"{name} is not UTF-8, UTF-16 or Windows text. If it is text, give its --encoding."
        )
    return best.encoding


def _require_text(head: bytes, name: str) -> None:
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > len(head) / 100 or head.count(b"\0") > 0.6 * len(head) or head[:5] == b"%PDF-":
        raise UnbendError(
            f"{name} is a binary file, not a table that unbend reads. Save it as CSV, Excel,"
            " Parquet or JSON Lines."
        )


def _decoded(content: Content, encoding: str) -> Content:
    try:
        b"".decode(encoding) + "a".encode(encoding).decode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise UnbendError(f'--encoding "{encoding}" is unknown; an example is shift_jis.') from None
    lines, scratch = io.IncrementalNewlineDecoder(decoder, True), Scratch(_STAGED_IN_MEMORY)
    for start in range(0, content.size, SPAN_BYTES):
        try:
            text = lines.decode(content.read(start, SPAN_BYTES), start + SPAN_BYTES >= content.size)
        except UnicodeError:
            raise UnbendError(
                f"{content.name} is not {encoding} text throughout: it is truncated, or needs"
                " another --encoding."
            ) from None
        scratch.append(text.encode())
    _require_text(scratch.read(0, 2**16), content.name)
    return replace(content, holder=scratch, size=scratch.size, decoded_from=encoding)


class _Scan(NamedTuple):
    data: bytes
    breaks: int
    quotes: int
    ascii: bool


def _scan(content: Content, ends: tuple[int, int]) -> _Scan:
    """In NumPy, which lets other threads run meanwhile."""
    data = content.read(ends[0], ends[1] - ends[0])
    array = as_array(data)
    quotes = int(np.count_nonzero(array == ord('"'))) if b'"' in data else 0
    breaks = int(np.count_nonzero(array == ord("\n")))
    return _Scan(data, breaks, quotes, bool(array.max(initial=0) < 128))


def _unfinished_row(data: bytes, quotes: int) -> bytes | None:
    """What follows the last line end that is in no quoted cell. A lone inch mark opens none."""
    if not (end := data.rfind(b"\n") + 1):
        return None
    inside, cut = (quotes - data.count(b'"', end)) % 2, end
    while inside and cut > max(end - _LONGEST_CELL, 0):
        previous = data.rfind(b"\n", 0, cut - 1) + 1
        inside, cut = (inside + data.count(b'"', previous, cut)) % 2, previous
    return data[end if inside or not cut else cut :]


def as_array(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)
