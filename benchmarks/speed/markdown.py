"""A row of the benchmark as a Markdown table, each line measured as it is asked for."""

from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.speed.duels import Duels
from benchmarks.speed.growth import Growth
from benchmarks.speed.measure import Absent, Failed, Figure
from benchmarks.speed.races import Race

Line = tuple[str, bool]  # What to print, and whether all is well.


def race_lines(race: Race, judged: bool) -> Iterator[Line]:
    yield from _heading("Tool", ["Seconds", "Peak MB", "Ratio"], "Answer", "Target ratio")
    ours = None
    for name, measure in race.entrants.items():
        try:
            figure = measure()
        except Absent:
            yield _row(name, "", "", "", "not installed", ""), True
            continue
        except Failed as error:
            yield _row(name, "", "", "", f"FAILED, {error}", ""), False
            continue
        if name == "unbend":
            ours = figure
        if ours is None or ours is figure:
            yield _row(name, *_cells(figure), "", "", ""), True
            continue
        ratio, agrees, words = figure.seconds / ours.seconds, True, ""
        if figure.answer is not None:
            agrees, words = race.check(ours.answer, figure.answer)
        targets = race.targets.get(name, ()) if judged else ()
        met = ", ".join(f"{goal:.2g} {'met' if ratio >= goal else 'MISSED'}" for goal in targets)
        answer = words if agrees else f"DISAGREES: {words}"
        yield _row(name, *_cells(figure), f"{ratio:.2f}", answer, met), agrees


def duel_lines(duels: Duels) -> Iterator[Line]:
    yield from _heading("Table", ["unbend, seconds", duels.peer, "Times as long"], "Limit")
    ratios = []
    for name, both in duels.tables.items():
        try:
            ours, theirs = (measure() for measure in both)
        except Absent:
            yield _row(name, "", "not installed", "", ""), True
        except Failed as error:
            yield _row(name, "", "", "", f"FAILED, {error}"), False
        else:
            ratios.append(ours.seconds / theirs.seconds)
            yield _row(name, _cells(ours)[0], _cells(theirs)[0], f"{ratios[-1]:.2f}", ""), True
    if ratios:
        overall = {"Geometric mean": geometric_mean(ratios), "Worst": max(ratios)}
        for (name, ratio), limit in zip(overall.items(), duels.limits, strict=True):
            met = f"{limit:g} {'met' if ratio <= limit else 'MISSED'}"
            yield _row(name, "", "", f"{ratio:.2f}", met), True


def growth_lines(table: Growth) -> Iterator[Line]:
    yield from _heading("Job", [table.counted, "Seconds", "Peak MB"] * 2 + ["Times as long"])
    for name, sizes in table.jobs.items():
        cells, seconds, well = [name], [], True
        for rows, measure in sizes:
            try:
                cells += [f"{rows:,}", *_cells(figure := measure())]
                seconds.append(figure.seconds)
            except Absent:
                cells += [f"{rows:,}", "not installed", ""]
            except Failed as error:
                cells, well = [*cells, f"{rows:,}", f"FAILED, {error}", ""], False
        yield _row(*cells, f"{seconds[1] / seconds[0]:.1f}" if len(seconds) == 2 else ""), well


def _heading(first: str, numbers: list[str], *words: str) -> Iterator[Line]:
    yield _row(first, *numbers, *words), True
    yield "|---|" + "--:|" * len(numbers) + "---|" * len(words), True


def _cells(figure: Figure) -> tuple[str, str]:
    return f"{figure.seconds:.{3 if figure.seconds < 1 else 2}f}", f"{figure.megabytes:,.0f}"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
