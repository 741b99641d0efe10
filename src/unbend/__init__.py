"""Linear regression that decides on held-out evidence whether to scale, transform or regularize."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unbend.errors import UnbendError

if TYPE_CHECKING:
    from unbend.api.compare import compare
    from unbend.api.example import example
    from unbend.api.fit import fit
    from unbend.api.lm import lm
    from unbend.api.load import load
    from unbend.api.profile import profile
    from unbend.api.transform import transform

__version__ = "0.2.0"
__all__ = ["UnbendError", "compare", "example", "fit", "lm", "load", "profile", "transform"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `unbend --help` does not wait for NumPy and polars.
    if name in __all__:
        return getattr(import_module(f"unbend.api.{name}"), name)
    raise AttributeError(f"module 'unbend' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
