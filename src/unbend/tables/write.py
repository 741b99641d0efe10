"""Writing files whole or not at all."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from unbend.errors import UnbendError
from unbend.tables.inputs import FilePath, Input


def check_output(path: FilePath, protect: Sequence[Input] = ()) -> Path:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise UnbendError(f"{path} is a folder; name a file to write.")
    if not target.parent.is_dir():
        raise UnbendError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    for each in protect:
        if not each.holds(target):
            continue
        if each.path and each.path.is_dir():
            raise UnbendError(f"{path} is inside the input folder {each.path}; write outside it.")
        raise UnbendError(f"{path} is an input, and would be lost; write to another file.")
    return target


@contextmanager
def atomic_path(path: FilePath, protect: Sequence[Input] = ()) -> Iterator[Path]:
    """A temporary path to write, which replaces `path` only if the block ends without error."""
    target = check_output(path, protect)
    try:
        if target.exists() and not target.is_file():
            yield target  # A pipe or a device cannot be replaced.
            return
        target = target.resolve()  # Write through a link, not over it.
        draft = target.with_name(f".unbend-{secrets.token_hex(6)}{target.suffix}")
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UnbendError(f"Cannot write {path}: {error.strerror or error}.") from None
