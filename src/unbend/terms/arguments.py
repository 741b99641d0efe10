"""Matching a call's arguments to a Python signature, as R would: by name, then by position."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, get_args

from unbend.errors import UnbendError
from unbend.terms.spellings import likely_meant
from unbend.terms.syntax import Syntax, shorten

Setting = bool | float | str | list[float] | list[str]


def match_arguments(call: Syntax, names: Sequence[str], required: int) -> dict[str, Syntax]:
    """The first `required` of `names` must be given. A name may be shortened, if it stays clear."""
    matched: dict[str, Syntax] = {}
    for keyword, part in zip(call.words, call.parts, strict=True):
        if not keyword:
            continue
        key = keyword.lower().replace(".", "_")
        found = [key] if key in names else [name for name in names if name.startswith(key)]
        if len(found) != 1:
            hint = likely_meant(keyword, names) or f" It takes {', '.join(names)}."
            raise UnbendError(f'{call.value}() has no argument "{keyword}".{hint}')
        if found[0] in matched:
            raise UnbendError(f"{shorten(str(call))} gives {found[0]} twice.")
        matched[found[0]] = part
    unnamed = [part for keyword, part in zip(call.words, call.parts, strict=True) if not keyword]
    free = [name for name in names if name not in matched]
    matched |= zip(free, unnamed, strict=False)
    if len(unnamed) > len(free) or not matched.keys() >= set(names[:required]):
        fault = "many" if len(unnamed) > len(free) else "few"
        raise UnbendError(
            f"{shorten(str(call))} has too {fault} arguments; write"
            f" {call.value}({', '.join(names)})."
        )
    return matched


def parameters_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter's annotation."""
    return {name: p.annotation for name, p in inspect.signature(function).parameters.items()}


def convert(setting: Setting, annotation: Any, what: str) -> Any:
    """`setting` as the type that `annotation` asks for."""
    allowed = get_args(annotation) if annotation != list[float] else ()
    allowed = allowed or (annotation,)
    items = setting if isinstance(setting, list) else [setting]
    if any(isinstance(item, float) and not math.isfinite(item) for item in items):
        raise UnbendError(f"{what} must be finite.")
    if isinstance(setting, bool):
        if bool in allowed:
            return setting
    elif isinstance(setting, float):
        if float in allowed:
            return setting
        if int in allowed and setting.is_integer():
            return int(setting)
        if list[float] in allowed:
            return [setting]
    elif list[float] in allowed and all(isinstance(item, float) for item in setting):
        return list(setting)
    words = {bool: "TRUE or FALSE", int: "a whole number", float: "a number"}
    wanted = " or ".join(words.get(t, "numbers in c()") for t in allowed if t is not type(None))
    raise UnbendError(f"{what} must be {wanted}.")
