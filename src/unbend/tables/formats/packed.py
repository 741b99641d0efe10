"""Compressed files: gzip, bzip2, xz, and a zip archive of one file."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from unbend.errors import UnbendError
from unbend.tables.formats.spans import Content, copied, damaged, staged
from unbend.tables.limits import require_growth
from unbend.tables.wording import listed, quoted

ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def unpacked(content: Content) -> Content:
    head = content.read(0, 8)
    try:
        if head.startswith(ZIP):
            return _unzipped(content)
        for magic, opener in _OPENERS.items():
            if head.startswith(magic):
                whole = content.whole()
                with whole.open("rb") if isinstance(whole, Path) else whole as packed:
                    return staged(content.name, _blocks(content.name, packed, opener(packed)))
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise damaged(
            content.name, "Excel or zip" if head.startswith(ZIP) else "compressed"
        ) from None
    return content


def _blocks(name: str, packed: IO[bytes], stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(2**20):
        require_growth(name, packed.tell(), stream.tell())
        yield block


def _unzipped(content: Content) -> Content:
    with zipfile.ZipFile(content.whole()) as archive:
        parts = archive.infolist()  # No part is read past the size that it declares here.
        require_growth(content.name, content.size, sum(part.file_size for part in parts))
        if _WORKBOOK_PARTS.intersection(names := archive.namelist()):
            return content
        names = [name for name in names if not (name.endswith("/") or name.startswith("__MACOSX"))]
        if len(names) != 1:
            held = listed(list(map(quoted, names))) if names else "no file"
            raise UnbendError(f"{content.name} holds {held}. Unpack it, and name one table.")
        with archive.open(names[0]) as stream:
            return copied(content.name, stream)
