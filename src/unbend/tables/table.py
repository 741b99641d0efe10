"""A table that has been read: its rows, how each column was read, and what was cleaned."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from unbend.errors import UnbendError, did_you_mean
from unbend.options import Kind
from unbend.passes.source import Source


class ColumnReading(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one column's cells become values. A model keeps this, to read new rows alike."""

    name: str
    kind: Kind


class Note(msgspec.Struct, frozen=True):
    """One thing that reading did or noticed, as a sentence."""

    column: str | None
    text: str


@dataclass(frozen=True)
class Table:
    name: str  # For messages: the file's name, or "the table".
    source: Source
    columns: dict[str, ColumnReading]  # In the table's order, by trimmed name.
    notes: tuple[Note, ...]
    locate: Callable[[int], str]  # A position in words: "line 26" in a file, "row 25" in memory.
    paths: tuple[Path, ...] = ()  # The files read, which must never be written over.

    def resolve(self, name: str) -> str:
        """The table's own name for the column that the user means."""
        if name in self.columns:
            return name
        raise UnbendError(f'{self.name} has no column "{name}".{did_you_mean(name, self.columns)}')
