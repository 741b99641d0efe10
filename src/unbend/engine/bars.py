"""From what a formula has after its bars to a `Spec`; and the options that cannot go with that."""

from collections.abc import Sequence
from dataclasses import replace

from unbend.engine.request import Request
from unbend.engine.spec import Instruments, RandomEffects, Spec
from unbend.errors import UnbendError
from unbend.model.likelihood import Likelihood
from unbend.tables.roles import names_a_grouping
from unbend.terms.design import Design, Lookup
from unbend.terms.expressions import Column
from unbend.terms.formula import Formula
from unbend.terms.groupings import Loadings
from unbend.terms.names import quote

MOST_LOADINGS = 12  # Of a grouping. Its parameters grow with the square of this.


def require_supported(formula: Formula, likelihood: Likelihood, request: Request) -> None:
    if not formula.sides:
        return
    what = "Random effects" if formula.random else "Instruments"
    if not likelihood.constant_curvature:
        asked = f"--family {likelihood.name}" + f" --link {request.family.link}" * likelihood.linear
        asked = "--quantile" if request.family.quantile else "Surv()" if formula.censored else asked
        way = "Transform the response, as in log(y)"
        if formula.random:
            way += "; or leave out the random term, and give its column to --cluster"
        raise UnbendError(f"{what} work with least squares, and not with {asked}. {way}.")
    if request.penalized:
        raise UnbendError(f"{what} cannot be combined with a penalty; leave out --penalty.")
    lagged = any(
        node.lag for each in (formula.response, *formula.variables) for node in each.walk()
    )
    if formula.random and lagged and not (request.folds.group or request.folds.time):
        raise UnbendError(
            "A lag would run from one level's last row into the next level's first. Give --group"
            f" {quote(formula.groupings[0][0])} if each level is a series, or --time if all the"
            " rows are one."
        )
    if formula.random and request.errors != "classical":
        raise UnbendError(
            "With random effects, the errors come from the model's own variances. Leave out --se"
            " and --cluster, or else the random terms."
        )


def with_bars(
    spec: Spec, formula: Formula, sides: Sequence[Design], groupings: Sequence[Lookup]
) -> Spec:
    """`sides` and `groupings` are the formula's, as they were learned."""
    if not formula.random:
        instruments = _instruments(spec.design, sides[0]) if sides else None
        return replace(spec, absorbed=tuple(groupings), instruments=instruments)
    random = []
    for columns, grouping in zip(formula.groupings, groupings, strict=True):
        terms = zip(formula.random, sides, strict=True)
        loadings = Loadings(tuple(side for term, side in terms if {*term.grouping} == {*columns}))
        if len(loadings.names) > MOST_LOADINGS:
            raise UnbendError(
                f"Each level of {grouping.label} would have {len(loadings.names):,} random effects,"
                f" and the limit is {MOST_LOADINGS}. For a category, write (1 | group/category)."
            )
        random.append(RandomEffects(grouping, loadings))
    # As lme4 lists them.
    return replace(spec, random=tuple(sorted(random, key=lambda r: -len(r.grouping.levels))))


def _instruments(design: Design, exogenous: Design) -> Instruments:
    own, given = (
        [{each.variables[i].label for i in term.variables} for term in each.terms]
        for each in (design, exogenous)
    )
    excluded = exogenous.only([k for k, term in enumerate(given) if term not in own])[0]
    endogenous = design.only([k for k, term in enumerate(own) if term not in given])[1]
    return Instruments(excluded, tuple(endogenous))


def ivreg_reading(formula: Formula, absorbed: Sequence[Lookup]) -> str:
    """R's ivreg reads "y ~ d + x | z + x" as an instrument z for d, and this reads it as absorbed
    effects. Where the first may have been meant, a sentence that names both. If the second makes
    no sense, it is an error."""
    after = {each.label: each for each in absorbed}
    terms = [":".join(formula.variables[i].label for i in term) for term in formula.terms]
    exogenous = [term for term in terms if term in after]
    endogenous = [term for term in terms if term not in after]
    instruments = [each for label, each in after.items() if label not in terms]
    if formula.said_levels or formula.exogenous or not 0 < len(endogenous) <= len(instruments):
        return ""
    if any(map(_is_plainly_levels, instruments)):
        return ""
    sides = (exogenous, endogenous, [each.label for each in instruments])
    meant = "{} ~ {} | {} ~ {}".format(
        formula.response.label, *(" + ".join(each) or "1" for each in sides)
    )
    said = (
        f'Here "| {" + ".join(after)}" absorbs a fixed effect for each value. If you meant'
        f' instruments, as ivreg spells them, write "{meant}". If you meant fixed effects, put'
        " factor() around those after the bar."
    )
    numbers = (each.levels for each in instruments if isinstance(each.source, Column))
    if exogenous or any(float(level) % 1 for levels in numbers for level in levels):
        raise UnbendError(f"The bar can be read in two ways. {said}")
    return said


def _is_plainly_levels(grouping: Lookup) -> bool:
    many_names = isinstance(grouping.source, str) and len(grouping.levels) > 2
    return many_names or len(grouping.columns) > 1 or names_a_grouping(grouping.columns[0])
