"""Bytes put aside for later, in a file with no name that vanishes with the process."""

import tempfile
import weakref
from threading import Lock
from typing import Any

from unbend.errors import UnbendError


class Scratch:
    def __init__(self, in_memory: int) -> None:
        """Nothing touches the disk until there are more than `in_memory` bytes."""
        self.file = tempfile.SpooledTemporaryFile(in_memory)  # noqa: SIM115
        self._lock = Lock()
        self.size = 0
        weakref.finalize(self, self.file.close)

    def append(self, data: Any) -> int:
        """Where the bytes of `data`, any buffer, begin."""
        with self._lock:
            start = self.file.seek(self.size)
            try:
                self.size += self.file.write(data)
                self.file.flush()  # Or a full disk would show only at the next seek.
            except OSError as error:
                raise UnbendError(
                    f"Cannot keep a large table's rows in {tempfile.gettempdir()}:"
                    f" {error.strerror}. Set TMPDIR to a folder with more room."
                ) from None
        return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self.file.seek(start)
            return self.file.read(size)
