from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from unbend.engine.estimate import Separated, as_far_as_it_goes, estimate
from unbend.engine.penalized import estimate_penalized
from unbend.engine.resample import held_out, resample
from unbend.engine.spec import Spec
from unbend.model.likelihood import likelihood_of
from unbend.options import PenaltyOptions
from unbend.passes.blocks import Block, Labels
from unbend.passes.folds import Shuffled
from unbend.passes.source import MemorySource
from unbend.passes.threads import computing
from unbend.terms.design import Design, Lookup, Numeric, Term
from unbend.terms.expressions import Column

ROWS, SIZES = 600, {"a": 30, "b": 7}
LINES = Design(True, tuple(Numeric(n, Column(n)) for n in "xz"), (Term((0,)), Term((1,))))
LOGISTIC = Spec(LINES, Column("yes"), likelihood=likelihood_of("binomial"))


@pytest.fixture(autouse=True)
def in_engine():
    with computing():
        yield


@pytest.fixture(scope="module")
def block():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, size, ROWS) for size in SIZES.values())
    x, z = rng.normal(size=ROWS) + a / 10, rng.normal(size=ROWS)
    y = x - z / 2 - a / 10 + np.sin(b) + rng.normal(size=ROWS)
    columns = {"x": x, "z": z, "y": y, "yes": 1.0 * (y > 0), "w": rng.uniform(1, 3, ROWS)}
    columns |= {"split": 1.0 * (x > 1), "count": rng.poisson(np.exp(y / 3)) * 1.0}
    labels = {n: Labels(c, tuple(map(str, range(SIZES[n])))) for n, c in (("a", a), ("b", b))}
    return Block(columns | labels, np.arange(ROWS))


def lookups(unknown=0):
    known = {name: tuple(map(str, range(size - unknown))) for name, size in SIZES.items()}
    return tuple(Lookup(n, n, levels, (0.0,) * len(levels), 0.0) for n, levels in known.items())


def with_indicators(block, absorbed):
    z = [v.codes(block)[:, None] == np.arange(len(v.levels)) for v in absorbed]
    return np.column_stack([np.ones(ROWS), block.numbers("x"), block.numbers("z"), *z])


@pytest.mark.parametrize("penalties", [(), (3.0, 0.5)])
@pytest.mark.parametrize("unknown", [0, 2])
def test_levels_equal_indicators(block, penalties, unknown):
    spec = Spec(LINES, Column("y"), Column("w"), absorbed=lookups(unknown))
    found = estimate(replace(spec, level_penalties=penalties), MemorySource(block))
    x, y, w = with_indicators(block, spec.absorbed), block.numbers("y"), block.numbers("w")
    ridge = np.repeat([0, *(penalties or (0, 0))], [3, 30 - unknown, 7 - unknown])
    fitted = x @ np.linalg.lstsq(x.T * w @ x + np.diag(ridge), x.T * w @ y)[0]
    assert found.fitted(block) == pytest.approx(fitted)
    assert found.deviance == pytest.approx(w @ (y - fitted) ** 2)


@pytest.mark.parametrize("penalties", [(), (3.0, 0.5)])
def test_reweighting_with_levels_zeroes_the_score(block, penalties):
    spec = Spec(LINES, Column("count"), None, likelihood_of("poisson"), lookups(), penalties)
    found = estimate(spec, MemorySource(block))
    missed = block.numbers("count") - np.exp(found.fitted(block))
    pulls = [
        p * np.array(v.values) for p, v in zip(penalties or (0, 0), found.lookups, strict=True)
    ]
    score = missed @ with_indicators(block, spec.absorbed)
    assert score == pytest.approx(np.concatenate([np.zeros(3), *pulls]), abs=1e-7)


def test_logistic_ridge_equals_scikit_learn(block):
    found = estimate_penalized(LOGISTIC, MemorySource(block), PenaltyOptions("ridge", 0.05), None)
    x = np.column_stack([block.numbers("x"), block.numbers("z")])
    peer = LogisticRegression(C=1 / (0.05 * ROWS), solver="newton-cholesky", tol=1e-12)
    peer.fit(x / x.std(axis=0), block.numbers("yes"))
    assert found.solution.slopes == pytest.approx(peer.coef_[0] / x.std(axis=0))


def test_a_family_is_tuned_by_refitting_without_each_fold(block):
    source, folds, options = MemorySource(block), Shuffled(4, 0), PenaltyOptions("lasso")
    tuning = estimate_penalized(LOGISTIC, source, options, folds).tuning
    given = replace(options, lambda_=float(tuning.path.lambdas[8]))
    fits = resample(lambda rows, _: estimate_penalized(LOGISTIC, rows, given, None), source, folds)
    family = LOGISTIC.likelihood
    predictors = {k: lambda b, e=e: family.mean(e.fitted(b))[:, None] for k, e in fits.items()}
    losses = held_out(predictors, source, folds, Column("yes"), None, "xz", family.loss)
    assert tuning.held_out_error[8] == pytest.approx(losses.scores[0], rel=1e-5)
    assert not tuning.path.slopes[0].round(6).any() and tuning.path.slopes[1].any()


def test_separation_is_refused_but_the_baseline_still_predicts(block):
    spec = replace(LOGISTIC, response=Column("split"))
    with pytest.raises(Separated, match="separation: x picks"):
        estimate(spec, MemorySource(block))
    chance = spec.likelihood.mean(as_far_as_it_goes(spec, MemorySource(block)).fitted(block))
    assert chance == pytest.approx(block.numbers("split"), abs=1e-6)
    assert chance.min() > 0 and chance.max() < 1
