"""What goes with what: the effect of each column, pairs that act together, and what-ifs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import Move
from unbend.effects.contrasts import Contrast
from unbend.effects.support import Excursion


class Difference(NamedTuple):
    """Between the two sides' mean targets, averaged over `rows`. NaN where there is none."""

    rows: int
    estimate: float = np.nan  # NaN if the other columns determine the changed ones.
    base: float = np.nan  # The mean on the side that it is measured against.
    reach: float = np.nan  # From the estimate to either limit.
    log_reach: float = np.nan  # Likewise, for the log of the ratio of the two means.
    widest: float = np.inf  # No change in the target's mean can be larger.
    inflation: float = 1.0  # The factor by which dependent rows have widened the squared reach.
    failure: str = ""  # Why it could not be worked out.


class Amount(NamedTuple):
    """A change in the mean target, with its limits if it has any."""

    estimate: float
    lower: float | None
    upper: float | None
    percent: bool = False

    @classmethod
    def of(cls, found: Difference, percent: bool = False) -> "Amount":
        if percent:
            steps = np.array([0, -found.log_reach, found.log_reach])
            figures = 100 * np.expm1(np.log1p(found.estimate / found.base) + steps)
        else:
            figures = found.estimate + np.array([0, -found.reach, found.reach])
            figures = figures.clip(-found.widest, found.widest)
        estimate, lower, upper = figures.tolist()
        if not math.isfinite(lower + upper):
            lower = upper = None
        return cls(estimate, lower, upper, percent)

    @property
    def reach(self) -> float:
        return 0 if self.lower is None or self.upper is None else (self.upper - self.lower) / 2

    @property
    def clear(self) -> bool:
        """Whether the limits exclude 0; with none, whether there is a change at all."""
        if self.lower is None or self.upper is None:
            return self.estimate != 0
        return self.lower > 0 or self.upper < 0


class ColumnEffect(NamedTuple):
    move: Move
    amount: Amount
    rows: int  # The fewer of those on its two sides.
    varies: bool  # From row to row.
    size: float  # Of the column, in the ranking.


class PairEffect(NamedTuple):
    """One column's effect with the other held low, and held high."""

    move: Move
    held: list[Move]
    amounts: list[Amount]

    @property
    def clear(self) -> bool:
        low, high = self.amounts
        return abs(high.estimate - low.estimate) > math.hypot(low.reach, high.reach)


class Scenario(NamedTuple):
    contrast: Contrast
    amount: Amount | None  # None if the table cannot tell.
    percent_change: float | None
    rows: int
    averaged: int
    one_sided: bool  # Whether the target is never below 0, so that a percentage is apt.
    dates: frozenset[str]  # Those of the table's columns.
    by: str | None
    group: str | tuple[float | None, float | None] | None  # A level, or a band's ends.
    failure: str
    outside: Sequence[Excursion] = ()
    groups: Sequence["Scenario"] = ()


@dataclass(frozen=True)
class EffectSummary:
    """What is printed of a written model. Everything follows the ranking."""

    effects: Sequence[ColumnEffect]
    pairs: Sequence[PairEffect]
    unclear: Sequence[str]  # Columns whose limits all span 0.
    untold: Sequence[str]  # Columns that the others determine, or whose values are too rare.
    more: int  # Entries or columns that are not shown.
