"""Short equations: a few terms, fitted without a penalty, for each form of the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from unbend.errors import UnbendError
from unbend.search.candidates import simple
from unbend.search.candidates.penalties import by_evidence
from unbend.search.candidates.short_features import (
    Category,
    Feature,
    Pool,
    Product,
    gap_feature,
    number_features,
)
from unbend.search.candidates.short_steps import Step, Stepwise
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.screening import likely_columns
from unbend.search.parts import Part, assemble, with_reference_levels
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.scorer import Scorer, SearchRows
from unbend.search.select import select
from unbend.solvers.least_squares import solve
from unbend.terms.design import Factor, Lookup, Numeric

_SURE = 3.0  # In log-odds.
_cost = attrgetter("cost")


@dataclass(frozen=True, eq=False)
class ShortPart(Part):
    features: Product = ()


class ShortEquations:
    def __init__(
        self, problem: Problem, predictors: Predictors, rows: SearchRows, most: int, most_rows: int
    ) -> None:
        """The terms are picked on at most `most_rows` of the sample, and fitted to all of it."""
        self._problem, self._predictors, self._rows = problem, predictors, rows
        share, count = problem.settings.short_likelihood_share, len(rows.sample)
        self._settings = replace(problem.settings, likelihood_share=share)
        drawn = np.random.default_rng(problem.options.folds.seed).permutation(count)
        self._searched = np.sort(drawn[:most_rows])
        self._gram = GramCache(rows.sample, rows.weights)  # Shared by the forms with no link.
        self._parts: dict[Product, Part] = {}
        self._scorers: dict[Form, Scorer] = {}
        self._candidates: dict[tuple[Form, tuple[Product, ...]], Candidate] = {}
        self._fixed = _fixed_parts(predictors)
        self._written = assemble(self._fixed).width
        self._room = most - self._written
        written = {name for part in self._fixed for name in part.columns}
        levelled = (*(part.variables[0] for part in predictors.factors), *predictors.absorbed)
        offered = [each.columns[0] for each in (*predictors.numbers, *levelled)]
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

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        """Few terms cannot mend a long-tailed target, so a transform of one needs less proof."""
        settings = self._settings
        if self._is_wide(candidates[0].form):
            settings = replace(settings, form_charge=settings.short_form_charge)
        return select(candidates, settings)

    def _is_wide(self, form: Form) -> bool:
        return bool(form.y.std() > self._settings.short_wide_target * abs(form.y.mean()))

    def by_size(self, forms: Sequence[Form]) -> Iterator[tuple[int, Candidate]]:
        """For each number of terms, the best with no more."""
        paths = self._paths(forms, True)
        for size in range(max(self._written + len(self._kept), 1), self._written + self._room + 1):
            fitting = (
                self._best(form, within)
                for form, path in paths.items()
                if (within := [step for step in path if self._written + len(step.terms) <= size])
            )
            yield size, self.choose(list(fitting))

    def _paths(self, forms: Sequence[Form], every_size: bool) -> dict[Form, list[Step]]:
        """A form that is much like the one before it starts from that one's equation, and a link's
        working weights are frozen there."""
        rows, some = self._rows, self._searched
        self._pool = pool = self._gather(forms[0])
        count = float(rows.weights.mean() * len(some))

        def search(form: Form, start: Step | None = None) -> tuple[Stepwise, list[Step]]:
            scorer = self._scorer(form)
            response = (scorer.response - rows.offset)[some]
            stepwise = Stepwise(pool, response, scorer.gram.weights[some], count)
            return stepwise, stepwise.path(self._room, start)

        found: dict[Form, tuple[Stepwise, list[Step]]] = {}
        start = min(search(forms[0])[1], key=_cost) if forms[0].linked else None
        for form in forms:
            if form.linked and start:
                eta = self._fitted(form, start.terms).fitted
                # Rows that are all but certain would have no weight, and no say in the terms.
                eta = np.clip(eta, -_SURE, _SURE) if form.binary else eta
                self._scorers[form] = Scorer.at(rows, form, eta, None)
            # Groups and times choose among all the sizes.
            afresh = every_size or bool(rows.holdout.splits)
            afresh = afresh or (form.name in ("log", "asinh") and self._is_wide(form))
            found[form] = search(form, None if afresh else start)
            start = min(found[form][1], key=_cost)
        # Or a form could win by the luck of its search.
        best = [min(path, key=_cost) for _, path in found.values()]
        return {form: stepwise.adopting(path, best) for form, (stepwise, path) in found.items()}

    def _best(self, form: Form, path: Sequence[Step]) -> Candidate:
        size = min(range(len(path)), key=lambda k: path[k].cost)
        # The search counts rows as independent, so groups and times may want fewer terms.
        steps = path[0 if self._rows.holdout.splits else size : size + 1]
        return select((self._fitted(form, step.terms) for step in steps), self._settings)

    def _scorer(self, form: Form) -> Scorer:
        if form not in self._scorers:
            plain = Scorer(self._rows, form, self._gram, form.z)
            self._scorers[form] = simple.first_scorer(self._rows, form) if form.linked else plain
        return self._scorers[form]

    def _fitted(self, form: Form, terms: tuple[Product, ...]) -> Candidate:
        """With a ridge penalty only where the target is separated, and so has no other fit."""
        if (form, terms) not in self._candidates:
            parts, scorer = self._ordered(terms), self._scorer(form)
            bends: dict[Number, Bend] = {}
            for each in (feature for term in terms for feature in term):
                if each.number is not None:
                    bends[each.number] = bends.get(each.number) or each.bend
            found = scorer.candidate(parts, solve, bends)
            if form.linked:
                found = next(simple.with_solver(found, solve), None) or simple.refitted(
                    found, parts, by_evidence(scorer, parts)
                )
            self._candidates[form, terms] = found
        return self._candidates[form, terms]

    def _ordered(self, terms: Sequence[Product]) -> list[Part]:
        """As a formula orders them: products last, with their factors as they first appeared."""
        place = {name: k for k, name in enumerate(self._problem.predictors)}
        ranked = sorted(terms, key=lambda term: (len(term), sorted(place[f.column] for f in term)))
        seen: dict[Feature, int] = {}
        parts = list(self._fixed)
        for term in ranked:
            for each in sorted(term, key=lambda each: place[each.column]):
                seen.setdefault(each, len(seen))
            own = tuple(sorted(term, key=seen.__getitem__))
            picked = self._settings.short_optimism * (self._pool.charge(own) + 1)
            variables = tuple(each.variable for each in own)
            made = ShortPart("line", variables, optimism=picked, features=own)
            parts.append(self._parts.setdefault(own, made))
        return sorted(parts, key=lambda part: len(part.variables))

    def _gather(self, form: Form) -> Pool:
        given, settings, some = self._predictors, self._settings, self._searched
        sample, shape = self._rows.sample.take(some), self._problem.options.shape
        numbers, rich = (self._likely(form, most) for most in settings.short_columns)
        features: list[Feature] = []
        for each in numbers:
            features += number_features(each, some, shape if each in rich else "linear", settings)
        variables = [part.variables[0] for part in (*given.factors, *given.optional)]
        levelled = [v for v in (*variables, *given.absorbed) if isinstance(v, Factor | Lookup)]
        categories = [Category(variable, sample, settings) for variable in levelled]
        features += [single for category in categories for single in category.singles()]
        features += [gap_feature(v, sample) for v in variables if isinstance(v, Numeric)]
        multiplied = (
            [n.column for n in rich] + [c.column for c in categories] if shape == "auto" else []
        )
        written = assemble(self._fixed).matrix(sample).T
        return Pool(features, categories, written, self._kept, frozenset(multiplied), settings)

    def _likely(self, form: Form, most: int) -> list[Number]:
        numbers, some = self._predictors.numbers, self._searched
        if len(numbers) <= most:
            return numbers
        kept = np.flatnonzero([number.column in self._kept for number in numbers])
        values = np.array([number.values[some] for number in numbers])
        return [numbers[k] for k in likely_columns(values, form.z[some], kept, most)]


def _fixed_parts(predictors: Predictors) -> list[Part]:
    """The written terms. A written product is coded as if its bare factors were there in full."""
    crossed = {v.label for p in predictors.written if len(p.variables) > 1 for v in p.variables}
    lines = [number.line(None) for number in predictors.numbers if number.label(None) in crossed]
    factors = [part for part in predictors.factors if part.variables[0].label in crossed]
    return [*lines, *with_reference_levels(factors), *predictors.written]
