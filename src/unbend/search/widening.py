"""Where errors are larger: at filled cells, at thin or unseen levels, and along predictors."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from unbend.engine.build import full_design
from unbend.engine.columns import Matrix
from unbend.engine.estimate import Estimate
from unbend.model.calibrated import Points
from unbend.model.widening import Widening
from unbend.passes.blocks import Block, Floats
from unbend.passes.moments import Moments
from unbend.search.penalties import by_evidence
from unbend.search.refit import level_variances
from unbend.search.scorer import Scorer
from unbend.terms.variables import Levelled


def for_unknowns(estimate: Estimate, sample: Block, squares: Floats) -> tuple[Floats, Widening]:
    """A filled cell or an unseen level misses by about as much as its column moves the equation.

    `squares` are the weighted held-out residuals'. Returns what that adds to the variance of each
    of the sample's rows; and the widening, which also allows for the errors of absorbed effects.
    """
    design = full_design(estimate)
    absorbed = dict(enumerate(level_variances(estimate), len(estimate.spec.design.variables)))
    variances = _variances(estimate, sample)
    factors = {
        i: v
        for i, v in design.used.items()
        if isinstance(v, Levelled) and (i in absorbed or isinstance(v.source, str))
    }
    coded = {variable.columns[0] for variable in factors.values()}
    gaps = {name: variance for name, variance in variances.items() if name not in coded}
    # The noise is what the rows with no filled cell show, if they are enough to tell.
    tested = ~np.isnan(squares)
    whole = np.logical_and.reduce([tested, *(~sample.missing(name) for name in gaps)])
    noise = squares[whole if whole.sum() >= 20 else tested].mean()
    noise += 1e-20 * sum(variances.values()) + 1e-300
    levels = {}
    for i, factor in factors.items():
        unseen = variances[factor.columns[0]] / noise + _shrunk_away(estimate, i, absorbed)
        levels[i] = np.append(np.zeros(len(factor.levels)), [unseen] * 2)
    widening = Widening(
        {name: float(variance / noise) for name, variance in gaps.items()},
        {i: tuple((added + absorbed.get(i, 0)).tolist()) for i, added in levels.items()},
    )
    added = widening.added(design, sample)
    for lookup, own in zip(estimate.lookups, absorbed.values(), strict=True):
        added -= own[lookup.codes(sample)]  # The sample's leverage has these already.
    return added, widening


def _shrunk_away(estimate: Estimate, variable: int, absorbed: Mapping[int, Floats]) -> float:
    """Shrunken effects vary less than the levels do, by their own average variance."""
    if variable in absorbed:
        return 0.0 if estimate.spec.fixed_effects else float(absorbed[variable][:-2].mean())
    design = estimate.spec.design
    solution = estimate.solution
    spans = (
        s
        for t, s in zip(design.terms, design.spans, strict=True)
        if t.variables == t.full == (variable,)
    )
    root = solution.root[np.isin(solution.kept, next(spans, ()))]
    return float(root.var(axis=0).sum()) if len(root) else 0.0


def _variances(estimate: Estimate, sample: Block) -> dict[str, float]:
    """By column, of what the terms on it alone add to the linear predictor."""
    design = estimate.spec.design
    moments = estimate.plain_moments
    own: dict[str, list[int]] = {}
    for k, span in enumerate(design.spans):
        if len(names := design.columns_of(k)) == 1:
            own.setdefault(names[0], []).extend(span)
    found: dict[str, float] = defaultdict(float)
    for name, columns in own.items():
        slopes = estimate.solution.slopes[columns]
        found[name] = float(slopes @ moments.scatter[columns][:, columns] @ slopes) / moments.weight
    for variable in (*estimate.lookups, *estimate.spec.known):
        if len(variable.columns) == 1:
            found[variable.columns[0]] += variable.evaluate(sample)[0].var()
    return found


def with_noise(
    widening: Widening, scorer: Scorer, lines: Matrix, scores: Floats
) -> tuple[Widening, Floats | None]:
    """A ridge regression of the errors' sizes on the lines and levels, if it beats chance.

    `scores` are held-out errors over their size so far; NaN where untested. Also returns the
    noise of each of the sample's rows.
    """
    rules = scorer.settings.intervals
    if not lines.parts or not (typical := np.nanmean(np.abs(scores))):
        return widening, None
    tested = np.flatnonzero(~np.isnan(scores))
    tested = tested[:: len(tested) // rules.noise_rows + 1]
    sizes = np.minimum(np.abs(scores[tested]) / typical, 15)
    columns = np.vstack([lines.values(tested)[1:], sizes])
    moments = Moments.of(columns.T, scorer.sample.weights[tested])
    unit = scorer.sample.unit_weight
    fit = by_evidence(lines, scorer.settings.penalties, unit)(moments)
    # Generalized cross-validation, against the mean alone.
    error = fit.rss / max(1 - fit.rank / len(sizes), 1e-9) ** 2
    if not moments.weight / unit * np.log(moments.scatter[-1, -1] / error) > rules.noise_charge:
        return widening, None
    # Sizes seldom run straight, so each slice of the rows is given its own average.
    along = lines.combine(np.append(lines.centres @ fit.slopes, fit.slopes))
    fitted = along[tested]
    slices = np.array_split(np.argsort(fitted, kind="stable"), min(max(len(sizes) // 60, 2), 10))
    at, level = np.array([(fitted[rows].mean(), sizes[rows].mean()) for rows in slices]).T
    at, first = np.unique(np.round(at, 9), return_index=True)
    level = np.maximum(
        np.add.reduceat(level, first) / np.diff([*first, len(level)]), rules.least_noise
    )
    size = Points.of(at, level)
    return widening.replace(slopes=tuple(fit.slopes.tolist()), size=size), size.at(along)
