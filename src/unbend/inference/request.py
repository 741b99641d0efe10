"""What was asked of a written model, besides its formula."""

from dataclasses import dataclass, field, replace

from unbend.errors import UnbendError
from unbend.options import ErrorKind, FoldOptions, PenaltyOptions, require_choice, require_level
from unbend.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class Request:
    weights: str | None = None
    se: ErrorKind | None = None
    cluster: str | None = None
    level: float = 0.95
    penalty: PenaltyOptions = field(default_factory=PenaltyOptions)
    folds: FoldOptions = field(default_factory=FoldOptions)

    def __post_init__(self) -> None:
        require_choice("--se", self.errors, ErrorKind)
        require_level(self.level)
        if self.cluster is not None and self.errors == "classical":
            raise UnbendError("--cluster gives robust errors; leave out --se, or use hc0 to hc3.")
        if self.penalized and self.errors != "classical":
            raise UnbendError(
                "A penalized fit has no standard errors; leave out --se and --cluster."
            )
        penalty = self.penalty
        if not self.penalized and (penalty.unpenalized or penalty.rule != "min"):
            raise UnbendError("--unpenalized and --rule need --penalty ridge, lasso or enet.")
        if penalty.lambda_ is not None and penalty.rule != "min":
            raise UnbendError("--lambda and --rule each set the penalty's strength; give one.")

    @property
    def errors(self) -> ErrorKind:
        return self.se or ("classical" if self.cluster is None else "hc1")

    @property
    def penalized(self) -> bool:
        return self.penalty.kind not in (None, "none")

    @property
    def not_predictors(self) -> list[str]:
        """The columns that `.` leaves out."""
        return [] if self.folds.group is None else [self.folds.group]

    def resolve(self, table: Table) -> "Request":
        """With the table's own names for the columns."""
        weights, cluster, group, time = (
            None if name is None else table.resolve(name)
            for name in (self.weights, self.cluster, self.folds.group, self.folds.time)
        )
        if weights is not None and table.columns[weights].kind != "number":
            raise UnbendError(f'--weights column "{weights}" must hold numbers.')
        folds = replace(self.folds, group=group, time=time)
        return replace(self, weights=weights, cluster=cluster, folds=folds)
