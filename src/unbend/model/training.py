"""What a model remembers of its training rows, for `explain`, `score` and flags."""

import math

from unbend.record import Record
from unbend.terms.design import Design

LEAST_NAMED = 3  # A level with fewer rows could point to a person, so it is not named here.


class Averages(Record, omit_defaults=True):
    terms: tuple[float, ...]  # What each term adds to the fitted value.
    offset: float = 0.0
    # The columns of each variable in a product.
    factors: dict[int, tuple[float, ...]] = {}  # noqa: RUF012


class NumberSummary(Record):
    mean: float
    sd: float
    missing: float  # A share of the rows.
    median: float | None = None  # Formats 1 and 2 have none.


class LevelSummary(Record):
    shares: dict[str, float]  # Of the rows, for the commonest levels.
    missing: float


class Promise(Record, omit_defaults=True):
    """The accuracy that was reported when the model was made, in the target's units."""

    rmse: float | None  # None where the model predicts no mean.
    mae: float | None
    coverage: float | None  # Of 95% prediction intervals.
    held_out: bool  # If not, these are of the training rows, and flatter.
    log_loss: float | None = None  # Of a yes/no target on held-out rows, like `auc`.
    auc: float | None = None
    loss: float | None = None  # The mean of its likelihood's own, where it is judged by that.


class Familiar(Record, omit_defaults=True):
    """What the training rows were like, where that decides a flag. Keys index the variables."""

    gaps: tuple[str, ...] = ()  # Columns so often empty that a filled cell is no flag.
    unseen: tuple[int, ...] = ()  # Likewise, where levels that the model lacks were common.
    rare: tuple[int, ...] = ()  # Where such levels were few, so they are flagged, but not new.
    # The codes of levels that rest on few rows.
    thin: dict[int, tuple[int, ...]] = {}  # noqa: RUF012


class NumberTies(Record):
    """How numeric predictors went together, so that `solve` can stay among such rows."""

    columns: tuple[str, ...] = ()
    correlations: tuple[float, ...] = ()  # Below the diagonal, row by row.


class TrainingSummary(Record):
    rows: int  # Of the sample that `averages`, `numbers` and `categories` describe.
    averages: Averages
    numbers: dict[str, NumberSummary]
    categories: dict[str, LevelSummary]
    familiar: Familiar
    promise: Promise | None
    ties: NumberTies = NumberTies()

    def fits(self, design: Design) -> bool:
        widths = {i: len(columns) for i, columns in self.averages.factors.items()}
        return (
            len(self.averages.terms) == len(design.terms)
            and widths == {i: design.variables[i].width for i in design.crossed}
            and {*self.ties.columns} <= {*self.numbers}
            and len(self.ties.correlations) == math.comb(len(self.ties.columns), 2)
            and {*self.numbers, *self.categories} == set(design.columns)
        )
