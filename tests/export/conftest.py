"""Models of every kind, and awkward new rows for them."""

import random as chance
import tempfile
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import product

import msgspec
import numpy as np
import polars as pl
import pytest
from scipy import special

import unbend
from unbend.passes.blocks import Block
from unbend.terms.columns import look_up

ODD_NAME = 'it\'s "=1+1" {0} \\ é; -- #'
ODD_LEVELS = ["O'Neil", 'say "hi"', "=1+1", "a*", "a?", "Émile\\", "two\nlines", "'); DROP--"]
FORMULAS = [
    "y ~ 1",
    "y ~ x + z",
    "y ~ 0 + a + x + I(2 * x) + offset(z)",
    "log(y) ~ a * x + a:paid + factor(k) + I(z > 0)",
    "sqrt(y) ~ log(x) + log2(x + 1) + log10(x + 2) + log1p(gap) + sqrt(gap) + exp(z) + asinh(z)",
    "I(1/y) ~ I(1/x) + I(x^-1.5) + I(z^3) + I(-z^2) + I(2^z) + I(x^z) + abs(z) + I(x %% 2)",
    "boxcox(y) ~ poly(x, 3) + ns(z, 4):a + poly(gap, 2, raw = TRUE)",
    "yeojohnson(y) ~ boxcox(x) + yeojohnson(z) + minmax(gap) + robust(k) + sin(x) + cos(z)",
    "scale(y) ~ ifelse(is.na(gap), 0, gap) + I(a != 'low' | gap > 1) + I(!(z < 0 & x > 3))",
    "y ~ pmin(x, gap) + pmax(z, gap) + pmax(x, 4) + factor(k / 3) + I(paid == TRUE)",
    "y ~ day + factor(weekday(day)) + month(day) + year(day) + hour(day)",
    "y ~ cased + `" + ODD_NAME.replace("\\", "\\\\") + "` + `if` + prediction_ + row",
    "y ~ cut(x, 3) + cut(z, c(-Inf, 0, 1, Inf), right = FALSE):gap + bs(x, 5) + bs(z, degree = 1)",
    "y ~ poly(x, z, degree = 2) + interaction(a, k) + round(gap, 1) + round(x) + ceiling(z)",
    "y ~ ordered(k) * x + C(a, sum) + C(a, helmert):z + as.integer(paid) + sign(z) + as.integer(z)",
    "qlogis(y / 20) ~ asin(x / 10) + atan(z) + tanh(z) + factor(a, labels = c('p', 'q', 'p'))",
    "asin(y / 20) ~ ifelse(z > 2, NA, pmin(x, Inf)) + ifelse(gap > 1, 'hi', 'lo') + as.integer(a)",
    "log(y) ~ x + z + (z + paid | a:k) + (x || cased)",
    "y ~ a | k | x ~ z + gap",
    "y ~ " + "abs(z - " * 49 + "x" + ")" * 49,
]
FAMILIES = {
    "paid ~ x + a": ("binomial", "logit"),
    "I(y > 14) ~ x + z | a": ("binomial", "probit"),
    "cbind(k, 3) ~ z": ("quasibinomial", "cloglog"),
    "steep ~ z + offset(log(x)) | k + a:paid": ("quasipoisson", "log"),
    "y ~ x + gap": ("gamma", "inverse"),
    "log(y) ~ x | a:k + cased": ("gaussian", "identity"),
    "round(steep) ~ z + a": ("negbin", "log"),
    "floor(steep / 5) ~ z + x": ("tweedie", "log"),
    "Surv(steep, paid) ~ z + a": ("weibull", "log"),
    "round(y) ~ z + gap": ("ordinal", "logit"),
}
SHAPES = [
    (target, shape) for target in ("y", "steep") for shape in ("linear", "simple", "flexible")
]
SEARCHED = ["cells", "log link", "logit link", "yes or no", "rating", "quantile"]
AWKWARD_NAMES = [
    *(" area\n(m2)", "t", "T ", "data", "step_1", "_key", "fitted", "key", "trim", "a  b", "a.b"),
    *("Cafe\u0301", "new\xa0name", "select", "2024", "%_", "名前", "x'y\"z", "row ", "{0}", "§"),
]  # fmt: skip
# Those in one group are easily taken for each other.
AWKWARD_LEVELS = [
    ["New\xa0York", "Old  Town", "Old Town", " padded ", "tab\there", "two\r\nlines", "\u2003em"],
    ["Cafe\u0301", "Cafe", "Émile", "émile", "Straße", "İzmir", "Việt", "Vie\u0302t", "\u212bse"],
    ["Москва", "ΟΔΟΣ", "東京", "がっこう", "서울", "Ａ社", "A社", "🙂", "ﬁne", "\u200bzero"],
    ["N/A", "NA", "Na", "nan", "null", "None", "-", "?", "...", "....", "US", "EU"],
    ["02134", "2134", "0117", "10001", "0", "1.50", "1e3", "-7", "7.0", "x", "Inc.", "v1.0"],
    ["F", "M", "T", "true", "No", "b", "B", "a*", "a?", "%", "_", "~a", *ODD_LEVELS],
]


def respellings(level):
    forms = [unicodedata.normalize(form, level) for form in ("NFC", "NFD", "NFKC")]
    spaced = [f" {level}\xa0", level.replace(" ", ""), level.replace(" ", "  ")]
    return [*forms, *spaced, level.upper(), level.lower(), f"{level}.", f"0{level}", f"{level}é"]


def awkward_case(seed):
    """A generated table; its rows are followed by others with each level spelled otherwise."""
    pick, random = chance.Random(seed), np.random.default_rng(seed)
    number, *names = pick.sample([n for n in AWKWARD_NAMES if n != ("t", "T ")[seed % 2]], 3)
    y, columns, others = 100 + random.normal(size=60), {number: random.normal(size=60)}, {}
    for k, name in enumerate(names):
        group = AWKWARD_LEVELS[(seed + 3 * k) % len(AWKWARD_LEVELS)]
        levels = [*pick.sample(group, 6), "plain"]
        codes = random.permutation(60) % len(levels)
        columns[name], y = [levels[code] for code in codes], y + 10 * codes
        columns[name][k] = "José, only once"
        words = [*group, *(word for level in levels for word in respellings(level))]
        others[name] = pick.sample(words, 50)
    train = pl.DataFrame(columns)
    table = train.with_columns(y=y + 5 * columns[number])
    if seed % 4 == 1:
        result = unbend.fit(table, "y", shape="linear", assess=False)
    else:
        result = unbend.lm(table, "y ~ .")
    return Case(result, pl.concat([train, train.head(50).with_columns(pl.DataFrame(others))]))


def make_rows(count, seed):
    random = np.random.default_rng(seed)
    x, z, noise = random.uniform(1, 9, count), random.normal(size=count), random.normal(size=count)
    a = random.choice(["low", "mid", "high"], count)
    gap = np.where(random.random(count) < 0.1, np.nan, random.lognormal(size=count))
    minutes = random.integers(0, 2_000_000, count).tolist()
    signal = np.log(x) + np.sin(2 * z) + 0.1 * x * z + (a == "mid")
    columns = {
        "y": 12 + signal + 0.2 * noise,
        "steep": np.exp(signal + 0.1 * x * noise),
        "x": x,
        "z": z,
        "gap": gap,
        "k": random.choice([2, 4, 10], count),
        "a": a,
        "paid": random.random(count) < 0.5,
        "cased": random.choice(["b", "B", "c"], count),
        "day": [datetime(2019, 12, 1) + timedelta(minutes=m) for m in minutes],
        ODD_NAME: random.choice(ODD_LEVELS, count),
        **{name: random.normal(size=count) for name in ("if", "prediction_", "row")},
    }
    return pl.DataFrame(columns).fill_nan(None)


def new_rows():
    """Ordinary rows, then one for each way that a cell can surprise."""
    surprises = [
        *({"x": x} for x in (0.0, -8.0, 50.0, 1e-7, None)),
        *({"z": z} for z in (0.0, -9.0, 9.0, None)),
        *({"gap": gap} for gap in (0.0, -1.0, 1e-9, -999.0, None)),
        *({"a": a} for a in ("never seen", "none given", "NA", None)),
        *({"k": k} for k in (3, None)),
        *({"day": day} for day in (datetime(2024, 2, 29), datetime(1969, 12, 31, 23), None)),
        {"paid": None},
        {ODD_NAME: "ab"},
        {"cased": " c "},
    ]
    base = make_rows(12 + len(surprises), seed=2).drop("y", "steep")
    changes = [{}] * 12 + surprises
    rows = [row | change for row, change in zip(base.to_dicts(), changes, strict=True)]
    return pl.DataFrame(rows, schema=base.schema)


@dataclass
class Case:
    result: object
    rows: pl.DataFrame

    def check(self, found):
        found = np.array([np.nan if value is None else value for value in found], dtype=float)
        expected = self.result.predict(self.rows)["prediction"].to_numpy()
        assert np.isfinite(expected).mean() > 0.3
        np.testing.assert_allclose(found, expected, rtol=1e-9, equal_nan=True)


def with_links_and_cells(result):
    """The model's mean, replaced by one that takes the rarer operations."""
    breaks, cells = np.linspace(-2, 2, 69), np.random.default_rng(0).normal(size=70 * 70)

    class Odd(type(result.model)):
        def mean(self, block):
            x, z = block.numbers("x"), block.numbers("z")
            a, b = (np.searchsorted(breaks, each, side="right") for each in (x / 2 - 2.5, z))
            return look_up(a * 70 + b, cells) + np.log(special.ndtr(3 * z))

    model = Odd(**msgspec.structs.asdict(result.model))

    def predict(rows):
        block = Block({name: rows[name].to_numpy() for name in "xz"}, np.arange(len(rows)))
        return pl.DataFrame({"prediction": model.mean(block), "flag": ""})

    result.model, result.predict = model, predict
    return result


def searched_case(key):
    """Each is saved and opened again, and then exported."""
    rows, random = make_rows(2000, seed=1), np.random.default_rng(4)
    corner = (pl.col("x") > 6) & (pl.col("a") != "low") & (pl.col("day").dt.hour() < 9)
    eta = rows.select(2 * corner + pl.col("z").sin() + pl.col("x").log() - 2).to_series().to_numpy()
    y, options = {
        "cells": (random.normal(9 + eta, 0.2), {}),
        "log link": (random.poisson(np.exp(eta)), {"family": "poisson"}),
        "logit link": (random.binomial(9, special.expit(eta)) / 9, {"family": "quasibinomial"}),
        "yes or no": (np.where(random.random(2000) < special.expit(2 * eta), "left", "stayed"), {}),
        "rating": (np.digitize(random.logistic(2 * eta), [-2, 0, 1]) * 10, {"family": "ordinal"}),
        "quantile": (random.lognormal(eta, 0.3), {"quantile": 0.9}),
    }[key]
    train = rows.select("x", "z", "a", "day", y=y)
    result = unbend.fit(train, "y", assess=False, missing=["-999"], **options)
    assert key != "cells" or "cells(" in result.formula
    assert key != "quantile" or result.model.outcome.lift
    with tempfile.TemporaryDirectory() as folder:
        result.save(f"{folder}/model.json")
        opened = unbend.load(f"{folder}/model.json")
    assert opened.predict(new_rows()).equals(result.predict(new_rows()))
    return Case(opened, pl.concat([new_rows(), rows.drop("y", "steep").head(30)]))


@cache
def make_case(key):
    if isinstance(key, int):
        return awkward_case(key)
    train = make_rows(400, seed=1)
    if key in FORMULAS:
        return Case(unbend.lm(train, key, missing=["-999", "none given"]), new_rows())
    if key in FAMILIES:
        family, link = FAMILIES[key]
        return Case(unbend.lm(train, key, family=family, link=link), new_rows())
    if key in SHAPES:
        target, shape = key
        other = "y" if target == "steep" else "steep"
        return Case(
            unbend.fit(train.drop(other), target, shape=shape, assess=False, missing=["-999"]),
            new_rows(),
        )
    if key in SEARCHED:
        return searched_case(key)
    if key == "nothing to find":
        return Case(unbend.fit(train, "row ~ z + a", penalty="lasso", lambda_=9), new_rows())
    if key == "no penalty":
        return Case(unbend.fit(train, "y ~ x + gap + day", penalty="none"), new_rows())
    if key in ("mixed offsets", "one offset"):
        ends = ["-03:30"] if key == "one offset" else ["+01:00", "-03:30", "Z"]
        times = [f"2024-03-{k + 1:02}T{k:02}:15:00{ends[k % len(ends)]}" for k in range(24)]
        rows = train.head(24).select("y", at=pl.Series(times))
        return Case(unbend.lm(rows, "y ~ at + hour(at)"), rows)
    if key == "links and cells":
        return Case(with_links_and_cells(unbend.lm(train, "y ~ x + z")), make_rows(30, seed=2))
    if key == "retyped":
        typed = {
            "zip": ["02134", "10001"],
            "sex": ["F", "M"],
            "ok": ["yes", "no"],
            "v": ["1.50", "x"],
        }
        rows = pl.DataFrame(list(product(*typed.values())), list(typed), orient="row")
        result = unbend.lm(rows.with_columns(y=np.arange(16.0) ** 2), "y ~ .")
        retyped = pl.DataFrame({"zip": [2134.0], "sex": ["FALSE"], "ok": [True], "v": [1.5]})
        assert result.predict(retyped)["prediction"][0] == result.predict(rows)["prediction"][0]
        return Case(result, retyped)
    random = np.random.default_rng(3)
    if key == "many series":
        t, shop, line = (each.ravel() for each in np.mgrid[:40, :3, :2])
        y = (5 + shop) ** 2 * np.exp(t / 90 + np.sin(t * np.pi / 6 + line) / 5)
        months = (np.datetime64("2018-01") + t).astype("datetime64[D]")
        rows = pl.DataFrame({"at": months, "shop": np.array([*"abc"])[shop], "line": line})
        result = unbend.fit(rows.with_columns(y=y), "y", time="at", assess=False)
        later = rows.tail(12).with_columns(pl.col("at").dt.offset_by("7mo"))
        unseen = later.head(2).with_columns(shop=pl.lit("new"))
        return Case(result, pl.concat([rows[::23], later, unseen]))
    if key == "many terms":
        wide = pl.DataFrame(random.normal(size=(1300, 51))).with_columns(y=pl.col("column_0") + 9)
        return Case(unbend.lm(wide.drop("column_0"), "y ~ .^2"), wide.head(3))
    if key == "many columns":
        x = random.lognormal(size=(400, 150))
        wide = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + random.normal(size=400))
        return Case(unbend.fit(wide, "y", shape="simple", assess=False), wide.head(3))
    code = random.integers(0, 3000, 12_000)
    y = 9 + random.normal(size=3000)[code] + random.normal(size=len(code))
    many = pl.DataFrame({"shop": [f"s{c}" for c in code], "y": y})
    return Case(
        unbend.fit(many, "y ~ shop", assess=False),
        pl.concat([many.head(5), pl.DataFrame({"shop": ["new", "NA"], "y": 0.0})]),
    )


KEYS = [
    *FORMULAS,
    *FAMILIES,
    *SHAPES,
    *SEARCHED,
    "nothing to find",
    "no penalty",
    "many terms",
    "many columns",
    "many levels",
    "many series",
    "retyped",
    "links and cells",
    "mixed offsets",
    "one offset",
    *range(6),
]


@pytest.fixture(params=KEYS, ids=lambda key: str(key)[:40])
def key(request):
    return request.param


@pytest.fixture(scope="session")
def cases():
    return {key: make_case(key) for key in KEYS}
