"""Matching names and levels that differ only in case, spaces or how accents are encoded."""

import unicodedata
from collections.abc import Iterable, Sequence


def tidy(text: str) -> str:
    """Without padding, and with each accented letter as one character."""
    return unicodedata.normalize("NFC", text).strip()


def _spaced(text: str) -> str:
    return " ".join(tidy(text).split())


def _folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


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
    for key in (_spaced, _folded):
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
    listed = list(choices)
    index = match_all([word], listed).get(word)
    return None if index is None else listed[index]
