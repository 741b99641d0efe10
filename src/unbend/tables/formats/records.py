"""JSON Lines, and a JSON list of records. The fields of a nested record become "outer.inner"."""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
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
from unbend.tables.sheet import POINTED, Loaded, Piece, Rows, Sheet, nameless

_DEEPEST = 100
_STRING = re.compile(rb'"(?:[^"\\\n]|\\.)*+"')
_COMMENT = re.compile(rb"(?m)^(?:#|//|```).*")
_NOT_FINITE = re.compile(rb"(" + _STRING.pattern + rb")|NaN|-?Infinity")
_WHOLE_TABLE = re.compile(rb'\s*\{\s*"[^"]*"\s*:\s*[\[{]')
_TOKEN = r'"(?:[^"\\\n]|\\.)*"\s*:?|[{}]'
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


@dataclass(frozen=True)
class _Records(Piece):
    span: Span
    titles: dict[str, str]

    def read(self, as_text: Collection[str]) -> Rows:
        return _named(*_parse_lines(self.span), self.titles, [self.span])


def looks_like_json(head: bytes) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', _COMMENT.sub(b"", head)) is not None


def open_records(spans: Sequence[Span]) -> Sheet:
    content = spans[0].content
    if table := _one_object(spans):
        return replace(open_memory(table), name=content.name, place="record")
    listed = _COMMENT.sub(b"", content.read(spans[0].start, 1000)).lstrip().startswith(b"[")
    if listed or len(spans) == 1:
        frame, lines = _parse_list(spans) if listed else _parse_lines(spans[0])
        names, notes = name_columns(frame.columns)
        pieces = [Loaded(_named(frame, lines, names, spans))]
        return Sheet(content.name, names, pieces, notes, "record" if listed else "line")
    # A field may first appear on the last line.
    fields = ordered_map(lambda span: _parse_lines(span)[0].columns, spans)
    names, notes = name_columns(list(dict.fromkeys(name for some in fields for name in some)))
    portable = isinstance(content.holder, Path)
    return Sheet(
        content.name, names, [_Records(s, names) for s in spans], notes, "line", portable=portable
    )


def _one_object(spans: Sequence[Span]) -> Mapping[str, Any] | None:
    """A whole table in one object, as pandas' `to_json` writes it, and not one nested record."""
    head = spans[0].content.read(spans[0].start, 2**20)
    if not _WHOLE_TABLE.match(head) or re.search(rb"\}\s*\n\s*\{", head):
        return None
    data = _standard(b"".join(span.read() for span in spans))
    _require_shallow(data, spans[0].content.name)
    try:
        whole = msgspec.json.decode(data, type=dict[str, dict[str, object] | list[object]])
    except ValueError:
        return None
    alike = len({frozenset(c) if isinstance(c, dict) else len(c) for c in whole.values()}) == 1
    return whole if alike or ("data" in whole and whole.keys() & {"columns", "schema"}) else None


def _named(
    frame: pl.DataFrame, lines: range | Ints, titles: dict[str, str], spans: Sequence[Span]
) -> Rows:
    absent = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    columns = {name: frame.get_column(title, default=absent) for name, title in titles.items()}
    exact = frozenset(name for name, cells in columns.items() if _had_numbers(cells, spans))
    return Rows(dict(columns), lines, exact=exact)


def _had_numbers(cells: pl.Series, spans: Sequence[Span]) -> bool:
    """Polars turns a field's numbers into text if any of its values is text."""
    if cells.dtype != pl.String:
        return False
    pointed = cells.filter(nameless(cells).str.contains(POINTED))[:3]
    return any(all(f'"{cell}"'.encode() not in span.read() for span in spans) for cell in pointed)


def _parse_lines(span: Span) -> tuple[pl.DataFrame, range | Ints]:
    data, name = _standard(span.read()), span.content.name
    _require_shallow(data, name)
    _require_few_keys(data, name)
    try:
        frame = pl.read_ndjson(io.BytesIO(data), infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        for number, line in enumerate(lines := data.split(b"\n"), span.line):
            try:
                msgspec.json.decode(line.strip() or b"{}", type=dict)
            except ValueError:
                raise UnbendError(
                    f"Line {number} of {name} is not one whole JSON record. If the file is not"
                    " truncated, write one {...} on each line."
                ) from None
        # Only the reader of lists takes true for 1 in a field of numbers.
        refusal = f"{name} has a field that is nested on some lines only. Flatten it."
        frame = _read_list(b"[" + b",".join(filter(None, map(bytes.strip, lines))) + b"]", refusal)
    if len(frame) == span.breaks + (not data.endswith(b"\n")):
        return _flat(frame), range(span.line, span.line + len(frame))
    return _flat(frame), np.flatnonzero(
        list(map(bool, map(bytes.strip, data.split(b"\n"))))
    ) + span.line


def _parse_list(spans: Sequence[Span]) -> tuple[pl.DataFrame, range]:
    data, name = _standard(b"".join(span.read() for span in spans)), spans[0].content.name
    _require_shallow(data, name)
    _require_few_keys(data, name)
    frame = _read_list(data, f"{name} is truncated, or is not a JSON list of like records.")
    return _flat(frame), range(1, len(frame) + 1)


def _read_list(data: bytes, refusal: str) -> pl.DataFrame:
    try:
        return pl.read_json(io.BytesIO(data), infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UnbendError(refusal) from None


def _require_few_keys(data: bytes, name: str) -> None:
    """Each path of keys becomes a column, even one that a single record has."""
    tokens = pl.Series([data.decode(errors="replace")]).str.extract_all(_TOKEN)[0]
    opens = (tokens == "{").to_numpy()
    depths = np.cumsum(opens.astype(np.int8) - (tokens == "}").to_numpy(), dtype=np.int32)
    records = np.count_nonzero(opens & (depths == 1))
    is_key = tokens.str.ends_with(":").to_numpy()
    paths, depths = tokens.filter(is_key).hash().to_numpy(writable=True), depths[is_key]
    for depth in range(2, depths.max(initial=0) + 1):
        outer, inner = np.flatnonzero(depths < depth), np.flatnonzero(depths == depth)
        if len(outer):
            paths[inner] ^= scramble(paths[outer[outer.searchsorted(inner) - 1]])
    require_extent(name, int(records), pl.Series(paths).n_unique(), len(paths), KEYS_ADVICE)


def _standard(data: bytes) -> bytes:
    """Without comment lines, and with null for the NaN and Infinity that Python writes."""
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_FINITE.sub(lambda found: found[1] or b"null", data)
    return _COMMENT.sub(b"", data)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    def leaves(cells: pl.Series) -> list[pl.Series]:
        if cells.dtype != pl.Struct:
            return [cells]
        fields = (field.alias(f"{cells.name}.{field.name}") for field in cells.struct.unnest())
        return [leaf for field in fields for leaf in leaves(field)]

    return pl.DataFrame({leaf.name: leaf for cells in frame for leaf in leaves(cells)})


def _require_shallow(data: bytes, name: str) -> None:
    def depth(text: bytes) -> int:
        steps = _STEP[as_array(text)]
        return int(np.cumsum(steps[steps != 0]).max(initial=0))

    if depth(data) > _DEEPEST and depth(_STRING.sub(b"", data)) > _DEEPEST:
        raise UnbendError(f"{name} nests more than {_DEEPEST} levels deep. Flatten its records.")
