"""The means toward which levels shrink are constant within a level, so they join its effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unbend.engine.estimate import Estimate
from unbend.engine.parts import Part, assemble
from unbend.passes.blocks import Floats, Ints
from unbend.terms.design import Lookup


def _means(parts: Sequence[Part]) -> Iterator[tuple[int, Lookup, range | None]]:
    """Each such column, its variable, and its category's indicators unless that is absorbed."""
    spans = assemble(parts).spans
    coded = {p.columns: span for p, span in zip(parts, spans, strict=True) if p.role == "levels"}
    for part, span in zip(parts, spans, strict=True):
        if part.role == "means" and isinstance(variable := part.variables[0], Lookup):
            yield span.start, variable, coded.get(part.columns)


def without_means(parts: Sequence[Part], kept: Ints, root: Floats) -> tuple[Ints, Floats]:
    """A root of the leverage, for the columns that remain."""
    root = root.copy()
    means = []
    for column, variable, indicators in _means(parts):
        means.append(column)
        if indicators and column in kept:  # Ridge keeps every column, so they are in place.
            root[indicators] += np.outer(variable.values, root[column])
    stays = ~np.isin(kept, means)
    return kept[stays] - np.searchsorted(means, kept[stays]), root[stays]


def fold_means(parts: Sequence[Part], found: Estimate) -> tuple[tuple[Part, ...], Estimate]:
    if not (means := list(_means(parts))):
        return tuple(parts), found
    solution = found.solution
    absorption = found.absorption
    slopes = solution.slopes.copy()
    effects = absorption.effects.copy() if absorption else np.zeros((0, len(slopes) + 1))
    sources = [variable.source for variable in found.spec.absorbed]
    for column, variable, indicators in means:
        by_level = slopes[column] * np.array(variable.values)
        effects[:, -1] -= slopes[column] * effects[:, column]
        if indicators:
            slopes[indicators] += by_level
            effects[:, -1] += effects[:, indicators] @ by_level
        elif absorption:
            span = absorption.solver.crosstab.spans[sources.index(variable.source)]
            effects[span, -1] += by_level
    stay = np.setdiff1d(np.arange(len(slopes)), [column for column, *_ in means])
    both = np.append(stay, len(slopes))
    kept, root = without_means(parts, solution.kept, solution.root)
    own = {name: getattr(solution, name)[stay] for name in ("aliased", "centre", "df")}
    solution = replace(solution, slopes=slopes[stay], kept=kept, root=root, penalties=None, **own)
    if absorption:
        selected = absorption.before.select(both), absorption.moments.select(both)
        absorption = type(absorption)(
            *selected, absorption.solver, absorption.sums[:, both], effects[:, both]
        )
    parts = tuple(part for part in parts if part.role != "means")
    spec = replace(found.spec, design=assemble(parts, found.spec.design.offset))
    moments = found.moments.select(both)
    return parts, replace(
        found, spec=spec, solution=solution, moments=moments, absorption=absorption
    )
