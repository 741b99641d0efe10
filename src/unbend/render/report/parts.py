"""In the section on the model: a cycle as a line, a pair as a heat map, a triple as several."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from unbend.findings.evidence import FitEvidence, GridSide, PartGrid
from unbend.passes.blocks import Floats
from unbend.render.charts.marks import BLUE, RED, Axis, Chart, Dots, Heat, Line, Panel, Rule
from unbend.render.document import Blocks, folded, gallery, headed, notes
from unbend.render.effects import MONTHS, WEEKDAYS
from unbend.render.wording import date_text, is_year, rounded, signed
from unbend.tables.wording import counted

_CYCLES = {"yearday": "day of the year"}
_NAMES = {"weekday": WEEKDAYS, "month": MONTHS}
_OPEN = 6


def part_blocks(evidence: FitEvidence, response: str) -> Blocks:
    grids = evidence.grids
    if not grids:
        return []
    blocks = notes(
        f"Each is what one part adds to {response}, beyond its columns' own effects; the largest"
        " come first. A cell is the mean over its rows, and a white one has none."
    )
    blocks += _galleries(grids[:_OPEN], response)
    blocks += folded(
        counted(len(grids) - _OPEN, "smaller part"), _galleries(grids[_OPEN:], response)
    )
    if len(grids) < evidence.gridded:
        blocks += notes(f"The {len(grids)} largest are drawn, of {evidence.gridded:,}.")
    return headed("Columns that act together, and the calendar", blocks)


def _galleries(grids: Sequence[PartGrid], response: str) -> Blocks:
    """A triple's panels have a line to themselves."""
    singles = [p for grid in grids if len(grid.sides) < 3 for p in grid_panels(grid, response)]
    blocks = gallery(Chart("parts", singles))
    for grid in grids:
        if len(grid.sides) == 3:
            blocks += gallery(Chart("parts", [*grid_panels(grid, response)]))
    return blocks


def grid_panels(grid: PartGrid, response: str) -> Iterator[Panel]:
    sides = grid.sides
    values = grid.values
    title = " × ".join(map(_name, sides))
    if len(sides) == 1:
        yield _cycle(title, sides[0], values, response)
        return
    reach = float(np.abs(np.nan_to_num(values)).max()) or 1.0
    partial = [
        f"The commonest {counted(s.size, 'level')} of {s.column}." for s in sides if s.partial
    ]
    if len(sides) == 2:
        yield _heat(title, grid, values, reach, response, " ".join(partial))
        return
    for k, (_, where) in enumerate(_bins(sides[2])):
        said = " ".join([f"Where {_name(sides[2])} is {where}.", *partial])
        yield _heat(title, grid, values[..., k], reach, response, said)


def _heat(
    title: str, grid: PartGrid, values: Floats, reach: float, response: str, caption: str
) -> Panel:
    low, high = (signed(side * reach, 2).replace("-", "−") for side in (-1, 1))
    key = [Line([], [], colour, width=9, label=end) for colour, end in ((BLUE, low), (RED, high))]
    described = f"Heat map of what {title} adds to {response}, from {low} to {high}."
    x, y = map(_axis, grid.sides[:2])
    return Panel(title, described, [Heat(values / reach), *key], x, y, caption)


def _cycle(title: str, side: GridSide, values: Floats, response: str) -> Panel:
    x = np.linspace(0.5, len(values) - 0.5, len(values))
    low, high = (signed(float(end(np.nan_to_num(values))), 2) for end in (np.min, np.max))
    described = f"Line of what {title} adds to {response}, from {low} to {high}."
    marks = Rule("y", 0), Line(x, values, width=2), Dots(x, values, RED, 4)
    return Panel(title, described, marks, _axis(side), Axis(f"Added to {response}"))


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
    if side.kind in _NAMES:
        return _NAMES[side.kind].split()[int(value) - 1][:3]
    if side.kind == "date":
        return date_text(value)[:10]
    known = side.edges or side.values
    digits = next((d for d in range(3, 9) if len({rounded(v, d) for v in known}) == len(known)), 9)
    return f"{value:.0f}" if all(map(is_year, known)) else rounded(value, digits).replace("-", "−")
