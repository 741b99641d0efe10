"""What `transform` learned: new columns that can be made again on other rows, or undone."""

from collections import Counter
from collections.abc import Iterator, Sequence

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.record import Record
from unbend.tables.table import ColumnReading, Table
from unbend.terms.compiler import compile_term, is_logical
from unbend.terms.expressions import Apply, Column
from unbend.terms.formula import column_syntax, parse_definition
from unbend.terms.inverse import learn_inverse
from unbend.terms.learn import learn_variable
from unbend.terms.learning import distinct, learn_each
from unbend.terms.names import quote
from unbend.terms.syntax import Syntax
from unbend.terms.transforms import AnyTransform, LogBase
from unbend.terms.variables import Factor, Numeric, Variable


class Derivation(Record):
    """A new column is `column` put through `steps`, from the last to the first."""

    column: str
    steps: tuple[AnyTransform, ...]


class Definition(Record):
    name: str
    variable: Variable
    origin: Derivation | None = None  # None where it cannot be undone.

    @property
    def names(self) -> list[str]:
        """One for each new column: `poly`, `ns` and `factor` make several."""
        gap = "_" if isinstance(self.variable, Factor) else ""
        start = len(self.variable.label)
        return [self.name + gap + name[start:] for name in self.variable.names]

    def evaluate(self, block: Block) -> Iterator[tuple[str, Floats]]:
        columns = self.variable.evaluate(block)
        return ((name, columns[k]) for k, name in enumerate(self.names))

    @property
    def learned(self) -> str | None:
        """The term with the numbers that it learned, if it is one transform of one column."""
        match self.variable:
            case Numeric(label, Apply(Column(name), transform)):
                text = transform.label(quote(name))
                return text if text != label and not isinstance(transform, LogBase) else None
        return None


class Transforms(Record):
    readings: tuple[ColumnReading, ...]
    definitions: tuple[Definition, ...]


def learn_transforms(
    table: Table, texts: Sequence[str], columns: Sequence[str], prefix: str
) -> Transforms:
    """`.` in a term stands for each of `columns`; with none given, for each numeric column."""
    named = [(prefix + name, term) for name, term in _named_terms(table, texts, columns)]
    definitions = learn_each(lambda pair: _definition(*pair, table), named, table.source)
    for name, count in Counter(name for each in definitions for name in each.names).items():
        if count > 1:
            raise UnbendError(f'Two new columns are named "{name}"; give each its own name.')
    read = distinct(term.columns for _, term in named)
    return Transforms(tuple(table.columns[name] for name in read), tuple(definitions))


def _definition(name: str, term: Syntax, table: Table) -> Definition:
    if is_logical(term):  # A test gives one column of 1 or 0, where a formula makes it a factor.
        return Definition(name, Numeric(term.label, compile_term(term)))
    variable = learn_variable(term)
    if isinstance(variable, Numeric):
        inverse = learn_inverse(variable.expression)
        if isinstance(inverse.target, Column) and table.columns[inverse.target.name].kind != "date":
            return Definition(name, variable, Derivation(inverse.target.name, inverse.steps))
    return Definition(name, variable)


def _named_terms(
    table: Table, texts: Sequence[str], columns: Sequence[str]
) -> Iterator[tuple[str, Syntax]]:
    numeric = [name for name, reading in table.columns.items() if reading.kind == "number"]
    each = list(map(table.resolve, columns)) or numeric
    dotted = False
    for text in texts:
        name, term = parse_definition(text, table)
        if all(node.kind != "dot" for node in term.walk()):
            yield name, term
            continue
        if not each:
            raise UnbendError(f'{table.name} has no numeric column for the "." in "{text}".')
        dotted = True
        for column in dict.fromkeys(each):
            placed = _in_place_of_dot(term, column_syntax(column, table))
            yield placed.label if name == term.label else f"{name}_{column}", placed
    if columns and not dotted:
        raise UnbendError('--column says what "." stands for; use it in a term, as in "zscore(.)".')


def _in_place_of_dot(term: Syntax, column: Syntax) -> Syntax:
    return term.substitute(lambda node: column if node.kind == "dot" else None)
