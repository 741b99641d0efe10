"""`unbend.profile`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from unbend.api.result import Result, recorded
from unbend.errors import UnbendError, did_you_mean
from unbend.options import ReadOptions
from unbend.passes.threads import computing
from unbend.profiling.columns import Subject
from unbend.profiling.overview import list_subjects, make_profile
from unbend.profiling.records import ColumnProfile, Profile
from unbend.render.advice import advise
from unbend.render.profile import profile_text
from unbend.render.report.call import Call
from unbend.tables.extend import write_cleaned
from unbend.tables.names import match
from unbend.tables.open import open_table
from unbend.tables.table import Table
from unbend.tables.writers import check_table_output
from unbend.terms.where import select_rows

if TYPE_CHECKING:
    from unbend.render.report.blocks import Report


class ProfileResult(Result):
    """Attributes carry the JSON's names; `column("wt")` gives one column's figures."""

    def __init__(self, found: Profile, table: Table, subjects: Sequence[Subject]) -> None:
        self._found, self._table, self._subjects = found, table, subjects
        self._inputs, self.rows = table.inputs, found.rows
        self.columns = found.columns
        self.correlations = found.correlations
        self.cleaning = found.cleaning
        # A new column repeats one of the table's, so it would count twice in the advice.
        own = {each.name: each.term for each in subjects if each.expression is None}
        self.advice = tuple(advise(found, own, table.locate))

    def column(self, name: str) -> ColumnProfile:
        by_name = {column.name: column for column in self.columns}
        if (found := match(name, by_name)) is None:
            raise UnbendError(f'The profile has no column "{name}".{did_you_mean(name, by_name)}')
        return by_name[found]

    def _report(self, call: Call) -> "Report":
        from unbend.render.report.profile import profile_report

        return profile_report(self._found, self.advice, self._table, self._subjects, call)

    def _document(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self._found) | {"advice": self.advice}

    def __str__(self) -> str:
        return profile_text(self._found, self.advice, self._table.name)


@recorded
def profile(
    data: Any,
    *terms: str,
    where: str | None = None,
    output: str | os.PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> ProfileResult:
    """What was read and cleaned, each column's summary, and advice on scaling and transforms.

    Each of `terms` is "NAME = TERM", a new column to summarize beside the table's own. `output`
    is a file to which the cleaned table is written, with those columns.
    """
    if output is not None:
        check_table_output(output)
    with computing(reading.get("threads")):
        table = select_rows(open_table(data, reading), where)
        subjects = list_subjects(table, terms)
        if output is not None:
            new = [subject for subject in subjects if subject.expression is not None]
            write_cleaned(table, output, lambda block: {s.name: s.numbers(block) for s in new})
        return ProfileResult(make_profile(table, subjects), table, subjects)
