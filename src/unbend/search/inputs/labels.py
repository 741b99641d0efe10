"""Numbers that name things, such as a hospital's or a party's, which `fit` takes as categories."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from unbend.options import FitOptions
from unbend.passes.blocks import Block
from unbend.tables.roles import numbered_labels
from unbend.tables.table import Note, Table
from unbend.tables.wording import quoted
from unbend.terms.formula import parse_target
from unbend.terms.matching import as_labels


def with_labels(table: Table, target: str, options: FitOptions, declared: Collection[str]) -> Table:
    """A column stays a number if its kind was `declared`, or if the request computes with it."""
    # A forecast finds its series among numbers too, and gives them back as numbers.
    if options.folds.time or not (isinstance(target, str) and (labels := numbered_labels(table))):
        return table
    formula = parse_target(target, table)
    computed = [formula.response, *formula.offsets, *(v for v in formula.variables if not v.bare)]
    numbers = {name for each in computed for name in each.columns}
    given = filter(None, [*declared, options.weights])
    numbers.update(filter(None, map(table.find, given)))
    origins = (each.origin for each in table.columns.values() if each.origin)
    numbers.update(reading.name for origin in origins for reading in origin.readings)
    names = [name for name in labels if name not in numbers]
    if not names:
        return table
    return replace(
        table,
        source=table.source.mapped(partial(_labelled, names)),
        columns=table.columns | {n: table.columns[n].replace(kind="category") for n in names},
        notes=(*table.notes, *map(_note, names)),
    )


def _labelled(names: Collection[str], block: Block) -> Block:
    labels = {name: as_labels(block.numbers(name)) for name in names if name in block.columns}
    return Block({**block.columns, **labels}, block.positions)


def _note(name: str) -> Note:
    return Note(
        name,
        f"Took the numbers in {quoted(name)} as labels. If they are amounts, add"
        f" --as {quoted(f'{name}=number')}.",
    )
