"""The base of immutable records, such as those that are saved in a model."""

from typing import dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True):
    """Frozen, as its subclasses are without saying so."""
