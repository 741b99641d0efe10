"""The one pass over the residuals that serves leave-one-out error, quartiles and diagnostics."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from unbend.engine.observations import TOO_WIDE
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.capacity import make_room
from unbend.passes.sample import in_sample
from unbend.passes.source import Source

MOST_EXTREMES = 100  # Of each kind: by residual, and by influence.
_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 4_000_000
_MOST_RESIDUALS = 4_000_000


class ResidualSurvey(NamedTuple):
    rows: int
    rss: float
    rank: float  # The sum of the leverages.
    press: float  # NaN if a row has leverage 1.
    samples: list[Block]
    sampled: list[FittedRows]  # Of those.
    residuals: list[Floats]  # Every deviance residual, unless there are too many to hold.
    neighbours: Floats  # As `_between_neighbours` gives them.
    ends: Floats  # What that needs of the first and last row.
    extremes: FittedRows

    def merge(self, other: "ResidualSurvey") -> "ResidualSurvey":
        if not self.rows or not other.rows:
            return self if self.rows else other
        ends = np.hstack([self.ends, other.ends])
        neighbours = self.neighbours + _between_neighbours(ends[:, 1:3]) + other.neighbours
        extremes = _extremes(FittedRows.join([self.extremes, other.extremes]))
        totals = map(add, self[:-3], other[:-3])
        return ResidualSurvey._make([*totals, neighbours, ends[:, [0, -1]], extremes])


def survey(
    equation: FittedEquation, source: Source, count: int, sizes: Sequence[Ints] = ()
) -> ResidualSurvey:
    """Of about `count` rows. `sizes` are those of the levels of each absorbed category."""
    width = max(equation.design.width, len(equation.names))
    share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / width) / max(count, 1)
    hold = count <= _MOST_RESIDUALS

    def summarize(block: Block) -> ResidualSurvey:
        rows = equation.rows(block)
        if not (usable := np.isfinite(rows.residual) & (rows.prior > 0)).all():
            return summarize(block.where(usable))
        pearson = rows.pearson
        left_out = pearson / rows.freedom
        codes = equation.spec.codes(block) if sizes else []
        marks = np.array([pearson, *codes, *map(np.take, sizes, codes)])
        drawn = in_sample(block.positions, share)
        return ResidualSurvey(
            rows=len(rows),
            rss=float(pearson @ pearson),
            rank=float(rows.leverage.sum()),
            press=float(left_out @ left_out),
            samples=[block.where(drawn)],
            sampled=[rows.take(drawn)],
            residuals=[rows.deviance] if hold else [],
            neighbours=_between_neighbours(marks),
            ends=np.hstack([marks[:, :1], marks[:, -1:]]),
            extremes=_extremes(rows),
        )

    source = make_room(source, 2 * width, TOO_WIDE, matrices=0)
    return source.map_merge(summarize, ResidualSurvey.merge, equation.names)


def _between_neighbours(marks: Floats) -> Floats:
    """Two sums over each row and the next: of the squared step between their residuals, and of
    1 / size for each absorbed level that they share.

    `marks` has the residuals, then the codes of each category, then the sizes of those levels.
    """
    steps = np.diff(marks[0])
    codes, sizes = np.split(marks[1:], 2)
    return np.array([steps @ steps, ((np.diff(codes) == 0) / sizes[:, 1:]).sum()])


def _extremes(rows: FittedRows) -> FittedRows:
    """Rows with leverage 1 count as the most influential, and not as outliers."""
    freedom = rows.freedom
    outlying = rows.residual**2 * rows.weights / freedom
    influence = outlying * rows.leverage / freedom
    return rows.take(np.union1d(_largest(np.fmax(outlying, 0)), _largest(influence)))


def _largest(values: Floats) -> Ints:
    """NaN is the largest of all."""
    return np.argpartition(values, -min(len(values), MOST_EXTREMES))[-MOST_EXTREMES:]
