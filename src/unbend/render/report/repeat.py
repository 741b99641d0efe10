"""The last section: what a reader needs to get the same result."""

from unbend.profiling.checksum import files_checksum, values_checksum
from unbend.render.report import ideas
from unbend.render.report.blocks import Facts, Preformatted, Section
from unbend.render.report.call import Call
from unbend.tables.table import Table
from unbend.tables.wording import counted


def subtitle(table: Table, rows: int) -> str:
    used = counted(rows, "row")
    if rows < table.source.rows:
        used = f"{rows:,} of {table.source.rows:,} rows"
    named = f"{table.name} · " if table.native is None else ""
    return f"{named}{used} · {counted(len(table.columns), 'column')}"


def repeat_section(call: Call, table: Table) -> Section:
    facts = {"Version": [f"unbend {call.version}"]}
    facts["Seed"] = ["None: nothing is shuffled." if call.seed is None else str(call.seed)]
    if digest := files_checksum(table.paths, call.finished):
        of = table.name if len(table.paths) == 1 else f"{len(table.paths):,} files, joined in order"
        facts["Checksum"] = [f"SHA-256 of {of}:", digest]
    else:
        facts["Checksum"] = ["Of the values as read, in their order:", values_checksum(table)]
    return Section(
        "How to repeat it", ideas.REPEAT, [Preformatted([call.text], True), Facts(facts)]
    )
