"""In the section on the model: a cycle as a line, a pair as a heat map, a triple as several."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from unbend.findings.evidence import FitEvidence, GridSide, PartGrid
from unbend.passes.blocks import Floats, Ints
from unbend.render.charts.labels import LEVEL, LEVEL_LINES, wrapped
from unbend.render.charts.marks import BLUE, RED, Axis, Chart, Dots, Heat, Line, Panel, Rule
from unbend.render.document import Blocks, folded, gallery, headed, notes
from unbend.render.targets import TargetWords
from unbend.render.wording import CALENDAR, date_text, joined, number_text, rounded, signed
from unbend.tables.wording import counted, listed

_CYCLES = {"yearday": "day of the year", "monthday": "day of the month"}
_OPEN_PANELS = 3
# These are shares of the target's standard deviation.
_LEAST_SIZE = 0.01  # A part is negligible if it usually adds less than this,
_LEAST_PEAK = 0.1  # and nowhere adds this.
_LEAST_REACH = 0.25  # Nothing less gets the full colour.
_COLOURED = 0.98  # Of each map's rows. A few far cells must not make all the others pale.


def part_blocks(evidence: FitEvidence, words: TargetWords) -> Blocks:
    if not evidence.grids:
        return []
    scale = words.change_scale
    spread = scale * float(evidence.target.before.std())
    grids = [grid._replace(values=scale * grid.values) for grid in evidence.grids]
    notable = [g for g in grids if g.size > _LEAST_SIZE * spread or g.peak > _LEAST_PEAK * spread]
    drawn = notable or grids[:1]
    reach = float(f"{max(_LEAST_REACH * spread, *map(_usual_peak, drawn)):.2g}")
    shown = list[Panel]()
    rest = list[Panel]()
    for grid in drawn:
        panels = [*grid_panels(grid, words.subject, reach, words.change_unit)]
        # A triple's maps stay together.
        (rest if rest or len(shown) >= _OPEN_PANELS else shown).extend(panels)
    said = (
        f"Each chart shows what one part of the saved model adds to {words.subject}, the largest"
        " first. It describes the model, and is no test that the pattern is real."
    )
    if any(len(grid.sides) > 1 for grid in drawn):
        said += (
            " A map leaves out each column's own effect, and all maps share one scale of colour."
            " A cell is the mean over its rows, and a white one has none."
        )
    if left_out := evidence.gridded - len(drawn):
        said += f" Not drawn: {counted(left_out, 'smaller part')}."
    blocks = notes(said) + gallery(Chart("parts", shown))
    blocks += folded(counted(len(rest), "more chart"), gallery(Chart("parts", rest)))
    title = "Columns that act together, and the calendar"
    return headed(title, blocks) if notable else folded(f"{title}: all negligible", blocks)


def _usual_peak(grid: PartGrid) -> float:
    sizes = np.repeat(np.abs(grid.values).ravel(), grid.rows.ravel())
    return float(np.quantile(sizes, _COLOURED)) if len(sizes) else 0.0


def grid_panels(
    grid: PartGrid, outcome: str, reach: float | None = None, unit: str = ""
) -> Iterator[Panel]:
    """`reach` gets the full colour; by default, the grid's own peak does."""
    sides = grid.sides
    values = grid.values
    reach = reach or grid.peak or 1.0
    title = " × ".join(map(_name, sides))
    described = f"What {title} adds to {outcome}."
    x, *others = map(_axis, sides)
    remarks = [_key_to_levels(side) for side in sides[:2]]
    remarks += [
        f"These are the commonest {s.size} levels of {s.column}." for s in sides if s.partial
    ]
    if not others:
        places = np.arange(len(values)) + 0.5
        marks = Rule("y", 0), Line(places, values, width=2), Dots(places, values, RED, 4)
        # On no less than the maps' scale, so that a small cycle looks small.
        end = 1.08 * max(reach, grid.peak)
        y = Axis(f"Added to {outcome}{unit and f', in{unit}'}", limits=(-end, end))
        said = joined(_extremes(sides, values, grid.rows, unit), *remarks)
        yield Panel(title, described, marks, x, y, said)
        return
    ends = {BLUE: f"≤ −{rounded(reach, 2)}{unit}", RED: f"≥ +{rounded(reach, 2)}{unit}"}
    key = [Line([], [], colour, 9, label=end) for colour, end in ends.items()]
    slices = [""]
    if len(sides) == 3:
        slices = [f", where {_name(sides[2])} is {name}" for _, name in _bins(sides[2])]
    for k, where in enumerate(slices):
        cells = np.atleast_3d(values)[..., k]
        said = joined(_extremes(sides[:2], cells, np.atleast_3d(grid.rows)[..., k], unit), *remarks)
        yield Panel(title + where, described, [Heat(cells / reach), *key], x, others[0], said)


def _extremes(sides: Sequence[GridSide], cells: Floats, rows: Ints, unit: str) -> str:
    """The highest and the lowest of the cells that are drawn."""
    if np.isnan(cells).all():
        return "No row lies here."

    def cell(index: np.intp) -> str:
        place = np.unravel_index(index, cells.shape)
        where = [f"{_name(s)} is {_bins(s)[k][1]}" for s, k in zip(sides, place, strict=True)]
        count = counted(int(rows[place]), "row")
        return f"{signed(cells[place], 2)}{unit}, where {listed(where)} ({count})"

    most, least = cell(np.nanargmax(cells)), cell(np.nanargmin(cells))
    return f"The model adds most, {most}; and least, {least}."


def _name(side: GridSide) -> str:
    plain = side.kind in ("number", "date", "category")
    return side.column if plain else f"{_CYCLES.get(side.kind, side.kind)} of {side.column}"


def _axis(side: GridSide) -> Axis:
    """Bins are drawn alike in size, and their edges are named."""
    names = [(float(k), _value(side, edge)) for k, edge in enumerate(side.edges)] or _bins(side)
    if _key_to_levels(side):
        names = [(k + 0.5, str(k + 1)) for k in range(side.size)]
    return Axis(_name(side), "named", (0, side.size), tuple(names))


def _key_to_levels(side: GridSide) -> str:
    """Levels too long for an axis are numbered there, and named in the caption."""
    if not any("…" in line for name in side.levels for line in wrapped(name, LEVEL, LEVEL_LINES)):
        return ""
    numbered = (f"{k} is {level}" for k, level in enumerate(side.levels, start=1))
    return f"Of {side.column}, {'; '.join(numbered)}."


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
