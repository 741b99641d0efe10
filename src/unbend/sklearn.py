"""`unbend.fit` as a scikit-learn regressor, and its choices as a transformer."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from operator import add
from typing import Any, Literal, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from unbend.api.fit import FitResult, fit
from unbend.api.predictor import Predictor
from unbend.errors import UnbendError, missing_extra
from unbend.model.model import Model
from unbend.options import Kind, PenaltyKind, PenaltyRule, Scaling, Shape
from unbend.passes.blocks import Block, Floats
from unbend.passes.threads import engine
from unbend.search.settings import DEFAULTS
from unbend.tables.formats.memory import open_memory
from unbend.tables.names import name_columns
from unbend.tables.open import open_table
from unbend.tables.sheet import Cells, Loaded
from unbend.tables.table import Table, unreadable
from unbend.terms.design import Term
from unbend.terms.names import quote

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
    from sklearn.utils import validation
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("unbend.sklearn", "sklearn"), name=error.name) from None

__all__ = ["UnbendRegressor", "UnbendTransformer"]

_MOST_COPIES = 10  # Of the average row, once a table outgrows the search's sample.
_MOST_CELLS = 20_000_000  # Of a table with its rows repeated.


class FittedModel(Predictor):
    """What an estimator keeps of a fit: no training rows, so its pickle stays small."""

    def __init__(self, model: Model) -> None:
        self.model = model


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Each parameter of a subclass is a keyword of `unbend.fit`."""

    threads: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")  # The usual test would take `lambda_` for a fitted value.

    def _search(self, X: Any, y: Any, sample_weight: Any, formula: str, **fixed: Any) -> FitResult:
        """`formula` has {} in place of the target."""
        self.__dict__.pop("_model", None)  # A refit that fails must not leave the old model in use.
        cells = self._cells(X, y=y, reset=True)
        title = getattr(y, "name", None)
        y = validation.column_or_1d(_numbers(y, "y"), warn=True)
        validation.check_consistent_length(cells[0], y)
        titles = [*self._features(), title if title and isinstance(title, str) else "y", "weight"]
        *self._names, target, weight = name_columns(titles)[0]
        columns = dict(zip([*self._names, target], [*cells, y], strict=True))
        if sample_weight is not None:
            columns = _weighed(columns, weight, _weights(sample_weight, len(y)))
        result = fit(
            columns,
            formula.format(quote(target)),
            assess=False,
            weights=weight if weight in columns else None,
            **self.get_params() | fixed,
        )
        _warn_of_unreadable(result.table, result.model)
        return result

    def _cells(self, X: Any, *, y: Any = "no_validation", reset: bool = False) -> list[Cells]:
        if not hasattr(X, "columns"):  # A data frame keeps the type of each column.
            least = 2 if reset else 1
            checked = validation.check_array(
                X, dtype=None, ensure_all_finite=False, ensure_min_samples=least, estimator=self
            )
            X = X if np.ma.isMaskedArray(X) else checked  # The check drops a mask.
        validation.validate_data(self, X, y, reset=reset, skip_check_array=True)
        piece = open_memory(X).pieces[0]
        assert isinstance(piece, Loaded)
        return list(piece.rows.columns.values())

    def _features(self, given: Sequence[str] | None = None) -> list[str]:
        return list(OneToOneFeatureMixin.get_feature_names_out(self, given))

    def _apply(self, compute: Callable[[Model, Block], Floats], X: Any) -> Floats:
        validation.check_is_fitted(self)
        model: Model = self._model
        columns = dict(zip(self._names, self._cells(X), strict=True))
        with engine(self.threads):
            table = open_table(columns, {}, model.readings)
            _warn_of_unreadable(table, model)
            parts = table.source.map_merge(
                lambda block: [compute(model, block)], add, model.design.columns
            )
        return np.concatenate(parts)


class UnbendRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Cleans the columns, chooses transforms and a penalty, and fits one equation.

    The parameters are those of `unbend.fit`. X may hold text, dates and missing values.

    After `fit`, `shape_`, `formula_` and `equation_` say what was chosen, and `model_` can
    `predict` with intervals and flags, `save` and `export`.
    """

    def __init__(
        self,
        *,
        shape: Shape = "auto",
        keep: str | Sequence[str] = (),
        drop: str | Sequence[str] = (),
        family: str | None = None,
        link: str | None = None,
        keep_rows: bool = False,
        penalty: PenaltyKind | None = None,
        lambda_: float | None = None,
        l1_ratio: float | None = None,
        rule: PenaltyRule = "min",
        scale: Scaling = "zscore",
        unpenalized: str | Sequence[str] = (),
        folds: int | Literal["loo"] = 5,
        seed: int = 0,
        group: str | None = None,
        time: str | None = None,
        kinds: Mapping[str, Kind] | None = None,
        missing: Sequence[str] = (),
        threads: int | None = None,
    ) -> None:
        self.shape, self.keep, self.drop = shape, keep, drop
        self.family, self.link, self.keep_rows = family, link, keep_rows
        self.penalty, self.lambda_, self.l1_ratio = penalty, lambda_, l1_ratio
        self.rule, self.scale, self.unpenalized = rule, scale, unpenalized
        self.folds, self.seed, self.group, self.time = folds, seed, group, time
        self.kinds, self.missing, self.threads = kinds, missing, threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 3 counts as three copies of it."""
        # Two values are still numbers here, and not a yes and a no.
        family = self.family or ("gaussian" if _has_two_values(y) else None)
        result = self._search(X, y, sample_weight, "{} ~ .", family=family)
        self.shape_, self.formula_, self.equation_ = result.shape, result.formula, result.equation
        self._model = result.model
        self.model_ = FittedModel(result.model)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean, in the units of y."""
        return self._apply(Model.mean, X)


class UnbendTransformer(TransformerMixin, _Estimator):  # type: ignore[misc]
    """The columns of the equation that best predicts y as it is, for any other model to use.

    Numbers are filled and transformed, and categories become indicators. Nothing is scaled. The
    parameters are those of `unbend.fit`; `shape="flexible"` adds curves and products.
    """

    def __init__(
        self,
        *,
        shape: Shape = "simple",
        keep: str | Sequence[str] = (),
        drop: str | Sequence[str] = (),
        folds: int | Literal["loo"] = 5,
        seed: int = 0,
        group: str | None = None,
        time: str | None = None,
        kinds: Mapping[str, Kind] | None = None,
        missing: Sequence[str] = (),
        threads: int | None = None,
    ) -> None:
        self.shape, self.keep, self.drop = shape, keep, drop
        self.folds, self.seed, self.group, self.time = folds, seed, group, time
        self.kinds, self.missing, self.threads = kinds, missing, threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 3 counts as three copies of it."""
        # The next model is given y itself, and I() keeps the search from transforming it.
        result = self._search(X, y, sample_weight, "I({}) ~ .", family="gaussian")
        model = result.model
        if result.shape == "mean":  # Where no line helps, a forest still may.
            model = result.search.simple.model
        # A penalty keeps every level's column; here the coding must not depend on which one won.
        terms = tuple(Term(term.variables) for term in model.design.terms)
        self._model, self._design = model, replace(model.design, terms=terms)
        return self

    def transform(self, X: Any) -> Floats:
        return self._apply(lambda _, block: self._design.matrix(block), X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """R's name for each column, such as `log(age)` or `regionwest`."""
        validation.check_is_fitted(self)
        features, design = self._features(input_features), self._design
        if not hasattr(self, "feature_names_in_"):  # An array's columns were fitted as x0, x1...

            def renamed(label: str) -> str:
                return re.sub(r"\bx(\d+)\b", lambda found: quote(features[int(found[1])]), label)

            variables = tuple(replace(v, label=renamed(v.label)) for v in design.variables)
            design = replace(design, variables=variables)
        return np.array(list(name_columns(design.names)[0]), dtype=object)


def _numbers(values: Any, name: str) -> Floats:
    return validation.check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)


def _has_two_values(y: Any) -> bool:
    return y is not None and len(np.unique(_numbers(y, "y"))) == 2


def _weights(sample_weight: Any, rows: int) -> Floats:
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = _numbers(given, "sample_weight")
    if weights.shape != (rows,):
        raise UnbendError(f"sample_weight has the shape {weights.shape}; it needs ({rows},).")
    if weights.min() < 0 or not weights.any():
        raise UnbendError("sample_weight needs some values above zero, and none below.")
    return weights


def _weighed(columns: dict[str, Cells], name: str, weights: Floats) -> dict[str, Cells]:
    """Rows are repeated where they can be. Otherwise the weights become the column `name`.

    The two have the same squared error. They differ in the medians, knots and folds of the search.
    """
    most = min(max(DEFAULTS.sample_rows, _MOST_COPIES * len(weights)), _MOST_CELLS / len(columns))
    if (weights % 1).any() or weights.sum() > most:
        return columns | {name: weights}
    rows = np.repeat(np.arange(len(weights)), weights.astype(np.int64))
    return {title: cells[rows] for title, cells in columns.items()}


def _warn_of_unreadable(table: Table, model: Model) -> None:
    """An array of results has no room for the flag that `unbend predict` would give."""
    for note in table.notes:
        if note.column in model.ranges and _has_unreadable(table, note.column):
            warnings.warn(note.text, stacklevel=4)


def _has_unreadable(table: Table, name: str) -> bool:
    return table.source.map_merge(lambda b: bool(unreadable(b.numbers(name)).any()), max, [name])
