"""The work of `unbend.transform`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from unbend.errors import UnbendError
from unbend.model import storage
from unbend.model.model import finite
from unbend.model.transforms import Definition, Transforms, learn_transforms
from unbend.options import File, Notify, ReadOptions
from unbend.passes.blocks import Block, Floats
from unbend.tables.extend import extend
from unbend.tables.inputs import Input, inputs_at
from unbend.tables.open import open_table
from unbend.tables.table import ColumnReading, Table
from unbend.terms.expressions import Column
from unbend.terms.inverse import Inverse
from unbend.terms.learning import distinct
from unbend.terms.variables import Factor

_CLASH = "Choose another name, or give the new columns a --prefix."


class _Step(NamedTuple):
    reads: Sequence[str]
    evaluate: Callable[[Block], Iterable[tuple[str, Floats]]]
    definition: Definition


class _Trouble(NamedTuple):
    """In one block."""

    first: int  # The position of the first row that has it.
    rows: int
    wording: str


class NewColumns(NamedTuple):
    table: Table
    steps: Sequence[_Step]
    protected: Sequence[Input]  # Files that the output must not replace.
    prefix: str = ""  # If it is not in their names already.
    estimates: Sequence[str] = ()  # What was learned, in words.

    @classmethod
    def learned(
        cls,
        data: Any,
        terms: Sequence[str],
        columns: Sequence[str],
        prefix: str,
        save: File | None,
        reading: ReadOptions,
    ) -> Self:
        table = open_table(data, reading, every_row=True)
        found = learn_transforms(table, terms, columns, prefix)
        if save is not None:  # First, so that it is written even if the table's reader leaves.
            for name in distinct(each.names for each in found.definitions):
                if name in table.columns:
                    raise UnbendError(f'{table.name} already has a column "{name}". {_CLASH}')
            storage.save(found, save, table.inputs)
        estimates = [f"{each.name} = {each.learned}" for each in found.definitions if each.learned]
        return cls(table, _making(found), inputs_at(save) if save else (), estimates=estimates)

    @classmethod
    def loaded(cls, data: Any, path: File, invert: bool, prefix: str, reading: ReadOptions) -> Self:
        saved = storage.load(path, Transforms)
        made = [ColumnReading(each.name, "number") for each in saved.definitions if each.origin]
        table = open_table(data, reading, made if invert else saved.readings, every_row=True)
        steps = _undoing(saved, table) if invert else _making(saved)
        return cls(table, steps, inputs_at(path), prefix)

    def add(self, output: File | None, notify: Notify) -> Any:
        table = self.table
        names = [table.resolve(name) for name in distinct(step.reads for step in self.steps)]
        troubles: list[_Trouble] = []  # Appending is safe from any thread.
        compute = partial(_compute, self.steps, self.prefix, troubles)
        extended = extend(
            table, compute, names, output=output, protect=self.protected, clash_advice=_CLASH
        )
        if notify:
            read = (note.text for note in table.notes_on(names))
            for note in (*read, *self.estimates, *_worded(troubles, table)):
                notify(note)
        return extended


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
    steps: Sequence[_Step], prefix: str, troubles: list[_Trouble], block: Block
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
            if rows.any():
                troubles.append(_Trouble(int(block.positions[rows.argmax()]), rows.sum(), wording))
    return added


def _worded(troubles: list[_Trouble], table: Table) -> Iterator[str]:
    """Each once, in the order of their first rows."""
    counts = Counter[str]()
    firsts: dict[str, int] = {}
    for first, rows, wording in sorted(troubles, key=lambda trouble: trouble.first):
        counts[wording] += rows
        firsts.setdefault(wording, first)
    for wording, count in counts.items():
        many = f"{count:,} rows, from " if count > 1 else ""
        yield f"{wording}, in {many}{table.locate(firsts[wording])}."
