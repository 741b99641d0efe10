"""The report of `profile`."""

from collections.abc import Iterator, Sequence

from unbend.profiling.columns import Subject
from unbend.profiling.portrait import Portrait, portray_profile
from unbend.profiling.records import ColumnProfile, Profile
from unbend.render.advice import Advice
from unbend.render.charts import columns as column_charts
from unbend.render.charts.marks import Chart
from unbend.render.report import data, ideas
from unbend.render.report.blocks import Block, Facts, Gallery, Report, Section, Text, folded
from unbend.render.report.call import Call
from unbend.render.report.repeat import repeat_section, subtitle
from unbend.tables.table import Table
from unbend.tables.wording import counted

_OPEN_COLUMNS, _MOST_COLUMNS = 12, 36
_MOST_HINTS = 8


def profile_report(
    found: Profile, advice: Sequence[Advice], table: Table, subjects: Sequence[Subject], call: Call
) -> Report:
    sections = _sections(found, advice, table, subjects, call)
    return Report(f"A profile of {table.name}", subtitle(table, found.rows), sections)


def _sections(
    found: Profile, advice: Sequence[Advice], table: Table, subjects: Sequence[Subject], call: Call
) -> Iterator[Section]:
    blocks = [*data.cleaning_blocks(found.cleaning), *data.summaries(found.columns)]
    if advice:
        blocks += [Text("Advice", "heading"), _advice(advice)]
    yield Section("The summary", ideas.PROFILED, blocks)
    portrait = portray_profile(found, table, subjects)
    paired = data.pair_panel(portrait, _paired(portrait), "How the columns move together")
    yield Section("The data", ideas.SHAPES, [*_distributions(portrait), *paired])
    if portrait.drawable:
        yield data.scaling_section(portrait, table.locate)
    changes = {c.term: c for c in (*portrait.written_changes(), *portrait.suggested_changes())}
    drawn = [
        (change, list(column_charts.before_and_after(change, None)))
        for change in list(changes.values())[: data.MOST_CHANGES]
    ]
    if drawn:
        yield Section("Transforms", ideas.TRANSFORMS, data.change_blocks(drawn))
    yield repeat_section(call, table)


def _advice(advice: Sequence[Advice]) -> Facts:
    topics: dict[str, list[str]] = {}
    for each in advice:
        topics.setdefault(each.topic.capitalize(), []).append(each.text)
    for sentences in topics.values():
        if (more := len(sentences) - _MOST_HINTS) > 1:
            sentences[_MOST_HINTS:] = [f"And {more:,} more, in --json."]
    return Facts(topics)


def _paired(portrait: Portrait) -> list[ColumnProfile]:
    """With no target to go by, those in the strongest correlations; in the table's order."""
    strongest = [name for p in portrait.correlations.strongest for name in (p.first, p.second)]
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(strongest))}
    ranked = sorted(portrait.drawable, key=lambda column: ranks.get(column.name, len(ranks)))
    chosen = {column.name for column in ranked[: column_charts.MOST_PAIRED]}
    return [column for column in portrait.drawable if column.name in chosen]


def _distributions(portrait: Portrait) -> list[Block]:
    columns = [c for c in portrait.columns if c.role is None]
    found = (column_charts.distribution(portrait, c) for c in columns[:_MOST_COLUMNS])
    panels = [panel for panel in found if panel]
    first, rest = panels[:_OPEN_COLUMNS], panels[_OPEN_COLUMNS:]
    more = [Gallery([Chart("histograms", rest)])] if rest else []
    return [
        Gallery([Chart("histograms", first)]),
        *folded(counted(len(rest), "more column"), more),
        *data.notes(
            f"The first {_MOST_COLUMNS} of {len(columns):,} columns are drawn."
            * (len(columns) > _MOST_COLUMNS),
            f"Numbers are drawn from a sample of {portrait.sample_rows:,} rows."
            * (portrait.sample_rows < portrait.rows),
        ),
    ]
