"""Write docs/model.schema.json, and the saved files that every later release must open.

    python tests/data/models/make.py

The files go in a folder named for the format's version. Once that version is released, its folder
must never be written again: raise FORMAT_VERSION first.
"""

import json
from datetime import date, timedelta
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

import unbend
from unbend.model.model import Model
from unbend.model.storage import FORMAT_VERSION
from unbend.model.transforms import Transforms

HERE = Path(__file__).parent
FORMULAS = {
    "plain": "y ~ x * a + I(2 * x) + offset(z)",
    "bases": "log(y) ~ poly(x, 2) + ns(z, 3) + poly(gap, 2, raw = TRUE) + factor(month(day))",
    "functions": "sqrt(y) ~ log10(x) + log1p(gap) + exp(z) + asinh(z) + abs(z) + I(a == 'low')",
    "learned": "I(1/y) ~ boxcox(x) + yeojohnson(z) + ifelse(is.na(gap), 0, scale(gap))",
    "absorbed": "log(y) ~ x + z | shop + a",
    "random": "log(y) ~ x + z + (z | shop) + (1 | a)",
    "instruments": "y ~ a | x ~ I(x^2) + z",
}


def make_rows(count, seed):
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, 9, count).round(2), random.normal(size=count).round(2)
    a, shop = random.choice(["low", "mid", "high"], count), random.integers(0, 80, count)
    signal = np.log(x) + np.sin(2 * z) + 0.1 * x * z + (a == "mid") + np.cos(shop) / 2
    columns = {
        "y": np.exp(2 + signal / 2 + 0.1 * random.normal(size=count)).round(2),
        "x": x,
        "z": z,
        "gap": np.where(random.random(count) < 0.1, np.nan, random.lognormal(size=count).round(2)),
        "a": a,
        "shop": [f"shop {k}" for k in shop],
        "day": [date(2020, 1, 1) + timedelta(k) for k in random.integers(0, 900, count).tolist()],
    }
    return pl.DataFrame(columns).fill_nan(None)


def make_days():
    days = np.arange(600)
    signal = 50 + days / 20 + 6 * np.sin(days / 58.1) + 3 * (days % 7 == 2)
    y = (signal + np.random.default_rng(4).normal(size=len(days))).round(2)
    return pl.DataFrame({"y": y, "day": [date(2020, 1, 1) + timedelta(k) for k in days.tolist()]})


def write_files(folder):
    folder.mkdir(exist_ok=True)
    train, new = make_rows(500, seed=1), make_rows(12, seed=2)
    new[0, "x"], new[1, "a"], new[2, "z"] = 30.0, "never seen", None
    new.write_csv(folder / "new.csv")
    results = {name: unbend.lm(train, formula) for name, formula in FORMULAS.items()}
    results["ridge"] = unbend.lm(train, "y ~ z + a", penalty="ridge", lambda_=0.1, weights="x")
    for shape in ("linear", "simple", "flexible"):
        results[shape] = unbend.fit(train, "y", shape=shape, assess=False)
    results["logistic"] = unbend.lm(train, "I(y > 15) ~ x + a", family="binomial")
    results["poisson"] = unbend.lm(train, "round(y) ~ z + offset(log(x))", family="poisson")
    results["yes-or-no"] = unbend.fit(train, "I(y > 15) ~ x + z + a", assess=False)
    results["link"] = unbend.fit(train, "y ~ x + a", family="gamma", link="log", assess=False)
    results["short"] = unbend.fit(train, "y", max_terms=4, assess=False)
    results["negbin"] = unbend.lm(train, "round(y) ~ x + a", family="negbin")
    results["tweedie"] = unbend.fit(train, "floor(y / 15) ~ x + a", family="tweedie", assess=False)
    results["ordinal"] = unbend.lm(train, "round(y / 10) ~ x + a", family="ordinal")
    results["censored"] = unbend.fit(train, "Surv(y, x < 7) ~ z + a", assess=False)
    results["quantile"] = unbend.fit(train, "y ~ x + z + a", quantile=0.75, assess=False)
    results["forecast"] = unbend.fit(make_days(), "y", time="day", assess=False)
    shops = make_days().select("day", y=pl.concat_list("y", pl.col("y") * 3), a=["low", "mid"])
    results["series"] = unbend.fit(shops.tail(60).explode("y", "a"), "y", time="day", assess=False)
    step = 9 * (pl.col("x").floor() % 2) * (pl.col("a") == "low")
    stepped = make_rows(1500, seed=3).with_columns(pl.col("y") + step)
    results["cells"] = unbend.fit(stepped, "y ~ x + z + a", assess=False)
    for name, result in results.items():
        result.save(folder / f"{name}.model.json")
        result.predict(folder / "new.csv").drop(new.columns).write_csv(folder / f"{name}.csv")
    saved = folder / "scaling.transforms.json"
    unbend.transform(train, "s = robust(.)", "b = boxcox(x)", "level = a", save=saved)
    applied = unbend.transform(folder / "new.csv", load=saved)
    applied.drop(new.columns).write_csv(folder / "scaling.csv")


def schema():
    _, parts = msgspec.json.schema_components([Model, Transforms])
    for kind in ("Model", "Transforms"):
        header = {
            "format": {"const": f"unbend {kind.lower()}"},
            "schema_version": {"enum": list(range(1, FORMAT_VERSION + 1))},
            "checksum": {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"},
        }
        parts[kind]["properties"] = header | parts[kind]["properties"]
        parts[kind]["required"] = [*header, *parts[kind]["required"]]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A file saved by unbend",
        "anyOf": [{"$ref": "#/$defs/Model"}, {"$ref": "#/$defs/Transforms"}],
        "$defs": standard(parts)
        | {"Number": {"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf", "nan"]}]}},
    }


def standard(part):
    """Numbers may be "inf", and `discriminator` is OpenAPI's word, not JSON Schema's."""
    if isinstance(part, list):
        return list(map(standard, part))
    if not isinstance(part, dict):
        return part
    kept = {key: standard(value) for key, value in part.items() if key != "discriminator"}
    if kept.get("type") == "number":
        del kept["type"]
        kept["$ref"] = "#/$defs/Number"
    return kept


if __name__ == "__main__":
    text = json.dumps(schema(), indent=1, ensure_ascii=False)
    (HERE.parents[2] / "docs" / "model.schema.json").write_text(text + "\n", encoding="utf-8")
    write_files(HERE / f"v{FORMAT_VERSION}")
