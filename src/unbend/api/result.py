"""What every result can do: print itself, give its JSON, write its report and draw its charts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from unbend.errors import UnbendError, did_you_mean
from unbend.options import File
from unbend.passes.threads import computing
from unbend.render.document import Section, charts_in
from unbend.tables.table import Table
from unbend.tables.write import atomic_path, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCHEMA_VERSION = 1


class Call(NamedTuple):
    """How a result was asked for."""

    text: str
    seed: int | None  # None where nothing is shuffled.
    threads: int | None
    finished: float  # On the clock that dates files.


class Printed(ABC):
    """Text and JSON."""

    _keys: tuple[str, ...]  # The JSON's, in order. Each is an attribute.
    # What the command prints to standard error: whatever the result's text does not say.
    notes: tuple[str, ...] = ()

    @abstractmethod
    def __str__(self) -> str:
        """What the command prints."""

    def __repr__(self) -> str:
        return str(self)

    def _document(self, **given: Any) -> dict[str, Any]:
        """The JSON, as records. What is `given` stands in for an attribute, or is added."""
        return {key: None if key in given else getattr(self, key) for key in self._keys} | given

    def to_json(self) -> str:
        """What `--json` prints. NaN and infinity become null."""
        document = {"schema_version": SCHEMA_VERSION, **self._document()}
        return msgspec.json.format(msgspec.json.encode(document)).decode()

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json())


class Result(Printed):
    """Most runs write no report, so what only a report needs is imported when one is written."""

    table: Table
    rows: int
    _call: Call
    _title: str

    @abstractmethod
    def _sections(self) -> Iterator[Section]:
        """Of the report. Each is worked out when it is reached."""

    def _record(self, call: Call) -> None:
        self._call = call

    def report(self, path: File, *, command: str | None = None) -> None:
        """Write one self-contained HTML page.

        It ends with the call that made this result, or with `command` in its place.
        """
        from unbend.profiling.checksum import files_checksum, values_checksum
        from unbend.render.html import page
        from unbend.render.report.origin import repeat_section, subtitle

        table = self.table
        call = self._call
        if (target := check_output(path, table.inputs)).is_file():
            with target.open("rb") as file:
                if b'"format": "unbend ' in file.read(64):
                    raise UnbendError(
                        f"{target} is a saved model, and would be lost; name another file."
                    )
        with computing(call.threads):
            of_files = files_checksum(table.paths, call.finished)
            checksum = of_files or values_checksum(table)
            last = repeat_section(command or call.text, call.seed, table, checksum, bool(of_files))
            text = page(self._title, subtitle(table, self.rows), [*self._sections(), last])
        with atomic_path(path, table.inputs) as draft:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")

    def _repr_html_(self) -> str:
        from unbend.render.html import fragment
        from unbend.render.report.origin import subtitle

        return fragment(self._title, subtitle(self.table, self.rows), self._opening())

    def _opening(self) -> Section:
        """The report's first section, which a notebook and the app show too."""
        with computing(self._call.threads):
            return next(self._sections())

    @property
    def charts(self) -> tuple[str, ...]:
        """The names that `plot` takes for this result."""
        with computing(self._call.threads):
            names = (chart.name for each in self._sections() for chart in charts_in(each.blocks))
            return tuple(dict.fromkeys(names))

    def plot(self, name: str) -> "Figure":
        """One of the report's charts, as a new matplotlib figure that pyplot does not hold."""
        from unbend.render.charts.figure import figure

        with computing(self._call.threads):
            for section in self._sections():
                if found := [chart for chart in charts_in(section.blocks) if chart.name == name]:
                    return figure(found)
        names = self.charts
        raise UnbendError(
            f'This result has no chart "{name}".{did_you_mean(str(name), names)}'
            f" It has {', '.join(names) or 'none'}."
        )
