"""The arrays behind the report's charts."""

import numpy as np

from unbend.findings.evidence import ChanceGroups, Transformed
from unbend.model.model import Model
from unbend.passes.blocks import Floats
from unbend.search.assess import Assessment
from unbend.search.inputs.numbers import transformed
from unbend.search.procedure import Selected

_MOST_GROUPS = 10
_GROUP_ROWS = 20
_Z = 1.96


def transformed_numbers(selected: Selected) -> dict[str, Transformed]:
    return {
        n.column: Transformed(
            n.column, n.label(transform), n.values, transformed(transform, n.values)
        )
        for n, transform in selected.chosen.transforms.items()
    }


def actual_and_predicted(
    selected: Selected, model: Model, assessment: Assessment | None
) -> tuple[Floats, Floats]:
    """Without targets beyond all that were fitted, since those were set aside."""
    y = selected.chosen.form.y
    if assessment is None:
        return y, model.mean(selected.training.sample)
    believed = (y.min() <= assessment.actual) & (assessment.actual <= y.max())
    return assessment.actual[believed], assessment.predicted[believed]


def chance_groups(actual: Floats, predicted: Floats) -> ChanceGroups:
    """The limits are Wilson's."""
    count = min(max(len(actual) // _GROUP_ROWS, 2), _MOST_GROUPS)
    # Ties are broken at random, since the table may be sorted by its target.
    order = np.lexsort((np.random.default_rng(0).random(len(actual)), -predicted))
    groups = np.array_split(order, count)
    rows = np.array([len(group) for group in groups])
    chance, seen = (np.array([x[group].mean() for group in groups]) for x in (predicted, actual))
    middle = (seen * rows + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * np.sqrt(seen * (1 - seen) * rows + _Z**2 / 4) / (rows + _Z**2)
    edges = np.append(0, np.cumsum(rows)) / len(actual)
    lift = seen / (actual.mean() or 1)
    return ChanceGroups(edges, chance, seen, middle - reach, middle + reach, lift)
