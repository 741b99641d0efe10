import io
import sys

import pytest

from unbend.passes import progress as module
from unbend.passes.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "patience", "drawn"),
    [(Terminal, 0, True), (Terminal, 3600, False), (io.StringIO, 0, False)],
)
def test_only_a_long_pass_on_a_terminal_gets_a_bar(monkeypatch, stream, patience, drawn):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(module, "_PATIENCE", patience)
    with progress(4, "Outer") as advance, progress(4, "Inner") as inner:
        advance(2)
        inner(1)
    text = sys.stderr.getvalue()
    assert ("Outer" in text and "50%" in text) if drawn else not text
    assert "Inner" not in text
