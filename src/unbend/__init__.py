"""Linear regression that decides on held-out evidence whether to scale, transform or regularize."""

from unbend.api.functions import compare, example, fit, lm, load, profile, transform
from unbend.errors import UnbendError
from unbend.web import app

__version__ = "0.3.0"
__all__ = ["UnbendError", "app", "compare", "example", "fit", "lm", "load", "profile", "transform"]
