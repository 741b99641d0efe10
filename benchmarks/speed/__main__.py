"""Time unbend beside its peers, check that the answers agree, and print Markdown tables.

Exits 1 if an answer disagrees or a run fails. A missed target is only printed. Needs Linux
and, for the rows streamed and larger-than-memory at full scale, about 25 GB free in TMPDIR.
"""

import argparse
import compileall
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.speed import duels, growth, races
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.markdown import duel_lines, growth_lines, race_lines
from benchmarks.speed.measure import METHOD, ROOT

ROWS: dict[str, Callable[[Inputs], races.Race | duels.Duels | growth.Growth]] = {
    "least-squares": races.least_squares,
    "lasso": races.lasso,
    "absorbed": races.absorbed,
    "few-movers": partial(races.absorbed, movers=0.2),
    "logistic": partial(races.family, "binomial"),
    "poisson": partial(races.family, "poisson"),
    **{
        kind.replace("gaussian", "tobit"): partial(races.likelihood, kind)
        for kind in races.LIKELIHOODS
    },
    "random-slope": races.random_slope,
    "crossed": races.crossed,
    "instruments": races.instruments,
    "curved": races.curved,
    "short": races.short,
    "assess": races.assess,
    "suite": races.suite,
    "boosted": duels.boosted,
    "fit-growth": growth.fit_growth,
    "hourly": races.hourly,
    "half-hourly": races.half_hourly,
    "many-series": races.many_series,
    "series-growth": growth.series_growth,
    "csv": races.csv,
    "start-up": races.start_up,
    "reading": races.reading,
    "messy-reading": races.messy_reading,
    "streamed": races.streamed,
    "larger-than-memory": growth.larger_than_memory,
    "everything-else": growth.everything_else,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; all if none")
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows, for a trial")
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="for the row boosted")
    asked = parser.parse_args()
    if unknown := [name for name in asked.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; choose from {', '.join(ROWS)}")
    print(f"{platform.platform()}, Python {platform.python_version()}, {os.cpu_count()} cores")
    print(f"\n{METHOD} The ratio is a tool's seconds over unbend's.")
    # Installing a package compiles it, as the peers were; a checkout may never have been.
    compileall.compile_dir(ROOT / "src", quiet=1)
    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        del os.environ[name]  # Every tool gets its own default.
    well = True
    with tempfile.TemporaryDirectory() as folder:
        for name in asked.rows or ROWS:
            row = ROWS[name](Inputs(asked.scale, Path(folder), asked.tables))
            print(f"\n### {name}\n\n{row.title}.\n")
            if isinstance(row, races.Race):
                lines = race_lines(row, asked.scale == 1)
            else:
                lines = duel_lines(row) if isinstance(row, duels.Duels) else growth_lines(row)
            for line, fine in lines:
                print(line, flush=True)
                well &= fine
    return int(not well)


if __name__ == "__main__":
    sys.exit(main())
