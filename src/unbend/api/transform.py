"""`unbend.transform`: the table with new columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from unbend.api.keywords import known_keywords
from unbend.errors import UnbendError
from unbend.model import storage
from unbend.model.model import finite
from unbend.model.storage import File
from unbend.model.transforms import Definition, Transforms, learn_transforms
from unbend.options import Names, ReadOptions, as_names
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.threads import computing
from unbend.tables.extend import extend
from unbend.tables.inputs import inputs_at
from unbend.tables.open import open_table
from unbend.tables.table import ColumnReading, Table
from unbend.terms.expressions import Column
from unbend.terms.inverse import Inverse
from unbend.terms.learning import distinct
from unbend.terms.variables import Factor

_CLASH = "Choose another name, or give the new columns a --prefix."


@known_keywords
def transform(
    data: Any,
    *terms: str,
    columns: Names = (),
    save: File | None = None,
    load: File | None = None,
    invert: bool = False,
    prefix: str = "",
    output: File | None = None,
    notify: Callable[[str], None] | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """`data` with a new column for each "NAME = TERM", such as "z = zscore(wt)".

    A `.` in a term stands for each of `columns`, or for each numeric column: "z = zscore(.)" adds
    z_mpg, z_wt and so on. `save` keeps what was learned; `load`, in place of terms, applies that to
    other rows, or with `invert` turns the new columns back into the original ones.

    Returns the kind of table that it was given, or writes the file `output`. A cell is empty where
    its term has no finite value; `notify=print` counts those, and shows what was learned.
    """
    _check_request(terms, bool(columns or save), load, invert)
    saved = None if load is None else storage.load(load, Transforms)
    inputs = () if load is None else inputs_at(load)
    with computing(reading.get("threads")):
        readings = _readings(saved, invert) if saved else ()
        table = open_table(data, reading, readings, every_row=True)
        learned = saved or learn_transforms(table, terms, as_names(columns), prefix)
        steps = _undoing(learned, table) if invert else _making(learned)
        job = _Job(steps, prefix if saved else "")
        names = [table.resolve(name) for name in distinct(step.reads for step in steps)]
        if save is not None:  # First, so that it is written even if the table's reader leaves.
            _refuse_clashes(learned, table)
            storage.save(learned, save, table.inputs)
            inputs += inputs_at(save)
        extended = extend(
            table, job.compute, names, output=output, protect=inputs, clash_advice=_CLASH
        )
    if notify:
        read = [note.text for note in table.notes_on(names)]
        found = [f"{d.name} = {d.learned}" for d in learned.definitions if d.learned and not saved]
        for note in (*read, *found, *job.notes(table)):
            notify(note)
    return extended


def _check_request(terms: Sequence[str], learning: bool, load: File | None, invert: bool) -> None:
    if not all(isinstance(term, str) for term in terms):
        raise UnbendError('Give each term as its own text: transform(data, "a = log(x)", ...).')
    if load is None and invert:
        raise UnbendError("--invert needs --load FILE, with a file that --save wrote.")
    if load is None and not terms:
        raise UnbendError('Name a new column, as in "z = zscore(x)", or give --load FILE.')
    if load is not None and (terms or learning):
        raise UnbendError(
            "--load applies what was saved; give no term, --column or --save with it."
        )


def _readings(saved: Transforms, invert: bool) -> Sequence[ColumnReading]:
    if not invert:
        return saved.readings
    return [ColumnReading(each.name, "number") for each in saved.definitions if each.origin]


def _refuse_clashes(learned: Transforms, table: Table) -> None:
    for name in distinct(definition.names for definition in learned.definitions):
        if name in table.columns:
            raise UnbendError(f'{table.name} already has a column "{name}". {_CLASH}')


@dataclass(frozen=True)
class _Step:
    reads: tuple[str, ...]
    evaluate: Callable[[Block], Iterator[tuple[str, Floats]]]
    definition: Definition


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
        return _Step(
            (each.name,), lambda b: iter([(name, inverse.apply(b.numbers(each.name)))]), each
        )

    # With none present, the first is asked for, so that the message names it.
    return [step(d, o.column, Inverse(Column(o.column), o.steps)) for d, o in present or origins]


@dataclass(frozen=True)
class _Job:
    steps: list[_Step]
    prefix: str
    # For each block and trouble: its wording, how many rows, and the first. Threads only append.
    troubles: list[tuple[str, int, int]] = field(default_factory=list)

    def compute(self, block: Block) -> dict[str, Floats]:
        def record(wording: str, rows: Mask) -> None:
            if rows.any():
                self.troubles.append((wording, int(rows.sum()), block.positions[rows.argmax()]))

        added = {}
        for step in self.steps:
            missing = np.logical_or.reduce([block.missing(name) for name in step.reads])
            variable = step.definition.variable
            for name, values in step.evaluate(block):
                added[self.prefix + name] = values = finite(values)
            record(f'"{name}" has no finite value, and is left empty', np.isnan(values) & ~missing)
            if isinstance(variable, Factor):
                wording = f"{variable.label} has an unseen level, given the average of the others"
                record(wording, variable.unseen(block))
        return added

    def notes(self, table: Table) -> Iterator[str]:
        found: dict[str, tuple[int, int]] = {}
        for wording, count, position in sorted(self.troubles, key=lambda trouble: trouble[2]):
            total, first = found.get(wording, (0, position))
            found[wording] = total + count, first
        for wording, (count, first) in found.items():
            rows = f"{count:,} rows, from " if count > 1 else ""
            yield f"{wording}, in {rows}{table.locate(int(first))}."
