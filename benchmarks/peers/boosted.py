"""Boosted trees at their defaults, and the explainable boosting machine, cut to run in minutes."""

from collections.abc import Sequence
from time import perf_counter

import polars as pl

from benchmarks.peers.jobs import Job, Outcome

MODULES = {"lightgbm": "lightgbm", "catboost": "catboost", "ebm": "interpret"}


def _lightgbm(categories: list[str], threads: int):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_jobs=threads, verbose=-1)


def _catboost(categories: list[str], threads: int):
    from catboost import CatBoostRegressor

    return CatBoostRegressor(
        cat_features=categories, thread_count=threads, verbose=False, allow_writing_files=False
    )


def _ebm(categories: list[str], threads: int):
    from interpret.glassbox import ExplainableBoostingRegressor

    return ExplainableBoostingRegressor(
        outer_bags=2, interactions=30, max_rounds=4000, n_jobs=threads
    )


_MODELS = {"lightgbm": _lightgbm, "catboost": _catboost, "ebm": _ebm}


def fit_and_predict(peer: str, jobs: Sequence[Job], threads: int) -> list[Outcome]:
    return [_run(peer, job, threads) for job in jobs]


def _run(peer: str, job: Job, threads: int) -> Outcome:
    train, test = job.plain()
    levels = {c.name: pl.Enum(c.unique().sort()) for c in train if c.dtype == pl.String}
    x, new = (table.cast(levels).to_pandas() for table in (train.drop("y"), test))
    for name in levels:  # Ordered categories would be split as numbers are.
        x[name], new[name] = x[name].cat.as_unordered(), new[name].cat.as_unordered()
    model, y = _MODELS[peer](list(levels), threads), train["y"].to_numpy()
    start = perf_counter()
    model.fit(x, y)
    seconds = perf_counter() - start
    return Outcome(model.predict(new), seconds)
