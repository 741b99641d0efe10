import inspect
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import estimator_checks

import unbend
from unbend.sklearn import UnbendClassifier, UnbendRegressor, UnbendTransformer
from unbend.terms.variables import Cells

ROWS = 300


@pytest.fixture(scope="module")
def homes():
    """Every kind of column, with gaps, under an index of its own. The noise has an sd of 1."""
    rng = np.random.default_rng(0)
    size, rooms = rng.lognormal(4, 1, ROWS), rng.integers(1, 6, ROWS)
    region = rng.choice(["east", "north", "west"], ROWS)
    price = 10 * np.log(size) + 2 * rooms + 5 * (region == "west") + rng.normal(size=ROWS)
    X = pd.DataFrame(
        {
            "lot size": size,
            "rooms": pd.array(rooms, dtype="Int64"),
            "region": region.astype(object),
            "heating": pd.Categorical(rng.choice(["oil", "gas"], ROWS), ["oil", "gas"]),
            "garden": rng.random(ROWS) < 0.5,
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, ROWS), "D"),
        },
        index=rng.permutation(ROWS) + 1000,
    )
    X.iloc[:4, 1] = X.iloc[4:6, 2] = None
    return X, pd.Series(price, X.index, name="price")


@pytest.fixture(scope="module")
def curved():
    rng = np.random.default_rng(1)
    X = rng.lognormal(size=(ROWS, 2))
    return X, 3 * np.log(X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, ROWS)


@estimator_checks.parametrize_with_checks(
    [UnbendRegressor(), UnbendClassifier(), UnbendTransformer()]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_scikit_learns_checks_of_names_and_output(check):
    check("UnbendTransformer", UnbendTransformer())


@pytest.mark.parametrize("options", [{}, {"penalty": "lasso", "lambda_": 0.1, "drop": "garden"}])
def test_the_regressor_is_fit(homes, options):
    X, y = homes
    before = X.copy()
    result = unbend.fit(X.assign(price=y), "price", assess=False, **options)
    regressor = UnbendRegressor(**options).fit(X, y)
    assert_array_equal(regressor.predict(X), result.predict(X)["prediction"])
    assert (regressor.formula_, regressor.equation_) == (result.formula, result.equation)
    pd.testing.assert_frame_equal(regressor.model_.predict(X), result.predict(X))
    pd.testing.assert_frame_equal(X, before)


def test_the_classifier_is_fit_on_the_later_class(homes):
    X, y = homes[0], np.where(homes[1] + np.sin(np.arange(ROWS)) * 9 > 48, "dear", "cheap")
    classifier, result = UnbendClassifier().fit(X, y), unbend.fit(X.assign(y=y), "y", assess=False)
    chances = classifier.predict_proba(X)
    assert classifier.classes_.tolist() == ["cheap", "dear"] and result.positive == "dear"
    assert_allclose(chances[:, 1], result.predict(X)["prediction"])
    assert_array_equal(classifier.predict(X) == "dear", chances[:, 1] > 0.5)


def test_the_classifier_gives_logarithms_and_log_odds(curved):
    X, y = curved[0], curved[1] + np.sin(np.arange(ROWS)) * 4 > 1
    classifier = UnbendClassifier().fit(X, y)
    no, yes = classifier.predict_proba(X).T
    assert_allclose(np.exp(classifier.predict_log_proba(X)).T, [no, yes])
    assert_allclose(classifier.decision_function(X), np.log(yes / no))


@pytest.mark.parametrize(
    "kind",
    [
        np.array,
        list,
        pd.Series,
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda y: pd.Series(y, dtype="string"),
        lambda y: pl.Series(y, dtype=pl.Categorical),
    ],
)
def test_two_labels_give_the_transformer_what_0_and_1_give(homes, kind):
    X, dear = homes[0], homes[1].to_numpy() > 48
    found = UnbendTransformer().fit_transform(X, kind(np.where(dear, "dear", "cheap").tolist()))
    assert_array_equal(found, UnbendTransformer().fit_transform(X, dear.astype(int)))


def test_the_transformer_gives_the_columns_that_any_label_needs():
    rng = np.random.default_rng(6)
    X = pd.DataFrame(rng.lognormal(0, 1.5, (600, 3)), columns=["a", "b", "c"])
    y = np.array(["z", "x", "y"])[(np.log(X.to_numpy()) + rng.normal(0, 0.3, X.shape)).argmax(1)]
    y[0] = "only once"
    each = [UnbendTransformer().fit(X, y == label).get_feature_names_out() for label in set(y)]
    pipeline = make_pipeline(UnbendTransformer(), LogisticRegression(max_iter=5000)).fit(X, y)
    assert sorted(pipeline[0].get_feature_names_out()) == sorted(set(np.concatenate(each)))
    assert pipeline.score(X, y) > 0.85


@pytest.mark.parametrize("estimator", [UnbendClassifier, UnbendTransformer])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_label_is_refused(curved, estimator, gap):
    y = np.array([gap, "no", "yes"] * (ROWS // 3), dtype=object)
    with pytest.raises(ValueError, match="Give every row a label"):
        estimator().fit(curved[0], y)


@pytest.mark.parametrize("unused", [0, 1])
def test_two_values_are_still_numbers_to_the_regressor(curved, unused):
    X, y = curved[0], np.where(curved[1] > 1, 50.0, 20.0)
    y[:unused], weights = 7, np.where(np.arange(ROWS) < unused, 0, 0.5)
    predicted = UnbendRegressor().fit(X, y, weights).predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.02)


def test_the_transformer_hands_on_tables_of_cells():
    rng = np.random.default_rng(5)
    X = rng.uniform(0, 6, (2000, 2))
    y = np.floor(X).sum(axis=1) % 2 + X.sum(axis=1) / 3 + rng.normal(0, 0.1, 2000)
    columns = UnbendTransformer(shape="flexible").fit(X[:1500], y[:1500])
    assert len(set(columns.get_feature_names_out(["a", "b"]))) == columns.transform(X).shape[1]
    assert any(isinstance(each, Cells) for each in columns._design.variables)
    line = RidgeCV().fit(columns.transform(X[:1500]), y[:1500])
    assert line.score(columns.transform(X[1500:]), y[1500:]) > 0.85


def test_every_kind_of_table_gives_the_same_predictions(homes):
    X, y = homes[0][["lot size", "rooms", "region"]], homes[1]
    expected = UnbendRegressor().fit(X, y).predict(X)
    cells = X.astype(object).where(X.notna(), np.nan).to_numpy()
    for table in pl.from_pandas(X), pa.Table.from_pandas(X, preserve_index=False), cells:
        assert_allclose(UnbendRegressor().fit(table, list(y)).predict(table), expected)


def test_in_a_grid_search_and_cross_validation(homes):
    search = GridSearchCV(UnbendRegressor(), {"shape": ["linear", "simple"]}, cv=3).fit(*homes)
    assert search.best_params_ == {"shape": "simple"}
    pipeline = make_pipeline(UnbendTransformer(), LinearRegression())
    errors = -cross_val_score(pipeline, *homes, cv=3, scoring="neg_root_mean_squared_error")
    assert errors.max() < 1.5


def test_the_transformer_fills_transforms_and_codes(homes):
    X, y = homes
    out = UnbendTransformer().set_output(transform="pandas").fit_transform(X, y)
    assert out.index.equals(X.index)
    assert_allclose(out["log(`lot size`)"], np.log(X["lot size"]))
    assert_allclose(out["rooms"], X["rooms"].fillna(X["rooms"].median()).astype(float))
    assert_array_equal(out["regionwest"][6:], (X["region"] == "west")[6:])
    assert_array_equal(out["heatinggas"], X["heating"] == "gas")
    assert "regioneast" not in out


def test_the_transforms_suit_the_target_as_the_next_model_gets_it():
    rng = np.random.default_rng(2)
    X = rng.uniform(1, 9, (ROWS, 1))
    y = X[:, 0] ** 2 * rng.lognormal(0, 0.05, ROWS)
    assert UnbendTransformer().fit(X, y).get_feature_names_out().tolist() == ["I(x0^2)"]


def test_columns_that_no_line_can_use_still_reach_the_next_model():
    X = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (20, 1))
    y = X[:, 0] != X[:, 1]
    assert UnbendRegressor(shape="simple").fit(X, y).shape_ == "mean"
    assert make_pipeline(UnbendTransformer(), DecisionTreeRegressor()).fit(X, y).score(X, y) == 1


def test_names_pass_through_a_step_that_gives_arrays(curved):
    X = pd.DataFrame(curved[0], columns=["x1", "lot size"])
    plain = make_column_transformer(("passthrough", [0, 1]), verbose_feature_names_out=False)
    pipeline = make_pipeline(plain, UnbendTransformer()).fit(X, curved[1])
    assert pipeline.get_feature_names_out().tolist() == ["log(x1)", "`lot size`"]


def test_a_column_may_have_the_name_of_the_target_or_the_weights(curved):
    X, y = pd.DataFrame(curved[0], columns=["y", "weight"]), curved[1]
    assert UnbendRegressor().fit(X, y, np.full(ROWS, 0.5)).score(X, y) > 0.99


def test_a_pickle_predicts_the_same_and_holds_no_rows(homes):
    regressor = UnbendRegressor().fit(*homes)
    saved = pickle.dumps(regressor)
    assert_array_equal(pickle.loads(saved).predict(homes[0]), regressor.predict(homes[0]))  # noqa: S301
    assert len(saved) < 8 * homes[0].size


def test_whole_weights_are_repeated_rows_in_any_order(homes):
    X, y = homes
    rng = np.random.default_rng(3)
    weights = rng.integers(0, 4, ROWS)
    rows = rng.permutation(np.repeat(np.arange(ROWS), weights))
    repeated = UnbendRegressor().fit(X.iloc[rows], y.iloc[rows])
    assert_allclose(UnbendRegressor().fit(X, y, weights).predict(X), repeated.predict(X))


@pytest.mark.parametrize("unit", [0.3, 1, 10**12])
def test_weights_of_any_size_give_weighted_least_squares(curved, unit):
    X, y = curved
    weights = unit * np.random.default_rng(4).integers(0, 9, ROWS)
    tracemalloc.start()
    regressor = UnbendRegressor(shape="linear", penalty="none", keep_rows=True).fit(X, y, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    used = X[weights > 0]
    assert_allclose(regressor.predict(used), LinearRegression().fit(X, y, weights).predict(used))


def test_an_unreadable_cell_is_filled_with_a_warning(curved):
    regressor = UnbendRegressor().fit(*curved)
    with pytest.warns(UserWarning, match='"x0".*inf'):
        found = regressor.predict([[np.inf, 1.0]])
    assert found == regressor.predict([[np.nan, 1.0]])


def test_a_failed_refit_leaves_no_model(curved):
    regressor = UnbendRegressor(lambda_=1.0, penalty="ridge").fit(*curved)
    with pytest.raises(ValueError, match="none below"):
        regressor.fit(*curved, -np.ones(ROWS))
    with pytest.raises(NotFittedError):
        regressor.predict(curved[0])


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_unbend_fits_without_loading_scikit_learn_or_pandas():
    done = python(
        "import sys, unbend; unbend.fit(unbend.example('mtcars'), 'mpg', assess=False);"
        "print({'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n", done.stderr


def test_without_scikit_learn_the_error_says_what_to_install():
    done = python("import sys; sys.modules['sklearn'] = None; import unbend.sklearn")
    assert done.stderr.endswith('extra: pip install "scikit-learn"\n')


def test_the_defaults_are_those_of_fit():
    keywords = inspect.signature(unbend.fit).parameters
    parameters = UnbendRegressor().get_params()
    assert parameters.keys() - keywords.keys() == {"kinds", "missing", "threads"}
    shared = parameters.keys() & keywords.keys()
    assert all(parameters[name] == keywords[name].default for name in shared)
