"""The search's choices, each beside the held-out error that the model would have without it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np

from unbend.engine.losses import Ratio
from unbend.findings import decisions as facts
from unbend.findings.decisions import Alternative
from unbend.passes.blocks import Floats
from unbend.search.candidate import Candidate
from unbend.search.finish import Finished
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Number
from unbend.search.picks import Picks
from unbend.search.propose.variations import lasso, unpenalized, with_transform
from unbend.search.select import select

_PENALTIES = ("none", "ridge", "lasso", "enet", "mean")


def beside(
    candidate: Candidate,
    chosen: Candidate,
    name: str,
    term: str | None = None,
    skew: float | None = None,
) -> Alternative:
    return Alternative(
        name, term, candidate.error, candidate.against(chosen), candidate is chosen, skew
    )


class Choices:
    def __init__(self, finished: Finished, picks: Picks, folds: Sequence[Picks]) -> None:
        """`folds` has what each outer fold's search picked."""
        self._finished = finished
        self._selected = finished.selected
        self._options = finished.selected.problem.options
        self._picks = picks
        self._folds = folds

    def _stability(self, choice: Callable[[Picks], object]) -> float | None:
        agree = [choice(fold) == choice(self._picks) for fold in self._folds]
        return sum(agree) / len(agree) if agree else None

    def scale(self) -> facts.ScaleChoice:
        penalized = self._picks.penalty not in ("none", "mean")
        asked = self._options.penalty.scale
        return facts.ScaleChoice(asked if penalized else "none", penalized, asked != "zscore")

    def transforms(self) -> Iterator[facts.TransformChoice]:
        used = self._finished.model.design.columns
        return (self._transform(n) for n in self._selected.chosen.transforms if n.column in used)

    def _transform(self, number: Number) -> facts.TransformChoice:
        name = number.column
        transform = self._selected.chosen.transforms[number]
        choice = self._picks.transforms.get(name, "none")
        stability = self._stability(lambda picks: picks.transforms.get(name, "none"))
        term = number.label(transform)
        if transform is not None:
            skews = float(number.skews[0]), float(number.skews[number.transforms.index(transform)])
            return facts.TransformChoice(
                name, choice, term, None, self._without(number), skews, stability
            )
        if choice == "curve":
            return facts.TransformChoice(
                name, choice, f"curve({term})", None, None, None, stability
            )
        limit: Literal["shape", "kind", "gain"] = "kind" if len(number.transforms) == 1 else "gain"
        limit = "shape" if self._options.shape == "linear" else limit
        return facts.TransformChoice(name, choice, term, limit, None, None, stability)

    def _without(self, number: Number) -> Ratio | None:
        """The error with this column as it is. A curve would make up for its transform."""
        chosen = self._selected.chosen
        return None if chosen.flexible else with_transform(chosen, number, None).against(chosen)

    def form(self) -> facts.TargetChoice:
        smooth = self._selected.smooth
        forms = list(dict.fromkeys(each.form for each in self._selected.tried))

        def best(form: Form, flexible: bool) -> Candidate | None:
            own = [c for c in self._selected.tried if c.form is form and c.flexible == flexible]
            return select(own) if own else None

        alike = {f: smooth if f is smooth.form else best(f, smooth.flexible) for f in forms}
        tried = [beside(c, smooth, f.name, f.label, _skewness(f.z)) for f, c in alike.items() if c]
        plain = alike[forms[0]]
        own: Candidate | None = smooth
        among_simple = None
        if plain is None:  # The target as it is got no curves.
            plain = best(forms[0], False)
            own = best(smooth.form, False)
            among_simple = plain.against(own) if plain and own else None
        return facts.TargetChoice(
            column=self._selected.problem.formula.response.columns[0],
            choice=smooth.form.name,
            term=smooth.form.label,
            limit=None if len(forms) > 1 else self._form_limit(),
            tried=tuple(tried),
            stability=self._stability(lambda picks: picks.form),
            among_simple=among_simple,
            evener=bool(plain and own and plain is not own and own.deviance < plain.deviance),
        )

    def _form_limit(self) -> Literal["written", "shape", "units", "family", "yes_no", "two_values"]:
        problem = self._selected.problem
        if self._selected.chosen.form.linked:
            return "yes_no" if problem.event else "family"
        if problem.formula.response.bare is None:
            return "written"
        if self._options.shape == "linear":
            return "shape"
        fixed = problem.formula.offsets or self._options.penalty.lambda_ is not None
        return "units" if fixed else "two_values"

    def penalty(self) -> facts.PenaltyChoice:
        smooth = self._selected.smooth
        solution = self._finished.estimate.solution
        tried = self._penalties()
        return facts.PenaltyChoice(
            choice=self._picks.penalty,
            asked=self._asked_penalty,
            lambda_=solution.lambda_,
            rows=self._selected.training.survey.rows,
            terms=len(solution.slopes if smooth.flexible else smooth.solution.slopes),
            kept=int(np.count_nonzero(solution.slopes)),
            tried=tuple(
                beside(each, smooth, name) for name in _PENALTIES if (each := tried.get(name))
            ),
            stability=self._stability(lambda picks: picks.penalty),
        )

    @property
    def _asked_penalty(self) -> bool:
        return self._options.penalty.kind is not None

    def _penalties(self) -> dict[str, Candidate | None]:
        """The winner's terms under each penalty."""
        selected = self._selected
        smooth = selected.smooth
        base = selected.best_simple if smooth.constant else smooth
        found: dict[str, Candidate | None] = {
            "mean": smooth if smooth.constant else selected.constant
        }
        if not base.parts:
            return found
        if not (base.screened or self._asked_penalty):
            ridge = base
            if base.solution.kind != "ridge":
                own = (c for c in selected.tried if c.form is base.form and not c.flexible)
                first = next((each for each in own if each.solution.kind == "ridge"), base)
                shared = {n: t for n, t in base.transforms.items() if n in first.transforms}
                parts = (
                    first.parts_with(shared) if len(shared) == len(first.transforms) else base.parts
                )
                ridge = base.scorer.ridge(parts, base.transforms)
            found |= {"ridge": ridge, "none": unpenalized(ridge)}
            found["lasso"] = None if base.flexible else lasso(ridge)
        return found | {base.solution.kind: base}

    def shape(self) -> facts.ShapeChoice:
        chosen = self._selected.chosen
        straight = other = None
        if chosen.flexible or chosen.transformed:
            plain = dict.fromkeys(chosen.transforms)
            parts = [part for part in chosen.parts_with(plain) if not part.flexible]
            solve = (
                chosen.scorer.by_evidence(parts)
                if chosen.solution.kind == "ridge"
                else chosen.solve
            )
            straight = chosen.scorer.fit(parts, solve, plain).against(chosen)
        if rivals := [each for each in self._selected.tried if each.flexible != chosen.flexible]:
            other = select(rivals).against(chosen)
        stability = self._stability(lambda picks: picks.shape == "flexible")
        return facts.ShapeChoice(
            self._picks.shape, self._options.shape != "auto", straight, other, stability
        )


def _skewness(values: Floats) -> float:
    scores = (values - values.mean()) / (values.std() or 1)
    return float((scores * scores) @ scores / len(scores))
