"""The search's choices, each beside the held-out error that the model would have without it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from unbend.engine.parts import Part
from unbend.findings import decisions as facts
from unbend.model.families import Censored, NegativeBinomial, Ordinal, Tweedie
from unbend.passes.blocks import Floats
from unbend.search.candidate import Candidate
from unbend.search.finish import Finished
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Number
from unbend.search.picks import Picks
from unbend.search.propose.features import Feature
from unbend.search.propose.short_equations import ShortPart
from unbend.search.propose.variations import rival_penalties, with_transform
from unbend.search.select import select


def beside(
    other: Candidate,
    chosen: Candidate,
    name: str,
    term: str | None = None,
    skew: float | None = None,
) -> facts.Alternative:
    return facts.Alternative(name, term, other.error, other.against(chosen), other is chosen, skew)


class Choices:
    def __init__(self, finished: Finished, picks: Picks, folds: Sequence[Picks]) -> None:
        """`folds` has what each outer fold's search picked."""
        self._finished = finished
        self._selected = finished.selected
        self._chosen = finished.candidate
        self._options = finished.selected.problem.options
        self._picks = picks
        self._folds = folds

    def _stability(self, choice: Callable[[Picks], object]) -> float | None:
        agree = [choice(fold) == choice(self._picks) for fold in self._folds]
        return sum(agree) / len(agree) if agree else None

    def transforms(self) -> tuple[facts.TransformChoice, ...]:
        used = self._finished.model.design.columns
        return tuple(self._transform(n) for n in self._chosen.transforms if n.column in used)

    def _transform(self, number: Number) -> facts.TransformChoice:
        chosen = self._chosen
        name = number.column
        transform = chosen.transforms[number]
        choice = self._picks.transforms.get(name, "none")
        term = number.label(transform)
        limit: facts.TransformLimit | None = None
        without = skews = None
        if transform:
            skews = number.skews.item(0), number.skews.item(number.transforms.index(transform))
        elif choice == "curve":
            term = f"curve({term})"
        elif choice == "hinge":
            term = _nonlinear(chosen, [number])[0].variable.label
        elif self._options.shape == "linear":
            limit = "shape"
        else:
            limit = "kind" if len(number.transforms) == 1 else "gain"
        if self._options.max_terms and not limit:
            without = _straightened(chosen, [number]).against(chosen)
        elif transform and not chosen.flexible:  # A curve would make up for its transform.
            without = with_transform(chosen, number, None).against(chosen)
        stability = self._stability(lambda picks: picks.transforms.get(name))
        return facts.TransformChoice(name, choice, term, limit, without, skews, stability)

    def form(self) -> facts.TargetChoice:
        smooth = self._selected.smooth
        forms = list(dict.fromkeys(each.form for each in self._selected.tried))

        def best(form: Form, flexible: bool) -> Candidate | None:
            own = [c for c in self._selected.tried if c.form is form and c.flexible == flexible]
            return select(own) if own else None

        alike = {f: smooth if f is smooth.form else best(f, smooth.flexible) for f in forms}
        tried = [beside(c, smooth, f.name, f.label, _skewness(f.z)) for f, c in alike.items() if c]
        plain = best(forms[0], False)
        own = best(smooth.form, False)
        return facts.TargetChoice(
            column=self._selected.problem.formula.response.columns[0],
            choice=smooth.form.name,
            term=smooth.form.label,
            limit=None if len(forms) > 1 else self._form_limit(),
            tried=tuple(tried),
            stability=self._stability(lambda picks: picks.form),
            among_simple=plain.against(own) if plain and own and not alike[forms[0]] else None,
        )

    def _form_limit(self) -> facts.FormLimit:
        problem = self._selected.problem
        match problem.likelihood:
            case Ordinal():
                return "ordinal"
            case Censored():
                return "censored"
            case NegativeBinomial():
                return "negbin"
            case Tweedie() if problem.options.family.power is None:
                return "tweedie"
        if self._chosen.form.link:
            asked = problem.options.family.name or problem.options.family.link
            return "yes_no" if problem.event else "family" if asked else "exposure"
        if problem.formula.response.bare is None:
            return "written"
        if self._options.shape == "linear":
            return "shape"
        fixed = problem.formula.offsets or self._options.penalty.lambda_ is not None
        return "units" if fixed else "two_values"

    def penalty(self) -> facts.PenaltyChoice:
        smooth = self._selected.smooth
        solution = self._finished.estimate.solution
        choice = self._picks.penalty
        return facts.PenaltyChoice(
            choice=choice,
            asked=self._options.penalty.kind == choice,
            scaling=None if choice in ("none", "mean") else self._options.penalty.scale,
            lambda_=solution.lambda_,
            rows=self._finished.model.rows,
            terms=len(solution.slopes if smooth.flexible else smooth.solution.slopes),
            kept=int(np.count_nonzero(solution.slopes)),
            tried=tuple(beside(c, smooth, name) for name, c in self._penalties().items() if c),
            stability=self._stability(lambda picks: picks.penalty),
            traits=self._selected.predictors.traits,
        )

    def _penalties(self) -> dict[str, Candidate | None]:
        """The winner's terms under each penalty."""
        smooth = self._selected.smooth
        base = self._selected.with_terms
        kind = base.solution.kind
        found: dict[str, Candidate | None] = {}
        if base.flexible:
            # With ample rows the search skipped the curves' leverage, which takes long to find.
            if base.validation.exact_columns >= len(base.solution.slopes):
                found["none"] = base.scorer.draft(base.parts, None, base.transforms)
        elif base.parts and not (
            base.screened or self._options.penalty.kind or self._options.max_terms
        ):
            ridge = base if kind == "ridge" else base.scorer.ridge(base.parts, base.transforms)
            found = {"none": None, "ridge": ridge, **rival_penalties(ridge)}
        if base.parts:
            found[kind] = base
        return found | {"mean": smooth if smooth.constant else self._selected.constant}

    def shape(self, unlimited: Candidate | None) -> facts.ShapeChoice:
        """`unlimited` is the winner without --max-terms, if that was given."""
        chosen = self._chosen
        straight = None
        if _nonlinear(chosen, chosen.transforms):
            straight = _straightened(chosen, chosen.transforms)
        elif chosen.flexible or chosen.transformed:
            plain = dict.fromkeys(chosen.transforms)
            parts = [part for part in chosen.parts_with(plain) if not part.flexible]
            ridge = chosen.solution.kind == "ridge"
            solve = chosen.scorer.by_evidence(parts) if ridge else chosen.solve
            straight = chosen.scorer.fit(parts, solve, plain)
        rivals = [
            c for c in (*self._selected.tried, unlimited) if c and c.flexible != chosen.flexible
        ]
        return facts.ShapeChoice(
            choice=self._picks.shape,
            asked=self._options.shape != "auto",
            straight=straight.against(chosen) if straight else None,
            other=select(rivals).against(chosen) if rivals else None,
            stability=self._stability(lambda picks: picks.shape == "flexible"),
        )


def _nonlinear(chosen: Candidate, numbers: Collection[Number]) -> list[Feature]:
    """A short equation's transforms and hinges of these numbers."""
    features = (f for part in chosen.parts if isinstance(part, ShortPart) for f in part.features)
    return [f for f in features if f.number in numbers and (f.transform or f.kind == "hinge")]


def _straightened(chosen: Candidate, numbers: Collection[Number]) -> Candidate:
    """A short equation with these numbers as they are, in every term."""
    lines = {f: f.number.line(None).variables[0] for f in _nonlinear(chosen, numbers) if f.number}

    def straight(part: Part) -> Part:
        if not isinstance(part, ShortPart):
            return part
        return replace(part, variables=tuple(lines.get(f, f.variable) for f in part.features))

    return chosen.scorer.draft([*map(straight, chosen.parts)], chosen.solve, chosen.transforms)


def _skewness(values: Floats) -> float:
    scores = (values - values.mean()) / (values.std() or 1)
    return float((scores * scores) @ scores / len(scores))
