"""A command, made from the keywords of the Python function that it calls."""

import importlib.util
import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from typer.core import TyperCommand, TyperOption

from unbend.cli.flags import ARGUMENTS, OPTIONS, Flag, Use
from unbend.errors import UnbendError
from unbend.options import as_names

Command = Callable[..., None]
_METAVARS = {int: "N", float: "X"}


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses a second value for an option that takes one, which would replace the first."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if single and count > 1:
                raise UnbendError(f"{option.opts[0]} takes one value; give it only once.")
        return super().parse_args(ctx, args)


def for_typer(run: Command, types: Mapping[str, Any]) -> Command:
    """`run`, with a parameter for each of `types` that `flags` describes.

    It is passed only what the user gave, so that Python's defaults are the command's too.
    """
    arguments = _described(run.__name__, types, ARGUMENTS)
    options = _described(run.__name__, types, OPTIONS)
    flags = arguments | options

    def command(**parsed: Any) -> None:
        given = {}
        for name, value in parsed.items():
            if value is not None:
                parse = flags[name].parse
                given[name] = parse(value) if parse else value
        if given.get("threads", 0) > 0:
            os.environ["POLARS_MAX_THREADS"] = str(given["threads"])  # Read as polars is imported.
        _check_destinations(
            [(use, given[name]) for name in flags if name in given and (use := flags[name].use)]
        )
        _defer_numpy_tools()
        positional = [text for name in arguments for text in as_names(given.pop(name, None))]
        run(*positional, **given)

    parameters = []
    for name, flag in flags.items():
        kind = _command_line_type(types[name])
        if name in arguments:
            about = typer.Argument(metavar=flag.metavar, help=flag.help, show_default=False)
        else:
            about = typer.Option(
                *flag.names or [f"--{name.rstrip('_').replace('_', '-')}"],
                metavar=flag.metavar or _metavar(kind, flag),
                help=flag.help,
                show_default=False,
                case_sensitive=flag.case_sensitive,
            )
        default = Parameter.empty if flag.required else None
        annotation = Annotated[kind, about]  # type: ignore[valid-type]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return command


def _described(command: str, names: Mapping[str, Any], flags: dict[str, Flag]) -> dict[str, Flag]:
    return {name: flags.get(f"{command}.{name}", flags[name]) for name in names if name in flags}


def _command_line_type(annotation: Any) -> Any:
    """A list is an option that repeats. What Python takes in several forms is given as text."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    first, *others = (member for member in members if member is not NoneType)
    if {Sequence, Mapping} & {*map(get_origin, members)}:
        return list[str]
    return str if others or first is Any else first


def _metavar(kind: Any, flag: Flag) -> str | None:
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    return "FILE" if flag.use else _METAVARS.get(kind)


def _check_destinations(paths: Sequence[tuple[Use, str]]) -> None:
    """Paths that cannot or must not be written are refused before the work starts."""
    if ("write", "-") in paths:
        raise UnbendError('Standard output is taken by the result; name a file in place of "-".')
    written = [path for use, path in paths if use != "read" and path != "-"]
    if not written:
        return
    from unbend.tables.formats.folders import find_files
    from unbend.tables.inputs import inputs_of
    from unbend.tables.write import check_output

    read = [path for use, path in paths if use == "read"]
    inputs = [
        each for path in read for each in inputs_of(path, [] if path == "-" else find_files(path))
    ]
    taken = set()
    for path in written:
        if (target := check_output(path, inputs).resolve()) in taken:
            raise UnbendError(f"{path} is named for two outputs; give each a file of its own.")
        taken.add(target)


def _defer_numpy_tools() -> None:
    """Importing SciPy touches every name in NumPy, and these two take a tenth of a short run."""
    import numpy as np

    for name in {"f2py", "testing"} - vars(np).keys():
        spec: Any = importlib.util.find_spec(f"numpy.{name}")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[spec.name] = vars(np)[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
