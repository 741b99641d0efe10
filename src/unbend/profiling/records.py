"""What a profile finds, as plain data: printed, charted and written as JSON elsewhere."""

from unbend.options import Kind
from unbend.record import Record


class Histogram(Record):
    edges: tuple[float, ...]  # One more than `counts`.
    counts: tuple[int, ...]


class Outlier(Record):
    value: float
    position: int  # Among the table's rows, from 0.


class Box(Record):
    """What a box plot adds to the quartiles. Outliers are over 1.5 IQR beyond them."""

    low: float  # The whiskers: the last values that are not outliers.
    high: float
    outliers: int
    below: tuple[Outlier, ...]  # Up to 20 on each side, the farthest first.
    above: tuple[Outlier, ...]


class Level(Record):
    name: str
    count: int


class Trial(Record):
    """The skewness that a column would have after a transform."""

    term: str
    skewness: float


class ColumnProfile(Record, kw_only=True):
    """None where a figure does not exist, or belongs to another kind of column."""

    name: str
    kind: Kind
    missing: int
    undefined: int = 0  # Of those, the rows in which a term is infinite or outside its domain.
    role: str | None = None  # Why this is no ordinary predictor: "a row number".

    min: float | None = None
    q1: float | None = None
    median: float | None = None
    mean: float | None = None
    q3: float | None = None
    max: float | None = None
    sd: float | None = None  # With divisor n - 1.
    skewness: float | None = None  # g₁: the third central moment over the second to the power 3/2.
    two_valued: bool = False
    box: Box | None = None  # None also where the quartiles are equal, so no value can be judged.
    trials: tuple[Trial, ...] = ()

    histogram: Histogram | None = None  # For a date, in days since 1970.
    sketch: Histogram | None = None  # Coarser: one bin to a character of text.

    first: str | None = None  # A date column's range, in ISO 8601.
    last: str | None = None

    distinct: int | None = None  # A category's levels; None if too many to count.
    levels: tuple[Level, ...] = ()  # Up to 50, the commonest first.


class CorrelatedPair(Record):
    first: str
    second: str
    r: float


class Correlations(Record):
    """Pearson's r, each from the rows that have both values; None where either is constant."""

    columns: tuple[str, ...]
    matrix: tuple[tuple[float | None, ...], ...]
    strongest: tuple[CorrelatedPair, ...]


class Profile(Record):
    rows: int
    columns: tuple[ColumnProfile, ...]
    correlations: Correlations
    cleaning: tuple[str, ...]  # What reading did or noticed, a sentence each.
