"""Paths that cannot or must not be written are refused before the work starts."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from inspect import Parameter
from typing import Any, get_args

from unbend.errors import UnbendError


class Use(Enum):
    """Added to a parameter's `Annotated`, to say what the command does with that path."""

    READ = auto()
    WRITE = auto()
    WRITE_OR_PRINT = auto()  # "-" means standard output.


def check_destinations(parameters: Iterable[Parameter], given: Mapping[str, Any]) -> None:
    paths = [
        (use, str(given[parameter.name]))
        for parameter in parameters
        for use in get_args(parameter.annotation)
        if isinstance(use, Use) and given[parameter.name] is not None
    ]
    if (Use.WRITE, "-") in paths:
        raise UnbendError('Standard output is taken by the result; name a file in place of "-".')
    written = [path for use, path in paths if use is not Use.READ and path != "-"]
    if not written:
        return
    from unbend.tables.formats.folders import find_files
    from unbend.tables.inputs import inputs_of
    from unbend.tables.write import check_output

    read = [path for use, path in paths if use is Use.READ]
    inputs = [
        each for path in read for each in inputs_of(path, [] if path == "-" else find_files(path))
    ]
    taken = set()
    for path in written:
        if (target := check_output(path, inputs).resolve()) in taken:
            raise UnbendError(f"{path} is named for two outputs; give each a file of its own.")
        taken.add(target)
