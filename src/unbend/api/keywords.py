"""Refusing a misspelt keyword, which `**reading` would otherwise take in."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from unbend.errors import UnbendError, did_you_mean
from unbend.options import ReadOptions

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def known_keywords(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    parameters = inspect.signature(function).parameters.values()
    own = (p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    known = [*own, *ReadOptions.__annotations__]

    @wraps(function)
    def run(*given: Arguments.args, **named: Arguments.kwargs) -> Returned:
        for name in named:
            if name not in known:
                raise UnbendError(f'There is no option "{name}".{did_you_mean(name, known)}')
        return function(*given, **named)

    return run
