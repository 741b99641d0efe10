"""Rows that are fitted exactly, by their level or by separation: against the other rows alone."""

import runpy

import numpy as np
import polars as pl
import pytest

import unbend


def figures(result, terms=None):
    rows = {row.term: (row.estimate, row.std_error, row.p_value) for row in result.coefficients}
    return np.array([rows[term] for term in terms or rows])


@pytest.fixture
def trial(random):
    x = random.normal(size=300)
    arm = np.tile(["a", "b", "c"], 100)
    counts = random.poisson(np.exp(0.4 * x + 0.3 * (arm == "c")))
    return pl.DataFrame({"x": x, "arm": arm, "site": np.arange(300) // 30, "y": counts})


@pytest.mark.parametrize("errors", [{}, {"se": "hc1"}, {"cluster": "g"}, {"cluster": ["g", "h"]}])
@pytest.mark.parametrize("family", ["gaussian", "huber", "quasipoisson", "poisson"])
def test_levels_are_left_out_until_none_is_fitted_exactly(family, errors, random):
    x = random.normal(size=240)
    y = random.poisson(np.exp(2 + 0.3 * x))
    core = pl.DataFrame({"g": np.arange(240) // 8, "h": np.arange(240) % 6, "x": x, "y": y})
    # Each row of this chain is alone in a level only once the row before it has gone.
    chain = {"g": [100, 101, 101, 102, 102], "h": [50, 50, 51, 51, 0], "y": [3, 9, 4, 2, 7]}
    added = pl.DataFrame(chain)
    if "poisson" in family:
        zeros = {"g": 200 + np.arange(60) // 3, "h": np.arange(60) % 6, "y": [0] * 60}
        added = pl.concat([added, pl.DataFrame(zeros)])
    added = added.with_columns(x=random.normal(size=len(added))).select(core.columns)
    whole, rest = (
        unbend.lm(rows, "y ~ x | g + h", family=family, **errors)
        for rows in (pl.concat([core, added]), core)
    )
    assert figures(whole) == pytest.approx(figures(rest), rel=1e-5)
    assert (whole.df_residual, whole.clusters) == (rest.df_residual, rest.clusters)
    assert whole.dispersion == pytest.approx(rest.dispersion)
    assert whole.rows_fitted_exactly == len(added)
    assert f"leave out {len(added)} rows" in " ".join(str(whole).split())
    assert whole.predict(added)["residual"].abs().max() < 1e-5
    predicted = [each.predict(core)["prediction"].to_numpy() for each in (whole, rest)]
    assert predicted[0] == pytest.approx(predicted[1], rel=1e-3)


@pytest.mark.parametrize("level", ["a", "b"])
@pytest.mark.parametrize(
    ("family", "link", "outcome"),
    [
        ("poisson", "log", 0),
        ("quasipoisson", "log", 0),
        ("binomial", "logit", 0),
        ("binomial", "logit", 1),
        ("binomial", "probit", 1),
        ("binomial", "cloglog", 1),
    ],
)
@pytest.mark.parametrize("right", ["x + arm", "x * arm", "x + arm | site"])
def test_a_separated_level_leaves_the_other_estimates(trial, level, family, link, outcome, right):
    picked = pl.col("arm") == level
    y = pl.col("y").clip(0, 1) if family == "binomial" else pl.col("y")
    table = trial.with_columns(y=pl.when(picked).then(outcome).otherwise(y))
    whole, rest = (
        unbend.lm(rows, f"y ~ {right}", family=family, link=link)
        for rows in (table, table.filter(~picked))
    )
    terms = [row.term for row in rest.coefficients]
    assert figures(whole, terms) == pytest.approx(figures(rest), rel=1e-5)
    assert set(whole.separated) == {row.term for row in whole.coefficients} - set(terms)
    assert f"arm{level}" in whole.separated
    assert all(row.estimate is None for row in whole.coefficients if row.term in whole.separated)
    assert "no finite estimate" in " ".join(str(whole).split())
    expected = np.full(len(table), float(outcome))
    expected[table["arm"].to_numpy() != level] = rest.predict(table.filter(~picked))["prediction"]
    assert whole.predict(table)["prediction"].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_a_separated_model_is_saved_exported_and_reported(trial, tmp_path):
    table = trial.with_columns(y=pl.col("y") * (pl.col("arm") != "a"))
    result = unbend.lm(table, "y ~ x + arm", family="poisson", cluster="site", confint=True)
    predicted = result.predict(table)["prediction"].to_numpy()
    result.save(tmp_path / "m.json")
    assert unbend.load(tmp_path / "m.json").predict(table)["prediction"].to_list() == [*predicted]
    result.export("python", tmp_path / "m.py")
    exported = runpy.run_path(tmp_path / "m.py")["predict"]
    assert [exported(row) for row in table[:3].to_dicts()] == pytest.approx(predicted[:3])
    result.report(tmp_path / "m.html")
    assert result.what_if("arm = 'a'", against="arm = 'b'").lower is None
    with pytest.raises(unbend.UnbendError, match="arma has no finite estimate"):
        unbend.lm(table, "y ~ x + arm", family="poisson", test="arm")


def test_every_coefficient_that_runs_off_is_named(trial):
    """The empty cell is that of both references, so each contrast with it is infinite."""
    table = trial.filter(pl.col("arm") != "c").with_columns(late=pl.col("site") > 4)
    table = table.with_columns(y=pl.col("y") * ((pl.col("arm") == "b") | pl.col("late")))
    result = unbend.lm(table, "y ~ x + arm * late", family="poisson")
    assert result.separated == ("(Intercept)", "armb", "lateTRUE", "armb:lateTRUE")


def test_two_categories_can_separate_rows_together(trial):
    """Only zeros link the two halves of the table, and all from the same side."""
    halves = trial.with_columns(arm=pl.col("arm") + (pl.col("site") > 4).cast(str))
    links = halves[:20].with_columns(arm=pl.lit("atrue"), y=pl.col("y") * 0)
    whole, rest = (
        unbend.lm(rows, "y ~ x | site + arm", family="quasipoisson")
        for rows in (pl.concat([halves, links]), halves)
    )
    assert whole.rows_fitted_exactly == 20
    assert figures(whole) == pytest.approx(figures(rest))


@pytest.mark.parametrize("seed", range(4))
def test_sparse_counts_in_two_categories_are_predicted(seed):
    """A Poisson fit gives each level its own total, however little links it to the others."""
    random = np.random.default_rng(seed)
    g = random.integers(200, size=600)
    x = random.normal(size=600)
    y = random.poisson(np.exp(random.normal(-1, 2, 200)[g] + x / 2))
    table = pl.DataFrame({"g": g, "h": random.integers(150, size=600), "x": x, "y": y})
    residual = unbend.lm(table, "y ~ x | g + h", family="poisson").predict(table)["residual"]
    for name in "gh":
        assert np.abs(np.bincount(table[name], residual)).max() < 1e-4


def test_levels_that_fit_every_row_are_refused(trial):
    with pytest.raises(unbend.UnbendError, match="fit every row exactly"):
        unbend.lm(trial.with_columns(y=pl.col("site") > 4), "y ~ x | site", family="binomial")
