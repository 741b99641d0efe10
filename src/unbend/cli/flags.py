"""How the command spells and describes each keyword.

Its type and default are declared once, in the Python function's signature.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from unbend.errors import UnbendError

# What the command does with a path. To "print" is to write it, with "-" as standard output.
Use = Literal["read", "write", "print"]


class Flag(NamedTuple):
    help: str
    metavar: str = ""  # Unless the type says it: N, X, FILE, or the choices.
    names: tuple[str, ...] = ()  # Unless it is the keyword, as in --max-terms.
    use: Use | None = None
    parse: Callable[[Any], Any] | None = None
    required: bool = False
    case_sensitive: bool = True


def _kinds(texts: list[str]) -> dict[str, str]:
    kinds = {}
    for column, _, kind in (text.rpartition("=") for text in texts):
        if not column:
            raise UnbendError(f'--as "{kind}" should be COL=number, COL=category or COL=date.')
        kinds[column.strip()] = kind.strip()
    return kinds


_OUTPUT = "--output", "-o"
_ASSIGNMENT = '"COL = TERM"'

# A key such as "fit.link" is for that command alone.
ARGUMENTS = {
    "saved": Flag("A file that --model wrote.", "MODEL", use="read", required=True),
    "data": Flag(
        "A file, a quoted glob, a Parquet folder, or - for standard input.",
        "DATA",
        use="read",
        required=True,
    ),
    "predict.data": Flag("The rows to predict.", "[DATA]", use="read"),
    "solve.data": Flag("The rows to solve for: one typical row.", "[DATA]", use="read"),
    "target": Flag("A column, or a formula that names the predictors.", "TARGET", required=True),
    "formula": Flag('As in R, in quotes: "y ~ x + log(z)".', "FORMULA", required=True),
    "formulas": Flag("With one target, in quotes.", "FORMULA FORMULA...", required=True),
    "profile.terms": Flag("New columns to summarize as well.", '["NAME = TERM"...]'),
    "terms": Flag("A . stands for each numeric column.", '"NAME = TERM"...'),
    "file": Flag("A table to start with.", "[FILE]", use="read"),
    "folder": Flag("Where they go: examples.", "FOLDER"),
}
OPTIONS = {
    # Of fit.
    "shape": Flag("How far the equation may bend: auto."),
    "max_terms": Flag("One equation of at most N terms."),
    "assess": Flag(
        "Skip the outer cross-validation.", names=("--no-assess",), parse=lambda _: False
    ),
    "keep": Flag("Never leave out. Repeatable.", "COL"),
    "drop": Flag("Leave out. Repeatable.", "COL"),
    "fit.family": Flag("Such as poisson; the search decides unless given.", "NAME"),
    "fit.link": Flag("Such as log; the family's default unless given.", "NAME"),
    "positive": Flag("Of a target's two values, the one to predict.", "LEVEL"),
    "keep_rows": Flag("Keep rows whose target looks mistyped, and add none."),
    # Of lm and compare.
    "family": Flag("binomial, poisson, negbin, gamma, tweedie, ordinal and more.", "NAME"),
    "power": Flag("Of tweedie; held-out rows choose it unless given."),
    "order": Flag("Of ordinal: the levels, the lowest first.", '"A,B,C"', parse=",".join),
    "quantile": Flag("Predict this quantile, such as 0.9, and not the mean."),
    "link": Flag("Such as log; R's default unless given.", "NAME"),
    "se": Flag("The kind of standard errors: classical."),
    "cluster": Flag("Cluster the errors (hc1). Repeatable.", "COL"),
    "lags": Flag("For hac: how many rows apart errors may be linked."),
    "test": Flag("Test a hypothesis. Repeatable.", '"a = b, c = 0"'),
    "lm.level": Flag("Of confidence intervals: 0.95."),
    "steps": Flag("Build the MSE step by step."),
    "anova": Flag("Sequential and type II tests of each term."),
    "confint": Flag("Confidence intervals and standardized coefficients."),
    "levels": Flag("Write each level's random effect, with limits.", use="write"),
    "table": Flag("Write the coefficients side by side: .md, .tex or .xlsx.", use="write"),
    # Rows, penalties, folds and effects.
    "where": Flag("Use only these rows: age > 25.", "TEST"),
    "weights": Flag("Precision weights, such as w or 1/x.", "TERM"),
    "penalty": Flag("The kind of penalty."),
    "lambda_": Flag("Its strength; cross-validated unless given."),
    "l1_ratio": Flag("The lasso's share of enet: 0.5."),
    "rule": Flag("Lowest error, or the strongest within one standard error."),
    "scale": Flag("How the penalty sees columns: zscore."),
    "unpenalized": Flag("A term to leave unshrunk. Repeatable.", "TERM"),
    "folds": Flag(
        "Cross-validation folds: 5.", "N|loo", parse=lambda n: int(n) if n.isdecimal() else n
    ),
    "seed": Flag("Shuffles the folds: 0."),
    "group": Flag("Hold out whole groups.", "COL"),
    "time": Flag("Train only on the past.", "COL"),
    "what_if": Flag("The change in the mean target. Repeatable.", _ASSIGNMENT),
    "against": Flag("Its base: the rows as they are.", _ASSIGNMENT),
    "by": Flag("Also for each group of rows.", "COL"),
    "effects": Flag("Which to print: top."),
    # Of transform.
    "columns": Flag("What . stands for. Repeatable.", "COL", ("--column",)),
    "save": Flag("Keep what was learned.", use="write"),
    "load": Flag("Apply what --save kept, in place of terms.", use="read"),
    "invert": Flag("With --load: recover the original columns."),
    # Of the commands on a saved model.
    "ahead": Flag("In place of DATA: a forecast's next N periods."),
    "total": Flag("One row: the sum, with its interval."),
    "predict.by": Flag("With --total: a row for each of its values. Repeatable.", "COL"),
    "at": Flag("For Surv(): add the chance of lasting past this time.", "TIME"),
    "level": Flag("The intervals' coverage: 0.95."),
    "interval": Flag("For a new row (default), or for the line."),
    "row": Flag("Print one row's account in words; the first is 1."),
    "to": Flag("What to write.", required=True, case_sensitive=False),
    "vary": Flag("A column to solve for. Repeatable.", "COL", required=True),
    "solve.to": Flag("The goal: each row's own target.", "VALUE|max|min"),
    "export.table": Flag("The table that SQL reads: data.", "NAME"),
    # Of app.
    "port": Flag("The port on 127.0.0.1: any free one."),
    "open": Flag("Only print the address.", names=("--no-open",), parse=lambda _: False),
    # Reading.
    "sheet": Flag("The workbook's sheet to read.", "NAME"),
    "encoding": Flag("For text that is not UTF-8, UTF-16 or Windows.", "NAME"),
    "separator": Flag("The character between cells, or tab or space.", "CHAR"),
    "header": Flag("The line with the column names; 0 for none.", "LINE"),
    "decimal": Flag("Settles numbers such as 1,234.", "point|comma"),
    "date_order": Flag("Settles dates such as 01/02/2024.", "dmy|mdy|ymd"),
    "missing": Flag("A code that means missing. Repeatable.", "[COL=]CODE"),
    "kinds": Flag(
        "Read a column as number, category or date. Repeatable.",
        "COL=KIND",
        ("--as",),
        parse=_kinds,
    ),
    "threads": Flag("How many threads to use."),
    "scheduler": Flag("Run on this Dask cluster.", "ADDRESS"),
    # Writing.
    "prefix": Flag("Starts each new column's name.", "TEXT"),
    "output": Flag(
        "Write this file in place of CSV on standard output.", names=_OUTPUT, use="print"
    ),
    "export.output": Flag(
        "Write this file in place of standard output.", names=_OUTPUT, use="print"
    ),
    "profile.output": Flag("Write the cleaned table.", names=_OUTPUT, use="write"),
    "model": Flag("Save the model, for predict.", use="write"),
    "json": Flag("Print JSON in place of text."),
    "report": Flag("Write an HTML report.", use="write"),
}
