"""Cells of bytes as text. Each cell is spelled by itself, so that every piece and file agrees."""

import polars as pl

_UUID_BYTES = 16
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
# In hexadecimal, well-formed UTF-8 with no control code but tabs and line ends.
_TEXT = (
    r"^(0[9ad]|[2-7].|(c[2-9a-f]|d.|e0[ab].|ed[89].|e[1-9abcef][89ab]."
    r"|(f0[9ab]|f[1-3][89ab]|f48).[89ab].)[89ab].)*$"
)


def is_text(cells: pl.Series) -> pl.Series:
    """Hive and Impala write text without saying that it is."""
    return cells.bin.encode("hex").str.contains(_TEXT)


def spell_uuids(cells: pl.Series) -> pl.Series:
    return cells.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")


def spell_bytes(cells: pl.Series) -> pl.Series:
    """As the text that they hold, as a UUID, or else in hexadecimal."""
    keys = spell_uuids(cells).zip_with(
        cells.bin.size() == _UUID_BYTES, "0x" + cells.bin.encode("hex")
    )
    textual = is_text(cells)
    text = cells.zip_with(textual, cells.clear(len(cells))).cast(pl.String)
    return text.zip_with(textual, keys)
