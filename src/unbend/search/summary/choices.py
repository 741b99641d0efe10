"""The search's choices, each beside the held-out error that the model would have without it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np

from unbend.engine.losses import Ratio
from unbend.findings import decisions as facts
from unbend.findings.decisions import Alternative
from unbend.search.candidates import simple
from unbend.search.candidates.penalties import by_evidence
from unbend.search.finish import Finished
from unbend.search.inputs.numbers import Number
from unbend.search.learn import Learned, best_simple
from unbend.search.picks import Picks
from unbend.search.score.candidate import Candidate
from unbend.search.score.scorer import masked
from unbend.search.select import select
from unbend.solvers.least_squares import solve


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
    def __init__(
        self, learned: Learned, finished: Finished, picks: Picks, folds: Sequence[Picks]
    ) -> None:
        self._learned, self._finished, self._picks, self._folds = learned, finished, picks, folds
        self._options = learned.problem.options

    def _stability(self, choice: Callable[[Picks], object]) -> float | None:
        agree = [choice(fold) == choice(self._picks) for fold in self._folds]
        return sum(agree) / len(agree) if agree else None

    def scale(self) -> facts.ScaleChoice:
        penalized, asked = self._picks.penalty not in ("none", "mean"), self._options.penalty.scale
        return facts.ScaleChoice(asked if penalized else "none", penalized, asked != "zscore")

    def transforms(self) -> Iterator[facts.TransformChoice]:
        used = self._finished.model.design.columns
        return (self._transform(n) for n in self._learned.chosen.bends if n.column in used)

    def _transform(self, number: Number) -> facts.TransformChoice:
        chosen, name = self._learned.chosen, number.column
        bend, choice = chosen.bends[number], self._picks.transforms.get(name, "none")
        stability = self._stability(lambda picks: picks.transforms.get(name, "none"))
        term, without, skews = number.label(bend), None, None
        limit: Literal["shape", "kind", "gain"] | None = None
        if bend is not None:
            skews = float(number.skews[0]), float(number.skews[number.bends.index(bend)])
            if not chosen.flexible:
                without = simple.with_bend(chosen, number, None).against(chosen)
        elif choice == "curve":
            term = f"curve({term})"
        else:
            limit = (
                "shape"
                if self._options.shape == "linear"
                else "kind"
                if len(number.bends) == 1
                else "gain"
            )
        return facts.TransformChoice(name, choice, term, limit, without, skews, stability)

    def form(self) -> facts.TargetChoice:
        learned, smooth = self._learned, self._learned.smooth
        settings, tried, plain, own_best = learned.problem.settings, [], None, smooth
        for form in dict.fromkeys(each.form for each in learned.offered):
            own = [each for each in learned.offered[1:] if each.form is form]
            alike = [each for each in own if each.flexible == smooth.flexible]
            if alike or form is smooth.form:
                best = smooth if form is smooth.form else select(alike, settings)
                skew = float(np.mean(((form.z - form.z.mean()) / (form.z.std() or 1)) ** 3))
                tried.append(beside(best, smooth, form.name, form.label, skew))
                plain = best if form.name == "none" else plain
        simples = [each for each in learned.offered[1:] if not each.flexible]
        rivals = [each for each in simples if each.form.name == "none"]
        among_simple, mine = None, [each for each in simples if each.form is smooth.form]
        if plain is None and rivals and mine:
            plain, own_best = select(rivals, settings), select(mine, settings)
            among_simple = plain.against(own_best)
        evener = plain is not None and own_best.deviance < plain.deviance
        column = learned.problem.formula.response.columns[0]
        stability = self._stability(lambda p: p.form)
        limit = None if len({each.form for each in learned.offered}) > 1 else self._form_limit()
        return facts.TargetChoice(
            column,
            smooth.form.name,
            smooth.form.label,
            limit,
            tuple(tried),
            stability,
            among_simple,
            evener,
        )

    def _form_limit(self) -> Literal["written", "shape", "units", "family", "yes_no", "two_values"]:
        problem, form = self._learned.problem, self._learned.chosen.form
        if form.linked:
            return "yes_no" if form.binary else "family"
        if problem.formula.response.bare is None:
            return "written"
        if self._options.shape == "linear":
            return "shape"
        fixed = problem.formula.offsets or self._options.penalty.lambda_ is not None
        return "units" if fixed else "two_values"

    def penalty(self) -> facts.PenaltyChoice:
        learned = self._learned
        solution = self._finished.estimate.solution
        asked = self._options.penalty
        smooth, constant = learned.smooth, learned.offered[0]
        base = best_simple(learned) if smooth.constant else smooth
        found: dict[str, Candidate] = {"mean": constant}
        if base.parts and not base.screened and asked.kind is None:
            if base.solution.kind == "ridge":
                for each in simple.with_solver(base, solve):
                    found["none"] = each
            else:
                own = [
                    each for each in learned.offered if each.form is base.form and not each.flexible
                ]
                ridge = next((each for each in own if each.solution.kind == "ridge"), base)
                renamed = {n.line(ridge.bends.get(n)): n.line(b) for n, b in base.bends.items()}
                parts = [renamed.get(part, part) for part in ridge.parts]
                found["ridge"] = base.scorer.candidate(
                    parts, by_evidence(base.scorer, parts), base.bends
                )
                found["none"] = base.scorer.candidate(base.parts, solve, base.bends)
            if not base.flexible and base.solution.kind != "lasso":
                for each in simple.sparse(found.get("ridge", base), frozenset()):
                    found["lasso"] = each
        found |= {base.solution.kind: base} if base.parts else {}
        found |= {"mean": smooth} if smooth.constant else {}
        order = [name for name in ("none", "ridge", "lasso", "enet", "mean") if name in found]
        return facts.PenaltyChoice(
            self._picks.penalty,  # type: ignore[arg-type]
            asked.kind is not None,
            solution.lambda_,
            learned.training.survey.rows,
            len(solution.slopes if smooth.flexible else smooth.solution.slopes),
            int(np.count_nonzero(solution.slopes)),
            tuple(beside(found[name], smooth, name) for name in order),
            self._stability(lambda picks: picks.penalty),
        )

    def shape(self) -> facts.ShapeChoice:
        learned, chosen = self._learned, self._learned.chosen
        straight: Ratio | None = None
        other: Ratio | None = None
        if chosen.flexible or chosen.transformed:
            lines = {n.line(bend): n.line(None) for n, bend in chosen.bends.items()}
            parts = [lines.get(part, part) for part in chosen.parts if not part.flexible]
            scorer = chosen.scorer
            solver = (
                by_evidence(scorer, parts) if chosen.solution.kind == "ridge" else chosen.solver
            )
            found = simple.refitted(
                scorer.candidate(parts, solver, dict.fromkeys(chosen.bends)), parts, solver
            )
            straight = masked(found, chosen).against(chosen)
        if chosen.flexible:
            other = masked(best_simple(learned), chosen).against(chosen)
        elif flexibles := [each for each in learned.offered if each.flexible]:
            other = select(flexibles, learned.problem.settings).against(chosen)
        stability = self._stability(lambda picks: picks.shape == "flexible")
        return facts.ShapeChoice(
            self._picks.shape, self._options.shape != "auto", straight, other, stability
        )
