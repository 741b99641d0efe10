"""Whatever is typed, a formula gives a design or one clear message."""

from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unbend import UnbendError
from unbend.tables.open import open_table
from unbend.terms.formula import parse_formula
from unbend.terms.learn import learn_design

FRAME = pl.DataFrame(
    {
        "y": [3.0, 1, 4, 1, 5, 9, 2, 6],
        "x": [2.0, 7, 1, 8, 2.5, 8.5, 0, None],
        "flat": [1.0] * 8,
        "a": list("pqrpqrpq"),
        "lot size": [5.0, 3, 5, 8, 9, 7, 9, 3],
    }
)
TABLE = open_table(FRAME, {})


@np.errstate(all="ignore")
def learn(text, table=TABLE):
    frame = learn_design(parse_formula(text, table), table.source)
    block = next(table.source.partitions())()
    assert frame.design.matrix(block).shape == (len(block), len(frame.design.names))
    assert frame.response.evaluate(block).shape == (len(block),)
    return frame.design


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y", "is not a formula"),
        ("~ x", "is not a formula"),
        ("y ~", "ends where a term should follow"),
        ("y ~ log(x", "never closed"),
        ("y ~ x ~ a", "Cannot read the bars"),
        ("y ~ xx", 'Did you mean "x"'),
        ("y ~ lot size", "as `lot size`"),
        ("y ~ lgo(x)", 'Did you mean "log"'),
        ("y ~ np.sqr(x)", 'Did you mean "sqrt"'),
        ("y ~ lo(x)", "There are abs"),
        ("y ~ rcs(x)", "There are abs"),
        ("y ~ lead(x)", "There are abs"),
        ("y ~ x and flat", "cannot join terms"),
        ("y ~ cut(x, 1)", "from 2 up"),
        ("y ~ cut(x, c(0, 1, 1, 9))", "break 1 twice"),
        ("y ~ cut(x, 3, labels = c('a', 'b'))", "a label for each"),
        ("y ~ factor(a, c('p', 'q'), c('P', 'Q'))", 'does not list the level "r"'),
        ("y ~ C(a, Diff)", "treatment, sum, helmert or poly"),
        ("y ~ bs(x, knots = Inf)", "must be finite"),
        ("y ~ I(x > quantile(x))", "must be a number"),
        ("y ~ 2 * x", "inside I()"),
        ("y ~ x^0.5", r"I\(x\^0.5\)"),
        ("y ~ x - (1 | a)", "added by itself"),
        ("y ~ log(a)", "holds text"),
        ("a ~ x", "holds text"),
        ("y ~ poly(x, 9)", "lower the degree"),
        ("y ~ poly(x, degree = y)", "fixed value"),
        ("y ~ ns(x, knots = 20)", "must lie from 0 to 8.5"),
        ("y ~ minmax(x, trim = 0.5)", "below 0.5"),
        ("y ~ zscore(x, dof = 0)", 'Did you mean "ddof"'),
        ("y ~ boxcox(x)", "use yeojohnson"),
        ("y ~ factor(flat)", "every complete row"),
        ("y ~ relevel(a, 's')", 'no level "s"'),
        ("y ~ __import__('os')", "no function"),
    ],
)
def test_message_names_the_fault(text, message):
    with pytest.raises(UnbendError, match=message):
        learn(text)


def test_the_response_never_predicts_itself():
    assert learn("y ~ x + y").names == ("x",)


@pytest.mark.parametrize(
    ("opening", "closing"), [("(", ")"), ("abs(", ")"), ("scale(", ")"), ("abs(1 + ", ")")]
)
def test_nesting_stops_at_100_levels(opening, closing):
    assert learn(f"y ~ {opening * 100}x{closing * 100}").width == 1
    for depth in (101, 5000):
        with pytest.raises(UnbendError, match="100 levels"):
            learn(f"y ~ {opening * depth}x{closing * depth}")


def test_a_long_sum_is_not_nesting():
    assert learn(f"y ~ I({' + '.join(['x'] * 3000)})").width == 1


@pytest.mark.parametrize(
    "right",
    [".^40", ".^3", " * ".join(f"column_{k}" for k in range(1, 41)), "a:b", "ns(column_1, 200):a"],
)
def test_expansion_stops_at_10000_columns(right):
    names = [f"level {k}" for k in range(120)]
    wide = pl.DataFrame(np.random.default_rng(0).random((120, 41)))
    table = open_table(wide.with_columns(a=pl.Series(names), b=pl.Series(names)), {})
    with pytest.raises(UnbendError, match="limit is 10,000"):
        learn(f"column_0 ~ {right}", table)


ATOMS = ["x", "x", "y", "a", "flat", "`lot size`", ".", "0", "1", "2", ".5", "1e999", "TRUE", "'p'"]
ATOMS += ["Inf", "NA"]
SIGNS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|"]
CALLS = [
    "I",
    "c",
    "log",
    "sqrt",
    "exp",
    "abs",
    "factor",
    "relevel",
    "poly",
    "ns",
    "offset",
    "scale",
    "zscore",
    "minmax",
    "robust",
    "boxcox",
    "yeojohnson",
    "ifelse",
    "is.na",
    "pmax",
    "mean",
    "month",
    *("cut", "bs", "polym", "interaction", "ordered", "C", "Q", "Treatment", "round", "quantile"),
    *("as.integer", "as.character", "as.logical", "seq", "range", "lag", "diff", "cbind"),
]
KEYWORDS = [
    "",
    "",
    "",
    "",
    "labels = ",
    "df = ",
    "knots = ",
    "levels = ",
    "raw = ",
    "Boundary.knots = ",
]


def larger(smaller):
    argument = st.tuples(st.sampled_from(KEYWORDS), smaller).map("".join)
    return st.one_of(
        st.tuples(smaller, st.sampled_from(SIGNS), smaller).map(" ".join),
        st.builds("{}({})".format, st.sampled_from(["", "-", "!", *CALLS]), smaller),
        st.builds("{}({}, {})".format, st.sampled_from(CALLS), smaller, argument),
    )


WELL_FORMED = st.recursive(st.sampled_from(ATOMS), larger, max_leaves=5)
PIECES = [*ATOMS, *SIGNS, *CALLS, *"()(),=~`\"'\\ \n\0é٣"]
JUMBLED = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=400)
@given(WELL_FORMED | JUMBLED | st.text(max_size=8), st.sampled_from(["y ~ {}", "{} ~ x"]))
def test_generated_input_never_crashes(text, template):
    with suppress(UnbendError):
        learn(template.format(text))
