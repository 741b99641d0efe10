"""Out-of-fold error on real tables, over that of plain least squares. Row i is in fold i % 5."""

import time
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

import unbend
from benchmarks.peers import Job, fit_and_predict, installed

FOLDS = 5
SHAPES = ("simple", "auto")


def jobs_of(frame: pl.DataFrame, target: str) -> list[Job]:
    fold = np.arange(len(frame)) % FOLDS
    return [Job(frame.filter(fold != k), frame.filter(fold == k), target) for k in range(FOLDS)]


def report(
    which: str, tables: Iterable[tuple[str, pl.DataFrame, str]], peers: Sequence[str], each: bool
) -> None:
    names, jobs, actual = [], [], []
    for name, frame, target in tables:
        parts = jobs_of(frame, target)
        names.append(name)
        jobs += parts
        actual.append(np.concatenate([job.test[target].to_numpy() for job in parts]))

    def by_table(values: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.concatenate(values[k : k + FOLDS]) for k in range(0, len(values), FOLDS)]

    def rmse(predicted: list[np.ndarray]) -> np.ndarray:
        return np.array(
            [np.mean((y - p) ** 2) ** 0.5 for y, p in zip(actual, predicted, strict=True)]
        )

    errors, seconds = {}, {}
    for peer in filter(installed, dict.fromkeys(["lm", *peers])):
        outcomes = fit_and_predict(peer, jobs, threads=1)
        errors[peer] = rmse(by_table([outcome.predictions for outcome in outcomes]))
        seconds[peer] = [outcome.seconds for outcome in outcomes]
    if "lm" not in errors:
        raise SystemExit("The ratios are to R's lm, so Rscript must be on the PATH.")
    rivals = np.nanmin(list(errors.values()), axis=0)
    errors["best peer on each table, with hindsight"] = rivals
    for shape in SHAPES:
        label = f"unbend, {shape}"
        found, seconds[label] = zip(*(_unbend(job, shape) for job in jobs), strict=True)
        predicted = by_table(found)
        errors[label] = rmse([columns[:, 0] for columns in predicted])
    ratios = {name: error / errors["lm"] for name, error in errors.items()}

    print(f"\n{which}: {len(names)} tables\n")
    print("| | Geometric mean | Worst table | Failed | Seconds a fit |\n|---|---|---|---|---|")
    for name, ratio in ratios.items():
        took = f"{_geometric(seconds[name]):.3f}" if name in seconds else ""
        failed = np.isnan(ratio).sum()
        print(f"| {name} | {_geometric(ratio):.3f} | {np.nanmax(ratio):.2f} | {failed} | {took} |")
    overall, top = np.mean(list(map(_coverage, actual, predicted)), axis=0)
    print(f"\n95% intervals held {overall:.1%} of rows, and {top:.1%} in the largest fifth.")
    if absent := [peer for peer in peers if not installed(peer)]:
        print(f"Not installed: {', '.join(absent)}.")
    if each:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3, tbl_width_chars=160):
            print(pl.DataFrame({"table": names, **ratios}).drop("lm"))


def _unbend(job: Job, shape: str) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    fitted = unbend.fit(job.train, job.target, shape=shape, assess=False, threads=1)
    predicted = fitted.predict(job.test.drop(job.target), prefix="_")
    seconds = time.perf_counter() - start
    return predicted.select("_prediction", "_lower", "_upper").to_numpy(), seconds


def _coverage(y: np.ndarray, columns: np.ndarray) -> tuple[float, float]:
    prediction, lower, upper = columns.T
    inside = (lower <= y) & (y <= upper)
    return inside.mean(), inside[prediction >= np.quantile(prediction, 0.8)].mean()


def _geometric(values: Sequence[float] | np.ndarray) -> float:
    return float(np.exp(np.nanmean(np.log(np.maximum(values, 1e-4)))))
