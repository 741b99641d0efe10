"""In the section on the model: a cycle as a line, a pair as a heat map, a triple as several."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from unbend.findings.evidence import FitEvidence, GridSide, PartGrid
from unbend.render.charts.marks import BLUE, RED, Axis, Dots, Heat, Line, Panel, Rule
from unbend.render.document import Blocks, drawn_of, headed, long_gallery, notes
from unbend.render.wording import CALENDAR, date_text, joined, number_text, rounded

_CYCLES = {"yearday": "day of the year"}


def part_blocks(evidence: FitEvidence, response: str) -> Blocks:
    panels = [panel for grid in evidence.grids for panel in grid_panels(grid, response)]
    if not panels:
        return []
    said = notes(
        f"Each is what one part adds to {response}, beyond its columns' own effects; the largest"
        " come first. A cell is the mean over its rows, and a white one has none.",
        drawn_of(len(evidence.grids), evidence.gridded, "parts"),
    )
    return headed(
        "Columns that act together, and the calendar", said + long_gallery("parts", panels)
    )


def grid_panels(grid: PartGrid, response: str) -> Iterator[Panel]:
    sides = grid.sides
    values = grid.values
    title = " × ".join(map(_name, sides))
    reach = np.abs(np.nan_to_num(values)).max() or 1.0
    described = f"What {title} adds to {response}: at most {rounded(reach, 2)}, up or down."
    x, *others = map(_axis, sides)
    if not others:
        places = np.arange(len(values)) + 0.5
        marks = Rule("y", 0), Line(places, values, width=2), Dots(places, values, RED, 4)
        yield Panel(title, described, marks, x, Axis(f"Added to {response}"))
        return
    ends = {BLUE: f"−{rounded(reach, 2)}", RED: f"+{rounded(reach, 2)}"}
    key = [Line([], [], colour, 9, label=end) for colour, end in ends.items()]
    partial = [f"The commonest {s.size} levels of {s.column}." for s in sides if s.partial]
    slices = [""]
    if len(sides) == 3:
        slices = [f"Where {_name(sides[2])} is {name}." for _, name in _bins(sides[2])]
    for k, where in enumerate(slices):
        heat = Heat(np.atleast_3d(values)[..., k] / reach)
        yield Panel(title, described, [heat, *key], x, others[0], joined(where, *partial))


def _name(side: GridSide) -> str:
    plain = side.kind in ("number", "date", "category")
    return side.column if plain else f"{_CYCLES.get(side.kind, side.kind)} of {side.column}"


def _axis(side: GridSide) -> Axis:
    """Bins are drawn alike in size, and their edges are named."""
    edges = [(float(k), _value(side, edge)) for k, edge in enumerate(side.edges)]
    return Axis(_name(side), "named", (0, side.size), tuple(edges or _bins(side)))


def _bins(side: GridSide) -> list[tuple[float, str]]:
    ends = [_value(side, edge) for edge in side.edges]
    bands = [f"{low} to {high}" for low, high in pairwise(ends)]
    names = side.levels or [_value(side, value) for value in side.values] or bands
    return [(k + 0.5, name) for k, name in enumerate(names)]


def _value(side: GridSide, value: float) -> str:
    if side.kind in CALENDAR:
        return CALENDAR[side.kind][int(value) - 1][:3]
    if side.kind == "date":
        return date_text(value // 1)
    # Enough digits to tell it from its neighbours.
    known = side.edges or side.values
    digits = next((d for d in range(4, 9) if len({rounded(v, d) for v in known}) == len(known)), 9)
    return number_text(value, digits=digits)
