"""From a trial on the sample to a model of all the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from unbend.model.calibrated import Calibrated
from unbend.model.model import Leverage, Model
from unbend.model.widening import Widening
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.calibration import Errors
from unbend.search.holdout import Holdout, inner_folds
from unbend.search.parts import Part, assemble
from unbend.search.problem import Problem
from unbend.search.regression import Regression, fit_as_asked
from unbend.search.shrinkage import Fit, as_fit
from unbend.search.training import Training
from unbend.search.trials import Judge, Trial
from unbend.search.widening import for_unknowns, with_noise
from unbend.solvers.evidence import ridge
from unbend.terms.design import Design, Lookup
from unbend.terms.expressions import Expression

_NEGLIGIBLE_DF = 0.02
# A flexible model stores the leverage of this many columns, and the average of the rest.
_MOST_LEVERAGE_COLUMNS = 150


@dataclass(frozen=True)
class Equation:
    model: Model
    trial: Trial
    parts: tuple[Part, ...]  # In the order of the design's terms, before any lookups.
    fit: Fit
    moments: Moments


@dataclass(frozen=True)
class Finisher:
    problem: Problem
    training: Training
    judge: Judge
    offset: Expression | None

    def regression(self, trial: Trial, parts: tuple[Part, ...]) -> Regression:
        problem, goal, design = self.problem, trial.goal, assemble(parts, self.offset)
        weights = problem.options.weights, self.training.unit_weight(problem)
        return Regression(design, goal.target.response, goal.lookups, *weights, problem.names)

    def finish(self, trial: Trial) -> Equation:
        training, bench = self.training, self.judge.bench
        asked = self.problem.options.penalty.given and trial.fit.kind != "none"
        asked &= not trial.screened
        levels: dict[Lookup, Floats] = {}
        if asked or training.sampled or trial.goal.lookups:
            final, moments, levels = self._refit(trial, asked)
        else:
            final, moments = trial, bench.moments(bench.places(trial.parts), trial.goal.response)
        parts, fit = final.parts, final.fit
        if trial.flexible or (fit.kind in ("lasso", "enet") and not asked):
            parts, moments, fit = self._pruned(parts, moments, fit)
        design = assemble(parts, self.offset, levels)
        widening = for_unknowns(
            bench, design, parts, moments, fit.slopes, [*levels.values()], final.held_out
        )
        outcome, widening = self._calibrate(final, design, parts, widening)
        model = self._model(trial, design, fit, outcome, widening)
        return Equation(model, trial, parts, fit, moments)

    def _calibrate(
        self, trial: Trial, design: Design, parts: tuple[Part, ...], widening: Widening
    ) -> tuple[Calibrated, Widening]:
        training, bench, sample = self.training, self.judge.bench, self.training.sample
        held_out = trial.held_out * trial.caution ** (len(sample) / training.survey.rows)
        residual, leverage = trial.residual, trial.leverage
        if trial.screened:  # Such columns fit their own rows too well to tell the errors' size.
            residual, leverage = np.where(np.isnan(held_out), residual, held_out), 0 * leverage
        leverage = leverage + widening.added(design, sample)
        df = float(max(training.survey.rows - 1 - trial.fit.df.sum(), 1))
        errors = Errors(trial.goal.target, residual, held_out, leverage, bench.weights)
        if not trial.screened:
            widening = with_noise(widening, bench, parts, errors.scores)
        if widening.size is not None:
            errors = replace(errors, noise=widening.noise(design, design.evaluate(sample)))
        return errors.calibrate(training.unit_weight(self.problem), df), widening

    def _refit(self, trial: Trial, asked: bool) -> tuple[Trial, Moments, dict[Lookup, Floats]]:
        """The trial with its coefficients from every row, and its residuals on the sample."""
        source, bench, parts = self.training.source, self.judge.bench, trial.parts
        sampled = self.training.sampled
        penalties = () if sampled else trial.goal.penalties
        regression = self.regression(trial, parts)
        regression, levels = regression.with_new_effects(source, trial.fit, penalties)
        if asked:
            parts = tuple(part.with_reference_level() for part in parts)
            regression = replace(regression, design=assemble(parts, self.offset))
            options, folds = self.problem.options.penalty, inner_folds(self.problem, source)
            kind = options.kind or trial.fit.kind
            moments, fit = fit_as_asked(regression, source, folds, kind, options)
        else:
            moments = regression.moments(source)
            fit = trial.fitter(moments)
        residual = regression.residual(bench.sample, fit.intercept, fit.slopes)
        held_out, leverage = self.judge.held_out(parts, fit, residual, Holdout())
        for lookup, by_level in zip(regression.lookups, levels, strict=True):
            own = np.append(by_level[:-2], [0, 0])[lookup.codes(bench.sample)] * bench.weights
            rest = np.maximum(1 - own, 1e-3)
            # Without its own row a level is known less well than the widening will say.
            held_out, leverage = held_out / rest, leverage + own**2 / rest / bench.weights
        # Leaving rows out one by one would flatter groups, times, screened columns and thin levels.
        if self.judge.holdout.splits or trial.screened or (len(levels) > 1 and not sampled):
            held_out = trial.held_out
        refitted = replace(trial, parts=parts, fit=fit, residual=residual, held_out=held_out)
        return (
            replace(refitted, leverage=leverage),
            moments,
            dict(zip(regression.lookups, levels, strict=True)),
        )

    def _pruned(
        self, parts: tuple[Part, ...], moments: Moments, fit: Fit
    ) -> tuple[tuple[Part, ...], Moments, Fit]:
        """Without the parts that their penalties have removed, or all but removed."""
        sparse = fit.penalties is None
        needed = [
            (part, span)
            for part, span in zip(parts, assemble(parts).spans, strict=True)
            if fit.df[span.start : span.stop].sum() > (0 if sparse else _NEGLIGIBLE_DF)
            or not (self.problem.kept.isdisjoint(part.columns) if sparse else part.flexible)
        ]
        columns = np.array([k for _, span in needed for k in span], dtype=np.int64)
        moments = moments.select([*columns, len(fit.slopes)])
        if fit.penalties is not None:
            fit = as_fit(moments, ridge(moments, 1 / fit.penalties[columns]))
        else:
            fit = replace(fit, slopes=fit.slopes[columns], centre=fit.centre[columns])
            fit = replace(fit, used=np.searchsorted(columns, fit.used), df=fit.df[columns])
        return tuple(part for part, _ in needed), moments, fit

    def _model(
        self,
        trial: Trial,
        design: Design,
        fit: Fit,
        outcome: Calibrated,
        widening: Widening,
    ) -> Model:
        problem, survey, target = self.problem, self.training.survey, trial.goal.target
        aliased = (fit.df == 0) & (fit.kind == "none")
        slopes = [None if no else b for b, no in zip(fit.slopes.tolist(), aliased, strict=True)]
        terms = [*design.labels, *(written.label for written in problem.formula.offsets)]
        ranges, read = survey.ranges, dict.fromkeys([*design.columns, *problem.required])
        ranges |= {number.column: number.extremes for number in trial.bends}
        return Model(
            formula=f"{target.label} ~ {' + '.join(terms) or 1}",
            rows=survey.rows,
            readings=tuple(problem.readings[name] for name in read),
            target=target.target,
            weights=problem.options.weights,
            design=design,
            intercept=fit.intercept,
            coefficients=(*slopes, *[1.0] * (design.width - len(slopes))),
            ranges={name: ranges[name] for name in design.columns if name in ranges},
            leverage=_leverage(fit.leading(_MOST_LEVERAGE_COLUMNS), trial.screened),
            widening=widening,
            outcome=outcome,
            approximate=True,
        )


def _leverage(fit: Fit, screened: bool) -> Leverage:
    if screened:
        return Leverage(fit.base, (), (), ())
    centre: Floats = fit.centre[fit.used]
    root = tuple(map(tuple, fit.root.tolist()))
    return Leverage(fit.base, tuple(fit.used.tolist()), tuple(centre.tolist()), root)
