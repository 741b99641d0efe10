"""The saved equation is where `estimate()` ends: refitting it moves nothing."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import unbend
from unbend.engine.estimate import estimate
from unbend.options import PenaltyOptions
from unbend.passes.threads import computing
from unbend.search.settings import Settings

TARGETS = {
    "yes or no": (lambda random, eta: random.random(len(eta)) < expit(eta), {}, "logit"),
    "Poisson": (lambda random, eta: random.poisson(np.exp(eta)), {"family": "poisson"}, "log"),
    "a log link, unasked": (lambda random, eta: random.poisson(np.exp(eta - 1)), {}, "log"),
}


def table(draw, rows, curved, shops=0):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4, rows))
    eta = x[0] - x[1] / 2
    if curved:
        eta += np.sin(3 * x[1]) + x[2] * x[3] + 1.5 * ((x[0] > 0.3) & (x[2] < -0.2))
    frame = pl.DataFrame(x.T)
    if shops:
        shop = random.integers(0, shops, rows)
        eta += random.normal(0, 0.5, shops)[shop]
        frame = frame.with_columns(shop=pl.Series([f"s{k}" for k in shop]))
    return frame.with_columns(y=draw(random, eta) * 1.0)


def assert_refitting_moves_nothing(result):
    """From no start, by passes over the rows, with the saved terms and penalties."""
    refit = result.search.finished.refit
    training = result.search.finished.selected.training
    with computing():
        again = estimate(refit.estimate.spec, training.source, refit.solve, tolerance=1e-14)
        saved = result.model.fitted(training.sample)
        np.testing.assert_allclose(saved, again.fitted(training.sample), atol=1e-3)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("rows", "curved", "shops"), [(300, False, 0), (4000, True, 0), (4000, True, 120)]
)
def test_the_saved_equation_is_a_fixed_point(target, rows, curved, shops):
    draw, options, link = TARGETS[target]
    result = unbend.fit(table(draw, rows, curved, shops), "y", assess=False, **options)
    if curved:
        assert (result.link, result.shape) == (link, "flexible")
    assert_refitting_moves_nothing(result)


@pytest.mark.parametrize("target", TARGETS)
def test_so_it_is_after_a_search_of_a_sample(target, fit_with):
    draw, options, _ = TARGETS[target]
    frame = table(draw, 6000, True)
    result = fit_with(frame, "y", Settings(sample_rows=2000), assess=False, **options)
    assert result.search_rows < result.rows
    assert_refitting_moves_nothing(result)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_with_nothing_to_choose_it_is_what_lm_gives(family, fit_with):
    frame = table(TARGETS["yes or no" if family == "binomial" else "Poisson"][0], 500, True)
    asked = {"shape": "linear", "penalty": PenaltyOptions("none"), "family": family}
    found = fit_with(frame, "y", Settings(), assess=False, **asked)
    right = unbend.lm(frame, "y ~ .", family=family)
    for mine, theirs in zip(found.coefficients, right.coefficients, strict=True):
        assert mine.estimate == pytest.approx(theirs.estimate, abs=1e-7)
        assert mine.std_error == pytest.approx(theirs.std_error, rel=1e-4)
