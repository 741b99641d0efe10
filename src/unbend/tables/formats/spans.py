"""A file's bytes, and UTF-8 text as runs of whole lines that can be read in any order."""

import codecs
import io
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbend.errors import UnbendError
from unbend.passes.blocks import Ints
from unbend.passes.threads import ordered_map
from unbend.tables.scratch import Scratch

ZIP = b"PK\x03\x04"  # How an archive or a workbook begins.
SPAN_BYTES = 8 * 2**20
_BLOCK_BYTES = 2**19
_STAGED_IN_MEMORY = 16 * 2**20
_LONGEST_LINE = 64 * 2**20
_WIDE_LINE = 2**13
_LONGEST_CELL = 2**17


class Content(NamedTuple):
    """The bytes of a file, or of a copy that was unpacked or decoded."""

    name: str
    holder: Path | Scratch
    size: int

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

    @property
    def is_file(self) -> bool:
        return isinstance(self.holder, Path)

    def open(self) -> IO[bytes]:
        """For one reader, from the start. A copy is gone once this is closed."""
        file = self.holder.open("rb") if isinstance(self.holder, Path) else self.holder.file
        file.seek(0)
        return file

    def whole(self) -> Path | io.BytesIO:
        """As the libraries for workbooks and the like take it."""
        return self.holder if isinstance(self.holder, Path) else io.BytesIO(self.read(0, self.size))


class Span(NamedTuple):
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

    def height(self, data: bytes) -> int:
        """How many lines it has, given its bytes."""
        return self.breaks + (not data.endswith(b"\n"))

    def after(self, skipped: bytes) -> "Span":
        size = len(skipped)
        lines = skipped.count(b"\n")
        start = self.start + size
        return Span(self.content, start, self.size - size, self.line + lines, self.breaks - lines)

    def decode(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self.refusal(
                self.line + data.count(b"\n", 0, error.start),
                "is not UTF-8, unlike the lines above. Give the file's --encoding, or save it"
                " again as UTF-8",
            ) from None

    def refusal(self, line: int, fault: str) -> UnbendError:
        return UnbendError(f"Line {line} of {self.content.name} {fault}.")


def staged(name: str, blocks: Iterable[bytes]) -> Content:
    scratch = Scratch(_STAGED_IN_MEMORY)
    for block in blocks:
        scratch.append(block)
    return Content(name, scratch, scratch.size)


def copied(name: str, stream: IO[bytes]) -> Content:
    return staged(name, iter(partial(stream.read, 2**20), b""))


def open_content(path: Path, name: str) -> Content:
    try:
        if path.is_file():
            return Content(name, path.resolve(), path.stat().st_size)
        with path.open("rb") as stream:  # A pipe can be read only once.
            return copied(name, stream)
    except OSError as error:
        raise UnbendError(f"Cannot read {path}: {error.strerror}.") from None


def damaged(name: str, kind: str) -> UnbendError:
    return UnbendError(f"{name} is a damaged or truncated {kind} file. Copy or export it again.")


class Scan(NamedTuple):
    """What a stretch of bytes holds."""

    start: int
    end: int
    breaks: int
    quotes: int
    ascii: bool


def scan_text(content: Content) -> list[Scan]:
    head = content.read(0, 2**16)
    # Each span has a cost for each column, so a wide table is cut into fewer.
    step = SPAN_BYTES * (3 if head.count(b"\n") < len(head) // _WIDE_LINE else 1)
    # The last span is never a sliver, so it holds any footer whole.
    ends = [0, *range(step, content.size - step // 4, step), content.size]
    return list(ordered_map(lambda pair: _scan(content, *pair), pairwise(ends)))


def _scan(content: Content, start: int, end: int) -> Scan:
    """In NumPy, which lets other threads run meanwhile, and in blocks that stay in the cache."""
    breaks = 0
    quotes = 0
    ascii = True
    for at in range(start, end, _BLOCK_BYTES):
        array = as_array(data := content.read(at, min(_BLOCK_BYTES, end - at)))
        breaks += int(np.count_nonzero(array == ord("\n")))
        quotes += int(np.count_nonzero(array == ord('"'))) if b'"' in data else 0
        ascii &= data.isascii()
    return Scan(start, end, breaks, quotes, ascii)


def split_text(content: Content, scans: Iterable[Scan]) -> list[Span]:
    start = 3 * (content.read(0, 3) == codecs.BOM_UTF8)
    line = 1
    spans: list[Span] = []
    breaks = quotes = 0  # Since `start`.
    for scan in scans:
        breaks += scan.breaks
        quotes += scan.quotes
        rest = b"" if scan.end == content.size else _unfinished_row(content, scan, quotes)
        if rest is None:
            if scan.end - start >= _LONGEST_LINE:
                raise UnbendError(
                    f"Line {line:,} of {content.name} is over 64 MB long: not a table."
                )
            continue
        later = rest.count(b"\n")
        end = scan.end - len(rest)
        spans.append(Span(content, start, end - start, line, breaks - later))
        start = end
        line += breaks - later
        breaks = later
        quotes = rest.count(b'"')
    return spans


def _unfinished_row(content: Content, scan: Scan, quotes: int) -> bytes | None:
    """What follows the last line end that is in no quoted cell. A lone inch mark opens none."""
    size = scan.end - scan.start
    data = content.read(scan.end - min(size, _BLOCK_BYTES), min(size, _BLOCK_BYTES))
    if b"\n" not in data[:_LONGEST_CELL] or b"\n" not in data[-_LONGEST_CELL:]:  # Long lines.
        data = content.read(scan.start, size)
    if not (end := data.rfind(b"\n") + 1):
        return None
    inside = (quotes - data.count(b'"', end)) % 2
    cut = end
    while inside and cut > max(end - _LONGEST_CELL, 0):
        previous = data.rfind(b"\n", 0, cut - 1) + 1
        inside ^= data.count(b'"', previous, cut) % 2
        cut = previous
    return data[end if inside or not cut else cut :]


def as_array(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


def places_of(data: bytes, sign: str) -> Ints:
    return np.flatnonzero(as_array(data) == ord(sign))
