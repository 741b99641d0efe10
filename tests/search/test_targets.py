"""Yes/no targets, counts and shares."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor

import unbend
from unbend import UnbendError

BOUNDED = ["lower", "prediction", "upper"]


def draw(kind, rows=400, seed=0):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    eta = 1.2 * x - 0.6 * z - 0.4
    y = {
        "yes/no": lambda: random.random(rows) < expit(eta),
        "counts": lambda: random.poisson(np.exp(eta)),
        "amounts": lambda: random.gamma(2, np.exp(eta)),
        "shares": lambda: random.binomial(12, expit(2 * eta)) / 12,
        "open shares": lambda: expit(2 * eta + random.normal(0, 0.5, rows)),
    }[kind]()
    return pl.DataFrame({"x": x, "z": z, "y": y})


def spelled(no, yes):
    frame = draw("yes/no")
    return frame.with_columns(y=pl.Series([yes if each else no for each in frame["y"]]))


def chances(frame, **options):
    result = unbend.fit(frame, "y", assess=False, **options)
    return result.predict(frame)["prediction"].to_numpy()


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (False, True),
        ("no", "yes"),
        ("N", "Y"),
        ("FALSE", "TRUE"),
        ("nein", "ja"),
        ("bad", "good"),
        (2, 1),
        (3, 7),
        (-1.0, 1.0),
    ],
)
def test_two_values_give_the_same_probabilities_however_spelled(no, yes):
    np.testing.assert_allclose(chances(spelled(no, yes)), chances(spelled(0, 1)), atol=1e-9)


@pytest.mark.parametrize(
    ("no", "yes", "asked"),
    [("left", "stayed", "Left"), (0, 1, 0), (False, True, "false"), (3, 7, "3")],
)
def test_positive_turns_the_probability_round(no, yes, asked):
    frame = spelled(no, yes)
    np.testing.assert_allclose(chances(frame, positive=asked), 1 - chances(frame), atol=1e-6)


def test_the_verdict_names_the_label_and_its_baseline_is_logistic_regression():
    frame = spelled("left", "stayed").with_columns(part=np.arange(400) % 4)
    result = unbend.fit(frame, "y", positive="left", group="part", folds=4)
    x, y, losses = frame["x", "z"].to_numpy(), (frame["y"] == "left").to_numpy(), []
    for test in (frame["part"].to_numpy() == k for k in range(4)):
        plain = LogisticRegression(C=np.inf, tol=1e-10).fit(x[~test], y[~test])
        losses += [-np.log(plain.predict_proba(x[test])[np.arange(100), y[test] * 1])]
    assert result.cv.baseline_log_loss == pytest.approx(np.mean(losses), rel=1e-4)
    assert result.cv.log_loss == pytest.approx(np.mean(losses), rel=0.02)
    assert (result.positive, result.family, result.link) == ("left", "binomial", "logit")
    assert "left" in str(result).splitlines()[0]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (draw("counts").with_columns(y=pl.format("k{}", pl.col("y") % 3)), {}, "3 labels"),
        (spelled("left", "stayed"), {"positive": "lefd"}, 'Did you mean "left"'),
        (spelled("left", "stayed"), {"family": "poisson"}, "two labels"),
        (draw("counts"), {"positive": 1}, "two values"),
        (draw("counts"), {"family": "binomial"}, "binomial"),
        (draw("counts"), {"family": "gamma"}, "gamma"),
        (draw("counts").with_columns(pl.col("y") - 1), {"family": "poisson"}, "runs from -1"),
        (draw("counts"), {"family": "poison"}, "poisson"),
        (draw("counts"), {"link": "lgo"}, "log"),
    ],
)
def test_a_target_that_does_not_suit_the_request_is_refused(frame, options, message):
    with pytest.raises(UnbendError, match=message):
        unbend.fit(frame, "y", **options)


@pytest.mark.parametrize("rows", [20, 400])
@pytest.mark.parametrize("by", [pl.col("x"), pl.format("k{}", (pl.col("x") * 2).floor())])
def test_separation_gives_finite_probabilities(rows, by):
    frame = draw("yes/no", rows).with_columns(x=by, y=pl.col("x") > 0)
    result = unbend.fit(frame, "y ~ x + z", folds=3)
    found = result.predict(frame)
    assert found["prediction"].is_between(0, 1, closed="none").all()
    assert found["prediction"].is_between(found["lower"], found["upper"]).all()
    assert ((found["prediction"] > 0.5) == found["y"]).mean() > 0.9
    assert np.isfinite([result.cv.log_loss, result.cv.baseline_log_loss]).all()


@pytest.mark.parametrize(
    ("kind", "family", "link", "peer"),
    [
        ("yes/no", "binomial", "logit", LogisticRegression(C=np.inf, tol=1e-10)),
        ("counts", "poisson", "log", PoissonRegressor(alpha=0, tol=1e-10)),
        ("amounts", "gamma", "log", GammaRegressor(alpha=0, tol=1e-10)),
    ],
)
def test_a_given_family_without_a_penalty_is_that_glm(kind, family, link, peer):
    frame, asked = draw(kind), {"family": family, "link": link}
    result = unbend.fit(frame, "y", shape="linear", penalty="none", assess=False, **asked)
    peer.fit(frame["x", "z"].to_numpy(), frame["y"].to_numpy())
    assert (result.family, result.link) == (family, link)
    found = [row.estimate for row in result.coefficients]
    np.testing.assert_allclose(found, np.append(peer.intercept_, peer.coef_), rtol=1e-3)


@pytest.mark.parametrize(
    ("kind", "asked"),
    [
        ("yes/no", {"family": "binomial", "link": "probit"}),
        ("yes/no", {"family": "gaussian"}),
        ("shares", {"family": "quasibinomial"}),
        ("counts", {"family": "quasipoisson"}),
    ],
)
def test_a_given_family_and_link_are_those_of_lm(kind, asked):
    frame = draw(kind).cast(pl.Float64)
    found = unbend.fit(frame, "y", shape="linear", penalty="none", assess=False, **asked)
    right = unbend.lm(frame, "y ~ x + z", **asked)
    for mine, theirs in zip(found.coefficients, right.coefficients, strict=True):
        expected = pytest.approx((theirs.estimate, theirs.std_error), rel=1e-3)
        assert (mine.estimate, mine.std_error) == expected


@pytest.mark.parametrize("interval", ["prediction", "confidence"])
@pytest.mark.parametrize("rows", [40, 600])
@pytest.mark.parametrize("kind", ["yes/no", "counts", "amounts", "shares", "open shares"])
def test_predictions_stay_in_the_targets_range_and_inside_their_intervals(kind, rows, interval):
    result = unbend.fit(draw(kind, rows), "y", assess=False)
    near = draw(kind, 500, seed=1).drop("y")
    found = result.predict(pl.concat([near, near * 4]), interval=interval)[BOUNDED].to_numpy()
    assert (np.diff(found) >= 0).all()
    assert 0 <= found.min() <= found.max() <= (1e6 if kind in ("counts", "amounts") else 1)


@pytest.mark.parametrize("kind", ["counts", "amounts", "shares", "open shares"])
def test_intervals_hold_fresh_rows(kind):
    found = unbend.fit(draw(kind, 1000), "y", assess=False).predict(draw(kind, 5000, seed=1))
    assert 0.93 < found["y"].is_between(found["lower"], found["upper"]).mean() < 0.995


@pytest.mark.parametrize("family", [None, "poisson"])
def test_a_fold_may_hold_only_zeros(family):
    rows = pl.DataFrame({"x": np.arange(15.0), "y": 1.0 * (np.arange(15) == 7)})
    result = unbend.fit(rows, "y", family=family)
    assert result.predict(rows)["prediction"].mean() == pytest.approx(1 / 15, rel=0.05)
