"""A formula's function is a Python function, and its signature declares the arguments.

They are matched as R would: by name, then by position. The annotation says what each becomes:

    Expression, Any, none  a number for each row
    Values                 the same, to learn from
    Uncounted              a factor
    Vector                 fixed values of any type
    bool, int, float, ...  fixed values of that type
    Syntax                 left as written

A parameter named `call` is given the whole call. If there is no other, nothing is matched.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import Any, Literal, get_args

from unbend.errors import UnbendError, did_you_mean
from unbend.terms.learning import Values
from unbend.terms.syntax import Syntax

Vector = list[Any]  # As in R, one value is a list of one. Each is a bool, a float or a str.
Result = Literal["number", "test", "statistic", "vector", "factor", "basis"]
_WANTED = {bool: "TRUE or FALSE", int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class Function:
    gives: Result
    build: Callable[..., Any]

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.build).parameters

    @property
    def learns(self) -> bool:
        """Whether its value in one row depends on the numbers in the others."""
        return any(each.annotation is Values for each in self.parameters.values())

    def match(self, call: Syntax) -> dict[str, Syntax]:
        names = [name for name in self.parameters if name != "call"]
        required = sum(self.parameters[name].default is inspect.Parameter.empty for name in names)
        return match_arguments(call, names, required) if names else {}


def match_keywords(call: Syntax, names: Sequence[str]) -> dict[str, Syntax]:
    """A name may be shortened, if it stays clear."""
    matched: dict[str, Syntax] = {}
    for keyword, part in call.keywords:
        key = keyword.lower().replace(".", "_")
        found = [key] if key in names else [name for name in names if name.startswith(key)]
        if len(found) != 1:
            raise UnbendError(
                f'{call.value}() has no argument "{keyword}".{did_you_mean(keyword, names)} It'
                f" takes {', '.join(names)}."
            )
        if found[0] in matched:
            raise UnbendError(f"{call.short} gives {found[0]} twice.")
        matched[found[0]] = part
    return matched


def match_arguments(call: Syntax, names: Sequence[str], required: int = 0) -> dict[str, Syntax]:
    """In the order of `names`, of which the first `required` must be given."""
    matched = match_keywords(call, names)
    free = [name for name in names if name not in matched]
    matched |= zip(free, call.positional, strict=False)
    too_many = len(call.positional) > len(free)
    if too_many or not matched.keys() >= set(names[:required]):
        raise UnbendError(
            f"{call.short} has too {'many' if too_many else 'few'} arguments; write"
            f" {call.value}({', '.join(names)})."
        )
    return {name: matched[name] for name in names if name in matched}


def convert(values: Vector, annotation: Any, what: str) -> Any:
    """`values` as the type that `annotation` asks for."""
    allowed = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    if Vector in allowed:
        return values
    numbers = [value for value in values if isinstance(value, float)]
    if not all(map(math.isfinite, numbers)):
        raise UnbendError(f"{what} must be finite.")
    match values:
        case _ if list[float] in allowed and numbers == values:
            return values
        case [value] if type(value) in allowed:
            return value
        case [float(value)] if int in allowed and value.is_integer():
            return int(value)
    wanted = (_WANTED.get(kind, "numbers in c()") for kind in allowed if kind is not type(None))
    raise UnbendError(f"{what} must be {' or '.join(wanted)}.")
