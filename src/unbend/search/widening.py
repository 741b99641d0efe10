"""Where errors are larger: at filled cells, at thin or unseen levels, and along predictors."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from unbend.model.calibrated import Points
from unbend.model.widening import Widening
from unbend.passes.blocks import Block, Floats
from unbend.search.candidates.penalties import by_evidence
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.score.holdout import Holdout
from unbend.search.score.scorer import Scorer
from unbend.terms.design import Design
from unbend.terms.variables import Levelled

_LEAST_GAIN = 12.0  # In deviance, for the predictors to say anything of the noise.
_LEAST_NOISE = 0.1


def for_unknowns(
    design: Design, slopes: Floats, sample: Block, squares: Floats, absorbed: Sequence[int]
) -> Widening:
    """A filled cell or an unseen level misses by about as much as its column moves the equation.

    `squares` are the weighted held-out residuals', and `absorbed` are places among the variables.
    """
    step = slice(None, None, len(sample) // 2000 + 1)
    variances = _variances(design, slopes, sample.take(step))
    factors = {
        i: v
        for i, v in design.used.items()
        if isinstance(v, Levelled) and (i in absorbed or isinstance(v.source, str))
    }
    coded = {variable.columns[0] for variable in factors.values()}
    gaps = {name: variance for name, variance in variances.items() if name not in coded}
    # The noise is what the rows with no filled cell show.
    whole = ~np.isnan(squares)
    filled = np.logical_or.reduce([np.zeros(len(sample), dtype=bool), *map(sample.missing, gaps)])
    whole &= ~filled if (whole & ~filled).sum() >= 20 else True
    noise = squares[whole].mean() + 1e-20 * sum(variances.values()) + 1e-300
    levels = {
        i: (*[0.0] * len(factor.levels), *[float(variances.get(factor.columns[0], 0) / noise)] * 2)
        for i, factor in factors.items()
    }
    return Widening({name: float(variance / noise) for name, variance in gaps.items()}, levels)


def _variances(design: Design, slopes: Floats, sample: Block) -> dict[str, float]:
    totals: dict[str, Floats] = {}
    used = (
        term for term, span in zip(design.terms, design.spans, strict=True) if slopes[span].any()
    )
    for term, added in zip(
        used, design.contributions(design.evaluate(sample), slopes), strict=True
    ):
        if len(names := {n for i in term.variables for n in design.variables[i].columns}) == 1:
            name = names.pop()
            totals[name] = totals.get(name, 0) + added
    return {name: float(np.var(total)) for name, total in totals.items()}


def with_noise(
    widening: Widening, chosen: Candidate, parts: Sequence[Part], scores: Floats
) -> Widening:
    """A ridge regression of the errors' sizes on the lines and levels, if it holds up left out.

    `scores` are held-out errors over their size so far; NaN where untested.
    """
    lines = [part for part in parts if not part.flexible and part.kind != "means"]
    if not lines or not (typical := np.nanmean(np.abs(scores))):
        return widening
    tested = np.flatnonzero(~np.isnan(scores))
    tested = tested[:: len(tested) // 5000 + 1]
    sizes, rows = np.minimum(np.abs(scores[tested]) / typical, 15), chosen.scorer.rows
    sample, weights = rows.sample.take(tested), rows.weights[tested]
    rows = replace(rows, sample=sample, weights=weights, offset=0 * sizes, holdout=Holdout())
    gram = chosen.scorer.gram
    if len(tested) < len(scores) or gram.shrinker or chosen.form.linked:
        gram = GramCache(sample, weights)
    scorer = Scorer(rows, chosen.form, gram, sizes)
    found = scorer.candidate(lines, by_evidence(scorer, lines), {})
    before, after = scorer.centred[0] @ scorer.centred[0], weights @ (sizes - found.held_out) ** 2
    if not gram.weight * np.log(before / after) > _LEAST_GAIN:
        return widening
    # Sizes seldom run straight, so each slice of the rows is given its own average.
    fitted, fit = found.fitted, found.solution
    slices = np.array_split(np.argsort(fitted, kind="stable"), min(max(len(sizes) // 60, 2), 10))
    at, level = np.array([(fitted[rows].mean(), sizes[rows].mean()) for rows in slices]).T
    at, first = np.unique(np.round(at, 9), return_index=True)
    level = np.maximum(np.add.reduceat(level, first) / np.diff([*first, len(level)]), _LEAST_NOISE)
    size = Points(tuple((at - fit.intercept).tolist()), tuple(level.tolist()))
    return msgspec.structs.replace(widening, slopes=tuple(fit.slopes.tolist()), size=size)
