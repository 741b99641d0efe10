"""The work of `unbend.transform`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unbend.errors import UnbendError
from unbend.model import storage
from unbend.model.model import finite
from unbend.model.transforms import Definition, Transforms, learn_transforms
from unbend.options import File, Notify, ReadOptions
from unbend.passes.blocks import Block, Floats
from unbend.tables.extend import extend
from unbend.tables.inputs import inputs_at
from unbend.tables.open import open_table
from unbend.tables.table import ColumnReading, Table
from unbend.tables.wording import counted
from unbend.terms.expressions import Column
from unbend.terms.inverse import Inverse
from unbend.terms.learning import distinct
from unbend.terms.variables import Factor

_CLASH = "Choose another name, or give the new columns a --prefix."
# By its wording, for each block that has it: the position of the first row, and how many rows.
_Troubles = dict[str, list[tuple[int, int]]]


class _Step(NamedTuple):
    reads: Sequence[str]
    evaluate: Callable[[Block], Iterable[tuple[str, Floats]]]
    definition: Definition


def transform_table(
    data: Any,
    terms: Sequence[str],
    columns: Sequence[str],
    save: File | None,
    load: File | None,
    invert: bool,
    prefix: str,
    output: File | None,
    notify: Notify,
    reading: ReadOptions,
) -> Any:
    notes = []
    if load is None:
        table = open_table(data, reading, every_row=True)
        learned = learn_transforms(table, terms, columns, prefix)
        prefix = ""  # It is in their names now.
        notes = [f"{each.name} = {each.learned}" for each in learned.definitions if each.learned]
        if save is not None:  # First, so that it is written even if the table's reader leaves.
            _save(learned, table, save)
    else:
        learned = storage.load(load, Transforms)
        made = [ColumnReading(each.name, "number") for each in learned.definitions if each.origin]
        table = open_table(data, reading, made if invert else learned.readings, every_row=True)
    steps = _undoing(learned, table) if invert else _making(learned)
    names = [table.resolve(name) for name in distinct(step.reads for step in steps)]
    troubles: _Troubles = defaultdict(list)
    compute = partial(_compute, steps, prefix, troubles)
    protect = inputs_at(file) if (file := load or save) else ()
    extended = extend(table, compute, names, output=output, protect=protect, clash_advice=_CLASH)
    for wording, found in sorted(troubles.items()):
        firsts, counts = zip(*found, strict=True)
        rows = counted(sum(counts), "row")
        notes.append(f"{wording}, in {rows}, from {table.locate(min(firsts))}.")
    if notify:
        for note in [each.text for each in table.notes_on(names)] + notes:
            notify(note)
    return extended


def _save(learned: Transforms, table: Table, path: File) -> None:
    for name in distinct(each.names for each in learned.definitions):
        if name in table.columns:
            raise UnbendError(f'{table.name} already has a column "{name}". {_CLASH}')
    storage.save(learned, path, table.inputs)


def _making(learned: Transforms) -> list[_Step]:
    return [_Step(each.variable.columns, each.evaluate, each) for each in learned.definitions]


def _undoing(learned: Transforms, table: Table) -> list[_Step]:
    origins = [(each, each.origin) for each in learned.definitions if each.origin]
    if not origins:
        raise UnbendError("None of the saved terms can be undone: each needs one numeric column.")
    present = [(each, origin) for each, origin in origins if each.name in table.columns]
    sources = Counter(origin.column for _, origin in present)

    def step(each: Definition, column: str, inverse: Inverse) -> _Step:
        name = column if sources[column] == 1 else f"{column}_from_{each.name}"
        return _Step([each.name], lambda b: [(name, inverse.apply(b.numbers(each.name)))], each)

    # With none present, the first is asked for, so that the message names it.
    return [step(d, o.column, Inverse(Column(o.column), o.steps)) for d, o in present or origins]


def _compute(
    steps: Sequence[_Step], prefix: str, troubles: _Troubles, block: Block
) -> dict[str, Floats]:
    added = {}
    for reads, evaluate, definition in steps:
        for name, values in evaluate(block):
            added[prefix + name] = values = finite(values)
        missing = np.logical_or.reduce([block.missing(column) for column in reads])
        found = {f'"{name}" has no finite value, and is left empty': np.isnan(values) & ~missing}
        if isinstance(factor := definition.variable, Factor):
            wording = f"{factor.label} has an unseen level, given the average of the others"
            found[wording] = factor.unseen(block)
        for wording, rows in found.items():
            if rows.any():  # Appending is safe from any thread.
                troubles[wording].append((int(block.positions[rows.argmax()]), rows.sum()))
    return added
