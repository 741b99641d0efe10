"""The base of immutable records: those that are saved in a model, and those of a result."""

from typing import Any, Self, dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True):
    """Frozen, as its subclasses are without saying so."""

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)
