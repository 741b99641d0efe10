"""Opening whatever the user calls data."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from unbend.errors import UnbendError
from unbend.options import ReadOptions
from unbend.passes.pieces import Workers
from unbend.tables.account import Locator, write_notes
from unbend.tables.cells.decide import Wishes
from unbend.tables.cells.survey import MOST_WORDS
from unbend.tables.formats.memory import is_from, open_dask, open_memory
from unbend.tables.inputs import inputs_of
from unbend.tables.join import join_sheets, rename_sheet
from unbend.tables.originals import original_cells, with_headings
from unbend.tables.reading import Reader, TypedRows, read_pieces
from unbend.tables.sheet import Purpose
from unbend.tables.spelling import Respellings, find_slips, respelled
from unbend.tables.table import ColumnReading, Note, Table
from unbend.tables.wishes import check_options, gather_wishes, match_readings
from unbend.tables.wording import quoted

_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")


def open_table(
    data: Any,
    options: ReadOptions,
    readings: Sequence[ColumnReading] = (),
    *,
    every_row: bool = False,
    as_written: bool = False,
) -> Table:
    """Read and clean `data`. Columns that `readings` names are read that way, under that name.

    `every_row` keeps rows of empty cells, for results that go beside the rows. With `as_written`,
    as in R, no level joins another and none is taken for stray text.
    """
    check_options(options)
    in_files, paths = isinstance(data, str | os.PathLike), []
    on_dask = is_from("dask.dataframe", "DataFrame", data)
    if in_files:
        from unbend.tables.formats.files import open_files
        from unbend.tables.formats.folders import find_files, with_keys

        paths = [] if data == "-" else find_files(data)
        purpose = Purpose([reading.name for reading in readings], every_row)
        sheets = open_files(paths, options, purpose)
        sheets = with_keys(sheets, paths, data)
    else:
        sheets = [open_dask(data) if on_dask else open_memory(data)]
    sheet = join_sheets(sheets, os.fspath(data)) if len(sheets) > 1 else sheets[0]
    sheet = rename_sheet(sheet, match_readings(sheet, readings))
    wishes = gather_wishes(sheet, options, readings, as_written=as_written)

    scheduler, cluster = options.get("scheduler"), None
    if on_dask or (scheduler and sheet.portable):
        from unbend.passes.cluster import Cluster

        cluster = Cluster(scheduler)
    elif scheduler:
        local = "Worked on this machine: Dask's workers can read only UTF-8 text and Parquet files."
        sheet = replace(sheet, notes=(*sheet.notes, local))

    commas = wishes.decimal == "," or any(reading.decimal == "," for reading in readings)
    alone = len(sheets) == 1 and not readings and wishes.decimal != "."
    proven = sheet.commas if alone else frozenset()
    reader = Reader(wishes, sheet.typed, sheet.doubt_points or commas, proven)
    outcome = read_pieces(sheet.pieces, list(sheet.titles), reader, cluster)
    if not outcome.source.rows and not readings:
        raise UnbendError(f"There are column names in {sheet.name}, but no rows.")
    _check_kinds(outcome, wishes)

    titles = {
        name: title
        for name, title in sheet.titles.items()
        if title
        or name in wishes.saved
        or outcome.surveys[name].filled
        or outcome.surveys[name].markers
    }
    if not every_row:  # As in memory, pandas' row numbers are no column.
        numbers = {name for name in titles if outcome.readings[name].kind == "number"}
        titles = {n: t for n, t in titles.items() if not (n in numbers and _INDEX.fullmatch(n))}
    slips, spelling_notes = _slips(outcome, wishes)
    locate = Locator(sheets, outcome.accounts)
    return Table(
        name=sheet.name,
        source=respelled(outcome.source, slips),
        columns=with_headings(outcome.readings, titles),
        notes=(*write_notes(sheet, titles, outcome, wishes, locate), *spelling_notes),
        locate=locate,
        paths=tuple(path.absolute() for path in paths),
        inputs=inputs_of(data, paths),
        cells=partial(original_cells, sheet, list(titles), cluster or Workers()),
        titles=titles,
        native=None if in_files else data,
        empty=frozenset(name for name in titles if outcome.surveys[name].is_empty),
    )


def _slips(outcome: TypedRows, wishes: Wishes) -> tuple[Respellings, list[Note]]:
    """A model matches new levels to its own, so its columns need none of this."""
    slips: dict[str, dict[str, str]] = {}
    notes = []
    for name, survey in () if wishes.saved else outcome.surveys.items():
        counted_whole = 1 < len(survey.words) < MOST_WORDS
        if counted_whole and outcome.readings[name].kind == "category" and name not in wishes.kinds:
            found, sentences = find_slips(survey.words, as_written=wishes.as_written)
            slips |= {name: found} if found else {}
            notes += [Note(name, f"{quoted(name)}: {sentence}") for sentence in sentences]
    return slips, notes


def _check_kinds(outcome: TypedRows, wishes: Wishes) -> None:
    """Refuse an --as, or a model's reading of dates, that the cells cannot settle."""
    for name in (*wishes.kinds, *wishes.saved):
        reading, survey = outcome.readings[name], outcome.surveys[name]
        if reading.kind == "date" and survey.possible and not reading.date_order:
            raise UnbendError(
                f'In the dates of "{name}", either the day or the month could come first.'
                " Give --date-order dmy or mdy."
            )
        found = [a.findings.get(name, {}).get("unreadable") for a in outcome.accounts]
        strange = [sightings for sightings in found if sightings]
        if name not in wishes.saved and strange and sum(s.count for s in strange) >= survey.filled:
            raise UnbendError(
                f'--as {name}={reading.kind}: no cell of "{name}" is a {reading.kind}; the first is'
                f" {quoted(strange[0].first[0][1])}."
            )
