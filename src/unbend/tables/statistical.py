"""Writing Stata and SPSS files, with the labels and missing codes of the file that was read."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from unbend.errors import UnbendError
from unbend.tables.formats.labelled import readstat

_KINDS = ("dta", "sav")


def write_statistical(
    kind: str, path: Path, frames: Iterable[pl.DataFrame], origin: Path | None
) -> None:
    """The first columns are those of the file `origin`, if there is one."""
    library, frame, about = readstat(), pl.concat(frames), dict[str, Any]()
    try:
        if origin and origin.suffix.lower()[1:] in _KINDS:
            frame, about = _as_stored(frame, origin, kind)
        held = pl.DataFrame([_held(cells) for cells in frame])
        getattr(library, f"write_{kind}")(held, str(path), **about)
    except (library.ReadstatError, library.PyreadstatError) as error:
        raise UnbendError(f"Cannot write this table as .{kind}: {error}. Write CSV.") from None
    if path.is_file() and not _is_complete(kind, path, len(frame)):
        raise OSError("the file was cut short, most likely for lack of room")


def _is_complete(kind: str, path: Path, rows: int) -> bool:
    """The library does not notice every write that fails."""
    library = readstat()
    try:
        last, _ = getattr(library, f"read_{kind}")(
            str(path), row_offset=max(rows - 1, 0), output_format="polars"
        )
    except (library.ReadstatError, library.PyreadstatError):
        return False
    return len(last) == min(rows, 1)


def _as_stored(frame: pl.DataFrame, origin: Path, kind: str) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Reading turned codes into labels or empty cells, so the stored values are read again."""
    own = origin.suffix.lower()[1:]
    same = own == kind  # Neither program has the other's kind of missing code.
    read = getattr(readstat(), f"read_{own}")
    stored, meta = read(str(origin), user_missing=same, output_format="polars")
    labels = {
        name: {code: label for code, label in pairs.items() if same or _is_whole(code)}
        for name, pairs in meta.variable_value_labels.items()
    }
    about = {
        "file_label": meta.file_label or "",
        "column_labels": meta.column_names_to_labels,
        "variable_value_labels": {name: pairs for name, pairs in labels.items() if pairs},
    }
    if same and kind == "sav":
        about |= {
            "missing_ranges": meta.missing_ranges,
            "variable_measure": meta.variable_measure,
            "variable_format": meta.original_variable_types,
        }
    elif same:
        about["missing_user_values"] = meta.missing_user_values
    return stored.hstack(frame.get_columns()[stored.width :]), about


def _is_whole(code: float | str) -> bool:
    """Stata labels no other value, and SPSS has no .a to .z."""
    return not isinstance(code, str) and code % 1 == 0


def _held(cells: pl.Series) -> pl.Series:
    """Both formats keep numbers as doubles, and times with no zone."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.replace_time_zone(None)
    long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 2**53).any()
    return cells.cast(pl.String) if long or cells.dtype in (pl.Enum, pl.Categorical) else cells
