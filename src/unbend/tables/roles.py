"""Columns that name rows rather than measure them."""

from dataclasses import dataclass

from unbend.tables.table import Table


@dataclass(frozen=True)
class Role:
    leave_out: bool
    reason: str  # Completes 'Left out "id": ...', as in "a row number".
    repeating_identifier: bool = False


def find_roles(table: Table) -> dict[str, Role]:
    """The columns that are not ordinary predictors; the others have no entry."""
    return {name: Role(True, "a row number") for name in table.columns if not name}
