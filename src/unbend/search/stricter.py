"""The error forward in time or on new units, where the table has them and the folds ignore them."""

from collections.abc import Iterator
from contextlib import suppress

from unbend.errors import UnbendError
from unbend.inference.finding import listed
from unbend.options import FoldOptions
from unbend.passes.blocks import Block
from unbend.passes.folds import Folds, group_folds, plan_folds
from unbend.passes.source import MemorySource
from unbend.search.assessment import CrossValidation, assess_on
from unbend.search.learn import Learned
from unbend.search.repeats import hidden_units
from unbend.search.survey import survey
from unbend.search.training import Training

_FOLDS = 5
_MOST_SCANNED = 100


def stricter_errors(learned: Learned) -> tuple[CrossValidation, ...]:
    """On the sample alone."""
    problem, found = learned.problem, []
    for sample, folds, scheme, advice in _splits(learned):
        source = MemorySource(sample)
        with suppress(UnbendError):  # All rows fall in one fold.
            training = Training(source, survey(problem, source), sample)
            found.append(assess_on(learned, training, folds, scheme, advice).cv)
    return tuple(found)


def _splits(learned: Learned) -> Iterator[tuple[Block, Folds, str, str]]:
    problem, sample = learned.problem, learned.training.sample
    given = problem.options.folds
    if given.group is not None or given.time is not None:
        return
    if (time := problem.likely_time) is not None:
        dated, options = sample.where(~sample.missing(time)), FoldOptions(folds=_FOLDS, time=time)
        with suppress(UnbendError):  # There is but one time.
            folds = plan_folds(MemorySource(dated), options)
            yield dated, folds, options.scheme, f'To predict the future, add --time "{time}".'
    source = MemorySource(sample)
    if (group := problem.likely_group) is not None:
        folds, advice = group_folds(source, (group,), _FOLDS, given.seed), f'add --group "{group}"'
        yield sample, folds, FoldOptions(group=group).scheme, f"To predict new groups, {advice}."
    elif not problem.repeated and (
        units := hidden_units(sample, problem.predictors[:_MOST_SCANNED])
    ):
        names = listed([f'"{name}"' for name in units])
        advice = (
            "If such rows are one unit and you will predict new units, give --group their name."
        )
        scheme = f"folds that keep rows with the same {names} together"
        yield sample, group_folds(source, units, _FOLDS, given.seed), scheme, advice
