"""Only for the old search, and to be deleted with it."""

from unbend.fitting.build import known
from unbend.inference.coefficients import Coefficient, Penalized

__all__ = ["Coefficient", "Penalized", "known"]
