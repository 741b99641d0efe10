"""Cells that a note will mention: how many there are, and the first few."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unbend.passes.blocks import Mask

SHOWN = 5
Trouble = Literal["marker", "unreadable", "total", "mark", "century"]


@dataclass(frozen=True)
class Sightings:
    count: int
    first: tuple[tuple[int, str], ...]  # Position and text.

    def merge(self, other: "Sightings") -> "Sightings":
        return Sightings(self.count + other.count, (self.first + other.first)[:SHOWN])

    def shifted(self, start: int) -> "Sightings":
        return Sightings(self.count, tuple((start + at, text) for at, text in self.first))


Findings = dict[Trouble, Sightings]


def sight(trouble: Trouble, where: Mask, text: Callable[[int], str]) -> Findings:
    rows = np.flatnonzero(where)
    first = tuple((row, text(row)) for row in rows[:SHOWN].tolist())
    return {trouble: Sightings(len(rows), first)} if first else {}
