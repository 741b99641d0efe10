"""The result of `unbend.profile`."""

from collections.abc import Iterator, Sequence

from unbend.api.result import Result
from unbend.errors import UnbendError, did_you_mean
from unbend.options import File
from unbend.profiling.overview import list_subjects, make_profile
from unbend.profiling.records import ColumnProfile
from unbend.render.advice import advise
from unbend.render.document import Section
from unbend.render.profile import profile_text
from unbend.tables.extend import write_cleaned
from unbend.tables.names import match
from unbend.tables.table import Table


class ProfileResult(Result):
    """Attributes carry the JSON's names; `column("wt")` gives one column's figures."""

    _keys = "rows", "columns", "correlations", "cleaning", "advice"

    def __init__(self, table: Table, terms: Sequence[str], output: File | None) -> None:
        self.table = table
        self._title = f"A profile of {table.name}"
        self._subjects = subjects = list_subjects(table, terms)
        if output is not None:
            new = [subject for subject in subjects if subject.expression is not None]
            write_cleaned(table, output, lambda block: {s.name: s.numbers(block) for s in new})
        self._found = found = make_profile(table, subjects)
        self.rows = found.rows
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

    def __str__(self) -> str:
        return profile_text(self._found, self.advice, self.table.name)

    def _sections(self) -> Iterator[Section]:
        from unbend.profiling.portrait import portray_profile
        from unbend.render import report

        yield report.opening.of_profile(self._found, self.advice)
        portrait = portray_profile(self._found, self.table, self._subjects)
        yield report.data.of_profile(portrait)
        if portrait.drawable:
            yield report.scaling.section(portrait, self.table.locate)
        yield from report.transforms.of_terms(portrait)
