"""Only for the old search, and to be deleted with it."""

from unbend.passes.blocks import Floats
from unbend.passes.hashing import Keys
from unbend.validation.losses import PairedLosses, Ratio

__all__ = ["PairedErrors", "Ratio", "paired_errors"]
PairedErrors = PairedLosses


def paired_errors(
    errors: Floats, weights: Floats | None = None, groups: Keys | None = None
) -> PairedLosses:
    return PairedLosses.of(errors**2, weights, groups)
