"""The forms of the target that the search tries: as it is, transformed, or through a link."""

from dataclasses import dataclass

import numpy as np

from unbend.errors import UnbendError
from unbend.model.calibrated import BackTransform
from unbend.model.family import GAUSSIAN, Family, family_named
from unbend.passes.blocks import Floats
from unbend.search.inputs.numbers import Bend
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.inputs.written import require_defined
from unbend.terms.design import Numeric
from unbend.terms.expressions import Apply, Column, Expression
from unbend.terms.inverse import Inverse, invert_response
from unbend.terms.learn import learn_expressions
from unbend.terms.learning import Values, learn_together
from unbend.terms.transforms import AnyTransform, Asinh, Log, Power

_FARTHEST = 3.0  # Beyond the target's values that a prediction may go, in their ranges.
_LEAST_TIES = 3
_LEAST_SHARE = 0.25  # Smaller values are too far from 1 for it to matter whether that bounds them.
_LEAST_CHANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Form:
    label: str
    target: Expression  # In the user's units.
    response: Expression
    back: BackTransform
    y: Floats  # The sample's target.
    z: Floats  # The sample's response.
    bend: Bend = None  # What the search added to what was written.
    family: Family = GAUSSIAN
    binary: bool = False

    @property
    def linked(self) -> bool:
        return self.family != GAUSSIAN

    @property
    def name(self) -> str:
        if self.linked:
            return f"{self.family.link.name}_link"
        return "none" if self.bend is None else self.bend.name

    @property
    def error_scale(self) -> Bend:
        """Through a link, the transform under which errors are about alike in size."""
        return Power(0.5) if self.linked and not self.family.of_shares else None


def learn_forms(problem: Problem, training: Training) -> list[Form]:
    """The plainest comes first."""
    written, options, sample = problem.formula.response, problem.options, training.sample
    if problem.event is not None:
        y, family = problem.event.evaluate(sample), family_named("binomial", options.link)
        back = _through(family, _LEAST_CHANCE, 1 - _LEAST_CHANCE, 1.0)
        return [Form(written.label, problem.event, problem.event, back, y, y, None, family, True)]
    response, inverse, low, high = _as_written(problem, training)
    y, z = inverse.target.evaluate(sample), response.evaluate(sample)
    ordered = np.sort(y)
    ordered[[0, -1]] = low, high
    share = low >= 0 and _LEAST_SHARE < high <= 1 and not inverse.steps
    ceiling = 1.0 if share else np.inf
    # A long tail has more to come; but many rows at the very top mark a ceiling.
    tail = problem.settings.tail_reach * (high - ordered[-1 - min(len(y) // 4, 10)])
    reach = max(problem.settings.target_margin * (high - low), tail)
    reach *= ordered[-min(max(_LEAST_TIES, len(y) // 20), len(y))] < high

    def linked(family: Family) -> Form:
        top = 1.0 if family.of_shares else np.inf
        back = _through(family, 0.0, min(high + reach, ceiling, top), min(top, ceiling))
        return Form(written.label, response, response, back, y, y, None, family)

    def bent(bend: AnyTransform) -> Form:
        back = _back(Inverse(response, (bend,)), low, high, reach, ceiling)
        label = bend.label(written.label)
        return Form(label, response, Apply(response, bend), back, y, bend.apply(y), bend)

    if options.family not in (None, "gaussian") or options.link not in (None, "identity"):
        family = family_named(options.family or "gaussian", options.link)
        _require_range(problem, family, low, high, bool(inverse.steps))
        return [linked(family)]
    back = _back(inverse, low, high, _FARTHEST * (high - low), ceiling)
    forms = [Form(written.label, inverse.target, response, back, y, z)]
    # An offset and a given λ are both in the units of the response as written.
    fixed = problem.formula.offsets or options.penalty.lambda_ is not None
    bendable = written.bare is not None and options.shape != "linear" and not fixed
    if not bendable or np.count_nonzero(np.diff(ordered)) < 2:
        return forms
    bends: list[AnyTransform] = [] if low < 0 else [Power(0.5)]
    bends += [*Log.candidates(ordered), *Asinh.candidates(ordered)]
    forms += map(bent, bends)
    if options.family is None and low >= 0:
        forms += [linked(family_named("quasibinomial"))] if share else []
        # Where the values differ little, the log link is the log transform over again.
        forms += [linked(family_named("quasipoisson"))] if y.std() > y.mean() / 3 else []
    return forms


def _as_written(problem: Problem, training: Training) -> tuple[Expression, Inverse, float, float]:
    written, source = problem.formula.response, training.source
    if written.bare is not None:
        response: Expression = Column(written.bare)
        return response, Inverse(response), *training.survey.ranges[written.bare]
    response = learn_expressions([written], source)[0]
    checked = [Numeric(written.label, response)]
    require_defined(checked, problem, source, "or name the target alone and let fit choose")
    inverse = invert_response(response, source)
    values = Values(written.label, inverse.target.evaluate, inverse.target.columns)
    _, low, high = learn_together([values.extent()], source)[0]
    return response, inverse, low, high


def _require_range(problem: Problem, family: Family, low: float, high: float, bent: bool) -> None:
    label = problem.formula.response.label
    if family.rules.robust:
        raise UnbendError(
            f"fit sets wild rows aside itself; leave out --family {family.name}, or use lm."
        )
    if bent:
        raise UnbendError(f"--family and --link need the target as it is, and not {label}.")
    if low < 0 or (family.name == "gamma" and low == 0) or (family.of_shares and high > 1):
        raise UnbendError(
            f"{label} runs from {low:g} to {high:g}, which --family {family.name} does not allow."
            " Correct those rows, or leave out --family."
        )


def _through(family: Family, low: float, high: float, ceiling: float) -> BackTransform:
    return BackTransform((), (0.0, 0.0), (0.0, 0.0), (low, high), (0.0, ceiling), family)


def _back(inverse: Inverse, low: float, high: float, reach: float, ceiling: float) -> BackTransform:
    span = high - low
    floor = 0.0 if low >= 0 else -np.inf
    limits = max(low - _FARTHEST * span, floor), min(high + reach, ceiling)

    def forward(y: Floats) -> Floats:
        for step in reversed(inverse.steps):
            y = step.apply(y)
        return y

    # On each side, the farthest of a few points that the transform reaches without turning back.
    ends = forward(np.array([low, high]))
    rising = np.sign(ends[1] - ends[0])
    trusted = []
    for side, end, edge, way in (-1, ends[0], low, span / 4), (1, ends[1], high, 0.6 * reach):
        tries = np.array([edge + side * way, edge * (2 if edge * side > 0 else 0.01)])
        reached = forward(tries)
        sound = np.abs(inverse.apply(reached) - tries) <= 1e-6 * (np.abs(tries) + span)
        sound &= np.isfinite(reached) & ((reached - end) * rising * side >= 0)
        trusted.append(float(reached[sound.argmax()] if sound.any() else end))
    first, last = sorted(trusted)
    step = 1e-6 * (last - first) or 1.0
    near = inverse.apply(np.array([first, first + step, last - step, last]))
    below, above = np.nan_to_num((near[1::2] - near[::2]) / step).tolist()
    return BackTransform(inverse.steps, (first, last), (below, above), limits, (floor, ceiling))
