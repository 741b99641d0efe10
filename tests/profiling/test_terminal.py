"""What Windows needs: text that a code page can hold, and quotes that cmd.exe knows."""

import io
import os
import subprocess
import sys

import pytest

from unbend.terminal import command_line, encodable

WORDS = ["my cars.csv", "y ~ a*b", "kind != 'a' & x < 3", "C:\\my data\\", 'kind == "a"', ""]


def test_only_what_the_encoding_lacks_is_spelled_out(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert encodable("é λ −1 ▁█ Ł") == "é lambda -1 .@ \\u0141"


def test_quotes_are_those_of_windows():
    spaced = [word for word in WORDS if " " in word]
    assert command_line(spaced) == subprocess.list2cmdline(spaced)
    assert command_line(["y~x|g", "--as", "zip=category"]) == '"y~x|g" --as zip=category'


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_posix_shell_gives_back_every_word():
    words = [*WORDS, "y ~ `a b`", "$HOME", "a $ b", "!x", '12"', "a\\\\b", 'a\\"b"', "*", "~", "#"]
    printed = subprocess.check_output(
        f"printf '%s\\n' {command_line(words)}", shell=True, text=True
    )
    assert printed.splitlines() == words
