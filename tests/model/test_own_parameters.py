"""The likelihoods with parameters of their own, against slow and obvious versions."""

import numpy as np
import pytest
from scipy import integrate, stats

from unbend.model.families import Censored, NegativeBinomial, Ordinal, Tweedie
from unbend.model.likelihood import Link

ROWS = 40
STEP = 1e-5


def case(name, random):
    if name == "negbin":
        return NegativeBinomial(name, Link("log"), theta=1.7), 1.0 * random.poisson(3, ROWS)
    if name == "ordinal":
        likelihood = Ordinal(name, Link("logit"), levels=tuple("abcd"), cuts=(-2.0, -0.7, 0.0))
        return likelihood, 1.0 * random.integers(4, size=ROWS)
    link = Link("identity" if name == "gaussian" else "log")
    sides = random.integers(-1, 2, ROWS)
    return Censored(name, link, scale=1.3), np.array([random.lognormal(size=ROWS), sides])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["negbin", "ordinal", "weibull", "lognormal", "gaussian"])
def test_derivatives_are_those_of_the_deviance(name, seed):
    random = np.random.default_rng(seed)
    likelihood, y = case(name, random)
    if name != "negbin":
        likelihood = likelihood.replace(prior=seed / ROWS)
    eta, along = random.normal(size=(2, ROWS))
    weights = random.uniform(0.5, 2, ROWS)
    own = random.normal(size=len(likelihood.parameters))

    def value(by_eta=0.0, by_own=0.0):
        moved = likelihood.with_parameters(likelihood.parameters + by_own * own)
        return -moved.derivatives(y, eta + by_eta * along, weights).deviance / 2

    found = likelihood.derivatives(y, eta, weights)
    assert found.gradient @ along == pytest.approx((value(STEP) - value(-STEP)) / (2 * STEP))
    by_own = (value(0, STEP) - value(0, -STEP)) / (2 * STEP)
    assert own @ found.own.gradients.sum(axis=1) == pytest.approx(by_own, rel=1e-5)
    bend = (2 * value() - value(0, 1e-3) - value(0, -1e-3)) / 1e-6
    assert own @ found.own.curvature @ own == pytest.approx(bend, rel=1e-3)


def test_a_count_s_loss_is_minus_the_log_of_its_chance():
    likelihood, y = case("negbin", np.random.default_rng(0))
    mean = np.linspace(0.1, 30, ROWS)
    chances = stats.nbinom.logpmf(y, 1.7, 1.7 / (1.7 + mean))
    assert likelihood.held_out_loss(y, mean) == pytest.approx(-chances)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
@pytest.mark.parametrize("dispersion", [0.05, 2.0])
def test_a_tweedie_density_has_the_right_mass_mean_and_variance(power, dispersion):
    likelihood = Tweedie("tweedie", Link("log"), power=power)

    def density(y):
        return np.exp(likelihood.log_density(y, np.full(len(y), 3.0), np.full(len(y), dispersion)))

    logs = np.linspace(-60, 6, 20_000)
    y = np.exp(logs)
    mass, mean, square = integrate.simpson(density(y) * [y, y**2, y**3], x=logs)
    assert mass + density(np.zeros(1))[0] == pytest.approx(1, rel=1e-3)
    assert mean == pytest.approx(3, rel=1e-3)
    assert square - 9 == pytest.approx(dispersion * 3**power, rel=1e-2)
