"""Odd small tables and random options: each request gets a sound answer, or a clear refusal."""

import json
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import unbend

COLUMNS = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: np.exp(random.normal(0, 2, n)),
    "tiny": lambda random, n: 1e-12 * random.random(n),
    "far": lambda random, n: 1.7e9 + random.normal(size=n),
    "few": lambda random, n: random.integers(1, 4, n),
    "zeros": lambda random, n: random.poisson(0.15, n),
    "constant": lambda random, n: np.ones(n),
    "truth": lambda random, n: random.random(n) < 0.3,
    "letters": lambda random, n: random.choice(list("abc"), n, p=[0.7, 0.25, 0.05]),
    "sites": lambda random, n: [f"s{k}" for k in random.integers(0, n // 3 + 2, n)],
    "days": lambda random, n: [date(2020, 1, 1) + timedelta(int(k)) for k in random.permutation(n)],
}
# Each is made from a signal, and lists the families that suit it.
TARGETS = {
    "normal": (lambda random, s: s + random.normal(size=len(s)), ["gaussian"]),
    "exact": (lambda random, s: 2 * s + 1, ["gaussian"]),
    "amount": (lambda random, s: np.exp(s + random.normal(size=len(s))), ["gamma", "quasipoisson"]),
    "count": (lambda random, s: random.poisson(np.exp(s + 1)), ["poisson", "quasipoisson"]),
    "rare": (lambda random, s: random.poisson(np.exp(s - 1.5)), ["poisson"]),
    "share": (lambda random, s: random.binomial(5, 1 / (1 + np.exp(-s))) / 5, ["quasibinomial"]),
    "event": (lambda random, s: s + random.logistic(size=len(s)) > 0, ["binomial"]),
    "separated": (lambda random, s: s > 0, ["binomial"]),
}
LINKS = {"gamma": ["log", "inverse", "identity"], "binomial": ["probit", "cloglog"]}
OPTIONS = [
    {"shape": "linear"},
    {"shape": "simple"},
    {"shape": "flexible"},
    {"max_terms": 3},
    {"penalty": "ridge"},
    {"penalty": "lasso"},
    {"penalty": "enet"},
    {"penalty": "none"},
    {"scale": "minmax"},
    {"weights": "size"},
    {"group": "team"},
    {"time": "step"},
    {"folds": 3},
    {"keep_rows": True},
    {"assess": False},
    {"what_if": "x = x + 0.1"},
]
FORMULAS = [
    "y ~ x * factor(team)",
    "y ~ poly(x, 2) + log(size)",
    "y ~ x + factor(team) + offset(log(size))",
    "y ~ x | team",
]


def pick(random, options):
    return options[random.integers(len(options))]


def odd_request(seed):
    random = np.random.default_rng(seed)
    rows = pick(random, [6, 9, 15, 30, 60, 150])
    x = random.normal(size=rows)
    make, families = TARGETS[pick(random, list(TARGETS))]
    frame = pl.DataFrame({"x": x, "y": make(random, x)})
    for name in random.choice(list(COLUMNS), random.integers(5), replace=False).tolist():
        column = pl.Series(name, COLUMNS[name](random, rows))
        gaps = np.flatnonzero(random.random(rows) < pick(random, [0, 0, 0.1, 0.6]))
        frame = frame.with_columns(pl.when(~pl.int_range(rows).is_in(gaps)).then(column))

    options = {}
    for _ in range(random.integers(3)):
        options |= pick(random, OPTIONS)
    if random.random() < 0.4:
        options["family"] = pick(random, families)
        if options["family"] in LINKS and random.random() < 0.4:
            options["link"] = pick(random, LINKS[options["family"]])
    target = pick(random, FORMULAS) if random.random() < 0.3 else "y"
    extras = {
        "size": random.integers(1, 20, rows),
        "team": random.integers(0, 4, rows),
        "step": np.arange(rows),
    }
    named = {name: values for name, values in extras.items() if name in f"{target} {options}"}
    return frame.with_columns(**named), target, options


def use_fully(result, frame, folder):
    printed = str(result)
    assert not re.search(r"\b(nan|inf)\b", printed), printed
    json.dumps(result.to_dict(), allow_nan=False)
    use_model(result, frame, folder)


def use_model(result, frame, folder):
    result.save(folder / "model.json")
    model = unbend.load(folder / "model.json")
    rows = model.predict(frame)
    assert rows["prediction"].is_finite().all()
    assert (rows["lower"] <= rows["upper"]).all()
    assert rows["prediction"].equals(result.predict(frame)["prediction"])

    shares = model.explain(frame)
    total = shares.select(pl.sum_horizontal("typical", pl.selectors.starts_with("share_")))
    np.testing.assert_allclose(total.to_series(), rows["prediction"], 1e-6, 1e-6)
    assert str(model.score(frame))
    for language in "python", "r", "sql":
        assert model.export(language)
    model.export("excel", folder / "model.xlsx")


@pytest.mark.parametrize("seed", range(120))
def test_a_request_is_answered_or_refused_before_the_fit(seed, tmp_path):
    frame, target, options = odd_request(seed)
    try:
        result = unbend.fit(frame, target, **options)
    except unbend.UnbendError as refusal:
        assert not isinstance(refusal, unbend.errors.NotConverged), refusal
    else:
        use_fully(result, frame, tmp_path)
        if seed % 20 == 0:
            result.report(tmp_path / "report.html")


@pytest.mark.parametrize("seed", range(1000, 1080))
def test_so_is_a_written_model(seed, tmp_path):
    frame, target, options = odd_request(seed)
    shared = {k: options[k] for k in ("family", "link", "weights", "what_if") if k in options}
    try:
        result = unbend.lm(frame, "y ~ ." if target == "y" else target, **shared)
    except unbend.UnbendError:
        return
    assert str(result) and json.dumps(result.to_dict(), allow_nan=False)
    # A row with an empty cell has no prediction here.
    use_model(result, frame.drop_nulls(), tmp_path)
