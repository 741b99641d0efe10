import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend
from unbend import UnbendError

FOLDER = Path(__file__).parent.parent / "data" / "r"
R = json.loads((FOLDER / "hypotheses.json").read_text())
CLINICS = pl.read_csv(FOLDER / "clinics.csv").with_columns(step=pl.int_range(1, 241) * 77 % 241)
FORMULA = "score ~ age + log(dose) + arm + I(2 * age)"


def errors(result):
    return [row.std_error for row in result.coefficients]


def same(test, r):
    keys = "statistic", "p_value", "df"
    return [test[key] for key in keys] == pytest.approx([r[key] for key in keys], rel=1e-5)


@pytest.mark.parametrize("r", R["wald"], ids=lambda r: r["test"])
def test_wald_tests_equal_cars(r):
    options = {key: r[key] for key in ("test", "family", "se", "cluster")}
    result = unbend.lm(CLINICS, r["formula"], lags=4 if r["se"] == "hac" else None, **options)
    assert same(result.to_dict()["tests"][0], r)
    assert "Wald tests:" in str(result)


def test_one_hypothesis_in_several_spellings():
    spellings = [
        "armb = 0, armc = 0",
        "arm",
        "arm == 0",
        "ARMB=armc=0",
        "-(armb + armc)/2, armb - armc",
    ]
    tests = unbend.lm(CLINICS, FORMULA, test=spellings).tests
    assert [test.statistic for test in tests] == pytest.approx([tests[0].statistic] * 5)


def test_every_coefficient_can_be_named_as_printed():
    table = CLINICS.with_columns(pl.col("dose").alias("a - b"), pl.col("w").alias("2020"))
    table = table.with_columns(pl.col("arm").replace({"b": "x, y = 1", "c": "-1"}))
    result = unbend.lm(table, "score ~ `a - b` * arm + `2020` + cut(age, 3) + I(days^2)")
    tests = [f"{row.term} = 0" for row in result.coefficients]
    found = unbend.lm(table, result.formula, test=tests).tests
    assert [t.p_value for t in found] == pytest.approx([c.p_value for c in result.coefficients])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "agee = 0"}, 'no coefficient "agee". Did you mean "age"'),
        ({"test": "dose = 0"}, r'Did you mean "log\(dose\)"'),
        ({"test": "age > 0"}, "only equalities"),
        ({"test": "age * armb = 0"}, "not linear"),
        ({"test": "age^2 = 0"}, "out of place"),
        ({"test": "age ="}, "cannot be read"),
        ({"test": ""}, "cannot be read"),
        ({"test": "age armb"}, "cannot be read"),
        ({"test": "age = age"}, "says nothing"),
        ({"test": "age / 0 = 1"}, "divides by 0"),
        ({"test": "age = 0, age = 1"}, "contradicts"),
        ({"test": "arm = 1"}, "Name one: armb and armc"),
        ({"test": "I(2*age) = 0"}, "has no estimate"),
        ({"test": "age, log(dose), arm", "cluster": "cured"}, "too few clusters"),
        ({"test": "age", "penalty": "ridge"}, "has no tests"),
        ({"lags": 2}, "needs --se hac"),
        ({"se": "hac", "lags": -1}, "from 0 up"),
        ({"se": "hac", "lags": 240}, "fewer lags"),
        ({"se": "hac", "cluster": "clinic"}, "--cluster gives"),
        ({"se": "hac", "time": "year"}, 'the same "year"; give --group'),
        ({"se": "hac", "time": "gappy"}, 'row 3 has no "gappy"'),
    ],
)
def test_what_cannot_be_tested_is_refused(options, message):
    with pytest.raises(UnbendError, match=message):
        unbend.lm(CLINICS, FORMULA, **options)


@pytest.mark.parametrize("r", R["hac"], ids=lambda r: r["formula"])
def test_newey_west_errors_equal_sandwichs(r):
    options = {key: r[key] for key in ("lags", "family", "time", "group", "weights")}
    result = unbend.lm(CLINICS, r["formula"], se="hac", **options)
    assert errors(result) == pytest.approx(r["errors"], rel=1e-6)


def test_newey_west_errors_span_blocks_files_and_partitions(random, tmp_path):
    frames = pytest.importorskip("dask.dataframe")
    n, lags = 80_000, 7
    x, e = (np.convolve(random.normal(size=n), np.ones(5), "same") for _ in range(2))
    table = pl.DataFrame({"x": x, "y": x + e, "t": np.arange(n)})
    design = np.column_stack([np.ones(n), x])
    solver = np.linalg.pinv(design)
    s = solver * (e - design @ (solver @ e))
    linked = (
        2 * (1 - k / (lags + 1)) * (s[:, k:] * s[:, :-k]).sum(axis=1) for k in range(1, lags + 1)
    )
    right = np.sqrt(((s * s).sum(axis=1) + sum(linked)) * n / (n - 2))
    for k, rows in enumerate([table[:3], table[3:5], table[5:]]):  # Shorter than the lags.
        rows.write_parquet(tmp_path / f"{k}.parquet")
    shuffled = frames.from_pandas(table.sample(n, shuffle=True, seed=0).to_pandas(), 3)
    ordered = frames.from_pandas(table.to_pandas(), 3)
    for data, time in (table, None), (tmp_path, None), (ordered, None), (shuffled, "t"):
        assert errors(unbend.lm(data, "y ~ x", se="hac", lags=lags, time=time)) == pytest.approx(
            right
        )


@pytest.mark.parametrize("r", R["nested"], ids=lambda r: r["formulas"][1])
def test_nested_models_equal_anova(r):
    result = unbend.compare(CLINICS, r["formulas"][::-1], family=r["family"], weights=r["weights"])
    (test,) = result.to_dict()["tests"]
    assert same(test, r)
    assert "Model 1 contains model 2" in str(result)


@pytest.mark.parametrize(
    "formulas",
    [
        ("score ~ log(dose)", "score ~ poly(dose, 4)"),
        ("score ~ log(year)", "score ~ year + age"),
        ("log(cost) ~ age", "cost ~ age + dose"),
        ("score ~ age", "score ~ 0 + age + dose + days"),
        ("score ~ age + offset(log(dose))", "score ~ age + dose"),
        ("score ~ age | year", "score ~ age + year | clinic"),
        ("score ~ age", "score ~ scale(age)"),
    ],
)
def test_models_that_do_not_nest_get_no_test(formulas):
    assert not unbend.compare(CLINICS, formulas).tests


def test_a_chain_is_tested_step_by_step():
    result = unbend.compare(CLINICS, "score ~ 1", "score ~ age", "score ~ age + arm")
    assert [(test.smaller, test.larger) for test in result.tests] == [(1, 2), (2, 3)]


def test_the_table_has_rs_figures(examples, tmp_path):
    unbend.compare(
        examples / "mtcars.csv", "mpg ~ wt", "mpg ~ wt + hp | cyl", table=tmp_path / "t.md"
    )
    lines = (tmp_path / "t.md").read_text().replace("\\", "").splitlines()
    assert lines[3:10] == [
        "| wt | -5.344*** | -3.181*** |",
        "|  | (0.559) | (0.720) |",
        "| hp |  | -0.0231 |",
        "|  |  | (0.0120) |",
        "| (Intercept) | 37.285*** |  |",
        "|  | (1.878) |  |",
        "| cyl effects | No | Yes |",
    ]


def test_names_in_the_table_stay_text(tmp_path):
    name = r"=1|<b>\input{x}_%"
    table = CLINICS.with_columns(pl.col("arm").replace({"c": name}))
    result = unbend.compare(table, "score ~ 0 + arm", "score ~ age")
    for suffix in "md", "tex", "xlsx":
        result.write_table(tmp_path / f"t.{suffix}")
    assert r"arm=1\|\<b\>\\input{x}\_%" in (tmp_path / "t.md").read_text()
    assert r"\textbackslash{}input\{x\}\_\% &" in (tmp_path / "t.tex").read_text()
    assert f"arm{name}" in pl.read_excel(tmp_path / "t.xlsx")[:, 0].to_list()


def test_the_table_never_replaces_the_data(tmp_path):
    CLINICS.write_excel(path := tmp_path / "clinics.xlsx")
    before = path.read_bytes()
    for table, message in (path, "is an input"), (tmp_path / "t.doc", ".md, .tex or .xlsx"):
        with pytest.raises(UnbendError, match=message):
            unbend.compare(path, "score ~ 1", "score ~ age", table=table)
    assert path.read_bytes() == before


def test_a_likelihood_ratio_on_overdispersed_counts_claims_nothing():
    formulas = "visits ~ 1", "visits ~ dose"
    result = unbend.compare(CLINICS, formulas, family="poisson")
    quasi = unbend.lm(CLINICS, formulas[1], family="quasipoisson")
    assert result.tests[0].overdispersion == pytest.approx(quasi.dispersion)
    assert "clearly better" not in str(result)


def test_a_product_may_be_named_in_either_order():
    tests = unbend.lm(unbend.example("mtcars"), "mpg ~ wt * hp", test=["wt:hp", "hp:wt"]).tests
    assert tests[0].statistic == tests[1].statistic
