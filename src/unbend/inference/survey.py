"""The one pass over the residuals that serves leave-one-out error, quartiles and diagnostics."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from unbend.engine.observations import TOO_WIDE
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.passes.blocks import Block, Floats, Ints, concatenate
from unbend.passes.capacity import make_room
from unbend.passes.sample import in_sample
from unbend.passes.source import Source

MOST_EXTREMES = 100  # Of each kind: by residual, and by influence.
_SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 4_000_000
_MOST_RESIDUALS = 4_000_000


@dataclass(frozen=True)
class ResidualSurvey:
    rows: int
    rss: float
    rank: float  # The sum of the leverages.
    press: float  # NaN if a row has leverage 1.
    steps: float  # The sum of squared differences between one residual and the next.
    ends: Floats  # The first and last residual; empty with no rows.
    extremes: FittedRows
    samples: list[tuple[Block, FittedRows]]
    residuals: list[Floats]  # Every deviance residual, unless there are too many to hold.

    def merge(self, other: "ResidualSurvey") -> "ResidualSurvey":
        if not self.rows or not other.rows:
            return self if self.rows else other
        return ResidualSurvey(
            self.rows + other.rows,
            self.rss + other.rss,
            self.rank + other.rank,
            self.press + other.press,
            self.steps + other.steps + float(other.ends[0] - self.ends[1]) ** 2,
            np.array([self.ends[0], other.ends[1]]),
            _extremes(FittedRows.join([self.extremes, other.extremes])),
            self.samples + other.samples,
            self.residuals + other.residuals,
        )

    @property
    def sample(self) -> Block:
        return concatenate([block for block, _ in self.samples])

    @property
    def sampled(self) -> FittedRows:
        return FittedRows.join([rows for _, rows in self.samples])


def survey(equation: FittedEquation, source: Source, rows: int) -> ResidualSurvey:
    """`source` holds only usable rows, about `rows` of them."""
    width = max(equation.design.width, len(equation.names))
    share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / width) / max(rows, 1)
    summarize = partial(_survey, equation, share, rows <= _MOST_RESIDUALS)
    source = make_room(source, 2 * width, TOO_WIDE, matrices=0)
    return source.map_merge(summarize, ResidualSurvey.merge, equation.names)


def _survey(equation: FittedEquation, share: float, hold: bool, block: Block) -> ResidualSurvey:
    rows = equation.rows(block)
    if not (fitted := np.isfinite(rows.residual)).all():
        block, rows = block.where(fitted), rows.take(fitted)
    pearson = rows.pearson
    left_out, steps = pearson / rows.freedom, np.diff(pearson)
    drawn = np.flatnonzero(in_sample(block.positions, share))
    return ResidualSurvey(
        rows=len(rows),
        rss=float(pearson @ pearson),
        rank=float(rows.leverage.sum()),
        press=float(left_out @ left_out),
        steps=float(steps @ steps),
        ends=np.append(pearson[:1], pearson[-1:]),
        extremes=_extremes(rows),
        samples=[(block.take(drawn), rows.take(drawn))],
        residuals=[rows.deviance] if hold else [],
    )


def _extremes(rows: FittedRows) -> FittedRows:
    """Rows with leverage 1 count as the most influential, and not as outliers."""
    freedom = rows.freedom
    outlying = rows.residual**2 * rows.weights / freedom
    influence = outlying * rows.leverage / freedom
    return rows.take(np.union1d(_largest(np.fmax(outlying, 0)), _largest(influence)))


def _largest(values: Floats) -> Ints:
    """NaN is the largest of all."""
    if len(values) <= MOST_EXTREMES:
        return np.arange(len(values))
    return np.argpartition(values, -MOST_EXTREMES)[-MOST_EXTREMES:]
