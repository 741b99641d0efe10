"""Matching names and levels that differ only in case, spaces or how accents are encoded."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from unbend.tables.limits import require_columns
from unbend.tables.wording import listed, quoted

# R's name for each way of writing a truth value.
TRUTHS = {
    word: name
    for name, digit in (("TRUE", "1"), ("FALSE", "0"))
    for word in (name, name.title(), name.lower(), name[0], digit)
}


def tidy(text: str) -> str:
    """Without padding or invisible spaces, and with each accented letter as one character."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\ufeff\u200b")
    return text.strip()


def tidy_all(texts: Sequence[str]) -> list[str]:
    return list(map(str.strip if "".join(texts).isascii() else tidy, texts))


def _spaced(text: str) -> str:
    return " ".join(tidy(text).split())


def folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _as_number(text: str) -> str:
    """A spreadsheet turns the code 007 into 7, and pandas turns 7 into 7.0."""
    whole = re.fullmatch(r"0*([0-9]+)(\.0+)?", text.strip())
    return whole[1] if whole else name_single(text)


def name_single(text: str) -> str:
    """A float32 0.3 is 0.300000011920929 as a float64; this gives back the 0.3."""
    if len(text) < 12 or not re.fullmatch(r"-?[0-9]{1,7}\.[0-9]+", text):
        return text
    single = np.float32(text)
    return str(single) if f"{float(single):.15g}" == f"{float(text):.15g}" else text


def match_all(words: Iterable[str], choices: Sequence[str]) -> dict[str, int]:
    """For each word that means exactly one of the choices, that choice's index.

    Closer spellings are tried first, so "a" finds "a" among "a" and "A". The result suits
    `Labels.recode`: `labels.recode(match_all(labels.levels, known), unknown=...)`.
    """
    exact = {choice: index for index, choice in enumerate(choices)}
    found, rest = {}, []
    for word in words:
        if word in exact:
            found[word] = exact[word]
        else:
            rest.append(word)
    for key in (_spaced, folded, _as_number):
        if not rest:
            break
        only: dict[str, int | None] = {}
        for index, choice in enumerate(choices):
            spelling = key(choice)
            only[spelling] = None if spelling in only else index
        found |= {word: at for word in rest if (at := only.get(key(word))) is not None}
        rest = [word for word in rest if word not in found]
    return found


def match(word: str, choices: Iterable[str]) -> str | None:
    """The one choice that `word` means, if there is exactly one."""
    known = list(choices)
    index = match_all([word], known).get(word)
    return None if index is None else known[index]


def name_columns(titles: Sequence[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """A distinct, tidy name for each heading, and a note on those that were repeated.

    A column with no heading is named as R names it: V1 if it is the first.
    """
    require_columns(len(titles))
    tidied = [re.sub(r"\s*[\r\n]\s*", " ", tidy(title)) for title in titles]
    taken, seen = set(tidied), Counter[str]()
    names, renamed = {}, []
    for position, (title, wanted) in enumerate(zip(titles, tidied, strict=True), 1):
        name = base = wanted or f"V{position}"
        while name in names or (name != wanted and name in taken):
            seen[base] += 1
            name = f"{base}_{seen[base] + 1}"
        names[name] = title if wanted else ""
        if wanted and name != wanted:
            renamed.append(quoted(name))
    return names, (f"Numbered the repeated column names: {listed(renamed)}.",) if renamed else ()
