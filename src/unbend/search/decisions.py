"""The decisions on scaling, transforms and the penalty, each with its measured reason."""

from collections.abc import Iterator, Mapping, Sequence

from unbend.inference.finding import listed, rounded
from unbend.search.alternatives import Alternative, ScalingError
from unbend.search.decision import Decision, higher
from unbend.search.learn import Learned
from unbend.search.picks import Picks
from unbend.tables.wording import counted
from unbend.terms.names import plain_label

_WORDS = {
    "none": "least squares",
    "enet": "elastic net",
    "mean": "the mean alone",
    "sqrt": "square root",
}
_SCALINGS = {"none": "unscaled", "zscore": "z-scores", "minmax": "min-max", "robust": "robust"}


def scale(learned: Learned, picks: Picks, errors: Sequence[ScalingError]) -> Decision:
    penalized = picks.penalty not in ("none", "mean")
    choice = learned.problem.options.penalty.scale if penalized else "none"
    if not errors:
        return Decision("scale", None, choice, None, "Not needed: there is no column to scale.")
    plain = " to ".join(sorted({rounded(error.without_penalty, 4) for error in errors}))
    ridge = {_SCALINGS[error.scaling]: rounded(error.with_ridge, 4) for error in errors}
    each = ", ".join(f"{name} {rmse}" for name, rmse in ridge.items())
    found = [error.with_ridge for error in errors]
    if alike := max(found) <= 1.001 * min(found):
        each = f"about {ridge['robust']} under all four scalings"
    if not penalized:
        reason = f"Not needed: no scaling changes a least-squares fit (RMSE {plain})."
        reason += " Here it barely changes ridge." if alike else f" It changes ridge: {each}."
        return Decision("scale", None, choice, None, reason)
    lead = (
        "None, as you asked"
        if choice == "none"
        else f"{_SCALINGS[choice]}, so that the penalty ignores units"
    )
    subject = "Simple ridge's RMSE" if picks.form == "flexible" else "Ridge's RMSE"
    reason = f"{lead[0].upper()}{lead[1:]}. {subject}: {each}; with no penalty, {plain} every way."
    return Decision("scale", None, choice, None, reason)


def transforms(
    learned: Learned, picks: Picks, tried: Mapping[str, Sequence[Alternative]]
) -> Iterator[Decision]:
    curved = {share.columns[0] for share in picks.notable if share.kind == "curve"}
    used = set(learned.equation.model.design.columns)
    bends = {n: bend for n, bend in learned.choice.chosen.bends.items() if n.column in used}
    for number, bend in bends.items():
        name, term = number.column, number.label(bend)
        if bend is not None:
            plain, chosen = tried[name][0], next(each for each in tried[name] if each.chosen)
            skew = f"Skew {number.skews[0]:.1f} -> {chosen.skewness:.1f}".replace("-0.0", "0.0")
            reason = f"{name} -> {plain_label(term)}. {skew}; without it"
            reason += " the simple error" if picks.form == "flexible" else " the error"
            yield Decision(
                "transform", name, bend.name, term, f"{reason} is {higher(plain.against_chosen)}."
            )
        elif name in curved:
            reason = f"{name} gets a curve: no named transform follows its bend."
            yield Decision("transform", name, "curve", f"curve({term})", reason)
        else:
            yield Decision(
                "transform", name, "none", term, _why_straight(learned, len(number.bends))
            )
    if not bends:
        reason = "None in the equation." if learned.inputs.numbers else "No numeric column to try."
        yield Decision("transform", None, "none", None, reason)


def _why_straight(learned: Learned, forms: int) -> str:
    if learned.problem.options.shape == "linear":
        return "Left as it is, as --shape linear asks."
    if forms == 1:
        return "Left as it is: dates, and columns of two values, take no transform."
    return "Left as it is: no transform gained more than chance would."


def target(learned: Learned, tried: Sequence[Alternative]) -> Decision:
    written, options = learned.problem.formula.response, learned.problem.options
    plain, chosen = tried[0], next(each for each in tried if each.chosen)
    if chosen is not plain:
        skew = f"Skew {plain.skewness:.1f} -> {chosen.skewness:.1f}".replace("-0.0", "0.0")
        gain = f"without it the error is {higher(plain.against_chosen)}"
        if plain.against_chosen.ratio <= 1:
            gain = "the errors nearly tie, and its residuals are more even"
        reason = f"{plain.term} -> {chosen.term}. {skew}; {gain}."
    elif len(tried) > 1:
        reason = f"Left as it is: {_errors_with(tried[1:])}."
    elif written.bare is None:
        reason = f"{written.label}, as written."
    elif options.shape == "linear":
        reason = "Left as it is, as --shape linear asks."
    elif options.penalty.lambda_ is not None or learned.problem.formula.offsets:
        reason = "Left as it is, since --lambda and offsets are in its units."
    else:
        reason = "Left as it is: it has only two values."
    return Decision("target", written.columns[0], chosen.choice, chosen.term, reason)


def regularize(learned: Learned, picks: Picks, tried: Sequence[Alternative]) -> Decision:
    fit, by_kind = learned.equation.fit, {each.choice: each for each in tried}
    terms = len((fit if picks.form == "flexible" else learned.choice.chosen.fit).slopes)
    rows = learned.training.survey.rows
    size = f"{counted(rows, 'row')} for {counted(terms, 'term')}"

    def errors_with(*kinds: str) -> str:
        return _errors_with([by_kind[kind] for kind in kinds if kind in by_kind])

    if picks.form == "mean":
        reason = f"To the mean alone, which nothing clearly beat: {errors_with('none', 'ridge')}."
    elif picks.form == "flexible":
        reason = f"Ridge, each curve and pair by its own evidence: {terms:,}"
        reason += f" terms count as {fit.df.sum():.0f}."
    elif learned.problem.options.penalty.kind is not None:
        strength = "" if fit.lambda_ is None else f", with λ = {fit.lambda_:.3g}"
        name = "None" if fit.kind == "none" else _word(fit.kind).capitalize()
        reason = f"{name}, as you asked{strength}: {size}."
    elif fit.kind == "none":
        reason = f"Not needed: {size}; {errors_with('ridge', 'lasso', 'enet')}"
        gains = any(each.against_chosen.upper < 1 for each in tried)
        reason += ", too little to choose it." if gains else "."
    else:
        strength = "" if fit.lambda_ is None else f" (λ = {fit.lambda_:.3g})"
        does = f"shrinks {counted(terms, 'term')} to the worth of {fit.df.sum():.1f}"
        does = does if fit.kind == "ridge" else f"keeps {len(fit.used):,} of {terms:,} terms"
        others = [kind for kind in ("none", "ridge", "lasso") if kind != fit.kind]
        reason = f"{_word(fit.kind).capitalize()}{strength} {does}; {errors_with(*others)}."
    return Decision("regularize", None, picks.penalty, None, reason)


def _errors_with(tried: Sequence[Alternative]) -> str:
    """Those that tie with the chosen one are named together."""
    tied = [_word(each.choice) for each in tried if each.against_chosen.tie]
    clear = [each for each in tried if not each.against_chosen.tie]
    found = [f"{higher(each.against_chosen)} with {_word(each.choice)}" for each in clear]
    clauses = [f"the error is {listed(found)}"] if found else []
    if tied:
        clauses.append(f"{listed(tied)} {'ties' if len(tied) == 1 else 'tie'}, within noise")
    return "; ".join(clauses)


def stability(decision: Decision, folds: Sequence[Picks]) -> float | None:
    if not folds or decision.topic in ("clean", "scale"):
        return None
    if decision.topic == "transform":
        if decision.column is None:
            return None
        made = [picks.transforms.get(decision.column, "none") for picks in folds]
    else:
        made = [picks.target if decision.topic == "target" else picks.penalty for picks in folds]
    return made.count(decision.choice) / len(made)


def _word(choice: str) -> str:
    return _WORDS.get(choice, choice)
