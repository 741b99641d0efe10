"""Fits parts to one form of the target, through the engine and the sample's cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.engine.cache import Cached, CrossProducts
from unbend.engine.columns import Matrix
from unbend.engine.estimate import Estimate, Solve, as_far_as_it_goes
from unbend.engine.held_out import Validation
from unbend.engine.parts import Part
from unbend.engine.spec import Spec
from unbend.model.likelihood import Likelihood
from unbend.passes.blocks import Floats
from unbend.passes.cached import cached_property
from unbend.passes.threads import stop_if_abandoned
from unbend.search.candidate import Candidate, Transforms
from unbend.search.inputs.forms import Form
from unbend.search.penalties import by_evidence, by_prior, held
from unbend.search.sample import Sample
from unbend.search.settings import Settings
from unbend.terms.expressions import Arithmetic, Expression


@dataclass(frozen=True)
class Recency:
    """A forecast's weight for each row's age."""

    expression: Expression
    half_life: float
    values: Floats  # On the sample.


@dataclass(frozen=True, eq=False)
class Scorer:
    """Through a link, it remembers where its last fit ended, and the next one starts there."""

    sample: Sample
    form: Form
    products: CrossProducts  # Under the working weights.
    response: Floats  # The working response.
    eta: Floats
    likelihood: Likelihood  # The form's, with its own parameters as they were last fitted.
    origins: int = 1  # From how many a forecast predicts each row.
    recency: Recency | None = None

    @classmethod
    def of(cls, sample: Sample, form: Form, products: CrossProducts | None = None) -> "Scorer":
        """`products` are under the rows' own weights."""
        products = products or CrossProducts(sample.cache, sample.weights)
        scorer = cls(sample, form, products, form.z, form.z, form.likelihood)
        if not form.linked:
            return scorer
        # Half way to the mean, where any link has a value, unless a fold's rows are all alike.
        mean = np.average(form.y, weights=sample.weights, keepdims=True)
        if form.likelihood.of_mean and not np.ptp(form.y):
            mean = form.likelihood.rules.start(mean, len(form.y))
        return scorer.at(form.eta_near((form.y + mean) / 2))

    def at(self, eta: Floats) -> "Scorer":
        """With the working weights and response of this linear predictor."""
        observed = self.form.observed(self.form.z)
        gradient, curvature, *_ = self.likelihood.derivatives(observed, eta, self.sample.weights)
        products = self.products.reweighted(curvature)
        return replace(self, products=products, response=eta + gradient / products.weights, eta=eta)

    @property
    def settings(self) -> Settings:
        return self.sample.problem.settings

    @property
    def weights(self) -> Floats:
        return self.products.weights

    @cached_property
    def unit_weight(self) -> float:
        """The working weight that counts as one independent row."""
        sample = self.sample
        working = self.weights.sum() / sample.weights.sum()
        if self.form.linked and self.dispersion is None:
            # Where errors outgrow the family's variance, the heavy rows say less than they weigh.
            squares = self.weights * (self.response - self.eta) ** 2
            working = max(working, squares @ (self.weights / sample.weights) / (squares.sum() or 1))
        return float(working * sample.unit_weight)

    @cached_property
    def rows(self) -> float:
        """How many independent ones the sample is worth."""
        return float(self.weights.sum() / self.unit_weight)

    @property
    def dispersion(self) -> float | None:
        """The variance at weight 1, where the kind of target fixes it."""
        known = self.sample.problem.metric.dispersion
        return known and known * self.sample.unit_weight

    def spec(self, parts: Sequence[Part]) -> Spec:
        weights = self.sample.problem.weights
        if self.recency:
            recency = self.recency.expression
            weights = Arithmetic((weights, recency), ("*",)) if weights else recency
        design = self.sample.matrix(parts).design.replace(offset=self.sample.offset)
        spec = Spec(design, self.form.response, weights, self.likelihood)
        if levels := self.products.levels:
            return replace(spec, absorbed=levels.lookups, level_penalties=tuple(levels.penalties))
        return spec

    def gram(self, parts: Sequence[Part]) -> Cached:
        sample = self.sample
        return Cached(
            sample.matrix(parts),
            self.products,
            self.form.observed(self.form.z),
            sample.weights,
            sample.offsets,
            self.settings.penalties.most_drift,
        )

    def draft(
        self, parts: Sequence[Part], solve: Solve | None, transforms: Transforms
    ) -> Candidate:
        """One step of least squares on the working response: without a link, that is the fit."""
        stop_if_abandoned()
        gram = self.gram(parts)
        gram.response = self.response
        return self._candidate(gram, gram.solved(self.spec(parts), solve), solve, transforms)

    def fit(self, parts: Sequence[Part], solve: Solve | None, transforms: Transforms) -> Candidate:
        """Through a link, the penalty stays as `solve` first sets it."""
        draft = self.draft(parts, solve, transforms)
        if not self.form.linked:
            return draft
        rules = self.settings.penalties
        gram = draft.validation.gram
        # Far from the start, the working response says little.
        longest = rules.longest_step * self.likelihood.unit
        near = np.clip(draft.fitted, self.eta - longest, self.eta + longest)
        start = draft.estimate if (near == draft.fitted).all() else lambda _: near
        found = as_far_as_it_goes(
            draft.estimate.spec, gram, rules.trial_tolerance, held(draft.estimate), start
        )
        eta = gram.eta(found.predictor)
        likelihood = found.spec.likelihood
        measured = likelihood.measured(self.form.z, eta, self.sample.weights)
        if measured is not likelihood:
            return replace(self, likelihood=measured).at(eta).fit(parts, solve, transforms)
        moved = replace(
            self,
            products=gram.products,
            response=gram.response,
            eta=eta,
            likelihood=likelihood,
        )
        return moved._candidate(gram, found, solve, transforms, eta)

    def ridge(
        self, parts: Sequence[Part], transforms: Transforms, emphasis: Sequence[float] | None = None
    ) -> Candidate:
        """With the penalties that the marginal likelihood sets; again, if the weights then move."""
        found = self.fit(parts, self.by_evidence(parts, emphasis), transforms)
        if found.scorer.products is self.products and found.scorer.likelihood == self.likelihood:
            return found
        return found.scorer.fit(parts, found.scorer.by_evidence(parts, emphasis), transforms)

    def by_evidence(
        self,
        parts: Sequence[Part],
        emphasis: Sequence[float] | None = None,
        scales: Mapping[Part, float] | None = None,
    ) -> Solve:
        matrix = self.sample.matrix(parts)
        rules = self.settings.penalties
        traits = self.sample.traits
        return by_evidence(
            matrix, rules, self.unit_weight, self.dispersion, emphasis, scales, traits
        )

    def by_prior(self, parts: Sequence[Part]) -> Solve:
        variance = self.settings.penalties.priors[0][0] / self.unit_weight
        return by_prior(self.sample.matrix(parts), variance)

    def _candidate(
        self,
        gram: Cached,
        found: Estimate,
        solve: Solve | None,
        transforms: Transforms,
        eta: Floats | None = None,
    ) -> Candidate:
        exact = self.exact_columns(gram.matrix, found)
        boosts = (
            [1 / self.recency.values[rows].min() for rows in self.sample.splits.folds]
            if self.recency
            else []
        )
        fitted = gram.eta(found.predictor) if eta is None else eta
        validation = Validation(
            gram, found, fitted, self.sample.splits, exact, self.origins, boosts
        )
        return Candidate(self, validation, solve, transforms, fitted)

    def exact_columns(self, matrix: Matrix, found: Estimate) -> int:
        """Curves and pairs are bounded, so with ample rows their leverage is near its average."""
        ample = len(self.response) > self.settings.choice.ample_rows * found.solution.df.sum()
        if found.solution.kind == "ridge" and ample:
            return int(matrix.by_column([not part.flexible for part in matrix.parts]).sum())
        return len(matrix.owners)
