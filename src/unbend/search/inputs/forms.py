"""The forms of the target that the search tries: as it is, transformed, or through a link."""

from dataclasses import dataclass, replace

import numpy as np

from unbend.errors import UnbendError
from unbend.model.calibrated import BackTransform
from unbend.model.families import Censored, Ordinal, Quantile
from unbend.model.likelihood import GAUSSIAN, Likelihood, likelihood_of
from unbend.options import FamilyOptions
from unbend.passes.blocks import Block, Floats
from unbend.passes.cached import cached_property
from unbend.search.inputs.numbers import OptionalTransform, transformed
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.inputs.written import require_defined
from unbend.search.settings import Settings
from unbend.terms.design import Numeric
from unbend.terms.expressions import Apply, Column, Expression
from unbend.terms.inverse import Inverse, invert_response
from unbend.terms.learn import learn_expressions
from unbend.terms.learning import Values, learn
from unbend.terms.transforms import AnyTransform, Asinh, Log, Log1p, LogBase, Power

_LEAST_TIES = 3
_LEAST_CHANCE = 1e-6
_MOST_EXPOSURE = 1e12
_MOST_LOG = 25.0  # Of an exposure.


@dataclass(frozen=True, eq=False)
class Form:
    label: str
    target: Expression  # In the user's units.
    response: Expression
    back: BackTransform
    y: Floats  # The sample's target.
    z: Floats  # The sample's response.
    transform: OptionalTransform = None  # What the search added to what was written.
    likelihood: Likelihood = GAUSSIAN  # With first values of any parameters of its own.
    sides: Floats | None = None  # Of a Surv(): on which the true time lies.

    def fitted_as(self, likelihood: Likelihood) -> "Form":
        """With its likelihood's own parameters as they were fitted."""
        if not self.back.family:
            return self
        return replace(self, likelihood=likelihood, back=self.back.replace(family=likelihood))

    def observed(self, values: Floats) -> Floats:
        """`y` or `z`, as a likelihood takes them."""
        return values if self.sides is None else np.array([values, self.sides])

    def eta_near(self, y: Floats) -> Floats:
        return self.likelihood.eta_near(transformed(self.transform, y))

    @property
    def linked(self) -> bool:
        return self.likelihood != GAUSSIAN

    @property
    def name(self) -> str:
        if isinstance(self.likelihood, Censored):
            return self.likelihood.name
        if self.linked and not isinstance(self.likelihood, Quantile):
            return f"{self.likelihood.link.name}_link"
        return "none" if self.transform is None else self.transform.name

    @property
    def link(self) -> str | None:
        """None where the linear predictor is in the response's own units, with no family."""
        direct = not self.linked or isinstance(self.likelihood, Quantile)
        return None if direct else self.likelihood.link.name

    @property
    def multiplies(self) -> bool:
        return "log" in (self.name, self.link)

    @property
    def error_scale(self) -> OptionalTransform:
        """The transform of the target under which errors are about alike in size."""
        if self.linked:
            return None if self.likelihood.of_shares else Power(0.5)
        return self.transform

    @cached_property
    def on_error_scale(self) -> Floats:
        return transformed(self.error_scale, self.y) if self.linked else self.z

    @cached_property
    def log_slopes(self) -> Floats:
        """Of the error scale by the target, for a likelihood's Jacobian."""
        if (transform := self.error_scale) is None:
            return np.zeros(len(self.y))
        step = np.maximum(np.abs(self.y), self.y.std() / 10) * 0.01
        return np.log((transform.apply(self.y + step) - self.on_error_scale) / step)

    @cached_property
    def rounding(self) -> float:
        """A squared error below this is as good as none."""
        return float(1e-24 * self.on_error_scale.var() + 1e-300)

    def to_error_scale(self, eta: Floats) -> Floats:
        return transformed(self.error_scale, self.back.invert(eta)) if self.linked else eta

    def varies_widely(self, settings: Settings) -> bool:
        """Where the values differ little, a log is much like any other form."""
        return bool(self.y.std() > settings.transforms.least_variation * abs(self.y.mean()))


def learn_forms(problem: Problem, training: Training) -> list[Form]:
    """The plainest comes first."""
    written = problem.formula.response
    options = problem.options
    asked = options.family
    guards = problem.settings.guards
    if isinstance(problem.likelihood, Ordinal | Censored):
        return _of_distribution(problem, problem.likelihood, training.sample)
    if problem.event is not None:
        event = problem.event.happened
        y = event.evaluate(training.sample)
        likelihood = likelihood_of("binomial", asked.link)
        back = _through(likelihood, _LEAST_CHANCE, 1 - _LEAST_CHANCE, 1.0)
        return [Form(written.label, event, event, back, y, y, None, likelihood)]
    response, inverse, low, high = _as_written(problem, training)
    y = inverse.target.evaluate(training.sample)
    ordered = np.sort(y)
    ordered[[0, -1]] = low, high
    share = low >= 0 and problem.settings.transforms.least_share < high <= 1 and not inverse.steps
    ceiling = 1.0 if share else np.inf
    plain_reach = guards.plain_margin * (high - low)
    # A long tail has more to come; but many rows at the very top mark a ceiling.
    tail = guards.tail_reach * (high - ordered[-1 - min(len(y) // 4, 10)])
    capped = ordered[-min(max(_LEAST_TIES, len(y) // 20), len(y))] == high
    reach = 0.0 if capped else max(guards.target_margin * (high - low), tail)

    def linked(likelihood: Likelihood) -> Form:
        top = 1.0 if likelihood.of_shares else ceiling
        # Twice the exposure must give twice the count, however large that is.
        multiplies = problem.formula.offsets and likelihood.link.name == "log"
        most = high * _MOST_EXPOSURE if multiplies and not likelihood.of_shares else high + reach
        back = _through(likelihood, 0.0, min(most, top), top)
        return Form(written.label, response, response, back, y, y, None, likelihood)

    def under(transform: AnyTransform) -> Form:
        back = _back(Inverse(response, (transform,)), low, high, (plain_reach, reach), ceiling)
        label = transform.label(written.label)
        return Form(
            label, response, Apply(response, transform), back, y, transform.apply(y), transform
        )

    if problem.likelihood and problem.likelihood.of_mean:
        _require_range(problem, problem.likelihood, low, high, bool(inverse.steps))
        return [linked(problem.likelihood)]
    if asked.name not in (None, "gaussian") or asked.link not in (None, "identity"):
        # R's link for gamma, the inverse, runs off to infinity on many real tables.
        link = asked.link or ("log" if asked.name == "gamma" else None)
        likelihood = likelihood_of(asked.name or "gaussian", link)
        _require_range(problem, likelihood, low, high, bool(inverse.steps))
        return [linked(likelihood)]
    offsets = learn_expressions(problem.formula.offsets, training.source)
    may_be_rate = bool(offsets) and asked == FamilyOptions() and not inverse.steps
    if may_be_rate and any(map(_takes_a_log, offsets)):
        _require_amounts(written.label, low)
        return [linked(likelihood_of("quasipoisson"))]
    back = _back(inverse, low, high, (plain_reach, plain_reach), ceiling)
    forms = [
        Form(written.label, inverse.target, response, back, y, response.evaluate(training.sample))
    ]
    sizes = (np.abs(each.evaluate(training.sample)) for each in offsets)
    if may_be_rate and low >= 0 and not any((each > _MOST_LOG).any() for each in sizes):
        # The offset may be a column of logs.
        return [*forms, linked(likelihood_of("quasipoisson"))]
    # An offset and a given λ are both in the units of the response as written.
    fixed = problem.formula.offsets or options.penalty.lambda_ is not None
    free = written.bare is not None and options.shape != "linear" and not fixed
    free = free and int(np.count_nonzero(np.diff(ordered))) >= 2
    if free and low >= 0:
        forms.append(under(Power(0.5)))
    if free:
        forms += map(under, Log.candidates(ordered))
        forms += map(under, Asinh.candidates(ordered))
    if problem.likelihood:  # A quantile, which passes through any transform that keeps the order.
        _require_rising(forms[0])
        return [replace(form, likelihood=problem.likelihood) for form in forms]
    if not free:
        return forms
    if asked.name is None and share:
        forms.append(linked(likelihood_of("quasibinomial")))
    if asked.name is None and low >= 0 and forms[0].varies_widely(problem.settings):
        forms.append(linked(likelihood_of("quasipoisson")))
    return forms


def _of_distribution(problem: Problem, first: Ordinal | Censored, sample: Block) -> list[Form]:
    """Unless a family was asked for, times are tried as Weibull and as lognormal."""
    response = problem.response
    assert response is not None
    label = problem.formula.response.label
    y = response.evaluate(sample)
    if isinstance(first, Ordinal):
        ordinal = first.guessed(y, problem.weights_of(sample))
        return [
            Form(label, response, response, _through(ordinal, 0.0, 1.0, 1.0), y, y, None, ordinal)
        ]
    observed = response.observe(sample)
    scale = first.guessed(observed, problem.weights_of(sample)).scale
    names = [first.name] if problem.options.family.name else ["weibull", "lognormal"]
    least = 0.0 if first.link.name == "log" else -np.inf
    far = _MOST_EXPOSURE * float(np.abs(y).max())  # A median may lie far beyond every time seen.
    limits = max(least, -far), far
    forms = []
    for name in names:
        likelihood = first.replace(name=name, scale=scale, searched=True)
        back = BackTransform((), (0.0, 0.0), (0.0, 0.0), limits, (least, np.inf), likelihood)
        forms.append(Form(label, response, response, back, y, y, None, likelihood, observed[1]))
    return forms


def _require_rising(form: Form) -> None:
    if form.z[form.y.argmax()] < form.z[form.y.argmin()]:
        raise UnbendError(
            f"{form.label} reverses the order of the target, and so of its quantiles. Name the"
            " target alone, and let fit choose a transform."
        )


def _as_written(problem: Problem, training: Training) -> tuple[Expression, Inverse, float, float]:
    written = problem.formula.response
    source = training.source
    if written.bare is not None:
        response: Expression = Column(written.bare)
        return response, Inverse(response), *training.survey.ranges[written.bare]
    response = learn_expressions([written], source)[0]
    checked = [Numeric(written.label, response)]
    require_defined(checked, problem, source, "or name the target alone and let fit choose")
    inverse = invert_response(response, source)
    values = Values(written.label, inverse.target)
    _, low, high = learn(Values.extent, values, source)
    return response, inverse, low, high


def _takes_a_log(offset: Expression) -> bool:
    if isinstance(offset, Apply) and isinstance(offset.transform, Log | Log1p | LogBase):
        return True
    return any(map(_takes_a_log, offset.operands))


def _require_amounts(label: str, low: float) -> None:
    if low < 0:
        raise UnbendError(
            f"The log in the offset makes it an exposure, which multiplies, but {label} goes down"
            f" to {low:g}. Correct those rows or, if the offset is to be added, give"
            " --family gaussian."
        )


def _require_range(
    problem: Problem, likelihood: Likelihood, low: float, high: float, changed: bool
) -> None:
    label = problem.formula.response.label
    if likelihood.rules.robust:
        raise UnbendError(
            f"fit sets wild rows aside itself; leave out --family {likelihood.name}, or use lm."
        )
    if changed:
        raise UnbendError(f"--family and --link need the target as it is, and not {label}.")
    if low < 0 or (likelihood.name == "gamma" and low == 0) or (likelihood.of_shares and high > 1):
        raise UnbendError(
            f"{label} runs from {low:g} to {high:g}, which --family {likelihood.name} does not"
            " allow. Correct those rows, or leave out --family."
        )


def _through(likelihood: Likelihood, low: float, high: float, ceiling: float) -> BackTransform:
    trusted = [0.0, 0.0]
    if likelihood.may_leave_range:
        means = np.array([max(low, _LEAST_CHANCE * high), high * (1 - _LEAST_CHANCE)])
        trusted = sorted(likelihood.link.apply(means).tolist())
    return BackTransform(
        (), (trusted[0], trusted[1]), (0.0, 0.0), (low, high), (0.0, ceiling), likelihood
    )


def _back(
    inverse: Inverse, low: float, high: float, reaches: tuple[float, float], ceiling: float
) -> BackTransform:
    """A prediction may go `reaches` below and above the training values."""
    depth, reach = reaches
    span = high - low
    floor = 0.0 if low >= 0 else -np.inf
    limits = max(low - depth, floor), min(high + reach, ceiling)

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
