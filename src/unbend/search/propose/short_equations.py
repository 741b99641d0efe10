"""Proposals for --max-terms: a few terms, fitted without a penalty, for each form of the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from unbend.engine.cache import CrossProducts
from unbend.engine.parts import Part, assemble, with_reference_levels
from unbend.errors import UnbendError
from unbend.search.candidate import Candidate
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Number, OptionalTransform
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.prepare import Inputs
from unbend.search.propose.equations import Proposals
from unbend.search.propose.features import (
    Category,
    Feature,
    Pool,
    Product,
    gap_feature,
    number_features,
)
from unbend.search.propose.screening import Screen
from unbend.search.propose.simple import SimpleEquations
from unbend.search.propose.term_selection import Terms, TermSelection
from unbend.search.propose.variations import unpenalized
from unbend.search.sample import Sample
from unbend.search.scorer import Scorer
from unbend.search.select import select
from unbend.terms.design import Factor, Lookup, Numeric

_cost = attrgetter("cost")


@dataclass(frozen=True, eq=False)
class ShortPart(Part):
    features: Product = ()


def propose_short(inputs: Inputs, simple: SimpleEquations) -> Proposals:
    problem = simple.sample.problem
    assert problem.options.max_terms
    rows = problem.settings.short.rows[0]
    tried = ShortEquations(simple.sample, inputs.predictors, problem.options.max_terms, rows).best(
        inputs.forms
    )
    return Proposals(inputs.predictors, simple.constant(inputs.forms[0]), tried, tried)


class ShortEquations:
    def __init__(self, sample: Sample, predictors: Predictors, most: int, most_rows: int) -> None:
        """The terms are picked on at most `most_rows` of the sample, and fitted to all of it."""
        problem = sample.problem
        self._rules = problem.settings.short
        # Few terms cannot mend a long-tailed target, so the likelihood has more say in its form.
        choice = replace(problem.settings.choice, likelihood_share=self._rules.likelihood_share)
        settings = replace(problem.settings, choice=choice)
        self._sample = replace(sample, problem=replace(problem, settings=settings))
        self._predictors = predictors
        drawn = np.random.default_rng(problem.options.folds.seed).permutation(len(sample.block))
        self._searched = np.sort(drawn[:most_rows])
        self._products = CrossProducts(sample.cache, sample.weights)
        self._parts: dict[Product, Part] = {}
        self._scorers: dict[Form, Scorer] = {}
        self._candidates: dict[tuple[Form, tuple[Product, ...]], Candidate] = {}
        self._fixed = _fixed_parts(predictors)
        self._written = assemble(self._fixed).width
        self._room = most - self._written
        written = {name for part in self._fixed for name in part.columns}
        offered = (each.columns[0] for each in (*predictors.numbers, *predictors.categories))
        self._kept = tuple(name for name in offered if name in problem.kept - written)
        if problem.formula.absorbed:
            raise UnbendError(
                "Absorbed effects have a coefficient for every level, so they do not fit in a short"
                " equation. Write + in place of |, or leave out --max-terms."
            )
        if len(self._kept) > self._room:
            needed = self._written + len(self._kept)
            raise UnbendError(
                f"What the formula and --keep name needs {needed} terms, and --max-terms is {most}."
                " Raise it, or name fewer columns; the target alone lets fit choose among them all."
            )

    def best(self, forms: Sequence[Form]) -> list[Candidate]:
        """For each form. More terms must lower the search's cost."""
        return [self._best(form, path) for form, path in self._paths(forms, False).items()]

    def by_size(self, forms: Sequence[Form]) -> Iterator[tuple[int, Candidate]]:
        """For each number of terms, the best with no more."""
        paths = self._paths(forms, True)
        for size in range(max(self._written + len(self._kept), 1), self._written + self._room + 1):
            fitting = (
                self._best(form, within)
                for form, path in paths.items()
                if (within := [step for step in path if self._written + len(step.chosen) <= size])
            )
            yield size, select(fitting)

    def _paths(self, forms: Sequence[Form], every_size: bool) -> dict[Form, list[Terms]]:
        """A form that is much like the one before it starts from that one's equation, and a link's
        working weights are taken from there."""
        sample = self._sample
        self._pool = self._gather(forms[0])
        self._scorers = {form: Scorer.of(sample, form, self._products) for form in forms}
        start = (
            min(self._selection(forms[0]).path(self._room), key=_cost) if forms[0].linked else None
        )
        # Groups and times choose among all the sizes.
        every_size = every_size or bool(sample.splits.folds)
        selections = {}
        paths = {}
        for form in forms:
            if form.linked and start:
                near = self._fitted(form, start.chosen)
                eta = near.fitted
                eta = (
                    np.clip(eta, -self._rules.sure, self._rules.sure)
                    if form.likelihood.of_shares
                    else eta
                )
                self._scorers[form] = near.scorer.at(eta)
            unlike = form.name in ("log", "asinh") and form.varies_widely(sample.problem.settings)
            selections[form] = self._selection(form)
            paths[form] = selections[form].path(self._room, None if every_size or unlike else start)
            start = min(paths[form], key=_cost)
        # Or a form could win by the luck of its search.
        best = [min(path, key=_cost) for path in paths.values()]
        return {form: selections[form].adopting(path, best) for form, path in paths.items()}

    def _selection(self, form: Form) -> TermSelection:
        scorer = self._scorers[form]
        sample = self._sample
        rows = sample.weights.mean() / sample.unit_weight * len(self._searched)
        response = (scorer.response - sample.offsets)[self._searched]
        return TermSelection(self._pool, response, scorer.weights[self._searched], rows)

    def _best(self, form: Form, path: Sequence[Terms]) -> Candidate:
        size = min(range(len(path)), key=lambda k: path[k].cost)
        # The search counts rows as independent, so groups and times may want fewer terms.
        steps = path[0 if self._sample.splits.folds else size : size + 1]
        return select(self._fitted(form, step.chosen) for step in steps)

    def _fitted(self, form: Form, terms: tuple[Product, ...]) -> Candidate:
        """With a ridge penalty only where the target is separated, and so has no other fit."""
        if (form, terms) not in self._candidates:
            transforms: dict[Number, OptionalTransform] = {}
            for each in (feature for term in terms for feature in term):
                if each.number is not None:
                    transforms[each.number] = transforms.get(each.number) or each.transform
            scorer = self._scorers[form]
            found = scorer.draft(self._ordered(terms), None, transforms)
            if form.linked:
                found = unpenalized(found) or scorer.ridge(found.parts, transforms)
            self._candidates[form, terms] = found
        return self._candidates[form, terms]

    def _ordered(self, terms: Sequence[Product]) -> list[Part]:
        """As a formula orders them: products last, with their factors as they first appeared."""
        place = {name: k for k, name in enumerate(self._sample.problem.predictors)}
        ranked = sorted(terms, key=lambda term: (len(term), sorted(place[f.column] for f in term)))
        seen: dict[Feature, int] = {}
        parts = list(self._fixed)
        for term in ranked:
            for each in sorted(term, key=lambda each: place[each.column]):
                seen.setdefault(each, len(seen))
            own = tuple(sorted(term, key=seen.__getitem__))
            optimism = self._rules.optimism * (self._pool.charge(own) + 1)
            variables = tuple(each.variable for each in own)
            made = ShortPart("line", variables, optimism=optimism, features=own)
            parts.append(self._parts.setdefault(own, made))
        return sorted(parts, key=lambda part: len(part.variables))

    def _gather(self, form: Form) -> Pool:
        given = self._predictors
        rules = self._rules
        block = self._sample.block.take(self._searched)
        shape = self._sample.problem.options.shape
        numbers, rich = (self._likely(form, most) for most in rules.columns)
        features: list[Feature] = []
        for each in numbers:
            features += number_features(each, self._searched, shape if each in rich else "linear")
        optional = [part.variables[0] for part in given.optional]
        levelled = [v for v in (*given.categories, *optional) if isinstance(v, Factor | Lookup)]
        categories = [Category(variable, block, rules) for variable in levelled]
        features += [single for category in categories for single in category.singles()]
        features += [gap_feature(v, block) for v in optional if isinstance(v, Numeric)]
        multiplied = [n.column for n in rich] + [c.column for c in categories]
        written = assemble(self._fixed).matrix(block).T
        return Pool(
            features,
            categories,
            written,
            self._kept,
            frozenset(multiplied if shape == "auto" else ()),
            rules,
        )

    def _likely(self, form: Form, most: int) -> list[Number]:
        numbers = self._predictors.numbers
        if len(numbers) <= most:
            return numbers
        kept = np.flatnonzero([number.column in self._kept for number in numbers])
        screen = Screen.of(numbers, self._searched, self._sample.problem.settings)
        return [numbers[k] for k in screen.likely(form.z[self._searched], kept, most)]


def _fixed_parts(predictors: Predictors) -> list[Part]:
    """The written terms. A written product is coded as if its bare factors were there in full."""
    crossed = {v.label for p in predictors.written if len(p.variables) > 1 for v in p.variables}
    lines = [number.line(None) for number in predictors.numbers if number.label(None) in crossed]
    factors = [part for part in predictors.factors if part.variables[0].label in crossed]
    return [*lines, *with_reference_levels(factors), *predictors.written]
