"""From the rows of many series to one model: a sum of shared terms and of each series' curves."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import polars as pl

from unbend.model.calibrated import BackTransform, Calibrated, Points
from unbend.model.horizon import Horizon
from unbend.model.likelihood import likelihood_of
from unbend.model.model import Leverage, Model, fitted_values
from unbend.model.series_errors import SeriesErrors
from unbend.passes.blocks import Block, Floats
from unbend.search.finish import readings_for
from unbend.search.forecast.intervals import running_series
from unbend.search.picks import Picks, picks_of
from unbend.search.series.grid import Grid
from unbend.search.series.intervals import series_errors
from unbend.search.series.layout import usable_forms
from unbend.search.series.panel import SeriesPanel
from unbend.search.series.paths import LEAST_SHARE, Paths, paths_of, shares_of
from unbend.search.series.shared import Shared, fit_shared
from unbend.terms.design import Design, Term
from unbend.terms.expressions import Column, Expression, Fill
from unbend.terms.names import quote
from unbend.terms.variables import Lookup, SeriesCurves, Variable

_FUTURE = np.array([0.25, 0.5, 1, 2, 4, 8])  # Knots past the end, in distances tested.
_DIGITS = 6  # Of a curve's values.


@dataclass(frozen=True)
class SeriesFit(SeriesPanel):
    model: Model
    shared: Shared
    levels: Floats  # Each series' fitted value in the next period, with all else as usual.

    @property
    def picks(self) -> Picks:
        form = "log_link" if self.shared.multiplies else "none"
        return picks_of(self.shared.finished)._replace(shape="flexible", form=form)


def build_series(panel: SeriesPanel, tolerance: float) -> SeriesFit:
    problem = panel.problem
    training = panel.training
    timeline = panel.timeline
    form = usable_forms(problem, training)[0]
    target = form.target
    shared = fit_shared(panel, tolerance)
    common = _SharedTerms.of(shared, training.sample)
    rest = panel.grid
    if common.design.columns:
        names = [*common.design.columns, *target.columns]
        rest = rest.filled(training.source, partial(common.removed_from, target), names)

    steps = np.unique(np.ceil(np.append([1, 2], panel.ahead * _FUTURE)))
    paths = paths_of(rest.values, panel.phases, steps, panel.ahead, problem.settings.series)
    knots = timeline.cadence.after(timeline.end, int(steps[-1]))[steps.astype(int) - 1]
    level, curves = _own_variables(panel, rest, paths, knots, shared.multiplies)
    limits = form.back.outer_limits
    usual = _usual_effects(panel.grid, rest, shared.multiplies)
    in_own_units = paths.times(np.exp(usual)) if shared.multiplies else paths
    errors, together = series_errors(panel, rest, in_own_units, shared.multiplies)

    design = common.joined_to([level, *curves])
    ranges = training.survey.ranges
    model = Model(
        formula=f"{form.label} ~ {' + '.join(design.labels)}",
        rows=training.survey.rows,
        readings=tuple(readings_for(problem, design)),
        target=target,
        weights=None,
        design=design,
        intercept=common.intercept,
        coefficients=(*common.slopes.tolist(), *[1.0] * (1 + len(curves))),
        ranges={n: ranges[n] for n in design.columns if n in ranges and n not in timeline.series},
        leverage=Leverage(0.0, (), (), ()),
        outcome=_outcome(target, shared.multiplies, limits),
        approximate=True,
        horizon=_horizon(panel, paths, together),
        series_errors=_rounded(errors).replace(limits=limits),
    )
    given = {field.name: getattr(panel, field.name) for field in fields(SeriesPanel)}
    return SeriesFit(**given, model=model, shared=shared, levels=level.values + usual)


def _usual_effects(given: Grid, rest: Grid, multiplies: bool) -> Floats:
    """What the shared terms add to each series on average, as by a product's usual price."""
    before, after = (np.nansum(each.values, axis=0) for each in (given, rest))
    if multiplies:
        return np.log(np.where(after > 0, before / after, 1))
    return (before - after) / given.known.sum(axis=0)


def _horizon(panel: SeriesPanel, paths: Paths, together: tuple[Points, Points]) -> Horizon:
    """The rows of `--ahead` bring what describes each series, so that totals can go by it."""
    timeline = panel.timeline
    described = [name for name in panel.descriptors if panel.problem.readings[name].kind != "date"]
    return Horizon(
        timeline.column,
        timeline.end,
        float(timeline.cadence.after(timeline.end, panel.ahead)[-1] - timeline.end),
        timeline.cadence,
        float(np.median(paths.growth) * panel.ahead),
        1.0,
        *together,
        running_series(timeline, described),
        repeated=False,
    )


@dataclass(frozen=True)
class _SharedTerms:
    """With an intercept that makes them add nothing on average."""

    design: Design
    slopes: Floats
    intercept: float
    multiplies: bool

    @classmethod
    def of(cls, shared: Shared, sample: Block) -> "_SharedTerms":
        model = shared.finished.model
        design, places = model.design.only(shared.terms)
        design = design.replace(offset=model.design.offset)
        mean = np.nanmean(fitted_values(design, 0, model.slopes[places], sample))
        return cls(design, model.slopes[places], -float(mean), shared.multiplies)

    def removed_from(self, target: Expression, block: Block) -> Floats:
        added = fitted_values(self.design, self.intercept, self.slopes, block)
        y = target.evaluate(block)
        return y / np.exp(added) if self.multiplies else y - added

    def joined_to(self, own: Sequence[Variable]) -> Design:
        """Without the variables of the controls."""
        place = {i: k for k, i in enumerate(self.design.used)}
        terms = [
            Term(tuple(map(place.__getitem__, t.variables)), tuple(map(place.__getitem__, t.full)))
            for t in self.design.terms
        ]
        terms += [Term((len(place) + k,)) for k in range(len(own))]
        return Design(True, (*self.design.used.values(), *own), tuple(terms), self.design.offset)


def _own_variables(
    panel: SeriesPanel, rest: Grid, paths: Paths, future: Floats, multiplies: bool
) -> tuple[Lookup, list[SeriesCurves]]:
    """Each series' level now; then its trend before and after, and its seasons."""
    timeline = panel.timeline
    cycles = panel.cycles
    seasons = [
        np.log(shares_of(each)) if multiplies else each - each.mean(axis=0)
        for each in paths.seasons
    ]
    in_season = sum(
        (season[each.places] for season, each in zip(seasons, panel.phases, strict=True)),
        np.zeros(1),
    )
    past, before = _past_levels(rest, in_season, multiplies, timeline.settings.series.past_knots)
    levels = np.vstack([np.where(np.isnan(before), paths.levels[0], before), paths.levels])
    if multiplies:
        levels = np.log(np.maximum(levels, LEAST_SHARE * paths.size))
    now = levels[len(past)]
    series = rest.series.replace(values=tuple(now.tolist()), default=float(np.median(now)))

    time = quote(timeline.column)
    knots = tuple(np.append(past, future).tolist())
    moment = Fill(Column(timeline.column), timeline.end)
    found = [_curves(f"trend({time})", rest, moment, knots, levels - now)]
    for each, season in zip(cycles, seasons, strict=True):
        name = "season" if each is cycles[-1] else f"{each.name}_season"
        found.append(_curves(f"{name}({time})", rest, each.place, (), season))
    return series, found


def _past_levels(
    rest: Grid, in_season: Floats, multiplies: bool, count: int
) -> tuple[Floats, Floats]:
    """Knots, and the level near each. A series' first level stands for the times before it."""
    last = len(rest.times) - 1
    places = np.unique(np.rint(np.linspace(0, last, count)).astype(int))
    hats = np.array([np.interp(np.arange(last + 1), places, row) for row in np.eye(len(places))])
    hats **= 2  # Narrower, so that a trend biases the two ends less.
    values = rest.values if multiplies else rest.values - in_season
    expected = rest.known * np.exp(in_season) if multiplies else rest.known
    levels = hats @ np.nan_to_num(values) / (hats @ expected)
    seen = ~np.isnan(levels)
    first = np.take_along_axis(levels, seen.argmax(axis=0)[None], axis=0)
    return rest.times[places], np.where(np.cumsum(seen, axis=0) > 0, levels, first)


def _curves(
    label: str, rest: Grid, place: Expression, knots: tuple[float, ...], values: Floats
) -> SeriesCurves:
    """`values` are (places, series). An unseen series gets their median."""
    table = np.column_stack([values, np.median(values, axis=1)])
    return SeriesCurves(
        f"{label}:{rest.series.label}", rest.series, place, knots, _short(table.T.ravel())
    )


def _short(values: Floats | Sequence[float]) -> tuple[float, ...]:
    return tuple(pl.Series(values).round_sig_figs(_DIGITS).to_list())


def _rounded(errors: SeriesErrors) -> SeriesErrors:
    sizes, sds, growths = map(_short, (errors.sizes, errors.sds, errors.growths))
    return errors.replace(sizes=sizes, sds=sds, growths=growths)


def _outcome(target: Expression, multiplies: bool, limits: tuple[float, float]) -> Calibrated:
    """It only gives the mean: the series' errors give the intervals."""
    family = likelihood_of("quasipoisson") if multiplies else None
    back = BackTransform((), (0.0, 0.0), (0.0, 0.0), limits, limits, family)
    level = Points((0.0,), (0.0,))
    return Calibrated(target, back, None, level, level, 1.0, 1.0, 0.5 if multiplies else None)
