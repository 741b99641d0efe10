"""Fitting exactly the model that a formula writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add

import numpy as np

from unbend.engine.bars import ivreg_reading, require_supported, with_bars
from unbend.engine.build import build_model, determined_by_levels
from unbend.engine.estimate import (
    Estimate,
    Separated,
    Streamed,
    as_far_as_it_goes,
    estimate,
    solved,
)
from unbend.engine.exact_rows import (
    has_ends,
    infinite,
    short_of_the_ends,
    with_remaining_references,
    without_exact_levels,
    without_separated,
)
from unbend.engine.identified import require_identified
from unbend.engine.observations import Observations, RowRule, observe
from unbend.engine.outcomes import outcome_of, with_robust_spread
from unbend.engine.penalized import estimate_penalized
from unbend.engine.power import with_likeliest_power
from unbend.engine.precision import least_squares
from unbend.engine.request import Request
from unbend.engine.short_panels import Conditioning, with_slopes, without_bias
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.sums import ScoringStep
from unbend.errors import UnbendError
from unbend.model.distributed import Distributed
from unbend.model.families import Censored, Ordinal, Tweedie, likelihood_asked, require_unabsorbed
from unbend.model.likelihood import Likelihood
from unbend.model.model import Model
from unbend.model.outcomes import Classical, Generalized
from unbend.model.recording import with_training
from unbend.model.training import Promise
from unbend.passes.blocks import Block, Mask, concatenate
from unbend.passes.folds import plan_folds
from unbend.passes.source import Source
from unbend.solvers.least_squares import solve, uninformative
from unbend.tables.table import Table
from unbend.tables.wording import counted, listed, quoted
from unbend.terms.compiler import are_truths, is_factor, is_logical
from unbend.terms.expressions import Arithmetic, Column, Expression, LevelValue
from unbend.terms.formula import Formula
from unbend.terms.groupings import learn_groupings
from unbend.terms.inverse import invert_response
from unbend.terms.learn import Frame, learn_design, learn_variables
from unbend.terms.learning import learn, levels_of
from unbend.terms.responses import rating
from unbend.terms.syntax import Syntax
from unbend.terms.variables import Factor

# Tight enough for the rows that are fitted exactly, which weigh next to nothing.
_TOLERANCE = 1e-13
_FEW_LABELS = 12


@dataclass(frozen=True)
class WrittenFit:
    formula: Formula
    request: Request
    table: Table
    observations: Observations
    estimate: Estimate
    outcome: Classical | Generalized | Distributed
    rest: "WrittenFit | None" = None  # Without the rows that are fitted exactly, if any are.
    uncorrected: "WrittenFit | None" = None  # Where the slopes were freed of a short panel's bias.
    conditioning: Conditioning | None = None

    @property
    def informative(self) -> "WrittenFit":
        """The fit from which coefficients, errors and checks come."""
        return self.rest or self

    @cached_property
    def infinite(self) -> Mask:
        """Of the intercept and the slopes, those with no finite estimate."""
        if self.rest is None:
            return np.zeros(1 + self.spec.design.width, dtype=bool)
        return infinite(self.estimate, self.rest.estimate)

    @property
    def spec(self) -> Spec:
        return self.estimate.spec

    @property
    def rows(self) -> int:
        return self.estimate.rows

    @property
    def target(self) -> Expression:
        """What a prediction estimates."""
        outcome = self.outcome
        if isinstance(outcome, Distributed) and outcome.back.steps:
            return self._undone
        return outcome.inverse.target if isinstance(outcome, Classical) else outcome.response

    @cached_property
    def _undone(self) -> Expression:
        return invert_response(self.spec.response, self.observations.source).target

    @property
    def positive(self) -> str | None:
        """The label that counts as 1, where the response is one of two."""
        response = self.spec.response
        labelled = is_factor(self.formula.response) and self.spec.likelihood.of_mean
        return response.levels[-1] if labelled and isinstance(response, LevelValue) else None

    @cached_property
    def model(self) -> Model:
        """From what fitting gathered: the table is not read again."""
        seen = self.observations
        outcome = self.outcome
        read = replace(self.spec, instruments=None).columns
        model = build_model(
            self.estimate,
            formula=self.formula.text,
            readings=[self.table.columns[name] for name in read],
            target=self.target,
            weights=self.request.weights,
            ranges=seen.ranges,
            outcome=outcome,
            approximate=self.request.penalized or len(self.spec.absorbed) > 1,
        )
        sample = concatenate(seen.samples)
        promise = self._accuracy_by_trials(model, sample)
        return with_training(model, seen.source, sample, promise, seen.level_counts)

    def _accuracy_by_trials(self, model: Model, sample: Block) -> Promise | None:
        """As `score` measures it, where rows have trials."""
        if not self.spec.likelihood.of_shares or (trials := self.spec.weights_of(sample)) is None:
            return None
        misses = np.abs(model.target.evaluate(sample) - model.mean(sample))
        mse, mae = np.average([misses**2, misses], axis=1, weights=trials).tolist()
        return Promise(math.sqrt(mse), mae, None, held_out=False)


def fit_formula(
    formula: Formula, table: Table, request: Request, shared_with: Sequence[Frame] = ()
) -> WrittenFit:
    """On the rows that it, and every frame of `shared_with`, can use."""
    table.require_values(formula.columns)
    source = table.source
    if shared_with:
        common = RowRule(tuple(shared_with), request.weights)
        source = source.where(common.complete, common.columns)
    spec, rule = learn_spec(formula, source, request)
    ivreg_reading(formula, spec.absorbed)
    if request.penalized and not spec.design.width:
        raise UnbendError(f"{formula.text} has no term to penalize; leave out --penalty.")
    rule = replace(rule, frames=(*rule.frames, *shared_with))
    tuned = request.penalized and request.penalty.lambda_ is None
    folds = plan_folds(source.where(rule.usable, rule.columns), request.folds) if tuned else None
    seen = observe(spec, rule, table, source, formula.response.label, folds)
    _require_variation(formula, table, seen)
    source = seen.source
    if isinstance(spec.likelihood, Tweedie) and request.family.power is None:
        spec = with_likeliest_power(spec, concatenate(seen.samples))
    if request.penalized:
        parts = seen.parts or [seen.sums.moments]
        found = estimate_penalized(spec, source, request.penalty, folds, parts)
        return _finished(formula, request, table, seen, found)
    _require_rows(table, seen)
    return _corrected(_unpenalized(formula, request, table, spec, seen))


def _finished(
    formula: Formula, request: Request, table: Table, seen: Observations, found: Estimate
) -> WrittenFit:
    _require_a_slope(found)
    if found.spec.likelihood.rules.robust:
        found = with_robust_spread(found, seen.source)
    return WrittenFit(formula, request, table, seen, found, outcome_of(found, seen.source))


def _unpenalized(
    formula: Formula, request: Request, table: Table, spec: Spec, seen: Observations
) -> WrittenFit:
    """The rows that are not fitted exactly make the `rest`, and all of them make the model."""
    label = formula.response.label
    counts = (seen.level_counts[len(spec.design.variables) + k] for k in range(len(spec.absorbed)))
    rows = seen.source
    if has_ends(spec) or any(1 in each for each in counts):
        rows = without_exact_levels(spec, rows)
    separation = None
    if rows is seen.source:
        try:
            return _finished(formula, request, table, seen, _estimate(spec, seen))
        except Separated as error:
            separation = error
            rows = without_exact_levels(spec, without_separated(error, rows))
    if not 1 < rows.map_merge(len, add, ()) < seen.sums.moments.rows:
        raise separation or _nothing_left(spec)
    own = with_remaining_references(spec, rows) if separation else spec
    own = replace(own, absorbed=tuple(learn_groupings(formula.absorbed, rows)))
    remaining = observe(own, seen.rule, table, rows, label)
    rest = _unpenalized(formula, request, table, own, remaining).informative
    if rest.spec.design != spec.design:
        spec = replace(spec, design=rest.spec.design)
        seen = observe(spec, seen.rule, table, seen.complete, label)
    whole = _finished(formula, request, table, seen, _estimate_beside(rest, spec, seen))
    fit = _with_rest(whole, rest)
    listed_intercept = spec.design.intercept and not spec.absorbed
    finite = np.append(listed_intercept, ~rest.estimate.solution.aliased) & ~fit.infinite
    if separation and not finite.any():
        raise separation
    return fit


def _estimate(spec: Spec, seen: Observations) -> Estimate:
    if not spec.likelihood.constant_curvature:
        return estimate(spec, seen.source, sample=seen.samples)
    if spec.random:
        require_identified(spec, seen.sums)
    exact = None if spec.absorbed else partial(least_squares, spec, seen.source)
    return solved(ScoringStep(spec), seen.sums, seen.source, exact)


def _estimate_beside(rest: WrittenFit, spec: Spec, seen: Observations) -> Estimate:
    """Of all the rows, with those that are fitted exactly."""
    if spec.likelihood.rules.robust:
        return estimate(spec, _ScaledBy(seen.source, rest.observations.source))
    if isinstance(spec.likelihood, Censored):
        return as_far_as_it_goes(spec, seen.source, _TOLERANCE)
    if not has_ends(spec):
        return _estimate(spec, seen)
    inside = short_of_the_ends(spec, seen.source)
    found = as_far_as_it_goes(inside, seen.source, _TOLERANCE)
    return replace(found, spec=replace(spec, likelihood=found.spec.likelihood))


@dataclass(frozen=True)
class _ScaledBy(Streamed):
    """Residuals that must be 0 would shrink a robust scale, so only some rows set it."""

    informative: Source

    def residual_size(self, spec: Spec, point: LinearPredictor, share: float) -> float:
        return Streamed(self.informative).residual_size(spec, point, share)


def _with_rest(whole: WrittenFit, rest: WrittenFit) -> WrittenFit:
    """The dispersion and its degrees of freedom become those of the rest."""
    found = whole.estimate
    idle_df = found.rows - found.rank - rest.estimate.df_residual
    found = replace(
        found, pearson=rest.estimate.pearson, iterations=rest.estimate.iterations, idle_df=idle_df
    )
    outcome = outcome_of(found, whole.observations.source)
    return replace(whole, estimate=found, outcome=outcome, rest=rest)


def _corrected(fit: WrittenFit) -> WrittenFit:
    plain = fit.informative
    corrected = without_bias(
        plain.estimate, plain.observations.source, fit.formula.trials is not None
    )
    if corrected is None:
        return fit
    found = corrected.estimate
    outcome = outcome_of(found, plain.observations.source)
    rest = replace(plain, estimate=found, outcome=outcome, conditioning=corrected.conditioning)
    if fit.rest is None:
        return replace(rest, uncorrected=fit)
    slopes = fit.estimate.solution.slopes + found.solution.slopes - plain.estimate.solution.slopes
    source = fit.observations.source
    inside = short_of_the_ends(fit.spec, source)
    whole = replace(with_slopes(replace(fit.estimate, spec=inside), source, slopes), spec=fit.spec)
    return _with_rest(replace(fit, estimate=whole, uncorrected=fit), rest)


def _nothing_left(spec: Spec) -> UnbendError:
    return UnbendError(
        f"The absorbed effects of {listed([v.label for v in spec.absorbed])} fit every row exactly,"
        " since each level has one row or one outcome, so nothing can be estimated. Absorb less."
    )


def learn_spec(formula: Formula, source: Source, request: Request) -> tuple[Spec, RowRule]:
    """With the rule for which rows count."""
    likelihood = likelihood_asked(request.family, formula.censored)
    require_unabsorbed(likelihood, bool(formula.absorbed))
    require_supported(formula, likelihood, request)
    extras = RowRule((), request.weights, request.cluster)
    if formula.trials and not likelihood.of_shares:
        raise UnbendError("cbind(successes, failures) needs --family binomial or quasibinomial.")
    present = source.where(extras.complete, extras.columns) if extras.columns else None
    ordinal = isinstance(likelihood, Ordinal)
    if formula.absorbed or ordinal:
        exogenous = formula.exogenous and replace(formula.exogenous, intercept=True)
        formula = replace(formula, intercept=True, exogenous=exogenous)
    rated = partial(learn, partial(rating, order=request.family.order), formula.response)
    coded = rated(source)[0] if ordinal else _two_labels(formula.response, source, likelihood)
    frame = learn_design(formula, source, present, coded)
    rule = replace(extras, frames=(frame,))
    if ordinal:  # As in R, only the levels of the complete rows count.
        response, levels = rated(source.where(rule.usable, rule.columns))
        frame = frame.replace(response=response)
        likelihood = likelihood.replace(levels=levels)
    weights: Expression | None = None if request.weights is None else Column(request.weights)
    if frame.trials:
        weights = Arithmetic((weights, frame.trials), ("*",)) if weights else frame.trials
    groupings = learn_groupings(formula.groupings, source.where(rule.usable, rule.columns))
    spec = Spec(frame.design, frame.response, weights, likelihood)
    return with_bars(spec, formula, frame.sides, groupings), rule


def _two_labels(written: Syntax, source: Source, likelihood: Likelihood) -> Expression | None:
    """A response of labels as 0 and 1: as in R, the later level is 1."""
    label = written.label
    if written.kind == "category":  # Not yet as a factor, whose levels are limited.
        levels = sorted(learn(levels_of, written.value, source))
        if are_truths(levels):
            return None
        if len(levels) == 2 and not likelihood.of_shares:
            raise UnbendError(
                f"{label} holds text: {listed(list(map(quoted, levels)))}. To model the "
                "chance of one of them, add --family binomial."
            )
        if 2 < len(levels) <= _FEW_LABELS and not likelihood.of_shares:
            raise UnbendError(
                f"{label} holds text: {listed(list(map(quoted, levels)))}. If these have an order,"
                f' add --family ordinal; if they should be numbers, --as "{label}=number".'
            )
    if not (likelihood.of_shares and is_factor(written)) or is_logical(written):
        return None
    (factor,) = learn_variables([written], source)
    assert isinstance(factor, Factor)
    if len(factor.levels) != 2:
        raise UnbendError(
            f"{label} has {counted(factor.width, 'label')}, and a yes/no response needs two. Write "
            f"I({label} == 'LABEL') for one against the rest, or keep two by --where."
        )
    return LevelValue(factor.source, tuple(factor.code_of), (0.0, 1.0), math.nan)


def _require_variation(formula: Formula, table: Table, seen: Observations) -> None:
    moments = seen.sums.moments
    if moments.rows < 2:
        count = "only one row" if moments.rows else "no row"
        weight = " and a weight above 0" if seen.rule.weights else ""
        raise UnbendError(
            f"{table.name} has {count} with a value for every term{weight}, too few to fit. "
            "Add rows, or leave out the emptiest column."
        )
    if moments.constant[-1] and not formula.offsets:
        raise UnbendError(
            f"{formula.response.label} is constant ({moments.mean[-1]:g} in every usable row), so "
            "there is nothing to explain. Choose another response."
        )


def _require_rows(table: Table, seen: Observations) -> None:
    moments = seen.sums.moments
    intercept = seen.rule.frames[0].design.intercept
    wanted = intercept + int(np.count_nonzero(~uninformative(moments, intercept)[:-1]))
    # Aliased columns need no rows of their own, so only a design of full row rank is refused.
    if wanted > moments.rows and solve(moments, intercept).rank == moments.rows:
        raise UnbendError(
            f"{table.name} has {moments.rows:,} usable rows, too few for {wanted:,} coefficients. "
            "Use fewer terms, or add --penalty ridge or lasso."
        )


def _require_a_slope(found: Estimate) -> None:
    lost = determined_by_levels(found)
    spec = found.spec
    if lost.any() and found.solution.aliased.all():
        names = [spec.design.names[j] for j in np.flatnonzero(lost)]
        raise UnbendError(
            f"The absorbed effects of {listed([v.label for v in spec.absorbed])} determine "
            f"{listed(names)}, so no slope can be estimated. Use a term that varies within their "
            "levels, or absorb less."
        )
