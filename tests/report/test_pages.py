"""What each command's page says."""

import hashlib
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import unbend
from unbend import UnbendError
from unbend.render.wording import rounded


def test_fit_has_its_eight_sections_and_its_own_figures(fitted, written):
    page = written(fitted)
    assert page.texts("a") == [
        *("The verdict", "The data", "Scaling", "Transforms", "Regularization"),
        *("The model", "Checks", "How to repeat it"),
    ]
    assert rounded(fitted.cv.rmse) in page.text
    assert fitted.equation in " ".join(page.text.split())
    assert "income → log(income)" in page.texts("h3")
    assert all(finding.sentence in page.text for finding in fitted.diagnostics)
    assert "folds" in page.text and not re.search(r"\[\d+/\d+ folds", page.text)
    assert "sample" not in page.text


def test_the_page_stands_alone_and_every_chart_has_words(fitted, written):
    page = written(fitted)
    charts = [attributes for tag, attributes in page.tags if tag == "svg"]
    assert len(charts) > 25
    assert all(chart["role"] == "img" and len(chart["aria-label"]) > 30 for chart in charts)
    assert not re.search(r"https?:|<script|<img|@import", page.html)
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:url\(|href=")#([\w-]+)', page.html)) <= set(ids)


@pytest.mark.filterwarnings("error")
def test_names_and_levels_stay_text(awkward, written):
    page = written(awkward)
    assert "script" not in {tag for tag, _ in page.tags}
    assert "<b>wt" not in page.html
    in_charts = page.texts("text")
    assert {"<b>wt</b> $x^$", "<script>alert(1)</script>", '$a^$ & "b"'} <= set(in_charts)
    assert any(text.startswith("世帯の年間") for text in in_charts)
    assert "<bdi>المنطقة</bdi>" in page.html


def test_control_characters_are_spelled_out(written):
    page = written(unbend.profile(pl.DataFrame({"a\x1b\u202eb": [1, 2, 5], "c": [3, 1, 4]})))
    assert not {"\x1b", "\u202e"} & set(page.html)
    assert r"a\x1b\u202eb" in page.texts("text")


def test_scaling_example_shows_both_summaries_and_the_steps(cars, written):
    page = written(unbend.compare(cars, "mpg ~ wt", "mpg ~ scale(wt)"))
    text = " ".join(page.text.split())
    assert "(Intercept) 37.2851 1.8776" in text and "scale(wt) -5.2293 0.5471" in text
    assert text.count("278.3219 / 32 = 8.697561") == 2
    cells = " ".join(page.texts("td"))
    assert "1.513 2.581 3.325 3.217 3.610 5.424" in cells
    assert "-1.7418 -0.6500 0.1101 0.0000 0.4014 2.2553" in cells
    assert "Transforms" not in page.texts("a")  # A scaling is no transform.


def test_responses_on_different_scales_get_no_r_squared(cars, written):
    assert "R-squared" in written(unbend.compare(cars, "mpg ~ wt", "mpg ~ hp")).texts("th")
    assert "R-squared" not in written(unbend.compare(cars, "mpg ~ wt", "log(mpg) ~ wt")).texts("th")


def test_profile_shows_what_the_suggested_log_does(public_data, written):
    page = written(unbend.profile(public_data / "worked" / "inc_exp.csv"))
    assert "Emi_or_Rent_Amt → log(Emi_or_Rent_Amt + 1)" in page.texts("h3")
    assert "Skew 3.3." in page.texts("figcaption")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [list("abcab"), [1e308, -1e308, 0.0, 5.0], [4.0], [7.0] * 3])
def test_a_profile_with_little_to_draw(written, values):
    result = unbend.profile(pl.DataFrame({"only": values}))
    page = written(result)
    assert "only" in str(result) and "only" in page.texts("th") + page.texts("dt")


def test_dates_may_reach_the_ends_of_the_calendar(written):
    days = np.array(["0001-01-02", "2000-01-01", "9999-12-31"], "datetime64[D]")
    page = written(unbend.profile(pl.DataFrame({"until": days})))
    assert "0001-01-02 to 9999-12-31." in page.texts("figcaption")


def test_a_large_table_is_sampled_and_says_so(written):
    random = np.random.default_rng(1)
    x = random.normal(size=(3, 60_000))
    y = x.sum(axis=0) + random.normal(size=60_000)
    y[41_234] += 50
    page = written(unbend.lm(pl.DataFrame({"a": x[0], "b": x[1], "c": x[2], "y": y}), "y ~ ."))
    assert "a sample of 1,500 of the 60,000 rows" in page.text
    assert "row 41235" in map(str.strip, page.texts("text"))
    assert len(page.html) < 700_000


def test_the_mean_alone(written):
    noise = pl.DataFrame(np.random.default_rng(2).normal(size=(60, 3)), ["a", "b", "y"])
    result = unbend.fit(noise, "y", assess=False)
    page = written(result)
    assert result.shape == "mean"
    assert "no predictor has an effect to draw" in page.text
    assert "Nothing was held out" in page.text


def test_a_category_with_many_levels_is_drawn():
    random = np.random.default_rng(3)
    codes = random.integers(0, 150, 900)
    y = random.normal(size=150)[codes] + random.normal(size=900) / 3
    table = pl.DataFrame({"shop": [f"s{k}" for k in codes], "x": random.normal(size=900), "y": y})
    result = unbend.fit(table, "y", assess=False)
    assert result.plot("effects").axes[0].get_title("left") == "shop"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("mpg ~ 1", {}),
        ("I(2 * wt) ~ wt", {}),
        ("I(1/mpg) ~ 0 + wt * factor(am) + offset(hp/10000)", {"weights": "gear"}),
        ("mpg ~ wt + I(2 * wt) + factor(carb)", {"se": "hc3"}),
        ("mpg ~ wt + hp", {"penalty": "lasso", "lambda_": 100.0}),
    ],
)
def test_unusual_models(cars, written, formula, options):
    page = written(unbend.lm(cars, formula, **options))
    assert page.texts("h1") == [formula]
    assert not re.search(r"\bnan\b", page.html)


def test_the_command_and_the_files_checksum(cars, tmp_path):
    shutil.copy(cars, tmp_path / "my cars.csv")
    command = ["lm", "my cars.csv", "mpg ~ wt", "--seed", "7", "--report", "page.html"]
    subprocess.run([sys.executable, "-m", "unbend", *command], cwd=tmp_path, check=True)
    html = (tmp_path / "page.html").read_text(encoding="utf-8").replace("&#34;", '"')
    assert 'unbend lm "my cars.csv" "mpg ~ wt" --seed 7 --report page.html' in html
    assert f"unbend {unbend.__version__}" in html and "<span>7</span>" in html
    assert hashlib.sha256(cars.read_bytes()).hexdigest() in html


def test_the_python_call_and_the_values_checksum(cars, written):
    def repeat(table):
        return written(unbend.lm(table, "mpg ~ 1", se="hc1", level=0.95)).texts("span")[-7:]

    table = pl.read_csv(cars)
    same = repeat(table)
    assert "unbend.lm(data, 'mpg ~ 1', se='hc1', level=0.95)" in same
    assert repeat(table.to_pandas()) == same
    assert repeat(table.reverse())[-1] != same[-1]
    assert repeat(table.with_columns(table["qsec"].scatter(5, 20.0)))[-1] != same[-1]


def test_a_file_that_has_since_changed_is_not_vouched_for(cars, tmp_path, written):
    path = shutil.copy(cars, tmp_path / "cars.csv")
    result = unbend.lm(path, "mpg ~ 1")
    os.utime(path, (later := path.stat().st_mtime + 3600, later))
    assert "SHA-256" not in written(result).text


def test_inputs_and_models_are_never_written_over(cars, tmp_path):
    path, saved = shutil.copy(cars, tmp_path / "cars.csv"), tmp_path / "model.json"
    model = unbend.lm(path, "mpg ~ wt")
    model.save(saved)
    searched = unbend.fit(path, "mpg ~ wt", assess=False)
    for result in model, searched, unbend.profile(path), unbend.compare(path, "mpg~wt", "mpg~hp"):
        with pytest.raises(UnbendError, match="is an input"):
            result.report(path)
        with pytest.raises(UnbendError, match="is a saved model"):
            result.report(saved)
    assert path.read_bytes() == cars.read_bytes()
    assert unbend.load(saved).model.formula == "mpg ~ wt"


def test_the_same_call_gives_the_same_page(cars, written):
    first, second = (written(unbend.lm(cars, "mpg ~ wt")).html for _ in range(2))
    assert first == second


def test_every_result_shows_itself_in_a_notebook(cars, fitted):
    compared = unbend.compare(cars, "mpg ~ wt", "mpg ~ hp")
    shown = {
        rounded(fitted.cv.rmse): fitted,
        "Model": compared,
        "37.285": compared.models[0],
        "1.513": unbend.profile(cars),
    }
    for expected, result in shown.items():
        html = result._repr_html_()
        sheet = re.sub(r"/\*.*?\*/", "", re.search("<style>(.*)</style>", html, re.DOTALL)[1])
        selectors = re.findall(r"([^{}]+)\{", re.sub(r"\([^()]*\)", "", sheet))
        each = [one.strip() for rule in selectors if "@" not in rule for one in rule.split(",")]
        assert each and all(selector.startswith(".unbend") for selector in each)
        assert expected in html and "<html" not in html


def test_only_reports_and_plots_load_their_libraries(cars):
    script = (
        f"import sys, unbend; data = {str(cars)!r}\n"
        "for result in (unbend.fit(data, 'mpg', assess=False), unbend.profile(data),"
        " unbend.compare(data, 'mpg ~ wt', 'mpg ~ hp')): str(result), result.to_json()\n"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)\n"
        "result.plot('pairs'), result._repr_html_()\n"
        "assert 'matplotlib' in sys.modules and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_page_has_the_words_that_the_terminal_prints(cars, fitted, leaving, written):
    compared = unbend.compare(cars, "mpg ~ wt", "mpg ~ wt + hp")
    for result in fitted, leaving, compared:
        # A page has a row's remark in its first cell, where a terminal has it on the next line.
        shown = written(result)
        page = "".join(shown.text.split())
        for remark in shown.texts("small"):
            page = page.replace("".join(remark.split()), "", 1) + "".join(remark.split())
        printed = str(result).partition("\n\nChecks\n")[0]  # The page has a section for those.
        lines = ["".join(line.split()).removesuffix(":") for line in printed.splitlines()]
        assert len(lines) > 10
        assert [line for line in lines if line not in page] == []
