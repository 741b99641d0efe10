"""What happens around every public call: its keywords are checked, and it is recorded."""

import inspect
import os
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from unbend.errors import UnbendError, did_you_mean
from unbend.options import Names, ReadOptions

P = ParamSpec("P")
Returned = TypeVar("Returned")


def option_types(function: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter's annotation, with those that `**reading` stands for."""
    types: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            types |= ReadOptions.__annotations__
        elif parameter.kind is parameter.VAR_POSITIONAL:
            types[name] = Names
        else:
            types[name] = parameter.annotation
    return types


def public(function: Callable[P, Returned]) -> Callable[P, Returned]:
    """Refuses a misspelt keyword, which `**reading` would take in, and runs on the `threads`.

    A result with a report is told how it was asked for.
    """
    known = option_types(function).keys() - {inspect.getfullargspec(function).varargs}

    @wraps(function)
    def run(*given: P.args, **named: P.kwargs) -> Returned:
        from unbend.api.result import Call, Result
        from unbend.passes.threads import computing

        for name in named.keys() - known:
            raise UnbendError(f'There is no option "{name}".{did_you_mean(name, sorted(known))}')
        options: dict[str, Any] = (function.__kwdefaults__ or {}) | named
        threads = options.get("threads")
        with computing(threads):
            result = function(*given, **named)
        if isinstance(result, Result):
            parts = [_written(value, k == 0) for k, value in enumerate(given)]
            parts += [f"{key}={_written(value, key == 'data')}" for key, value in named.items()]
            text = f"unbend.{function.__name__}({', '.join(parts)})"
            result._record(Call(text, options.get("seed"), threads, time.time()))
        return result

    return run


def _written(value: object, is_data: bool) -> str:
    """A table in memory is written as `data`."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    return "data" if is_data and not isinstance(value, str) else repr(value)
