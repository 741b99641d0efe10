"""Tests of hypotheses and of nested models, in words."""

from collections.abc import Sequence

from unbend.inference.analysis import Analysis
from unbend.inference.hypotheses import JointTest
from unbend.inference.nesting import NestedTest
from unbend.render.wording import p_in_words, rounded

_LEVEL = 0.05


def wald_sentences(analysis: Analysis) -> list[str]:
    return [
        f"{test.hypothesis}{' = 0' * ('=' not in test.hypothesis)}:"
        f" {'not ' * (test.p_value >= _LEVEL)}rejected at 5% ({_figures(test)})."
        for test in analysis.tests
    ]


def nested_sentences(tests: Sequence[NestedTest]) -> list[str]:
    return list(map(_nested, tests))


def _nested(test: NestedTest) -> str:
    said = f"Model {test.larger} contains model {test.smaller}"
    figures = f"({'likelihood ratio: ' * (test.kind != 'F')}{_figures(test)})"
    if test.overdispersion:
        return (
            f"{said} {figures}. But the counts vary {rounded(test.overdispersion)} times as much as"
            " the family allows, so that p is too small; use the quasi family."
        )
    return f"{said}, and its fit is {'not ' * (test.p_value >= _LEVEL)}clearly better {figures}."


def _figures(test: JointTest) -> str:
    df = f"{test.df:,}" + ("" if test.df_residual is None else f" and {test.df_residual:,.0f}")
    return f"{test.kind} = {rounded(test.statistic, 4)} on {df} DF, {p_in_words(test.p_value)}"
