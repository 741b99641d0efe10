"""Why one row's interval is wider than another's with the same fitted value and leverage."""

import numpy as np

from unbend.model.calibrated import Points
from unbend.passes.blocks import Block, Floats
from unbend.record import Record
from unbend.terms.design import Design, Evaluated
from unbend.terms.variables import Levelled


class Widening(Record, omit_defaults=True):
    """Variances are over σ², like a leverage."""

    # By column: what filling an empty cell adds.
    gaps: dict[str, float] = {}  # noqa: RUF012
    # By variable: what each of its codes adds.
    levels: dict[int, tuple[float, ...]] = {}  # noqa: RUF012
    # The size of the noise is `size` at the sum of the design's first columns times `slopes`.
    slopes: tuple[float, ...] = ()
    size: Points | None = None

    def fits(self, design: Design) -> bool:
        coded = {i: v for i, v in design.used.items() if isinstance(v, Levelled)}
        sizes = (i in coded and len(v) == len(coded[i].levels) + 2 for i, v in self.levels.items())
        return (
            all(sizes)
            and len(self.slopes) <= design.width
            and set(self.gaps) <= set(design.columns)
        )

    def added(self, design: Design, block: Block) -> Floats:
        added = np.zeros(len(block))
        for name, variance in self.gaps.items():
            added += variance * block.missing(name)
        for i, variances in self.levels.items():
            added += np.take(variances, design.codes(i, block))
        return added

    def noise(self, design: Design, evaluated: Evaluated) -> Floats | float:
        if self.size is None:
            return 1.0
        slopes = np.pad(self.slopes, (0, design.width - len(self.slopes)))
        return self.size.at(sum(design.contributions(evaluated, slopes), np.float64(0)))  # type: ignore[arg-type]
