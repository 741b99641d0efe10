"""Whether instruments are strong, needed, and in agreement: the three tests of AER's `ivreg`."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from unbend.engine.estimate import Estimate
from unbend.engine.written import WrittenFit
from unbend.inference.equation import auxiliary
from unbend.inference.hypotheses import JointTest
from unbend.inference.measures import FTest
from unbend.inference.sandwich import covariance
from unbend.record import Record
from unbend.solvers.least_squares import cross_products

_EXACT = 1e-12  # Of a column's variance: what is left of one that the instruments determine.


class InstrumentTests(Record):
    """The F tests have the model's own kind of errors."""

    instruments: tuple[str, ...]
    first_stage: dict[str, FTest]  # For each endogenous column.
    # With several of those, the least F of any mix of them (Cragg and Donald, 1993). Classical.
    weakest_mix: float | None
    wu_hausman: FTest
    sargan: JointTest | None  # None with no more instruments than endogenous columns.


def instrument_tests(fit: WrittenFit) -> InstrumentTests | None:
    found = fit.estimate
    if (first := found.first_stage) is None or fit.spec.instruments is None:
        return None
    names = fit.spec.whole_design.names
    unit = np.eye(len(names) + 1)
    columns = unit[:-1, :-1]
    kept = found.solution.kept
    endogenous = np.intersect1d(kept, fit.spec.instruments.endogenous)
    stages = [auxiliary(found, columns[:, first.exogenous], unit[j]) for j in endogenous]
    squares = cross_products(first.moments, fit.spec.design.intercept)
    left = -np.array([stage.solution.slopes for stage in stages]).T
    inexact = (
        np.array([stage.deviance for stage in stages]) > _EXACT * squares.diagonal()[endogenous]
    )
    control = auxiliary(found, np.hstack([columns[:, kept], left[:, inexact]]), unit[-1])
    reached = np.array([stage.solution.effects[-first.excluded :] for stage in stages])
    weakest = None
    if len(stages) > 1 and inexact.all() and stages[0].df_residual > 0:
        noise = left.T @ squares[:-1, :-1] @ left / stages[0].df_residual
        inverse = np.linalg.eigvals(np.linalg.solve(reached @ reached.T, noise)).real
        weakest = float(1 / inverse.max() / first.excluded)
    return InstrumentTests(
        tuple(names[j] for j in first.exogenous[-first.excluded :]),
        {
            names[j]: _test_of_last(fit, stage, first.excluded)
            for j, stage in zip(endogenous, stages, strict=True)
        },
        weakest,
        _test_of_last(fit, control, len(control.solution.effects) - len(kept)),
        _sargan(found, first.excluded - len(endogenous)),
    )


def _test_of_last(fit: WrittenFit, regression: Estimate, count: int) -> FTest:
    """That so many of its last terms do nothing."""
    errors = covariance(replace(fit, estimate=regression))
    if not (count and errors.df > 0):
        return FTest(None, count, errors.df, None)
    if not regression.deviance:
        return FTest.of(np.inf, count, errors.df)
    last = np.eye(errors.factor.shape[1])[:, -count:]
    return FTest.of(
        errors.wald(last, regression.solution.effects[-count:]) / count, count, errors.df
    )


def _sargan(found: Estimate, spare: int) -> JointTest | None:
    """The rows times the R² of the residuals on the instruments. Absorbed levels use up rows."""
    first = found.first_stage
    if not (first and spare and found.deviance):
        return None
    columns = np.eye(len(first.projection))
    residual = np.append(-columns[:, : len(found.solution.slopes)] @ found.solution.slopes, 1)
    effects = auxiliary(found, columns[:, first.exogenous], residual).solution.effects
    rows = found.df_residual + found.solution.rank
    statistic = float(rows * effects @ effects / found.deviance)
    return JointTest("chi-squared", statistic, spare, None, float(chdtrc(spare, statistic)))
