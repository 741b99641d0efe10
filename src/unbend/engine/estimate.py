"""The one way to fit: least squares in a single pass, and any other family by reweighted ones."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from unbend.engine.absorb import Absorption, absorb
from unbend.engine.instruments import FirstStage, two_stage
from unbend.engine.newton import steadied
from unbend.engine.own import OwnErrors, own_step
from unbend.engine.quantile import Sandwich, at_quantile, exact_quantile
from unbend.engine.random_effects import RandomFit, with_random_effects
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.sums import Eta, ScoringStep, Sums
from unbend.errors import NotConverged, UnbendError
from unbend.model.families import Quantile
from unbend.model.likelihood import GAUSSIAN
from unbend.passes.blocks import Block, Floats, Mask, concatenate
from unbend.passes.cached import cached_property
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
Point = LinearPredictor | Eta | None  # With None, the likelihood says where to start.

# Of a step's squared length against the deviance: next to nothing where passes are cheap, and
# otherwise R's own. Below the third, a step that no longer shrinks is rounding.
_STRICT = 1e-20
R_TOLERANCE = 1e-8
_STALLED = 1e-11
_SMALL_JOB = 5e6
_ROUGH = 1e-6  # From this tolerance up only the fitted values matter, and slopes may still drift.
_LONGEST_STRIDE = 30.0  # In steps, where the curvature is rough.
_MOST_STEPS = 200
_SLOW = 2.0  # Unless a step's squared length falls by this factor, the working weights are stale.
_FADED = 1e-10
_MOST_FADED_STEPS = 12
_LEAST_SAMPLED = 120_000
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Estimate:
    spec: Spec  # Its likelihood has its own parameters as they were fitted.
    solution: Solution
    moments: Moments  # Of the last step, after absorbing.
    absorption: Absorption | None
    deviance: float
    pearson: float  # χ², which is the deviance under least squares.
    iterations: int = 1  # That R's rule would stop at; the fit goes on to a tighter tolerance.
    tuning: Tuning | None = None
    point: LinearPredictor | None = None  # Where that is not the last step's own.
    idle_df: float = 0  # Left by rows that are fitted exactly, which say nothing of the errors.
    own: OwnErrors | None = None  # Of the likelihood's own parameters.
    sandwich: Sandwich | None = None  # Of an exact quantile regression.
    random: RandomFit | None = None  # The deviance then has the effects' penalty too.
    first_stage: FirstStage | None = None  # With instruments.

    @property
    def rows(self) -> int:
        return self.moments.rows

    @property
    def plain_moments(self) -> Moments:
        """Before any levels were taken out."""
        levels = self.absorption or self.random
        return levels.before if levels else self.moments

    @cached_property
    def predictor(self) -> LinearPredictor:
        if self.point:
            return self.point
        solution = self.solution
        found = self.absorption
        effects = found.by_code(found.effects @ np.append(-solution.slopes, 1)) if found else ()
        parameters = self.spec.likelihood.parameters
        by_level = self.random.effects if self.random else []
        random = tuple(np.pad(each, [(0, 0), (0, 2)]) for each in by_level)
        return LinearPredictor(solution.intercept, solution.slopes, effects, parameters, random)

    @property
    def joint(self) -> OwnErrors | None:
        """Where the coefficients' errors depend on it. As in R, those of a mean do not."""
        return None if self.spec.likelihood.of_mean else self.own

    def fitted(self, block: Block) -> Floats:
        """Eta, with any offset."""
        return self.predictor.of(self.spec, block)

    @cached_property
    def lookups(self) -> tuple[Lookup, ...]:
        return tuple(
            variable.replace(values=tuple(effects[:-2].tolist()), default=0.0)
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
        return self.rows - self.rank - self.idle_df

    @property
    def df_left(self) -> float:
        """As R reports them: less any thresholds, or a censored model's scale."""
        return self.df_residual - (len(self.joint.root) if self.joint else 0)

    @property
    def dispersion(self) -> float:
        """σ², under least squares. NaN if it cannot be estimated."""
        if not self.spec.likelihood.rules.dispersed:
            return 1.0
        return self.pearson / self.df_residual if self.df_residual > 0 else math.nan


class Separated(NotConverged):
    """The best estimate is infinite. `last`, where reweighting had got to, predicts as well.

    `drift`, the last step, moves only the rows that are separated.
    """

    def __init__(self, message: str, last: Estimate, drift: LinearPredictor):
        super().__init__(message)
        self.last = last
        self.drift = drift


class Gram(Protocol):
    """Where cross-products come from: a pass over a source, or the search's cache."""

    def step(
        self, spec: Spec, point: Point, solve: Solve | None, ceiling: float, exact: bool
    ) -> Estimate | None:
        """Least squares on the working response at `point`, whose deviance it reports.

        None if that deviance is above `ceiling`, or not finite. Unless `exact`, the working weights
        of an earlier point may serve: that changes the path, but not where it ends.
        """

    def residual_size(self, spec: Spec, point: LinearPredictor, share: float) -> float:
        """The size that this share of the weighted residuals do not exceed."""

    def response_mean(self, spec: Spec) -> float: ...


@dataclass(frozen=True)
class Streamed:
    """Each step is one pass."""

    source: Source

    def step(
        self, spec: Spec, point: Point, solve: Solve | None, ceiling: float, exact: bool
    ) -> Estimate | None:
        step = ScoringStep(spec, point)
        sums = step.gather(self.source)
        sound = spec.likelihood.constant_curvature or (sums.finite and sums.deviance <= ceiling)
        return solved(step, sums, self.source, solve) if sound else None

    def residual_size(self, spec: Spec, point: LinearPredictor, share: float) -> float:
        def sizes(block: Block) -> Floats:
            y = spec.response.evaluate(block)
            narrowing = np.sqrt(spec.weights_or_ones(block)) if spec.likelihood.linear else 1
            return (np.abs([y - point.of(spec, block), y]) * narrowing).T

        residual, response = quantiles(self.source, sizes, [share], spec.columns)[0]
        return float(residual) if residual > 1e-13 * response else 0.0

    def response_mean(self, spec: Spec) -> float:
        return float(response_moments(spec, self.source).mean[0])


def estimate(
    spec: Spec,
    rows: Source | Gram,
    solve: Solve | None = None,
    start: Point | Estimate = None,
    tolerance: float | None = None,
    sample: Sequence[Block] = (),
) -> Estimate:
    """Every row must be complete, with a weight above 0.

    `solve` is least squares unless given. Reweighting calls it at each step, so its penalty should
    stay put. `start` is a first eta, or a fit of the same columns. With none, a large table
    starts from a `sample`, which is drawn unless given.
    """
    gram = Streamed(rows) if isinstance(rows, Source) else rows
    if spec.likelihood.constant_curvature:
        found = gram.step(spec, None, solve, math.inf, False)
        assert found is not None
        return found
    if isinstance(rows, Source) and not spec.likelihood.ready:
        drawn = _sample(spec, rows, sample)
        guessed = spec.likelihood.guessed(spec.response.observe(drawn), spec.weights_or_ones(drawn))
        spec = replace(spec, likelihood=guessed)
    if isinstance(rows, Source) and isinstance(spec.likelihood, Quantile):
        return _of_quantile(spec, rows, solve, start, tolerance, sample)
    if isinstance(rows, Source) and (steady := steadied(spec)) is not spec:
        settled = estimate(steady, rows, solve, start, tolerance)
        # Errors come from the expected curvature, as R's do.
        found = gram.step(spec, settled.predictor, solve, math.inf, True)
        assert found is not None
        return replace(found, iterations=settled.iterations)
    if isinstance(rows, Source) and solve is None:
        if start is None and not spec.absorbed and rows.rows > _LEAST_SAMPLED:
            with suppress(UnbendError):  # A sample may be separated where the table is not.
                start = _from_samples(spec, rows, sample)
        if tolerance is None and rows.rows * (spec.design.width + 10) <= _SMALL_JOB:
            tolerance = _STRICT
    point = start.predictor if isinstance(start, Estimate) else start
    return _reweigh(spec, gram, solve, point, tolerance or R_TOLERANCE)


def _sample(spec: Spec, source: Source, drawn: Sequence[Block]) -> Block:
    return concatenate(drawn) if drawn else draw_sample(source, _SAMPLE_ROWS, spec.columns)


def _of_quantile(
    spec: Spec,
    source: Source,
    solve: Solve | None,
    start: Point | Estimate,
    tolerance: float | None,
    sample: Sequence[Block],
) -> Estimate:
    """Exact, unless there is a penalty or absorbed levels. Then it is the rounded loss's fit,
    moved up or down to the quantile. A `tolerance` says that only its predictions are wanted."""
    if solve or spec.absorbed:
        found = estimate(spec, Streamed(source), solve, start, tolerance)
        solution = found.solution
        shift = at_quantile(spec, found.predictor, source) if solution.base else 0.0
        return replace(found, solution=replace(solution, intercept=solution.intercept + shift))
    plain = estimate(replace(spec, likelihood=GAUSSIAN), source)
    drawn = _sample(spec, source, sample)
    exact = exact_quantile(spec, plain.solution, source, drawn, with_errors=tolerance is None)
    return replace(
        plain,
        spec=replace(spec, likelihood=exact.likelihood),
        solution=exact.solution,
        deviance=exact.deviance,
        pearson=exact.likelihood.dispersion * plain.df_residual,
        sandwich=exact.sandwich,
    )


def _from_samples(spec: Spec, source: Source, drawn: Sequence[Block]) -> Estimate | None:
    """A fit to a sample, then one step on a sixth of the rows. Two full passes then suffice."""
    sample = _sample(spec, source, drawn)
    if len(sample) <= 10 * spec.design.width:
        return None
    rough = _reweigh(spec, Streamed(MemorySource(sample)), None, None, 1e-2)
    step = ScoringStep(rough.spec, rough.predictor)
    sixth = source.where(_every_sixth_run, ())
    sums = step.gather(sixth)
    return solved(step, sums, sixth) if sums.finite and sums.moments.rows > rough.rows else rough


def _every_sixth_run(block: Block) -> Mask:
    """Runs are quicker to copy than single rows. A prime length keeps time with no cycle."""
    return block.positions // 251 % 6 == 0


def as_far_as_it_goes(
    spec: Spec,
    rows: Source | Gram,
    tolerance: float | None = 1e-10,
    solve: Solve | None = None,
    start: Point | Estimate = None,
) -> Estimate:
    """For predicting: under separation the estimates are infinite, but the fitted values settle."""
    try:
        return estimate(spec, rows, solve, start, tolerance)
    except Separated as error:
        return error.last


def solved(step: ScoringStep, sums: Sums, source: Source, solve: Solve | None = None) -> Estimate:
    """The estimate from one pass's sums."""
    spec = step.spec
    if spec.random:
        solution, moments, random = with_random_effects(spec, sums)
        return Estimate(spec, solution, moments, None, solution.rss, solution.rss, random=random)
    absorption = absorb(step, sums, source) if spec.absorbed else None
    if not spec.instruments:
        return least_squares_step(spec, sums, absorption, solve)
    solution, first = two_stage(spec, (absorption or sums).moments, absorption)
    own = np.append(np.arange(spec.design.width), -1)
    within = absorption.select(own) if absorption else None
    rss = solution.rss
    return Estimate(spec, solution, first.moments.select(own), within, rss, rss, first_stage=first)


def least_squares_step(
    spec: Spec, sums: Sums, absorption: Absorption | None, solve: Solve | None
) -> Estimate:
    moments = absorption.moments if absorption else sums.moments
    if sums.own:
        return _with_own_step(spec, sums, absorption, solve)
    solution = solve(moments) if solve else least_squares.solve(moments, spec.design.intercept)
    found = Estimate(spec, solution, moments, absorption, sums.deviance, sums.pearson)
    if spec.likelihood.constant_curvature:
        rss = _rss(found)
        return replace(found, deviance=rss, pearson=rss)
    return found


def _with_own_step(
    spec: Spec, sums: Sums, absorption: Absorption | None, solve: Solve | None
) -> Estimate:
    """The step of the coefficients, on a response that the own parameters' step has shifted."""
    assert sums.own is not None
    before = spec.likelihood.parameters
    z = slice(spec.design.width, -1)
    squares = least_squares.cross_products(sums.moments, False)[z, z]
    along = sums.own.along

    def after(step: Floats, moved: Spec) -> Estimate:
        multiples = np.append(-step, 1)
        pearson = float(sums.pearson - 2 * step @ along + step @ squares @ step)
        shifted = Sums(sums.moments.folded(multiples), sums.deviance, pearson)
        within = absorption.folded(multiples) if absorption else None
        return least_squares_step(moved, shifted, within, solve)

    held = after(np.zeros(len(before)), spec)
    step, errors = own_step(sums.own, (absorption or sums).moments, held.solution)
    likelihood = spec.likelihood.with_parameters(before + step)
    found = after(likelihood.parameters - before, replace(spec, likelihood=likelihood))
    return replace(found, own=errors)


def _rss(found: Estimate) -> float:
    """Without what the levels' penalties add to it."""
    rss = found.solution.rss
    if found.spec.level_penalties:
        rss -= _level_penalty(found.spec, found.predictor)
    return max(float(rss), 0.0)


def _level_penalty(spec: Spec, eta: LinearPredictor) -> float:
    pairs = zip(spec.level_penalties, eta.effects, strict=False)
    return sum(penalty * float(effects @ effects) for penalty, effects in pairs)


def _reweigh(
    spec: Spec, gram: Gram, solve: Solve | None, point: Point, tolerance: float
) -> Estimate:
    """Fisher scoring. A step that leaves the likelihood's range, or fits worse, is halved."""
    sound: LinearPredictor | None = None  # The last point that was not turned back.
    first: Estimate | None = None
    found: Estimate | None = None
    ceiling = before = math.inf
    saved = bend = 0.0
    exact = False
    faded = 0
    deviances = []
    tolerance = max(tolerance, spec.likelihood.least_tolerance)
    guessed = spec
    for _ in range(_MOST_STEPS):
        if isinstance(point, LinearPredictor):
            at_point = point.likelihood(spec)
            likelihood = at_point.updated(partial(gram.residual_size, spec, point))
            point = replace(point, parameters=likelihood.parameters)
            if likelihood != at_point:
                ceiling = math.inf
            if likelihood != spec.likelihood:
                spec = replace(spec, likelihood=likelihood)
        if (step := gram.step(spec, point, solve, ceiling + saved - bend, exact)) is None:
            saved /= 2
            bend /= 4
            sound = sound or _flat(guessed, gram)
            point = point.blend(0.5, sound, 0.5) if isinstance(point, LinearPredictor) else sound
            exact = True
            continue
        last = found
        found = step
        first = first or found
        deviances.append(found.deviance)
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
            drift = last.predictor.blend(1, sound or point, -1) if lost else move
            raise _separation(last, drift, first.moments.sd[:-1])

        size = abs(found.deviance) + 1e-9 * _square(point, found)
        whole = length
        if found.own and move.parameters is not None:
            whole += float(np.square(np.linalg.solve(found.own.root, move.parameters)).sum())
            size += found.rows  # In some units of the response, the deviance is 0.
        small = whole <= tolerance * size or before <= whole <= _STALLED * size
        # One step cannot show separation.
        if small and (tolerance >= _ROUGH or not moving) and (last or solve):
            return replace(found, iterations=_steps_that_r_takes(deviances))
        # The deviance and the penalty together must fall. The step saves at least this in penalty.
        saved = _rss(found) - found.pearson + length if solve or spec.level_penalties else 0.0
        ceiling = found.deviance + 1e-7 * size
        exact = whole > before / _SLOW
        stride = _stride(point, move, sound, last, found) if spec.likelihood.rough_curvature else 1
        saved *= stride
        # With own parameters, only the penalty's curvature may make the step lead downhill.
        bend = _penalty(move, found) if found.own else 0.0
        saved += 2 * bend
        sound = point
        point = found.predictor if stride == 1 else point.blend(1, move, stride)
        before = whole
    # R would have stopped, since the deviance stood still; but the slopes never did.
    if found and sound and _steps_that_r_takes(deviances) < len(deviances):
        message = "Some rows are fitted exactly, so the best estimate is infinite."
        raise Separated(message, found, found.predictor.blend(1, sound, -1))
    likelihood = spec.likelihood
    other = "another --link" if likelihood.of_mean else "another --family"
    other = "a --quantile nearer to 0.5" if isinstance(likelihood, Quantile) else other
    raise NotConverged(
        f"The {likelihood.name} fit with the {likelihood.link.name} link did not "
        f"converge in {_MOST_STEPS} steps. Try {other}, fewer terms, or --penalty ridge."
    )


def _penalty(move: LinearPredictor, found: Estimate) -> float:
    """What ridge and the levels' penalties would charge for it."""
    ridges = found.solution.penalties
    total = 0.0 if ridges is None else float(np.nan_to_num(ridges, posinf=0) @ move.slopes**2)
    return total + _level_penalty(found.spec, move)


def _stride(
    point: LinearPredictor,
    move: LinearPredictor,
    before: LinearPredictor | None,
    last: Estimate | None,
    found: Estimate,
) -> float:
    """How much of `move` to take, by how the last one changed it (Barzilai and Borwein, 1988)."""
    if before is None or last is None or last.spec.likelihood != found.spec.likelihood:
        return 1.0
    taken = point.blend(1, before, -1)
    change = last.predictor.blend(1, before, -1).blend(1, move, -1)
    square = _square(change, found)
    along = (_square(taken.blend(1, change, 1), found) - _square(taken, found) - square) / 2
    return min(along / square, _LONGEST_STRIDE) if along > 0 < square else 1.0


def _steps_that_r_takes(deviances: Sequence[float]) -> int:
    changes = np.abs(np.diff(deviances)) / (np.abs(deviances[1:]) + 0.1)
    return 1 + int(np.append(changes < R_TOLERANCE, True).argmax())


def _square(eta: LinearPredictor, at: Estimate) -> float:
    """The sum of eta² over the rows, by the working weights of `at`."""
    moments = at.plain_moments
    level = eta.intercept + moments.mean[:-1] @ eta.slopes
    total = moments.weight * level**2 + eta.slopes @ moments.scatter[:-1, :-1] @ eta.slopes
    if at.absorption:
        effects = np.hstack([b[:-2] for b in eta.effects])
        crosstab = at.absorption.solver.crosstab
        along = at.absorption.sums[:, :-1] @ eta.slopes + level * crosstab.weights
        total += 2 * effects @ along + crosstab.square(effects)
    return max(float(total), 0.0)


def response_moments(spec: Spec, source: Source) -> Moments:
    return source.map_merge(partial(_response_moments, spec), Moments.merge, spec.columns)


def _response_moments(spec: Spec, block: Block) -> Moments:
    return Moments.of(spec.response.evaluate(block)[:, None].copy(), spec.weights_of(block))


def _flat(spec: Spec, gram: Gram) -> LinearPredictor:
    """The mean for every row."""
    level = spec.likelihood.eta_near(np.array([gram.response_mean(spec)]))
    effects = tuple(np.zeros(len(variable.levels) + 2) for variable in spec.absorbed)
    return LinearPredictor(
        float(level[0]), np.zeros(spec.design.width), effects, spec.likelihood.parameters
    )


def _separation(last: Estimate, drift: LinearPredictor, spreads: Floats) -> Separated:
    names = last.spec.design.names
    sizes = np.abs(drift.slopes * spreads)
    named = [names[j] for j in np.argsort(-sizes)[:4] if sizes[j] >= 0.2 * sizes.max()]
    outcome = last.spec.likelihood.rules.at_end
    return Separated(
        f"Perfect separation: {listed(named)} pick{'s' * (len(named) == 1)} out rows that have "
        f"{outcome}, so the best estimate is infinite. Add --penalty ridge, or leave out that "
        "term, or merge its rare levels.",
        last,
        drift,
    )
