"""Several files as one table, and a table under other column names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from unbend.errors import UnbendError
from unbend.tables.names import match_all
from unbend.tables.sheet import Piece, Rows, Sheet


@dataclass(frozen=True)
class _Renamed(Piece):
    piece: Piece
    names: Mapping[str, str]  # From the piece's own to the new, where they differ.

    def read(self, as_text: Collection[str]) -> Rows:
        own = {new: old for old, new in self.names.items()}
        rows = self.piece.read({own.get(name, name) for name in as_text})
        columns = {self.names.get(name, name): cells for name, cells in rows.columns.items()}
        exact = frozenset(self.names.get(name, name) for name in rows.exact)
        return replace(rows, columns=columns, exact=exact)


def rename_sheet(sheet: Sheet, names: Mapping[str, str]) -> Sheet:
    if not names:
        return sheet
    titles = {names.get(name, name): title for name, title in sheet.titles.items()}
    pieces = [piece.through(_Renamed, names) for piece in sheet.pieces]
    return replace(sheet, titles=titles, pieces=pieces)


def join_sheets(sheets: Sequence[Sheet], name: str) -> Sheet:
    """The columns may come in any order, but every file must have the same ones."""
    first, names = sheets[0], list(sheets[0].titles)
    pieces: list[Piece] = []
    notes = [f"Read {len(sheets):,} files as one table."]
    for sheet in sheets:
        places = match_all(sheet.titles, names)
        extra = [(sheet, first, n) for n in sheet.titles if n not in places]
        found = set(places.values())
        absent = [(first, sheet, n) for at, n in enumerate(names) if at not in found]
        for holder, other, column in extra + absent:
            raise UnbendError(
                f'{holder.name} has a column "{column}" that {other.name} lacks. Read together'
                " only files with the same columns."
            )
        renamed = {own: names[at] for own, at in places.items() if own != names[at]}
        pieces += rename_sheet(sheet, renamed).pieces
        notes += [f"{sheet.name}: {note}" for note in sheet.notes]
    return replace(
        first,
        name=name,
        pieces=pieces,
        notes=tuple(notes[:10]),
        typed=all(sheet.typed for sheet in sheets),
        doubt_points=any(sheet.doubt_points for sheet in sheets),
        na=first.na if len({sheet.na for sheet in sheets}) == 1 else "",
        portable=all(sheet.portable for sheet in sheets),
    )
