"""The one exception for bad input, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches

EXTRAS = {
    "app": "starlette uvicorn",
    "arrow": "pyarrow",
    "dask": "dask[dataframe,distributed]",
    "sklearn": "scikit-learn",
    "stata-spss": "pyreadstat",
}


OUT_OF_MEMORY = "Out of memory. Use fewer columns or fewer --threads."


class UnbendError(ValueError):
    """Bad input. The message names the file, row or column, and the way out."""


class NameTaken(UnbendError):
    """The table has a column with the name of one that was to be added."""


class NotConverged(UnbendError):
    """An iteration did not reach its tolerance."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the nearest choice, with a leading space; empty if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def missing_extra(job: str, extra: str) -> UnbendError:
    """Names the extra's own packages: unbend is not on PyPI, so its name must not be asked for."""
    packages = " ".join(f'"{name}"' for name in EXTRAS[extra].split())
    return UnbendError(f'{job} needs the "{extra}" extra: pip install {packages}')
