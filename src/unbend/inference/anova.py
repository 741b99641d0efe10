"""Analysis of variance by term: sequential, and type II. Neither needs a pass over the rows."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from unbend.engine.estimate import Estimate
from unbend.inference.covariance import Covariance
from unbend.inference.hypotheses import tested_jointly
from unbend.inference.measures import FTest
from unbend.passes.blocks import Mask
from unbend.record import Record
from unbend.solvers.least_squares import cross_products, recipes

AnovaKind = Literal["sequential", "II"]


class AnovaRow(Record):
    """A term that is wholly aliased has 0 degrees of freedom and nothing else."""

    term: str
    df: int
    sum_sq: float | None = None
    mean_sq: float | None = None
    statistic: float | None = None
    p_value: float | None = None
    df_residual: float | None = None  # Of the F test.


def anova(found: Estimate, kind: AnovaKind) -> tuple[AnovaRow, ...]:
    """The F tests are the classical ones, whatever errors the coefficients have."""
    design = found.spec.design
    df = int(found.df_residual)
    variance = np.float64(found.dispersion)
    shares = _sequential(found) if kind == "sequential" else _type_two(found)

    def row(term: str, count: int, squares: float) -> AnovaRow:
        if not count:
            return AnovaRow(term, 0)
        test = FTest.of(squares / count / variance, count, df)
        return AnovaRow(term, count, squares, squares / count, test.statistic, test.p_value, df)

    terms = [row(term, *share) for term, share in zip(design.labels, shares, strict=True)]
    return *terms, AnovaRow("Residuals", df, found.deviance, float(variance) if df else None)


def wald_anova(found: Estimate, covariance: Covariance, kind: AnovaKind) -> tuple[AnovaRow, ...]:
    """With random effects, as lmerTest does it: the hypotheses are those that least squares would
    test, and each gets a Wald test."""
    design = found.spec.design
    cross = cross_products(found.plain_moments, design.intercept)
    kept = found.solution.kept
    owners = np.repeat(np.arange(len(design.terms)), list(map(len, design.spans)))[kept]
    members = [set(term.variables) for term in design.terms]

    def row(term: int) -> AnovaRow:
        later = owners > term
        if kind == "II":
            later = np.array([members[term] < members[owner] for owner in owners], dtype=bool)
        places = np.where(owners == term, 1, 2 * later)
        order = kept[np.argsort(places, kind="stable")]
        own = np.sort(places) == 1
        if not own.any():
            return AnovaRow(design.labels[term], 0)
        triangle = np.linalg.cholesky(cross[np.ix_(order, order)]).T
        contrasts = (triangle / triangle.diagonal()[:, None])[own]
        if kind == "II" and not later.any():
            contrasts = np.eye(len(order))[own]
        gaps = contrasts @ found.solution.slopes[order]
        test = tested_jointly(gaps, contrasts @ covariance.factor[1 + order], covariance)
        square = test.statistic * found.dispersion
        figures = test.df * square, square, test.statistic, test.p_value, test.df_residual
        return AnovaRow(design.labels[term], test.df, *figures)

    return tuple(map(row, range(len(design.terms))))


def _sequential(found: Estimate) -> Iterator[tuple[int, float]]:
    solution = found.solution
    kept = found.solution.kept
    for span in found.spec.design.spans:
        effects = solution.effects[slice(*np.searchsorted(kept, [span.start, span.stop]))]
        yield len(effects), float(effects @ effects)


def _type_two(found: Estimate) -> Iterator[tuple[int, float]]:
    """What each term adds to all the terms that don't contain it."""
    design = found.spec.design
    solution = found.solution
    kept = solution.kept
    aliased = solution.aliased
    sizes = np.linalg.norm(solution.root, axis=1)[:, None]
    directions = solution.root / sizes
    ingredients = recipes(found.moments, solution)
    ingredients = ingredients / sizes
    ingredients /= np.maximum(np.linalg.norm(ingredients, axis=0), 1e-300)

    def lost(dropped: Mask) -> tuple[int, float]:
        """The dimensions and the sum of squares that go with these columns."""
        gone = directions[dropped[kept]]
        # An aliased column that stays takes over a direction from those that it is made of.
        stand_ins = ingredients[dropped[kept]][:, ~dropped[aliased]]
        if stand_ins.any():
            left, values, _ = np.linalg.svd(stand_ins)
            gone = left[:, np.count_nonzero(values > 1e-9) :].T @ gone
        if not len(gone):
            return 0, 0.0
        along = solution.effects @ np.linalg.qr(gone.T).Q
        return len(gone), float(along @ along)

    for term, span in zip(design.terms, design.spans, strict=True):
        dropped = np.zeros(design.width, dtype=bool)
        for other in design.terms_with[design.variables[term.variables[0]].columns[0]]:
            dropped[design.spans[other]] = {*term.variables} < {*design.terms[other].variables}
        before = lost(dropped)
        dropped[span] = True
        after = lost(dropped)
        yield after[0] - before[0], max(after[1] - before[1], 0.0)
