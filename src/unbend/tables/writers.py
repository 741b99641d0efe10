"""A table's frames into a file of the format that its name asks for, one frame at a time."""

import csv
import gzip
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from unbend.errors import UnbendError
from unbend.tables.formats.labelled import readstat
from unbend.tables.inputs import Input
from unbend.tables.spreadsheet import SHEET_ROWS, write_workbook
from unbend.tables.statistical import write_statistical
from unbend.tables.write import atomic_path, check_output

Frames = Iterable[pl.DataFrame]

_ROW_GROUP_CELLS, _LEAST_GROUP_ROWS = 2**20, 2000
_FORMULA = r"^[\t\r\n]*[-+=@]"
# A sign before an amount, or before more signs, calls nothing and computes nothing.
_HARMLESS = r"^[-+]([-+]*|\p{Sc}? ?[0-9.,' ]+([eE][-+]?[0-9]+)? ?[%\p{Sc}]?|[iI]nf)$"


@dataclass(frozen=True)
class Original:
    """What is known of the table that the first columns came from."""

    titles: Mapping[str, str] = field(default_factory=dict)  # Its headings, by column name.
    file: Path | None = None


@dataclass(frozen=True)
class Format:
    write: Callable[[Path, Frames, Original], None]
    typed: bool = True  # Whether it tells numbers from text.


def check_table_output(
    path: str | os.PathLike[str], protect: Sequence[Input] = (), rows: int = 0
) -> Format:
    """The format that `path` asks for. One that cannot or must not be written is refused."""
    if path == "-":
        return _FORMATS[""]
    suffixes = check_output(path, protect).name.lower().split(".")[1:]
    packed = suffixes[-1:] == ["gz"]
    suffix = ".".join(suffixes[-1 - packed :])
    if suffix not in _FORMATS:
        raise UnbendError(
            f"Cannot write a table as .{suffix}. End the name in .csv, .tsv, .csv.gz, .parquet,"
            " .xlsx, .jsonl, .dta or .sav."
        )
    if suffix == "xlsx" and rows >= SHEET_ROWS:
        raise UnbendError(
            f"Excel holds {SHEET_ROWS - 1:,} rows, not {rows:,}. Write Parquet or CSV."
        )
    if suffix in ("dta", "sav"):
        readstat()
    return _FORMATS[suffix]


def write_table(
    path: str | os.PathLike[str], frames: Frames, original: Original, protect: Sequence[Input]
) -> None:
    """Standard output, for "-", gets CSV in UTF-8 whatever the locale."""
    if path != "-":
        write = check_table_output(path, protect).write
        with atomic_path(path, protect) as draft:
            write(draft, frames, original)
        return
    sys.stdout.flush()
    binary = getattr(sys.stdout, "buffer", None)
    for data in _delimited(",", frames, original):
        binary.write(data) if binary else sys.stdout.write(data.decode())
    sys.stdout.flush()


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """With lists, durations and bytes spelled out, for formats that have no such types."""

    def spelled(cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Duration:
            return cells.dt.to_string("iso")
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            texts = [None if cell is None else str(cell) for cell in cells.to_list()]
            return pl.Series(cells.name, texts, pl.String)
        return cells

    return pl.DataFrame(list(map(spelled, frame)))


def _inert(cells: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run gets a space in front, which reading ignores."""
    if cells.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return cells
    text = cells.alias("").cast(pl.String)
    if not (signed := text.str.contains(_FORMULA)).any():
        return cells
    live = signed & ~text.str.contains(_HARMLESS)
    return (" " + text).zip_with(live, text).alias(cells.name)


def _delimited(separator: str, frames: Frames, original: Original) -> Iterator[bytes]:
    for index, frame in enumerate(frames):
        if index == 0:
            header = io.StringIO()
            names = _inert(pl.Series([original.titles.get(name, name) for name in frame.columns]))
            csv.writer(header, delimiter=separator, lineterminator="\r\n").writerow(names)
            yield header.getvalue()[:-2].encode() + b"\n"
        buffer = io.BytesIO()
        cells = pl.DataFrame(list(map(_inert, _as_text(frame))))
        cells.write_csv(buffer, include_header=False, separator=separator)
        yield buffer.getvalue()


def _json_lines(frames: Frames, original: Original) -> Iterator[bytes]:
    for frame in frames:
        bytes_spelled = _as_text(frame.select(pl.selectors.by_dtype(pl.Binary, pl.Object)))
        yield frame.with_columns(bytes_spelled).write_ndjson().encode()


def _stream(
    encode: Callable[[Frames, Original], Iterator[bytes]],
    opener: Callable[..., Any],
    path: Path,
    frames: Frames,
    original: Original,
) -> None:
    with opener(path, "wb") as file:
        for data in encode(frames, original):
            file.write(data)


def _parquet(path: Path, frames: Frames, original: Original) -> None:
    """Polars cannot append to a Parquet file, but it can stream one from parts."""
    with tempfile.TemporaryDirectory(prefix="unbend-") as folder:
        parts = []
        for index, frame in enumerate(frames):
            parts.append(Path(folder, f"{index}.parquet"))
            # Streaming holds several row groups at once, each whole, of the parts and the result.
            rows = max(_ROW_GROUP_CELLS // frame.width, _LEAST_GROUP_ROWS)
            with _system_errors(f" in {tempfile.gettempdir()}; set TMPDIR to another folder"):
                frame.write_parquet(
                    parts[-1],
                    compression="uncompressed",
                    statistics=False,
                    row_group_size=rows // 2,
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


def _workbook(path: Path, frames: Frames, original: Original) -> None:
    write_workbook(path, map(_as_text, frames), original.titles)


def _statistical(kind: str, path: Path, frames: Frames, original: Original) -> None:
    write_statistical(kind, path, map(_as_text, frames), original.file)


def _text_formats(
    suffix: str, encode: Callable[..., Iterator[bytes]], typed: bool
) -> dict[str, Format]:
    packer = partial(gzip.open, compresslevel=3)
    return {
        suffix: Format(partial(_stream, encode, open), typed),
        f"{suffix}.gz".lstrip("."): Format(partial(_stream, encode, packer), typed),
    }


_FORMATS = {
    **_text_formats("", partial(_delimited, ","), typed=False),
    **_text_formats("csv", partial(_delimited, ","), typed=False),
    **_text_formats("tsv", partial(_delimited, "\t"), typed=False),
    **_text_formats("txt", partial(_delimited, "\t"), typed=False),
    **_text_formats("jsonl", _json_lines, typed=True),
    **_text_formats("ndjson", _json_lines, typed=True),
    "parquet": Format(_parquet),
    "xlsx": Format(_workbook),
    "dta": Format(partial(_statistical, "dta")),
    "sav": Format(partial(_statistical, "sav")),
}
