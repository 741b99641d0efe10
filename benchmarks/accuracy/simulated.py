"""On known laws: how often `fit` finds the true form, and how often its limits hold."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from itertools import product

import numpy as np
import polars as pl

import unbend

ROWS = 300
R_SQUARED = 0.9
FORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda x: x,
    "log": np.log,
    "sqrt": np.sqrt,
    "square": np.square,
    "reciprocal": np.reciprocal,
}


@dataclass(frozen=True)
class Rates:
    columns: float  # The share of predictors that got their true form.
    target: float
    everything: float  # The share of runs with every form right, and no curve or pair.


def simulate(seed: int, forms: list[str], log_target: bool, rows: int) -> pl.DataFrame:
    """Skewed predictors, each of which explains the same share of the response."""
    random = np.random.default_rng(seed)
    x = random.lognormal(sigma=0.6, size=(len(forms), rows))
    terms = np.array([FORMS[form](column) for form, column in zip(forms, x, strict=True)])
    signal = random.choice([-1, 1], len(forms)) / terms.std(axis=1) @ terms
    z = (signal - signal.mean()) / signal.std() * R_SQUARED**0.5
    z += random.normal(size=rows) * (1 - R_SQUARED) ** 0.5
    columns = {f"x{k}": column for k, column in enumerate(x)}
    return pl.DataFrame(columns | {"y": np.exp(z / 2) if log_target else z + 8})


def rates(forms: list[str], log_target: bool, rows: int, runs: int) -> Rates:
    found = []
    for seed in range(runs):
        result = unbend.fit(simulate(seed, forms, log_target, rows), "y", assess=False)
        picks = result.search.picks
        right = [picks.transforms.get(f"x{k}", "none") == form for k, form in enumerate(forms)]
        target = picks.form == ("log" if log_target else "none")
        found.append((np.mean(right), target, all(right) and target and picks.shape != "flexible"))
    return Rates(*np.mean(found, axis=0).tolist())


def three_terms(seed: int, centred: bool) -> pl.DataFrame:
    """Of 20 columns: the log of a skewed one, a line, and a product, each with an equal share."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(20, ROWS)) if centred else random.uniform(1, 10, (20, ROWS))
    x[::4] = random.lognormal(sigma=0.8, size=(5, ROWS))
    terms = np.array([np.log(x[0]), x[1], x[2] * x[3]])
    signal = random.choice([-1, 1], 3) / terms.std(axis=1) @ terms
    y = signal + random.normal(size=ROWS) * signal.std() * (1 / R_SQUARED - 1) ** 0.5
    return pl.DataFrame({f"x{k}": column for k, column in enumerate(x)} | {"y": y + 20})


def recovery(centred: bool, runs: int) -> float:
    """The share of runs in which `max_terms=8` finds those three terms, and no other."""
    fits = (
        unbend.fit(three_terms(seed, centred), "y", max_terms=8, assess=False)
        for seed in range(runs)
    )
    return float(np.mean([fit.formula == "y ~ log(x0) + x1 + x2:x3" for fit in fits]))


def mild_curves(rows: int, seed: int, bend: float) -> pl.DataFrame:
    """One law, whatever the rows, so that a large sample can tell the truth about a small one."""
    random = np.random.default_rng(seed)
    a, (b, c, d, e) = random.lognormal(sigma=0.6, size=rows), random.uniform(-2, 2, (4, rows))
    y = 20 + a + b + c / 2 + bend * (3 * np.log(a) - a + b**2) + random.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e, "y": y})


def ratio_coverage(rows: int, bend: float, runs: int) -> np.ndarray:
    """How often the 95% limits on the ratio to plain regression hold the true ratio, come within
    0.01 of it, and claim a gain where there is none. The truth is that of the fits to all rows."""
    fresh, found = mild_curves(20_000, runs, bend), []
    for seed in range(runs):
        table = mild_curves(rows, seed, bend)
        fits = unbend.fit(table, "y"), unbend.lm(table, "y ~ .")
        ours, plain = ((fit.predict(fresh)["residual"] ** 2).mean() ** 0.5 for fit in fits)
        limits, truth = fits[0].cv.against_baseline, ours / plain
        miss = max(limits.lower - truth, truth - limits.upper)
        found.append((miss < 1e-9, miss < 0.01, limits.upper < 1 - 1e-9 < truth))
    return np.mean(found, axis=0)


def report(runs: int) -> None:
    print(f"\nSimulated: 5 skewed predictors, R² {R_SQUARED}, {runs} runs\n")
    print("| Truth | Rows | Predictors right | Target right | Whole equation right |")
    print("|---|--:|--:|--:|--:|")
    for name, forms, log_target, rows in (
        ("Linear", ["none"] * 5, False, 200),
        ("Linear", ["none"] * 5, False, ROWS),
        ("x, log, square root, square, reciprocal", list(FORMS), False, ROWS),
        ("The same, with a log target", list(FORMS), True, ROWS),
    ):
        found = " | ".join(f"{rate:.1%}" for rate in astuple(rates(forms, log_target, rows, runs)))
        print(f"| {name} | {rows} | {found} |")
    print(
        "\n| Truth | Rows | 95% limits held the ratio to plain regression | To 0.01 | False gain |"
    )
    print("|---|--:|--:|--:|--:|")
    for (name, bend), rows in product((("Linear", 0.0), ("Curved", 0.5)), (60, 150, 300)):
        found = " | ".join(f"{rate:.1%}" for rate in ratio_coverage(rows, bend, runs))
        print(f"| {name} | {rows} | {found} |", flush=True)
    print("\n| Three terms among 20 columns, with --max-terms 8 | Exactly those |\n|---|---|")
    for name, centred in ("The product's factors are positive", False), ("They average 0", True):
        print(f"| {name} | {recovery(centred, runs):.1%} |")
