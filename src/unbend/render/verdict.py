"""The verdict of `fit`, on one screen: how good, what matters, and what was decided."""

from collections.abc import Iterable, Sequence

from unbend.findings import decisions as facts
from unbend.findings.effects import EffectSummary
from unbend.findings.summary import FitSummary
from unbend.inference.finding import Finding, listed
from unbend.model.model import Model
from unbend.render.cleaning import why_left_out, worded_cleaning
from unbend.render.decisions import answers
from unbend.render.effects import effect_table, scenario_lines
from unbend.render.equation import model_pieces, shorter_model
from unbend.render.findings import finding_lines
from unbend.render.forecast import besides_time, forecast_topics, forecast_warnings
from unbend.render.held_out import headline
from unbend.render.terminal import WIDTH, titled, width, wrap
from unbend.tables.wording import counted, quoted

_MARGIN = 13
_LINES = 45
_MOST_CLEANED = 6
_MOST_TERMS = 12


def verdict_text(
    summary: FitSummary, model: Model, effects: EffectSummary, checks: Sequence[Finding]
) -> str:
    """What was asked for by name is never cut. The rest is shortened until it fits the screen."""
    lead = _wrapped([*scope(summary), *headline(summary), *warnings(summary)])
    table, asked = (
        effect_table(model, besides_time(summary, effects)),
        scenario_lines(model, effects),
    )
    flagged = titled("Checks", finding_lines([each for each in checks if each.flagged]))
    for most in range(_MOST_CLEANED, 0, -1):
        topics = forecast_topics(summary) | answers(summary) | {"Cleaned": cleaned(summary, most)}
        decided = [
            line
            for topic, sentences in topics.items()
            for k, sentence in enumerate(sentences)
            for line in wrap(sentence, ("" if k else topic).ljust(_MARGIN))
        ]
        equation = _joined(model_pieces(summary, _MOST_TERMS * most // _MOST_CLEANED + 1))
        equation += _wrapped([shorter_model(summary)])
        sections = [lines for lines in (lead, table, decided, equation, flagged) if lines]
        if sum(len(lines) + 1 for lines in sections) <= _LINES + 1:
            break
    return "\n\n".join("\n".join(lines) for lines in [*sections, asked] if lines)


def scope(summary: FitSummary) -> list[str]:
    return [f"Only rows where {summary.where}."] if summary.where else []


def warnings(summary: FitSummary) -> list[str]:
    leaks = [fact for fact in summary.cleaning if isinstance(fact, facts.Leak)]
    wild = [fact for fact in summary.cleaning if isinstance(fact, facts.WildRows)]
    said = [worded_cleaning(fact).reason for fact in leaks[:1]]
    if others := [quoted(name) for leak in leaks[1:] for name in leak.columns]:
        said[0] += f" The same goes for {listed(others)}."
    said += forecast_warnings(summary)
    return [f"Warning: {text}" for text in (*said, *(worded_cleaning(w).reason for w in wild))]


def cleaned(summary: FitSummary, most: int) -> list[str]:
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
        said[most:] = [f"And {len(said) - most:,} more; --json and --report have them all."]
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
            case facts.CellsFilled():
                return [f"Filled empty cells in {names}."]
            case facts.RareLevels(least_rows=least):
                return [f"Counted levels with under {least} rows as average, in {names}."]
            case facts.ManyLevels():
                return [f"Gave an effect to each of the many levels of {names}."]
    return [decision.reason for decision in each]


def _left_out(columns: Sequence[facts.ColumnLeftOut]) -> list[str]:
    if len(columns) > 3:
        return [f"Left out {listed([quoted(each.column) for each in columns])}; --json says why."]
    reasons = (f"{quoted(each.column)}, {why_left_out(each)}" for each in columns)
    return [f"Left out {'; '.join(reasons)}."]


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
