"""The level of a series, as parts whose ridge penalties make them a structural time series model.

Each column is one shock: nothing before its time, and then a lasting step, a step that fades, or a
slope that fades. Rows cannot move the shocks that come after them, so a fit to the earlier rows
alone is that fit's own forecast, and the same curves run on into the future.
"""

import numpy as np

from unbend.engine.parts import Part
from unbend.passes.blocks import Floats
from unbend.search.forecast.timeline import Timeline
from unbend.terms.curves import Curve
from unbend.terms.design import Basis
from unbend.terms.expressions import Arithmetic, Column, Constant, Expression, Fill, Hold
from unbend.terms.names import quote

_FUTURE = np.geomspace(0.005, 5, 22)  # Knots past the end, in spans.
_MOST_HALVINGS = 20.0


def shocks(timeline: Timeline, count: int) -> dict[str, Part]:
    past = _knots(timeline, count)
    knots = np.append(past, timeline.end + _FUTURE * timeline.span)
    place = (knots - timeline.end) / timeline.span
    starts = place[: len(past) - 1, None]
    ends = place[1 : len(past), None]
    ramps = np.clip((place - starts) / (ends - starts), 0, 1)
    lengths = (ends - starts).ravel()
    fade = timeline.rules.shock_life
    turn = timeline.rules.slope_life
    passing = ramps * np.exp(-np.maximum(place - ends, 0) / fade)
    turns = starts[:: max(len(starts) // timeline.rules.trend_turns, 1)]
    slopes = -np.expm1(-np.maximum(place - turns, 0) / turn)
    made = {
        "level": (ramps, np.sqrt(np.minimum(lengths, 1))),
        "passing": (passing, np.sqrt(-np.expm1(-2 * lengths / fade))),
        "slope": (slopes, np.full(len(turns), len(turns) ** -0.5)),
    }
    return {
        name: Part("trend", (_curve(timeline, knots, values),), spread=spread)
        for name, (values, spread) in made.items()
    }


def _knots(timeline: Timeline, count: int) -> Floats:
    """Evenly among the times, and closer toward the end, where the forecast starts."""
    last = len(timeline.times) - 1
    even = np.linspace(0, last, count + 1)
    places = np.append(even, last - last / count / np.array([2, 4]))
    knots = timeline.times[np.unique(np.rint(places).astype(int))]
    return np.append(knots[:-1], timeline.end)


def _curve(timeline: Timeline, knots: Floats, values: Floats) -> Basis:
    curve = Curve(tuple(knots.tolist()), tuple(map(tuple, values.tolist())))
    time = Fill(Column(timeline.column), timeline.end)
    return Basis(f"trend({quote(timeline.column)})", time, curve)


def recency(timeline: Timeline, half_life: float) -> Expression:
    """A weight of 1 at the end, which halves with each `half_life` before it."""
    values = Column(timeline.column), Constant(timeline.end), Constant(half_life)
    halvings = Hold(Arithmetic(values, ("-", "/")), -_MOST_HALVINGS, 0.0)
    return Arithmetic((Constant(2.0), halvings), ("^",))
