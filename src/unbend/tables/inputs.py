"""The files behind a table, which are never written over."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from unbend.tables.formats.memory import is_from

FilePath = str | os.PathLike[str]
_Stamp = tuple[int, int, int, int]


class Input(NamedTuple):
    """A file or a folder, whatever it is later called and wherever the process has moved to."""

    path: Path | None  # Standard input has none.
    stamp: _Stamp

    def holds(self, target: Path) -> bool:
        """Whether writing `target` would replace this file, or add to this folder."""
        if target.exists() and _stamp(target.stat()) == self.stamp:
            return True
        if self.path is None or not self.path.exists():
            return False
        places = target.resolve().parents if self.path.is_dir() else [target]
        return any(place.exists() and place.samefile(self.path) for place in places)


def inputs_at(*paths: FilePath) -> tuple[Input, ...]:
    """Those of `paths` that exist."""
    found = []
    for path in map(os.path.expanduser, paths):
        with suppress(OSError, ValueError):
            found.append(Input(Path(path).resolve(), _stamp(Path(path).stat())))
    return tuple(found)


def inputs_of(data: Any, files: Iterable[Path] = ()) -> tuple[Input, ...]:
    """`files` are those that `data` was found to name, if it is a folder or a pattern."""
    if isinstance(data, pl.LazyFrame):
        return inputs_at(*_scanned(data))
    if is_from("dask.dataframe", "DataFrame", data):
        return inputs_at(*filter(os.path.isfile, _texts_in(data.optimize().dask)))
    if not isinstance(data, str | os.PathLike):
        return ()
    return _redirected() if data == "-" else inputs_at(*dict.fromkeys([Path(data), *files]))


def _stamp(status: os.stat_result) -> _Stamp:
    """The size and the time tell a file from a later one that reuses its number."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _redirected() -> tuple[Input, ...]:
    try:
        status = os.fstat(sys.stdin.fileno())
    except (AttributeError, OSError):  # It is closed, or is no file.
        return ()
    return (Input(None, _stamp(status)),) if stat.S_ISREG(status.st_mode) else ()


def _scanned(frame: pl.LazyFrame) -> Iterator[str]:
    """By the walker that polars offers to other engines: `explain` shortens its lists of files."""
    plan = frame._ldf.visit()
    waiting = [plan.get_node()]
    while waiting:
        plan.set_node(waiting.pop())
        waiting += plan.get_inputs()
        with suppress(NotImplementedError):  # A step that it cannot show, such as Python code.
            yield from map(str, getattr(plan.view_current_node(), "paths", ()))


def _texts_in(graph: Any) -> set[str]:
    """Each of Dask's readers keeps its paths in its own way, but a pickler meets them all."""
    import cloudpickle

    texts = set()

    class Walker(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> int | None:
            if isinstance(value, str | Path):
                texts.add(str(value))
            return 0 if hasattr(type(value), "__array__") else None  # Rows are passed by.

    for task in graph.values():
        with suppress(TypeError):  # The user's own step may hold a lock or a connection.
            Walker(io.BytesIO()).dump(task)
    return texts
