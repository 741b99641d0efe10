"""What every result can do: print itself, and give its JSON."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import msgspec

SCHEMA_VERSION = 1


class Result(ABC):
    @abstractmethod
    def _document(self) -> dict[str, Any]:
        """The JSON's keys. Values may be structs or dataclasses of plain Python values."""

    @abstractmethod
    def __str__(self) -> str:
        """What the command prints."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the command prints to standard error: whatever the result's text does not say."""
        return ()

    def report(self, path: str | Path) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def to_json(self) -> str:
        """What `--json` prints. NaN and infinity become null."""
        document = {"schema_version": SCHEMA_VERSION, **self._document()}
        return msgspec.json.format(msgspec.json.encode(document)).decode()

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json())
