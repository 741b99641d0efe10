"""The whole search, from training rows to a choice. Each outer fold runs all of it again."""

from dataclasses import dataclass

from unbend.search.candidate import Candidate
from unbend.search.forecast.equations import is_forecast, propose_forecasts
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.outliers import OutlierRule
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.prepare import Inputs, prepare, without_strays
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.strays import Strays
from unbend.search.inputs.training import Training
from unbend.search.propose import wide
from unbend.search.propose.cells import with_cells
from unbend.search.propose.equations import Proposals, propose_equations
from unbend.search.propose.short_equations import propose_short
from unbend.search.propose.simple import SimpleEquations
from unbend.search.propose.variations import without_idle_transforms
from unbend.search.sample import Sample
from unbend.search.select import select


@dataclass(frozen=True)
class Selected:
    problem: Problem
    training: Training  # Without the rows that were set aside, and with any strays mended.
    outliers: OutlierRule | None  # None if no row was set aside.
    strays: tuple[Strays, ...]
    predictors: Predictors
    chosen: Candidate
    smooth: Candidate  # The same without its tables of cells.
    constant: Candidate  # The mean alone.
    tried: list[Candidate]
    timeline: Timeline | None  # Of a forecast.

    @property
    def best_simple(self) -> Candidate:
        return select(each for each in self.tried if not each.flexible)

    @property
    def with_terms(self) -> Candidate:
        """The smooth winner; or if that is the mean alone, the best simple equation."""
        return self.best_simple if self.smooth.constant else self.smooth

    @property
    def usable(self) -> list[str]:
        """The predictors that were not left out."""
        left_out = {each.column for each in self.predictors.left_out}
        return [name for name in self.problem.predictors if name not in left_out]


def search(problem: Problem, training: Training) -> Selected:
    inputs, simple = _with_strays_judged(problem, prepare(problem, training))
    proposals = _propose(problem, inputs, simple)
    chosen = smooth = select(proposals.eligible)
    if problem.may_curve and (richer := with_cells(smooth, proposals.predictors)):
        chosen = richer if select([smooth.tested_like(richer), richer]) is richer else smooth
    if not (chosen.flexible or problem.options.max_terms):
        chosen = smooth = without_idle_transforms(chosen)
    return Selected(
        problem,
        inputs.training,
        inputs.outliers,
        inputs.strays,
        proposals.predictors,
        chosen,
        smooth,
        proposals.constant,
        proposals.tried,
        proposals.timeline,
    )


def _propose(problem: Problem, inputs: Inputs, simple: SimpleEquations) -> Proposals:
    if problem.options.max_terms:
        return propose_short(inputs, simple)
    if wide.is_crowded(problem, inputs):
        return wide.propose_screened(inputs, simple)
    if is_forecast(inputs, simple.sample):
        return propose_forecasts(inputs, simple.sample)
    return propose_equations(inputs, simple)


def _with_strays_judged(problem: Problem, inputs: Inputs) -> tuple[Inputs, SimpleEquations]:
    """With any stray values, or with the median in their place."""
    kept = SimpleEquations(Sample.of(problem, inputs), inputs.predictors)
    if wide.is_too_wide(problem, inputs) or (mended := without_strays(problem, inputs)) is None:
        return inputs, kept
    other = SimpleEquations(Sample.of(problem, mended), mended.predictors)
    forms = [form for form in inputs.forms if not form.linked] or inputs.forms
    with_strays = select(map(kept.deskewed, forms))
    with_median = select(map(other.deskewed, forms))
    return (mended, other) if select([with_median, with_strays]) is with_median else (inputs, kept)
