"""The public functions. A keyword here declares the command's option of that name as well.

`unbend --help` reads this file, so each function imports its work only when it runs.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from unbend.api.calls import public
from unbend.api.predictor import LoadedModel
from unbend.errors import UnbendError
from unbend.options import (
    EffectOptions,
    ErrorKind,
    Extras,
    FamilyOptions,
    File,
    FitOptions,
    FoldCount,
    FoldOptions,
    Listing,
    Names,
    Notify,
    PenaltyKind,
    PenaltyOptions,
    PenaltyRule,
    ReadOptions,
    Scaling,
    Shape,
    as_names,
)

if TYPE_CHECKING:
    from unbend.api.compare import CompareResult
    from unbend.api.fit import FitResult
    from unbend.api.lm import LmResult
    from unbend.api.profile import ProfileResult

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE / "example_tables"
EXAMPLES = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "examples"


@public
def fit(
    data: Any,
    target: str,
    *,
    shape: Shape = "auto",
    max_terms: int | None = None,
    assess: bool = True,
    keep: Names = (),
    drop: Names = (),
    where: str | None = None,
    weights: str | None = None,
    family: str | None = None,
    link: str | None = None,
    power: float | None = None,
    order: Names = None,
    quantile: float | None = None,
    positive: str | float | None = None,
    keep_rows: bool = False,
    penalty: PenaltyKind | None = None,
    lambda_: float | None = None,
    l1_ratio: float | None = None,
    rule: PenaltyRule = "min",
    scale: Scaling = "zscore",
    unpenalized: Names = (),
    folds: FoldCount = 5,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    what_if: Names = (),
    against: str | None = None,
    by: str | None = None,
    effects: Listing = "top",
    **reading: Unpack[ReadOptions],
) -> "FitResult":
    """Find the best equation for `target`: a column, or a formula that names the predictors.

    `shape` limits how far the equation may bend, and `max_terms` how many coefficients it has
    besides the intercept. With `assess`, the whole search is repeated
    without each of `folds` folds, for an honest error in `result.cv`; `group` keeps groups whole
    and `time` trains only on the past. With no `penalty`, the search decides. A target with
    two values gets the probability of `positive`. `family` and `link` overrule the search, and
    `keep_rows` keeps targets that look mistyped, and adds no rows for absent periods.

    An ordered category, or any target with an `order`, gets the chance of each level. A formula
    with Surv(time, event) gets the median time, and `quantile=0.9` the 90th percentile.

    The decisions' reasons and the diagnostics are worked out when first asked for, so leave `data`
    unchanged until then.
    """
    from unbend.api.fit import FitResult
    from unbend.search.inputs.labels import with_labels
    from unbend.tables.open import open_table
    from unbend.terms.derived import prepare_table, with_history
    from unbend.terms.names import name_number

    options = FitOptions(
        shape=shape,
        max_terms=max_terms,
        assess=assess,
        keep=as_names(keep),
        drop=as_names(drop),
        family=FamilyOptions.of(family, link, power, order, quantile),
        positive=positive if isinstance(positive, str | None) else name_number(float(positive)),
        keep_rows=keep_rows,
        folds=FoldOptions(folds, seed, group, time),
        penalty=PenaltyOptions(penalty, lambda_, l1_ratio, rule, scale, as_names(unpenalized)),
    )
    asked = EffectOptions(as_names(what_if), against, by, effects)
    table = open_table(data, reading, time=time)
    kinds = reading.get("kinds") or {}
    coded = time is not None and all(table.find(str(name)) != table.find(time) for name in kinds)
    table, weights = prepare_table(table, [target], where, weights, options.folds, coded_time=coded)
    options = replace(options, weights=weights)
    table = with_labels(with_history(table), target, options, kinds)
    return FitResult(table, target, options, asked, reading.get("threads"))


@public
def lm(
    data: Any,
    formula: str,
    *,
    where: str | None = None,
    weights: str | None = None,
    family: str | None = None,
    link: str | None = None,
    power: float | None = None,
    order: Names = None,
    quantile: float | None = None,
    se: ErrorKind | None = None,
    cluster: Names = None,
    lags: int | None = None,
    test: Names = (),
    level: float = 0.95,
    penalty: PenaltyKind | None = None,
    lambda_: float | None = None,
    l1_ratio: float | None = None,
    rule: PenaltyRule = "min",
    scale: Scaling = "zscore",
    unpenalized: Names = (),
    folds: FoldCount | None = None,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    steps: bool = False,
    anova: bool = False,
    confint: bool = False,
    what_if: Names = (),
    against: str | None = None,
    by: str | None = None,
    effects: Listing = "top",
    levels: File | None = None,
    **reading: Unpack[ReadOptions],
) -> "LmResult":
    """Fit `formula` to the complete rows of `data`, as R's `lm` does, or with a `family` its `glm`.

    With the family "negbin", "tweedie" or "ordinal", a Surv(time, event) response, or a `quantile`,
    it is R's `glm.nb`, `glm` of that `power`, `polr` of that `order`, `survreg` or `rq`.
    A term such as (1 | g) makes it `lmer`, and `levels` names a file for its `level_table`.
    "y ~ x | d ~ z" is two-stage least squares, with z as an instrument for d.

    Each `test` is a hypothesis, such as "a = b, c = 0". `se="hac"` takes `lags`.
    `se` is "classical", or "hc1" with a `cluster`. A `penalty` with no `lambda_` is chosen by
    cross-validation over `folds` (5). With no penalty, `folds`, `group` or `time` adds the held-out
    error to the text, as `steps`, `anova` and `confint` add their sections.

    The coefficients and the model are fixed now. What needs the rows again, such as the
    diagnostics, is worked out when first asked for, so leave `data` unchanged until then.
    """
    from unbend.api.lm import LmResult, read_formulas
    from unbend.engine.request import Request
    from unbend.engine.written import fit_formula
    from unbend.tables.writers import check_table_output, write_table

    request = Request(
        weights=weights,
        se=se,
        cluster=as_names(cluster),
        lags=lags,
        tests=as_names(test),
        family=FamilyOptions.of(family, link, power, order, quantile),
        level=level,
        penalty=PenaltyOptions(
            penalty or "none", lambda_, l1_ratio, rule, scale, as_names(unpenalized)
        ),
        folds=FoldOptions(5 if folds is None else folds, seed, group, time),
    )
    if request.penalized and (anova or confint):
        raise UnbendError(
            "A penalized fit has no tests or intervals; leave out --anova and --confint."
        )
    extras = Extras(steps, anova, confint, cv=(folds, group, time) != (None, None, None))
    asked = EffectOptions(as_names(what_if), against, by, effects)
    if levels is not None:
        check_table_output(levels)
    (parsed,), table, request = read_formulas(data, [formula], where, request, reading)
    result = LmResult(fit_formula(parsed, table, request), reading.get("threads"), extras, asked)
    if levels is not None:
        write_table(levels, [result.level_table()], table.inputs)
    return result


@public
def compare(
    data: Any,
    *formulas: str | Sequence[str],
    where: str | None = None,
    weights: str | None = None,
    family: str | None = None,
    link: str | None = None,
    power: float | None = None,
    order: Names = None,
    quantile: float | None = None,
    se: ErrorKind | None = None,
    cluster: Names = None,
    lags: int | None = None,
    folds: FoldCount = 5,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    table: File | None = None,
    **reading: Unpack[ReadOptions],
) -> "CompareResult":
    """Fit each formula to the rows that all can use, and rank them by held-out error.

    The formulas share one target, which each may transform; errors are in its own units. With
    a `family` they are its loss, such as the deviance. `table` names a file for `write_table`.
    `se`, `cluster` and `lags` set the errors of that table and of the nested tests, as in `lm`.
    """
    from unbend.api.compare import CompareResult
    from unbend.api.lm import read_formulas
    from unbend.engine.request import Request
    from unbend.inference.comparison import fit_on_common_rows
    from unbend.render.side_by_side import table_writer

    texts = [text for each in formulas for text in as_names(each)]
    if len(texts) < 2:
        raise UnbendError("compare needs two formulas or more; for one, use lm with --folds.")
    splits = FoldOptions(folds, seed, group, time)
    asked = FamilyOptions.of(family, link, power, order, quantile)
    request = Request(
        weights=weights, se=se, cluster=as_names(cluster), lags=lags, family=asked, folds=splits
    )
    if table is not None:
        table_writer(table)  # A wrong ending is refused before the work.
    fits = fit_on_common_rows(*read_formulas(data, texts, where, request, reading))
    result = CompareResult(fits, reading.get("threads"))
    if table is not None:
        result.write_table(table)
    return result


@public
def profile(
    data: Any,
    *terms: str,
    where: str | None = None,
    output: File | None = None,
    **reading: Unpack[ReadOptions],
) -> "ProfileResult":
    """What was read and cleaned, each column's summary, and advice on scaling and transforms.

    Each of `terms` is "NAME = TERM", a new column to summarize beside the table's own. `output`
    is a file to which the cleaned table is written, with those columns.
    """
    from unbend.api.profile import ProfileResult
    from unbend.tables.open import open_table
    from unbend.tables.writers import check_table_output
    from unbend.terms.derived import select_rows

    if output is not None:
        check_table_output(output)
    return ProfileResult(select_rows(open_table(data, reading), where), terms, output)


@public
def transform(
    data: Any,
    *terms: str,
    columns: Names = (),
    save: File | None = None,
    load: File | None = None,
    invert: bool = False,
    prefix: str = "",
    output: File | None = None,
    notify: Notify = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """`data` with a new column for each "NAME = TERM", such as "z = zscore(wt)".

    A `.` in a term stands for each of `columns`, or for each numeric column: "z = zscore(.)" adds
    z_mpg, z_wt and so on. `save` keeps what was learned; `load`, in place of terms, applies that to
    other rows, or with `invert` turns the new columns back into the original ones.

    Returns the kind of table that it was given, or writes the file `output`. A cell is empty where
    its term has no finite value; `notify=print` counts those, and shows what was learned.
    """
    from unbend.api.transform import transform_table

    if not all(isinstance(term, str) for term in terms):
        raise UnbendError('Give each term as its own text: transform(data, "a = log(x)", ...).')
    if load is None and invert:
        raise UnbendError("--invert needs --load FILE, with a file that --save wrote.")
    if load is None and not terms:
        raise UnbendError('Name a new column, as in "z = zscore(x)", or give --load FILE.')
    if load is not None and (terms or columns or save):
        raise UnbendError(
            "--load applies what was saved; give no term, --column or --save with it."
        )
    return transform_table(
        data, terms, as_names(columns), save, load, invert, prefix, output, notify, reading
    )


def load(path: File) -> LoadedModel:
    """Open a model that `--model` or `result.save` wrote."""
    from unbend.model import storage
    from unbend.model.model import Model
    from unbend.tables.inputs import inputs_at

    return LoadedModel(storage.load(path, Model), inputs_at(path))


def example(name: str) -> Path:
    """The path of an example table: "births", "concrete", "mtcars" or "squad"."""
    tables = {path.stem: path for path in sorted(EXAMPLES.glob("*.csv"))}
    if (found := tables.get(str(name).removesuffix(".csv"))) is None:
        raise UnbendError(f'There is no example "{name}"; use one of {", ".join(tables)}.')
    return found
