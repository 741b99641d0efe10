"""All that can be said of a search. What the model does not need waits until it is asked for."""

import msgspec

from unbend.inference.analysis import lazy
from unbend.inference.diagnostics import Diagnosis, diagnose
from unbend.inference.paired import Ratio
from unbend.inference.summary import Coefficient, Penalized
from unbend.model.recording import with_training
from unbend.model.training import Promise
from unbend.options import FitOptions
from unbend.search import alternatives, decisions
from unbend.search.alternatives import Alternative, Paths, ScalingError
from unbend.search.assessment import assess
from unbend.search.cleaning import cleaning
from unbend.search.coefficients import coefficients
from unbend.search.decision import Decision
from unbend.search.finishing import Equation
from unbend.search.learn import learn
from unbend.search.picks import Form, Picks, picks_of
from unbend.search.problem import pose
from unbend.search.start import gather
from unbend.search.stricter import stricter_errors
from unbend.solvers.tuning import Tuning
from unbend.tables.table import Table


class Alternatives(msgspec.Struct, frozen=True):
    """Held-out errors inside the search: good for comparing, but `cv` is the honest figure."""

    scalings: tuple[ScalingError, ...]
    transforms: dict[str, tuple[Alternative, ...]]  # Of each column that got one.
    targets: tuple[Alternative, ...]
    penalties: tuple[Alternative, ...]


class Verdict:
    def __init__(self, table: Table, target: str, options: FitOptions, threads: int | None) -> None:
        self.table, self.threads = table, threads
        self.learned = learn(*gather(pose(table, target, options), table))
        self.model = self.learned.equation.model
        self.rows, self.formula = self.model.rows, self.model.formula
        self.search_rows = len(self.learned.training.sample)
        self.assessment = assess(self.learned) if options.assess else None
        self.cv = self.assessment.cv if self.assessment else None
        promise = Promise(self.cv.rmse, None, self.cv.coverage, True) if self.cv else None
        training = self.learned.training
        self.model = with_training(self.model, training.source, training.sample, promise)
        self.stricter_cv = stricter_errors(self.learned) if options.assess else ()

    @lazy
    def picks(self) -> Picks:
        return picks_of(self.learned.equation)

    @property
    def shape(self) -> Form:
        return self.picks.form

    @lazy
    def coefficients(self) -> tuple[Coefficient, ...]:
        return coefficients(self.learned.equation)

    @property
    def penalty(self) -> Penalized:
        fit = self.learned.equation.fit
        return Penalized(fit.kind, fit.lambda_, float(fit.df.sum()))

    @property
    def p_values(self) -> str | None:
        """What to make of them, where there are any."""
        tested = any(row.p_value is not None for row in self.coefficients)
        return "after a search, so too small" if tested else None

    @lazy
    def decisions(self) -> tuple[Decision, ...]:
        learned, picks, tried = self.learned, self.picks, self.alternatives
        made = [
            *cleaning(learned, self.table),
            decisions.scale(learned, picks, tried.scalings),
            *decisions.transforms(learned, picks, tried.transforms),
            decisions.target(learned, tried.targets),
            decisions.regularize(learned, picks, tried.penalties),
        ]
        folds = self.assessment.picks if self.assessment else ()
        return tuple(
            msgspec.structs.replace(each, stability=decisions.stability(each, folds))
            for each in made
        )

    @lazy
    def alternatives(self) -> Alternatives:
        learned = self.learned
        bent = [
            n
            for n, bend in learned.choice.chosen.bends.items()
            if bend and n.column in self.picks.transforms
        ]
        return Alternatives(
            self._paths.by_scaling(),
            {number.column: alternatives.for_column(learned, number) for number in bent},
            alternatives.for_target(learned),
            alternatives.for_penalty(learned),
        )

    @lazy
    def _paths(self) -> Paths:
        return Paths(self.learned)

    @lazy
    def penalty_paths(self) -> tuple[tuple[str, ...], dict[str, Tuning]]:
        """The simple equation's terms, and their ridge and lasso paths."""
        paths = self._paths
        return paths.names, {
            "ridge": paths.along(0.0),
            "lasso": paths.along(1.0),
        } if paths.names else {}

    @lazy
    def simple(self) -> Equation | None:
        """The best equation with no curves or pairs, where a flexible one was chosen."""
        choice = self.learned.choice
        return self.learned.finish(choice.simple) if choice.chosen.flexible else None

    @lazy
    def simple_against_flexible(self) -> Ratio | None:
        choice = self.learned.choice
        if choice.flexible is None:
            return None
        outer = self.assessment.simple_against_chosen if self.assessment else None
        folds = self.assessment.picks if self.assessment else ()
        if outer and choice.chosen.flexible and any(picks.form == "flexible" for picks in folds):
            return outer
        return self.learned.search.judge.compare(choice.simple, choice.flexible)

    @lazy
    def chosen_against_mean(self) -> Ratio:
        """From the outer folds if there were any, and from the search's own if not."""
        choice = self.learned.choice
        return (
            self.cv.against_mean
            if self.cv
            else self.learned.search.judge.compare(choice.chosen, choice.mean)
        )

    @lazy
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.model, self.table, self.learned.training.source)
