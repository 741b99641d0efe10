"""The part of a model that a change to some columns can move."""

from msgspec.structs import replace

from unbend.model.model import Model, fitted_values
from unbend.passes.blocks import Block, Floats
from unbend.terms.design import Design, Evaluated


class Touched:
    """The terms of a design, and its offset, that read any of some columns."""

    def __init__(self, whole: Design, columns: frozenset[str]) -> None:
        self.columns = columns
        self.terms = sorted({k for name in columns for k in whole.terms_with.get(name, ())})
        self.design, self.places = whole.only(self.terms)
        if whole.offset and columns & {*whole.offset.columns}:
            self.design = replace(self.design, offset=whole.offset)
        self._readers = {i: v for i, v in self.design.used.items() if columns & {*v.columns}}

    def redone(self, block: Block, before: Evaluated) -> Evaluated:
        """The variables on a changed block, given those on the rows as they were."""
        return before | {i: variable.evaluate(block) for i, variable in self._readers.items()}

    def fitted(self, model: Model, block: Block, evaluated: Evaluated | None = None) -> Floats:
        """What these terms add to each row's fitted value."""
        return fitted_values(self.design, 0, model.slopes[self.places], block, evaluated)
