"""A row of the benchmark as a Markdown table, each line measured as it is asked for."""

from collections.abc import Iterator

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


def growth_lines(table: Growth) -> Iterator[Line]:
    yield from _heading("Job", ["Rows", "Seconds", "Peak MB"] * 2)
    for name, sizes in table.jobs.items():
        cells, well = [name], True
        for rows, measure in sizes:
            try:
                cells += [f"{rows:,}", *_cells(measure())]
            except Absent:
                cells += [f"{rows:,}", "not installed", ""]
            except Failed as error:
                cells, well = [*cells, f"{rows:,}", f"FAILED, {error}", ""], False
        yield _row(*cells), well


def _heading(first: str, numbers: list[str], *words: str) -> Iterator[Line]:
    yield _row(first, *numbers, *words), True
    yield "|---|" + "--:|" * len(numbers) + "---|" * len(words), True


def _cells(figure: Figure) -> tuple[str, str]:
    return f"{figure.seconds:.{3 if figure.seconds < 1 else 2}f}", f"{figure.megabytes:,.0f}"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
