"""How often `fit` finds transforms that are known to be there, and none where there are none."""

from collections.abc import Callable
from dataclasses import dataclass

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


def simulate(seed: int, forms: list[str], log_target: bool) -> pl.DataFrame:
    """Skewed predictors, each of which explains the same share of the response."""
    random = np.random.default_rng(seed)
    x = random.lognormal(sigma=0.6, size=(len(forms), ROWS))
    terms = np.array([FORMS[form](column) for form, column in zip(forms, x, strict=True)])
    signal = random.choice([-1, 1], len(forms)) / terms.std(axis=1) @ terms
    z = (signal - signal.mean()) / signal.std() * R_SQUARED**0.5
    z += random.normal(size=ROWS) * (1 - R_SQUARED) ** 0.5
    columns = {f"x{k}": column for k, column in enumerate(x)}
    return pl.DataFrame(columns | {"y": np.exp(z / 2) if log_target else z + 8})


def rates(forms: list[str], log_target: bool, runs: int) -> Rates:
    found = []
    for seed in range(runs):
        result = unbend.fit(simulate(seed, forms, log_target), "y", assess=False)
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


def report(runs: int) -> None:
    print(f"\nSimulated: {ROWS} rows, 5 skewed predictors, R² {R_SQUARED}, {runs} runs\n")
    print("| Truth | Predictors right | Target right | Whole equation right |\n|---|---|---|---|")
    for name, forms, log_target in (
        ("Linear", ["none"] * 5, False),
        ("x, log, square root, square, reciprocal", list(FORMS), False),
        ("The same, with a log target", list(FORMS), True),
    ):
        found = rates(forms, log_target, runs)
        print(f"| {name} | {found.columns:.1%} | {found.target:.1%} | {found.everything:.1%} |")
    print("\n| Three terms among 20 columns, with --max-terms 8 | Exactly those |\n|---|---|")
    for name, centred in ("The product's factors are positive", False), ("They average 0", True):
        print(f"| {name} | {recovery(centred, runs):.1%} |")
