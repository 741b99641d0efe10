"""The verdict of `fit`: one screen, then the effects and the checks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from unbend.findings.effects import EffectSummary
from unbend.inference.finding import listed, rounded
from unbend.inference.paired import Ratio
from unbend.render.effects import effect_table, scenario_lines
from unbend.render.equation import equation_pieces
from unbend.render.findings import finding_lines
from unbend.render.terminal import WIDTH, titled, width, wrap
from unbend.search.assessment import CrossValidation
from unbend.search.decision import Decision, higher, percent
from unbend.search.verdict import Verdict
from unbend.tables.wording import counted

_MARGIN = 12
_MOST_TERMS = 12
_MOST_PER_TOPIC = {"clean": 6, "transform": 2}


def verdict_text(verdict: Verdict, effects: EffectSummary) -> str:
    rows = [wrap(text, title.ljust(_MARGIN)) for title, text in decision_rows(verdict)]
    title, pieces = shown_equation(verdict, _MOST_TERMS)
    sections = [
        [line for sentence in headline(verdict) for line in wrap(sentence)],
        [line for lines in rows for line in lines],
        [*(wrap(title) if title else []), *_joined(pieces)],
        effect_table(verdict.model, effects),
        scenario_lines(verdict.model, effects),
        titled("Checks:", finding_lines([f for f in verdict.diagnosis.findings if f.flagged])),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def headline(verdict: Verdict) -> list[str]:
    """The sentences that lead: whether the columns predict at all, and how well."""
    cv, against, sentences = verdict.cv, verdict.chosen_against_mean, []
    hints: list[str] = []
    target = listed([f'"{name}"' for name in verdict.model.target.columns])
    if verdict.shape == "mean" or against.upper >= 1:
        # A mistyped value is then the likelier story, so it is told along with the bad news.
        hints = [d.reason for d in verdict.decisions if d.choice == "warn" and not d.column]
    if verdict.shape == "mean":
        sentences.append(f"These columns predict nothing: no equation beat the mean of {target}.")
    elif against.upper >= 1:
        sentences.append(
            f"The equation does not clearly beat the mean of {target} alone: its error is"
            f" {_compared(against)}."
        )
    sentences += hints
    if cv is None:
        sentences.append(
            f"Held-out error was not measured (--no-assess); {counted(verdict.rows, 'row')}."
        )
    else:
        explained = "The" if cv.r_squared is None else f"Held-out R² is {cv.r_squared:.2f}; the"
        sentences += [
            f"Held-out error (RMSE) {_against_plain(cv)}.",
            f"{explained} mean alone errs by {rounded(cv.mean_rmse, 4)}."
            f" 95% intervals held {cv.coverage:.0%} of {counted(cv.rows, 'row')}, in {cv.scheme}.",
        ]
    for strict in verdict.stricter_cv:
        useless = ", and no clear gain on the mean alone" * (strict.against_mean.upper >= 1)
        error = f"In {strict.scheme}, it is {_against_plain(strict)}{useless}."
        sentences.append(f"{error} {strict.advice}")
    if verdict.search_rows < verdict.rows:
        sentences.append(
            f"Choices, intervals and their coverage come from a sample of {verdict.search_rows:,}"
            f" rows; coefficients from all {verdict.rows:,}."
        )
    return sentences


def decision_rows(verdict: Verdict, limit: bool = True) -> Iterator[tuple[str, str]]:
    """A topic, or nothing under the same topic, beside each reason."""
    folds = verdict.cv.folds if verdict.cv else 0
    for topic, group in groupby(verdict.decisions, key=lambda decision: decision.topic):
        found = list(group)
        texts = (
            _transforms(verdict, found, folds)
            if topic == "transform"
            else [_reason(d, folds) for d in found]
        )
        if limit and len(texts) > (most := _MOST_PER_TOPIC.get(topic, 1)) + 1:
            texts[most:] = [f"And {len(texts) - most:,} more; --json and --report have them all."]
        yield from zip([topic.capitalize(), *[""] * len(texts)], texts, strict=False)
    if shape := _shape(verdict):
        yield "Shape", shape


def shown_equation(verdict: Verdict, most: int | None = None) -> tuple[str, list[str]]:
    """The model's equation; or, if it is flexible, the simple one under a title that says so."""
    simple, cost = verdict.simple, verdict.simple_against_flexible
    if simple is None or cost is None:
        return "", equation_pieces(verdict.learned.equation, most)
    title = "The model is flexible. --shape simple makes its own choices and gives this equation,"
    return f"{title} whose error is {higher(cost)}:", equation_pieces(simple, most)


def _against_plain(cv: CrossValidation) -> str:
    figures = f"{rounded(cv.rmse, 4)}, against {rounded(cv.baseline_rmse, 4)} for plain regression"
    return f"{figures}: {_compared(cv.against_baseline)}"


def _compared(found: Ratio) -> str:
    def change(ratio: float) -> str:
        return (
            f"{percent(ratio)} {'higher' if ratio > 1 else 'lower'}"
            if ratio < 100
            else "far higher"
        )

    if abs(found.ratio - 1) < 0.0005:
        return "the same"
    if found.tie:
        return (
            f"{change(found.ratio)}, within noise ({change(found.lower)} to {change(found.upper)})"
        )
    near, far = sorted((found.lower, found.upper), key=lambda ratio: abs(ratio - 1))
    return f"{change(found.ratio)} ({percent(near)} to {percent(far)})"


def _reason(decision: Decision, folds: int) -> str:
    lead = "Warning: " * (decision.choice == "warn")
    if decision.stability is None:
        return lead + decision.reason
    return f"{decision.reason} [{round(decision.stability * folds)}/{folds} folds agree]"


def _transforms(verdict: Verdict, decisions: Sequence[Decision], folds: int) -> list[str]:
    """Those that matter most come first. Curves are named under the shape."""
    tried = verdict.alternatives.transforms
    changed = [each for each in decisions if each.column in tried]
    changed.sort(key=lambda each: -tried[each.column or ""][0].rmse)
    if changed or len(decisions) == 1:
        return [_reason(each, folds) for each in changed or decisions]
    if any(each.choice == "curve" for each in decisions):
        return ["No named transform helps, but curves do."]
    reason = max((each.reason for each in decisions), key=lambda text: "chance" in text)
    return [reason.replace("Left as it is", "Columns left as they are")]


def _shape(verdict: Verdict) -> str:
    picks, cost = verdict.picks, verdict.simple_against_flexible
    if cost is None or picks.form == "mean":
        return ""
    if picks.form == "flexible":
        curves = [share.columns[0] for share in picks.notable if share.kind == "curve"]
        pairs = [" × ".join(share.columns) for share in picks.notable if share.kind == "pair"]
        named = [
            f"{kind}: {listed(names)}."
            for kind, names in (("Curves", curves), ("Pairs", pairs))
            if names
        ]
        text = f"Flexible. {' '.join(named) or 'Its curves and pairs are all slight.'}"
    else:
        gain = Ratio(1 / cost.ratio, 1 / cost.upper, 1 / (cost.lower or 1e-300), cost.std_error)
        text = f"Simple: with curves and pairs the error is {higher(gain)}."
    if verdict.assessment is None:
        return text
    agree = [(p.form == "flexible") == (picks.form == "flexible") for p in verdict.assessment.picks]
    return f"{text} [{sum(agree)}/{len(agree)} folds agree]"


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
