"""`score` on yes/no models, against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics

import unbend
from unbend.inference.chance_score import ChanceTally


def table(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = (random.random(rows) < expit(2 * x - 1)).astype(int)
    return pl.DataFrame({"x": x, "y": y, "w": random.integers(1, 5, rows)})


MODELS = {
    "fit": lambda frame: unbend.fit(frame, "y ~ x"),
    "lm": lambda frame: unbend.lm(frame, "y ~ x", family="binomial"),
    "weighted": lambda frame: unbend.lm(frame, "y ~ x", family="binomial", weights="w"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_the_figures_are_scikit_learns(kind):
    model = MODELS[kind](table(500, 0))
    new = table(150_000, 1)  # Several blocks, whose tallies must merge.
    y = new["y"].to_numpy()
    chances = model.predict(new)["prediction"].to_numpy()
    weights = {"sample_weight": new["w"].to_numpy() if kind == "weighted" else None}
    found = model.score(new).to_dict()
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, chances, **weights))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, chances, **weights), abs=1e-5)
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, chances, **weights))
    for at in found["cutoffs"][::3]:
        matrix = metrics.confusion_matrix(y, chances >= at["cutoff"], **weights)
        (passed, alarms), (missed, caught) = matrix
        assert at == pytest.approx(
            {
                "cutoff": at["cutoff"],
                "called": caught + alarms,
                "share_called": (caught + alarms) / matrix.sum(),
                "precision": caught / (caught + alarms),
                "recall": caught / (caught + missed),
                "false_positive_rate": alarms / (alarms + passed),
                "accuracy": (caught + passed) / matrix.sum(),
            }
        )


def test_the_text_leads_with_log_loss_beside_its_promise(tmp_path):
    result = unbend.fit(table(500, 0), "y ~ x")
    result.save(tmp_path / "model.json")
    found = unbend.load(tmp_path / "model.json").score(table(400, 1))
    lines = [line.split() for line in str(found).splitlines()]
    assert lines[2] == ["Log", "loss", f"{found.log_loss:.4g}", f"{result.cv.log_loss:.4g}"]
    assert lines[3] == ["AUC", f"{found.auc:.4g}", f"{result.cv.auc:.4g}"]
    half = next(at for at in found.cutoffs if at.cutoff == 0.5)
    shares = half.share_called, half.precision, half.recall, half.false_positive_rate, half.accuracy
    assert ["0.5", f"{half.called:.0f}", *(f"{share:.1%}" for share in shares)] in lines


def test_trials_count_as_the_rows_that_they_stand_for():
    rows = table(900, 0).with_columns(pl.col("x").round(1))
    groups = rows.group_by("x").agg(hits=pl.col("y").sum(), misses=(1 - pl.col("y")).sum())
    one_by_one = unbend.lm(rows, "y ~ x", family="binomial").score(rows)
    grouped = unbend.lm(groups, "cbind(hits, misses) ~ x", family="binomial").score(groups)
    assert (grouped.log_loss, grouped.auc) == pytest.approx((one_by_one.log_loss, one_by_one.auc))
    called = [at.called for at in one_by_one.cutoffs]
    assert [at.called for at in grouped.cutoffs] == pytest.approx(called)


def test_rows_with_no_target_are_left_out_and_one_class_has_no_auc():
    model = MODELS["lm"](table(500, 0))
    found = model.score(pl.DataFrame({"x": [0.0, 1.0, 2.0], "y": [0, 0, None]}))
    chances = model.predict(pl.DataFrame({"x": [0.0, 1.0]}))["prediction"].to_numpy()
    assert found.log_loss == pytest.approx(-np.log(1 - chances).mean())
    assert (found.auc, found.cutoffs[0].recall, found.cutoffs[-1].precision) == (None, None, None)
    assert "AUC needs both" in " ".join(str(found).split())


def test_a_chance_on_a_cutoff_is_called():
    found = ChanceTally.of(np.array([1.0, 0.0]), np.array([0.3, np.nextafter(0.3, 0)])).scores()
    assert {at.cutoff: at.called for at in found.cutoffs}[0.3] == 1


@pytest.mark.parametrize("family", ["gaussian", "quasibinomial"])
def test_amounts_and_bare_shares_have_no_such_figures(family):
    frame = table(200, 0).with_columns(share=pl.col("w") / 5)
    found = unbend.lm(frame, "share ~ x", family=family).score(frame)
    assert (found.log_loss, found.auc, found.cutoffs) == (None, None, ())
    assert str(found).splitlines()[2].startswith("RMSE")
