"""What `fit` did to the table and what it chose, each with the evidence that decided it.

Every ratio is of another model's held-out error to the saved model's, measured inside the search.
"""

from typing import Literal

from unbend.engine.losses import Ratio
from unbend.options import PenaltyKind, Scaling
from unbend.record import Record

ModelShape = Literal["mean", "linear", "simple", "flexible"]
# Why a number has no transform: --shape linear, a date or two values, or too little gain.
TransformLimit = Literal["shape", "kind", "gain"]
# Why no other form of the target was tried.
FormLimit = Literal[
    "written",
    "shape",
    "units",
    "family",
    "exposure",
    "yes_no",
    "two_values",
    "series",
    "ordinal",
    "censored",
    "negbin",
    "tweedie",
]


class YesNo(Record):
    positive: str  # The label whose probability is predicted.
    negative: str


class Spellings(Record):
    """Other labels of a yes/no target that were taken to mean this one."""

    column: str
    label: str
    others: tuple[str, ...]


class RowsLeftOut(Record):
    count: int
    columns: tuple[str, ...]  # Of the target.
    weighted: bool


class AbsentPeriods(Record):
    """Periods with no row, in a forecast of a target that is never 0."""

    column: str
    target: str
    count: int
    periods: int  # With these, and over all series.
    added: bool = False  # As rows with a target of 0.
    unknown: tuple[str, ...] = ()  # The predictors that such rows would have no value for.


class Tallied(Record):
    """The weights count cases, and each case was given a row."""

    column: str
    rows: int
    cases: int


class StrayTimes(Record):
    """Rows long after all the others, which were set aside."""

    column: str
    places: tuple[str, ...]


class RowsOfNoSeries(Record):
    column: str  # It names the series, and is empty there.
    count: int


class RowsSetAside(Record):
    column: str
    count: int
    examples: tuple[tuple[str, float], ...]  # The first few: a place, as "line 31", and a value.
    codes: tuple[float, ...]  # Such as -999, among them.


class ColumnLeftOut(Record):
    column: str
    # "rare_levels": under two of its levels have enough rows to be stored.
    # "series": it never changes within a series. "forward": many series did better without.
    # "calendar": it restates the date.
    cause: Literal[
        "asked",
        "groups",
        "weights",
        "role",
        "copy",
        "constant",
        "empty",
        "rare_levels",
        "series",
        "forward",
        "calendar",
    ]
    detail: str = ""  # The role, as in "a row number", or the column that it copies.


class ColumnsScreened(Record):
    kind: Literal["number", "category"]
    given: int
    kept: int


class CellsFilled(Record):
    column: str
    kind: Literal["number", "category", "date"]
    count: int
    median: float | None  # None for a category.
    marker: str | None  # The indicator or level that marks them, if they have one.
    untested: bool = False  # They fail every test for a level, as in a short equation.


class StrayValues(Record):
    column: str
    places: tuple[str, ...]


class RareLevels(Record):
    """They are not stored, and count as the average level."""

    column: str
    levels: int
    least_rows: int


class ManyLevels(Record):
    column: str
    levels: int
    shrunk: bool  # If not, they were written after a bar, as fixed effects.


class CalendarParts(Record):
    column: str
    parts: tuple[str, ...]  # As in "month(date)".


class Leak(Record):
    """Columns that may be the target in disguise."""

    columns: tuple[str, ...]
    sign: Literal["correlation", "same_order", "bands", "separation", "event", "sum", "product"]
    correlation: float | None = None


class WildRows(Record):
    places: tuple[str, ...]
    share: float  # Of the squared error.


class LikelyLabel(Record):
    """A number whose values have effects of their own, which no curve follows."""

    column: str
    values: int
    share: float  # Of the squared error.


class KeptDespiteRole(Record):
    column: str
    role: str  # As in "a number that looks like a label".
    number: bool


class ReadingNote(Record):
    column: str | None
    text: str


class CopiedRows(Record):
    text: str
    kept_together: bool  # In one fold.


Cleaning = (
    RowsLeftOut
    | AbsentPeriods
    | Tallied
    | StrayTimes
    | RowsOfNoSeries
    | Spellings
    | RowsSetAside
    | ColumnLeftOut
    | ColumnsScreened
    | CellsFilled
    | StrayValues
    | RareLevels
    | ManyLevels
    | CalendarParts
    | Leak
    | WildRows
    | LikelyLabel
    | KeptDespiteRole
    | ReadingNote
    | CopiedRows
)


class Alternative(Record):
    choice: str
    term: str | None
    rmse: float  # In the target's own units; the log loss of a yes/no target.
    against_chosen: Ratio
    chosen: bool
    skewness: float | None = None


class ScalingError(Record):
    """Held-out errors of the model's lines and levels, like `Alternative.rmse`."""

    scaling: Scaling
    without_penalty: float
    with_ridge: float


class TransformChoice(Record):
    column: str
    choice: str  # A transform's name, "curve", "hinge" or "none".
    term: str
    limit: TransformLimit | None
    without: Ratio | None  # In a simple model, with this column as it is.
    skewness: tuple[float, float] | None  # Before and after.
    stability: float | None


class TargetChoice(Record):
    column: str
    choice: str  # "none", a transform's name, or a link's, as in "log_link".
    term: str
    limit: FormLimit | None
    tried: tuple[Alternative, ...]  # In the saved model's shape. The target as it is comes first.
    stability: float | None
    # If the target as it is got no curves: its simple equation against this form's.
    among_simple: Ratio | None


class PenaltyChoice(Record):
    choice: PenaltyKind | Literal["mean"]
    asked: bool
    scaling: Scaling | None  # Of the columns, as the penalty sees them; None without one.
    lambda_: float | None
    rows: int
    terms: int
    kept: int  # The terms that are not 0.
    tried: tuple[Alternative, ...]  # On the saved model's terms, tables of cells aside.
    stability: float | None
    traits: dict[str, str]  # Columns that hardly vary within a category's levels, with that one.


class ShapeChoice(Record):
    choice: ModelShape
    asked: bool
    straight: Ratio | None  # With no transform, curve, pair or cell; None if the model has none.
    other: Ratio | None  # The best simple equation if this is flexible, and the reverse.
    stability: float | None
