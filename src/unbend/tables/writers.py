"""A table's frames into a file of the format that its name asks for, one frame at a time."""

import csv
import gzip
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from unbend.errors import UnbendError
from unbend.tables.formats.labelled import readstat
from unbend.tables.spreadsheet import SHEET_ROWS, write_workbook
from unbend.tables.write import atomic_path, check_output

Titles = Mapping[str, str]  # Headings that differ from the columns' names.
Frames = Iterable[pl.DataFrame]

_ROW_GROUP_CELLS, _LEAST_GROUP_ROWS = 2**20, 2000


@dataclass(frozen=True)
class Format:
    write: Callable[[Path, Frames, Titles], None]
    typed: bool = True  # Whether it tells numbers from text.


def check_table_output(
    path: str | os.PathLike[str], protect: Sequence[Path] = (), rows: int = 0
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
    path: str | os.PathLike[str], frames: Frames, titles: Titles, protect: Sequence[Path]
) -> None:
    """Standard output, for "-", gets CSV in UTF-8 whatever the locale."""
    if path != "-":
        write = check_table_output(path, protect).write
        with atomic_path(path, protect) as draft:
            write(draft, frames, titles)
        return
    sys.stdout.flush()
    binary = getattr(sys.stdout, "buffer", None)
    for data in _delimited(",", frames, titles):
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


def _delimited(separator: str, frames: Frames, titles: Titles) -> Iterator[bytes]:
    for index, frame in enumerate(frames):
        if index == 0:
            header = io.StringIO()
            names = [titles.get(name, name) for name in frame.columns]
            csv.writer(header, delimiter=separator, lineterminator="\r\n").writerow(names)
            yield header.getvalue()[:-2].encode() + b"\n"
        buffer = io.BytesIO()
        _as_text(frame).write_csv(buffer, include_header=False, separator=separator)
        yield buffer.getvalue()


def _json_lines(frames: Frames, titles: Titles) -> Iterator[bytes]:
    for frame in frames:
        bytes_spelled = _as_text(frame.select(pl.selectors.by_dtype(pl.Binary, pl.Object)))
        yield frame.with_columns(bytes_spelled).write_ndjson().encode()


def _stream(
    encode: Callable[[Frames, Titles], Iterator[bytes]],
    opener: Callable[..., Any],
    path: Path,
    frames: Frames,
    titles: Titles,
) -> None:
    with opener(path, "wb") as file:
        for data in encode(frames, titles):
            file.write(data)


def _parquet(path: Path, frames: Frames, titles: Titles) -> None:
    """Polars cannot append to a Parquet file, but it can stream one from parts."""
    with tempfile.TemporaryDirectory(prefix="unbend-") as folder:
        parts = []
        for index, frame in enumerate(frames):
            parts.append(Path(folder, f"{index}.parquet"))
            # Streaming holds several row groups at once, each whole, of the parts and the result.
            rows = max(_ROW_GROUP_CELLS // frame.width, _LEAST_GROUP_ROWS)
            frame.write_parquet(
                parts[-1], compression="uncompressed", statistics=False, row_group_size=rows // 2
            )
        pl.scan_parquet(parts, glob=False).sink_parquet(path, row_group_size=rows)


def _workbook(path: Path, frames: Frames, titles: Titles) -> None:
    write_workbook(path, map(_as_text, frames), titles)


def _labelled(function: str, path: Path, frames: Frames, titles: Titles) -> None:
    library, frame = readstat(), _as_text(pl.concat(frames))
    frame = frame.with_columns(pl.selectors.by_dtype(pl.Enum, pl.Categorical).cast(pl.String))
    try:
        getattr(library, function)(frame, str(path))
    except (library.ReadstatError, library.PyreadstatError) as error:
        raise UnbendError(f"Stata or SPSS cannot hold this table: {error}. Write CSV.") from None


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
    "dta": Format(partial(_labelled, "write_dta")),
    "sav": Format(partial(_labelled, "write_sav")),
}
