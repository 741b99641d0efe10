"""The peers built from scikit-learn."""

import warnings
from collections.abc import Sequence
from time import perf_counter

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.peers.jobs import Job, Outcome


def _columns(numbers: list[int], categories: list[int]):
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import OneHotEncoder

    dummies = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return ColumnTransformer([("numbers", "passthrough", numbers), ("levels", dummies, categories)])


def _grid(columns, threads: int):
    """Ridge after scaling, Yeo-Johnson or splines, with and without a transformed target."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PowerTransformer, SplineTransformer, StandardScaler

    ridge = make_pipeline(columns, RidgeCV(alphas=np.logspace(-3, 3, 13)))
    choices = {
        "regressor__columntransformer__numbers": [
            StandardScaler(),
            PowerTransformer(),
            SplineTransformer(),
        ],
        "transformer": [None, PowerTransformer()],
    }
    return GridSearchCV(
        TransformedTargetRegressor(ridge, check_inverse=False),
        choices,
        scoring="neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=0),
        n_jobs=threads,
    )


def _forest(columns, threads: int):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline

    return make_pipeline(columns, RandomForestRegressor(random_state=0, n_jobs=threads))


MODELS = {"sk_grid": _grid, "sk_forest": _forest}


def fit_and_predict(peer: str, jobs: Sequence[Job], threads: int) -> list[Outcome]:
    return [_run(peer, job, threads) for job in jobs]


def _run(peer: str, job: Job, threads: int) -> Outcome:
    train, test = job.plain()
    numbers = [index for index, kind in enumerate(test.dtypes) if kind != pl.String]
    categories = [index for index, kind in enumerate(test.dtypes) if kind == pl.String]
    model = MODELS[peer](_columns(numbers, categories), threads)
    x, y = _array(train.drop("y")), train["y"].to_numpy()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(threads):
        try:
            start = perf_counter()
            model.fit(x, y)
            seconds = perf_counter() - start
            return Outcome(model.predict(_array(test)), seconds)
        except ValueError as error:
            return Outcome.failed(job, str(error))


def _array(table: pl.DataFrame) -> np.ndarray:
    """Levels as their numbers: scikit-learn is quickest on one array of floats."""
    return table.with_columns(pl.col(pl.String).str.slice(1).cast(pl.Float64)).to_numpy()
