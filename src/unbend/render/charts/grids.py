"""Pictures of a model's parts: a cycle as a line, a pair as a heat map, a triple as several."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from unbend.findings.evidence import GridSide, PartGrid
from unbend.passes.blocks import Floats
from unbend.render.charts.marks import BLUE, RED, Axis, Dots, Heat, Line, Panel, Rule
from unbend.render.wording import date_text, rounded, signed
from unbend.tables.wording import counted

_CYCLES = {"yearday": "day of the year"}
_NAMES = {
    "weekday": "Mon Tue Wed Thu Fri Sat Sun",
    "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
}


def grid_panels(grid: PartGrid, response: str) -> Iterator[Panel]:
    sides, values = grid.sides, grid.values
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
    described = f"Heat map of what {title} adds to {response}, from {low} to {high}. {caption}"
    x, y = map(_axis, grid.sides[:2])
    return Panel(title, described, [Heat(values / reach), *key], x, y, caption=caption)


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
        return _NAMES[side.kind].split()[int(value) - 1]
    if side.kind == "date":
        return date_text(value)[:10]
    known = side.edges or side.values
    digits = next((d for d in range(3, 9) if len({rounded(v, d) for v in known}) == len(known)), 9)
    year = all(1700 <= each <= 2100 and each % 1 == 0 for each in known)
    return f"{value:.0f}" if year else rounded(value, digits).replace("-", "−")
