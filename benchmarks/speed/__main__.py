"""Time unbend beside its peers, check that the answers agree, and print ratios and peak memory.

Exits 1 if an answer disagrees or a run fails. A missed target is only printed. Needs Linux
and, for the rows streamed and larger-than-memory at full scale, about 25 GB free in TMPDIR.
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed import growth, races
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Absent, Failed

ROWS: dict[str, Callable[[Inputs], races.Race | growth.Growth]] = {
    "least-squares": races.least_squares,
    "lasso": races.lasso,
    "curved": races.curved,
    "assess": races.assess,
    "suite": races.suite,
    "csv": races.csv,
    "start-up": races.start_up,
    "reading": races.reading,
    "streamed": races.streamed,
    "larger-than-memory": growth.larger_than_memory,
    "everything-else": growth.everything_else,
}
Line = tuple[str, bool]  # What to print, and whether all is well.


def race_lines(race: races.Race, judged: bool) -> Iterator[Line]:
    yield f"  {'':28}{'seconds':>9}{'peak MB':>9}{'ratio':>9}", True
    ours = None
    for name, measure in race.entrants.items():
        try:
            figure = measure()
        except Absent:
            yield f"  {name:28}   absent", True
            continue
        except Failed as error:
            yield f"  {name:28}   FAILED, {error}", False
            continue
        line, agrees = f"  {name:28}{figure.seconds:9.3f}{figure.megabytes:9,.0f}", True
        if name == "unbend":
            ours = figure
        elif ours:
            ratio = figure.seconds / ours.seconds
            line += f"{ratio:9.2f}"
            if figure.answer is not None:
                agrees, words = race.check(ours.answer, figure.answer)
                line += f"  {words}" if agrees else f"  DISAGREES: {words}"
            for target in race.targets.get(name, ()) if judged else ():
                line += f"; {target:.2g} {'met' if ratio >= target else 'MISSED'}"
        yield line, agrees


def growth_lines(table: growth.Growth) -> Iterator[Line]:
    yield f"  {'':24}" + 2 * f"{'rows':>12}{'seconds':>9}{'peak MB':>9}", True
    for name, sizes in table.jobs.items():
        line, well = f"  {name:24}", True
        try:
            for rows, measure in sizes:
                line += f"{rows:12,}"
                figure = measure()
                line += f"{figure.seconds:9.3f}{figure.megabytes:9,.0f}"
                if figure.megabytes > table.most_megabytes:
                    line += f" ({table.most_megabytes:,.0f} MISSED)"
        except Absent:
            line += "   absent"
        except Failed as error:
            line, well = f"{line}   FAILED, {error}", False
        yield line, well


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; all if none")
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows, for a trial")
    asked = parser.parse_args()
    if unknown := [name for name in asked.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; choose from {', '.join(ROWS)}")
    print(f"{platform.platform()}, Python {platform.python_version()}, {os.cpu_count()} cores")
    print("The fastest of three runs, or one run if it takes 10 s. Ratio: seconds over unbend's.")
    well = True
    with tempfile.TemporaryDirectory() as folder:
        for name in asked.rows or ROWS:
            row = ROWS[name](Inputs(asked.scale, Path(folder)))
            print(f"\n{name}: {row.title}")
            is_race = isinstance(row, races.Race)
            for line, fine in race_lines(row, asked.scale == 1) if is_race else growth_lines(row):
                print(line, flush=True)
                well &= fine
    return int(not well)


if __name__ == "__main__":
    sys.exit(main())
