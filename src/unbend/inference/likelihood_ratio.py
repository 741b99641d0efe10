"""Analysis of deviance by term, for any family: sequential, and type II. Each test is a refit."""

from dataclasses import replace
from functools import cache
from operator import add

import numpy as np
from scipy.special import chdtrc

from unbend.engine.build import known
from unbend.engine.estimate import Estimate, as_far_as_it_goes
from unbend.engine.written import WrittenFit
from unbend.inference.anova import AnovaKind
from unbend.inference.equation import FittedEquation
from unbend.model.families import Quantile
from unbend.passes.blocks import Block
from unbend.record import Record


class DevianceRow(Record):
    """`deviance` is what the term takes away, and the residual figures are of the model with it."""

    term: str
    df: int
    deviance: float | None
    residual_df: float
    residual_deviance: float
    statistic: float | None  # Chi-squared: the deviance over its dispersion.
    p_value: float | None


def analysis_of_deviance(fit: WrittenFit, kind: AnovaKind) -> tuple[DevianceRow, ...]:
    """A sequential table starts with the model of no terms."""
    whole = fit.estimate
    spec = whole.spec
    design = spec.design
    every = range(len(design.terms))
    dispersion = ratio_dispersion(fit)
    # Robust losses compare only on one scale.
    likelihood = spec.likelihood.restarted().replace(settled=spec.likelihood.rules.robust)

    @cache
    def with_terms(terms: tuple[int, ...]) -> Estimate:
        if len(terms) == len(every):
            return whole
        smaller = design.only(terms)[0].replace(offset=design.offset)
        posed = replace(spec, design=smaller, likelihood=likelihood)
        return as_far_as_it_goes(posed, fit.observations.source, None)

    def row(term: int, others: tuple[int, ...]) -> DevianceRow:
        without = with_terms(others)
        within = with_terms(tuple(sorted([*others, term])))
        df = round(within.rank - without.rank)
        gain = max(without.deviance - within.deviance, 0) if df else np.nan
        statistic = np.divide(gain, dispersion)
        return DevianceRow(
            design.labels[term],
            df,
            known(gain),
            within.df_left,
            within.deviance,
            known(statistic),
            known(chdtrc(df, statistic)),
        )

    if kind == "sequential":
        null = with_terms(())
        first = DevianceRow("NULL", 0, None, null.df_left, null.deviance, None, None)
        return first, *(row(k, tuple(range(k))) for k in every)
    members = [set(term.variables) for term in design.terms]
    return tuple(row(k, tuple(j for j in every if not members[k] <= members[j])) for k in every)


def ratio_dispersion(fit: WrittenFit) -> float:
    """A fall in the deviance, over this, is chi-squared if the terms that made it do nothing."""
    found = fit.estimate
    likelihood = found.spec.likelihood
    if isinstance(likelihood, Quantile):  # Koenker and Machado (1999).
        return found.dispersion / (likelihood.sparsity or np.nan)
    if not likelihood.rules.robust:
        return found.dispersion
    equation = FittedEquation.of(found, leverage=False)

    def trusted(block: Block) -> int:
        return int(np.count_nonzero(likelihood.trust(equation.rows(block).pearson) == 1))

    # Schrader and Hettmansperger (1980).
    return (
        found.dispersion
        * fit.observations.source.map_merge(trusted, add, equation.names)
        / fit.rows
    )
