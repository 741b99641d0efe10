"""The equation and the table of coefficients, set by pdflatex with no package but amsmath."""

import shutil
import subprocess
import unicodedata

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.render.latex import _label
from unbend.render.latex_text import latex_escaped

NAMES = ["β₂ ≥ Δ", "[m²] $5 & 10% #1", r"\input{x}_^~", "Łódź, Việt", "Москва 東京 🙂", 'a--b "c"']
SETTINGS = {
    "log(x)": r"\ln(x)",
    "np.log(x + 1)": r"\ln(x + 1)",
    "log(x, 2)": r"\log_{2}(x)",
    "log(x, base = 2)": r"\text{log}(x, \text{base} = 2)",
    "log10(x)": r"\log_{10}(x)",
    "log1p(x)": r"\text{log1p}(x)",
    "sqrt(x):pmax(x - 1e5, 0)": r"\sqrt{x} \times \max(x - 1 \times 10^{5}, 0)",
    "abs(x - 2)": r"\lvert x - 2 \rvert",
    "I(-x)": "(-x)",
    "I(x + 1):x": r"(x + 1) \times x",
    "I(I(x^2)^3)": "(x^{2})^{3}",
    "I((1/x)^2)": r"(\frac{1}{x})^{2}",
    "I((-x)^2)": "(-x)^{2}",
    "I(1e5^x)": r"(1 \times 10^{5})^{x}",
    "I(x / 1e5 * x)": r"(x / (1 \times 10^{5}) \times x)",
    "I(x - (x - 1))": "(x - (x - 1))",
    "as.numeric(x >= 2)": r"[x \ge 2]",
    "as.numeric(x)": r"\text{as.numeric}(x)",
    "I(x > 1 & !x == 3)": r"[[x > 1] \land [\lnot [x = 3]]]",
    "I(x %in% c(1, 2))": r"[x \in \{1, 2\}]",
    "I(x %in% 1:3)": r"[x \in (\text{1:3})]",
    "I(2 * x %% 3)": r"(2 \times (\text{x\%\%3}))",
}


@pytest.fixture
def typeset(tmp_path):
    if not (pdflatex := shutil.which("pdflatex")):
        pytest.skip("pdflatex is not installed")

    def run(body, packages=r"\usepackage{amsmath}"):
        source = rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}"
        (tmp_path / "page.tex").write_text(source, "utf-8")
        command = [pdflatex, "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        log = (tmp_path / "page.log").read_text("latin-1")
        assert not done.returncode, log[-2000:]
        assert "Missing character" not in log

    return run


def table():
    random = np.random.default_rng(0)
    x = random.uniform(1, 9, 300)
    codes = random.integers(0, len(NAMES), 300)
    y = 9 + 3 * np.log(x) + codes**2 + random.normal(0, 0.3, 300)
    return pl.DataFrame({"y": y, "x": x, NAMES[0]: x % 2, "kind": np.array(NAMES)[codes]})


@pytest.mark.parametrize(("term", "expected"), SETTINGS.items())
def test_a_term_is_set_as_what_it_computes(term, expected):
    assert _label(term).replace(r"\text{x}", "x") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("β₂ ≥ Δ", r"$\beta$\textsubscript{2} $\ge$ $\Delta$"),
        ("µm²", r"$\mu$m\textsuperscript{2}"),
        ("Cafe\u0301", r"Caf\'{e}"),
        ("ệí", r"\d{\^{e}}\'{\i}"),
        ("a--b", "a-{}-b"),
        ("東", r"\ifdefined\Umathcode 東\else[U+6771]\fi{}"),
    ],
)
def test_a_name_keeps_its_meaning(text, expected):
    assert latex_escaped(text) == expected


def test_every_character_compiles(typeset):
    """Of the scripts that have no spelling, one character in a hundred stands for the rest."""
    characters = [c for c in map(chr, range(0x1FB00)) if unicodedata.category(c) != "Cs"]
    spelt = [latex_escaped(c) for c in characters]
    chosen = [each for k, each in enumerate(spelt) if "U+" not in each or k % 100 == 0]
    typeset("\n\n".join(f"a{each}b" for each in chosen), packages="")


def test_equations_compile(typeset):
    rows = table()
    named = rows.rename({"y": NAMES[1], "x": NAMES[2]})
    results = [
        unbend.fit(named, NAMES[1], max_terms=8, assess=False),
        unbend.fit(rows, "y ~ log(x, 2) + kind", max_terms=8, assess=False),
        unbend.fit(rows, "I(y * x > 99) ~ x + kind", max_terms=3, assess=False),
        unbend.fit(rows, "as.numeric(y > 20) ~ x", family="gaussian", max_terms=2, assess=False),
    ]
    assert r"\log_{2}(\text{x})" in results[1].latex
    equations = [*(result.latex for result in results), *map(_label, SETTINGS)]
    equations += [rf"\text{{{latex_escaped(name)}}}" for name in NAMES]
    typeset("\n".join(rf"\[{equation}\]" for equation in equations))


def test_a_table_of_coefficients_compiles(typeset, tmp_path):
    rows = table().rename({"y": NAMES[4], "x": NAMES[3]})
    result = unbend.compare(rows, f"`{NAMES[4]}` ~ 0 + .", f"`{NAMES[4]}` ~ `{NAMES[0]}`")
    result.write_table(tmp_path / "table.tex")
    typeset(r"\input{table.tex}", packages="")
