"""Diagnostics, as lines of text."""

from collections.abc import Sequence

from unbend.inference.finding import Finding
from unbend.render.terminal import wrap


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    """Flagged ones first, marked "!"."""
    lines = []
    for finding in sorted(findings, key=lambda finding: not finding.flagged):
        text = f"{finding.sentence} {finding.advice}".rstrip()
        lines += wrap(text, "!  " if finding.flagged else "ok ")
    return lines
