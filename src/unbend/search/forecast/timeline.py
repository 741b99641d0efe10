"""The periods of a table, and the columns that tell its series apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from unbend.model.cadence import Cadence
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.cached import cached_property
from unbend.passes.hashing import row_keys
from unbend.passes.sample import draw_sample
from unbend.search.forecast.cadence import learn_cadence
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.repeats import distinct_rows
from unbend.search.inputs.training import Training
from unbend.search.settings import ForecastSettings, Settings
from unbend.tables.extend import are_whole

_LEAST_RUN = 4  # The rows of a typical series.
_ALL_BUT = 0.99  # Of the rows. The rest may have been entered twice.
_MOST_TRIED = 20
_LATEST_ROWS = 100_000
_MOST_LATEST = 2_000_000


@dataclass(frozen=True)
class Timeline:
    column: str
    times: Floats  # The sample's distinct times, in order.
    end: float  # Of all the training rows.
    is_date: bool
    series: tuple[str, ...]
    repeated: bool  # Whether one series has several rows at a time.
    latest: Block  # Every row from some time on. A sample would show gaps that are not there.
    settings: Settings

    @classmethod
    def of(
        cls,
        problem: Problem,
        training: Training,
        column: str | None = None,
        series: tuple[str, ...] = (),
    ) -> "Timeline":
        """The columns that name the `series` are sought, unless they are given."""
        column = column or problem.options.folds.time
        assert column is not None
        times = np.unique(training.sample.numbers(column))
        latest = _latest(problem, training, column)
        rules = problem.settings.forecast
        others = [name for name in problem.predictors if name != column]
        series = series or _series(problem, latest, column, others)
        repeated = distinct_rows(latest, [column, *series]) < rules.regular * len(latest)
        end = float(max(times[-1], latest.numbers(column).max()))
        is_date = problem.readings[column].kind == "date"
        return cls(column, times, end, is_date, series, repeated, latest, problem.settings)

    @property
    def rules(self) -> ForecastSettings:
        return self.settings.forecast

    @cached_property
    def span(self) -> float:
        """A stray early date does not count."""
        first, middle = self.times[[0, (len(self.times) - 1) // 2]].tolist()
        return float(min(self.end - first, 2.5 * (self.end - middle)))

    @cached_property
    def cadence(self) -> Cadence:
        times = np.unique(self.latest.numbers(self.column))
        return learn_cadence(times, self.is_date, self.rules.regular)


def _latest(problem: Problem, training: Training, column: str) -> Block:
    if not training.sampled:
        return training.sample
    times = training.sample.numbers(column)
    rows = training.survey.rows
    start = np.quantile(times, max(1 - _LATEST_ROWS / rows, 0), method="lower")
    start = min(start, np.unique(times)[-_LEAST_RUN:][0])
    late = training.source.where(lambda block: block.numbers(column) >= start, [column])
    return draw_sample(
        late, int(_MOST_LATEST * late.rows / (rows * np.mean(times >= start))), problem.names
    )


def _series(problem: Problem, sample: Block, time: str, others: Sequence[str]) -> tuple[str, ...]:
    """The fewest labels that, with the time, tell nearly all rows apart; or none."""
    rules = problem.settings.forecast
    rows = len(sample)
    if (apart := distinct_rows(sample, [time])) >= rules.regular * rows:
        return ()
    found = list[str]()
    labels = [name for name in others if _may_label(sample, name)]
    labels = sorted(labels, key=partial(_unlike_a_name, problem, sample))[:_MOST_TRIED]
    while labels and apart <= _ALL_BUT * rows:
        counts = {name: distinct_rows(sample, [time, *found, name]) for name in labels}
        # Rows told apart for each series made: a measurement makes many series for its few.
        best = max(
            labels,
            key=lambda name: (
                counts[name] == rows,
                (counts[name] > apart) * counts[name] / distinct_rows(sample, [*found, name]),
                counts[name],
            ),
        )
        if counts[best] == apart:
            break
        found.append(best)
        apart = counts[best]
        labels.remove(best)
    # An early choice, such as a promotion or a region, may add nothing to the later ones.
    for name in found[:-1]:
        rest = [each for each in found if each != name]
        if distinct_rows(sample, [time, *rest]) > _ALL_BUT * apart:
            found = rest
    if apart < rules.regular * rows or not _lasting(sample, time, found, rules):
        return ()
    return tuple(name for name in others if name in found)


def _lasting(sample: Block, time: str, series: Sequence[str], rules: ForecastSettings) -> bool:
    """Whether they have several rows each, at a fair share of the times while they last."""
    periods = np.unique(sample.numbers(time), return_inverse=True)[1]
    keys, codes = np.unique(row_keys(sample, series), return_inverse=True)
    first = np.full(len(keys), periods.max())
    last = np.zeros_like(first)
    np.minimum.at(first, codes, periods)
    np.maximum.at(last, codes, periods)
    lives = int((last - first + 1).sum())
    return len(sample) >= max((_LEAST_RUN - 1) * len(keys), rules.least_fill * lives)


def _may_label(sample: Block, name: str) -> bool:
    """A category; or numbers, each of which has a fair share of the commonest's rows."""
    values = sample.columns[name]
    if isinstance(values, Labels):
        return True
    counts = np.unique(values, return_counts=True)[1]
    return bool(np.median(counts) >= max(0.25 * counts.max(), _LEAST_RUN))


def _unlike_a_name(problem: Problem, sample: Block, name: str) -> tuple[bool, bool, bool]:
    """Breaks ties: a store's name tells the series apart as well as its area or opening day."""
    values = sample.columns[name]
    number = not isinstance(values, Labels)
    return (
        number,
        problem.readings[name].kind == "date",
        number and not are_whole(sample.numbers(name)),
    )
