"""What the results of `fit` and `lm` share: coefficients, checks and what-ifs."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from unbend.api.predictor import Predictor
from unbend.api.result import Result
from unbend.effects.what_ifs import WhatIfs
from unbend.inference.analysis import lazy
from unbend.inference.coefficients import Coefficient
from unbend.inference.diagnostics import Diagnosis
from unbend.passes.threads import computing
from unbend.record import Record
from unbend.render import effects as words
from unbend.render.checks import Finding, worded_checks
from unbend.terms.expressions import Surv

_TYPES = {int: pl.Int64, float: pl.Float64, float | None: pl.Float64}


class Importance(Record):
    kind: str
    columns: tuple[str, ...]
    size: float


class ModelResult(Result, Predictor):
    threads: int | None
    coefficients: tuple[Coefficient, ...]
    diagnosis: Diagnosis
    _what_ifs: WhatIfs

    def term_table(self) -> pl.DataFrame:
        """One row for each coefficient, aliased ones included.

        After `fit`, errors and p-values ignore the search, so they flatter.
        """
        return records_table(Coefficient, self.coefficients).drop("df")

    @property
    def diagnostics(self) -> tuple[Finding, ...]:
        return worded_checks(self.diagnosis)

    def what_if(
        self,
        change: str | Sequence[str],
        against: str | Sequence[str] | None = None,
        by: str | None = None,
    ) -> words.WhatIfResult:
        """The mean target with a change such as "tv = tv * 1.1", less that with `against`.

        Averaged over the rows, which are as they are unless `against` is given. Several
        assignments, in a list or with commas, are made together. `by` adds `groups`.
        """
        with computing(self.threads):
            return words.worded_scenario(self.model, self._what_ifs.what_if(change, against, by))

    @lazy
    def what_ifs(self) -> tuple[words.WhatIfResult, ...]:
        """The answers to the `what_if` option."""
        return tuple(words.worded_scenario(self.model, each) for each in self._what_ifs.asked)

    @property
    def _sizes(self) -> dict[str, float]:
        """Of the columns that move the prediction, the largest first."""
        estimator = self._what_ifs.estimator
        return {n: size for n, size in estimator.sizes.items() if size and n not in estimator.held}

    def _by_importance(self, predictors: Sequence[str]) -> list[str]:
        """After the target."""
        target = self.model.target
        target = target.time if isinstance(target, Surv) else target
        return list(dict.fromkeys([*target.columns, *self._sizes, *predictors]))


def forwarded(path: str) -> Any:
    """A result's attribute that is read, each time, from the one at this dotted path."""
    return property(attrgetter(path))


def records_table(kind: type[msgspec.Struct], records: Sequence[msgspec.Struct]) -> pl.DataFrame:
    """Its columns and types never depend on the values."""
    schema = {f.name: _TYPES.get(f.type, pl.String) for f in msgspec.structs.fields(kind)}
    return pl.DataFrame([msgspec.structs.astuple(r) for r in records], schema, orient="row")
