"""What a report shows of some columns: exact summaries, and a sample of rows to draw."""

from collections.abc import Iterator, Sequence

import numpy as np

from unbend.findings.evidence import Transformed
from unbend.passes.sample import draw_sample
from unbend.passes.source import Source
from unbend.profiling.advice import skewed, suggested_transform
from unbend.profiling.columns import Subject, describe
from unbend.profiling.records import ColumnProfile, Profile
from unbend.profiling.shapes import correlation
from unbend.profiling.tallies import FiveNumbers
from unbend.tables.table import Table
from unbend.terms.design import Design, Numeric
from unbend.terms.expressions import Column, Expression, LevelValue, Surv
from unbend.terms.learning import distinct
from unbend.terms.names import quote

MOST_DESCRIBED = 100
_SAMPLE_ROWS = 10_000
_DRAWABLE = 1e-150, 1e150  # Of a column's sd and size: beyond these, squares are lost.


class Portrait:
    def __init__(self, found: Profile, source: Source, subjects: Sequence[Subject]) -> None:
        self.rows = found.rows
        self.columns = found.columns
        self.correlations = found.correlations
        self.subjects = {subject.name: subject for subject in subjects}
        names = distinct(s.expression.columns if s.expression else [s.name] for s in subjects)
        sample = draw_sample(source, -(-_SAMPLE_ROWS * source.rows // found.rows), names)
        self.sample_rows = len(sample)
        # Of the columns that hold numbers or dates, in the sample.
        self.values = {s.name: s.numbers(sample) for s in subjects if s.kind != "category"}
        own = [
            c for c in found.columns if self.can_draw(c) and not self.subjects[c.name].expression
        ]
        # The table's own numbers that vary, in order; but labels and two-valued ones last.
        self.drawable = sorted(own, key=lambda c: (c.role is not None, c.two_valued))

    def can_draw(self, column: ColumnProfile) -> bool:
        if not column.sd or column.name not in self.values:
            return False
        size = max(abs(column.min or 0), abs(column.max or 0))
        seen = np.isfinite(self.values[column.name]).sum() > 1
        return bool(seen) and column.sd > max(_DRAWABLE[0], 1e-13 * size) and size < _DRAWABLE[1]

    def correlation(self, first: str, second: str) -> float | None:
        names = self.correlations.columns
        if first not in names or second not in names:
            return None
        return self.correlations.matrix[names.index(first)][names.index(second)]

    def written_changes(self) -> Iterator[Transformed]:
        """Of each term that transforms one numeric column, and does more than scale it."""
        own = {column.name for column in self.drawable}
        for column in filter(self.can_draw, self.columns):
            subject = self.subjects[column.name]
            reads = subject.expression.columns if subject.expression else ()
            if len(reads) == 1 and reads[0] in own:
                before = self.values[reads[0]]
                after = self.values[column.name]
                if abs(correlation(before, after) or 0) < 1 - 1e-12:
                    yield Transformed(reads[0], subject.term, before, after)

    def suggested_changes(self) -> Iterator[Transformed]:
        """The transforms that the advice names."""
        for column in skewed(self.drawable):
            if trial := suggested_transform(column):
                five = column.min, column.q1, column.median, column.q3, column.max
                before = self.values[column.name]
                for transform in FiveNumbers(*(x or 0.0 for x in five)).transforms:
                    if transform.label(self.subjects[column.name].term) == trial.term:
                        yield Transformed(column.name, trial.term, before, transform.apply(before))


def portray(
    table: Table, source: Source, names: Sequence[str], terms: dict[str, Expression] | None = None
) -> Portrait:
    """Of the first of `names`, which come in order of importance, and of `terms` made from them."""
    own = [Subject(n, table.columns[n].kind, quote(n)) for n in names[:MOST_DESCRIBED]]
    made = [
        Subject(label, "number", label, expression)
        for label, expression in (terms or {}).items()
        if label not in table.columns
    ]
    subjects = [*own, *made[:MOST_DESCRIBED]]
    return Portrait(describe(source, subjects), source, subjects)


def portray_profile(found: Profile, table: Table, subjects: Sequence[Subject]) -> Portrait:
    """New columns are drawn wherever they stand; of the table's own, the first."""
    new = [subject for subject in subjects if subject.expression is not None]
    return Portrait(found, table.source, list(dict.fromkeys([*subjects[:MOST_DESCRIBED], *new])))


def written_terms(design: Design, label: str, response: Expression) -> dict[str, Expression]:
    """The response and the variables that a formula computes from the table's columns."""
    numeric = {v.label: v.expression for v in design.used.values() if isinstance(v, Numeric)}
    # Neither a time that may be cut off nor the place of a level is a transform.
    ranked = isinstance(response, LevelValue) and len(response.levels) > 2
    every = numeric if ranked or isinstance(response, Surv) else {label: response} | numeric
    return {label: term for label, term in every.items() if not isinstance(term, Column)}
