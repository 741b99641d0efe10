"""Tables for the rules that clean, complete tables never reach: typos, levels, groups and width.

Each kind is made from several real tables, or several seeds. The tested rows are never spoiled.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from benchmarks.accuracy.real import jobs_of
from benchmarks.accuracy.tables import tables
from benchmarks.peers import Job
from unbend.options import FitOptions, FoldOptions

_SEEDS = range(8)


@dataclass(frozen=True)
class Case:
    name: str
    jobs: list[Job]
    options: FitOptions = field(default_factory=lambda: FitOptions(assess=False))


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    real = [each for each in tables("suite") if 100 <= len(each[1]) <= 3000][::2]
    for name, frame, target in real:
        jobs = jobs_of(frame, target)[:2]
        strongest = _strongest(frame, target)
        for kind, column, factor, share in (
            ("one target times 100", target, 100, 0),
            ("3% of targets times 10", target, 10, 0.03),
            ("one predictor's cell times 1,000", strongest, 1000, 0),
        ):
            yield Case(
                f"{name}, {kind}", [_mistyped(j, column, factor, share, random) for j in jobs]
            )
    grouped = FitOptions(assess=False, folds=FoldOptions(group="unit"))
    for seed in _SEEDS:
        yield Case(f"shops {seed}", jobs_of(_shops(seed), "y")[:2])
        yield Case(f"wide {seed}", jobs_of(_wide(seed), "y")[:2])
        yield Case(f"noise {seed}", jobs_of(_noise(seed), "y")[:2])
        yield Case(f"bowl {seed}", jobs_of(_bowl(seed), "y")[:1])
        yield Case(f"holidays {seed}", jobs_of(_days(seed), "y")[:1])
        yield Case(f"claims {seed}", jobs_of(_claims(seed), "y")[:2])
        yield Case(f"idle dates {seed}", jobs_of(_idle_dates(seed), "y"))
        units = _units(seed)
        new = units["unit"] % 2 == 0
        yield Case(f"units {seed}", [Job(units.filter(~new), units.filter(new), "y")], grouped)


def _strongest(frame: pl.DataFrame, target: str) -> str:
    numbers = [name for name in frame.columns if name != target and frame[name].dtype.is_numeric()]
    return max(numbers, key=lambda name: abs(np.corrcoef(frame[name], frame[target])[0, 1]))


def _mistyped(
    job: Job, column: str, factor: float, share: float, random: np.random.Generator
) -> Job:
    values = job.train[column].cast(float).to_numpy().copy()
    rows = random.choice(np.flatnonzero(values), max(int(share * len(values)), 1), replace=False)
    values[rows] *= factor
    return Job(job.train.with_columns(pl.Series(column, values)), job.test, job.target)


def _shops(seed: int) -> pl.DataFrame:
    """Shops that sell more also charge more, yet within a shop the slope is negative."""
    random = np.random.default_rng(seed)
    shop = random.integers(0, 300, 1500)
    level = random.normal(size=300)[shop]
    x = level + 0.5 * random.normal(size=1500)
    y = 2 * level - 0.5 * x + random.normal(size=1500)
    return pl.DataFrame({"shop": [f"s{k}" for k in shop], "x": x, "y": y})


def _wide(seed: int) -> pl.DataFrame:
    """Of 100 columns, three matter much; under odd seeds, all the others matter a little."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(150, 100))
    slopes = np.append([1.0, 0.7, 0.5], np.full(97, 0.1 * (seed % 2)))
    return pl.DataFrame(x).with_columns(y=x @ slopes + random.normal(size=150))


def _noise(seed: int) -> pl.DataFrame:
    """Of 400 columns none matters, though some seem to."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(random.normal(size=(60, 400))).with_columns(y=random.normal(size=60))


def _bowl(seed: int) -> pl.DataFrame:
    """Lines explain nothing, so they cannot tell which form of the target suits the curve."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(1200, 40))
    return pl.DataFrame(x).with_columns(y=3 * x[:, 0] ** 2 + random.normal(size=len(x)))


def _days(seed: int) -> pl.DataFrame:
    """Eight years of days, with a dip on the last Monday of May."""
    random = np.random.default_rng(seed)
    days = pl.date_range(pl.date(2010, 1, 1), pl.date(2017, 12, 31), eager=True).shuffle(seed)
    off = (days.dt.month() == 5) & (days.dt.weekday() == 1) & (days.dt.day() > 24)
    return pl.DataFrame(
        {"day": days, "y": 100 - 30 * off.to_numpy() + random.normal(size=len(days))}
    )


def _claims(seed: int) -> pl.DataFrame:
    """A long tail that is real, so no row should be set aside."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(1000, 3))
    return pl.DataFrame(x).with_columns(y=np.exp(0.3 * x[:, 0]) * random.pareto(1.2, len(x)))


def _idle_dates(seed: int) -> pl.DataFrame:
    """A small table whose dates and empty cells mean nothing."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(100, 4))
    y = x[:, :2].sum(axis=1) + random.normal(size=len(x))
    x[:, 1:][random.random((len(x), 3)) < 0.1] = np.nan
    days = pl.Series(random.integers(15_000, 17_000, len(x))).cast(pl.Date)
    return pl.DataFrame(x).with_columns(day=days, y=y)


def _units(seed: int) -> pl.DataFrame:
    """Thirty rows of each unit, whose columns say little of a new unit but can name an old one."""
    random = np.random.default_rng(seed)
    unit = np.repeat(np.arange(80), 30)
    x = random.normal(size=(80, 15))[unit]
    y = 0.3 * x.sum(axis=1) + 2 * random.normal(size=80)[unit] + random.normal(size=len(unit))
    return pl.DataFrame(x).with_columns(unit=unit, y=y)
