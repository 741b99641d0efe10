"""Copying out the example tables that come with the package."""

from pathlib import Path

from unbend.api.functions import EXAMPLES
from unbend.errors import UnbendError
from unbend.tables.write import atomic_path


def copy_examples(folder: Path) -> list[Path]:
    """Copy the tables, and the page that credits them. No file is written over."""
    sources = [*sorted(EXAMPLES.glob("*.csv")), EXAMPLES / "README.md"]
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
