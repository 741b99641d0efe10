"""What every result can do: print itself, give its JSON, write its report and draw its charts."""

import inspect
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

import unbend
from unbend.api.keywords import Arguments, known_keywords
from unbend.errors import UnbendError, did_you_mean
from unbend.passes.threads import computing
from unbend.render.report.call import Call, python_call
from unbend.tables.inputs import Input
from unbend.tables.write import atomic_path, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from unbend.render.charts.marks import Chart
    from unbend.render.report.blocks import Report

SCHEMA_VERSION = 1
Made = TypeVar("Made", bound="Result")


class Printed(ABC):
    """Text and JSON."""

    @abstractmethod
    def _document(self) -> dict[str, Any]:
        """The JSON's keys. Values may be structs or dataclasses of plain Python values."""

    @abstractmethod
    def __str__(self) -> str:
        """What the command prints."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the command prints to standard error: whatever the result's text does not say."""
        return ()

    def __repr__(self) -> str:
        return str(self)

    def to_json(self) -> str:
        """What `--json` prints. NaN and infinity become null."""
        document = {"schema_version": SCHEMA_VERSION, **self._document()}
        return msgspec.json.format(msgspec.json.encode(document)).decode()

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json())


class Result(Printed):
    _call: Call
    _inputs: tuple[Input, ...] = ()

    @abstractmethod
    def _report(self, call: Call) -> "Report":
        """Imports what it needs, since most runs write no report."""

    def _record(self, call: Call) -> None:
        self._call = call

    def report(self, path: str | os.PathLike[str], *, command: str | None = None) -> None:
        """Write one self-contained HTML page.

        It ends with the call that made this result, or with `command` in its place.
        """
        from unbend.render.report.html import page

        _spare_saved_model(check_output(path, self._inputs))
        with computing(self._call.threads):
            text = page(self._report(replace(self._call, text=command or self._call.text)))
        with atomic_path(path, self._inputs) as draft:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")

    @property
    def charts(self) -> tuple[str, ...]:
        """The names that `plot` takes for this result."""
        with computing(self._call.threads):
            return tuple(dict.fromkeys(c.name for charts in self._by_section() for c in charts))

    def plot(self, name: str) -> "Figure":
        """One of the report's charts, as a new matplotlib figure that pyplot does not hold."""
        from unbend.render.charts.paint import figure

        names: dict[str, None] = {}
        with computing(self._call.threads):
            for charts in self._by_section():
                if found := [chart for chart in charts if chart.name == name]:
                    return figure(found)
                names |= dict.fromkeys(chart.name for chart in charts)
        raise UnbendError(
            f'This result has no chart "{name}".{did_you_mean(str(name), names)}'
            f" It has {', '.join(names) or 'none'}."
        )

    def _by_section(self) -> Iterator[list["Chart"]]:
        from unbend.render.report.blocks import charts_in

        return (list(charts_in(section.blocks)) for section in self._report(self._call).sections)

    def _repr_html_(self) -> str:
        from unbend.render.report.html import fragment

        with computing(self._call.threads):
            return fragment(self._report(self._call))


def recorded(function: Callable[Arguments, Made]) -> Callable[Arguments, Made]:
    """Lets the result's report say how it was asked for."""
    signature = inspect.signature(function)

    @wraps(function)
    def run(*given: Arguments.args, **named: Arguments.kwargs) -> Made:
        result = function(*given, **named)
        options: dict[str, Any] = {name: p.default for name, p in signature.parameters.items()}
        options |= named
        text = python_call(function.__name__, signature, given, named)
        seed, threads = options.get("seed"), options.get("threads")
        result._record(Call(text, unbend.__version__, seed, threads, time.time()))
        return result

    return known_keywords(run)


def _spare_saved_model(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if b'"format": "unbend ' in file.read(64):
                raise UnbendError(f"{path} is a saved model, and would be lost; name another file.")
