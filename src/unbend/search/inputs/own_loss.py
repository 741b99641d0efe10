"""Targets that are judged by a likelihood's own loss.

They are ordered levels, times that may be cut off, a quantile, overdispersed counts, and claims.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbend.engine.losses import Metric, given
from unbend.errors import UnbendError
from unbend.inference.agreement import OWN_LOSS
from unbend.model.families import Censored, Ordinal, Quantile, likelihood_asked, require_unabsorbed
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.source import Source
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.survey import ColumnSurvey
from unbend.tables.table import Table
from unbend.terms.compiler import is_factor
from unbend.terms.expressions import Expression
from unbend.terms.learn import learn_expressions
from unbend.terms.learning import learn
from unbend.terms.responses import order_of_words, rating

_VALUE_LABELS = ".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"  # Theirs imply no order.


def with_own_loss(
    problem: Problem, table: Table, source: Source, survey: ColumnSurvey, sample: Block
) -> Problem | None:
    """None for any other target."""
    written = problem.formula.response
    asked = problem.options.family
    if asked.name is None and asked.quantile is None and _is_ordered(problem, table, survey):
        asked = replace(asked, name="ordinal")
    if asked.name is None and asked.quantile is None and not problem.formula.censored:
        return None
    likelihood = likelihood_asked(asked, problem.formula.censored)
    if not isinstance(likelihood, OWN_LOSS):
        return None
    require_unabsorbed(likelihood, bool(problem.formula.absorbed))
    if problem.options.positive is not None:
        raise UnbendError("--positive is for a target with two values; leave it out.")
    response: Expression
    if isinstance(likelihood, Ordinal):
        response, levels = learn(lambda each: rating(each, asked.order), written, source)
        likelihood = likelihood.replace(levels=levels)
    else:
        (response,) = learn_expressions([written], source)
    _require_allowed(problem, response, likelihood.rules.allows, likelihood.rules.needs, source)
    if isinstance(likelihood, Quantile):
        likelihood = likelihood.replace(smoothing=problem.settings.quantiles.smoothing)
    likelihood = likelihood.guessed(response.observe(sample), problem.weights_of(sample))
    if isinstance(likelihood, Ordinal | Censored):
        likelihood = likelihood.replace(prior=1 / len(sample))
    metric = Metric(given, 1.0, None if likelihood.rules.dispersed else 1.0)
    return replace(problem, likelihood=likelihood, response=response, metric=metric)


def _is_ordered(problem: Problem, table: Table, survey: ColumnSurvey) -> bool:
    """Whether the formula, the table or the labels' own words put three levels or more in order."""
    written = problem.formula.response
    if written.function in ("ordered", "cut"):
        return is_factor(written)
    labels = survey.levels.get(written.bare or "", ())
    coded = any(path.suffix.lower() in _VALUE_LABELS for path in table.paths)
    return len(labels) > 2 and bool((written.declared and not coded) or order_of_words(labels))


def _require_allowed(
    problem: Problem,
    response: Expression,
    allows: Callable[[Floats], Mask],
    needs: str,
    source: Source,
) -> None:
    def first_fault(block: Block) -> float:
        y = response.evaluate(block)
        return float(
            block.positions[~(allows(y) & np.isfinite(y))].astype(float).min(initial=np.inf)
        )

    if (position := source.map_merge(first_fault, min, response.columns)) < np.inf:
        raise UnbendError(
            f"This model needs {needs}, and {problem.formula.response.label} is outside that range"
            f" on {problem.locate(int(position))}. Correct such rows, or drop them by --where."
        )
