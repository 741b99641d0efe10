"""A model as a sum of parts. Terms on the same columns, or parts of a calendar, make one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from unbend.findings.summary import PartSize
from unbend.model.explain import term_contributions
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.passes.moments import Moments
from unbend.search.finish import Finished
from unbend.search.picks import curved_columns
from unbend.solvers.evidence import ridge
from unbend.terms.expressions import Column, DatePart, Expression
from unbend.terms.variables import Basis, Cells, Levelled, Numeric, Variable

_MEASURED_ROWS = 3000
_BINS = 32
_BIN_ROWS = 20


@dataclass(frozen=True, order=True)
class Dimension:
    column: str
    cycle: str = ""  # Such as "weekday".
    expression: Expression | None = field(default=None, compare=False)

    @property
    def label(self) -> str:
        return f"{self.cycle}({self.column})" if self.cycle else self.column

    def values(self, rows: Block) -> Floats | Labels:
        return self.expression.evaluate(rows) if self.expression else rows.columns[self.column]


def additions(finished: Finished, rows: Block) -> dict[tuple[Dimension, ...], Floats]:
    """What each part adds to the fitted values; the part that varies most comes first."""
    model = finished.model
    cycles = {k: part.cycles for k, part in enumerate(finished.parts)}
    design = model.design
    totals = dict[tuple[Dimension, ...], Floats]()
    for k, values in term_contributions(model, design.evaluate(rows)):
        variables = (design.variables[i] for i in design.terms[k].variables)
        sides = zip_longest(variables, cycles.get(k, ()))
        key = tuple(sorted({each for side in sides for each in _dimensions(*side)}))
        totals[key] = totals.get(key, 0) + values
    bins = {each: _bins(each, rows) for each in {d for key in totals if key[1:] for d in key}}
    # A product with an indicator repeats much of a column's own effect, which is no pair's doing.
    for key in [key for key in totals if key[1:]]:
        for each, own in zip(key, _alone(totals[key], [bins[d] for d in key]), strict=True):
            totals[key], totals[each,] = totals[key] - own, totals.get((each,), 0) + own
    return dict(sorted(totals.items(), key=lambda item: -item[1].std()))


def _bins(dimension: Dimension, rows: Block) -> Ints:
    """By rank; a category's rarer levels share a bin."""
    values = dimension.values(rows)
    x = values.codes if isinstance(values, Labels) else values
    _, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    if isinstance(values, Labels):
        return np.minimum((-counts).argsort().argsort(), _BINS - 1)[codes]
    most = min(max(len(x) // _BIN_ROWS, 4), _BINS)
    return codes if len(counts) <= max(most, 12) else codes * most // len(counts)


def _alone(added: Floats, bins: Sequence[Ints]) -> list[Floats]:
    """The least-squares fit of one effect for each bin of each column."""
    codes = [own + k * _BINS for k, own in enumerate(bins)]
    size = _BINS * len(bins) + 1
    pairs = np.concatenate([a * size + b for a in codes for b in codes])
    scatter = np.bincount(pairs, minlength=size**2).reshape(size, size).astype(np.float64)
    scatter[-1] = sum(np.bincount(own, added - added.mean(), size) for own in codes)
    effects = ridge(
        Moments(len(added), len(added), np.zeros(size), scatter), np.full(size - 1, 1e6)
    ).slopes
    return [effects[own] for own in codes]


def _dimensions(variable: Variable, cycle: Any = None) -> Iterator[Dimension]:
    """`cycle` is the one that its part says it follows."""
    if isinstance(variable, Cells):
        yield from (each for axis in variable.axes for each in _dimensions(axis.variable))
        return
    source = variable.expression if isinstance(variable, Numeric | Basis) else None
    inner = variable.source if isinstance(variable, Levelled) else source
    for name in variable.columns:
        if isinstance(inner, DatePart):
            yield Dimension(name, inner.part, inner)
        elif cycle == "season" and not isinstance(inner, str):
            yield Dimension(name, cycle, inner)
        else:
            yield (
                Dimension(name, cycle, DatePart(Column(name), cycle)) if cycle else Dimension(name)
            )


def part_sizes(finished: Finished, sample: Block) -> tuple[PartSize, ...]:
    chosen = finished.candidate
    rows = slice(None, None, len(sample) // _MEASURED_ROWS + 1)
    curved = set(curved_columns(finished))
    curved |= {table.columns[0] for table in chosen.tables if len(table.axes) == 1}
    return tuple(
        PartSize(
            tuple(each.label for each in part),
            float(added.std()),
            len(part) == 1 and part[0].label in curved,
        )
        for part, added in additions(finished, sample.take(rows)).items()
        if part
    )
