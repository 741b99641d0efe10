"""Things that are reported and kept: repeated rows, and numbers that look like codes."""

import re
from collections.abc import Sequence
from functools import partial
from operator import add

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.hashing import Keys, row_keys
from unbend.passes.source import Names
from unbend.tables.table import Note, Table
from unbend.tables.wording import counted, quoted

_MOST_KEYS = 2_000_000
_TRIED_COLUMNS = 16
# Nines, and round negative numbers.
_CODE = re.compile(r"-9+(\.9+)?|9{2,}(\.9+)?|-?9{2,}[78]|-1|-[1-9]00+|-(77|88)\d*")


def duplicate_rows(table: Table) -> Note | None:
    """Beyond two million rows, estimated from a share of the rows' hashes, which keeps pairs."""
    source = table.source
    share = min(_MOST_KEYS / max(source.rows, 1), 1)
    limit = np.uint64(min(int(share * 2**64), 2**64 - 1))

    def hashes(columns: Sequence[str], block: Block) -> list[tuple[Keys, Ints]]:
        keys = row_keys(block, columns)
        return [(keys[keys <= limit], block.positions[keys <= limit])]

    every = tuple(table.columns)
    # A few columns of a wide table mostly show that no row repeats.
    for columns in dict.fromkeys([every[:: len(every) // _TRIED_COLUMNS + 1], every]):
        parts = source.map_merge(partial(hashes, columns), add, columns)
        keys, positions = map(np.concatenate, zip(*parts, strict=True))
        ordered = np.sort(keys)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(repeated) or not columns:
            return None
    suspects = np.flatnonzero(np.isin(keys, repeated))
    again = np.delete(suspects, np.unique(keys[suspects], return_index=True)[1])[0]
    original = np.argmax(keys == keys[again])
    count = min(round(len(repeated) / share), source.rows - (len(keys) - len(repeated)))
    text = (
        f"Kept {'about ' if share < 1 else ''}{counted(count, 'duplicate row')}: "
        f"{table.locate(int(positions[again]))} repeats {table.locate(int(positions[original]))}"
        f"{', for one' if count > 1 else ''}."
    )
    return Note(None, text)


def likely_codes(table: Table, names: Names = None) -> tuple[Note, ...]:
    """Values such as -999 that lie far beyond the rest of their column."""
    wanted = table.columns if names is None else names
    numeric = [name for name in wanted if table.columns[name].kind == "number"]
    ends = _ends(table, [(name, None) for name in numeric])
    suspects = [
        (name, value)
        for name, (low, high, _) in zip(numeric, ends, strict=True)
        for value in dict.fromkeys((low, high))
        if _CODE.fullmatch(f"{value:.15g}")
    ]
    notes = []
    for (name, value), (low, high, count) in zip(suspects, _ends(table, suspects), strict=True):
        far = max(low - value, value - high) > (high - low) / 2 and abs(value) > 1
        lone_negative = value < 0 <= low and (abs(value) > 1 or (count > 1 and high - low > 5))
        clear = value < 0 or value > (1.2 if count > 1 else 3) * high
        if low < high and (far or lone_negative) and clear:
            code = f"{value:.15g}"
            text = (
                f"{quoted(name)}: {code} in {counted(int(count), 'row')} looks like a code; the"
                f" rest run from {low:.6g} to {high:.6g}. If it means missing, give"
                f" --missing {quoted(f'{name}={code}')}."
            )
            notes.append(Note(name, text))
    return tuple(notes)


def _ends(table: Table, subjects: Sequence[tuple[str, float | None]]) -> Floats:
    """For each column and value, the least and greatest other value, and the value's count."""
    if not subjects:
        return np.empty((0, 3))

    def summarize(block: Block) -> Floats:
        ends = []
        for name, value in subjects:
            values = block.numbers(name)
            rest = values if value is None else values[values != value]
            low = np.fmin.reduce(rest, initial=np.inf)
            high = np.fmax.reduce(rest, initial=-np.inf)
            ends.append((low, high, len(values) - len(rest)))
        return np.array(ends)

    def merge(a: Floats, b: Floats) -> Floats:
        return np.choose([0, 1, 2], [np.minimum(a, b), np.maximum(a, b), a + b])

    return table.source.map_merge(summarize, merge, list(dict.fromkeys(n for n, _ in subjects)))
