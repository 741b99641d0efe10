"""Simple equations: a line for each number, perhaps transformed, and an effect for each level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unbend.engine.cache import CrossProducts
from unbend.engine.levels import ShrunkenLevels
from unbend.engine.parts import Part
from unbend.passes.cached import cached_property
from unbend.search.candidate import Candidate, Transforms
from unbend.search.inputs.forms import Form
from unbend.search.inputs.predictors import Predictors
from unbend.search.propose.transforms import TransformSearch
from unbend.search.sample import Sample
from unbend.search.scorer import Scorer
from unbend.terms.learning import distinct

_UNSHRUNK = 1e-4  # The penalty on levels that are asked for as fixed effects, while searching.


class SimpleEquations:
    """The forms that have no link share their weights, and so their cross-products."""

    def __init__(self, sample: Sample, predictors: Predictors) -> None:
        self.sample = sample
        self.predictors = predictors
        columns = distinct([sample.problem.predictors, sample.problem.names])
        self._order = {name: k for k, name in enumerate(columns)}
        self._shared: CrossProducts | None = None
        self._search: TransformSearch | None = None

    def constant(self, form: Form) -> Candidate:
        """The mean alone."""
        return Scorer.of(self.sample, form).fit([], None, {})

    def deskewed(self, form: Form) -> Candidate:
        """A quick first equation, with every long tail deskewed."""
        return self._scorer(form).ridge(self._parts(self._deskewing), self._deskewing)

    def for_forms(self, forms: Sequence[Form]) -> list[Candidate]:
        """With the best transforms, and the optional parts that help."""
        found: list[Candidate] = []
        for form in forms:
            # A link takes many steps, so it starts from the form before it, which is most like it.
            like = found[-1] if form.linked and found else None
            scorer = self._scorer(form, like)
            transforms = like.transforms if like and like.costly else self._transforms(scorer)
            found.append(self._with_optional(scorer, transforms))
        return found

    def _transforms(self, scorer: Scorer) -> Transforms:
        if self.sample.problem.options.shape == "linear":
            return self._deskewing
        if self._search is None or scorer.form.linked:
            self._search = TransformSearch(scorer, self._parts(self._deskewing), self._deskewing)
        return self._search.best(scorer)

    def _with_optional(self, scorer: Scorer, transforms: Transforms) -> Candidate:
        parts = self._parts(transforms)
        if optional := self.predictors.optional:
            rough = scorer.draft(parts, scorer.by_prior(parts), transforms)
            parts = self._parts(transforms, [part for part in optional if _helps(part, rough)])
        return scorer.ridge(parts, transforms)

    @cached_property
    def _deskewing(self) -> Transforms:
        straight = self.sample.problem.options.shape == "linear"
        return {n: None if straight else n.deskewing for n in self.predictors.numbers}

    def _parts(self, transforms: Transforms, more: Sequence[Part] = ()) -> list[Part]:
        """In the order of the table's columns, with products after them."""
        given = self.predictors
        lines = [number.line(transform) for number, transform in transforms.items()]
        parts = [*lines, *given.factors, *given.written, *more]
        parts.sort(key=lambda part: (len(part.variables), self._order[part.columns[0]]))
        return parts + given.means

    def _scorer(self, form: Form, like: Candidate | None = None) -> Scorer:
        """With the working weights and the levels' penalties that a first rough fit gives."""
        sample = self.sample
        if self._shared and not form.linked:
            return Scorer.of(sample, form, self._shared)
        scorer = Scorer.of(sample, form)
        if like is not None:
            means = 0.9 * like.form.back.invert(like.fitted) + 0.1 * form.y.mean()
            scorer = scorer.at(form.eta_near(means))
        fixed = list(map(sample.problem.unshrunk, self.predictors.absorbed))
        if fixed:
            penalties = np.where(fixed, _UNSHRUNK, 1) * scorer.unit_weight
            levels = ShrunkenLevels.of(
                self.predictors.absorbed, sample.block, scorer.weights, penalties
            )
            scorer = replace(scorer, products=CrossProducts(sample.cache, scorer.weights, levels))
        if fixed or (form.linked and like is None):
            parts = self._parts(self._deskewing)
            rough = scorer.fit(parts, scorer.by_prior(parts), self._deskewing)
            # The first weights came from each row's own target, so none of them may stay.
            scorer = rough.scorer.at(rough.fitted) if form.linked else scorer
            scorer = _with_levels_tuned(scorer, rough, fixed) if fixed else scorer
        if not form.linked:
            self._shared = scorer.products
        return scorer


def _with_levels_tuned(scorer: Scorer, rough: Candidate, fixed: Sequence[bool]) -> Scorer:
    levels = scorer.products.levels
    assert levels is not None
    prior = scorer.by_prior(rough.parts)
    found = scorer.draft(rough.parts, prior, rough.transforms) if scorer.form.linked else rough
    sums = found.estimate.absorption
    assert sums is not None
    levels = levels.tuned(sums, prior(sums.before), fixed, scorer.unit_weight, scorer.dispersion)
    return replace(scorer, products=CrossProducts(scorer.sample.cache, scorer.weights, levels))


def _helps(part: Part, rough: Candidate) -> bool:
    """Whether the part explains more of the residuals than chance would."""
    scorer = rough.scorer
    found = replace(scorer, response=rough.residual + scorer.sample.offsets).draft([part], None, {})
    total = found.estimate.moments.scatter[-1, -1]
    explained = scorer.rows * (total - found.solution.rss) / (total or np.inf)
    df = found.solution.df.sum()
    return bool(explained > df + scorer.settings.columns.optional_errors * np.sqrt(2 * df))
