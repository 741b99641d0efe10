"""The decisions on scaling, transforms and the penalty, each with its measured reason."""

from collections.abc import Iterator, Mapping, Sequence

from unbend.inference.finding import listed, rounded
from unbend.search.alternatives import Alternative, ScalingError
from unbend.search.decision import Decision, counted, higher
from unbend.search.learn import Learned
from unbend.search.picks import Picks

_WORDS = {
    "none": "no penalty",
    "enet": "elastic net",
    "mean": "the mean alone",
    "sqrt": "square root",
}


def scale(learned: Learned, picks: Picks, errors: Sequence[ScalingError]) -> Decision:
    choice = "none" if picks.penalty in ("none", "mean") else learned.problem.options.penalty.scale
    choice = "zscore" if picks.form == "flexible" else choice
    if not errors:
        return Decision("scale", None, choice, None, "Not needed: there is no column to scale.")
    plain = {rounded(error.without_penalty, 4) for error in errors}
    same = f"{' to '.join(sorted(plain))} every way"
    names = {"none": "unscaled", "zscore": "z-scores", "minmax": "min-max", "robust": "robust"}
    ridge = ", ".join(f"{names[e.scaling]} {rounded(e.with_ridge, 4)}" for e in errors)
    if picks.penalty in ("none", "mean"):
        reason = f"Not needed: no scaling changes a least-squares fit (RMSE {same})."
        return Decision("scale", None, choice, None, f"{reason} With ridge it can: {ridge}.")
    lead = (
        "None, as you asked"
        if choice == "none"
        else f"{names[choice].capitalize()}, for the penalty only"
    )
    subject = "The simple equation's RMSE" if picks.form == "flexible" else "RMSE"
    reason = f"{lead}. {subject} with ridge: {ridge}; with no penalty, {same}."
    return Decision("scale", None, choice, None, reason)


def transforms(
    learned: Learned, picks: Picks, tried: Mapping[str, Sequence[Alternative]]
) -> Iterator[Decision]:
    curved = {share.columns[0] for share in picks.notable if share.kind == "curve"}
    bends = learned.choice.chosen.bends
    for number, bend in bends.items():
        name, term = number.column, number.label(bend)
        if bend is not None:
            plain, chosen = tried[name][0], next(each for each in tried[name] if each.chosen)
            skew = f"Skew {number.skews[0]:.1f} -> {chosen.skewness:.1f}".replace("-0.0", "0.0")
            reason = f"{name} -> {term}. {skew}; without it"
            reason += " the simple equation's error" if picks.form == "flexible" else " the error"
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
        yield Decision("transform", None, "none", None, "No numeric column is free to transform.")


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
        reason = f"{plain.term} -> {chosen.term}. {skew}; without it the error is"
        reason += f" {higher(plain.against_chosen)}."
    elif len(tried) > 1:
        others = [f"{higher(t.against_chosen)} with {_word(t.choice)}" for t in tried[1:]]
        reason = f"Left as it is: the error is {listed(others)}."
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
    terms, rows = len(fit.slopes), learned.training.survey.rows
    size = f"{counted(rows, 'row')} for {counted(terms, 'term')}"

    def errors_with(*kinds: str) -> str:
        found = [
            f"{higher(by_kind[k].against_chosen)} with {_word(k)}" for k in kinds if k in by_kind
        ]
        return f"the error is {listed(found)}"

    if picks.form == "mean":
        reason = f"To the mean alone, which nothing beat: {errors_with('none', 'ridge', 'lasso')}."
    elif picks.form == "flexible":
        reason = f"Ridge, with a strength for each curve and pair set by its evidence: {terms:,}"
        reason += f" terms count as {fit.df.sum():.0f}."
    elif learned.problem.options.penalty.kind is not None:
        strength = "" if fit.lambda_ is None else f", with λ = {fit.lambda_:.3g}"
        reason = f"{_word(fit.kind).capitalize()}, as you asked{strength}: {size}."
    elif fit.kind == "none":
        reason = f"Not needed: {size}, and {errors_with('ridge', 'lasso', 'enet')}."
    else:
        strength = "" if fit.lambda_ is None else f" (λ = {fit.lambda_:.3g})"
        does = f"shrinks {counted(terms, 'term')} to the worth of {fit.df.sum():.1f}"
        does = does if fit.kind == "ridge" else f"keeps {len(fit.used):,} of {terms:,} terms"
        others = [kind for kind in ("none", "ridge", "lasso") if kind != fit.kind]
        reason = f"{_word(fit.kind).capitalize()}{strength} {does}; {errors_with(*others)}."
    return Decision("regularize", None, picks.penalty, None, reason)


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
