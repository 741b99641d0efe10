"""The target as it is, and the transforms of it that the search tries."""

from dataclasses import dataclass

import msgspec
import numpy as np

from unbend.errors import UnbendError
from unbend.model.calibrated import Link
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import Source
from unbend.search.numbers import Bend
from unbend.search.problem import Problem
from unbend.search.survey import Survey
from unbend.search.written import require_defined
from unbend.terms.design import Numeric
from unbend.terms.expressions import Apply, Column, Expression
from unbend.terms.inverse import Inverse, invert_response
from unbend.terms.learn import learn_expressions
from unbend.terms.learning import Values, learn_together
from unbend.terms.transforms import AnyTransform, Asinh, Log, Power

# How far beyond the target's values a prediction may go, in ranges of those values:
CAP = 3.0
BENT_CAP = 0.5  # Through an inverse that the search chose.
TAIL_CAP = 3.0  # The same, in ranges of the ten greatest values, if that is more.
TRUSTED = 0.25  # Before an inverse gives way to its tangent.
TAIL_TRUSTED = 0.7  # The same above a long tail, as a share of the way to the cap.
_LEAST_TIES = 3


@dataclass(frozen=True, eq=False)
class Target:
    label: str
    bend: Bend  # What the search added to what was written.
    target: Expression  # In the user's units.
    response: Expression
    link: Link
    y: Floats  # The sample's target.
    z: Floats  # The sample's response.


def learn_targets(problem: Problem, source: Source, survey: Survey, sample: Block) -> list[Target]:
    """The target as written comes first."""
    written, options = problem.formula.response, problem.options
    if written.bare is not None:
        response: Expression = Column(written.bare)
        inverse, (low, high) = Inverse(response), survey.ranges[written.bare]
    else:
        response = learn_expressions([written], source)[0]
        checked = [Numeric(written.label, response)]
        require_defined(checked, problem, source, "or name the target alone and let fit choose")
        inverse = invert_response(response, source)
        values = Values(written.label, inverse.target.evaluate, inverse.target.columns)
        _, low, high = learn_together([values.extent()], source)[0]
    y = inverse.target.evaluate(sample)
    two_valued = ((y == low) | (y == high)).all() and len(y) >= _LEAST_TIES**2
    link = _link(inverse, low, high, CAP * (high - low))
    if two_valued:
        link = msgspec.structs.replace(link, limits=(low, high), outer_limits=(low, high))
    plain = Target(
        written.label, None, inverse.target, response, link, y, response.evaluate(sample)
    )
    # An offset and a given λ are both in the units of the response as written.
    fixed = problem.formula.offsets or options.penalty.lambda_ is not None
    if written.bare is None or options.shape == "linear" or fixed:
        return [plain]
    ordered = np.sort(y)
    ordered[[0, -1]] = low, high
    if np.count_nonzero(np.diff(ordered)) < 2:
        return [plain]
    bends: list[AnyTransform] = [] if low < 0 else [Power(0.5)]
    bends += [*Log.candidates(ordered), *Asinh.candidates(ordered)]
    reach = max(BENT_CAP * (high - low), TAIL_CAP * (high - ordered[-1 - min(len(y) // 4, 10)]))
    # Many rows at the very top mark a ceiling, which a steep inverse would overshoot.
    reach *= ordered[-max(_LEAST_TIES, len(y) // 20)] < high
    return [plain] + [
        Target(
            bend.label(written.label),
            bend,
            response,
            Apply(response, bend),
            _link(Inverse(response, (bend,)), low, high, reach),
            y,
            bend.apply(y),
        )
        for bend in bends
    ]


def require_variation(problem: Problem, survey: Survey) -> None:
    ranges = [survey.ranges.get(name) for name in problem.formula.response.columns]
    if all(ends and ends[1] - ends[0] <= 1e-14 * abs(ends[1]) for ends in ranges):
        raise UnbendError(
            f'The target "{problem.formula.response.columns[0]}" is the same in every row, so there'
            " is nothing to predict. Choose a column that varies."
        )


def _link(inverse: Inverse, low: float, high: float, reach: float) -> Link:
    span = high - low
    floor = low - CAP * span
    limits = max(floor, 0.0) if low >= 0 else floor, high + reach

    def forward(y: Floats) -> Floats:
        for step in reversed(inverse.steps):
            y = step.apply(y)
        return y

    # On each side, the farthest of a few points that the transform reaches without turning back.
    ends = forward(np.array([low, high]))
    rising = np.sign(ends[1] - ends[0])
    trusted = []
    above = TAIL_TRUSTED * reach if reach > BENT_CAP * span else TRUSTED * span
    for side, end, edge, way in (-1, ends[0], low, TRUSTED * span), (1, ends[1], high, above):
        tries = np.array([edge + side * way, edge * (2 if edge * side > 0 else 0.01)])
        reached = forward(tries)
        sound = np.abs(inverse.apply(reached) - tries) <= 1e-6 * (np.abs(tries) + span)
        sound &= np.isfinite(reached) & ((reached - end) * rising * side >= 0)
        trusted.append(float(reached[sound.argmax()] if sound.any() else end))
    first, last = sorted(trusted)
    step = 1e-6 * (last - first) or 1.0
    near = inverse.apply(np.array([first, first + step, last - step, last]))
    slopes = np.nan_to_num((near[1::2] - near[::2]) / step).tolist()
    return Link(
        inverse.steps,
        (first, last),
        (slopes[0], slopes[1]),
        limits,
        (0.0 if low >= 0 else -np.inf, np.inf),
    )
