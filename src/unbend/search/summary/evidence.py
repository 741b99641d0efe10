"""The arrays behind the report's charts."""

from unbend.findings.evidence import Transformed
from unbend.model.model import Model
from unbend.passes.blocks import Floats
from unbend.search.assess import Assessment
from unbend.search.inputs.numbers import bend_values
from unbend.search.learn import Learned


def transformed_numbers(learned: Learned) -> dict[str, Transformed]:
    return {
        n.column: Transformed(n.column, n.label(bend), n.values, bend_values(bend, n.values))
        for n, bend in learned.chosen.bends.items()
    }


def actual_and_predicted(
    learned: Learned, model: Model, assessment: Assessment | None
) -> tuple[Floats, Floats]:
    if assessment:
        return assessment.actual, assessment.predicted
    return learned.chosen.form.y, model.mean(learned.training.sample)
