"""Accuracy beside the peers or, with --ablate, with each rule of the search switched off."""

import argparse
from itertools import chain, islice
from pathlib import Path

from benchmarks import folder
from benchmarks.accuracy import ablate, real, simulated
from benchmarks.accuracy.cases import cases
from benchmarks.accuracy.rules import RULES
from benchmarks.accuracy.tables import tables
from benchmarks.peers import PEERS

SETS = ("suite", "development", "held-back", "simulated", "cases")

parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
parser.add_argument("--each", action="store_true", help="Also list every table.")
parser.add_argument("--every", type=int, default=1, metavar="N", help="Take only every Nth table.")
parser.add_argument("--runs", type=int, default=200, help="Of each simulation.")
parser.add_argument(
    "--ablate", nargs="*", choices=list(RULES), metavar="RULE", help="These rules; all if none."
)
parser.add_argument("--tables", type=Path, metavar="FOLDER", help="To ablate on its medium set.")
asked = parser.parse_args()
if unknown := set(asked.sets) - set(SETS):
    parser.error(f"no set {unknown.pop()}")

if asked.ablate is not None:
    if {"held-back", "simulated"} & set(asked.sets):
        parser.error("--ablate guides the design, so it takes the suite, development and cases")
    if asked.tables:
        files = folder.listed(asked.tables, "medium")
        found = ablate.as_cases((path.stem, folder.read(path), target) for path, target in files)
    else:
        sets = asked.sets or SETS[:2]
        found = chain(*(cases() if s == "cases" else ablate.as_cases(tables(s)) for s in sets))
    ablate.report(islice(found, None, None, asked.every), asked.ablate or list(RULES))
elif "cases" in asked.sets:
    parser.error("the cases are for --ablate")
else:
    for which in asked.sets or ("suite", "held-back", "simulated"):
        if which == "simulated":
            simulated.report(asked.runs)
        else:
            some = islice(tables(which), None, None, asked.every)
            real.report(which, some, asked.peers, asked.each)
