"""Which vocabulary a model or a search is spoken of in."""

from unbend.findings.decisions import YesNo
from unbend.findings.summary import FitSummary
from unbend.inference.agreement import own_likelihood
from unbend.model.families import Quantile
from unbend.model.model import Model
from unbend.render.own_targets import own_words
from unbend.render.targets import ChanceWords, TargetWords
from unbend.render.wording import term_words
from unbend.terms.expressions import Column, InLevels, LevelValue, Surv
from unbend.terms.inverse import spelt


def _label_words(label: str, yes_no: YesNo | None) -> TargetWords:
    if yes_no is None:
        return TargetWords(label)
    # A target that is a test says what it means itself.
    if term_words(label) != label and {yes_no.positive, yes_no.negative} == {"0", "1"}:
        return ChanceWords(term_words(label) + (" is false" if yes_no.positive == "0" else ""))
    return ChanceWords(f"{label} is {yes_no.positive}")


def search_words(summary: FitSummary, label: str | None = None) -> TargetWords:
    """Of what `fit` was asked to predict, or of the `label` under which it was fitted."""
    if summary.likelihood:
        named = label if label and isinstance(summary.likelihood, Quantile) else summary.target
        return own_words(named, summary.likelihood, summary.response)
    return _label_words(label or summary.target, summary.yes_no)


def model_words(model: Model) -> TargetWords:
    """Of what a model's `prediction` estimates."""
    if likelihood := own_likelihood(model):
        return own_words(target_name(model), likelihood, model.target)
    kind = ChanceWords if model.outcome.is_chance else TargetWords
    match model.target:
        case Column(name):
            return kind(name)
        case InLevels(name, (level,)) | LevelValue(str(name), (*_, level), (0.0, *_, 1.0)):
            return kind(f"{name} = {level}")
    if model.target != model.outcome.response:
        return kind(spelt(model.target))
    written = model.formula.partition(" ~ ")[0]
    if written.startswith("cbind("):
        return kind(model.target.columns[0])
    return kind(term_words(written) if model.outcome.is_chance else written)


def target_name(model: Model) -> str:
    match model.target:
        case Column(name) | Surv(Column(name)) | LevelValue(str(name) | Column(name)):
            return name
        case Surv(time):
            return spelt(time)
    if model.target != model.outcome.response:
        return spelt(model.target)
    return model.formula.partition(" ~ ")[0]


def is_date(model: Model, column: str) -> bool:
    return any(reading.name == column and reading.kind == "date" for reading in model.readings)
