"""The sections on the data and its scaling, which every command shares."""

from collections.abc import Iterator, Sequence

from unbend.findings.decisions import ScalingError
from unbend.inference.trends import MOST_POINTS
from unbend.profiling.portrait import Change, Portrait
from unbend.profiling.records import ColumnProfile
from unbend.render.advice import Locate
from unbend.render.charts import columns as column_charts
from unbend.render.charts import scaling
from unbend.render.charts.marks import Chart, Panel
from unbend.render.profile import alike
from unbend.render.report import ideas
from unbend.render.report.blocks import Block, Gallery, Section, Tabular, Text, bullets, folded
from unbend.render.wording import rounded
from unbend.tables.wording import counted

MOST_CHANGES = 10
_OPEN_CHANGES = 3
_SIX = "Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."


def data_section(portrait: Portrait, cleaning: Sequence[str], columns: int) -> Section:
    """`columns` is how many the model has, of which the portrait may hold only the first."""
    blocks = [*cleaning_blocks(cleaning), *summaries(portrait.columns)]
    if columns > (described := sum(s.expression is None for s in portrait.subjects.values())):
        said = f"These are the {described} that matter most, of {columns:,} columns."
        blocks.append(Text(said, "note"))
    paired = portrait.drawable[: column_charts.MOST_PAIRED]
    paired.sort(key=lambda column: column is portrait.columns[0])  # Last, the target runs upward.
    blocks += pair_panel(portrait, paired, "The columns that matter most, and the target")
    return Section("The data", ideas.DATA, blocks)


def cleaning_blocks(sentences: Sequence[str]) -> list[Block]:
    found = bullets(sentences or ["Every cell was read as it stands."])
    return [Text("What was cleaned", "heading"), *found]


def summaries(columns: Sequence[ColumnProfile]) -> Iterator[Tabular]:
    if numbers := [column for column in columns if column.kind == "number"]:
        header = "Column", *_SIX, "SD", "Skew", "Missing"
        yield Tabular("Numbers", header, list(map(_six_numbers, numbers)))
    if others := [column for column in columns if column.kind != "number"]:
        rows = [(column.name, _values(column), f"{column.missing:,}") for column in others]
        yield Tabular("Categories and dates", ("Column", "Values", "Missing"), rows, wordy=[1])


def _six_numbers(column: ColumnProfile) -> list[str]:
    six = alike([column.min, column.q1, column.median, column.mean, column.q3, column.max])
    sd = "-" if column.sd is None else rounded(column.sd, 4).replace(",", "")
    skew = "-" if column.skewness is None else f"{column.skewness:z.2f}"
    return [column.name, *six, sd, skew, f"{column.missing:,}"]


def _values(column: ColumnProfile) -> str:
    if column.kind == "date":
        return f"{column.first} to {column.last}".replace("T", " ") if column.first else "No dates"
    if column.distinct is None:
        return "Too many levels to count"
    named = [f"{level.name[:80]} ({level.count:,})" for level in column.levels[:4]]
    named += ["…"] * (column.distinct > len(named))
    return f"{counted(column.distinct, 'level')}: {', '.join(named)}".removesuffix(": ")


def pair_panel(portrait: Portrait, columns: Sequence[ColumnProfile], title: str) -> list[Block]:
    if len(columns) < 2:
        return []
    said = (
        "On the diagonal, each column's histogram and density. Below it, scatter plots with fitted"
        " lines: the column named above runs across, and the one named to the right runs up. Above"
        f" it, Pearson correlations. {sampling(portrait.rows, portrait.sample_rows)}"
    )
    chart = column_charts.pairs(portrait, columns)
    return [Text(title, "heading"), Gallery([chart]), Text(said.strip(), "note")]


def sampling(rows: int, sample_rows: int, lines: bool = True) -> str:
    """What the pictures leave out, if anything."""
    if rows <= MOST_POINTS:
        return ""
    said = f"Dots are a sample of {min(MOST_POINTS, sample_rows):,} of the {rows:,} rows"
    if lines and sample_rows < rows:
        said += f"; bars and lines come from a sample of {sample_rows:,}"
    return f"{said}."


def notes(*sentences: str) -> list[Block]:
    said = " ".join(filter(None, sentences))
    return [Text(said, "note")] if said else []


def scaling_section(
    portrait: Portrait,
    locate: Locate,
    said: Sequence[str] = (),
    errors: Sequence[ScalingError] = (),
    target: str | None = None,
) -> Section:
    blocks, charts = bullets(said), []
    if drawable := portrait.drawable:
        example = next((c for c in drawable if c.name != target and not c.two_valued), drawable[0])
        charts = [
            scaling.boxes(portrait, example),
            scaling.z_scores(portrait, example),
            scaling.min_max(portrait, locate),
        ]
    blocks.append(Gallery([*charts, scaling.scalers(errors)]))
    if portrait.sample_rows < portrait.rows:
        sample = f"the z-scores' bars from a sample of {portrait.sample_rows:,}"
        blocks += notes(f"Box plots come from all {portrait.rows:,} rows, and {sample}.")
    return Section("Scaling", ideas.SCALING, blocks)


def change_blocks(changes: Sequence[tuple[Change, Sequence[Panel]]]) -> list[Block]:
    """Each transform under its own heading, and all but the first few folded away."""
    groups: list[list[Block]] = [
        [
            Text(f"{change.column} → {change.term}", "heading"),
            Gallery([Chart("transforms", panels, len(panels))]),
        ]
        for change, panels in changes
    ]
    first, rest = groups[:_OPEN_CHANGES], groups[_OPEN_CHANGES:]
    title = counted(len(rest), "more transform")
    return [*(b for group in first for b in group), *folded(title, [b for g in rest for b in g])]
