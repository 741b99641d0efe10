"""Diagnostics and effects, as lines of text."""

from collections.abc import Sequence

from unbend.inference.effects import Effect
from unbend.inference.finding import Finding
from unbend.render.terminal import wrap


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    """Flagged ones first, marked "!"."""
    lines = []
    for finding in sorted(findings, key=lambda finding: not finding.flagged):
        text = f"{finding.sentence} {finding.advice}".rstrip()
        lines += wrap(text, "!  " if finding.flagged else "ok ")
    return lines


def effect_lines(effects: Sequence[Effect], most: int = 8) -> list[str]:
    """The `most` largest, in the order given."""
    largest = sorted(range(len(effects)), key=lambda k: -effects[k].size)[:most]
    lines = [line for k in sorted(largest) for line in wrap(effects[k].sentence, "  ", 4)]
    if rest := len(effects) - len(largest):
        lines.append(f"  And {rest:,} smaller; --json has them all.")
    return lines
