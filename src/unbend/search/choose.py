"""The search: for each form of the target find the best equations, then choose among them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.options import PenaltyKind
from unbend.passes.blocks import Floats
from unbend.search.bends import BendSearch
from unbend.search.effects import LevelSums, with_effects
from unbend.search.flexible import Flexer
from unbend.search.inputs import Inputs
from unbend.search.numbers import Bend, Number
from unbend.search.parts import Part
from unbend.search.problem import Problem
from unbend.search.shrinkage import by_evidence, by_path, least_squares, prior_spreads, stronger
from unbend.search.targets import Target
from unbend.search.trials import Goal, Judge, Margin, Trial

# By how much the less simple of two equations must win.
FLEXIBLE = Margin(errors=0.5, rows=3.0, share=0.005)
TARGET = Margin(errors=0.3)
SPARSE = Margin(errors=1.0, rows=5.0, share=0.005)
LUCK = 3.0  # In deviance, for each choice.
PLAIN = 0.004  # The share of the squared error that no penalty may cost and still be preferred.
_MOST_BENT = 100
_LIKELIER = 6.0  # In deviance.
_NEAR = 0.1  # A score that is higher by more is no tie, however noisy.
_FIRMER = (4, 16, 64, 256, 1024)
_FIRM = Margin(errors=0.5, share=0.005)
_BACKFITS = 3


@dataclass(frozen=True)
class Choice:
    chosen: Trial
    simple: Trial  # The best equation with no curves or pairs.
    flexible: Trial | None
    mean: Trial
    simples: dict[Target, Trial]  # Each with a ridge penalty.
    by_target: dict[Target, Trial]  # In the chosen shape, where that was tried.
    by_penalty: dict[PenaltyKind, Trial]  # Of the simple equation.


class Search:
    def __init__(self, problem: Problem, inputs: Inputs, judge: Judge, rows: int) -> None:
        self.problem, self.inputs, self.judge, self._rows = problem, inputs, judge, rows
        self._fixed = [*inputs.factors, *inputs.written]
        self._flexer = Flexer(judge, inputs.numbers, inputs.factors, rows)
        self._order = {name: k for k, name in enumerate(problem.predictors)}

    def among(self, numbers: list[Number]) -> "Search":
        """The same search, with these in place of the numeric columns."""
        gone = {n.column for n in self.inputs.numbers} - {number.column for number in numbers}
        optional = [part for part in self.inputs.optional if gone.isdisjoint(part.columns)]
        inputs = replace(self.inputs, numbers=numbers, optional=optional)
        return Search(self.problem, inputs, self.judge, self._rows)

    def run(self, targets: list[Target]) -> Choice:
        options, judge = self.problem.options, self.judge
        goals = [self.goal(target) for target in targets]
        simples = [
            self.simple(goal, bends) for goal, bends in zip(goals, self._bends(goals), strict=True)
        ]
        ridge = self._firmed(self._best_target(simples))
        flexible, flexibles = None, []
        if self._may_flex():
            flexibles = [self._flexer.extend(trial) for trial in simples]
            curved = self._best_target(flexibles)
            flexible = self._firmed(self._flexer.complete(curved, simples[flexibles.index(curved)]))
        by_penalty = self.penalties(ridge)
        chosen = simple = self._best_penalty(by_penalty)
        if flexible and (options.shape == "flexible" or self._worth(flexible, simple)):
            chosen = flexible
        mean = judge.trial(self.goal(targets[0], effects=False), [], least_squares, {})
        free = not self.problem.kept and options.penalty.kind is None
        if free and not self.predicts(chosen, mean):
            chosen = mean
        tried = [*simples, *(flexibles if chosen.flexible else [])]
        by_target = {trial.goal.target: trial for trial in tried}
        lines = {trial.goal.target: trial for trial in simples}
        return Choice(chosen, simple, flexible, mean, lines, by_target, by_penalty)

    def rough(self, targets: list[Target]) -> Trial:
        """A quick stand-in for the whole search, with every long tail evened out."""
        trials = (self._ridge(self.goal(target), self._evened()) for target in targets)
        return min(trials, key=lambda trial: trial.loss)

    def _evened(self) -> dict[Number, Bend]:
        return {number: number.bends[number.evening] for number in self.inputs.numbers}

    def goal(self, target: Target, effects: bool = True) -> Goal:
        """Levels' effects are backfitted against the other columns, and held out like all else."""
        inputs, bench = self.inputs, self.judge.bench
        offset = inputs.offset.evaluate(bench.sample) if inputs.offset else np.zeros(len(target.z))
        lookups = list(inputs.lookups) if effects else []
        codes = [lookup.codes(bench.sample) for lookup in lookups]
        unseen, penalties = np.zeros((len(lookups), len(offset))), [0.0] * len(lookups)
        for _ in range(_BACKFITS if lookups else 0):
            rest = self._ridge(Goal(target, offset + unseen.sum(axis=0)), self._evened())
            residual = (self._flexer.extend(rest) if self._may_flex() else rest).residual
            # Held-out effects are taken off: fitted ones would leave the next too little noise.
            for k, lookup in enumerate(lookups):
                residual = residual + unseen[k]
                sums = LevelSums.of(lookup, codes[k], residual, bench.weights)
                lookups[k], penalties[k] = (
                    with_effects(lookup, sums.effects(sums.penalty)),
                    sums.penalty,
                )
                unseen[k] = sums.held_out(codes[k], residual, bench.weights, self.judge.holdout)
                residual = residual - unseen[k]
        return Goal(target, offset + unseen.sum(axis=0), tuple(lookups), tuple(penalties))

    def simple(self, goal: Goal, bends: dict[Number, Bend]) -> Trial:
        trial = self._ridge(goal, bends)
        helpful = [part for part in self.inputs.optional if self._helps(part, trial.residual)]
        return self._ridge(goal, bends, helpful) if helpful else trial

    def penalties(self, ridge: Trial) -> dict[PenaltyKind, Trial]:
        parts = [part.with_reference_level() for part in ridge.parts]
        attempt = partial(self.judge.trial, ridge.goal, parts, bends=ridge.bends)
        trials: dict[PenaltyKind, Trial] = {"none": attempt(least_squares), "ridge": ridge}
        if len(ridge.fit.slopes) > 2:
            trials["lasso"] = attempt(partial(by_path, "lasso", 1.0))
            trials["enet"] = attempt(partial(by_path, "enet", 0.5))
        return trials

    def _ridge(
        self, goal: Goal, bends: dict[Number, Bend], more: list[Part] | None = None
    ) -> Trial:
        lines = [number.line(bend) for number, bend in bends.items()]
        parts = sorted([*lines, *self._fixed, *(more or [])], key=self._place)
        fitter = by_evidence(self.judge.bench, parts) if parts else least_squares
        return self.judge.trial(goal, parts, fitter, bends)

    def _place(self, part: Part) -> tuple[int, int]:
        return len(part.variables), self._order[part.columns[0]]

    def _bends(self, goals: list[Goal]) -> list[dict[Number, Bend]]:
        bench, plain = self.judge.bench, dict.fromkeys(self.inputs.numbers)
        if self.problem.options.shape == "linear" or not plain:
            return [plain] * len(goals)
        numbers = self.inputs.numbers
        if len(numbers) > _MOST_BENT:
            response = goals[0].response - goals[0].response.mean()
            numbers = sorted(numbers, key=lambda number: -np.abs(number.bent @ response).max())
        bendable, rest = numbers[:_MOST_BENT], [n.line(None) for n in numbers[_MOST_BENT:]]
        fixed = [*self._fixed, *rest]
        columns = bench.columns(bench.places(fixed)) * prior_spreads(bench, fixed)[:, None]
        search = BendSearch(bendable, columns, bench)
        return [plain | dict(zip(bendable, search.choose(g.response), strict=True)) for g in goals]

    def _helps(self, part: Part, residual: Floats) -> bool:
        """Whether the part explains more of the residuals than chance would, by two sd."""
        moments = self.judge.bench.moments(self.judge.bench.places([part]), residual)
        fit, total = least_squares(moments), moments.scatter[-1, -1]
        explained = moments.weight * (fit.slopes @ moments.scatter[-1, :-1]) / (total or np.inf)
        return bool(explained > fit.df.sum() + 2 * np.sqrt(2 * fit.df.sum()))

    def _may_flex(self) -> bool:
        options, numbers = self.problem.options, self.inputs.numbers
        wanted = options.shape in ("auto", "flexible") and not options.penalty.given
        several = len(numbers) + len(self.inputs.factors) > 1
        return wanted and (several or any(number.distinct > 2 for number in numbers))

    def _firmed(self, trial: Trial) -> Trial:
        """The evidence counts rows as independent, so groups and times may want more penalty."""
        judge, fitter = self.judge, trial.fitter
        for factor in _FIRMER if judge.holdout.splits and trial.fit.kind == "ridge" else ():
            firmer = partial(stronger, fitter, factor / judge.bench.weight)
            rival = judge.trial(trial.goal, trial.parts, firmer, trial.bends)
            trial = rival if judge.beats(rival, trial, _FIRM) else trial
        return trial

    def _worth(self, flexible: Trial, simple: Trial) -> bool:
        """On the same bent target it must gain on both scales: in the original, few rows decide."""
        alike = flexible.goal.target is simple.goal.target
        lucky = alike and flexible.deviance >= simple.deviance
        return not lucky and self.judge.beats(flexible, simple, FLEXIBLE)

    def _best_target(self, trials: list[Trial]) -> Trial:
        """The least error decides. Among ties the likelihood does, leaning to no transform."""
        best = min(trials, key=lambda trial: trial.score)
        near = [trial for trial in trials if trial.score <= best.score + _NEAR]
        tied = [trial for trial in near if not self.judge.beats(best, trial, TARGET)]
        return min(tied, key=lambda t: t.deviance + _LIKELIER * (t.goal.target.bend is not None))

    def _best_penalty(self, trials: dict[PenaltyKind, Trial]) -> Trial:
        none, ridge = trials["none"], trials["ridge"]
        if (kind := self.problem.options.penalty.kind) is not None:
            return none if kind == "none" else ridge
        # Where ridge barely shrinks and gains nothing, plain least squares is easier to explain.
        slight = ridge.fit.df.sum() > 0.9 * none.fit.df.sum() and none.fit.df.all()
        best = none if slight and none.loss <= (1 + PLAIN) * ridge.loss + 1e-20 else ridge
        for trial in trials.get("lasso"), trials.get("enet"):
            if trial and self.keeps(trial) and self.judge.beats(trial, best, SPARSE):
                best = trial
        return best

    def keeps(self, trial: Trial) -> bool:
        """Whether each predictor that the user named still has a coefficient."""
        sizes = self.judge.bench.by_part(trial.parts, np.abs(trial.fit.slopes))
        dropped = (part for part, size in zip(trial.parts, sizes, strict=True) if not size)
        return all(self.problem.kept.isdisjoint(part.columns) for part in dropped)

    def predicts(self, trial: Trial, mean: Trial) -> bool:
        """Whether it beats the mean by more than its own choices would give it on pure noise."""
        if not (trial.parts or trial.goal.lookups):
            return False
        bent = sum(bend is not None for bend in trial.bends.values())
        luck = LUCK * (1 + bent + 2 * trial.flexible + (trial.fit.kind in ("lasso", "enet")))
        gain = self.judge.bench.weight * np.log(mean.loss / (trial.loss + 1e-300))
        if gain > luck or (gain > 0 and self.judge.beats(trial, mean, Margin(errors=2.0))):
            return True
        # A few wild rows can drown the gain in the target's units, yet leave it plain after a log.
        z, weights = (
            trial.goal.target.z[self.judge.tested],
            self.judge.bench.weights[self.judge.tested],
        )
        left = weights @ trial.held_out[self.judge.tested] ** 2 / (weights @ (z - z.mean()) ** 2)
        plain = trial.goal.target.link.steps and -weights.sum() * np.log(left) > 4 * luck
        return bool(plain and np.log(trial.loss / mean.loss) < _NEAR)
