"""What goes with what: the effect of each column, pairs that act together, and what-ifs."""

import math
from dataclasses import dataclass

import numpy as np

from unbend.effects.changes import Move
from unbend.effects.contrasts import Contrast, Difference
from unbend.effects.support import (
    Excursion,
)


@dataclass(frozen=True)
class Amount:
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
        estimate, lower, upper = figures.tolist()
        if not math.isfinite(lower + upper):
            lower = upper = None
        return cls(estimate, lower, upper, percent)

    @property
    def reach(self) -> float:
        return (
            math.nan if self.lower is None or self.upper is None else (self.upper - self.lower) / 2
        )

    @property
    def clear(self) -> bool:
        """Whether the limits exclude 0; with none, whether there is a change at all."""
        if self.lower is None or self.upper is None:
            return self.estimate != 0
        return self.lower > 0 or self.upper < 0


@dataclass(frozen=True)
class ColumnEffect:
    move: Move
    amount: Amount
    rows: int  # The fewer of those on its two sides.
    averaged: int  # The rows that it is averaged over.
    varies: bool  # From row to row.
    size: float  # Of the column, in the ranking.


@dataclass(frozen=True)
class PairEffect:
    """One column's effect with the other held low, and held high."""

    move: Move
    held: tuple[Move, Move]
    amounts: tuple[Amount, Amount]


@dataclass(frozen=True)
class Scenario:
    contrast: Contrast
    amount: Amount | None  # None if the table cannot tell.
    percent_change: float | None
    rows: int
    averaged: int
    one_sided: bool = True  # Whether the target is never below 0, so that a percentage is apt.
    outside: tuple[Excursion, ...] = ()
    dates: frozenset[str] = frozenset()  # Those of the table's columns.
    by: str | None = None
    group: str | tuple[float | None, float | None] | None = None  # A level, or a band's ends.
    groups: tuple["Scenario", ...] = ()


@dataclass(frozen=True)
class EffectSummary:
    """What is printed. Everything follows the ranking."""

    effects: tuple[ColumnEffect, ...]
    pairs: tuple[PairEffect, ...]
    unclear: tuple[str, ...]  # Columns whose limits all span 0.
    untold: tuple[str, ...]  # Columns that the others determine.
    thin: tuple[str, ...]  # Columns with no two values common enough to compare.
    more: int  # Entries or columns that are not shown.
    scenarios: tuple[Scenario, ...]
    entangled: tuple[str, ...] = ()  # Unclear too, but they barely vary with the others held equal.
