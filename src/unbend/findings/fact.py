"""The base of the records that a result is made of."""

from typing import dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True)
class Fact(msgspec.Struct, frozen=True):
    """Immutable, as its subclasses are; and written as JSON field by field."""
