"""How a result was asked for."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    text: str  # The command, or the Python call.
    version: str
    seed: int | None  # None where nothing is shuffled.
    threads: int | None
    finished: float  # On the clock that dates files.


def python_call(
    name: str, signature: inspect.Signature, given: Sequence[Any], named: Mapping[str, Any]
) -> str:
    """A table in memory is written as `data`, and an option at its default is left out."""

    def written(value: Any, is_data: bool) -> str:
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        return "data" if is_data and not isinstance(value, str) else repr(value)

    def is_default(key: str, value: Any) -> bool:
        parameter = signature.parameters.get(key)
        return value is None or (parameter is not None and repr(parameter.default) == repr(value))

    parts = [written(value, k == 0) for k, value in enumerate(given)]
    parts += [
        f"{key}={written(value, key == 'data')}"
        for key, value in named.items()
        if key == "data" or not is_default(key, value)
    ]
    return f"unbend.{name}({', '.join(parts)})"
