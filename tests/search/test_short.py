"""`max_terms`: what is printed is the model."""

import json
import re
import shutil
import subprocess
from datetime import date, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest

import unbend
from benchmarks.accuracy.simulated import recovery
from unbend.search.propose.features import Feature, Pool, _knots
from unbend.search.propose.term_selection import TermSelection
from unbend.search.settings import DEFAULTS

ROWS = 400
LEVELS = ['=1+1")', "a*", "50% & {b}_", "North", "é", "x:y"]


def table(target, seed=0):
    """A log, a hinge, a group of levels and a product, with two useless columns."""
    random = np.random.default_rng(seed)
    area, age = random.lognormal(4, 0.7, ROWS), random.uniform(0, 80, ROWS)
    kind, sold = random.choice(LEVELS, ROWS), random.random(ROWS) < 0.5
    level = 0.6 * np.log(area) + np.maximum(age - 40, 0) / 40 + 0.6 * np.isin(kind, LEVELS[:3])
    level += sold * age / 100 - 3
    noisy = level + random.normal(0, 0.2, ROWS)
    y = {
        "plain": noisy,
        "log": np.exp(noisy),
        "root": np.maximum(noisy + 1, 0) ** 2,
        "count": random.poisson(np.exp(level + 1)),
        "yes_no": random.random(ROWS) < 1 / (1 + np.exp(2 - 3 * level)),
    }[target]
    useless = {"u": random.normal(size=ROWS), "v": random.choice(list("pqrs"), ROWS)}
    return pl.DataFrame(
        {"y": y, **useless, "floor area": area, "age": age, "kind": kind, "sold": sold}
    )


CASES = {
    "plain": ("y", {}),
    "log": ("log(y) ~ .", {}),
    "root": ("y", {}),
    "count": ("y", {"family": "poisson"}),
    "yes_no": ("y", {}),
}


@pytest.fixture(scope="module")
def fits():
    return {
        name: (rows := table(name), unbend.fit(rows, target, max_terms=6, assess=False, **options))
        for name, (target, options) in CASES.items()
    }


def short(rows, target="y", most=6, **options):
    return unbend.fit(rows, target, max_terms=most, assess=False, **options)


@pytest.mark.parametrize("name", CASES)
def test_its_formula_gives_the_same_coefficients_in_lm(fits, name):
    rows, result = fits[name]
    written = unbend.lm(rows, result.formula, family=result.family)
    assert 3 <= len(result.coefficients) - 1 <= 6
    assert [c.term for c in written.coefficients] == [c.term for c in result.coefficients]
    own = [c.estimate for c in result.coefficients]
    assert own == pytest.approx([c.estimate for c in written.coefficients], rel=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_the_printed_equation_gives_the_prediction(fits, name):
    rows, result = fits[name]
    left, right = result.equation.split(" = ", 1)
    right = re.sub(r"(?<=\d),(?=\d{3})", "", right).replace("×", "*")
    right = re.sub(r"([-+] [\d.e-]+) (?=[\w`(])", r"\1 * ", right)
    value = unbend.transform(rows, f"value = {right}")["value"].to_numpy()
    undo = {"y": lambda z: z, "sqrt(y)": lambda z: np.maximum(z, 0) ** 2}.get(left, np.exp)
    median = 1 / (1 + np.exp(-value)) if left.startswith("log-odds") else undo(value)
    rule, predicted = result.short.mean, result.predict(rows)["prediction"].to_numpy()
    mean = np.clip(rule.factor * median + rule.constant, *rule.limits)
    assert mean == pytest.approx(predicted, rel=0.002, abs=0.002 * predicted.std())
    if name == "log":
        assert f"multiply by {rule.factor}" in " ".join(str(result).split())
        assert predicted.mean() == pytest.approx(rows["y"].mean(), rel=1e-3)


def test_the_spreadsheet_formula_gives_the_prediction(fits, tmp_path):
    if not (office := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    random, book, wanted = np.random.default_rng(0), openpyxl.Workbook(), {}
    days = [date(2020, 1, 1) + timedelta(int(k)) for k in random.integers(0, 1200, ROWS)]
    summer = pl.Series(days).dt.month().is_in([6, 7]).cast(float)
    dated = table("plain").with_columns(pl.col("y") + 3 * summer, day=pl.Series(days))
    others = {
        "dated": (dated, short(dated)),
        "written": (dated, short(dated, "y ~ . + poly(age, 2) + factor(v)", 12)),
    }
    assert "month(day) %in% c(6, 7)" in others["dated"][1].formula
    for name, (rows, result) in (fits | others).items():
        rows = rows.head(30).with_columns(pl.col("age").shift(1) * 3, pl.col("kind").shift(2))
        sheet, formula = book.create_sheet(name), result.spreadsheet.formula
        for k, row in enumerate(rows.rows(), 2):
            for column, value in enumerate(row, 1):
                cell = sheet.cell(k, column, value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
            sheet.cell(k, 20, re.sub(r"\b([A-H])2\b", rf"\g<1>{k}", formula))
        wanted[name] = result.predict(rows)["prediction"].to_list()
    book.save(tmp_path / "book.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, "book.xlsx"], cwd=tmp_path, check=True, capture_output=True)
    done = openpyxl.load_workbook(tmp_path / "done/book.xlsx", data_only=True)
    for name, predictions in wanted.items():
        assert [cell.value for cell in done[name]["T"][1:]] == pytest.approx(predictions), name


def test_latex_sets_names_and_levels_as_text(fits):
    latex = fits["log"][1].latex
    assert r"\ln(\text{y}) ={}" in latex
    assert r"\ln(\text{floor area})" in latex
    assert r"\text{50\% \& \{b\}\_}" in latex


def test_it_needs_only_its_columns_and_flags_an_unseen_level(fits, tmp_path):
    rows, result = fits["plain"]
    result.save(tmp_path / "model.json")
    new = rows.head(2).drop("y", "u", "v").with_columns(kind=pl.Series(["North", "Nort"]))
    flags = unbend.load(tmp_path / "model.json").predict(new)["flag"]
    assert flags[0] is None
    assert flags[1] == "unseen level: kind"


@pytest.mark.parametrize("centred", [False, True])
def test_it_finds_three_true_terms(centred):
    assert recovery(centred, 10) >= 0.7


@pytest.mark.parametrize("most", [1, 2, 3])
def test_named_and_kept_columns_stay(most):
    result = short(table("plain"), most=most, keep=["u", "v"][:most])
    assert len(result.coefficients) == most + 1
    assert {*["u", "v"][:most]} <= {*result.model.design.columns}
    assert "sqrt(age)" in short(table("plain"), "y ~ . + sqrt(age)", most).formula


@pytest.mark.parametrize(
    ("target", "options", "said"),
    [
        ("y", {"most": 0}, "whole number from 1"),
        ("y", {"shape": "flexible"}, "has no equation"),
        ("y", {"penalty": "lasso"}, "in place of a penalty"),
        ("y ~ u + age + kind", {"most": 2}, "needs 3 terms"),
        ("y ~ age | kind", {}, "Absorbed effects"),
    ],
)
def test_refusals(target, options, said):
    with pytest.raises(unbend.UnbendError, match=said):
        short(table("plain"), target, **options)


def test_noise_gets_the_mean_and_an_equation():
    rows = pl.DataFrame(np.random.default_rng(1).normal(size=(200, 6)), list("yabcde"))
    result = unbend.fit(rows, "y", max_terms=4)
    assert result.formula == "y ~ 1"
    assert json.loads(result.to_json())["equation"].startswith("y = ")
    assert "y = " in str(result)


def test_a_separated_target_still_gets_its_equation():
    rows = table("plain").with_columns(y=pl.col("age") > 30)
    result = short(rows, most=2)
    assert "age" in result.equation
    assert ((result.predict(rows)["prediction"] > 0.5) == rows["y"]).mean() > 0.97


def test_the_trade_off_is_that_of_new_rows(fits):
    rows, result = fits["plain"]
    new = pl.concat(table("plain", seed) for seed in range(1, 6))

    def error(fit):
        return ((fit.predict(new)["prediction"] - new["y"]) ** 2).mean() ** 0.5

    said = {each.max_terms: each.against_saved.ratio for each in result.short.lengths}
    for most in 1, 2, 3:
        assert said[most] == pytest.approx(error(short(rows, most=most)) / error(result), rel=0.12)
    default = unbend.fit(rows, "y", assess=False)
    assert result.short.unlimited.ratio == pytest.approx(error(default) / error(result), rel=0.1)
    cost = error(short(rows, most=8)) / error(default)
    assert default.short_cost.against_saved.ratio == pytest.approx(cost, rel=0.1)
    assert "--max-terms 8 gives an equation" in str(default)


def test_the_report_has_the_chart_and_both_copies(fits, tmp_path):
    fits["log"][1].report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("error against length", "begin{aligned}", "EXP("))


def test_cross_products_rank_each_move_as_refitting_would():
    random = np.random.default_rng(0)
    x, weights = random.uniform(1, 3, (5, 60)), random.uniform(0.5, 2, 60)
    y = x[0] + x[1] * x[2] + random.normal(size=60)
    features = [Feature("line", name, row, 0.0, None) for name, row in zip("abcde", x, strict=True)]
    pool = Pool(features, [], np.zeros((0, 60)), (), frozenset("abcde"), DEFAULTS.short)
    search, terms = (
        TermSelection(pool, y, weights, 60),
        [(features[0],), (features[1], features[3])],
    )
    parents, costs = search._rank(search.fit(tuple(terms)))
    costs = np.exp(costs[:, [0, parents.index(features[1])]] / 60)

    def charged(terms):
        columns = [np.ones(60), *(np.prod([f.values for f in term], axis=0) for term in terms)]
        squares = np.linalg.lstsq((columns * weights**0.5).T, y * weights**0.5)[1][0]
        return squares * np.exp(sum(map(pool.charge, terms)) / 60)

    for k, parent, j in np.ndindex(3, 2, 5):
        new = (features[1], features[j])[1 - parent :]
        if new not in terms and len(set(new)) == len(new):
            moved = [*terms[:k], *terms[k + 1 :], new]
            assert costs[k, parent, j] == pytest.approx(charged(moved) / charged(terms))


def test_knots_are_round():
    assert _knots(np.linspace(3.3, 97.1, 500), 3) == [30, 50, 70]
    assert _knots(np.linspace(1990, 2021, 500), 3) == [2000, 2005, 2015]


def test_the_estimators_take_max_terms():
    from unbend.sklearn import UnbendRegressor, UnbendTransformer

    x, y = table("plain").drop("y"), table("plain")["y"]
    assert UnbendRegressor(max_terms=3).fit(x, y).formula_ == short(table("plain"), most=3).formula
    assert UnbendTransformer(max_terms=2).fit_transform(x, y).shape == (ROWS, 2)
