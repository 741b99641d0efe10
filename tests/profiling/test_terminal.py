"""What Windows needs: text that a code page can hold, and quotes that cmd.exe knows."""

import io
import os
import subprocess
import sys

import polars as pl
import pytest

import unbend
from unbend.terminal import command_line, encodable

WORDS = ["my cars.csv", "y ~ a*b", "kind != 'a' & x < 3", "C:\\my data\\", 'kind == "a"', ""]


def test_only_what_the_encoding_lacks_is_spelled_out(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert encodable("é λ −1 ▁█ Ł") == "é lambda -1 .@ \\u0141"


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_every_result_prints(monkeypatch, encoding):
    cars = pl.read_csv(unbend.example("mtcars")).rename({"wt": "Ł"})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    fit = unbend.fit(cars, "mpg", assess=False)
    ridge = unbend.lm(cars, "mpg ~ Ł + hp", penalty="ridge")
    compared = unbend.compare(cars, "mpg ~ Ł", "mpg ~ Ł + hp")
    for result in (unbend.profile(cars), fit, ridge, compared, ridge.explain(cars, row=1)):
        assert b"\\u0141" in str(result).encode(encoding)
    print(fit.score(cars), ridge.what_if("Ł = Ł + 1"))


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
