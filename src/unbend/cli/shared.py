"""Options that several commands take, and how a result is delivered."""

import importlib.util
import inspect
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbend.cli.destinations import Use, check_destinations
from unbend.cli.streams import show, tell
from unbend.errors import UnbendError
from unbend.options import Listing, PenaltyKind, PenaltyRule, Scaling

if TYPE_CHECKING:
    from unbend.api.result import Result

Keywords = dict[str, Any]
Command = Callable[..., None]


def option(name: str, metavar: str, text: str, *aliases: str) -> Any:
    return typer.Option(name, *aliases, metavar=metavar, help=text, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A file, a quoted glob, a Parquet folder, or - for standard input."
    ),
    Use.READ,
]
ModelFile = Annotated[
    Path | None, option("--model", "FILE", "Save the model, for predict."), Use.WRITE
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Weights = Annotated[str | None, option("--weights", "TERM", "Precision weights, such as w or 1/x.")]
FamilyName = Annotated[
    str, option("--family", "NAME", "gaussian, binomial, poisson, gamma, huber and more.")
]
LinkName = Annotated[str | None, option("--link", "NAME", "Such as log; R's default unless given.")]
Where = Annotated[str | None, option("--where", "TEST", "Use only these rows: age > 25.")]


def _defer_numpy_tools() -> None:
    """Importing SciPy touches every name in NumPy, and these two take a tenth of a short run."""
    import numpy as np

    for name in {"f2py", "testing"} - vars(np).keys():
        spec: Any = importlib.util.find_spec(f"numpy.{name}")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[spec.name] = vars(np)[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def with_groups(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command each group's options; the group's result arrives under the keyword's name.

    Before the command starts, the paths marked `Use.WRITE` are checked against those it reads.
    """
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            gathered = {
                name: group(**{key: given[key] for key in members[name]})
                for name, group in groups.items()
            }
            check_destinations(every, given)
            _defer_numpy_tools()
            command(**{p.name: given[p.name] for p in own}, **gathered)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [p for parameters in members.values() for p in parameters.values()]
        every = [p.replace(kind=p.KEYWORD_ONLY) for p in own + added]
        run.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in every}
        return run

    return decorate


def reading_options(
    sheet: Annotated[str | None, option("--sheet", "NAME", "The workbook's sheet to read.")] = None,
    encoding: Annotated[
        str | None, option("--encoding", "NAME", "For text that is not UTF-8, UTF-16 or Windows.")
    ] = None,
    separator: Annotated[
        str | None, option("--separator", "CHAR", "The character between cells, or tab or space.")
    ] = None,
    header: Annotated[
        int | None, option("--header", "LINE", "The line with the column names; 0 for none.")
    ] = None,
    decimal: Annotated[
        str | None, option("--decimal", "point|comma", "Settles numbers such as 1,234.")
    ] = None,
    date_order: Annotated[
        str | None, option("--date-order", "dmy|mdy|ymd", "Settles dates such as 01/02/2024.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        option("--missing", "[COL=]CODE", "A code that means missing. Repeatable."),
    ] = None,
    kinds: Annotated[
        list[str] | None,
        option("--as", "COL=KIND", "Read a column as number, category or date. Repeatable."),
    ] = None,
    threads: Annotated[int | None, option("--threads", "N", "How many threads to use.")] = None,
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster.")
    ] = None,
) -> Keywords:
    if threads is not None and threads > 0:
        os.environ["POLARS_MAX_THREADS"] = str(threads)  # Read when polars is first imported.
    pairs = [text.rpartition("=") for text in kinds or ()]
    for column, _, kind in pairs:
        if not column:
            raise UnbendError(f'--as "{kind}" should be COL=number, COL=category or COL=date.')
    return {
        "sheet": sheet,
        "encoding": encoding,
        "separator": separator,
        "header": header,
        "decimal": decimal,
        "date_order": date_order,
        "missing": missing or (),
        "kinds": {column.strip(): kind.strip() for column, _, kind in pairs},
        "threads": threads,
        "scheduler": scheduler,
    }


def fold_options(
    folds: Annotated[str, option("--folds", "N|loo", "Cross-validation folds: 5.")] = "5",
    seed: Annotated[int, option("--seed", "N", "Shuffles the folds: 0.")] = 0,
    group: Annotated[str | None, option("--group", "COL", "Hold out whole groups.")] = None,
    time: Annotated[str | None, option("--time", "COL", "Train only on the past.")] = None,
) -> Keywords:
    count = int(folds) if folds.isdecimal() else folds
    return {"folds": count, "seed": seed, "group": group, "time": time}


def effect_options(
    what_if: Annotated[
        list[str] | None,
        option("--what-if", '"COL = TERM"', "The change in the mean target. Repeatable."),
    ] = None,
    against: Annotated[
        str | None, option("--against", '"COL = TERM"', "Its base: the rows as they are.")
    ] = None,
    by: Annotated[str | None, option("--by", "COL", "Also for each group of rows.")] = None,
    effects: Annotated[Listing, option("--effects", "top|all", "Which to print: top.")] = "top",
) -> Keywords:
    return {"what_if": tuple(what_if or ()), "against": against, "by": by, "effects": effects}


def penalty_options(
    penalty: Annotated[
        PenaltyKind | None, option("--penalty", "none|ridge|lasso|enet", "The kind of penalty.")
    ] = None,
    lambda_: Annotated[
        float | None, option("--lambda", "X", "Its strength; cross-validated unless given.")
    ] = None,
    l1_ratio: Annotated[
        float | None, option("--l1-ratio", "X", "The lasso's share of enet: 0.5.")
    ] = None,
    rule: Annotated[
        PenaltyRule,
        option("--rule", "min|1se", "Lowest error, or the strongest within one standard error."),
    ] = "min",
    scale: Annotated[
        Scaling,
        option("--scale", "zscore|minmax|robust|none", "How the penalty sees columns: zscore."),
    ] = "zscore",
    unpenalized: Annotated[
        list[str] | None, option("--unpenalized", "TERM", "A term to leave unshrunk. Repeatable.")
    ] = None,
) -> Keywords:
    return {
        "penalty": penalty,
        "lambda_": lambda_,
        "l1_ratio": l1_ratio,
        "rule": rule,
        "scale": scale,
        "unpenalized": tuple(unpenalized or ()),
    }


@dataclass(frozen=True)
class Output:
    as_json: bool
    report: Path | None

    def deliver(self, result: "Result", text: str | None = None) -> None:
        """Print notes to standard error and the result, or `text`, to standard output."""
        for note in result.notes:
            tell(note)
        show(result.to_json() if self.as_json else text or str(result))
        if self.report is not None:
            result.report(self.report, command=shlex.join(["unbend", *sys.argv[1:]]))


def output_options(
    as_json: AsJson = False,
    report: Annotated[
        Path | None, option("--report", "FILE", "Write an HTML report."), Use.WRITE
    ] = None,
) -> Output:
    return Output(as_json, report)
