"""What is too large to be a table, refused before any memory is spent on it."""

from unbend.errors import UnbendError
from unbend.passes.memory import require_memory

MOST_TABLE_COLUMNS = 100_000
_FREE_CELLS = 5_000_000
_CELLS_FOR_EACH_FILLED = 100
_FREE_BYTES = 256 * 10**6
_MOST_GROWTH = 200


def require_columns(count: int) -> None:
    if count > MOST_TABLE_COLUMNS:
        raise UnbendError(
            f"The table has {count:,} columns, and the limit is {MOST_TABLE_COLUMNS:,}. Keep those"
            " that are needed."
        )


def require_extent(
    name: str, rows: int, columns: int, filled: int, advice: str, cell_bytes: int = 16
) -> None:
    """Every library lays out the whole rectangle, however few of its cells are `filled`."""
    require_columns(columns)
    extent = f"{rows:,} rows by {columns:,} columns"
    if rows * columns > max(_FREE_CELLS, _CELLS_FOR_EACH_FILLED * filled):
        raise UnbendError(
            f"{name} spans {extent}, nearly all empty. Past {_FREE_CELLS:,} cells, one in"
            f" {_CELLS_FOR_EACH_FILLED} must be filled. {advice}"
        )
    require_memory(cell_bytes * rows * columns, f"Reading {extent} of {name}", advice)


def require_growth(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_FREE_BYTES, _MOST_GROWTH * packed):
        raise UnbendError(
            f"{name} unpacks to over {_FREE_BYTES // 10**6} MB and over {_MOST_GROWTH} times its"
            " size, which is the limit. If it is a real table, unpack it or save it as CSV."
        )
