"""A table's profile: which columns to describe, and what to say of the cleaning."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from unbend.errors import UnbendError
from unbend.profiling.columns import Subject, describe
from unbend.profiling.records import ColumnProfile, Profile
from unbend.tables.roles import find_roles
from unbend.tables.suspects import duplicate_rows, likely_codes
from unbend.tables.table import Table
from unbend.terms.formula import parse_definition
from unbend.terms.learn import learn_expressions
from unbend.terms.names import quote
from unbend.terms.syntax import Syntax


def list_subjects(table: Table, definitions: Sequence[str]) -> tuple[Subject, ...]:
    """The table's columns, then one for each "NAME = TERM"."""
    written: dict[str, Syntax] = {}
    for name, term in (parse_definition(text, table) for text in definitions):
        if name in table.columns or name in written:
            raise UnbendError(
                f'There is already a column "{name}". Give the new one another name, as in '
                f'"new = {term.label}".'
            )
        written[name] = term
    expressions = learn_expressions(list(written.values()), table.source)
    roles = {name: role.reason for name, role in find_roles(table).items()}
    return (
        *(Subject(n, c.kind, quote(n), role=roles.get(n)) for n, c in table.columns.items()),
        *(
            Subject(name, "number", term.label, expression)
            for (name, term), expression in zip(written.items(), expressions, strict=True)
        ),
    )


def make_profile(table: Table, subjects: Sequence[Subject]) -> Profile:
    found = describe(table.source, subjects)
    notes = filter(None, [*table.notes, *likely_codes(table), duplicate_rows(table)])
    return replace(found, cleaning=(*(note.text for note in notes), *_remarks(found.columns)))


def _remarks(columns: Sequence[ColumnProfile]) -> Iterator[str]:
    for column in columns:
        if column.role:
            caution = " The mean of such numbers says nothing." if column.kind == "number" else ""
            yield f'"{column.name}" is {column.role}.{caution}'
        if count := column.undefined:
            rows = "1 row, which counts" if count == 1 else f"{count:,} rows, which count"
            yield f'"{column.name}" is infinite or undefined in {rows} as missing here.'
