import numpy as np
import pytest

from unbend.errors import UnbendError
from unbend.tables.open import open_table
from unbend.terms.formula import parse_formula
from unbend.terms.learn import learn_design


@pytest.fixture(scope="module")
def table():
    columns = {"y": [1, 2, 3, 4], "x": [3, 1, 4, 1], "Firm": list("aabb"), "t": [1, 2, 1, None]}
    return open_table(columns, {})


@pytest.mark.parametrize(
    "effects, absorbed",
    [
        ("firm + t", (("Firm",), ("t",))),
        ("Firm:t + t:Firm", (("t", "Firm"),)),
        ("Firm^t + t", (("Firm", "t"), ("t",))),
        ("factor(Firm) + C(t)", (("Firm",), ("t",))),
    ],
)
def test_effects_after_the_bar_are_absorbed(table, effects, absorbed):
    formula = parse_formula(f"y ~ . | {effects}", table)
    assert formula.absorbed == absorbed
    assert [variable.label for variable in formula.variables] == ["x"]
    assert set(formula.columns) == {"y", "x", "Firm", "t"}
    assert parse_formula(formula.text, table).absorbed == absorbed


def test_a_bar_inside_a_call_is_or(table):
    assert parse_formula("y ~ I(x > 3 | t > 1)", table).absorbed == ()


@pytest.mark.parametrize(
    "text, message",
    [
        ("y ~ x | log(t)", "cannot be absorbed"),
        ("y ~ x | Firm | t", "Cannot read the bars"),
        ("y ~ x | y", "in the response"),
        ("y ~ x * (1 | Firm)", "added by itself"),
        ("cbind(y, x, t) ~ Firm", "successes, failures"),
    ],
)
def test_bad_ones_are_refused(table, text, message):
    with pytest.raises(UnbendError, match=message):
        parse_formula(text, table)


def test_cbind_is_a_share_of_trials(table):
    formula = parse_formula("cbind(y, 6 - y) ~ x", table)
    assert formula.text == "cbind(y, 6 - y) ~ x"
    frame = learn_design(formula, table.source)
    shares, trials = table.source.map_merge(
        lambda block: (frame.response.evaluate(block), frame.trials.evaluate(block)), None, ["y"]
    )
    np.testing.assert_allclose(shares, np.arange(1, 5) / 6)
    np.testing.assert_array_equal(trials, 6)
