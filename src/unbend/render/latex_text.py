"""Any text as LaTeX that pdflatex sets with no package."""

import re
import unicodedata
from itertools import groupby

from unbend.terminal import printable


def _commands(characters: str, names: str, template: str) -> dict[str, str]:
    return {c: template % name for c, name in zip(characters, names.split(), strict=True)}


_SPELLINGS = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **_commands(
        "\\^~<>|`°‰€£¥¢§¶©®™–—‘’“”•¡¿",
        "backslash asciicircum asciitilde less greater bar asciigrave degree perthousand euro"
        " sterling yen cent section paragraph copyright registered trademark endash emdash"
        " quoteleft quoteright quotedblleft quotedblright bullet exclamdown questiondown",
        r"\text%s{}",
    ),
    **_commands("ßæÆœŒøØłŁı", "ss ae AE oe OE o O l L i", r"\%s{}"),
    **_commands(
        '"ðÐþÞđĐ«»',
        "textquotedbl dh DH th TH dj DJ guillemotleft guillemotright",
        r"\UseTextSymbol{T1}{\%s}",
    ),
    **_commands(
        "αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩ∆∑",
        "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho"
        " varsigma sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma"
        " Upsilon Phi Psi Omega Delta Sigma",
        r"$\%s$",
    ),
    **_commands(
        "≥≤≠≈≡∼±∓×÷·⋅∞√∂∈→←↑↓↔",
        "ge le ne approx equiv sim pm mp times div cdot cdot infty surd partial in rightarrow"
        " leftarrow uparrow downarrow leftrightarrow",
        r"$\%s$",
    ),
    **dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ⁄‐", "oABEZHIKMNOPTX/-", strict=True)),  # These look the same.
    "−": "$-$",
    "′": "$'$",
}
_ACCENTS = _commands(
    "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
    "` ' ^ ~ = u . \" r H v d c",
    r"\%s",
) | {"\u0328": r"\UseTextAccent{T1}{\k}"}
_ABOVE = 230  # The combining class of an accent over its letter.
_SCRIPTS = {"<sub>": r"\textsubscript{%s}", "<super>": r"\textsuperscript{%s}"}
_JOINED = re.compile(r"([-' ])(?=\1)")  # TeX would make one sign of two.


def latex_escaped(text: str) -> str:
    characters = unicodedata.normalize("NFC", printable(text))
    runs = groupby(characters, key=lambda character: _spelt(character) is None)
    parts = (
        _by_code("".join(run)) if foreign else "".join(_spelt(c) or "" for c in run)
        for foreign, run in runs
    )
    return _JOINED.sub(r"\1{}", "".join(parts))


def _spelt(character: str) -> str | None:
    """None if the standard fonts lack it."""
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if marks:
        return _accented(letter, marks)
    # Unicode takes ₂ apart into the tag <sub> and 2, and ﬁ into a tag, f and i.
    fields = unicodedata.decomposition(character).split()
    pieces = [chr(int(field, 16)) for field in fields if not field.startswith("<")]
    spelt = [each for piece in pieces if (each := _spelt(piece))]
    if not pieces or len(spelt) < len(pieces):
        return None
    # A space keeps 1½ from reading as 11/2.
    template = r"\,%s" if fields[0] == "<fraction>" else _SCRIPTS.get(fields[0], "%s")
    return template % "".join(spelt)


def _accented(letter: str, marks: list[str]) -> str | None:
    """TeX cannot stack two accents above a letter, so the second follows it."""
    above = [mark for mark in marks if unicodedata.combining(mark) == _ABOVE]
    spelt = r"\i" if letter == "i" and above else _spelt(letter)
    if spelt is None or not _ACCENTS.keys() >= set(marks):
        return None
    for mark in [*above[:1], *(mark for mark in marks if mark not in above)]:
        spelt = f"{_ACCENTS[mark]}{{{spelt}}}"
    return spelt + "".join(f"{_ACCENTS[mark]}{{}}" for mark in above[1:])


def _by_code(text: str) -> str:
    """XeLaTeX and LuaLaTeX, which define \\Umathcode, get the characters themselves."""
    codes = " ".join(f"U+{ord(character):04X}" for character in text)
    return rf"\ifdefined\Umathcode {text}\else[{codes}]\fi{{}}"
