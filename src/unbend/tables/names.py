"""The one rule that matches names and levels, despite case, spaces and how accents are encoded.

`export/levels.py` spells the same rule for other languages, so it holds only steps that they
all can take.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from unbend.tables.limits import require_columns
from unbend.tables.wording import listed, quoted

# R's name for each way of writing a truth value.
TRUTHS = {
    word: name
    for name, digit in (("TRUE", "1"), ("FALSE", "0"))
    for word in (name, name.title(), name.lower(), name[0], digit)
}
# The keys that say yes, and those that say no.
_ANSWERS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_ANSWER_OF = {key: keys for keys in _ANSWERS for key in keys if not key.isdigit()}
_EMPTY_CELLS = "(missing)"  # The level that `fit` makes of them, which says nothing of the others.
BLANKS = " \t\n\r\xa0\u2009\u202f\u3000\u200b\ufeff"  # Ignored anywhere in a name or a level.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"
_WITHOUT_BLANKS = str.maketrans("", "", BLANKS)


def tidy(text: str) -> str:
    """Without padding or invisible spaces, and with each accented letter as one character."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(PADDING)


def decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def folded(text: str) -> str:
    return tidy(decomposed(text).casefold()).translate(_WITHOUT_BLANKS)


def name_single(text: str) -> str:
    """A float32 0.3 is 0.300000011920929 as a float64; this gives back the 0.3."""
    if len(text) < 12 or not re.fullmatch(r"-?[0-9]{1,7}\.[0-9]+", text):
        return text
    single = np.float32(text)
    return str(single) if f"{float(single):.15g}" == f"{float(text):.15g}" else text


@lru_cache(maxsize=2**17)  # Each fold asks again about the same rare levels.
def level_key(text: str) -> str:
    """What a level's spellings share. A spreadsheet makes 007 into 7, and pandas 7 into 7.0."""
    key = decomposed(folded(text))
    if key.rstrip("0").endswith("."):
        key = key.rstrip("0").rstrip(".")
    return key.lstrip("0") or "0" if key.isascii() and key.isdigit() else key


@lru_cache(maxsize=16)
def level_keys(levels: tuple[str, ...], are_names: bool = False) -> dict[str, int]:
    """Each key that means exactly one of the levels, with that level's index."""
    keys = list(map(level_key, levels))
    truths = not are_names and _ANSWER_OF.keys() >= set(keys) - {_EMPTY_CELLS}
    own = [(key, at) for at, key in enumerate(keys)]
    taken = set(keys)
    others = [(other, at) for key, at in own for other in _retyped(key, truths)]
    pairs = own + [(key, at) for key, at in dict.fromkeys(others) if key not in taken]
    counts = Counter(key for key, _ in pairs)
    return {key: at for key, at in pairs if key and counts[key] == 1}


def _retyped(key: str, truths: bool) -> Iterator[str]:
    """What a level becomes where a program takes its column for truth values, numbers or times."""
    if answers := _ANSWER_OF.get(key):
        if truths:
            yield from answers
        elif key not in ("y", "n"):  # No program takes these for truth values.
            yield answers[0]
    elif re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+(e[-+]?[0-9]{1,2})?", key):
        yield name_single(key)
        if len(key) <= 15:
            yield level_key(f"{float(key):.15g}")
        if "." in key and "e" not in key and len(key) < 10:
            single = float(np.float32(key))
            yield from map(level_key, (f"{single:.15g}", repr(single)))
    elif re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", key):
        yield f"{key}00:00:00"


def same_answers(words: Iterable[str], levels: Collection[str]) -> Iterator[str]:
    """Each way to write what `words` say, if the column of these `levels` is yes or no."""
    if _ANSWER_OF.keys() >= set(map(str.lower, levels)):
        for key in (key for word in words for key in _ANSWER_OF.get(word.lower(), ())):
            yield from (key, f"{key}.0") if key.isdigit() else (key, key.title(), key.upper())


def match_all(
    words: Iterable[str], choices: Sequence[str], are_names: bool = False
) -> dict[str, int]:
    """For each word that means exactly one of the choices, that choice's index.

    A word as written is tried first, so "a" finds "a" among "a" and "A". The result suits
    `Labels.recode`: `labels.recode(match_all(labels.levels, known), unknown=...)`.
    Among the names of columns, "y" and "n" are no truth values, so "t" finds neither.
    """
    exact = {choice: index for index, choice in enumerate(choices)}
    found = {}
    rest = []
    for word in words:
        if (at := exact.get(word, exact.get(tidy(word)))) is not None:
            found[word] = at
        else:
            rest.append(word)
    keys = level_keys(tuple(choices), are_names) if rest else {}
    return found | {word: keys[key] for word in rest if (key := level_key(word)) in keys}


def match(word: str, choices: Iterable[str], are_names: bool = False) -> str | None:
    """The one choice that `word` means, if there is exactly one."""
    known = list(choices)
    index = match_all([word], known, are_names).get(word)
    return None if index is None else known[index]


def name_columns(titles: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """A distinct, tidy name for each heading, and a note on those that were repeated.

    A column with no heading is named as R names it: V1 if it is the first.
    """
    require_columns(len(titles))
    tidied = [re.sub(r"\s*[\r\n]\s*", " ", tidy(title)) for title in titles]
    taken = set(tidied)
    seen = Counter[str]()
    names = {}
    renamed = []
    for position, (title, wanted) in enumerate(zip(titles, tidied, strict=True), 1):
        name = base = wanted or f"V{position}"
        while name in names or (name != wanted and name in taken):
            seen[base] += 1
            name = f"{base}_{seen[base] + 1}"
        names[name] = title if wanted else ""
        if wanted and name != wanted:
            renamed.append(quoted(name))
    return names, [f"Numbered the repeated column names: {listed(renamed)}."] if renamed else []
