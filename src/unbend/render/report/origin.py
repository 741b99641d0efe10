"""Where a result came from: the page's subtitle, and what a reader needs to get the same result."""

from unbend import __version__
from unbend.render.document import Facts, Flowing, Section
from unbend.tables.table import Table
from unbend.tables.wording import counted


def subtitle(table: Table, rows: int) -> str:
    used = counted(rows, "row")
    if rows < table.source.rows:
        used = f"{rows:,} of {table.source.rows:,} rows"
    named = f"{table.name} · " if table.native is None else ""
    return f"{named}{used} · {counted(len(table.columns), 'column')}"


def repeat_section(
    call: str, seed: int | None, table: Table, checksum: str, of_files: bool
) -> Section:
    files = table.name if len(table.paths) == 1 else f"{len(table.paths):,} files, joined in order"
    summed = f"SHA-256 of {files}:" if of_files else "Of the values as read, in their order:"
    facts = {
        "Version": [f"unbend {__version__}"],
        "Seed": ["None: nothing is shuffled." if seed is None else str(seed)],
        "Checksum": [summed, checksum],
    }
    idea = "The same data, version and command give the same figures."
    return Section("How to repeat it", idea, [Flowing([call]), Facts(facts)])
