"""JSON Lines, and a JSON list of records. The fields of a nested record become "outer.inner"."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Ints
from unbend.passes.hashing import scramble
from unbend.passes.threads import ordered_map
from unbend.tables.formats.memory import KEYS_ADVICE, open_memory
from unbend.tables.formats.spans import Span, as_array
from unbend.tables.limits import require_extent
from unbend.tables.names import name_columns
from unbend.tables.sheet import POINTED, Piece, Rows, Sheet, matching

_DEEPEST = 100
_STRING = re.compile(rb'"(?:[^"\\\n]|\\.)*+"')
_COMMENT = re.compile(rb"(?m)^(?:#|//|```).*")
_NOT_FINITE = re.compile(rb"(" + _STRING.pattern + rb")|NaN|-?Infinity")
_OPENING = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_WHOLE_TABLE = re.compile(rb'\s*\{\s*"[^"]*"\s*:\s*[\[{]')
_FAULTS = pl.exceptions.PolarsError, pl.exceptions.PanicException
_TOKEN = r'"(?:[^"\\\n]|\\.)*"\s*:?|[{}]'
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")] = 1
_STEP[list(b"]}")] = -1


def open_records(spans: Sequence[Span]) -> Sheet | None:
    """None if the text is not JSON."""
    content = spans[0].content
    whole = spans[0]._replace(size=content.size - spans[0].start)
    if not (opening := _OPENING.match(_COMMENT.sub(b"", content.read(whole.start, 1000)))):
        return None
    if table := _one_object(whole):
        return open_memory(table, content.name, "record")
    pieces: list[Piece]
    is_list = bool(opening[1])
    if is_list or len(spans) == 1:
        fields, rows = _parse(whole, is_list=is_list)
        pieces = [rows.as_piece]
    else:  # A field may first appear on the last line.
        found = ordered_map(lambda span: _parse(span)[0], spans)
        fields = list(dict.fromkeys(name for some in found for name in some))
        pieces = [partial(lambda span, _: _parse(span, fields)[1], span) for span in spans]
    names, notes = name_columns(fields)
    return Sheet(content.name, names, pieces, notes, portable=content.is_file and len(pieces) > 1)


def _one_object(span: Span) -> Mapping[str, Any] | None:
    """A whole table in one object, as pandas' `to_json` writes it, and not one nested record."""
    head = span.content.read(span.start, 2**20)
    if not _WHOLE_TABLE.match(head) or re.search(rb"\}\s*\n\s*\{", head):
        return None
    data = _standard(span)
    try:
        whole = msgspec.json.decode(data, type=dict[str, dict[str, object] | list[object]])
    except ValueError:
        return None
    alike = len({frozenset(c) if isinstance(c, dict) else len(c) for c in whole.values()}) == 1
    return whole if alike or ("data" in whole and whole.keys() & {"columns", "schema"}) else None


def _parse(span: Span, fields: Sequence[str] = (), is_list: bool = False) -> tuple[list[str], Rows]:
    """The span's own fields; and its records, in those or else in `fields`."""
    data = _standard(span)
    name = span.content.name
    _require_few_keys(data, name)
    lines: range | Ints = range(span.line, span.line + span.height(data))
    if is_list:
        frame = _read_list(data, f"{name} is truncated, or is not a JSON list of like records.")
        lines = range(1, len(frame) + 1)
    else:
        frame = _read_lines(data, span)
    if len(frame) != len(lines):
        lines = span.line + np.flatnonzero([*map(len, map(bytes.strip, data.split(b"\n")))])
    found = dict(_leaves(frame))
    absent = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    columns = [found.get(field, absent) for field in fields or found]
    exact = {at for at, cells in enumerate(columns) if _had_numbers(cells, data)}
    return list(found), Rows(list(columns), lines, {}, exact, "record" if is_list else "line")


def _had_numbers(cells: pl.Series, data: bytes) -> bool:
    """Polars turns a field's numbers into text if any of its values is text."""
    pointed = cells.filter(matching(cells, POINTED))[:3]
    return any(f'"{cell}"'.encode() not in data for cell in pointed)


def _read_lines(data: bytes, span: Span) -> pl.DataFrame:
    with suppress(*_FAULTS):
        return pl.read_ndjson(data, infer_schema_length=None)
    lines = [line.strip() for line in data.split(b"\n")]
    for number, line in enumerate(lines, span.line):
        try:
            msgspec.json.decode(line or b"{}", type=dict)
        except ValueError:
            raise span.refusal(
                number,
                "is not one whole JSON record. If the file is not truncated, write one {...} on"
                " each line",
            ) from None
    # Only the reader of lists takes true for 1 in a field of numbers.
    refusal = f"{span.content.name} has a field that is nested on some lines only. Flatten it."
    return _read_list(b"[%b]" % b",".join(filter(None, lines)), refusal)


def _read_list(data: bytes, refusal: str) -> pl.DataFrame:
    try:
        return pl.read_json(data, infer_schema_length=None)
    except _FAULTS:
        raise UnbendError(refusal) from None


def _leaves(frame: pl.DataFrame, prefix: str = "") -> Iterator[tuple[str, pl.Series]]:
    for cells in frame:
        if cells.dtype == pl.Struct:
            yield from _leaves(cells.struct.unnest(), f"{prefix}{cells.name}.")
        else:
            yield prefix + cells.name, cells


def _require_few_keys(data: bytes, name: str) -> None:
    """Each path of keys becomes a column, even one that a single record has."""
    tokens = pl.Series([data.decode(errors="replace")]).str.extract_all(_TOKEN)[0]
    opens = (tokens == "{").to_numpy()
    depths = np.cumsum(opens.astype(np.int8) - (tokens == "}").to_numpy(), dtype=np.int32)
    records = np.count_nonzero(opens & (depths == 1))
    is_key = tokens.str.ends_with(":").to_numpy()
    paths = tokens.filter(is_key).hash().to_numpy(writable=True)
    depths = depths[is_key]
    for depth in range(2, depths.max(initial=0) + 1):
        outer = np.flatnonzero(depths < depth)
        inner = np.flatnonzero(depths == depth)
        if len(outer):
            paths[inner] ^= scramble(paths[outer[outer.searchsorted(inner) - 1]])
    require_extent(name, int(records), pl.Series(paths).n_unique(), len(paths), KEYS_ADVICE)


def _standard(span: Span) -> bytes:
    """Without comment lines, and with null for the NaN and Infinity that Python writes."""
    data = span.read()
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_FINITE.sub(lambda found: found[1] or b"null", data)
    data = _COMMENT.sub(b"", data)
    if _depth(data) > _DEEPEST and _depth(_STRING.sub(b"", data)) > _DEEPEST:
        name = span.content.name
        raise UnbendError(f"{name} nests more than {_DEEPEST} levels deep. Flatten its records.")
    return data


def _depth(text: bytes) -> int:
    steps = _STEP[as_array(text)]
    return np.cumsum(steps[steps != 0]).max(initial=0)
