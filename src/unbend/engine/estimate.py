"""The one way to fit: least squares in a single pass, and any other family by reweighted ones."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import msgspec
import numpy as np

from unbend.engine.absorb import Absorption, absorb
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.sums import Eta, ScoringStep, Sums
from unbend.errors import NotConverged, UnbendError
from unbend.passes.blocks import Block, Floats, Mask, concatenate
from unbend.passes.moments import Moments
from unbend.passes.quantiles import quantiles
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource, Source
from unbend.solvers import least_squares
from unbend.solvers.least_squares import Solution
from unbend.solvers.tuning import Tuning
from unbend.tables.wording import listed
from unbend.terms.design import Lookup

Solve = Callable[[Moments], Solution]

# Of a step's squared length against the deviance: next to nothing where passes are cheap, and
# otherwise R's own. Below the third, a step that no longer shrinks is rounding.
_STRICT, _R_TOLERANCE, _STALLED, _SMALL_JOB = 1e-20, 1e-8, 1e-11, 5e6
_ROUGH = 1e-6  # From this tolerance up only the fitted values matter, and slopes may still drift.
_MOST_STEPS = 200
_FADED, _MOST_FADED_STEPS = 1e-10, 12
_LEAST_SAMPLED, _SAMPLE_ROWS = 120_000, 20_000
_NORMAL_MAD = 0.6745


@dataclass(frozen=True)
class Estimate:
    spec: Spec  # A robust family in it has its scale.
    solution: Solution
    moments: Moments  # Of the last step, after absorbing.
    absorption: Absorption | None
    deviance: float
    pearson: float  # χ², which is the deviance under least squares.
    iterations: int = 1  # That R's rule would stop at; the fit goes on to a tighter tolerance.
    tuning: Tuning | None = None
    point: LinearPredictor | None = None  # Where that is not the last step's own.

    @property
    def rows(self) -> int:
        return self.moments.rows

    @cached_property
    def predictor(self) -> LinearPredictor:
        if self.point:
            return self.point
        solution, found = self.solution, self.absorption
        effects = found.by_code(found.effects @ np.append(-solution.slopes, 1)) if found else ()
        return LinearPredictor(solution.intercept, solution.slopes, effects)

    def fitted(self, block: Block) -> Floats:
        """Eta, with any offset."""
        return self.predictor.of(self.spec, block)

    @cached_property
    def lookups(self) -> tuple[Lookup, ...]:
        return tuple(
            msgspec.structs.replace(variable, values=tuple(effects[:-2].tolist()), default=0.0)
            for variable, effects in zip(self.spec.absorbed, self.predictor.effects, strict=True)
        )

    @property
    def level_weights(self) -> tuple[Floats, ...]:
        """For each absorbed variable, its levels' working weights."""
        if self.absorption is None:
            return ()
        crosstab = self.absorption.solver.crosstab
        return tuple(crosstab.weights[span] for span in crosstab.spans)

    @cached_property
    def rank(self) -> float:
        """The degrees of freedom used. Those of shrunken levels ignore the other categories."""
        if self.absorption and self.spec.fixed_effects:
            return self.solution.rank - 1 + self.absorption.solver.rank
        pairs = zip(self.level_weights, self.spec.level_penalties, strict=True)
        return self.solution.rank + sum(float(np.nansum(w / (w + each))) for w, each in pairs)

    @property
    def df_residual(self) -> float:
        return self.rows - self.rank

    @property
    def dispersion(self) -> float:
        """σ², under least squares. NaN if it cannot be estimated."""
        if not self.spec.family.rules.dispersed:
            return 1.0
        return self.pearson / self.df_residual if self.df_residual > 0 else math.nan


class Diverged(NotConverged):
    """`last` is where reweighting had got to. Under separation it predicts as well as any."""

    def __init__(self, message: str, last: Estimate | None = None, separated: bool = False):
        super().__init__(message)
        self.last, self.separated = last, separated


def estimate(
    spec: Spec,
    source: Source,
    solve: Solve | None = None,
    start: Eta | Estimate | None = None,
    tolerance: float | None = None,
    sample: Sequence[Block] = (),
) -> Estimate:
    """Every row of `source` must be complete, with a weight above 0.

    `solve` is least squares unless given. Reweighting calls it at each step, so its penalty should
    stay put. `start` gives a first eta, or is an estimate of the same columns. With neither, a
    large table starts from a `sample`, which is drawn unless given.
    """
    if spec.family.constant_weights:
        return solved(ScoringStep(spec), ScoringStep(spec).gather(source), source, solve)
    rows, width = source.rows, spec.design.width
    if start is None and solve is None and not spec.absorbed and rows > _LEAST_SAMPLED:
        with suppress(UnbendError):  # A sample may be separated where the table is not.
            start = _from_samples(spec, source, sample)
    point = start.predictor if isinstance(start, Estimate) else start
    small = solve is None and rows * (width + 10) <= _SMALL_JOB
    tolerance = tolerance or (_STRICT if small else _R_TOLERANCE)
    return _reweigh(spec, source, solve, point, tolerance)


def _from_samples(spec: Spec, source: Source, drawn: Sequence[Block]) -> Estimate | None:
    """A fit to a sample, then one step on a sixth of the rows. Two full passes then suffice."""
    sample = concatenate(drawn) if drawn else draw_sample(source, _SAMPLE_ROWS, spec.columns)
    if len(sample) <= 10 * spec.design.width:
        return None
    rough = _reweigh(spec, MemorySource(sample), None, None, 1e-2)
    step, sixth = ScoringStep(rough.spec, rough.predictor), source.where(_every_sixth_run, ())
    sums = step.gather(sixth)
    return solved(step, sums, sixth) if sums.finite and sums.moments.rows > rough.rows else rough


def _every_sixth_run(block: Block) -> Mask:
    """Runs are quicker to copy than single rows. A prime length keeps time with no cycle."""
    return block.positions // 251 % 6 == 0


def as_far_as_it_goes(
    spec: Spec,
    source: Source,
    tolerance: float | None = 1e-10,
    solve: Solve | None = None,
    start: Eta | None = None,
) -> Estimate:
    """For predicting: under separation the estimates are infinite, but the fitted values settle."""
    try:
        return estimate(spec, source, solve, start, tolerance)
    except Diverged as error:
        if error.last is None:
            raise
        return error.last


def solved(step: ScoringStep, sums: Sums, source: Source, solve: Solve | None = None) -> Estimate:
    """The estimate from one pass's sums."""
    spec, moments, absorption = step.spec, sums.moments, None
    if spec.absorbed:
        absorption = absorb(step, sums, source)
        moments = absorption.moments
    solution = solve(moments) if solve else least_squares.solve(moments, spec.design.intercept)
    found = Estimate(spec, solution, moments, absorption, sums.deviance, sums.pearson)
    if not spec.family.constant_weights:
        return found
    charged = zip(spec.level_penalties, found.predictor.effects, strict=False)
    rss = max(solution.rss - sum(each * float(b @ b) for each, b in charged), 0.0)
    return replace(found, deviance=rss, pearson=rss)


def _reweigh(
    spec: Spec,
    source: Source,
    solve: Solve | None,
    point: LinearPredictor | Eta | None,
    tolerance: float,
) -> Estimate:
    """Fisher scoring. A step that leaves the family's range, or fits worse, is halved."""
    sound: LinearPredictor | None = None  # The last point that was not turned back.
    first: Estimate | None = None
    found: Estimate | None = None
    ceiling, before, faded, deviances = math.inf, math.inf, 0, list[float]()
    rough = tolerance >= _ROUGH
    for _ in range(_MOST_STEPS):
        if spec.family.rules.robust and isinstance(point, LinearPredictor):
            spec, ceiling = _rescaled(spec, source, point), math.inf
        step = ScoringStep(spec, point)
        sums = step.gather(source)
        if not (sums.finite and sums.deviance <= ceiling):
            sound = sound or _flat(spec, source)
            point = point.blend(0.5, sound, 0.5) if isinstance(point, LinearPredictor) else sound
            continue
        last, found = found, solved(step, sums, source, solve)
        first = first or found
        deviances.append(sums.deviance)
        if not isinstance(point, LinearPredictor):
            point = found.predictor
            continue
        move = found.predictor.blend(1, point, -1)
        length = _square(move, found)
        # Under separation the slopes keep moving, along rows that have lost their weight.
        moved = float(move.slopes @ first.moments.scatter[:-1, :-1] @ move.slopes)
        moving = moved > 1e-4 * first.moments.weight / first.rows and length < moved / 2
        faded = faded + 1 if moving and length < _FADED * moved else 0
        lost = solve is None and len(found.solution.kept) < len(first.solution.kept)
        if last and (lost or faded > _MOST_FADED_STEPS):
            drift = last.solution.slopes - (sound or point).slopes if lost else move.slopes
            raise _separation(last, drift * first.moments.sd[:-1])
        size = abs(sums.deviance) + 1e-9 * _square(point, found)
        stalled = before <= length <= _STALLED * size
        small = length <= tolerance * size or stalled
        if small and (rough or not moving) and (last or solve):  # One step cannot show separation.
            changes = np.abs(np.diff(deviances)) / (np.abs(deviances[1:]) + 0.1)
            count = 1 + int(np.append(changes < _R_TOLERANCE, True).argmax())
            return replace(found, iterations=count)
        # A penalty may raise the deviance, but by no more than its gradient allows.
        penalized = found.solution.kind != "none" or spec.level_penalties
        slack = 2 * math.sqrt(length * sums.pearson) + length if penalized else 0.0
        ceiling = sums.deviance + 1e-7 * size + slack if last else math.inf
        sound, point, before = point, found.predictor, length
    raise Diverged(
        f"The {spec.family.name} fit with the {spec.family.link.name} link did not converge in "
        f"{_MOST_STEPS} steps. Try another --link, fewer terms, or --penalty ridge.",
        found,
    )


def _square(eta: LinearPredictor, at: Estimate) -> float:
    """The sum of eta² over the rows, by the working weights of `at`."""
    moments = at.absorption.before if at.absorption else at.moments
    level = eta.intercept + moments.mean[:-1] @ eta.slopes
    total = moments.weight * level**2 + eta.slopes @ moments.scatter[:-1, :-1] @ eta.slopes
    if at.absorption:
        effects, crosstab = np.hstack([b[:-2] for b in eta.effects]), at.absorption.solver.crosstab
        along = at.absorption.sums[:, :-1] @ eta.slopes + level * crosstab.weights
        total += 2 * effects @ along + crosstab.square(effects)
    return max(float(total), 0.0)


def response_moments(spec: Spec, source: Source) -> Moments:
    return source.map_merge(partial(_response_moments, spec), Moments.merge, spec.columns)


def _response_moments(spec: Spec, block: Block) -> Moments:
    return Moments.of(spec.response.evaluate(block)[:, None].copy(), spec.weights_of(block))


def _flat(spec: Spec, source: Source) -> LinearPredictor:
    """The mean for every row."""
    level = spec.family.link.apply(response_moments(spec, source).mean)
    effects = tuple(np.zeros(len(variable.levels) + 2) for variable in spec.absorbed)
    return LinearPredictor(float(level[0]), np.zeros(spec.design.width), effects)


def _rescaled(spec: Spec, source: Source, point: LinearPredictor) -> Spec:
    """With the scale that the median size of a residual implies."""

    def sizes(block: Block) -> Floats:
        y, weights = spec.response.evaluate(block), spec.weights_of(block)
        root = 1.0 if weights is None else np.sqrt(weights)
        return (np.abs([y - point.of(spec, block), y]) * root).T

    residual, response = quantiles(source, sizes, [0.5], spec.columns)[0]
    if residual <= 1e-13 * response:
        raise Diverged(
            f"Half of the rows or more are fitted exactly, so --family {spec.family.name} has no "
            "scale to judge the others by. Leave out --family."
        )
    scale = float(residual) / _NORMAL_MAD
    return replace(spec, family=msgspec.structs.replace(spec.family, scale=scale))


def _separation(last: Estimate, drift: Floats) -> Diverged:
    names, sizes = last.spec.design.names, np.abs(drift)
    named = [names[j] for j in np.argsort(-sizes)[:4] if sizes[j] >= 0.2 * sizes.max()]
    outcome = "one outcome" if last.spec.family.of_shares else "only zeros"
    return Diverged(
        f"Perfect separation: {listed(named)} pick{'s' * (len(named) == 1)} out rows that have "
        f"{outcome}, so the best estimate is infinite. Add --penalty ridge, or leave out that "
        "term, or merge its rare levels.",
        last,
        separated=True,
    )
