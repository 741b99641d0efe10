"""Any text file as UTF-8 with ordinary line ends, before anything splits it."""

import codecs
import io
from collections.abc import Sequence

from unbend.errors import UnbendError
from unbend.tables.formats.spans import Content, Scan, Span, scan_text, split_text, staged

_HEAD_BYTES = 2**16
_CONTROLS = bytes([*range(1, 9), *range(14, 26), *range(28, 31)])
_NOT_ASCII = bytes(range(128, 256))


def as_utf8(content: Content, encoding: str | None) -> tuple[list[Span], str]:
    """Spans of the file, or of a copy if it needs a change; and the encoding that it had."""
    if encoding is None:
        head = content.read(0, _HEAD_BYTES)
        scans = scan_text(content)
        encoding = _detect(content, head, scans)
        old_mac = head.count(b"\r") > 2 * head.count(b"\n")
        if encoding == "utf_8" and not old_mac:
            return split_text(content, scans), encoding
    try:
        with content.open() as raw, io.TextIOWrapper(raw, encoding) as text:
            blocks = iter(lambda: text.read(2**20).encode(), b"")
            decoded = staged(content.name, blocks)
    except LookupError:
        raise UnbendError(f'--encoding "{encoding}" is unknown; an example is shift_jis.') from None
    except UnicodeError:
        raise UnbendError(
            f"{content.name} is not {encoding} text throughout: it is truncated, or needs"
            " another --encoding."
        ) from None
    _require_text(decoded.read(0, _HEAD_BYTES), content.name)
    return split_text(decoded, scan_text(decoded)), encoding


def _detect(content: Content, head: bytes, scans: Sequence[Scan]) -> str:
    if b"\0" in head[:4] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample = head
        candidates = ["utf_16", "utf_16_le", "utf_16_be"]
    else:
        _require_text(head, content.name)
        sample = _past_ascii(content, scans)
        candidates = ["utf_8", "cp1252"]
    if not sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    # A table is mostly signs and digits, which the library would reject as noise in prose.
    matches = from_bytes(sample, cp_isolation=candidates, threshold=99, preemptive_behaviour=False)
    best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if best is None:
        raise UnbendError(
            f"{content.name} is not UTF-8, UTF-16 or Windows text. If it is text, give its"
            " --encoding."
        )
    return best.encoding


def _past_ascii(content: Content, scans: Sequence[Scan]) -> bytes:
    """Whole characters, from the first stretch that tells one encoding from another."""
    if (scan := next((scan for scan in scans if not scan.ascii), None)) is None:
        return b""
    sample = content.read(scan.start, scan.end - scan.start + _HEAD_BYTES)
    return sample if scan.start + len(sample) == content.size else sample.rstrip(_NOT_ASCII)


def _require_text(head: bytes, name: str) -> None:
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > len(head) / 100 or head.count(b"\0") > 0.6 * len(head) or head[:5] == b"%PDF-":
        raise UnbendError(
            f"{name} is a binary file, not a table that unbend reads. Save it as CSV, Excel,"
            " Parquet or JSON Lines."
        )
