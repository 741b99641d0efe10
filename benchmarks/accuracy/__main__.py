"""Accuracy beside the peers: python -m benchmarks.accuracy [SET...] [--peers NAME...] [--each]"""

import argparse

from benchmarks.accuracy import real, simulated
from benchmarks.peers import PEERS

SETS = ("suite", "development", "held-back", "simulated")

parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
parser.add_argument("--each", action="store_true", help="Also list every table.")
parser.add_argument("--runs", type=int, default=200, help="Of each simulation.")
arguments = parser.parse_args()
if unknown := set(arguments.sets) - set(SETS):
    parser.error(f"no set {unknown.pop()}")
for which in arguments.sets or ("suite", "held-back", "simulated"):
    if which == "simulated":
        simulated.report(arguments.runs)
    else:
        real.report(which, arguments.peers, arguments.each)
