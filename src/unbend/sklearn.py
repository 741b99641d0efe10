"""`unbend.fit` as a scikit-learn regressor or classifier, and its choices as a transformer."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import add
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from unbend.api.fit import FitResult
from unbend.api.functions import fit
from unbend.api.predictor import LoadedModel
from unbend.errors import UnbendError, missing_extra
from unbend.model.distributed import Distributed
from unbend.model.model import Model
from unbend.options import FoldCount, Kind, Names, PenaltyKind, PenaltyRule, Scaling, Shape
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.threads import computing
from unbend.search.settings import DEFAULTS
from unbend.tables.formats.memory import open_memory
from unbend.tables.names import name_columns
from unbend.tables.open import open_table
from unbend.tables.sheet import Cells
from unbend.tables.table import Table, unreadable
from unbend.terms.design import Design, Term, Variable
from unbend.terms.learning import distinct
from unbend.terms.names import quote

try:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        OneToOneFeatureMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.utils import multiclass, validation
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("unbend.sklearn", "sklearn"), name=error.name) from None

__all__ = ["UnbendClassifier", "UnbendRegressor", "UnbendTransformer"]

_MOST_COPIES = 10  # Of the average row, once a table outgrows the search's sample.
_MOST_CELLS = 20_000_000  # Of a table with its rows repeated.


# scikit-learn reads an estimator's parameters from the signature of its __init__.
@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Each parameter is a keyword of `unbend.fit`."""

    shape: Shape = "auto"
    max_terms: int | None = None
    keep: Names = ()
    drop: Names = ()
    folds: FoldCount = 5
    seed: int = 0
    group: str | None = None
    time: str | None = None
    kinds: Mapping[str, Kind] | None = None
    missing: Sequence[str] = ()
    threads: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")  # The usual test would take `lambda_` for a fitted value.

    def _search(self, X: Any, y: Any, sample_weight: Any, formula: str = "{} ~ .") -> FitResult:
        """`formula` has {} in place of the target."""
        self.__dict__.pop("_models", None)  # A refit that fails must not leave old models in use.
        cells = self._cells(X, y=y, reset=True)
        title = getattr(y, "name", None)
        y = validation.column_or_1d(y, warn=True)
        validation.check_consistent_length(cells[0], y)
        weights = None if sample_weight is None else _weights(sample_weight, len(y))
        y, fixed = self._target(y, np.ones(len(y), bool) if weights is None else weights > 0)
        titles = [*self._features(), title if title and isinstance(title, str) else "y", "weight"]
        *self._names, target, weight = name_columns(titles)[0]
        columns = dict(zip([*self._names, target], [*cells, y], strict=True))
        columns = columns if weights is None else _weighed(columns, weight, weights)
        result = fit(
            columns,
            formula.format(quote(target)),
            assess=False,
            weights=weight if weight in columns else None,
            **self.get_params() | fixed,
        )
        _warn_of_unreadable(result.table, [result.model])
        return result

    def _target(self, y: NDArray[Any], used: Mask) -> tuple[Floats, dict[str, Any]]:
        """As numbers, with the options that it needs: two values are not a yes and a no here."""
        y = _numbers(y, "y")
        values = np.unique(y[used]).tolist()
        asked = self.get_params()
        if len(values) != 2 or asked.get("power") or asked.get("quantile"):
            return y, {}
        family = asked.get("family") or "gaussian"
        if "binomial" in family and values != [0, 1]:
            raise UnbendError("With a binomial family, two values of y must be 0 and 1.")
        return y, {"family": family}

    def _cells(self, X: Any, *, y: Any = "no_validation", reset: bool = False) -> list[Cells]:
        if not hasattr(X, "columns"):  # A data frame keeps the type of each column.
            least = 2 if reset else 1
            checked = validation.check_array(
                X, dtype=None, ensure_all_finite=False, ensure_min_samples=least, estimator=self
            )
            X = X if np.ma.isMaskedArray(X) else checked  # The check drops a mask.
        validation.validate_data(self, X, y, reset=reset, skip_check_array=True)
        return open_memory(X).pieces[0](()).columns

    def _features(self, given: Sequence[str] | None = None) -> list[str]:
        return list(OneToOneFeatureMixin.get_feature_names_out(self, given))

    def _apply(self, compute: Callable[[Block], Floats], X: Any) -> Floats:
        validation.check_is_fitted(self)
        models: list[Model] = self._models
        readings = {reading.name: reading for model in models for reading in model.readings}
        names = distinct(model.design.columns for model in models)
        columns = dict(zip(self._names, self._cells(X), strict=True))
        with computing(self.threads):
            table = open_table(columns, {}, list(readings.values()))
            _warn_of_unreadable(table, models)
            parts = table.source.map_merge(lambda block: [compute(block)], add, names)
        return np.concatenate(parts)


@dataclass(kw_only=True, eq=False, repr=False)
class _Predicting(_Estimator):
    link: str | None = None
    penalty: PenaltyKind | None = None
    lambda_: float | None = None
    l1_ratio: float | None = None
    rule: PenaltyRule = "min"
    scale: Scaling = "zscore"
    unpenalized: Names = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 3 counts as three copies of it."""
        result = self._search(X, y, sample_weight)
        self.shape_ = result.shape
        self.formula_ = result.formula
        self.equation_ = result.equation
        self._models = [result.model]
        self.model_ = LoadedModel(result.model)  # It holds no rows, so a pickle stays small.
        return self

    def _mean(self, X: Any) -> Floats:
        return self._apply(lambda block: self.model_.model.mean(block), X)


@dataclass(kw_only=True, eq=False, repr=False)
class UnbendRegressor(RegressorMixin, _Predicting):  # type: ignore[misc]
    """Cleans the columns, chooses transforms and a penalty, and fits one equation.

    The parameters are those of `unbend.fit`. X may hold text, dates and missing values.

    After `fit`, `shape_`, `formula_` and `equation_` say what was chosen, and `model_` can
    `predict` with intervals and flags, `save` and `export`.
    """

    family: str | None = None
    power: float | None = None
    quantile: float | None = None
    keep_rows: bool = False

    def predict(self, X: Any) -> Floats:
        """In the units of y: the mean, or the `quantile`, or the median of ordered levels."""
        validation.check_is_fitted(self)
        model = self.model_.model
        if isinstance(outcome := model.outcome, Distributed) and outcome.is_chance:
            return self._apply(lambda block: outcome.level_number(model.fitted(block)), X)
        return self._mean(X)


class UnbendClassifier(ClassifierMixin, _Predicting):  # type: ignore[misc]
    """`UnbendRegressor` for two classes, on the log-odds. Its equation is for `classes_[1]`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        chance = self._mean(X)
        return np.column_stack([1 - chance, chance])

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        chance = self._mean(X)
        with np.errstate(divide="ignore"):
            return np.column_stack([np.log1p(-chance), np.log(chance)])

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _target(self, y: NDArray[Any], used: Mask) -> tuple[Floats, dict[str, Any]]:
        self.classes_, codes = _classes(y)
        if len(self.classes_) > 2:
            raise UnbendError(
                f"Only binary classification is supported. y has {len(self.classes_):,} classes;"
                " wrap this in OneVsRestClassifier."
            )
        if len(np.unique(codes[used])) < 2:
            raise UnbendError("y has one class, so there is nothing to predict.")
        return codes.astype(float), {}


@dataclass(kw_only=True, eq=False, repr=False)
class UnbendTransformer(TransformerMixin, _Estimator):  # type: ignore[misc]
    """The columns of the equation that best predicts y as it is, for any other model to use.

    Numbers are filled and transformed, and categories become indicators. Nothing is scaled. The
    parameters are those of `unbend.fit`; `shape="flexible"` adds curves, products and tables.
    """

    shape: Shape = "simple"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 3 counts as three copies of it. y may hold labels."""
        self.__dict__.pop("_models", None)
        models = [self._choose(X, target, sample_weight) for target in _targets(y, sample_weight)]
        self._design = _every_term([model.design for model in models])
        self._models = models
        return self

    def _choose(self, X: Any, y: Any, sample_weight: Any) -> Model:
        # The next model is given y itself, and I() keeps the search from transforming it.
        result = self._search(X, y, sample_weight, "I({}) ~ .")
        # Where no line helps, a forest still may.
        return result.search.simple.model if result.shape == "mean" else result.model

    def transform(self, X: Any) -> Floats:
        return self._apply(lambda block: self._design.matrix(block), X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """R's name for each column, such as `log(age)` or `regionwest`."""
        validation.check_is_fitted(self)
        features = self._features(input_features)
        design = self._design
        if not hasattr(self, "feature_names_in_"):  # An array's columns were fitted as x0, x1...

            def renamed(label: str) -> str:
                return re.sub(r"\bx(\d+)\b", lambda found: quote(features[int(found[1])]), label)

            variables = tuple(replace(v, label=renamed(v.label)) for v in design.variables)
            design = replace(design, variables=variables)
        return np.array(list(name_columns(design.names)[0]), dtype=object)


def _classes(y: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The labels in order, and each row's place among them."""
    if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
        raise UnbendError("y has text in some rows and none in others. Give every row a label.")
    validation.assert_all_finite(y, input_name="y")
    multiclass.check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def _targets(y: Any, sample_weight: Any) -> list[Any]:
    """Numbers as they are. Labels have no order, so each is told from the rest in turn."""
    if y is None:
        return [y]  # For scikit-learn to refuse, in its own words.
    cells = validation.column_or_1d(y, warn=True)
    with suppress(ValueError, TypeError):
        return [cells.astype(float)]
    _, codes = _classes(cells)
    used = codes if sample_weight is None else codes[_weights(sample_weight, len(codes)) > 0]
    present = np.unique(used)
    return [codes == code for code in (present[1:] if len(present) == 2 else present)]


def _every_term(designs: Sequence[Design]) -> Design:
    """The terms of them all, each once."""
    variables: list[Variable] = []
    terms = []
    for design in designs:
        variables += [each for each in design.variables if each not in variables]
        places = list(map(variables.index, design.variables))
        # A penalty keeps every level's column; here the coding must not depend on which one won.
        terms += [Term(tuple(places[i] for i in term.variables)) for term in design.terms]
    return Design(True, tuple(variables), tuple(dict.fromkeys(terms)))


def _numbers(values: Any, name: str) -> Floats:
    return validation.check_array(values, ensure_2d=False, dtype=float, input_name=name)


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
    rows = np.repeat(np.arange(len(weights)), weights.astype(int))
    return {title: cells[rows] for title, cells in columns.items()}


def _warn_of_unreadable(table: Table, models: Sequence[Model]) -> None:
    """An array of results has no room for the flag that `unbend predict` would give."""
    numeric = {name for model in models for name in model.ranges}
    for note in table.notes:
        if note.column in numeric and _has_unreadable(table, note.column):
            warnings.warn(note.text, stacklevel=4)


def _has_unreadable(table: Table, name: str) -> bool:
    return table.source.map_merge(lambda b: bool(unreadable(b.numbers(name)).any()), max, [name])
