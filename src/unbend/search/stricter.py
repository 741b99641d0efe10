"""The error forward in time or on new units, where the table has them and the folds ignore them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from unbend.errors import UnbendError
from unbend.findings.summary import HeldOutError, Scheme
from unbend.options import FoldOptions
from unbend.passes.blocks import Block
from unbend.passes.folds import Folds, group_folds, plan_folds
from unbend.passes.sample import in_sample
from unbend.passes.source import MemorySource
from unbend.search.assess import OuterFolds
from unbend.search.inputs.repeats import hidden_units
from unbend.search.inputs.training import Training
from unbend.search.procedure import Selected
from unbend.search.summary.symptoms import likely_labels

_MOST_SCANNED = 100
_LEAST_UNITS = 30


def stricter_errors(selected: Selected, given: Training) -> tuple[HeldOutError, ...]:
    """On some thousands of rows at most."""
    problem = selected.problem
    found = []
    for sample, folds, scheme in _splits(selected, given.sample):
        sample = sample.where(
            in_sample(sample.positions, problem.settings.stricter_rows / len(sample))
        )
        with suppress(UnbendError):  # All rows fall in one fold.
            test = OuterFolds(problem, Training.of(problem, sample), folds, scheme)
            found.append(test.assessment(selected, test.run()).cv)
    return tuple(found)


def overruling(cv: HeldOutError | None, stricter: Sequence[HeldOutError]) -> HeldOutError | None:
    """The first of the stricter errors on which a clear gain of the shuffled folds is gone."""

    def gone(shuffled: HeldOutError, strict: HeldOutError) -> bool:
        return any(
            before.upper < 1 and after.upper >= 1 and 1 - after.ratio < (1 - before.ratio) / 3
            for before, after in (
                (shuffled.against_baseline, strict.against_baseline),
                (shuffled.against_mean, strict.against_mean),
            )
        )

    return next(
        (each for each in stricter if cv and gone(cv.believed or cv, each.believed or each)), None
    )


def _splits(selected: Selected, sample: Block) -> Iterator[tuple[Block, Folds, Scheme]]:
    problem = selected.problem
    given = problem.options.folds
    count = problem.settings.stricter_folds
    if given.group is not None or given.time is not None:
        return
    if (time := problem.likely_time) is not None:
        dated = sample.where(~sample.missing(time))
        with suppress(UnbendError):  # There is but one time.
            folds = plan_folds(MemorySource(dated), FoldOptions(folds=count, time=time))
            yield dated, folds, Scheme("time", 0, (time,))
    if (group := problem.likely_group) is not None:
        scheme = Scheme("group", 0, (group,))
    elif not problem.repeated and (units := _units(selected, sample)):
        scheme = Scheme("units", 0, units)
    else:
        return
    yield sample, group_folds(MemorySource(sample), scheme.columns, count, given.seed), scheme


def _units(selected: Selected, sample: Block) -> tuple[str, ...]:
    """One number whose values each have an effect of their own, or two that repeat together."""
    labels = [each for each in likely_labels(selected) if each.values >= _LEAST_UNITS]
    if labels:
        return (max(labels, key=lambda each: each.share).column,)
    return hidden_units(sample, selected.problem.predictors[:_MOST_SCANNED])
