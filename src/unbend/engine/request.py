"""What was asked of a written model, besides its formula."""

from dataclasses import dataclass, field, replace

from unbend.errors import UnbendError
from unbend.options import (
    ErrorKind,
    FamilyOptions,
    FoldOptions,
    PenaltyOptions,
    require_choice,
    require_level,
    require_whole,
)
from unbend.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class Request:
    weights: str | None = None
    se: ErrorKind | None = None
    cluster: tuple[str, ...] = ()
    lags: int | None = None
    tests: tuple[str, ...] = ()
    family: FamilyOptions = field(default_factory=FamilyOptions)
    level: float = 0.95
    penalty: PenaltyOptions = field(default_factory=PenaltyOptions)
    folds: FoldOptions = field(default_factory=FoldOptions)

    def __post_init__(self) -> None:
        require_choice("--se", self.errors, ErrorKind)
        require_level(self.level)
        if self.lags is not None and self.se != "hac":
            raise UnbendError("--lags needs --se hac. To lag a term, write lag(x) in the formula.")
        if self.lags is not None:
            require_whole("--lags", self.lags, 0)
        if self.penalized and self.tests:
            raise UnbendError("A penalized fit has no tests; leave out --test or --penalty.")
        if self.cluster and self.errors in ("classical", "hac"):
            raise UnbendError("--cluster gives robust errors; leave out --se, or use hc0 to hc3.")
        if self.penalized and self.errors != "classical":
            raise UnbendError(
                "A penalized fit has no standard errors; leave out --se and --cluster."
            )

    @property
    def errors(self) -> ErrorKind:
        return self.se or ("hc1" if self.cluster else "classical")

    @property
    def penalized(self) -> bool:
        return self.penalty.kind not in (None, "none")

    @property
    def not_predictors(self) -> list[str]:
        """The columns that `.` leaves out."""
        return [] if self.folds.group is None else [self.folds.group]

    def resolve(self, table: Table) -> "Request":
        """With the table's own names for the columns."""
        weights, group, time = (
            None if name is None else table.resolve(name)
            for name in (self.weights, self.folds.group, self.folds.time)
        )
        cluster = tuple(dict.fromkeys(map(table.resolve, self.cluster)))
        if weights is not None and table.columns[weights].kind != "number":
            raise UnbendError(f'--weights column "{weights}" must hold numbers.')
        folds = replace(self.folds, group=group, time=time)
        return replace(self, weights=weights, cluster=cluster, folds=folds)
