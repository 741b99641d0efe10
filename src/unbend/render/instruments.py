"""The tests of instruments: as `ivreg` prints them, and in words."""

from collections.abc import Iterator

from unbend.inference.analysis import Analysis
from unbend.inference.hypotheses import SIGNIFICANT
from unbend.inference.instruments import InstrumentTests
from unbend.render import r_format as r
from unbend.render.document import Blocks, bullets, headed
from unbend.render.effects import ASSOCIATION
from unbend.render.wording import p_in_words, rounded
from unbend.tables.wording import listed

WEAK = 10  # A first stage's F, by Staiger and Stock's (1997) rule.
_HARM = "The estimates may be far off, and their limits and p-values cannot be trusted."


def diagnostic_table(tests: InstrumentTests) -> Blocks:
    several = len(tests.first_stage) > 1
    named = {f"Weak instruments{f' ({k})' * several}": f for k, f in tests.first_stage.items()}
    named["Wu-Hausman"] = tests.wu_hausman
    rows = [r.NamedTest(k, f.df, f.df_residual, f.statistic, f.p_value) for k, f in named.items()]
    sargan = tests.sargan
    figures = (
        (sargan.df, None, sargan.statistic, sargan.p_value) if sargan else (0, None, None, None)
    )
    return ["Diagnostic tests:", *r.test_table([*rows, r.NamedTest("Sargan", *figures)])]


def instrument_blocks(analysis: Analysis) -> Blocks:
    if (tests := analysis.instruments) is None:
        return []
    sentences = *_strength(tests), *_need(tests), _agreement(tests, analysis.request.errors)
    if (analysis.measures.r_squared or 0) < 0:
        sentences += (
            "R-squared is below 0, which is no fault: this fit does not seek the least error.",
        )
    return headed(f"Instruments ({listed(tests.instruments)}):", bullets(sentences))


def caveat(analysis: Analysis) -> str:
    """What the effects may be taken for."""
    if (tests := analysis.instruments) is None:
        return ASSOCIATION
    return f"a cause only for {listed([*tests.first_stage])}, and only if the instruments are valid"


def _is_weak(tests: InstrumentTests) -> bool:
    return min(_least_f(tests), tests.weakest_mix or WEAK) < WEAK


def _least_f(tests: InstrumentTests) -> float:
    return min(test.statistic or 0 for test in tests.first_stage.values())


def _strength(tests: InstrumentTests) -> Iterator[str]:
    for name, test in tests.first_stage.items():
        if test.statistic is None:
            yield f"Warning: there are too few rows or clusters to tell whether they move {name}."
        elif test.statistic < WEAK:
            figure = f"first-stage F = {rounded(test.statistic)}, below {WEAK}"
            yield f"Warning: they are weak for {name} ({figure}). {_HARM}"
        elif test.statistic > 1e12:
            yield f"They determine {name} exactly, so it is treated as if it needed none."
        else:
            figure = f"first-stage F = {rounded(test.statistic)}"
            yield f"They move {name} clearly ({figure}; below {WEAK} counts as weak)."
    weakest = tests.weakest_mix or WEAK
    if weakest < WEAK <= _least_f(tests):
        yield (
            f"Warning: they hardly move {listed([*tests.first_stage])} separately (Cragg-Donald F ="
            f" {rounded(weakest)}). {_HARM}"
        )


def _need(tests: InstrumentTests) -> Iterator[str]:
    if (p := tests.wu_hausman.p_value) is None:
        return
    names = listed([*tests.first_stage])
    figure = f"(Wu-Hausman {p_in_words(p)})"
    if p < SIGNIFICANT:
        yield (
            f"Ordinary least squares gives a clearly different answer for {names} {figure}. If the"
            " instruments are valid, that answer is biased."
        )
    else:
        unsure = " Weak instruments would hardly show one." * _is_weak(tests)
        yield f"No clear difference from ordinary least squares for {names} {figure}.{unsure}"


def _agreement(tests: InstrumentTests, errors: str) -> str:
    valid = "act on the response only through the endogenous terms"
    if tests.sargan is None:
        return f"With none to spare, the rows cannot test whether they {valid}."
    assumed = ", which assumes classical errors" * (errors != "classical")
    figure = f"(Sargan {p_in_words(tests.sargan.p_value)}{assumed})"
    if tests.sargan.p_value < SIGNIFICANT:
        return f"Warning: they disagree with each other {figure}, so some may not {valid}."
    return f"No sign that they disagree {figure}. That does not prove that they {valid}."
