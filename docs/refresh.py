"""Run the manual's examples, and paste what they print: python docs/refresh.py

A page is run if it uses an example table: its `unbend` commands and its Python, in order, in an
empty folder that has those tables. A comment on the line before a block can say more:

    <!-- not run -->      leave this block out
    <!-- output -->       this block holds what the one before it printed
    <!-- output: 1 3 -->  the same, but only those paragraphs
"""

import contextlib
import io
import re
import shlex
import tempfile
from pathlib import Path

from typer.testing import CliRunner

from unbend.api.example import copy_examples
from unbend.cli.app import app

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<head>(?:<!-- (?P<note>[^\n]*) -->\n)?```(?P<language>\w*)\n)(?P<body>.*?)^```$",
    re.M | re.S,
)


def has_examples(page: Path) -> bool:
    return bool(re.search(r"examples/\w+\.csv|unbend\.example\(", page.read_text("utf-8")))


def run_commands(script: str) -> str:
    """Only unbend's own commands are run, and in this process, which saves their start-up."""
    printed = []
    for line in re.findall(
        r"^ *(?:uv run --no-dev )?unbend (.*)", script.replace("\\\n", ""), re.M
    ):
        done = CliRunner().invoke(app, shlex.split(line, comments=True), catch_exceptions=False)
        if done.exit_code:
            raise RuntimeError(f"unbend {line}\n{done.output}")
        printed.append(done.stdout)
    return "\n".join(filter(None, printed))


def run_python(code: str, names: dict[str, object]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)  # noqa: S102  (the manual's own text)
    return printed.getvalue()


def refreshed(page: Path) -> str:
    printed, names = "", {}

    def visit(block: re.Match[str]) -> str:
        nonlocal printed
        note = block["note"] or ""
        if note.startswith("output"):
            paragraphs = printed.strip("\n").split("\n\n")
            chosen = [paragraphs[int(place) - 1] for place in note.split()[1:]] or paragraphs
            lines = "\n\n".join(chosen).split("\n")
            return block["head"] + "".join(f"{line.rstrip()}\n" for line in lines) + "```"
        if note == "not run" or "tcp://" in block["body"]:  # That would need a cluster.
            return block[0]
        if block["language"] == "sh":
            printed = run_commands(block["body"])
        elif block["language"] == "python":
            printed = run_python(block["body"], names)
        return block[0]

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        copy_examples(Path("examples"))
        return BLOCK.sub(visit, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in filter(has_examples, PAGES):
        if (text := refreshed(page)) != page.read_text("utf-8"):
            page.write_text(text, "utf-8")
            print(f"Rewrote {page.relative_to(ROOT)}")
