"""The coefficient table of a searched equation. Only an unpenalized one has errors."""

import numpy as np
from scipy.special import stdtr, stdtrit

from unbend.inference.summary import Coefficient, known
from unbend.search.finishing import Equation


def coefficients(equation: Equation) -> tuple[Coefficient, ...]:
    model, fit, moments = equation.model, equation.fit, equation.moments
    estimates = np.array([model.intercept, *model.coefficients], dtype=np.float64)
    errors, standardized = np.full((2, len(estimates)), np.nan)
    standardized[1 : len(fit.slopes) + 1] = fit.slopes * moments.sd[:-1] / moments.sd[-1]
    df = moments.rows - 1 - len(fit.used)
    if fit.kind == "none" and df > 0 and not equation.trial.goal.lookups:
        noise = max(moments.scatter[-1, -1] - fit.slopes @ moments.scatter[-1, :-1], 0) / df
        at_zero = fit.centre[fit.used] @ fit.root
        variances = np.append(fit.base + at_zero @ at_zero, (fit.root**2).sum(axis=1))
        errors[np.append(0, fit.used + 1)] = np.sqrt(noise * variances)
    statistics, reach = estimates / errors, stdtrit(df, 0.975) * errors
    p_values = 2 * stdtr(df, -np.abs(statistics))
    bounds = estimates - reach, estimates + reach
    table = np.column_stack([estimates, errors, statistics, p_values, *bounds, standardized])
    names = "(Intercept)", *model.design.names
    return tuple(
        Coefficient(name, *map(known, row)) for name, row in zip(names, table.tolist(), strict=True)
    )
