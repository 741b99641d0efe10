"""The outcome of a yes/no model, with its chances corrected where held-out rows show them off.

A sum of parts can rank rows well and still miss their chances. The commonest cause is a floor: some
rows are a yes for no reason that the table shows, while the sum runs on toward a chance of 0. The
correction is a rising broken line, from the model's log-odds to those that came true.
"""

from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np
from scipy.special import expit, logit

from unbend.engine.cache import Cached
from unbend.engine.estimate import Estimate, estimate
from unbend.engine.losses import PairedLosses, log_loss
from unbend.engine.parts import Part, assemble
from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.calibrated import Calibrated, Points
from unbend.model.likelihood import likelihood_of
from unbend.passes.blocks import Block, Floats, Mask
from unbend.search.candidate import Candidate
from unbend.search.inputs.forms import Form
from unbend.search.settings import ChanceSettings
from unbend.solvers.evidence import ridge
from unbend.terms.design import Numeric
from unbend.terms.expressions import Column, Hold

_LOGISTIC = likelihood_of("binomial", "logit")
_TOLERANCE = 1e-6
# A model joins its points by straight lines in the chance, so they must lie close in log-odds.
_STORED = np.concatenate([np.arange(-13, -6), np.arange(-6, 6, 0.5), np.arange(6, 14)])


@dataclass(frozen=True)
class Correction:
    line: Points  # The corrected log-odds, by the model's.
    df: float


def chance_outcome(form: Form, df: float, lift: Points | None) -> Calibrated:
    """A chance's limits are those of its estimate, so no error's size is needed."""
    flat = Points((0.0,), (0.0,))
    return Calibrated(form.response, form.back, lift, flat, flat, 1.0, df)


def chance_lift(chosen: Candidate, held_out: Floats) -> Points | None:
    """What to add to each chance; None unless that clearly helps the held-out rows.

    `held_out` are linear predictors, and NaN where a row was not tested.
    """
    sample = chosen.sample
    tested = ~np.isnan(held_out)
    y = chosen.form.y[tested]
    # Forward errors share whatever drift their period had, and that will not last.
    if sample.splits.forward:
        return None
    if chosen.constant or not np.ptp(y):
        return None
    rules = chosen.settings.chances
    back = chosen.form.back
    chances = back.invert(held_out[tested])
    weights = sample.weights[tested] / sample.unit_weight
    found = fit_correction(logit(chances), y, weights, logit(back.limits), rules)

    def corrected(chance: Floats) -> Floats:
        return back.hold(expit(found.line.at(logit(chance))))

    losses = np.column_stack([log_loss(y, corrected(chances)), log_loss(y, chances)])
    groups = None if sample.groups is None else sample.groups[tested]
    paired = PairedLosses.of(losses, weights, groups, squares=False)
    gain = 2 * (paired.totals[1] - paired.totals[0])
    charge = rules.charge * found.df
    if not chosen.flexible:
        charge += rules.equation_charge
    if gain <= charge:
        return None
    # The rows of one group err together, so a few groups can make a large gain by luck.
    if groups is not None and paired.ratio(0, 1).tie:
        return None
    stored = np.unique(back.hold(np.append(expit(_STORED), back.limits)))
    return Points.of(stored, corrected(stored) - stored)


def fit_correction(
    log_odds: Floats, y: Floats, weights: Floats, ends: Floats, rules: ChanceSettings
) -> Correction:
    """Each piece's slope is drawn toward 1. One that falls below the least is fixed there."""
    knots = np.array([ends[0], *rules.knots, ends[1]])
    pieces = np.column_stack([log_odds.clip(low, high) for low, high in pairwise(knots)])
    slopes = np.ones(len(knots) - 1)
    free = np.ones(len(slopes), dtype=bool)
    while True:
        columns = {"log-odds": log_odds, "offset": pieces @ slopes, "y": y, "weight": weights}
        found = _fit_pieces(Block(columns, np.arange(len(y))), knots, free, rules.slope_sd)
        fitted = slopes.copy()
        fitted[free] += found.solution.slopes
        too_flat = fitted < rules.least_slope
        if not too_flat.any():
            break
        slopes[too_flat] = rules.least_slope
        free &= ~too_flat
    at_knots = knots[:, None].clip(knots[:-1], knots[1:]) @ fitted + found.solution.intercept
    df = 1 + found.solution.df.sum() + np.count_nonzero(~free)
    return Correction(Points.of(knots, at_knots), float(df))


def _fit_pieces(rows: Block, knots: Floats, free: Mask, slope_sd: float) -> Estimate:
    """A ridge logistic regression: how far each free piece's slope is from the offset's."""
    spans = compress(pairwise(knots.tolist()), free)
    parts = [Part("line", (Numeric("", Hold(Column("log-odds"), *span)),)) for span in spans]
    spec = Spec(assemble(parts, Column("offset")), Column("y"), Column("weight"), _LOGISTIC)
    gram = replace(Cached.of(spec, parts, rows), offset=rows.numbers("offset"))
    variances = np.full(len(parts), slope_sd**2)
    unchanged = LinearPredictor(0.0, np.zeros(len(parts)))
    return estimate(spec, gram, lambda moments: ridge(moments, variances), unchanged, _TOLERANCE)
