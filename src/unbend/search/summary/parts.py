"""A model as a sum of parts. Terms on the same columns, or parts of a calendar, make one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from unbend.findings.summary import PartSize
from unbend.model.explain import term_contributions
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.search.finish import Finished
from unbend.search.picks import NOTABLE, curved_squares
from unbend.terms.expressions import Column, DatePart, Expression, Part
from unbend.terms.names import quote
from unbend.terms.variables import Basis, Cells, Levelled, Numeric, Variable

_MEASURED_ROWS = 3000
_BINS, _BIN_ROWS = 32, 20
# A forecast's own variables, and the part of a date under which each is counted.
_COUNTED_AS: dict[str, Part] = {
    "holiday": "yearday",
    "weekend": "weekday",
    "weekdays_in_month": "month",
}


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


def additions(model: Model, rows: Block) -> dict[tuple[Dimension, ...], Floats]:
    """What each part adds to the fitted values; the part that varies most comes first."""
    design, totals = model.design, dict[tuple[Dimension, ...], Floats]()
    for k, values in term_contributions(model, design.evaluate(rows)):
        term = design.terms[k]
        key = tuple(sorted({d for i in term.variables for d in _dimensions(design.variables[i])}))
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
    crossed = [
        [np.bincount(a * _BINS + b, None, _BINS**2).reshape(_BINS, -1) for b in bins] for a in bins
    ]
    sums = np.concatenate([np.bincount(a, added - added.mean(), _BINS) for a in bins])
    effects = np.linalg.solve(np.block(crossed) + 1e-6 * np.eye(len(sums)), sums)
    return [own[a] for own, a in zip(effects.reshape(-1, _BINS), bins, strict=True)]


def _dimensions(variable: Variable) -> Iterator[Dimension]:
    if isinstance(variable, Cells):
        yield from (each for axis in variable.axes for each in _dimensions(axis.variable))
        return
    source = variable.expression if isinstance(variable, Numeric | Basis) else None
    inner = variable.source if isinstance(variable, Levelled) else source
    named = variable.label.partition("(")[0] if "(" in variable.label else ""
    for name in variable.columns:
        own = DatePart(Column(name), _COUNTED_AS[named]) if named in _COUNTED_AS else inner
        if isinstance(own, DatePart):
            yield Dimension(name, own.part, own)
        elif variable.label == f"season({quote(name)})" and not isinstance(own, str):
            yield Dimension(name, "season", own)
        else:
            yield Dimension(name)


def part_sizes(finished: Finished, sample: Block) -> tuple[PartSize, ...]:
    chosen, rows = finished.candidate, slice(None, None, len(sample) // _MEASURED_ROWS + 1)
    least = NOTABLE**2 * finished.estimate.solution.rss
    curved = {name for name, squares in curved_squares(finished).items() if squares > least}
    curved |= {table.columns[0] for table in chosen.tables if len(table.axes) == 1}
    return tuple(
        PartSize(
            tuple(each.label for each in part),
            float(added.std()),
            len(part) == 1 and part[0].label in curved,
        )
        for part, added in additions(finished.model, sample.take(rows)).items()
        if part
    )
