"""A table's frames into a file of the format that its name asks for, one frame at a time."""

import csv
import gzip
import io
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from unbend.errors import UnbendError
from unbend.tables.cells.binary import spell_bytes
from unbend.tables.cells.typed import endless
from unbend.tables.formats.labelled import readstat, write_labelled
from unbend.tables.inputs import FilePath, Input
from unbend.tables.sheet import emptied
from unbend.tables.spreadsheet import SHEET_ROWS, write_workbook
from unbend.tables.write import atomic_path, check_output

SEPARATORS = {"": ",", "csv": ",", "tsv": "\t", "txt": "\t"}  # The formats that have no types.
_TEXT_FORMATS = (*SEPARATORS, "jsonl", "ndjson")
_ROW_GROUP_CELLS = 2**20
_LEAST_GROUP_ROWS = 2000
_FORMULA = r"^[\t\r\n]*[-+=@]"
# A sign before an amount, or before more signs, calls nothing and computes nothing.
_HARMLESS = r"^[-+]([-+]*|\p{Sc}? ?[0-9.,' ]+([eE][-+]?[0-9]+)? ?[%\p{Sc}]?|[iI]nf)$"


def check_table_output(path: FilePath, protect: Sequence[Input] = (), rows: int = 0) -> str:
    """The format that `path` asks for. One that cannot or must not be written is refused."""
    if path == "-":
        return "csv"
    name = check_output(path, protect).name.lower()
    kind = name.removesuffix(".gz").partition(".")[2].rpartition(".")[2]
    packed = ".gz" if name.endswith(".gz") else ""
    if kind not in _TEXT_FORMATS and (packed or kind not in ("parquet", "xlsx", "dta", "sav")):
        raise UnbendError(
            f"Cannot write a table as .{kind}{packed}. End the name in .csv, .tsv, .csv.gz,"
            " .parquet, .xlsx, .jsonl, .dta or .sav."
        )
    if kind == "xlsx" and rows >= SHEET_ROWS:
        raise UnbendError(
            f"Excel holds {SHEET_ROWS - 1:,} rows, not {rows:,}. Write Parquet or CSV."
        )
    if kind in ("dta", "sav"):
        readstat()
    return kind


def write_table(
    path: FilePath,
    frames: Iterable[pl.DataFrame],
    protect: Sequence[Input],
    titles: Mapping[str, str] = {},
    origins: Sequence[Path] = (),
) -> None:
    """Standard output, for "-", gets CSV in UTF-8 whatever the locale.

    `titles` are the headings of the first columns, by name, and `origins` their files.
    """
    kind = check_table_output(path, protect)
    if path == "-":
        sys.stdout.flush()
        raw = getattr(sys.stdout, "buffer", None)
        for data in _encoded(kind, frames, titles):
            raw.write(data) if raw else sys.stdout.write(data.decode())
        sys.stdout.flush()
        return
    with atomic_path(path, protect) as draft:
        if kind in _TEXT_FORMATS:
            packed = str(path).lower().endswith(".gz")
            with gzip.open(draft, "wb", compresslevel=3) if packed else draft.open("wb") as file:
                file.writelines(_encoded(kind, frames, titles))
        elif kind == "parquet":
            _write_parquet(draft, frames)
        elif kind == "xlsx":
            write_workbook(draft, map(_as_text, frames), titles)
        else:
            write_labelled(kind, draft, pl.concat(map(_as_text, frames)), origins)


def _encoded(
    kind: str, frames: Iterable[pl.DataFrame], titles: Mapping[str, str]
) -> Iterator[bytes]:
    for index, frame in enumerate(frames):
        if kind not in SEPARATORS:
            cells = pl.DataFrame([c if _suits_json(c.dtype) else _spelled(c) for c in frame])
            yield cells.write_ndjson().encode()
            continue
        if index == 0:  # Polars cannot write a heading that is empty or repeated.
            header = io.StringIO()
            names = _inert(pl.Series([titles.get(name, name) for name in frame.columns]))
            csv.writer(header, delimiter=SEPARATORS[kind]).writerow(names)
            yield header.getvalue().removesuffix("\r\n").encode() + b"\n"
        buffer = io.BytesIO()
        cells = pl.DataFrame(list(map(_inert, _as_text(frame))))
        cells.write_csv(buffer, include_header=False, separator=SEPARATORS[kind])
        yield buffer.getvalue()


def _suits_json(kind: pl.DataType) -> bool:
    """Polars writes neither bytes, however deep they lie, nor an endless date."""
    return "Binary" not in str(kind) and kind not in (pl.Date, pl.Datetime)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(list(map(_spelled, frame)))


def _spelled(cells: pl.Series) -> pl.Series:
    """As text, if they are lists, durations, bytes or endless dates, which most formats lack."""
    kind = cells.dtype
    if kind == pl.Duration:
        # "P3D" alone would be read back as a code.
        return cells.dt.to_string("iso").str.replace("D$", "DT0S")
    if kind == pl.Binary:
        return spell_bytes(cells.alias("")).alias(cells.name)
    if kind.is_nested():
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    if kind in (pl.Date, pl.Datetime) and (beyond := endless(cells)).any():
        before = beyond & (cells.to_physical() < 0)
        text = emptied(cells, beyond).cast(pl.String)
        return text.set(beyond, "infinity").set(before, "-infinity")
    return cells


def _inert(cells: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run gets a space in front, which reading ignores."""
    if cells.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return cells
    text = cells.alias("").cast(pl.String)
    if not (signed := text.str.contains(_FORMULA)).any():
        return cells
    live = signed & ~text.str.contains(_HARMLESS)
    return (" " + text).zip_with(live, text).alias(cells.name)


def _write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """Polars cannot append to a Parquet file, but it can stream one from parts."""
    with tempfile.TemporaryDirectory(prefix="unbend-") as folder:
        parts = []
        for index, frame in enumerate(frames):
            parts.append(part := Path(folder, f"{index}.parquet"))
            # Streaming holds several row groups at once, each whole, of the parts and the result.
            rows = max(_ROW_GROUP_CELLS // frame.width, _LEAST_GROUP_ROWS)
            with _system_errors(f" in {tempfile.gettempdir()}; set TMPDIR to another folder"):
                frame.write_parquet(
                    part, compression="uncompressed", statistics=False, row_group_size=rows // 2
                )
        with _system_errors():
            pl.scan_parquet(parts, glob=False).sink_parquet(path, row_group_size=rows)


@contextmanager
def _system_errors(advice: str = "") -> Iterator[None]:
    """Polars reports a full disk as an error of its own, with the system's number in the text."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        number = re.search(r"os error ([0-9]+)", str(error))
        raise OSError(os.strerror(int(number[1])) + advice if number else str(error)) from None
