"""A model as a sum of parts. Terms on the same columns, or parts of a calendar, make one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from unbend.findings.summary import PartSize
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.search.finish import Finished
from unbend.search.picks import NOTABLE, curved_squares
from unbend.terms.expressions import DatePart
from unbend.terms.variables import Basis, Cells, Levelled, Numeric, Variable

_MEASURED_ROWS = 3000


@dataclass(frozen=True, order=True)
class Dimension:
    column: str
    cycle: str = ""  # Such as "weekday".
    expression: DatePart | None = field(default=None, compare=False)

    @property
    def label(self) -> str:
        return f"{self.cycle}({self.column})" if self.cycle else self.column


def additions(model: Model, rows: Block) -> dict[tuple[Dimension, ...], Floats]:
    """What each part adds to the fitted values; the part that varies most comes first."""
    design, totals = model.design, dict[tuple[Dimension, ...], Floats]()
    spans = zip(design.terms, design.spans, strict=True)
    used = (term for term, span in spans if model.slopes[span].any())
    added = design.contributions(design.evaluate(rows), model.slopes)
    for term, values in zip(used, added, strict=True):
        key = tuple(sorted({d for i in term.variables for d in _dimensions(design.variables[i])}))
        totals[key] = totals.get(key, 0) + values
    return dict(sorted(totals.items(), key=lambda item: -item[1].std()))


def _dimensions(variable: Variable) -> Iterator[Dimension]:
    if isinstance(variable, Cells):
        yield from (each for axis in variable.axes for each in _dimensions(axis.variable))
        return
    source = variable.expression if isinstance(variable, Numeric | Basis) else None
    inner = variable.source if isinstance(variable, Levelled) else source
    for name in variable.columns:
        yield Dimension(name, inner.part, inner) if isinstance(inner, DatePart) else Dimension(name)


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
