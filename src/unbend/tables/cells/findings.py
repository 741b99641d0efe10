"""Cells that a note will mention: how many there are, and the first few."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from unbend.passes.blocks import Mask

SHOWN = 5
Trouble = Literal["marker", "unreadable", "total", "mark", "century", "bound", "range"]


@dataclass(frozen=True)
class Sightings:
    count: int
    first: tuple[tuple[int, str], ...]  # Position and text.
    codes: frozenset[str] = frozenset()  # Those among them that --missing declared.

    def merge(self, other: "Sightings") -> "Sightings":
        first = (self.first + other.first)[:SHOWN]
        return Sightings(self.count + other.count, first, self.codes | other.codes)

    def shifted(self, start: int) -> "Sightings":
        return replace(self, first=tuple((start + at, text) for at, text in self.first))


Findings = dict[Trouble, Sightings]


def sight(
    trouble: Trouble, where: Mask, text: Callable[[int], str], codes: Iterable[str] = ()
) -> Findings:
    rows = np.flatnonzero(where)
    first = tuple((row, text(row)) for row in rows[:SHOWN].tolist())
    return {trouble: Sightings(len(rows), first, frozenset(codes))} if first else {}
