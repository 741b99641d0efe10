"""The example tables that come with the package."""

from pathlib import Path

from unbend.errors import UnbendError
from unbend.tables.write import atomic_path

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE / "example_tables"
_FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "examples"


def example(name: str) -> Path:
    """The path of an example table: "births", "concrete", "mtcars" or "squad"."""
    tables = {path.stem: path for path in sorted(_FOLDER.glob("*.csv"))}
    if (found := tables.get(str(name).removesuffix(".csv"))) is None:
        raise UnbendError(f'There is no example "{name}"; use one of {", ".join(tables)}.')
    return found


def copy_examples(folder: Path) -> list[Path]:
    """Copy the tables, and the page that credits them. No file is written over."""
    sources = [*sorted(_FOLDER.glob("*.csv")), _FOLDER / "README.md"]
    copies = {folder.expanduser() / source.name: source.read_bytes() for source in sources}
    try:
        for copy, content in copies.items():
            if copy.exists() and copy.read_bytes() != content:
                raise UnbendError(f"{copy} exists already, and would be lost; name another folder.")
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UnbendError(f"Cannot write to {folder}: {error.strerror or error}.") from None
    for copy, content in copies.items():
        if not copy.exists():
            with atomic_path(copy) as draft:
                draft.write_bytes(content)
    return list(copies)
