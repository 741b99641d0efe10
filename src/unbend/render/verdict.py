"""The verdict of `fit`, on one screen: how good, what matters, and what was decided."""

from collections.abc import Iterable, Sequence

from unbend.findings import decisions as facts
from unbend.findings.effects import EffectSummary
from unbend.findings.summary import FitSummary
from unbend.model.model import Model
from unbend.render.cleaning import why_left_out, worded_cleaning
from unbend.render.decisions import answers
from unbend.render.effects import effect_table, scenario_lines
from unbend.render.equation import about_equation, model_pieces
from unbend.render.findings import Finding, finding_lines
from unbend.render.forecast import besides_time, forecast_topics, forecast_warnings
from unbend.render.held_out import headline
from unbend.tables.wording import counted, listed, quoted
from unbend.terminal import WIDTH, titled, width, wrap

_MARGIN = 13
_LINES = 45
_LEAST_COVERAGE = 0.88
_COSTLY = 1.1  # Times plain regression's error.
EFFECT_LENGTHS = (5, 2), (5, 1), (3, 1)  # The most columns, and the most lines for one.
# Until the verdict fits: which of those, and the most steps of cleaning, terms and checks.
_ALLOWANCES = (0, 6, 12, 7), (0, 4, 12, 2), (0, 3, 8, 1), (1, 3, 8, 1), (1, 2, 5, 0), (2, 1, 3, 0)


def verdict_text(
    summary: FitSummary, model: Model, effects: Sequence[EffectSummary], checks: Sequence[Finding]
) -> str:
    """`effects` has each of EFFECT_LENGTHS. Only what was asked for can overrun the screen."""
    lead = _wrapped([*headline(summary), *warnings(summary)])
    for length, steps, terms, findings in _ALLOWANCES:
        table = effect_table(model, besides_time(summary, effects[length]))
        decided = _under_topics(topics(summary, steps))
        equation = [*_joined(model_pieces(summary, terms)), *_wrapped(about_equation(summary))]
        sections = [
            each for each in (lead, table, decided, equation, _checks(checks, findings)) if each
        ]
        if sum(len(lines) + 1 for lines in sections) <= _LINES + 1:
            break
    sections.insert(1 + bool(table), scenario_lines(model, effects[0]))
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def topics(summary: FitSummary, most_cleaned: int) -> dict[str, list[str]]:
    steps = {"Cleaned": _cleaned(summary, most_cleaned)}
    return forecast_topics(summary) | answers(summary) | steps


def _under_topics(said: dict[str, list[str]]) -> list[str]:
    return [
        line
        for topic, sentences in said.items()
        for k, sentence in enumerate(sentences)
        for line in wrap(sentence, ("" if k else topic).ljust(_MARGIN))
    ]


def _checks(checks: Sequence[Finding], most: int) -> list[str]:
    flagged = [each for each in checks if each.flagged]
    lines = finding_lines(flagged[:most])
    if rest := len(flagged[most:]):
        checks_left = counted(rest, "more check" if most else "check")
        lines += wrap(f"{checks_left} found something to look at; see --report or --json.", "!  ")
    return titled("Checks", lines)


def warnings(summary: FitSummary) -> list[str]:
    leaks = [fact for fact in summary.cleaning if isinstance(fact, facts.Leak)]
    wild = [fact for fact in summary.cleaning if isinstance(fact, facts.WildRows)]
    said = [worded_cleaning(fact).reason for fact in leaks[:1]]
    if others := [quoted(name) for leak in leaks[1:] for name in leak.columns]:
        said[0] += f" The same goes for {listed(others)}."
    said += [*forecast_warnings(summary), *_too_narrow(summary), *_unstored(summary)]
    return [f"Warning: {text}" for text in (*said, *(worded_cleaning(w).reason for w in wild))]


def _too_narrow(summary: FitSummary) -> list[str]:
    """Beyond chance. A forecast has a warning of its own."""
    cv = summary.leading
    if cv is None or cv.coverage is None or (cv.scheme.kind == "time" and not summary.overruling):
        return []
    if cv.coverage >= min(_LEAST_COVERAGE, 0.95 - 3 * (0.95 * 0.05 / cv.rows) ** 0.5):
        return []
    return ["The intervals are too narrow for such rows, so plan on a wider range than they give."]


def _unstored(summary: FitSummary) -> list[str]:
    """Plain regression has an effect for every level, so this may be why it wins."""
    cv = summary.cv.shown if summary.cv else None
    names = [
        fact.column
        for fact in summary.cleaning
        if isinstance(fact, facts.RareLevels)
        or (isinstance(fact, facts.ColumnLeftOut) and fact.cause == "rare_levels")
    ]
    if not names or cv is None or cv.against_baseline.ratio < _COSTLY:
        return []
    options = " ".join(f"--keep {quoted(name)}" for name in names[:3])
    return [
        "Unlike plain regression, the model stores no level of one or two rows, which may name a"
        f" person. If the model file may hold them, try {options}."
    ]


def _cleaned(summary: FitSummary, most: int) -> list[str]:
    """Like steps share a sentence. What changes the rows or needs an answer comes first."""
    kinds: dict[type, list[facts.Cleaning]] = {kind: [] for kind in _FIRST}
    for fact in summary.cleaning:
        if not isinstance(fact, facts.Leak | facts.WildRows):
            kinds.setdefault(type(fact), []).append(fact)
    said = [sentence for alike in kinds.values() if alike for sentence in _together(alike)]
    if summary.search_rows < summary.rows:
        sample = f"{summary.search_rows:,} of the {summary.rows:,} rows"
        said.append(f"Made its choices on a sample: {sample}.")
    if len(said) > most + 1:
        said[most:] = [
            f"And {len(said) - most:,} more, in the JSON and under The data in the report."
        ]
    return said or [f"Nothing. All {counted(summary.rows, 'row')} were used as they are."]


_FIRST = (
    facts.RowsSetAside,
    facts.RowsLeftOut,
    facts.LikelyLabel,
    facts.StrayValues,
    facts.ColumnLeftOut,
    facts.ColumnsScreened,
    facts.CellsFilled,
    facts.KeptDespiteRole,
    facts.ReadingNote,
    facts.CopiedRows,
)


def _together(alike: Sequence[facts.Cleaning]) -> list[str]:
    each = [worded_cleaning(fact) for fact in alike]
    names = listed([quoted(decision.column or "") for decision in each])
    if len(alike) > 1:
        match alike[0]:
            case facts.ColumnLeftOut():
                return _left_out([f for f in alike if isinstance(f, facts.ColumnLeftOut)])
            case facts.ReadingNote():
                return _noted([f for f in alike if isinstance(f, facts.ReadingNote)])
            case facts.CellsFilled():
                return [f"Filled empty cells in {names}."]
            case facts.RareLevels(least_rows=least):
                said = f"Counted levels with under {least} rows as average, in {names}"
                return [f"{said}; --keep stores them."]
            case facts.ManyLevels():
                return [f"Gave an effect to each of the many levels of {names}."]
    return [decision.reason for decision in each]


def _left_out(columns: Sequence[facts.ColumnLeftOut]) -> list[str]:
    if len(columns) > 3:
        return [f"Left out {listed([quoted(each.column) for each in columns])}; --json says why."]
    reasons = (f"{quoted(each.column)}, {why_left_out(each)}" for each in columns)
    return [f"Left out {'; '.join(reasons)}."]


def _noted(notes: Sequence[facts.ReadingNote]) -> list[str]:
    """Columns that were read in the same way share a note."""
    columns: dict[str, list[str]] = {}
    for note in notes:
        name = quoted(note.column or "")
        text = note.text.removeprefix(f"{name}: ")
        columns.setdefault(text, []).extend([name] * (text != note.text))
    return [f"{listed(names)}: {text}" if names else text for text, names in columns.items()]


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [line for text in paragraphs if text for line in wrap(text)]


def _joined(pieces: Sequence[str]) -> list[str]:
    """Lines break between terms where they can."""
    lines = wrap(pieces[0], indent=4)
    for piece in pieces[1:]:
        added = wrap(piece, " " * 4, 6)
        if len(added) == 1 and width(lines[-1] + added[0]) - 3 <= WIDTH:
            lines[-1] += added[0][3:]
        else:
            lines += added
    return lines
